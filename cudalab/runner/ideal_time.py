"""Scores a run against the least time in which its lab's job can be done.

The lab declares the job: some items, each of which goes through the same stages. The ideal time comes from
that alone, so nothing that a program adds can raise it. The time taken runs from the start of the first stage
to the end of the last, and counts only if all the stages are there, whole and in order. So set-up and
warm-ups are free, and no part of the job can be moved out of the time.

A trace doesn't say which item a kernel or a stretch of host work was for. Items are alike, so the k-th to
leave one stage is taken to be the k-th to enter the next.
"""

import bisect
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cudalab.catalog.manifest import Goal, Stage
from cudalab.model.intervals import Interval, interval_of
from cudalab.model.trace import Call, Operation, Trace

_MILLISECOND = 1_000_000
# The GPU's clock and the host's agree far more closely than this.
_CLOCK_SLACK = _MILLISECOND
# For each stage, an interval for each item, by their starts.
_Job = list[list[Interval]]


class Score(NamedTuple):
    ideal_ms: float
    taken_ms: float
    # With no overlap at all.
    serial_ms: float
    # The goal, in percent.
    goal: float

    @property
    def percent(self) -> int:
        return _percent(self.ideal_ms / self.taken_ms)

    @property
    def serial_percent(self) -> int:
        return _percent(self.ideal_ms / self.serial_ms)

    @property
    def progress(self) -> float:
        """From 0 for a serial program's score to 1 for the goal."""
        if self.percent >= self.goal:
            return 1.0
        serial = self.serial_percent
        return (self.percent - serial) / (self.goal - serial) if self.percent > serial else 0.0

    def in_words(self) -> str:
        return (
            f"it scores {self.percent}%: the ideal time is {self.ideal_ms:,.0f} ms, "
            f"and it took {self.taken_ms:,.0f} ms (the goal is {self.goal:g}%)"
        )


class Scoring(NamedTuple):
    # None if the run did an easier job than the one that the ideal time is for.
    score: Score | None
    # Each way in which it differs from that job.
    faults: tuple[str, ...] = ()


def ideal_ms(goal: Goal) -> float:
    """Each item starts each stage as soon as the limits allow. With like items, no order does better."""
    ends: list[list[float]] = [[] for _ in goal.stages]
    for item in range(goal.items):
        time = ends[-1][item - goal.in_flight] if goal.in_flight and item >= goal.in_flight else 0
        for stage, earlier in zip(goal.stages, ends, strict=True):
            time = max(time, earlier[item - stage.at_once] if item >= stage.at_once else 0) + stage.ms
            earlier.append(time)
    return ends[-1][-1]


def score_run(trace: Trace, goal: Goal) -> Scoring:
    """If the run does the job more than once, the quickest time counts."""
    spans = [_spans_of(stage, trace) for stage in goal.stages]
    whole = [_whole(stage, each) for stage, each in zip(goal.stages, spans, strict=True)]
    if faults := tuple(_left_out(goal, spans, whole)):
        return Scoring(None, faults)
    starts = range(len(whole[0]) - goal.items + 1)
    jobs = sorted((_job_from(whole[0][k : k + goal.items], whole[1:]) for k in starts), key=_time_taken)
    if not (complete := [job for job in jobs if len(job) == len(whole)]):
        return Scoring(None, (_out_of_order(goal, max(map(len, jobs))),))
    job = min(complete, key=lambda job: (any(_overfull_stages(goal, job)), any(_over_in_flight(goal, job))))
    overfull = tuple(_overfull_stages(goal, job))
    serial = goal.items * sum(stage.ms for stage in goal.stages)
    score = Score(ideal_ms(goal), _time_taken(job) / _MILLISECOND, serial, round(100 * goal.at_least, 6))
    return Scoring(None if overfull else score, (*overfull, *_over_in_flight(goal, job)))


def _spans_of(stage: Stage, trace: Trace) -> list[Interval]:
    things: Sequence[Call | Operation]
    if stage.on == "gpu":
        things = [op for op in trace.operations if op.kind == "kernel"]
    else:
        # A callback's body is work too, and may have the name of the stage that it runs.
        bodies = {op.body for op in trace.operations}
        things = [call for call in trace.calls if call.action == "work" and call.id not in bodies]
    ended = (each for each in things if each.name == stage.name and each.end is not None)
    spans = (interval_of(each, trace) for each in ended)
    return sorted(span for span in spans if span[0] >= trace.solve_began)


def _whole(stage: Stage, spans: list[Interval]) -> list[Interval]:
    # A timer may run out a tick early.
    return [(start, end) for start, end in spans if end - start >= 0.99 * stage.ms * _MILLISECOND]


def _left_out(goal: Goal, spans: list[list[Interval]], whole: list[list[Interval]]) -> Iterator[str]:
    for stage, made, kept in zip(goal.stages, spans, whole, strict=True):
        if len(made) < goal.items:
            lead = "the work must be done on the device" if stage.on == "gpu" else "the host's work must stay"
            yield f"{lead}: {stage.name} ran {len(made)} of {goal.items} times"
        elif len(kept) < goal.items:
            shortest = min(end - start for start, end in made) / _MILLISECOND
            yield f"each {stage.name} must keep its {stage.ms:g} ms: one took {shortest:.0f} ms"


def _job_from(first: list[Interval], later_stages: list[list[Interval]]) -> _Job:
    """Takes each item through each later stage at its first chance. It stops at a stage that has none."""
    job = [first]
    for spans in later_stages:
        chosen, unused = [], 0
        for ready in sorted(end for _, end in job[-1]):
            unused = bisect.bisect_left(spans, (ready - _CLOCK_SLACK, 0), lo=unused)
            if unused == len(spans):
                return job
            chosen.append(spans[unused])
            unused += 1
        job.append(chosen)
    return job


def _time_taken(job: _Job) -> int:
    return max(end for _, end in job[-1]) - job[0][0][0]


def _out_of_order(goal: Goal, stage: int) -> str:
    before, after = goal.stages[stage - 1].name, goal.stages[stage].name
    return f"each {after} must wait for its own {before} to end, and one started too early"


def _overfull_stages(goal: Goal, job: _Job) -> Iterator[str]:
    for stage, spans in zip(goal.stages, job, strict=True):
        if (most := _most_at_once(spans, spans)) > stage.at_once:
            limit = "one at a time" if stage.at_once == 1 else f"at most {stage.at_once} at a time"
            yield f"{stage.name} must run {limit}, and {most} ran at once"


def _over_in_flight(goal: Goal, job: _Job) -> Iterator[str]:
    if goal.in_flight and (most := _most_at_once(job[0], job[-1])) > goal.in_flight:
        yield (
            f"at most {goal.in_flight} may be in flight, from the start of {goal.stages[0].name} "
            f"to the end of {goal.stages[-1].name}, and {most} were"
        )


def _most_at_once(entering: list[Interval], leaving: list[Interval]) -> int:
    ends = sorted(end for _, end in leaving)
    return max(
        entered - bisect.bisect(ends, start + _CLOCK_SLACK) for entered, (start, _) in enumerate(entering, 1)
    )


def _percent(share: float) -> int:
    """Verdicts and marks come from the figure that is shown, so that a student can work them out."""
    return min(100, round(100 * share))
