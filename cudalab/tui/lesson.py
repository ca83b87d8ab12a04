"""The primer, and a lab's lesson in two halves: before its prediction, and after."""

import asyncio
import re
from collections.abc import Callable, Sequence
from typing import ClassVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widgets import Markdown
from textual.widgets.markdown import MarkdownFence

from cudalab.catalog import page
from cudalab.catalog.lab import Lab
from cudalab.report.lesson import lesson_markdown
from cudalab.report.words import printable
from cudalab.tui.background import errors_shown
from cudalab.tui.code import highlighted
from cudalab.tui.pages import Page

_HEADING = re.compile(r"^## ", re.MULTILINE)
# One or more files: each a name, then its code.
_PROGRAM = re.compile(r"^((?:`[^`\n]+`\n\n```\w+\n(?:.*\n)*?```\n+)+)", re.MULTILINE)


class _Fence(MarkdownFence):
    """In the colours of every other view of code, with a diff's lines coloured too."""

    @classmethod
    def highlight(cls, code: str, language: str, ansi: bool = False, dark: bool = False) -> Content:
        return Content("\n").join(map(Content.from_rich_text, highlighted(code, language)))


class _Lesson(Markdown):
    BLOCKS = {**Markdown.BLOCKS, "fence": _Fence}  # noqa: RUF012 (as Markdown declares it)


class LessonPage(Page):
    """`write` gives Markdown in one part, or in three of which the second goes beside the rest if it can.

    It may be slow, since a lesson draws its lab's recordings.
    """

    def __init__(self, write: Callable[[], Sequence[str]]) -> None:
        super().__init__()
        self._write = write

    def compose(self) -> ComposeResult:
        yield VerticalScroll(classes="prose")

    @work
    async def on_mount(self) -> None:
        with errors_shown(self):
            parts = enumerate(await asyncio.to_thread(self._write))
            await self.query_one(VerticalScroll).mount_all(
                _Lesson(printable(text), classes="program" if index == 1 else "") for index, text in parts
            )


class Primer(LessonPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "screen.next", "First lab", id="first-lab")]

    def __init__(self) -> None:
        super().__init__(lambda: [f"{page('primer')}\n\n> Press **n** for the first lab of the core track."])


def before_running(lab: Lab) -> list[str]:
    verb = "predict, and run" if lab.manifest.prediction else "run"
    text = f"{_halves(lab)[0]}\n\n> Press **r** to {verb} the broken program beside the fixed one."
    return _PROGRAM.split(text, maxsplit=1)


def after_running(lab: Lab) -> list[str]:
    onward = "**6** for the exercise" if lab.exercise else "**n** for the next lab"
    return [f"{_halves(lab)[1]}\n\n> Press **v** to run other variants, or {onward}."]


def _halves(lab: Lab) -> tuple[str, str]:
    """Cut at the first heading after the question, or else after the first section."""
    text, prediction = lesson_markdown(lab), lab.manifest.prediction
    asked_at = text.find(prediction.question) if prediction else -1
    heading = _HEADING.search(text, max(asked_at, 1))
    cut = heading.start() if heading else len(text)
    return text[:cut], text[cut:]
