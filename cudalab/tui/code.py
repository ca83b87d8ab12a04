"""Source code, coloured and numbered."""

import asyncio
import functools
from bisect import bisect_left
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text
from textual import work
from textual.content import Content
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cudalab.model.trace import Site, Trace
from cudalab.report.places import in_file
from cudalab.report.words import one_line, printable
from cudalab.tui.changes import unified_diff_lines

_GUTTER = 7
# Terminal colours, which follow the application's theme.
_THEME = ANSISyntaxTheme(
    {
        ("Comment",): Style(dim=True, italic=True),
        ("Comment", "Preproc"): Style(color="magenta"),
        ("Keyword",): Style(color="magenta"),
        ("Keyword", "Type"): Style(color="cyan"),
        ("Operator", "Word"): Style(color="magenta"),
        ("Name", "Builtin"): Style(color="cyan"),
        ("Name", "Function"): Style(color="blue"),
        ("Name", "Class"): Style(color="blue"),
        ("Literal", "Number"): Style(color="yellow"),
        ("Literal", "String"): Style(color="green"),
    }
)


@functools.lru_cache(32)
def highlighted(code: str, language: str) -> tuple[Text, ...]:
    """Its lines, which are shared: copy one before changing it."""
    clean = printable(code.replace("\r\n", "\n").removesuffix("\n")).expandtabs(4)
    if language == "diff":
        return tuple(unified_diff_lines(clean))
    text = Syntax("", language or "text", theme=_THEME).highlight(clean)
    text.remove_suffix("\n")
    return tuple(Text(text.plain, spans=text.spans).split("\n", allow_blank=True))


def language_of(file: str) -> str:
    return "python" if file.lower().endswith(".py") else "cuda"


class SourceView(ScrollView, can_focus=True):
    """A file, with one line marked and kept in sight. Long lines wrap: `stream=` comes last in a call."""

    COMPONENT_CLASSES: ClassVar[set[str]] = {"source--marked"}

    def __init__(self) -> None:
        super().__init__(classes="pane")
        # The name, text and language of what is shown, unless another is on its way.
        self._file: tuple[str, str, str] | None = None
        self._code: tuple[Text, ...] = ()
        # For each row: its line's number, whether that starts here, and the text.
        self._rows: list[tuple[int, bool, Text]] = []
        self.marked: int | None = None
        # A line to scroll to the top, once there is a size to do that by.
        self._top: int | None = None

    def show_site(self, site: Site | None, trace: Trace) -> None:
        """With no site, or none in a file that the trace holds, the program with no mark."""
        site = in_file(site, trace) if site else None
        file, line = (site.file, site.line) if site and site.file in trace.sources else (trace.program, None)
        source = trace.sources.get(file)
        self.show_file(file, source.text if source else "", source.language if source else "", line)

    def show_file(
        self, name: str, code: str, language: str, marked: int | None = None, *, top: int | None = None
    ) -> None:
        """It opens with the line `top` first, if that is given."""
        if (name, code, language) != self._file:
            self._file, self._top = None, top
            self._load(name, code, language, marked)
        elif marked != self.marked:
            # At once, so that it is drawn with whatever else has changed.
            self.marked = marked
            self._show_mark()
            self.refresh()

    @work(exclusive=True)
    async def _load(self, name: str, code: str, language: str, marked: int | None) -> None:
        lines = await asyncio.to_thread(highlighted, code, language)
        self._file = name, code, language
        self.marked, self.border_title = marked, Content(one_line(name))
        if lines is not self._code:
            self._code = lines
            self.scroll_home(animate=False, immediate=True)
            self._wrap()
        self.refresh()
        self.call_after_refresh(self._show_mark)

    @property
    def top_line(self) -> int | None:
        """The number of the first line in sight, or of the one that is about to be."""
        return self._top or next((row[0] for row in self._rows[self.scroll_offset.y :]), None)

    def on_resize(self) -> None:
        self._wrap()
        self.call_after_refresh(self._show_mark)

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        if index >= len(self._rows):
            return Strip.blank(width, self.rich_style)
        number, starts, text = self._rows[index]
        marked = number == self.marked
        gutter = f"{'▶' if marked else ' '}{number:>4}" if starts else "    ↳"
        strip = Strip([Segment(gutter.ljust(_GUTTER), Style(dim=not marked)), *text.render(self.app.console)])
        base = self.get_component_rich_style("source--marked") if marked else self.rich_style
        return strip.apply_style(base).crop_extend(0, width, base)

    def _wrap(self) -> None:
        room = max((self.size.width or self.app.size.width) - _GUTTER - 1, 20)
        self._rows = [
            (number, not nth, part)
            for number, line in enumerate(self._code, 1)
            for nth, part in enumerate(line.wrap(self.app.console, room) if line.cell_len > room else [line])
        ]
        self.virtual_size = Size(0, len(self._rows))

    def _row_of(self, line: int) -> int:
        return bisect_left(self._rows, line, key=lambda row: row[0])

    def _show_mark(self) -> None:
        row, height = self._row_of(self.marked or 0), self.size.height
        if self._top and self._file and height:
            # Forced, since Textual ignores a scroll until it has laid the scroll bar out.
            self.scroll_to(y=self._row_of(self._top), animate=False, immediate=True, force=True)
            self._top = None
        if self.marked and not 0 < row - self.scroll_offset.y < height - 2:
            self.scroll_to(y=row - (height - 1) // 2, animate=False, immediate=True, force=True)
