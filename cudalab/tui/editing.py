"""Opens an exercise in the student's editor, or in a plain one of our own if they have set none."""

import asyncio
import os
import shlex
import shutil
from pathlib import Path
from typing import ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import ModalScreen
from textual.widgets import TextArea

from cudalab.catalog.files import read
from cudalab.errors import BadInput
from cudalab.report.words import printable
from cudalab.storing import replace_file
from cudalab.tui.background import errors_shown
from cudalab.tui.widgets import KeyBar, TopBar

_TAKE_A_LINE = ("vi", "vim", "nvim", "nano", "emacs", "emacsclient", "micro")


async def edit(app: App[object], path: Path, line: int) -> None:
    """At that line, where we know how to ask for it."""
    if command := editor_command():
        place = [f"+{line}"] if Path(command[0]).stem in _TAKE_A_LINE else []
        await _in_terminal(app, [*command, *place, str(path)])
    else:
        await app.push_screen_wait(PlainEditor(path, await asyncio.to_thread(read, path), line))


def editor_command() -> list[str]:
    """Empty if neither $VISUAL nor $EDITOR is set."""
    for variable in ("VISUAL", "EDITOR"):
        if setting := os.environ.get(variable, "").strip():
            return _command_in(setting, variable)
    return []


def _command_in(setting: str, variable: str) -> list[str]:
    if found := shutil.which(setting):
        return [found]
    try:
        program, *arguments = shlex.split(setting, posix=os.name != "nt")
    except ValueError as error:
        raise BadInput(f"${variable} is {setting!r}, which is not a command: {error}.") from None
    if found := shutil.which(program.strip('"')):
        return [found, *arguments]
    raise BadInput(f"${variable} names {program!r}, which isn't installed. Unset it to use cudalab's editor.")


async def _in_terminal(app: App[object], command: list[str]) -> None:
    # The loop goes on, so saves are checked meanwhile, but nothing may be painted over the editor.
    with app.batch_update(), app.suspend(), errors_shown(app):
        try:
            editor = await asyncio.create_subprocess_exec(*command)
        except OSError as error:
            raise BadInput(f"Can't start {command[0]}: {error.strerror}.") from None
        if code := await editor.wait():
            raise BadInput(f"{command[0]} exited with code {code}.")


class PlainEditor(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape,ctrl+s", "save", "Save and check", priority=True, id="save"),
    ]

    def __init__(self, path: Path, text: str, line: int) -> None:
        super().__init__(classes="editor")
        self._path, self._text, self._line = path, printable(text), line

    def compose(self) -> ComposeResult:
        yield TopBar(self._path.name, "set $EDITOR to use your own")
        yield TextArea.code_editor(self._text, theme="css", soft_wrap=True, compact=True)
        yield KeyBar()

    def on_mount(self) -> None:
        self.query_one(TextArea).move_cursor((self._line - 1, 0))
        self.call_after_refresh(self._scroll_to_cursor)

    def _scroll_to_cursor(self) -> None:
        area = self.query_one(TextArea)
        area.scroll_to(y=area.wrapped_document.location_to_offset(area.cursor_location).y, animate=False)

    async def action_save(self) -> None:
        with errors_shown(self):
            if (text := self.query_one(TextArea).text) != self._text:
                await asyncio.to_thread(replace_file, self._path, text.encode())
            self.dismiss()
