"""A folder with a student's copies of the exercises, and their progress."""

import contextlib
import itertools
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from cudalab.catalog import (
    lab_or_none,
    labs_in_language,
    load_if_possible,
    private_folders,
    registry,
)
from cudalab.catalog.course import course_order
from cudalab.catalog.files import read, read_table
from cudalab.catalog.lab import Exercise, Lab
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.classroom.assignment import Assignment, loaded_exercises_of, read_assignment
from cudalab.classroom.files import lab_named_in
from cudalab.classroom.predictions import Predictions
from cudalab.errors import BadInput
from cudalab.formats import Format
from cudalab.storing import replace_file

USUAL_FOLDER = "cudalab-exercises"
_STATE = ".cudalab"
PROGRESS_FORMAT = Format("progress")
SETTINGS_FORMAT = Format("settings")


class ExerciseProgress(Struct, frozen=True, omit_defaults=True):
    # At its last check.
    passed: bool = False
    # How many of the authored ones have been revealed.
    hints: int = 0
    # By the keys that `hints.py` gives them: 1 if the finding has been revealed, 2 if its fix has too.
    findings: dict[str, int] = {}


class _ProgressFile(Struct):
    format: int
    # By lab id.
    exercises: dict[str, ExerciseProgress]


class _SettingsFile(Struct):
    format: int
    language: LanguageName


def all_exercises(language: LanguageName = "pycuda") -> list[Exercise]:
    """In the course's order."""
    return [lab.exercise for lab in labs_in_language(language, course_order()) if lab.exercise]


def find_workspace(start: Path) -> "Workspace | None":
    """The one that holds `start`, else the one that `cudalab init` makes there."""
    start = start.absolute()
    folders = (start, *start.parents, start / USUAL_FOLDER)
    return next((Workspace(folder) for folder in folders if (folder / _STATE).is_dir()), None)


def open_workspace(start: Path | None = None) -> "Workspace | None":
    """Finds the workspace, by default from the current folder, and loads the private labs that it uses."""
    with contextlib.suppress(OSError):  # the current folder may be deleted or closed, and not be needed
        if workspace := find_workspace(start or Path.cwd()):
            workspace.load_labs()
            return workspace
    return None


def require_workspace() -> "Workspace":
    if workspace := open_workspace(Path.cwd()):
        return workspace
    raise BadInput("There is no workspace here. Change into yours, or make one with `cudalab init`.")


def next_lab(workspace: "Workspace | None", labs: Sequence[Lab] | None = None) -> Lab | None:
    """The first of `labs`, by default the course's, whose exercise hasn't passed.

    Until there is a workspace, it is the first whose question hasn't been answered.
    """
    labs = course_order() if labs is None else labs
    if workspace is None:
        predictions = Predictions()
        return next((lab for lab in labs if predictions.choice_in(lab) is None), None)
    passed, by_id = workspace.passed(), {lab.id: lab for lab in labs}
    waiting = (each.lab.id for each in workspace.exercises() if each.lab.id not in passed)
    return next((by_id[lab] for lab in waiting if lab in by_id), None)


@dataclass(frozen=True)
class Workspace:
    folder: Path

    @property
    def assignment_file(self) -> Path:
        """It may not exist."""
        return self.folder / _STATE / "assignment.toml"

    def set_assignment(self, file: Path) -> Assignment:
        assignment = read_assignment(file)
        replace_file(self.assignment_file, file.read_bytes())
        return assignment

    def exercises(self) -> list[Exercise]:
        """Those of its assignment, if it has one, leaving out any private lab that isn't loaded."""
        if self.assignment_file.exists():
            return [self.exercise_of(each.lab) for each in loaded_exercises_of(self.assignment_file)]
        return [self.exercise_of(each.lab) for each in all_exercises(self.language)]

    def all_exercises(self) -> list[Exercise]:
        """One for each lab, whether or not it is one of `exercises`."""
        return [self.exercise_of(each.lab) for each in all_exercises()]

    @property
    def language(self) -> LanguageName:
        path = self._settings_file
        return read_table(path, _SettingsFile, SETTINGS_FORMAT).language if path.exists() else "pycuda"

    def set_language(self, language: LanguageName) -> None:
        replace_file(
            self._settings_file, msgspec.toml.encode(_SettingsFile(SETTINGS_FORMAT.current, language))
        )

    def exercise_of(self, lab: Lab) -> Exercise:
        """In the workspace's language, if the lab has one in that."""
        port = lab.in_language(self.language)
        return port.exercise if port and port.exercise else lab.original.require_exercise()

    def require_all_labs(self) -> None:
        """Raises BadInput if `exercises` leaves any out."""
        if self.assignment_file.exists():
            read_assignment(self.assignment_file)

    def files_of_unknown_labs(self) -> dict[Path, str]:
        """Exercise files whose lab isn't loaded, each with the lab that it names."""
        named = {path: lab for path in self._files_ending(".py", ".cu") if (lab := lab_named_in(path))}
        return {path: lab for path, lab in named.items() if lab_or_none(lab) is None}

    def load_labs(self) -> None:
        """Load the folders that `remember_labs` noted. Those named for this command come first."""
        load_if_possible(registry.folders_of(self._id()))

    def remember_labs(self) -> None:
        """Note the folders of private labs that are loaded, for this user's later commands."""
        if not self._id():
            replace_file(self.folder / _STATE / "id", uuid.uuid4().hex.encode())
        registry.remember_folders(self._id(), private_folders())

    def fill(self) -> list[Path]:
        """Write the starters that are missing, and return them. Nothing that exists is touched."""
        if not self._progress_file.exists():
            _write_progress(self._progress_file, {})
        missing = {self.file_of(exercise): exercise for exercise in self.exercises()}
        written = [path for path in missing if not path.exists()]
        for path in written:
            replace_file(path, missing[path].starter.read_bytes())
        return written

    def file_of(self, exercise: Exercise) -> Path:
        """Where `init` put it, or else whatever the student has renamed it to. It may not exist."""
        lab = exercise.lab
        suffix = LANGUAGES[lab.language].suffix
        ending, files = f"_{lab.id}_{lab.name.replace('-', '_')}{suffix}", self._files_ending(suffix)
        as_given = (
            path
            for path in files
            if path.name.lower().endswith(ending) and path.name[: -len(ending)].isdigit()
        )
        renamed = (path for path in files if (lab_named_in(path) or "").lower() == lab.id)
        if found := next(itertools.chain(as_given, renamed), None):
            return found
        order = dict.fromkeys(each.lab.id for each in (*self.exercises(), *all_exercises(), exercise))
        return self.folder / f"{list(order).index(lab.id) + 1:02}{ending}"

    def existing_file_of(self, exercise: Exercise) -> Path:
        path = self.file_of(exercise)
        if not path.exists():
            raise BadInput(f"{path} is missing. `cudalab reset {exercise.lab.id}` writes it again.")
        return path

    def progress(self) -> dict[str, ExerciseProgress]:
        return _read_progress(self._progress_file)

    def progress_of(self, exercise: Exercise) -> ExerciseProgress:
        return self.progress().get(exercise.lab.id, ExerciseProgress())

    def passed(self) -> set[str]:
        """The ids of the labs whose exercise passed its last check."""
        return {lab for lab, each in self.progress().items() if each.passed}

    def next_exercise(self) -> Exercise | None:
        passed = self.passed()
        exercise = next((exercise for exercise in self.exercises() if exercise.lab.id not in passed), None)
        if exercise is None:
            self.require_all_labs()
        return exercise

    def record_check(self, exercise: Exercise, *, passed: bool) -> None:
        self._update(exercise, passed=passed)

    def record_hints(self, exercise: Exercise, *, hints: int, findings: dict[str, int]) -> None:
        self._update(exercise, hints=hints, findings=findings)

    def replace(self, exercise: Exercise, content: bytes) -> Path | None:
        """Put this in the exercise's file. Returns the backup of what was there, if that was different."""
        path = self.file_of(exercise)
        before = path.read_bytes() if path.exists() else content
        backup = None
        if before != content:
            names = (self.folder / "backups" / f"{path.name}.{number}.bak" for number in itertools.count(1))
            backup = next(name for name in names if not name.exists())
            replace_file(backup, before)
        replace_file(path, content)
        self._update(exercise, passed=False)
        return backup

    def reset(self, exercise: Exercise) -> Path | None:
        return self.replace(exercise, exercise.starter.read_bytes())

    def _id(self) -> str:
        """Random, so that it lasts through a move and no other workspace has it. Empty if it has none."""
        with contextlib.suppress(BadInput):
            return read(self.folder / _STATE / "id").strip()
        return ""

    def _files_ending(self, *suffixes: str) -> list[Path]:
        return sorted(
            path for path in self.folder.iterdir() if path.suffix.lower() in suffixes and path.is_file()
        )

    @property
    def _settings_file(self) -> Path:
        return self.folder / _STATE / "settings.toml"

    @property
    def _progress_file(self) -> Path:
        return self.folder / _STATE / "progress.json"

    def _update(self, exercise: Exercise, **changes: object) -> None:
        progress = self.progress()
        progress[exercise.lab.id] = msgspec.structs.replace(self.progress_of(exercise), **changes)
        _write_progress(self._progress_file, progress)


def _read_progress(path: Path) -> dict[str, ExerciseProgress]:
    try:
        return PROGRESS_FORMAT.decode_json(
            path.read_text(encoding="utf-8-sig"), _ProgressFile, path
        ).exercises
    except FileNotFoundError:
        return {}
    except (msgspec.DecodeError, UnicodeDecodeError, OSError) as error:
        mend = "Your exercises are untouched: delete this file, and `cudalab check` will fill it in again."
        raise BadInput(f"Can't read {path}: {error}. {mend}") from None


def _write_progress(path: Path, progress: dict[str, ExerciseProgress]) -> None:
    replace_file(
        path,
        msgspec.json.format(msgspec.json.encode(_ProgressFile(PROGRESS_FORMAT.current, progress))) + b"\n",
    )
