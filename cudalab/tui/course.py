"""The main screen: the list of labs, and beside it the page that is chosen there."""

import asyncio
import importlib
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.containers import Container, Horizontal
from textual.content import Content
from textual.screen import Screen
from textual.widget import Widget

from cudalab.catalog import all_labs
from cudalab.catalog.course import course_order
from cudalab.catalog.lab import Lab
from cudalab.report.words import one_line
from cudalab.tui.background import WorkerOwner, errors_shown
from cudalab.tui.lab_list import PRIMER, WELCOME, LabList
from cudalab.tui.session import BACKEND_NAMES, BackendChanged, ProgressChanged, Session
from cudalab.tui.welcome import Welcome, place_to_resume
from cudalab.tui.widgets import KeyBar, Picker, TopBar

# While an arrow key is held, the pages that go by aren't built.
_SETTLE = 0.08
_SUBJECTS = {WELCOME: "Asynchronous CUDA, one bug at a time", PRIMER: "Primer"}
_BACKENDS = {
    "auto": "Automatic: the GPU if it works, else the simulator",
    "gpu": "This machine's GPU",
    "sim": "The simulator, which needs no GPU",
    "replay": "Recordings of a real GPU",
}


class LabSearch(Provider):
    """Finds labs from the command palette."""

    async def discover(self) -> Hits:
        for lab in course_order():
            yield DiscoveryHit(Content(_heading(lab)), self._opener(lab), text=_heading(lab))

    async def search(self, query: str) -> Hits:
        """A lab matches if it has every word, in its heading, its chapter or the rules that it teaches."""
        words = query.lower().split()
        for lab in course_order():
            heading = _heading(lab)
            about = " ".join([heading, lab.manifest.chapter, *lab.manifest.teaches]).lower()
            if all(word in about for word in words):
                score = 1 + sum(word in heading.lower().split() for word in words)
                yield Hit(score * 100, Content(heading), self._opener(lab), text=heading)

    def _opener(self, lab: Lab) -> Callable[[], None]:
        return partial(cast(CourseScreen, self.screen).go_to, lab.id)


def _heading(lab: Lab) -> str:
    return f"{lab.id} {lab.name} · {one_line(lab.manifest.title)}"


if TYPE_CHECKING:
    from cudalab.runner.labs import LabBackend


class CourseScreen(Screen[None], WorkerOwner):
    COMMANDS: ClassVar = {LabSearch}
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("l", "labs", "Labs", id="labs", tooltip="Go to the list of labs, or back"),
        Binding("n", "next", "Next lab", show=False, id="next", tooltip="The next lab of the course"),
        Binding("b", "backend", "Backend", show=False, id="backend", tooltip="Choose where programs run"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._labs = {lab.id: lab for lab in all_labs()}
        with errors_shown(self):
            session.read_progress()
        self._list = LabList(session)
        self._content = Container(id="content")
        self._bar = TopBar(_SUBJECTS[WELCOME], self._badge())
        # The page in sight, and the one that will be once it is built.
        self.page = self._wanted = WELCOME

    def compose(self) -> ComposeResult:
        yield self._bar
        with Horizontal():
            yield self._list
            with self._content:
                yield Welcome(self._session)
        yield KeyBar()

    def on_mount(self) -> None:
        # A worker that finds the GPU unusable changes the backend from its own thread.
        self.set_interval(0.25, self._show_backend)

    def go_to(self, page: str, then_press: str = "") -> None:
        self._wanted = page
        self._list.highlighted = self._list.get_option_index(page)
        self._open(page, enter=True, then_press=then_press)

    @on(LabList.OptionHighlighted, "LabList")
    def _preview(self) -> None:
        if self._list.chosen != self._wanted:
            self._wanted = self._list.chosen
            self._open(self._wanted, enter=False)

    @on(LabList.OptionSelected, "LabList")
    def _enter(self) -> None:
        self.go_to(PRIMER if self._list.chosen == WELCOME else self._list.chosen)

    @on(ProgressChanged)
    def _show_progress(self) -> None:
        self._list.show_progress()

    def action_press_in_lab(self, key: str) -> None:
        if self._list.chosen in self._labs:
            self.go_to(self._list.chosen, then_press=key)

    def action_labs(self) -> None:
        if self._list.has_focus:
            self._focus_content()
        else:
            self.remove_class("-entered")
            self._list.focus()

    def action_next(self) -> None:
        order = [WELCOME, PRIMER, *(lab.id for lab in course_order()), WELCOME]
        resumed = place_to_resume(self._session) if self._wanted == WELCOME else None
        self.go_to(resumed.id if resumed else order[order.index(self._wanted) + 1])

    @work(group="backend", exclusive=True)
    async def action_backend(self) -> None:
        picker = Picker("Backend", "Where should programs run?", _BACKENDS, self._session.choice)
        if choice := await self.app.push_screen_wait(picker):
            self._session.choice = cast("LabBackend", choice)
            self._show_backend()
            for view in self._content.children:
                view.post_message(BackendChanged())

    def on_descendant_focus(self) -> None:
        self.set_class(self._content.has_focus_within, "-entered")

    @work(group="open", exclusive=True)
    async def _open(self, page: str, *, enter: bool, then_press: str = "") -> None:
        if page != self.page:
            await asyncio.sleep(0 if enter else _SETTLE)
            await asyncio.to_thread(importlib.import_module, "cudalab.tui.lab_view")
            # Half done, a swap would leave no page.
            await asyncio.shield(self._swap(page))
        if enter:
            # A swap that an earlier call began may still be under way.
            async with self._content.lock:
                self._focus_content()
        if then_press:
            self.app.simulate_key(then_press)

    async def _swap(self, page: str) -> None:
        async with self._content.batch():
            self.page = page
            lab = self._labs.get(page)
            self._bar.show_subject(f"{lab.id}  {lab.manifest.title}" if lab else _SUBJECTS[page])
            await self._content.remove_children()
            await self._content.mount(self._view_of(page))

    def _view_of(self, page: str) -> Widget:
        # Imported late, and first in a thread: these take longer to import than the first paint may.
        from cudalab.tui.lab_view import LabView
        from cudalab.tui.lesson import Primer

        if page in self._labs:
            return LabView(self._labs[page], self._session)
        return Primer() if page == PRIMER else Welcome(self._session)

    def _focus_content(self) -> None:
        self.set_focus(
            next((each for each in self.focus_chain if self._content in each.ancestors), self._list)
        )

    def _badge(self) -> str:
        return f"backend: {BACKEND_NAMES[self._session.backend]}"

    def _show_backend(self) -> None:
        self._bar.show_badge(self._badge())
        while self._session.notices:
            self.notify(self._session.notices.pop(), severity="warning", timeout=15, markup=False)
