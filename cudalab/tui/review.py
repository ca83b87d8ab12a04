"""Asks again the questions whose last answer was wrong."""

import asyncio
from typing import ClassVar

from rich.console import Group, RenderableType
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widgets import Static

from cudalab.catalog.lab import Lab
from cudalab.report.blocks import prose
from cudalab.report.words import counted, one_line
from cudalab.tui.background import errors_shown
from cudalab.tui.pages import Page
from cudalab.tui.prediction import SKIPPED, PredictionScreen, prediction_text
from cudalab.tui.session import ProgressChanged, Session
from cudalab.tui.widgets import with_keys


class Review(Page):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "ask", "Ask", id="ask", tooltip="The next question that you missed")
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        # One that is missed again goes to the back.
        self._waiting = list(session.missed)
        self._text = Static()

    def compose(self) -> ComposeResult:
        yield VerticalScroll(self._text, classes="prose", id="review")

    def on_mount(self) -> None:
        self._text.update(self._queue())

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return bool(self._waiting)

    @work(exclusive=True)
    async def action_ask(self) -> None:
        lab = self._in_chosen_language(self._waiting[0])
        question = lab.manifest.prediction
        assert question
        if (answer := await self.app.push_screen_wait(PredictionScreen(lab))) is None:
            return
        asked = self._waiting.pop(0)
        if answer != question.answer:
            self._waiting.append(asked)
        parts: list[RenderableType] = []
        if answer != SKIPPED:
            with errors_shown(self):
                await asyncio.to_thread(self._session.record_answer, lab, answer)
            parts = [_heading(lab), prose(question.question), "", prediction_text(question, answer), ""]
        self._text.update(Group(*parts, self._queue()))
        self.refresh_bindings()
        self.post_message(ProgressChanged())

    def _in_chosen_language(self, lab: Lab) -> Lab:
        """Unless the question there is another."""
        shown = lab
        with errors_shown(self):
            shown = self._session.shown(lab)
        return shown if shown.manifest.prediction == lab.manifest.prediction else lab

    def _queue(self) -> RenderableType:
        if not self._waiting:
            return prose(
                "Nothing to review. A prediction that you miss comes back here until you get it right."
            )
        count = counted(len(self._waiting), "missed prediction")
        return Group(
            with_keys(f"{count}. Press <enter> to try the first again.\n"), *map(_heading, self._waiting)
        )


def _heading(lab: Lab) -> Text:
    return Text.assemble((f"{lab.id:<6}", "dim"), (one_line(lab.manifest.title), "bold"))
