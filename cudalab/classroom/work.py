"""Finds the launches from which an answer comes, by skipping launches and seeing whether it changes.

A kernel's launches are skipped from the first on, and not one at a time. Of twenty that each write the same
result, none is needed by itself, yet the answer changes once the last of them goes.
"""

import itertools
import sys
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from cudalab.catalog.lab import Exercise
from cudalab.classroom.requirements import AnswerKey, Arrays
from cudalab.classroom.runs import ExerciseRun, FileRunner
from cudalab.diagnose.evidence import Evidence
from cudalab.errors import CannotRun
from cudalab.model.intervals import interval_of
from cudalab.model.trace import Call, Operation, Trace
from cudalab.record.journal.job import Skips

# A kernel with more launches than this is skipped in a few long stretches.
_MOST_SINGLE, _STRETCHES = 8, 2
# For each kernel. Launches that are still in doubt after so many runs are taken to count.
_MOST_SEARCH_RUNS = 8


class Work:
    """What a run with the right values did towards its answer. A lab's `review` may ask for it.

    `judged` is the trace that is judged. `rehearsal` is the same run, or its like in the simulator, and
    `file` makes more of those.
    """

    def __init__(
        self, exercise: Exercise, key: AnswerKey, judged: Trace, rehearsal: ExerciseRun, file: FileRunner
    ) -> None:
        self._declared, self._key, self._judged = exercise.declared, key, judged
        self._rehearsal, self._file = rehearsal, file
        # Only a lab that says how many launches make its answer has the others left out of account.
        self._wanted = self._declared.computes if isinstance(self._declared.computes, dict) else {}
        self._made = Counter(op.name for op in _launches_in_solve(rehearsal.trace))
        # The kernels that are launched more often when some launches are skipped.
        self._varying: set[str] = set()
        self._answers: dict[frozenset[tuple[str, int | None]], Arrays | None] = {}

    def launches(self, kernel: str) -> list[Operation]:
        """Those that `solve` made, less any that the answer doesn't need, such as a warm-up."""
        made = [op for op in _launches_in_solve(self._judged) if op.name == kernel]
        if len(made) <= self._wanted.get(kernel, len(made)) or self._wanted[kernel] > _MOST_SINGLE:
            return made
        needed = self._needed[kernel]
        if kernel in self._varying:
            return made[-self._wanted[kernel] :]
        # From the end, since a warm-up that lasts a set time makes more launches on one device than another.
        kept = [op for back, op in enumerate(reversed(made), 1) if self._made[kernel] - back in needed]
        return kept[::-1] if len(kept) >= self._wanted[kernel] else made

    def before(self, first: Call | Operation, second: Call | Operation, *, promised: bool = False) -> bool:
        """Whether something makes `first` end before `second` does: a wait, a stream or an event.

        `promised` leaves out the waits that the driver merely happens to make, as in a free.
        """
        return (self._evidence.promised_order if promised else self._evidence.order).before(first, second)

    def depends_on(self, kernel: str) -> bool:
        """Whether the answer goes wrong if no launch of this kernel does anything."""
        return any(self._key.mismatches(self._answer({kernel: None})))

    def views(self) -> list[Trace]:
        """The trace with only the launches that count; then also with one pass of the host's work."""
        trace = self._judged
        if not self._wanted:
            return [trace]
        named = {*self._wanted, *self._declared.launches}
        counted = {op.id for kernel in named for op in self.launches(kernel)}
        operations = [op for op in _in_solve(trace) if op.kind != "kernel" or op.id in counted]
        work = [call for call in trace.calls if call.action == "work" and call.start >= trace.solve_began]
        passes = (self._one_pass(calls) for calls in (work, work[::-1]) if self._declared.host_work_ms)
        return [
            replace(trace, operations=operations, calls=_with_work(trace.calls, each))
            for each in (work, *passes)
        ]

    def shortfalls(self) -> Iterator[str]:
        """Each way in which the answer comes from something other than the work that lab.toml names."""
        yield from list(self._launches_ignored()) or self._values_and_times_from_elsewhere()

    def _launches_ignored(self) -> Iterator[str]:
        for kernel in self._declared.computes:
            wanted = self._wanted.get(kernel, 1)
            found = len(self._needed[kernel]) if self._wanted else self.depends_on(kernel)
            if not found:
                yield f"the work must be done on the device: the answer doesn't depend on what {kernel} does"
            elif found < wanted:
                share = f"only {found}" if wanted <= _MOST_SINGLE else "only some"
                yield (
                    f"all the work must be done on the device: the answer depends on {share} of the "
                    f"{wanted:,} launches of {kernel}"
                )

    def _values_and_times_from_elsewhere(self) -> Iterator[str]:
        kernels = self._declared.computes if self._declared.device_share else ()
        trials = (self._answer({each: self._made[each] if self._wanted else None}) for each in kernels)
        share = self._key.share_right_in_all(answers) if (answers := list(filter(None, trials))) else 0
        if 1 - share < self._declared.device_share:
            yield (
                f"all the work must be done on the device: {share:.0%} of the answer's values "
                f"don't depend on what {' or '.join(kernels)} does"
            )
        for name, kernel in self._declared.times.items():
            yield from itertools.islice(self._unmeasured(name, kernel), 1)

    @cached_property
    def _evidence(self) -> Evidence:
        return Evidence(self._judged)

    @cached_property
    def _needed(self) -> dict[str, set[int]]:
        """For each kernel, the launches that change the answer, by their number."""
        if not self._answer_in_one_worker():
            self._answers = dict(itertools.islice(self._answers.items(), 1))
        return {kernel: self._search(kernel) for kernel in self._wanted}

    def _answer_in_one_worker(self) -> bool:
        """Most files can be called again and again, which is far quicker. Says if that cleared this one."""
        trials: list[Skips] = [
            {kernel: count}
            for kernel in self._wanted
            for count in self._first_counts(kernel)
            if count  # skipping none is the run that has been made
        ]
        trials += [skips for kernel in self._declared.times.values() for skips in self._untimed(kernel)]
        trials = list({frozenset(each.items()): each for each in trials}.values())
        # On a GPU, a kernel that hangs would have the time of all the calls together.
        if len(trials) < 2 or not self._file.sim:
            return True
        *answers, control = self._run([*trials, {}])
        self._answers = {frozenset(skips.items()): each for skips, each in zip(trials, answers, strict=True)}
        # What one call leaves behind, such as a result in a global buffer, may reach the next.
        return (
            not any(self._key.mismatches(control))
            and all(len(self._search(kernel, runs=0)) >= wanted for kernel, wanted in self._wanted.items())
            and not any(self._values_and_times_from_elsewhere())
        )

    def _first_counts(self, kernel: str) -> list[int]:
        """How many launches to skip, if the last ones are those that count. The most comes first."""
        made, wanted = self._made[kernel], self._wanted[kernel]
        steps = wanted if wanted <= _MOST_SINGLE else _STRETCHES
        return list(dict.fromkeys(max(0, made - wanted * step // steps) for step in range(steps + 1)))

    def _search(self, kernel: str, runs: int = _MOST_SEARCH_RUNS) -> set[int]:
        """Bisects each stretch of launches that changes the answer."""
        needed: set[int] = set()
        stretches = list(itertools.pairwise(sorted({0, *self._first_counts(kernel)})))
        runs *= self._wanted[kernel] <= _MOST_SINGLE
        while stretches:
            low, high = stretches.pop()
            fewer, more = (self._answer({kernel: count}) for count in (low, high))
            if fewer is not None and more is not None and self._key.agree(fewer, more):
                continue
            if high - low > 1 and runs and (fewer or more):
                runs -= 1
                stretches += [(low, (low + high) // 2), ((low + high) // 2, high)]
            else:
                needed.update(range(low, high))
        return needed

    def _untimed(self, kernel: str) -> list[Skips]:
        return [{kernel: self._made[kernel]}, {each: self._made[each] for each in (*self._wanted, kernel)}]

    def _unmeasured(self, name: str, kernel: str) -> Iterator[str]:
        """Whatever the timer, it reads next to nothing around a kernel that is skipped."""
        usual = _number(self._rehearsal.answer, name)
        for skips in self._untimed(kernel):
            reading = _number(self._answer(skips), name)
            if usual is not None and reading is not None and not abs(reading) <= abs(usual) / 2:
                yield (
                    f"the answer's {name!r} was not measured around {kernel}: "
                    f"with {' and '.join(skips)} skipped it is {reading:.3g}, and a timer would read about 0"
                )

    def _answer(self, skips: Skips) -> Arrays | None:
        if all(count == 0 for count in skips.values()):
            return self._rehearsal.answer
        if (trial := frozenset(skips.items())) not in self._answers:
            self._answers[trial] = self._run([skips])[0]
        return self._answers[trial]

    def _run(self, calls: list[Skips]) -> list[Arrays | None]:
        """None stands for a call that shows nothing either way."""
        if self._key.is_for_cpp and not self._file.sim:
            # Only the simulator can skip a C++ program's launches.
            return [None] * len(calls)
        # A loop that runs for a set time makes more launches once they take none.
        asked = [
            {kernel: sys.maxsize if count == self._made[kernel] else count for kernel, count in skips.items()}
            for skips in calls
        ]
        try:
            trace, answers = self._file.run(self._key, asked)
        except CannotRun:
            if self._judged.backend == "sim":
                raise
            # What the GPU found right doesn't fail for what the simulator lacks.
            return [None] * len(calls)
        made = Counter(op.name for op in _launches_in_solve(trace))
        for kernel, count in calls[0].items() if len(calls) == 1 else ():
            if count and made[kernel] + count > self._made[kernel] > count:
                # So other launches were skipped than the ones that were meant.
                self._varying.add(kernel)
                return [None]
        return answers

    def _one_pass(self, work: list[Call]) -> list[Call]:
        """The first of these that make up the host's work."""
        lengths = (end - start for start, end in (interval_of(call, self._judged) for call in work))
        before = itertools.accumulate(lengths, initial=0)
        least = self._declared.host_work_ms * 1e6
        return [call for call, spent in zip(work, before, strict=False) if spent < least]


def _in_solve(trace: Trace) -> list[Operation]:
    return [op for op in trace.operations if trace.calls[op.call].start >= trace.solve_began]


def _launches_in_solve(trace: Trace) -> list[Operation]:
    return [op for op in _in_solve(trace) if op.kind == "kernel"]


def _with_work(calls: list[Call], work: list[Call]) -> list[Call]:
    kept = {call.id for call in work}
    return [replace(c, action="other") if c.action == "work" and c.id not in kept else c for c in calls]


def _number(answer: Arrays | None, name: str) -> float | None:
    value = np.asarray((answer or {}).get(name))
    return float(value.item()) if value.size == 1 and value.dtype.kind in "iuf" else None
