"""A student's grade, as plain data. results.json prints these keys: add, but never rename or remove."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Status = Literal["passed", "partial", "failed", "missing", "set-aside", "by-hand"]


class Student(Struct, frozen=True):
    name: str
    # The LMS's number, if the download has one.
    id: str = ""
    late: bool = False


class Fault(Struct, frozen=True):
    """A finding that cost the student points."""

    rule: str
    message: str
    line: int | None


class TimeScore(Struct, frozen=True):
    """For an exercise whose goal is an ideal time: that time over the time taken."""

    percent: int
    goal_percent: float
    # What a program with no overlap scores. Points start above it.
    serial_percent: int
    ideal_ms: float
    taken_ms: float


class AutomaticMark(Struct, frozen=True):
    status: Status
    points: float | None


class Mark(Struct, frozen=True, kw_only=True):
    lab: str
    status: Status
    # None if it is set aside.
    points: float | None
    out_of: float
    # Where it lay in the download.
    file: str | None = None
    outcome: str | None = None
    # What kind of failure it is, in words that other students' marks share.
    mistake: str | None = None
    reasons: tuple[str, ...] = ()
    findings: tuple[Fault, ...] = ()
    # For a mark given by hand: what the grader made of the work.
    automatic: AutomaticMark | None = None
    score: TimeScore | None = None


class Grade(Struct, frozen=True, kw_only=True):
    student: Student
    # Less the penalty. None while any mark is set aside, unless it is given by hand.
    total: float | None
    marks: tuple[Mark, ...]
    # The student's files that weren't graded, each with the reason.
    not_graded: tuple[str, ...]
    # Relative to the folder of grades.
    page: str
    # In points.
    penalty: float = 0.0
    comment: str = ""
    total_by_hand: bool = False
    # The labs, and "total", whose marks were given by hand for work or marks that have changed since.
    to_review: tuple[str, ...] = ()

    @property
    def has_work(self) -> bool:
        return bool(self.not_graded) or any(mark.file for mark in self.marks)


def total_of(points: Iterable[float | None]) -> float | None:
    every = list(points)
    return None if None in every else round(sum(filter(None, every), 0.0), 2)


def name_of(student: Student) -> str:
    return f"{student.name} ({student.id})" if student.id else student.name


def figure(points: float | None) -> str:
    return "" if points is None else f"{points:.2f}".rstrip("0").rstrip(".")


def score_of(mark: Mark) -> str:
    return f"{figure(mark.points) or '?'} of {figure(mark.out_of)}"


def why_review(grade: Grade, column: str) -> str:
    """For one of `grade.to_review`."""
    mark = next((mark for mark in grade.marks if mark.lab == column), None)
    if not (mark and mark.automatic):
        return f"Your total of {figure(grade.total)} stands, but the marks or the penalty have changed since."
    own = "sets it aside" if mark.automatic.points is None else f"gives {figure(mark.automatic.points)}"
    return (
        f"Your {figure(mark.points)} stands, but the work or its verdict has changed since. The grader {own}."
    )
