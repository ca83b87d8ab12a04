"""Runs an exercise file on a lab's inputs, and collects what its `solve` returns."""

import contextlib
import tempfile
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cudalab.classroom import arrays
from cudalab.classroom.requirements import AnswerKey, Arrays
from cudalab.model.trace import Trace
from cudalab.record.journal.job import SimOptions, Skips, Solve
from cudalab.runner.labs import LabRunner

_LARGEST_ANSWER = 256 << 20


class ExerciseRun(NamedTuple):
    trace: Trace
    # One for each call of `solve`. None if it never returned.
    answers: list[Arrays | None]

    @property
    def answer(self) -> Arrays | None:
        return self.answers[0]


@dataclass(frozen=True)
class FileRunner:
    path: Path
    runner: LabRunner
    # In seconds, for each call of `solve`.
    timeout: float
    interrupt: threading.Event | None = None
    # None for the runner's own backend.
    sim: SimOptions | None = None

    def run(self, key: AnswerKey, calls: Sequence[Skips] = ({},)) -> ExerciseRun:
        with solving(key) as solve:
            solve, limit = replace(solve, calls=tuple(calls)), self.timeout * len(calls)
            trace = self.runner.trace(self.path, limit, {}, solve, sim=self.sim, interrupt=self.interrupt)
            return ExerciseRun(trace, _read_answers(key, Path(solve.answer), len(calls)))


@contextlib.contextmanager
def solving(key: AnswerKey) -> Iterator[Solve]:
    """What a worker needs in order to call `solve` on the key's inputs."""
    with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
        inputs, answer = Path(folder, "inputs.npz"), Path(folder, "answer.npz")
        (arrays.write_plain if key.is_for_cpp else arrays.write_npz)(inputs, key.inputs)
        yield Solve(str(inputs), str(answer))


def _read_answers(key: AnswerKey, path: Path, count: int) -> list[Arrays | None]:
    stored = (arrays.read_plain if key.is_for_cpp else arrays.read_npz)(path, _LARGEST_ANSWER * count)
    answers = (
        {name.removeprefix(lead): array for name, array in stored.items() if name.startswith(lead)}
        for lead in (f"{number}/" for number in range(count))
    )
    return [(key.shaped(each) if key.is_for_cpp else each) or None for each in answers]
