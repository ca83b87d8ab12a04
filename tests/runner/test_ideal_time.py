"""The score against the ideal time, on traces whose times are given. Those are in milliseconds."""

import random

import msgspec
import pytest
from made_traces import TraceMaker

from cudalab.catalog import all_labs, find_lab
from cudalab.catalog.manifest import Goal, Stage
from cudalab.runner.ideal_time import Score, ideal_ms, score_run
from cudalab.runner.judge import against_goal

MS = 1_000_000
READ, KERNEL, WRITE = (
    Stage(name="read", on="host", ms=10),
    Stage(name="kernel", on="gpu", ms=30),
    Stage(name="write", on="host", ms=10),
)
GOAL = Goal(measure="ideal-time", at_least=0.9, items=3, in_flight=2, stages=(READ, KERNEL, WRITE))
# Each is a name, a start and an end.
IDEAL = [
    *[("read", 0, 10), ("read", 10, 20), ("read", 50, 60)],
    *[("kernel", 10, 40), ("kernel", 40, 70), ("kernel", 70, 100)],
    *[("write", 40, 50), ("write", 70, 80), ("write", 100, 110)],
]
SERIAL = [
    (name, 50 * k + start, 50 * k + end)
    for k in range(3)
    for name, start, end in (("read", 0, 10), ("kernel", 10, 40), ("write", 40, 50))
]


def trace_of(spans, solve_began=0):
    maker = TraceMaker()
    for name, start, end in spans:
        thing = maker.launch(0) if "kernel" in name else maker.call("work")
        thing.name, thing.start, thing.end = name, round(start * MS), round(end * MS)
    maker.trace.solve_began = solve_began * MS
    return maker.trace


def later(spans, by):
    return [(name, start + by, end + by) for name, start, end in spans]


def changed(old, new):
    return [new if span == old else span for span in IDEAL]


@pytest.mark.parametrize(
    ("spans", "taken"),
    [
        (IDEAL, 110),
        (SERIAL, 150),
        ([*SERIAL, ("another kernel", 0, 150), ("other work", 0, 150)], 150),
        ([*SERIAL, ("read", 140, 140.1), ("kernel", 0, 1)], 150),
        ([*IDEAL[:5], ("kernel", 70, 400), *IDEAL[6:8], ("write", 400, 410)], 410),
        ([("set-up", 0, 500), *later(IDEAL, 500), ("clean-up", 610, 900)], 110),
        ([*SERIAL[:3], *later(IDEAL, 50)], 110),
        ([*SERIAL, *later(IDEAL, 150), *later(SERIAL, 260)], 110),
        ([(name, start - 0.2 * (name == "kernel"), end) for name, start, end in IDEAL], 110),
    ],
    ids=["ideal", "serial", "padded", "short ones", "longer kernel", "set-up", "warm-up", "thrice", "clocks"],
)
def test_only_the_jobs_own_time_counts(spans, taken):
    assert score_run(trace_of(spans), GOAL) == (Score(110, taken, 150, 90), ())


@pytest.mark.parametrize(
    ("spans", "fault"),
    [
        ([], "the host's work must stay: read ran 0 of 3 times"),
        (IDEAL[:3] + IDEAL[4:], "the work must be done on the device: kernel ran 2 of 3 times"),
        (changed(("read", 10, 20), ("read", 10, 15)), "each read must keep its 10 ms: one took 5 ms"),
        (changed(("write", 100, 110), ("write", 90, 100)), "each write must wait for its own kernel"),
        (changed(("read", 50, 60), ("read", 65, 75)), "each kernel must wait for its own read"),
        (changed(("kernel", 40, 70), ("kernel", 20, 50)), "kernel must run one at a time, and 2 ran at once"),
    ],
)
def test_an_easier_job_has_no_score(spans, fault):
    score, faults = score_run(trace_of(spans), GOAL)
    assert score is None and faults[0].startswith(fault)
    assert against_goal(trace_of(spans or SERIAL[:2]), GOAL)[0] == "slow"


def test_what_came_before_solve_is_not_part_of_the_job():
    assert score_run(trace_of(IDEAL, solve_began=5), GOAL).score is None
    assert score_run(trace_of([*IDEAL, *later(SERIAL, 200)], solve_began=200), GOAL).score.taken_ms == 150


def test_a_callback_that_runs_a_stage_is_not_a_second_run_of_it():
    trace = trace_of([*IDEAL[1:], ("read", 10, 20)])
    trace.operations[0].body = trace.calls[-1].id
    assert score_run(trace, GOAL).faults == ("the host's work must stay: read ran 2 of 3 times",)


def test_too_many_in_flight_is_a_fault_that_leaves_the_score():
    score, (fault,) = score_run(trace_of(changed(("read", 50, 60), ("read", 20, 30))), GOAL)
    assert score.percent == 100
    assert fault == "at most 2 may be in flight, from the start of read to the end of write, and 3 were"


def random_run(goal, rng, most_delay):
    """A millisecond at a time: whatever the limits allow may start, in any order, after some dawdling."""
    stage_of, ready = [0] * goal.items, [0] * goal.items
    spans, now = [], 0
    while min(stage_of) < len(goal.stages):
        for item in rng.sample(range(goal.items), goal.items):
            if stage_of[item] == len(goal.stages) or ready[item] > now or rng.randint(0, most_delay):
                continue
            stage = goal.stages[stage_of[item]]
            running = sum(name == stage.name and end > now for name, _, end in spans)
            states = zip(stage_of, ready, strict=True)
            flying = sum(0 < done < len(goal.stages) or end > now for done, end in states)
            if running < stage.at_once and (stage_of[item] or flying < goal.in_flight):
                stage_of[item], ready[item] = stage_of[item] + 1, now + stage.ms
                spans.append((stage.name, now, now + stage.ms))
        now += 1
    return spans


@pytest.mark.parametrize("seed", range(25))
def test_the_ideal_time_is_reached_by_never_waiting_and_is_never_beaten(seed):
    rng = random.Random(seed)
    stages = tuple(
        Stage(name=name, on="gpu" if "kernel" in name else "host", ms=rng.randint(2, 12), at_once=width)
        for name in rng.sample(["a", "b", "kernel", "another kernel"], rng.randint(1, 4))
        for width in [rng.randint(1, 3)]
    )
    items, in_flight = rng.randint(1, 7), rng.randint(1, 7)
    goal = Goal(measure="ideal-time", at_least=0.9, items=items, in_flight=in_flight, stages=stages)
    eager, *others = (score_run(trace_of(random_run(goal, rng, delay)), goal) for delay in (0, 1, 5))
    assert (eager.score.taken_ms, eager.faults) == (ideal_ms(goal), ())
    assert all(each.score.taken_ms >= ideal_ms(goal) and not each.faults for each in others)


@pytest.mark.parametrize(
    ("taken", "percent", "progress"),
    [
        (900, 49, 0),
        (720, 61, 0),
        (718, 61, 0),
        (580, 76, 15 / 29),
        (492, 89, 28 / 29),
        (491, 90, 1),
        (439, 100, 1),
    ],
)
def test_progress_runs_from_the_serial_score_to_the_goal(taken, percent, progress):
    score = Score(440, taken, 720, 90)
    assert (score.percent, score.progress) == (percent, pytest.approx(progress))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"measure": "ideal-time"}, "needs `stages`"),
        ({"measure": "streams-busy", "items": 4}, "only for the measure ideal-time"),
        ({"measure": "ideal-time", "stages": [{"name": "a", "on": "host", "ms": 5}] * 2}, "name of its own"),
        ({"measure": "ideal-time", "stages": [{"name": "a", "on": "host", "ms": 0}]}, "ms"),
    ],
)
def test_a_job_that_makes_no_sense_is_refused(keys, words):
    with pytest.raises(msgspec.ValidationError, match=words):
        msgspec.convert({"at-least": 0.9, **keys}, Goal)


@pytest.mark.parametrize("name", [lab.id for lab in all_labs() if lab.manifest.kind == "capstone"])
def test_a_capstone_tells_students_the_figures_that_it_is_judged_by(name):
    lab = find_lab(name)
    goal, task = lab.exercise.declared.goal, lab.exercise.starter.read_text()
    ideal, serial = ideal_ms(goal), goal.items * sum(stage.ms for stage in goal.stages)
    for figure in (f"{ideal:g} ms", f"{goal.at_least:.0%}", f"At most {goal.in_flight} "):
        assert figure in task and figure in lab.lesson
    assert f"{serial:,g} ms" in lab.lesson and f"{ideal / serial:.0%}" in lab.lesson
