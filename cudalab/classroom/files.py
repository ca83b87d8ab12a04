"""A student's exercise file: which lab its first lines name, its size limit, and when it is saved."""

import re
from pathlib import Path

from cudalab.catalog import find_lab
from cudalab.catalog.lab import Exercise, Lab
from cudalab.catalog.languages import LANGUAGES, language_of_exercise
from cudalab.errors import BadInput

LARGEST_FILE = 1 << 20
_HEAD_BYTES = 2048
_HEADER = re.compile(rb"(?:#|//)\s*cudalab\s+exercise\s*:[ \t]*([\w-]+)", re.IGNORECASE)


def lab_named_in(path: Path) -> str | None:
    return lab_named_by(_head(path))


def lab_named_by(content: bytes) -> str | None:
    found = _HEADER.search(content[:_HEAD_BYTES])
    return found[1].decode() if found else None


def exercise_in(path: Path) -> Exercise:
    lab = lab_named_in(path)
    if lab is None and b"\0" in _head(path):
        raise BadInput(f"{path} is not UTF-8 text. If it is an exercise, save it as UTF-8.")
    if lab is None:
        comment = LANGUAGES[language_of_exercise(path)].comment
        raise BadInput(
            f"{path} names no lab. An exercise starts with a line like `{comment} cudalab exercise: lab3`."
        )
    return exercise_for(find_lab(lab), path)


def exercise_for(lab: Lab, path: Path) -> Exercise:
    """The lab's exercise in the file's language."""
    language = language_of_exercise(path)
    if (port := lab.in_language(language)) and port.exercise:
        return port.exercise
    own = LANGUAGES[lab.original.require_exercise().lab.language]
    raise BadInput(
        f"{lab.id} has no exercise in {LANGUAGES[language].title}. "
        f"It is in {own.title}, in a file whose name ends in {own.suffix}."
    )


def refuse_if_too_large(path: Path) -> None:
    if path.stat().st_size > LARGEST_FILE:
        raise BadInput(f"{path} is over {LARGEST_FILE >> 20} MB, the most that an exercise may be.")


def _head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except OSError as error:
        raise BadInput(f"Can't read {path}: {error.strerror}.") from None


class SaveWatcher:
    """Call `saved` a few times a second. It polls, since file events get lost on WSL drives and NFS."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._checked = self._seen = self._stamp()

    def saved(self) -> bool:
        """True once for each change, when it has stood still since the last call: editors save in steps."""
        before, self._seen = self._seen, self._stamp()
        if self._seen is None or self._seen != before or self._seen == self._checked:
            return False
        self._checked = self._seen
        return True

    def _stamp(self) -> tuple[int, int] | None:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_mtime_ns, status.st_size
