"""The languages in which a lab may be written. Their names are also those of traces' dialects."""

from pathlib import PurePath
from typing import Literal, NamedTuple

LanguageName = Literal["pycuda", "cuda", "torch"]


class Language(NamedTuple):
    title: str
    suffix: str
    # For highlighting.
    lexer: str
    comment: str
    # Within a lab, for its port to this language. No program could import it by mistake.
    folder: str


LANGUAGES: dict[LanguageName, Language] = {
    "pycuda": Language("PyCUDA", ".py", "python", "#", "python"),
    "cuda": Language("CUDA C++", ".cu", "cuda", "//", "cpp"),
    "torch": Language("PyTorch", ".py", "python", "#", "pytorch"),
}
# Those of exercises, which need the simulator.
EXERCISE_SUFFIXES = (".py", ".cu")


def language_of_exercise(path: PurePath) -> LanguageName:
    return "cuda" if path.suffix.lower() == ".cu" else "pycuda"
