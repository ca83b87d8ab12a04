"""Markdown for a terminal or a pipe."""

from collections import deque
from typing import TYPE_CHECKING, ClassVar

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement
from rich.segment import Segment
from rich.syntax import Syntax
from rich.text import Text
from rich.theme import Theme

from cudalab.report.blocks import Trimmed
from cudalab.report.reflow import reflowed
from cudalab.report.words import printable

if TYPE_CHECKING:
    from markdown_it.token import Token

_WIDEST = 110
# No text has it, once it has been made printable.
_MARK = "\0"
_THEME = Theme({"markdown.code": "cyan", "markdown.h1": "bold", "markdown.h2": "bold", "markdown.h3": "bold"})


class _Code(CodeBlock):
    """Leaves a mark for each of its lines. The page puts them in after the layout, which would wrap them."""

    page: "_TerminalMarkdown"

    @classmethod
    def create(cls, markdown: Markdown, token: "Token") -> "_Code":
        block = super().create(markdown, token)
        assert isinstance(block, _Code) and isinstance(markdown, _TerminalMarkdown)
        block.page = markdown
        return block

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = str(self.text).rstrip().expandtabs(4)
        if console.is_terminal:
            code = reflowed(code, self.lexer_name, options.max_width)
        if _is_plain(console):
            code = f"```\n{code}\n```"
        # In the terminal's own colours, so that it reads on a light background too.
        syntax = Trimmed(Syntax(code, self.lexer_name, theme="ansi_dark"))
        wide = options.update_width(max(map(cell_len, code.split("\n"))) + 1).reset_height()
        for line in console.render_lines(syntax, wide, pad=False):
            self.page.code_lines.append(line)
            yield from (Segment(_MARK), Segment.line())


class _Heading(Heading):
    """Underlined with characters, which a pipe keeps."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text
        if line := {"h1": "═", "h2": "─"}.get(self.tag):
            yield Text(line * min(self.text.cell_len, options.max_width), "dim")


class _TerminalMarkdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
    }

    def __init__(self, text: str) -> None:
        # A link's address is written after it, since a pipe and many terminals would lose it.
        super().__init__(text, hyperlinks=False)
        self.code_lines: deque[list[Segment]] = deque()

    def keep_backticks(self) -> None:
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "code_inline":
                token.content = f"`{token.content}`"


class _Page:
    def __init__(self, text: str) -> None:
        self._text = printable(text)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        markdown = _TerminalMarkdown(self._text)
        if _is_plain(console):
            markdown.keep_backticks()
        with console.use_theme(_THEME):
            segments = list(console.render(Trimmed(markdown, _WIDEST), options))
        for segment in segments:
            yield from markdown.code_lines.popleft() if segment.text == _MARK else [segment]


def markdown_page(text: str) -> RenderableType:
    """Print it with `crop=False`. Code is broken only on a terminal, and only so that it is still code."""
    return _Page(text)


def _is_plain(console: Console) -> bool:
    return console.no_color or not console.color_system
