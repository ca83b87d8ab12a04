"""The first page: what to press, and where to begin."""

from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Static

from cudalab.catalog import all_labs
from cudalab.catalog.course import course_order
from cudalab.catalog.lab import Lab
from cudalab.report.words import one_line
from cudalab.tui.lab_list import progress_mark
from cudalab.tui.session import Session

_PITCH = """\
[b]See what CUDA does when you aren't waiting.[/]

Each lab is a short program that hangs, lies or crawls. You predict what it will do, run it beside its fix, \
step through it, and then mend one yourself.
"""
_KEYS = """\
[b $accent]↑ ↓ enter[/]  choose a page on the left
[b $accent]ctrl+p   [/]  search the labs
[b $accent]p        [/]  PyCUDA, CUDA C++ or PyTorch
[b $accent]?        [/]  every key, wherever you are
"""
_MARKS = "\n[dim]▶ next   ◐ begun   ✓ exercise passed[/]"


class Welcome(VerticalScroll):
    def __init__(self, session: Session) -> None:
        super().__init__(classes="prose")
        self._session = session

    def compose(self) -> ComposeResult:
        core = [lab for lab in course_order() if lab.manifest.core]
        minutes = sum(lab.manifest.minutes for lab in core)
        lines = [Content.from_markup(text) for text in (_PITCH, self._first_move(), _KEYS)]
        lines.append(
            Content.assemble(("The core track", "bold $primary"), (f"  about {minutes} minutes", "dim"))
        )
        yield Static(Content("\n").join(lines))
        yield Static(Content("\n").join(map(self._row, core)), classes="rows")
        yield Static(_MARKS)

    def _first_move(self) -> str:
        lab = place_to_resume(self._session)
        done = [each.id in self._session.passed for each in all_labs() if each.exercise]
        passed = f"You have passed {sum(done)} of {len(done)}. " if any(done) else ""
        move = f"to go on with {lab.id}" if lab else "to begin with the primer"
        return f"{passed}[b]Press [$accent reverse] n [/] {move}.[/]\n"

    def _row(self, lab: Lab) -> Content:
        mark = progress_mark(lab, self._session)
        return Content.assemble(mark, (f" {lab.id:<5} ", "dim"), one_line(lab.manifest.title))


def place_to_resume(session: Session) -> Lab | None:
    """None for a student who has not begun, or has passed everything."""
    return session.next if session.passed or any(map(session.has_begun, all_labs())) else None
