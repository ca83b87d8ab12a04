"""Finds the files that a student means, checks them, and keeps the workspace's progress."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from cudalab.catalog import find_lab
from cudalab.catalog.lab import Exercise
from cudalab.catalog.languages import EXERCISE_SUFFIXES
from cudalab.classroom.check import check_file
from cudalab.classroom.files import exercise_in
from cudalab.classroom.hints import Feedback, feedback_on, reveal_hint
from cudalab.classroom.workspace import Workspace, all_exercises, open_workspace, require_workspace
from cudalab.errors import BadInput, CudalabError
from cudalab.runner.labs import LabRunner
from cudalab.runner.result import Result


@dataclass(frozen=True)
class Attempt:
    """A file to check as an answer to an exercise."""

    exercise: Exercise
    path: Path
    # Set if the file is this workspace's own copy of the exercise.
    workspace: Workspace | None

    @classmethod
    def of(cls, exercise: Exercise, workspace: Workspace) -> Self:
        return cls(exercise, workspace.existing_file_of(exercise), workspace)

    @classmethod
    def next_in(cls, workspace: Workspace) -> Self | None:
        exercise = workspace.next_exercise()
        return cls.of(exercise, workspace) if exercise else None

    def feedback_on(self, result: Result) -> Feedback:
        """If the progress can't be read, which its check has warned of, no hint has been revealed."""
        try:
            return feedback_on(self.exercise, result, self.workspace)
        except BadInput:
            return feedback_on(self.exercise, result, None)


def attempts_at(target: str | None) -> list[Attempt]:
    """For a lab, a file, or with None all that the workspace has."""
    if target is None:
        workspace = require_workspace()
        present = [each for each in workspace.all_exercises() if workspace.file_of(each).exists()]
        return [Attempt.of(exercise, workspace) for exercise in present or workspace.exercises()]
    path = Path(target)
    if path.is_file():
        return [_attempt_in(path)]
    if path.suffix.lower() in EXERCISE_SUFFIXES or len(path.parts) > 1:
        raise BadInput(f"There is no file {target}.")
    open_workspace()
    lab, workspace = find_lab(target), require_workspace()
    return [Attempt.of(workspace.exercise_of(lab), workspace)]


def _attempt_in(path: Path) -> Attempt:
    if workspace := open_workspace(path.parent):
        for exercise in all_exercises("pycuda") + all_exercises("cuda"):
            if workspace.file_of(exercise).resolve() == path.resolve():
                return Attempt(exercise, path, workspace)
    else:
        open_workspace()
    return Attempt(exercise_in(path), path, None)


@dataclass(frozen=True)
class Checker:
    runner: LabRunner
    seed: int = 0
    timeout: float | None = None
    # Called with a warning if progress can't be saved, or a file can't be checked for a hint.
    notify: Callable[[str], object] = len

    def check_all(self, attempts: Sequence[Attempt]) -> Iterator[Result]:
        tasks = (
            partial(
                check_file, attempt.exercise, attempt.path, self.runner, seed=self.seed, timeout=self.timeout
            )
            for attempt in attempts
        )
        for attempt, result in zip(attempts, self.runner.each(tasks), strict=True):
            try:
                if attempt.workspace:
                    attempt.workspace.record_check(attempt.exercise, passed=result.passed)
            except BadInput as error:
                self.notify(f"Warning: this check is not remembered. {error}")
            yield result

    def next_hint(self, exercise: Exercise, workspace: Workspace) -> Feedback:
        """Checks the file first, since what is found in it is among the hints."""
        result = None
        try:
            (result,) = self.check_all([Attempt.of(exercise, workspace)])
        except CudalabError as error:
            self.notify(f"Warning: your file wasn't checked, so these hints are only general. {error}")
        return reveal_hint(exercise, result, workspace)
