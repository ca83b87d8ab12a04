"""A lab's exercise: edit it, have each save checked, ask for hints, and see the solution after passing."""

import asyncio
import contextlib
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import ClassVar

from rich.console import RenderableType
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, VerticalGroup, VerticalScroll
from textual.widgets import Static

from cudalab.catalog.files import read
from cudalab.catalog.lab import Exercise
from cudalab.catalog.languages import LANGUAGES
from cudalab.classroom.check import check_file
from cudalab.classroom.files import SaveWatcher
from cudalab.classroom.hints import Feedback, feedback_on, reveal_hint
from cudalab.classroom.workspace import USUAL_FOLDER, Workspace
from cudalab.errors import BadInput, CudalabError
from cudalab.report.blocks import prose
from cudalab.runner.result import Result
from cudalab.storing import replace_file
from cudalab.tui import exercise_text
from cudalab.tui.background import errors_shown, interruptible
from cudalab.tui.code import SourceView
from cudalab.tui.editing import edit
from cudalab.tui.pages import Page
from cudalab.tui.runs import BUILDING, Comparison
from cudalab.tui.saved import SavedScreen
from cudalab.tui.session import ProgressChanged, Session

_POLL = 0.15


class ExercisePage(Page):
    """It draws only `feedback`, which holds no more of a check than the student has asked for."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "write_files", "Make the file", id="make-workspace"),
        Binding("e", "edit", "Edit", id="edit", tooltip="Open the file in $VISUAL or $EDITOR"),
        Binding("r", "check", show=False),
        Binding("tab", "next_pane", "Next pane", show=False, id="next-pane"),
        Binding("c", "check", "Check", id="check", tooltip="Check it again. Saving it does that too"),
        Binding("escape", "stop", "Cancel", id="stop-check", tooltip="Stop the check"),
        Binding("h", "hint", "Hint", id="hint", tooltip="One more hint"),
        Binding("f", "file", "File", id="file", tooltip="Your file, or back to its verdict"),
        Binding("i", "inspect", "Inspect", id="inspect", tooltip="Zoom into your run, and step through it"),
        Binding("s", "solution", "Solution", id="solution", tooltip="Our solution, or back to yours"),
    ]

    def __init__(self, exercise: Exercise, session: Session) -> None:
        super().__init__()
        self._exercise, self._session = exercise, session
        self._source = SourceView()
        self._task_text = Static()
        self._task_pane = VerticalScroll(self._task_text, id="task", classes="pane")
        self._verdict, self._hints = Static(id="verdict"), VerticalGroup(id="hints")
        self._feedback_pane = VerticalScroll(self._verdict, self._hints, id="feedback", classes="pane")
        self._watcher: SaveWatcher | None = None
        self._in_view: Path | None = None
        self._whole_result: Result | None = None
        self.path: Path | None = None
        self.feedback: Feedback | None = None
        self.checking = False

    def compose(self) -> ComposeResult:
        self._name_the_task()
        yield Container(self._task_pane, self._source, id="work")
        yield self._feedback_pane

    def on_mount(self) -> None:
        with errors_shown(self):
            task = exercise_text.task(read(self._exercise.starter), self._exercise.lab.language)
            self._task_text.update(task)
        self.set_interval(_POLL, self._check_if_saved)
        if self._session.workspace:
            self._open_workspace(self._session.workspace)
        else:
            self._show_file(self._exercise.starter)
            self._say("No workspace yet", exercise_text.offer(Path(USUAL_FOLDER).absolute()))

    def on_resize(self) -> None:
        self.call_after_refresh(self._name_the_task)
        self.refresh_bindings()

    def _name_the_task(self) -> None:
        self._task_pane.border_title = "Your task" + " · tab goes to the rest" * bool(
            self._task_pane.max_scroll_y
        )

    def enter(self) -> None:
        self.screen.set_focus(self._source if self.has_class("-file") else self._feedback_pane)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        available = {
            "write_files": self.path is None,
            "next_pane": True,
            "stop": self.checking,
            # Which hint comes next depends on the check.
            "hint": self.path is not None and not self.checking,
            "file": self.screen.has_class("-narrow"),
            "inspect": self._whole_result is not None,
            "solution": self.path is not None and self._exercise.lab.id in self._session.passed,
        }
        return available.get(action, self.path is not None)

    def action_write_files(self) -> None:
        self._open_workspace(self._session.workspace or Workspace(Path(USUAL_FOLDER).absolute()), write=True)

    @work(group="open-workspace", exclusive=True)
    async def _open_workspace(self, workspace: Workspace, *, write: bool = False) -> None:
        try:
            if write:
                await asyncio.to_thread(self._write_files, workspace)
            path = await asyncio.to_thread(workspace.file_of, self._exercise)
        except CudalabError as error:
            self._say("Error", exercise_text.error(error, "Press <enter> to try again."))
            return
        self._session.workspace = workspace
        if path.exists():
            self.path, self._watcher = path, SaveWatcher(path)
            self.action_check()
        else:
            self._show_file(self._exercise.starter)
            self._say("Not in your workspace yet", exercise_text.missing(path))

    def _write_files(self, workspace: Workspace) -> None:
        """A new workspace takes the chosen language, and one that exists gains just this file."""
        if workspace is not self._session.workspace:
            if self._session.language == "cuda":
                workspace.set_language("cuda")
            workspace.fill()
        if not (path := workspace.file_of(self._exercise)).exists():
            replace_file(path, self._exercise.starter.read_bytes())

    @work(group="check", exclusive=True)
    async def action_check(self) -> None:
        assert self.path
        self.checking = True
        self._show_file(self.path)
        is_first_build = self._exercise.lab.language == "cuda" and self._whole_result is None
        self._say("Checking…", prose(BUILDING, "dim") if is_first_build else None)
        try:
            self._whole_result = await interruptible(self._check)
            self.checking = False
            self._say("Passed" if self._whole_result.passed else "Not yet")
            await self._show_feedback(feedback_on)
        except CudalabError as error:
            self._whole_result, self.feedback, self.checking = None, None, False
            self._say("Error", exercise_text.error(error, "Press <c> to check again."))
            await self._hints.remove_children()
            return
        self._feedback_pane.scroll_home(animate=False)
        self.remove_class("-file")
        self._keep_the_focus()
        self.post_message(ProgressChanged())

    def action_stop(self) -> None:
        self.workers.cancel_group(self, "check")
        self.checking = False
        self._say("Cancelled: c checks again", None if self.feedback else "")

    @work(group="edit")
    async def action_edit(self) -> None:
        assert self.path
        with errors_shown(self):
            await edit(self.app, self.path, exercise_text.line_of_solve(read(self.path)))

    @work(group="hint")
    async def action_hint(self) -> None:
        with errors_shown(self):
            newest = await self._show_feedback(reveal_hint)
            self.remove_class("-file")
            self._keep_the_focus()
            if newest:
                self.call_after_refresh(self._feedback_pane.scroll_to_widget, newest, top=True, animate=False)

    @work(group="inspect", exclusive=True)
    async def action_inspect(self) -> None:
        if self.feedback and self.feedback.result:
            comparison = await asyncio.to_thread(Comparison.of_results, [self.feedback.result])
            await self.app.push_screen(SavedScreen(comparison))

    def action_next_pane(self) -> None:
        self.screen.focus_next("ExercisePage .pane")

    def action_file(self) -> None:
        self.toggle_class("-file")
        self.enter()

    def action_solution(self) -> None:
        assert self.path
        wanted = self._in_view != self._exercise.solution or not self.has_class("-file")
        self._show_file(self._exercise.solution if wanted else self.path)
        self.set_class(wanted, "-file")
        self.enter()

    def _check(self, interrupt: threading.Event) -> Result:
        session = self._session
        assert session.workspace
        # Only a lab's own variants have recordings.
        runner = session.runner("auto" if session.choice == "replay" else session.choice)
        path = session.workspace.existing_file_of(self._exercise)
        result = check_file(self._exercise, path, runner, interrupt=interrupt)
        if result.passed or not self._is_only_a_look(session.workspace, path):
            session.workspace.record_check(self._exercise, passed=result.passed)
        # A damaged file of predictions was reported at the start, and is no fault of this check's.
        with contextlib.suppress(BadInput):
            session.read_progress()
        return result

    def _is_only_a_look(self, workspace: Workspace, path: Path) -> bool:
        """A starter that hasn't been touched doesn't take away a pass in another language."""
        exercises = filter(None, (lab.exercise for lab in self._exercise.lab.in_every_language()))
        has_other = any(workspace.file_of(each).exists() for each in exercises if each is not self._exercise)
        return has_other and path.read_bytes() == self._exercise.starter.read_bytes()

    def _check_if_saved(self) -> None:
        if self._watcher and self._watcher.saved():
            self.action_check()

    async def _show_feedback(
        self, get: Callable[[Exercise, Result | None, Workspace], Feedback]
    ) -> Static | None:
        """Returns the newest hint, or else the last."""
        assert self.path and self._session.workspace
        async with self.lock:
            feedback = await asyncio.to_thread(
                get, self._exercise, self._whole_result, self._session.workspace
            )
            if feedback.result:
                self._verdict.update(await asyncio.to_thread(exercise_text.verdict, feedback, self.path))
            before, self.feedback = self.feedback.hints if self.feedback else (), feedback
            widgets = [Static(exercise_text.hint(hint, feedback)) for hint in feedback.hints]
            async with self._hints.batch():
                await self._hints.remove_children()
                await self._hints.mount_all(widgets)
        new = [widget for hint, widget in zip(feedback.hints, widgets, strict=True) if hint not in before]
        return next(reversed(new or widgets), None)

    @work(group="file", exclusive=True)
    async def _show_file(self, path: Path) -> None:
        """At `solve`, unless it is in view already."""
        solution = path == self._exercise.solution
        with errors_shown(self):
            text = await asyncio.to_thread(self._exercise.solution_text if solution else partial(read, path))
            top = self._source.top_line if path == self._in_view else exercise_text.line_of_solve(text)
            self._source.show_file(path.name, text, LANGUAGES[self._exercise.lab.language].lexer, top=top)
            self._in_view = path

    def _keep_the_focus(self) -> None:
        """The pane that has it may just have been hidden."""
        if self._source.has_focus:
            self.enter()

    def _say(self, title: str, content: RenderableType | None = None) -> None:
        self._feedback_pane.border_title = title
        if content is not None:
            self._verdict.update(content)
        self.refresh_bindings()
