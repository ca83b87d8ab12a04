"""Widgets that the screens share: the top and bottom bars, a picker, and the list of keys."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import ClassVar

from rich.table import Table
from rich.text import Text
from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Footer, OptionList, Static
from textual.widgets.option_list import Option

from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.report.blocks import hanging, prose
from cudalab.report.words import one_line

_ROOM_FOR_SPACES = 110


def with_keys(sentence: str) -> Text:
    """Picks out each key, which is written as in "Press <r>"."""
    parts = enumerate(re.split("[<>]", sentence))
    return Text.assemble(
        *((f" {part} ", "bold reverse green") if index % 2 else part for index, part in parts)
    )


class KeyBar(Footer):
    def __init__(self) -> None:
        super().__init__(show_command_palette=False)

    def on_resize(self) -> None:
        self.compact = self.size.width < _ROOM_FOR_SPACES


class TopBar(Horizontal):
    """What is open, and a badge that says where its runs come from."""

    def __init__(self, subject: str, badge: str) -> None:
        super().__init__()
        self._subject = Static(Content(one_line(subject)), id="subject")
        self._languages = Static(id="languages")
        self._badge = Static(Content(badge), id="badge")

    def compose(self) -> ComposeResult:
        yield Static("cudalab", id="brand")
        yield self._subject
        yield self._languages
        yield self._badge

    def show_subject(self, subject: str) -> None:
        self._subject.update(Content(one_line(subject)))

    def show_languages(self, chosen: LanguageName, offered: Collection[LanguageName]) -> None:
        """Those on offer, with the chosen one in brackets, and struck out if it is not among them."""
        names = [Content.styled("p", "bold $accent")]
        for name, language in LANGUAGES.items():
            style = "bold $foreground" if name == chosen else ""
            title = f"[{language.title}]" if name == chosen else language.title
            if name in offered or name == chosen:
                names.append(Content.styled(title, style if name in offered else "bold strike $warning"))
        self._languages.update(Content(" ").join(names))

    def show_badge(self, badge: str) -> None:
        if self._badge.content != Content(badge):
            self._badge.update(Content(badge))


def numbered_options(answers: Mapping[str, str]) -> Iterator[Option]:
    for number, (key, text) in enumerate(answers.items(), 1):
        yield Option(hanging(prose(f"{number}  ", "bold"), prose(text)), key)


class Picker(ModalScreen[str | None]):
    """A question with a few answers. Gives the key of the chosen answer, or None after Esc."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "dismiss", "Back", id="back")]

    def __init__(self, title: str, question: str, answers: Mapping[str, str], current: str = "") -> None:
        super().__init__()
        self._title, self._question, self._answers, self._current = title, question, answers, current

    def compose(self) -> ComposeResult:
        with VerticalGroup() as box:
            box.border_title = Content(self._title)
            box.border_subtitle = f"1-{len(self._answers)} or ↑ ↓ enter · esc goes back"
            yield Static(prose(self._question, "bold"))
            yield OptionList(*numbered_options(self._answers), compact=True)

    def on_mount(self) -> None:
        if self._current in self._answers:
            self.query_one(OptionList).highlighted = list(self._answers).index(self._current)

    def on_key(self, event: events.Key) -> None:
        numbered = {str(number): key for number, key in enumerate(self._answers, 1)}
        if event.key in numbered:
            event.stop()
            self.dismiss(numbered[event.key])

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        self.dismiss(event.option_id)


class KeysScreen(ModalScreen[None]):
    """Lists the bindings that have an id. Textual's own panel leads with a dozen keys for scrolling."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,question_mark,q", "dismiss", "Close")]

    def __init__(self, bindings: Iterable[Binding]) -> None:
        super().__init__()
        self._listed = [binding for binding in bindings if binding.id]

    def compose(self) -> ComposeResult:
        table = Table.grid(padding=(0, 2))
        table.add_column(justify="right", style="bold green", no_wrap=True)
        table.add_column()
        for binding in self._listed:
            table.add_row(
                Text(self.app.get_key_display(binding)), Text(binding.tooltip or binding.description)
            )
        with VerticalScroll() as box:
            box.border_title, box.border_subtitle = "Keys that work here", "↑ ↓ scroll · esc closes"
            yield Static(table)
