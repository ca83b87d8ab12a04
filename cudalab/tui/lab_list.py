"""The labs by chapter, with the student's progress."""

from collections.abc import Iterator
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from cudalab.catalog import all_labs
from cudalab.catalog.course import course_order
from cudalab.catalog.lab import Lab
from cudalab.report.words import one_line
from cudalab.tui.session import Session

WELCOME, PRIMER = "welcome", "primer"


class LabList(OptionList):
    """An option's id is a lab's id, WELCOME or PRIMER."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "select", show=False),
        # A lab's page says to press these, so they work from here too.
        *(Binding(key, f"screen.press_in_lab('{key}')", show=False) for key in "rv123456"),
        Binding(
            "enter",
            "select",
            "Open",
            key_display="enter",
            id="open",
            tooltip="Go into the page on the right",
        ),
    ]

    def __init__(self, session: Session) -> None:
        self._session = session
        super().__init__(*self._entries(), compact=True)

    @property
    def chosen(self) -> str:
        return str(self.highlighted_option.id) if self.highlighted_option else WELCOME

    def show_progress(self) -> None:
        for lab in all_labs():
            self.replace_option_prompt(lab.id, self._row(lab))

    def _entries(self) -> Iterator[Option]:
        yield Option("  Start here", WELCOME)
        yield Option("  Primer", PRIMER)
        chapters: dict[str, list[Lab]] = {}
        for lab in course_order():
            chapters.setdefault(lab.manifest.chapter, []).append(lab)
        for chapter, labs in chapters.items():
            yield Option(Content.assemble("\n", (one_line(chapter), "bold $primary")), disabled=True)
            yield from (Option(self._row(lab), lab.id) for lab in labs)

    def _row(self, lab: Lab) -> Content:
        core = f"★{lab.manifest.core}" if lab.manifest.core else ""
        return Content.assemble(
            progress_mark(lab, self._session), f" {lab.id:<5} {lab.name:<17}", (core, "dim")
        )


def progress_mark(lab: Lab, session: Session) -> Content:
    if lab.id in session.passed:
        return Content.styled("✓", "bold $success")
    return (
        Content.styled("◐", "$warning") if session.lab_states[lab].comparison else Content.styled("·", "dim")
    )
