"""Judges an exercise file by its values and its trace, and verifies that labs do what they declare."""

import contextlib
import dataclasses
import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path

from cudalab.catalog.lab import Exercise, Lab
from cudalab.catalog.manifest import Outcome
from cudalab.classroom.conditions import Trials, is_right
from cudalab.classroom.files import refuse_if_too_large
from cudalab.classroom.requirements import AnswerKey, disqualifying, require_sound_checks, work_left_out
from cudalab.classroom.runs import ExerciseRun, FileRunner
from cudalab.classroom.work import Work
from cudalab.errors import CannotRun
from cudalab.model.intervals import interval_of
from cudalab.record.journal.job import SimOptions
from cudalab.runner.ideal_time import Scoring, score_run
from cudalab.runner.judge import against_goal, judge, surprises
from cudalab.runner.labs import LabRunner, LabTask
from cudalab.runner.result import Result

# A run that was still getting on at the lab's limit is made again, with this many times as long.
_PATIENCE = 10
# Unless it had made so many calls that it would take minutes to simulate.
_MOST_CALLS = 5000
# How many times as long as the first a later run may take: its GPU is smaller, and its work doesn't overlap.
_SLOWDOWN = 10
_NOT_SIMULATED = "It was not tried under other schedules or on a smaller GPU, which takes the simulator. {}"


def check_file(
    exercise: Exercise,
    path: Path,
    runner: LabRunner,
    *,
    seed: int = 0,
    timeout: float | None = None,
    interrupt: threading.Event | None = None,
) -> Result:
    """Runs the file's `solve` and judges it. The result lists each way in which the file falls short."""
    return ExerciseCheck(exercise, path, runner, seed=seed, timeout=timeout, interrupt=interrupt).result()


class ExerciseCheck:
    """Makes the first run at once. The later ones are only for a file with no fault in that."""

    def __init__(
        self,
        exercise: Exercise,
        path: Path,
        runner: LabRunner,
        *,
        seed: int = 0,
        timeout: float | None = None,
        interrupt: threading.Event | None = None,
    ) -> None:
        refuse_if_too_large(path)
        self._exercise, self._key = exercise, AnswerKey(exercise, seed)
        file = FileRunner(path, runner, timeout or exercise.lab.manifest.timeout, interrupt)
        self._run = file.run(self._key)
        self._judged = judge(self._run.trace)
        if timeout is None and _only_slow(self._judged):
            self._run = dataclasses.replace(file, timeout=_PATIENCE * file.timeout).run(self._key)
            self._judged = judge(self._run.trace)
        self._work: Work | None = None
        self._side_by_side = False
        if is_right(self._run, self._key):
            limit = max(file.timeout, math.ceil(_SLOWDOWN * self._run.trace.ending.running_time / 1e9))
            self._rehearsal, file = self._rehearse(dataclasses.replace(file, timeout=limit))
            self._work = Work(exercise, self._key, self._run.trace, self._rehearsal, file)
            self._trials = Trials(exercise, self._key, self._rehearsal, file)
            self._side_by_side = runner.allows_several and file.sim is not None

    def result(self) -> Result:
        judged, (outcome, reason) = self._judged, self._outcome()
        missed, score = [] if outcome == "ok" else [reason], self._scoring.score
        # A score short of the goal earns marks too, so it must stand up to the later runs.
        earns = not missed or bool(score and score.progress)
        sound = earns and not any(disqualifying(self._exercise, judged, failed=False))
        with _begun(self._failure_in_a_later_run, at_once=sound and self._side_by_side) as later_failure:
            unmet = self._unmet_requirements()
            faults = [*missed, *disqualifying(self._exercise, judged, failed=bool(missed or unmet)), *unmet]
            if self._work and earns and faults == missed:
                faults += self._work.shortfalls()
                if failure := later_failure():
                    return failure
        return dataclasses.replace(
            judged,
            exercise=self._exercise,
            outcome=outcome,
            reason=reason,
            surprises=tuple(faults),
            score=score,
        )

    def does_the_work(self) -> bool:
        """Whether the values are right, and come from all the work that the lab asks for."""
        work = self._work
        return bool(
            work and not any(work_left_out(self._exercise, work.views()[0])) and not any(work.shortfalls())
        )

    def _outcome(self) -> tuple[Outcome, str]:
        if self._judged.outcome != "ok":
            return self._judged.outcome, self._judged.reason
        if not self._work:
            return "wrong", next(self._key.mismatches(self._run.answer))
        if score := self._scoring.score:
            return "ok" if score.progress == 1 else "slow", score.in_words()
        if not (goal := self._exercise.declared.goal) or self._scoring.faults:
            return "ok", "the values are right"
        verdicts = [against_goal(view, goal) for view in self._work.views()]
        return next((each for each in verdicts if each[0] == "ok"), verdicts[0])

    @cached_property
    def _scoring(self) -> Scoring:
        goal = self._exercise.declared.goal
        return (
            score_run(self._work.views()[0], goal) if self._work and goal and goal.stages else Scoring(None)
        )

    def _unmet_requirements(self) -> list[str]:
        work, answer = self._work, self._run.answer
        if work is None or answer is None:
            return []
        left_out = work_left_out(self._exercise, work.views()[0])
        faults = dict.fromkeys([*left_out, *self._scoring.faults])
        return [*faults, *self._key.review(answer, self._run.trace, work)]

    def _rehearse(self, file: FileRunner) -> tuple[ExerciseRun, FileRunner]:
        """The run to vary, and what makes more like it: simulated, unless only the GPU gets it right."""
        simulated = dataclasses.replace(file, sim=SimOptions())
        if self._run.trace.backend == "sim":
            return self._run, simulated
        try:
            if is_right(run := simulated.run(self._key), self._key):
                return run, simulated
            self._note("There it doesn't come out right, as `--backend sim` shows.")
        except CannotRun as refusal:
            self._note(str(refusal))
        return self._run, file

    def _failure_in_a_later_run(self) -> Result | None:
        first = self._judged if self._rehearsal is self._run else judge(self._rehearsal.trace)
        try:
            return self._trials.first_failure(first.findings)
        except CannotRun as refusal:
            if self._run.trace.backend == "sim":
                raise
            self._note(str(refusal))
            return None

    def _note(self, why: str) -> None:
        self._run.trace.blind_spots.append(_NOT_SIMULATED.format(why))


@contextlib.contextmanager
def _begun(task: Callable[[], Result | None], *, at_once: bool) -> Iterator[Callable[[], Result | None]]:
    """Gives a function for the task's result. The task is done meanwhile, or else only if that is called."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(task).result if at_once else task


def _only_slow(result: Result) -> bool:
    """Whether it was cut with nothing stuck, as a program that sleeps or repeats a measurement is."""
    trace, limit = result.trace, result.trace.ending.limit or 0
    # A loop that calls nothing lets no simulated time pass.
    if trace.ending.cut_by != "timeout" or not result.advice or 2 * trace.ending.running_time < limit:
        return False
    running = (interval_of(op, trace) for op in trace.operations if op.state == "running")
    calls = trace.dropped_calls + len(trace.calls)
    return calls <= _MOST_CALLS and all(2 * (end - start) < limit for start, end in running)


def verify_tasks(labs: Iterable[Lab], runner: LabRunner, timeout: float | None) -> Iterator[LabTask]:
    """A run of each variant, a check that each starter fails as declared, and one of each solution."""
    for lab in labs:
        yield from (partial(runner.run, variant, timeout) for variant in lab.variants.values())
        if lab.exercise and runner.backend_for(lab.language) != "replay":
            require_sound_checks([lab.exercise])
            yield partial(_starter_fails, lab.exercise, runner, timeout)
            if lab.exercise.solution.exists():
                yield partial(check_file, lab.exercise, lab.exercise.solution, runner, timeout=timeout)


def _starter_fails(
    exercise: Exercise, runner: LabRunner, timeout: float | None, *, interrupt: threading.Event
) -> Result:
    result = check_file(exercise, exercise.starter, runner, timeout=timeout, interrupt=interrupt)
    declared = exercise.declared
    found = list(
        surprises(exercise.lab, declared.outcome, declared.findings, result.outcome, result.findings)
    )
    if result.passed:
        found.append("the starter passes its own check")
    return dataclasses.replace(result, surprises=tuple(found))
