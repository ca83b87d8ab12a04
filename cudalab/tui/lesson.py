"""The course's pages, and a lab's lesson in two halves: before its prediction, and after."""

import asyncio
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from rich.console import RenderableType
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Markdown, Static
from textual.widgets.markdown import MarkdownFence

from cudalab.catalog import page
from cudalab.catalog.lab import Lab
from cudalab.report.lesson import lesson_markdown
from cudalab.report.reflow import reflowed
from cudalab.report.text import timelines_report
from cudalab.report.words import printable
from cudalab.runner.result import Result
from cudalab.tui.background import errors_shown
from cudalab.tui.code import highlighted
from cudalab.tui.pages import Page

_HEADING = re.compile(r"^## ", re.MULTILINE)
_EMPTY_SECTION = re.compile(r"^## .*\s*\Z", re.MULTILINE)
# One or more files: each a name, then its code.
_PROGRAM = re.compile(r"^((?:`[^`\n]+`\n\n```\w+\n(?:.*\n)*?```\n+)+)", re.MULTILINE)
# Keeps a timeline's place in the Markdown. No text file holds it.
_PICTURE = "\0"


@dataclass(frozen=True)
class Listing:
    """Markdown for a program, which goes beside the rest if there is room."""

    markdown: str


# A string is Markdown.
Part = Listing | RenderableType


class _Fence(MarkdownFence):
    """In the colours of every other view of code, and with long lines broken where the language allows."""

    class Reflowed(Message):
        """Its height may have changed."""

    _room = 0

    def on_resize(self) -> None:
        # Less the label's padding.
        if (room := self.size.width - 1) != self._room:
            self._room = room
            self.set_content(self._highlighted_code)
            self.post_message(self.Reflowed())

    def set_content(self, content: Content) -> None:
        if self._room > 0:
            content = self.highlight(reflowed(self.code, self.lexer, self._room), self.lexer)
        super().set_content(content)

    @classmethod
    def highlight(cls, code: str, language: str, ansi: bool = False, dark: bool = False) -> Content:
        return Content("\n").join(map(Content.from_rich_text, highlighted(code, language)))


class _Lesson(Markdown):
    BLOCKS = {**Markdown.BLOCKS, "fence": _Fence}  # noqa: RUF012 (as Markdown declares it)


class _Prose(VerticalScroll):
    """The keys also scroll a program that stands beside the text."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "lines(-1)", show=False),
        Binding("down", "lines(1)", show=False),
        Binding("pageup", "pages(-1)", show=False),
        Binding("pagedown,space", "pages(1)", show=False),
    ]

    def action_lines(self, count: int) -> None:
        for pane in (self, *self.query(".program")):
            pane.scroll_relative(y=count, animate=False)

    def action_pages(self, count: int) -> None:
        self.action_lines(count * max(1, self.size.height - 2))


class LessonPage(Page):
    """`write` may be slow, since a lesson draws its lab's recordings."""

    def __init__(self, write: Callable[[], Sequence[Part]]) -> None:
        super().__init__()
        self._write = write
        self._prose = _Prose(classes="prose")

    def compose(self) -> ComposeResult:
        yield self._prose

    @work
    async def on_mount(self) -> None:
        with errors_shown(self):
            await self._prose.mount_all(map(_widget_of, await asyncio.to_thread(self._write)))


class ProgramPage(LessonPage):
    """What comes before a lab's question, open at the end of the program, where its work is."""

    def __init__(self, lab: Lab) -> None:
        super().__init__(lambda: _up_to_question(lab))

    @on(_Fence.Reflowed)
    def _after_layout(self) -> None:
        self.call_after_refresh(self._show_the_work)

    def _show_the_work(self) -> None:
        for fence in list(self.query(".program MarkdownFence"))[:1]:
            beside = self.screen.has_class("-wide")
            pane = self.query_one(".program") if beside else self._prose
            pane.scroll_relative(y=fence.region.bottom - pane.content_region.bottom, animate=False)


def _widget_of(part: Part) -> Widget:
    if isinstance(part, Listing):
        return _Lesson(printable(part.markdown), classes="program")
    return _Lesson(printable(part)) if isinstance(part, str) else Static(part, classes="picture")


class Primer(LessonPage):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "screen.next", "First lab", id="first-lab")]

    def __init__(self) -> None:
        super().__init__(lambda: [f"{page('primer')}\n\n> Press **n** for the first lab of the core track."])


class Closing(LessonPage):
    def __init__(self) -> None:
        super().__init__(lambda: [page("closing")])


def task(lab: Lab) -> list[Part]:
    """Of a mystery or a capstone."""
    return [f"{lesson_markdown(lab)}\n\n> Press **2** for the exercise."]


def before_running(lab: Lab) -> list[Part]:
    text, pictures = _with_pictures(lab)
    verb = "predict, and run" if lab.manifest.prediction else "run"
    text = f"{text[: _cut(text, lab)]}\n\n> Press **r** to {verb} the broken program beside the fixed one."
    return list(_parts(text, pictures, with_listing=True))


def after_running(lab: Lab) -> list[Part]:
    text, pictures = _with_pictures(lab)
    cut = _cut(text, lab)
    onward = "**6** for the exercise" if lab.exercise or lab.original.exercise else "**n** for the next lab"
    rest = f"{text[cut:]}\n\n> Press **v** to run other variants, or {onward}."
    return list(_parts(rest, pictures[text.count(_PICTURE, 0, cut) :], with_listing=False))


def _up_to_question(lab: Lab) -> list[Part]:
    assert lab.manifest.prediction
    text, pictures = _with_pictures(lab)
    before = text[: _cut(text, lab)].partition(lab.manifest.prediction.question)[0]
    return list(_parts(_EMPTY_SECTION.sub("", before) + "\n", pictures, with_listing=True))


def _with_pictures(lab: Lab) -> tuple[str, list[RenderableType]]:
    """The lesson, with _PICTURE where each goes."""
    pictures: list[RenderableType] = []

    def draw(results: Sequence[Result]) -> str:
        pictures.append(timelines_report(results))
        return _PICTURE

    return lesson_markdown(lab, draw=draw), pictures


def _cut(text: str, lab: Lab) -> int:
    """At the first heading after the question, or else after the first section."""
    prediction = lab.manifest.prediction
    heading = _HEADING.search(text, max(text.find(prediction.question) if prediction else -1, 1))
    return heading.start() if heading else len(text)


def _parts(text: str, pictures: list[RenderableType], *, with_listing: bool) -> Iterator[Part]:
    for index, markdown in enumerate(text.split(_PICTURE)):
        if index:
            yield from pictures[index - 1 : index]
        pieces = _PROGRAM.split(markdown, maxsplit=1) if with_listing and not index else [markdown]
        yield from (
            Listing(piece) if nth == 1 else piece for nth, piece in enumerate(pieces) if piece.strip()
        )
