"""Small pieces of layout that the text views share."""

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from cudalab.report.words import printable

# For a pipe that isn't UTF-8, as on Windows, where every symbol would otherwise be a question mark.
_ASCII = str.maketrans("█▐▊▎▓░│▲▼↔◆◇┄Ø●○≈╳·╷└┘─═–…×µ›✓", "#[Hi%_|^v&*>~0@o/X.|''-=-~xu>+")


class Trimmed:
    """Without the spaces that Rich pads lines with, which are in the way in a pipe or a pasted report."""

    def __init__(self, renderable: RenderableType, widest: int | None = None) -> None:
        self._renderable, self._widest = renderable, widest

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        options = options.update_width(min(options.max_width, self._widest or options.max_width))
        for line in console.render_lines(self._renderable, options.reset_height(), pad=False):
            while line and not line[-1].text.strip() and not _is_painted(line[-1]):
                line.pop()
            if line and not _is_painted(line[-1]):
                line[-1] = line[-1]._replace(text=line[-1].text.rstrip())
            yield from map(_in_ascii, line) if options.ascii_only else line
            yield Segment.line()


def _in_ascii(segment: Segment) -> Segment:
    return segment._replace(text=segment.text.translate(_ASCII))


def _is_painted(segment: Segment) -> bool:
    style = segment.style
    return style is not None and style.bgcolor is not None and not style.bgcolor.is_default


def hanging(lead: Text, body: RenderableType) -> Table:
    """`body` wraps in the space to the right of `lead`."""
    table = Table.grid()
    table.add_column(no_wrap=True, width=lead.cell_len)
    table.add_column(overflow="fold")
    table.add_row(lead, body)
    return table


def prose(text: str, style: str = "") -> Text:
    """With its `code` picked out."""
    styled = Text(printable(text), style, overflow="fold")
    styled.highlight_regex(r"`[^`]+`", "cyan")
    return styled
