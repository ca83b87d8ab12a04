"""What is remembered while the application is open, and the messages that say that it has changed."""

import contextlib
import threading
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.message import Message

from cudalab.catalog.lab import Exercise, Lab
from cudalab.catalog.languages import LanguageName
from cudalab.classroom.assignment import read_assignment
from cudalab.classroom.predictions import Predictions
from cudalab.classroom.workspace import Workspace, next_lab, open_workspace
from cudalab.errors import BadInput
from cudalab.runner.backends import first_choice

if TYPE_CHECKING:
    from cudalab.runner.labs import LabBackend, LabRunner
    from cudalab.tui.runs import Comparison

BACKEND_NAMES = {"gpu": "this machine's GPU", "sim": "simulator", "replay": "recordings"}


@dataclass
class LabState:
    """What was last run in one lab, in one language."""

    variants: tuple[str, ...] = ("broken", "fixed")
    comparison: "Comparison | None" = None


class Session:
    def __init__(self, backend: "LabBackend") -> None:
        self.lab_states: defaultdict[Lab, LabState] = defaultdict(LabState)
        self.workspace: Workspace | None = open_workspace()
        # The ids of the labs whose exercise has passed.
        self.passed: set[str] = set()
        # From the runners: why `auto` passed over a GPU, or how a long build goes. Any thread may add to it.
        self.notices: list[str] = []
        self.choice = backend
        self.language: LanguageName = "pycuda"
        # The ids of the labs whose question was skipped.
        self.skipped: set[str] = set()
        # The labs whose question was last answered wrongly, and the one to take next.
        self.missed: list[Lab] = []
        self.next: Lab | None = None
        self._predictions: Predictions | None = None
        self._unstored: dict[Lab, int] = {}
        self._guess = first_choice(len)
        self._runners: dict[LabBackend, LabRunner] = {}
        self._making = threading.Lock()

    def shown(self, lab: Lab) -> Lab:
        """In the chosen language if it has that, else in its own."""
        return lab.in_language(self.language) or lab.original

    def exercise_in(self, lab: Lab) -> Exercise | None:
        """In the lab's language if it has one in that, unless the workspace's assignment wants another."""
        exercise = lab.exercise or lab.original.exercise
        if exercise and self.workspace and self.workspace.assignment_file.exists():
            # A fault in the file was reported at the start.
            with contextlib.suppress(BadInput):
                assignment = read_assignment(self.workspace.assignment_file)
                accepted = assignment.exercises_for(lab.id) if lab.id in assignment.labs else [exercise]
                return exercise if exercise in accepted else accepted[0]
        return exercise

    def choice_for(self, language: LanguageName) -> "LabBackend":
        """The simulator doesn't run PyTorch."""
        return "replay" if (self.choice, language) == ("sim", "torch") else self.choice

    def likely_backend(self, language: LanguageName) -> str:
        """A guess at `backend_for` that takes no time."""
        choice = self.choice_for(language)
        if choice != "auto":
            return choice
        return "replay" if (self._guess, language) == ("sim", "torch") else self._guess

    def backend_for(self, language: LanguageName) -> str:
        """What the next run will use. It may probe the GPU: call it in a thread."""
        if self.choice == "auto" and (runner := self._runners.get("auto")):
            return runner.backend_for(language)
        return self.likely_backend(language)

    def runner(self, backend: "LabBackend") -> "LabRunner":
        """Slow the first time, since it imports numpy: call it in a thread."""
        from cudalab.runner.labs import LabRunner

        with self._making:
            if backend not in self._runners:
                self._runners[backend] = LabRunner(backend, self.notices.append, values=True)
            return self._runners[backend]

    def read_progress(self) -> None:
        """Raises BadInput for a file that is damaged, and what comes after that stays as it was."""
        self.passed = self.workspace.passed() if self.workspace else set()
        self._predictions = Predictions()
        self.missed, self.next = self._predictions.missed(), next_lab(self.workspace)

    def has_begun(self, lab: Lab) -> bool:
        has_run = any(each.id == lab.id and state.comparison for each, state in self.lab_states.items())
        return has_run or self.answer_in(lab) is not None

    def must_predict(self, lab: Lab) -> bool:
        is_excused = lab.id in self.skipped or lab.id in self.passed
        return bool(lab.manifest.prediction) and not is_excused and self.answer_in(lab) is None

    def answer_in(self, lab: Lab) -> int | None:
        """The number of the choice that was last predicted, today or before."""
        stored = self._predictions.choice_in(lab) if self._predictions else None
        return self._unstored.get(lab, stored)

    def record_answer(self, lab: Lab, choice: int) -> None:
        """If it can't be stored, this raises, and the answer lasts while the application is open."""
        self._unstored[lab] = choice
        Predictions().record(lab, choice)
        del self._unstored[lab]
        self.read_progress()


class ProgressChanged(Message):
    """A question was answered, a lab was run, or an exercise was checked."""


class BackendChanged(Message, bubble=False):
    """Sent down to the open lab."""
