"""assignment.toml: which exercises count, and for how much. Students and the grader read the same file."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from cudalab import __version__
from cudalab.catalog import HOW_TO_LOAD, find_lab, lab_or_none
from cudalab.catalog.files import read_table
from cudalab.catalog.lab import Exercise
from cudalab.errors import BadInput
from cudalab.formats import Format

FORMAT = Format("assignment")
LARGEST_SEED = 2**32 - 1
_MOST_POINTS = 1_000_000
_POINTS_IN_SHORT_FORM = 10.0


class Assignment(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    format: int
    title: str = "Assignment"
    # The version that it was set with. Another may judge a file differently.
    cudalab: str = __version__
    seed: int = 0
    # The share of a lab's points for work that gets further than the starter, and doesn't pass.
    partial_credit: float = 0.0
    # That in which each lab must be answered, if its exercise comes in it.
    language: Literal["any", "pycuda", "cuda"] = "any"
    # Points, by lab id.
    labs: dict[str, float]

    def exercises(self) -> list[Exercise]:
        """One for each lab."""
        return [self.exercises_for(lab)[0] for lab in self.labs]

    def exercises_for(self, lab: str) -> list[Exercise]:
        """The lab's exercise, in each language that is accepted."""
        original = find_lab(lab)
        offered = [each.exercise for each in original.in_every_language() if each.exercise]
        required = [each for each in offered if self.language in ("any", each.lab.language)]
        return required or [original.require_exercise()]

    @property
    def can_be_graded(self) -> bool:
        """Whether it names this version of cudalab or an earlier one."""
        return [] < _release_numbers(self.cudalab) <= _release_numbers(__version__)

    def version_mismatch(self) -> str | None:
        if self.cudalab == __version__:
            return None
        return (
            f"The assignment is for cudalab {self.cudalab}, and this is {__version__}, "
            f"so marks may differ. Install {self.cudalab} for the marks that it was set with."
        )


def _release_numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]


def read_assignment(path: Path) -> Assignment:
    assignment = read_table(path, Assignment, FORMAT)
    try:
        if mistake := next(_out_of_range(assignment), None):
            raise BadInput(mistake)
        return msgspec.structs.replace(assignment, labs=_by_id(assignment.labs.items(), "`labs.{}`"))
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None


def loaded_exercises_of(path: Path) -> list[Exercise]:
    """Those of an assignment's exercises whose labs are loaded."""
    labs = map(lab_or_none, read_table(path, Assignment, FORMAT).labs)
    return [lab.require_exercise() for lab in labs if lab]


def assignment_of(labs: str) -> Assignment:
    """The short form: "lab3,lab5" or "3=20,5=10"."""
    named = (word.partition("=") for word in labs.replace(",", " ").split())
    try:
        points = [(lab, float(number or _POINTS_IN_SHORT_FORM)) for lab, _, number in named]
    except ValueError:
        raise BadInput(f"Can't read --labs {labs!r}. Write it as lab3,lab5 or as lab3=20,lab5=10.") from None
    assignment = Assignment(format=FORMAT.current, labs=_by_id(points, "--labs {}"))
    if mistake := next(_out_of_range(assignment), None):
        raise BadInput(f"--labs: {mistake}")
    return assignment


def _by_id(points: Iterable[tuple[str, float]], place: str) -> dict[str, float]:
    by_id: dict[str, float] = {}
    for spelling, number in points:
        try:
            lab = find_lab(spelling).require_exercise().lab.id
        except BadInput as error:
            reason = str(error).removesuffix(f" {HOW_TO_LOAD}")
            raise BadInput(f"{place.format(spelling)}: {reason} {HOW_TO_LOAD}") from None
        if lab in by_id:
            raise BadInput(f"{place.format(spelling)} names {lab} a second time. Remove one.")
        by_id[lab] = number
    return by_id


def _out_of_range(assignment: Assignment) -> Iterator[str]:
    if not assignment.labs:
        yield "`labs` is empty. Give each lab its points, as in `lab3 = 10`."
    for lab, points in assignment.labs.items():
        if not 0 <= points <= _MOST_POINTS:
            yield f"`labs.{lab}` is {points:g}. Make it a number of points from 0 to {_MOST_POINTS:,}."
    if not 0 <= assignment.partial_credit <= 1:
        yield f"`partial-credit` is {assignment.partial_credit:g}. Make it a share from 0 to 1, such as 0.5."
    if not 0 <= assignment.seed <= LARGEST_SEED:
        yield f"`seed` is {assignment.seed}. Make it a whole number from 0 to {LARGEST_SEED}."
