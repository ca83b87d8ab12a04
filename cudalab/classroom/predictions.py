"""A student's answers to the labs' questions. They are kept in the home, since most come before `init`."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from cudalab.catalog.course import course_order
from cudalab.catalog.lab import Lab
from cudalab.catalog.manifest import Prediction
from cudalab.errors import BadInput
from cudalab.formats import Format
from cudalab.storing import replace_file, state_folder

FORMAT = Format("predictions")


class _Answer(Struct):
    """In words, so that it can't come to mean something else when a lab is edited or renumbered."""

    question: str
    choice: str


class _PredictionsFile(Struct):
    format: int
    # The latest for each question, by lab id, or as in "lab3:cuda" for a port that asks its own.
    answers: dict[str, _Answer]


class Predictions:
    """Read once, when this is made. Raises BadInput if the file is damaged."""

    def __init__(self) -> None:
        self._answers = _read()

    def choice_in(self, lab: Lab) -> int | None:
        """The latest answer, counted from 1. None if there is none to the question as it now stands."""
        asked, answer = lab.manifest.prediction, self._answers.get(_key(lab))
        if asked and answer and answer.question == asked.question and answer.choice in asked.choices:
            return asked.choices.index(answer.choice) + 1
        return None

    def record(self, lab: Lab, choice: int) -> None:
        asked = require_prediction(lab, choice)
        # Read again, since another terminal may have answered meanwhile.
        self._answers = _read() | {_key(lab): _Answer(asked.question, asked.choices[choice - 1])}
        content = msgspec.json.encode(_PredictionsFile(FORMAT.current, self._answers))
        replace_file(_path(), msgspec.json.format(content) + b"\n")

    def missed(self) -> list[Lab]:
        """Those whose latest answer is wrong, in the course's order. A port is one if it asks its own."""
        return [
            lab
            for lab in self._labs_answered()
            if self.choice_in(lab) not in (None, require_prediction(lab).answer)
        ]

    def _labs_answered(self) -> Iterator[Lab]:
        for lab in course_order():
            ports = (lab.in_language(each) for each in lab.languages if f"{lab.id}:{each}" in self._answers)
            for each in (lab, *ports):
                if each and each.manifest.prediction and (each is lab or _key(each) != lab.id):
                    yield each


def require_prediction(lab: Lab, choice: int = 1) -> Prediction:
    """Raises BadInput unless the lab asks a question that has this choice."""
    if (asked := lab.manifest.prediction) is None:
        raise BadInput(f"{lab.id} asks for no prediction.")
    if not 1 <= choice <= len(asked.choices):
        raise BadInput(f"{lab.id}'s choices go from 1 to {len(asked.choices)}.")
    return asked


def _key(lab: Lab) -> str:
    def asked_by(lab: Lab) -> object:
        asked = lab.manifest.prediction
        return asked and (asked.question, asked.choices, asked.answer)

    return lab.id if asked_by(lab) == asked_by(lab.original) else f"{lab.id}:{lab.language}"


def _path() -> Path:
    return state_folder() / "predictions.json"


def _read() -> dict[str, _Answer]:
    path = _path()
    try:
        return FORMAT.decode_json(path.read_text(encoding="utf-8-sig"), _PredictionsFile, path).answers
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except OSError as error:
        raise BadInput(f"Can't read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"Can't read {path}: {error}. Delete it to start your predictions afresh.") from None
