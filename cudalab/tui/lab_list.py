"""The course in its order, with the student's progress."""

from collections.abc import Iterator
from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from cudalab.catalog import all_labs
from cudalab.catalog.course import course_sections
from cudalab.catalog.lab import Lab
from cudalab.report.words import one_line
from cudalab.tui.session import Session

WELCOME, PRIMER, REVIEW, CLOSING = "welcome", "primer", "review", "closing"
_NAME_WIDTH = 17


class LabList(OptionList):
    """An option's id is a lab's id, or one of the four above."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "select", show=False),
        # A lab's page says to press these, so they work from here too.
        *(Binding(key, f"screen.press_in_lab('{key}')", show=False) for key in "rv1234567"),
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
        self.replace_option_prompt(REVIEW, self._review())
        for lab in all_labs():
            self.replace_option_prompt(lab.id, self._row(lab))

    def _entries(self) -> Iterator[Option]:
        yield Option("Start here", WELCOME)
        yield Option("Primer", PRIMER)
        yield Option(self._review(), REVIEW)
        for title, labs in course_sections():
            yield Option(Content.styled(one_line(title), "bold $primary"), disabled=True)
            yield from (Option(self._row(lab), lab.id) for lab in labs)
        yield Option("Closing: other profilers", CLOSING)

    def _review(self) -> Content:
        missed = len(self._session.missed)
        return Content.assemble("Review", (f"  {missed} missed" if missed else "", "$warning"))

    def _row(self, lab: Lab) -> Content:
        """A lab that lacks the chosen language is dimmed."""
        session = self._session
        name = Content(lab.name).truncate(_NAME_WIDTH, ellipsis=True, pad=True)
        words = Content.assemble(f" {lab.id:<5} ", name)
        if session.language not in ("pycuda", *lab.languages):
            words = words.stylize("dim")
        return Content.assemble(
            progress_mark(lab, session), words, ("next" * (lab is session.next), "bold $accent")
        )


def progress_mark(lab: Lab, session: Session) -> Content:
    if lab.id in session.passed:
        return Content.styled("✓", "bold $success")
    if lab is session.next:
        return Content.styled("▶", "bold $accent")
    return Content.styled("◐", "$warning") if session.has_begun(lab) else Content.styled("·", "dim")
