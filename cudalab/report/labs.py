"""`cudalab list`."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cudalab.catalog.course import course_sections
from cudalab.catalog.lab import Lab
from cudalab.catalog.languages import LANGUAGES
from cudalab.report.blocks import Trimmed, prose
from cudalab.report.words import counted, one_line


class Standing(NamedTuple):
    """How far the student has come."""

    next: Lab | None = None
    # By lab id.
    passed: Collection[str] = ()
    # How many questions wait for a review.
    missed: int = 0


def lab_list(labs: Sequence[Lab], standing: Standing) -> RenderableType:
    parts: list[RenderableType] = []
    sections = course_sections(labs)
    for title, members in sections:
        parts += [Text(one_line(title), "bold"), _table(members, labs, standing), ""]
    key = ", ".join(f"{name[0].upper()} {each.title} (--lang {name})" for name, each in LANGUAGES.items())
    lines = _what_next(standing, sections[0].labs[0]) if sections else ()
    return Trimmed(Group(*parts, Text(f"{key}.", "dim"), *map(prose, lines)))


def _table(members: list[Lab], labs: Sequence[Lab], standing: Standing) -> Table:
    """Its columns are as wide as those of the other sections."""
    table = Table.grid(padding=(0, 1))
    table.add_column(width=max(len(lab.id) for lab in labs) + 2, no_wrap=True)
    table.add_column(width=max(len(lab.name) for lab in labs), no_wrap=True, style="cyan")
    table.add_column(width=len(LANGUAGES), no_wrap=True)
    table.add_column(width=max(len(_length(lab)) for lab in labs), justify="right", no_wrap=True, style="dim")
    table.add_column(max_width=max(cell_len(one_line(lab.manifest.title)) for lab in labs))
    for lab in members:
        letters = "".join(name[0].upper() if name in lab.languages else "·" for name in LANGUAGES)
        cells = lab.name, letters, _length(lab), one_line(lab.manifest.title)
        table.add_row(Text.assemble(_mark(lab, standing), lab.id), *map(Text, cells))
    return table


def _length(lab: Lab) -> str:
    return f"{lab.manifest.minutes} min "


def _mark(lab: Lab, standing: Standing) -> tuple[str, str]:
    if standing.next and lab.id == standing.next.id:
        return "> ", "bold yellow"
    return ("✓ ", "green") if lab.id in standing.passed else ("  ", "")


def _what_next(standing: Standing, first: Lab) -> Iterator[str]:
    lab = standing.next
    if standing.missed:
        yield f"You missed {counted(standing.missed, 'question')}. `cudalab review` asks again."
    if lab is None:
        if standing.passed:
            yield "You have passed every exercise. `cudalab show closing` ends the course."
        return
    if lab.id == first.id and not standing.passed:
        yield "New to streams? Read `cudalab show primer` first."
    yield f"> Next: {lab.id} {lab.name}. Start with `cudalab show {lab.spelling}`."
