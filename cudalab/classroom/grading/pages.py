"""The pages of a folder of grades: one for each student, and one for the class."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.resources import files
from typing import get_args
from urllib.parse import quote
from xml.etree.ElementTree import Element

from msgspec import Struct

from cudalab.catalog import find_lab
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.grading.grades import Grade, Mark, Status, figure, name_of, score_of, why_review
from cudalab.report.export import html
from cudalab.report.export.markup import Child, prose, serialized, tag
from cudalab.report.words import counted, printable
from cudalab.runner.result import Result

_MISTAKES_SHOWN = 15


def evidence_of(result: Result) -> str:
    """The timeline, the findings and every file that ran, as HTML."""
    assert result.lab
    return html.embedded_report(result, result.lab.id)


def student_page(assignment: Assignment, grade: Grade, evidence: Sequence[str]) -> str:
    out_of = figure(sum(assignment.labs.values()))
    total = (
        "No total yet: some work is set aside"
        if grade.total is None
        else f"{figure(grade.total)} of {out_of}"
    )
    rows = (
        (tag("a", _title(mark), href=f"#{mark.lab}"), _verdict(mark), score_of(mark)) for mark in grade.marks
    )
    parts = [
        tag("p", assignment.title, " · ", tag("b", total), " · handed in late" if grade.student.late else ""),
        table(("Exercise", "Verdict", "Points"), rows),
        *_from_the_instructor(grade),
        *listed("Files that weren't graded", grade.not_graded),
    ]
    marks = (markup(_explained(mark)) + run for mark, run in zip(grade.marks, evidence, strict=True))
    footer = tag(
        "footer", f"Graded by cudalab {assignment.cudalab}, with inputs from seed {assignment.seed}."
    )
    return page(name_of(grade.student), markup(parts) + "".join(marks) + markup([footer]))


def status_of(mark: Mark) -> Element:
    return tag("span", mark.status.replace("-", " "), class_=f"status {mark.status}")


def _verdict(mark: Mark) -> Element:
    return tag("span", status_of(mark), f" scores {mark.score.percent}%") if mark.score else status_of(mark)


def page(title: str, body: str) -> str:
    return html.page(title, body, (files(__package__) / "pages.css").read_text(encoding="utf-8"))


def markup(elements: Iterable[Element]) -> str:
    return "".join(serialized(element, "html") for element in elements)


def table(headings: Sequence[str], rows: Iterable[Sequence[Child]]) -> Element:
    """On a phone each row is a block, and each cell is labelled with its heading."""
    cells = (zip(headings, row, strict=True) for row in rows)
    body = (tag("tr", *(tag("td", cell, data_label=label) for label, cell in row)) for row in cells)
    head = tag("tr", *(tag("th", text) for text in headings))
    return tag("div", tag("table", head, *body), class_="sheet")


def listed(heading: str, items: Sequence[Child]) -> list[Element]:
    entries = (tag("li", *(prose(item) if isinstance(item, str) else [item])) for item in items)
    return [tag("h2", heading), tag("ul", *entries)] if items else []


def _from_the_instructor(grade: Grade) -> list[Element]:
    notes = []
    if grade.penalty:
        notes.append(
            f"A penalty of {figure(grade.penalty)}" + ("." if grade.total_by_hand else " is taken off.")
        )
    if grade.total_by_hand:
        notes.append("The total is given by hand.")
    notes += filter(None, printable(grade.comment).splitlines())
    return [tag("h2", "From your instructor"), *(tag("p", note) for note in notes)] if notes else []


def _explained(mark: Mark) -> list[Element]:
    parts = [tag("h2", _title(mark), " ", status_of(mark), " ", score_of(mark), id=mark.lab)]
    if mark.file:
        parts.append(tag("p", mark.file, class_="origin"))
    if own := mark.automatic:
        found = "set it aside" if own.points is None else f"marked it {own.status}, for {figure(own.points)}"
        parts.append(tag("p", f"Your instructor gave this mark. The automatic check {found}."))
    if score := mark.score:
        parts.append(
            tag(
                "p",
                f"It scores {score.percent}%: the ideal time is {score.ideal_ms:,.0f} ms, and it took "
                f"{score.taken_ms:,.0f} ms. Points rise evenly from none at a serial program's "
                f"{score.serial_percent}% to all at the goal of {score.goal_percent:g}%, "
                "if it has no other fault.",
            )
        )
    if (mark.automatic or mark).status == "partial":
        parts.append(tag("p", "The values are right and it gets further than the starter, but:"))
    return [*parts, tag("ul", *(tag("li", *prose(reason)) for reason in mark.reasons))]


def _title(mark: Mark) -> str:
    return f"{mark.lab} {find_lab(mark.lab).name}"


class Mistake(Struct, frozen=True):
    lab: str
    mistake: str
    students: int
    # The first of their reasons, and the page that shows it.
    example: str
    page: str


def commonest_mistakes(grades: Sequence[Grade]) -> list[Mistake]:
    made: dict[tuple[str, str, str], list[tuple[Mark, Grade]]] = defaultdict(list)
    for grade in grades:
        for mark in grade.marks:
            if mark.mistake:
                made[mark.lab, mark.mistake, _condition_broken(mark)].append((mark, grade))
    mistakes = (
        Mistake(*kind[:2], len(who), _example(who[0][0]), who[0][1].page) for kind, who in made.items()
    )
    return sorted(mistakes, key=lambda mistake: -mistake.students)


def class_page(assignment: Assignment, grades: Sequence[Grade], unplaced: Sequence[str], backend: str) -> str:
    judged = "the simulator" if backend == "sim" else "a GPU"
    out_of = figure(sum(assignment.labs.values()))
    statuses = [status.replace("-", " ").capitalize() for status in get_args(Status)]
    parts = [
        tag("p", f"{counted(len(grades), 'student')}, out of {out_of} points, judged by {judged}."),
        table(("Exercise", *statuses), (_tally(lab, grades) for lab in assignment.labs)),
        *listed("Set aside for you", list(_set_aside(grades))),
        *listed("Given by hand, and to review", list(_to_review(grades))),
        *_mistakes(commonest_mistakes(grades)[:_MISTAKES_SHOWN]),
        tag("h2", "Students"),
        table(("Student", *assignment.labs, "Total", "Late"), map(_row, grades)),
        *listed("Files that are no student's", unplaced),
        *listed("Files that weren't graded", [file for grade in grades for file in grade.not_graded]),
    ]
    return page(assignment.title, markup(parts))


def _condition_broken(mark: Mark) -> str:
    """With right values and no finding, only the complaint's words tell one mistake from another."""
    return re.sub(r"[\d.,]+", "", mark.reasons[0]) if mark.outcome == "ok" and not mark.findings else ""


def _example(mark: Mark) -> str:
    return mark.findings[0].message if mark.findings else mark.reasons[0]


def _tally(lab: str, grades: Sequence[Grade]) -> list[str]:
    counts = Counter(mark.status for grade in grades for mark in grade.marks if mark.lab == lab)
    return [lab, *(str(counts[status]) for status in get_args(Status))]


def _set_aside(grades: Sequence[Grade]) -> Iterator[Element]:
    for grade in grades:
        for mark in grade.marks:
            if mark.status == "set-aside":
                link = _link(f"{name_of(grade.student)}, {mark.lab}", grade.page, mark.lab)
                yield tag("span", link, ": ", *prose(mark.reasons[0]))


def _to_review(grades: Sequence[Grade]) -> Iterator[Element]:
    for grade in grades:
        for column in grade.to_review:
            link = _link(f"{name_of(grade.student)}, {column}", grade.page)
            yield tag("span", link, ": ", why_review(grade, column))


def _mistakes(mistakes: Sequence[Mistake]) -> list[Element]:
    rows = (
        (
            str(each.students),
            each.lab,
            tag("b", each.mistake, class_="status"),
            _link(tag("span", *prose(each.example)), each.page, each.lab),
        )
        for each in mistakes
    )
    headings = "Students", "Exercise", "Mistake", "An example"
    return [tag("h2", "The commonest mistakes"), table(headings, rows)] if mistakes else []


def _row(grade: Grade) -> list[Child]:
    name = _link(name_of(grade.student), grade.page)
    return [name, *map(_verdict, grade.marks), figure(grade.total), "late" if grade.student.late else ""]


def _link(text: Child, target: str, part: str = "") -> Element:
    return tag("a", text, href=f"{quote(target)}#{part}".removesuffix("#"))
