"""Runs a file that has passed once more, under the conditions most likely to break it."""

import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from cudalab.catalog.lab import Exercise
from cudalab.classroom.requirements import AnswerKey
from cudalab.classroom.runs import ExerciseRun, FileRunner
from cudalab.diagnose.finding import Finding
from cudalab.diagnose.schedules import late_schedule, one_held_back, swaps
from cudalab.model.intervals import interval_of
from cudalab.model.schedule import HELD, Schedule
from cudalab.model.trace import TIMED_AWAIT, Trace
from cudalab.record.journal.job import ProfileName
from cudalab.runner.ideal_time import score_run
from cudalab.runner.judge import judge
from cudalab.runner.result import Result

_MOST_SWAPS = 4
_LEAST_WAIT_NS = 1_000_000


class Conditions(NamedTuple):
    """How a run differs from the first."""

    # Set for other inputs.
    key: AnswerKey | None = None
    profile: ProfileName = "h100"
    schedule: Schedule | None = None
    # Set if that schedule holds back one launch of this kernel.
    delayed: str = ""

    def apart(self) -> list["Conditions"]:
        if self.delayed:
            return []
        each = Conditions(key=self.key), Conditions(profile=self.profile), Conditions(schedule=self.schedule)
        return [one for one in each if one not in (Conditions(), self)]

    def in_words(self) -> str:
        words = []
        if self.key:
            words.append(f"with other inputs (`--seed {self.key.seed}`)")
        if self.profile != "h100":
            words.append(f"on a much smaller GPU (`trace --profile {self.profile}`)")
        if self.schedule and self.schedule.late:
            words.append("with each operation held back until the host waits for it, as CUDA allows")
        elif self.delayed:
            words.append(f"when one launch of {self.delayed} starts late, as CUDA allows")
        elif self.schedule:
            words.append("with one of its operations held back, as CUDA allows")
        return " and ".join(words)


class Trials:
    """`first` had the right values for `key`, and `file` makes more runs like it."""

    def __init__(self, exercise: Exercise, key: AnswerKey, first: ExerciseRun, file: FileRunner) -> None:
        self._exercise, self._key, self._first, self._file = exercise, key, first, file

    def first_failure(self, findings: Sequence[Finding]) -> Result | None:
        """One run tries everything. Only a failure takes more, to find which change it was.

        `findings` are those of the first run.
        """
        for conditions in self._conditions(findings):
            if together := self._run_if_failing(conditions):
                suspects = itertools.chain(
                    ((each, self._run_if_failing(each)) for each in conditions.apart()),
                    [(conditions, together)],
                )
                for each, run in suspects:
                    if run and not self._is_excused(each, run):
                        return self._result(each, run)
        return None

    def _conditions(self, findings: Sequence[Finding]) -> list[Conditions]:
        trace, other = self._first.trace, AnswerKey(self._exercise, (self._key.seed + 1) % 2**32)
        if trace.backend != "sim":
            return [Conditions(other)]
        profile: ProfileName = "small" if self._exercise.declared.any_gpu else "h100"
        possible = [each for each in findings if each.severity == "warning"]
        holds = itertools.islice((hold for each in possible for hold in swaps(each, trace)), _MOST_SWAPS)
        return [
            Conditions(other, profile, late_schedule(trace)),
            *(Conditions(schedule=Schedule(holds=(hold,))) for hold in holds),
            *self._delayed_stages(),
        ]

    def _delayed_stages(self) -> Iterator[Conditions]:
        """A late schedule doesn't delay what the host waits for at once, so a timer can keep pace."""
        goal, trace = self._exercise.declared.goal, self._first.trace
        if not goal:
            return
        for name in (stage.name for stage in goal.stages if stage.on == "gpu"):
            launches = [op for op in trace.operations if op.kind == "kernel" and op.name == name]
            # The first of the last pass, and so no warm-up.
            for launch in launches[-goal.items :][:1]:
                yield Conditions(schedule=one_held_back(launch, trace), delayed=name)

    def _run_if_failing(self, conditions: Conditions) -> ExerciseRun | None:
        file, key = self._file, conditions.key or self._key
        if file.sim:
            sim = replace(file.sim, profile=conditions.profile, schedule=conditions.schedule)
            file = dataclasses.replace(file, sim=sim)
        run = file.run(key)
        return None if is_right(run, key) and not self._job_faults(run) else run

    def _job_faults(self, run: ExerciseRun) -> tuple[str, ...]:
        """A scored job's order and limits must come from waits, and not from how long its stages take."""
        goal = self._exercise.declared.goal
        return score_run(run.trace, goal).faults if goal and goal.stages else ()

    def _is_excused(self, conditions: Conditions, run: ExerciseRun) -> bool:
        if not conditions.schedule or is_right(run, conditions.key or self._key):
            return False
        return self._depends_on_time(run.trace)

    def _depends_on_time(self, held: Trace) -> bool:
        """Whether the program was right to answer otherwise on a GPU that slow.

        It may have waited, with a time limit that no real GPU would reach. Or it read a timer, in a lab that
        doesn't say which parts of its answer come from one.
        """
        if _gave_up(self._first.trace, held):
            return True
        silent = not isinstance(self._exercise.declared.computes, dict)
        return silent and any(call.action in ("clock", "elapsed") for call in self._first.trace.calls)

    def _result(self, conditions: Conditions, run: ExerciseRun) -> Result:
        result = judge(run.trace)
        if result.outcome == "ok":
            fault, *_ = *(conditions.key or self._key).mismatches(run.answer), *self._job_faults(run)
            result = dataclasses.replace(result, outcome="wrong", reason=fault)
        usually = "by lucky timing, and" if conditions.schedule else "in the usual run, but"
        complaint = f"it is right {usually} not {conditions.in_words()}: {result.reason}"
        return dataclasses.replace(result, exercise=self._exercise, surprises=(complaint,))


def is_right(run: ExerciseRun, key: AnswerKey) -> bool:
    ending = run.trace.ending
    return ending.kind == "exit" and not ending.exit_code and not any(key.mismatches(run.answer))


def _gave_up(usual: Trace, held: Trace) -> bool:
    """A real wait lasts longer when the work is late, which a sleep in place of one doesn't."""
    last_answers = {call.site: call.ready for call in held.calls if call.action == "query"}
    if last_answers and all(last_answers.values()):
        return False
    before = _time_waited(usual)
    return any(spent > before[line] + _LEAST_WAIT_NS for line, spent in _time_waited(held).items())


def _time_waited(trace: Trace) -> Counter[object]:
    """By line: the time spent in sleeps, polls and waits with a time limit."""
    waited: Counter[object] = Counter()
    for call in trace.calls:
        pauses = (call.action == "sleep" and call.name != HELD) or call.name == TIMED_AWAIT
        if call.site is not None and (pauses or (call.repeats > 1 and call.action in ("clock", "query"))):
            start, end = interval_of(call, trace)
            waited[trace.sites[call.site]] += end - start
    return waited
