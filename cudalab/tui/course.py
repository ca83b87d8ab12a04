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
from cudalab.catalog.languages import LANGUAGES
from cudalab.report.words import one_line
from cudalab.tui.background import WorkerOwner, errors_shown
from cudalab.tui.lab_list import CLOSING, PRIMER, REVIEW, WELCOME, LabList
from cudalab.tui.session import BACKEND_NAMES, BackendChanged, ProgressChanged, Session
from cudalab.tui.welcome import Welcome, place_to_resume
from cudalab.tui.widgets import KeyBar, Picker, TopBar

# While an arrow key is held, the pages that go by aren't built.
_SETTLE = 0.08
_BADGE_POLL = 0.25
_SUBJECTS = {
    WELCOME: "Asynchronous CUDA, bug by bug",
    PRIMER: "Primer",
    REVIEW: "Review",
    CLOSING: "Closing: other profilers",
}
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
        Binding(
            "p", "language", "Language", show=False, id="language", tooltip="PyCUDA, CUDA C++ or PyTorch"
        ),
        Binding("b", "backend", "Backend", show=False, id="backend", tooltip="Choose where programs run"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self._labs = {lab.id: lab for lab in all_labs()}
        with errors_shown(self):
            session.language = session.workspace.language if session.workspace else session.language
            session.read_progress()
        self._list = LabList(session)
        self._content = Container(id="content")
        self._bar = TopBar(_SUBJECTS[WELCOME], BACKEND_NAMES[session.likely_backend(session.language)])
        # The page in sight, and the one that will be once it is built.
        self.page = self._wanted = WELCOME
        # The lab in sight, in the language in which it is shown.
        self._lab: Lab | None = None

    def compose(self) -> ComposeResult:
        yield self._bar
        with Horizontal():
            yield self._list
            with self._content:
                yield Welcome(self._session)
        yield KeyBar()

    def on_mount(self) -> None:
        self._bar.show_languages(self._session.language, LANGUAGES)
        self._follow_backend()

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
        if self._list.chosen == WELCOME:
            self.action_next()
        else:
            self.go_to(
                self._list.chosen, then_press="enter" if self._list.chosen == self.page == REVIEW else ""
            )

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
        order = [WELCOME, PRIMER, *(lab.id for lab in course_order()), CLOSING, WELCOME]
        resumed = place_to_resume(self._session) if self._wanted in (WELCOME, REVIEW) else None
        place = 0 if self._wanted == REVIEW else order.index(self._wanted)
        self.go_to(resumed.id if resumed else order[place + 1])

    @work(group="language")
    async def action_language(self) -> None:
        names = list(LANGUAGES)
        self._session.language = names[(names.index(self._session.language) + 1) % len(names)]
        self._list.show_progress()
        if self._lab is None:
            self._bar.show_languages(self._session.language, LANGUAGES)
        else:
            await asyncio.shield(self._swap(None))

    @work(group="backend", exclusive=True)
    async def action_backend(self) -> None:
        picker = Picker("Backend", "Where should programs run?", _BACKENDS, self._session.choice)
        if choice := await self.app.push_screen_wait(picker):
            self._session.choice = cast("LabBackend", choice)
            self._follow_backend()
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

    async def _swap(self, page: str | None) -> None:
        """With None, the same page in the chosen language. It keeps its tab, and the focus."""
        async with self._content.batch():
            keeps_focus, page = page is None and self._content.has_focus_within, page or self.page
            tabs = (getattr(view, "tab", "") for view in self._content.children if page == self.page)
            tab = next(tabs, "")
            self.page, lab = page, self._labs.get(page)
            self._lab = lab
            if lab:
                with errors_shown(self):
                    self._lab = self._session.shown(lab)
            self._bar.show_subject(f"{lab.id}  {lab.manifest.title}" if lab else _SUBJECTS[page])
            self._bar.show_languages(self._session.language, lab.languages if lab else LANGUAGES)
            await self._content.remove_children()
            await self._content.mount(self._view_of(page, tab))
            if keeps_focus:
                self._focus_content()
        self._follow_backend()

    def _view_of(self, page: str, tab: str) -> Widget:
        # Imported late, and first in a thread: these take longer to import than the first paint may.
        from cudalab.tui.lab_view import LabView, TaskView
        from cudalab.tui.lesson import Closing, Primer
        from cudalab.tui.review import Review

        if lab := self._lab:
            return (LabView if lab.variants else TaskView)(lab, self._session, tab)
        if page in (PRIMER, CLOSING):
            return Primer() if page == PRIMER else Closing()
        return Review(self._session) if page == REVIEW else Welcome(self._session)

    def _focus_content(self) -> None:
        self.set_focus(
            next((each for each in self.focus_chain if self._content in each.ancestors), self._list)
        )
        for view in self._content.children:
            if enter := getattr(view, "enter", None):
                enter()

    @work(group="badge", exclusive=True)
    async def _follow_backend(self) -> None:
        """A worker that finds the GPU unusable changes the backend, and reports, from its own thread."""
        session = self._session
        while True:
            language = self._lab.language if self._lab else session.language
            self._bar.show_badge(BACKEND_NAMES[await asyncio.to_thread(session.backend_for, language)])
            while session.notices:
                self.notify(session.notices.pop(0), severity="warning", timeout=15, markup=False)
            await asyncio.sleep(_BADGE_POLL)
