"""Tabs over a comparison: all that `cudalab open` shows, and the heart of a lab."""

from collections.abc import Callable, Mapping
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, HorizontalGroup, Vertical
from textual.message import Message
from textual.widgets import Static

from cudalab.tui.background import WorkerOwner
from cudalab.tui.runs import Comparison, FinishedRun


class Page(Container, WorkerOwner):
    """A page is built when it is first opened, and is told of a new comparison only while in sight."""

    comparison: Comparison | None = None

    def show(self, comparison: Comparison) -> None:
        """For a page that depends on the runs."""

    def step_to(self, run: FinishedRun, call: int) -> None:
        """For the page that steps."""

    def enter(self) -> None:
        self.screen.set_focus(
            next((w for w in self.screen.focus_chain if self in w.ancestors_with_self), None)
        )


class StepFrom(Message):
    def __init__(self, run: FinishedRun, call: int) -> None:
        super().__init__()
        self.run, self.call = run, call


class _Tab(Static):
    ALLOW_SELECT = False

    def __init__(self, number: int, name: str) -> None:
        super().__init__(f"[b]{number}[/] {name}", classes="tab", id=f"tab-{name.lower()}")
        self._number = number

    async def on_click(self) -> None:
        await self.query_ancestor(Pages).action_open_tab(self._number)


class Pages(Vertical, WorkerOwner):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "open_tab(1)", "Turn to a tab", key_display="1-7", show=False, id="tabs"),
        *(Binding(str(number), f"open_tab({number})", show=False) for number in range(2, 8)),
    ]

    def __init__(
        self, makers: Mapping[str, Callable[[], Page]], comparison: Comparison, tab: str = ""
    ) -> None:
        super().__init__()
        self._makers = makers
        self._pages: dict[str, Page] = {}
        self._tabs = {name: _Tab(number, name) for number, name in enumerate(makers, 1)}
        self.comparison = comparison
        self.tab = tab if tab in makers else next(iter(makers))
        self._remark = Static(id="remark", markup=False)

    def compose(self) -> ComposeResult:
        yield HorizontalGroup(*self._tabs.values(), id="tabs")
        yield self._remark

    def remark_on(self, tab: str) -> str:
        """A line to go under the tabs, if any."""
        return ""

    async def on_mount(self) -> None:
        await self.open_tab(self.tab, enter=False)

    def enter(self) -> None:
        if page := self._pages.get(self.tab):
            page.enter()

    async def action_open_tab(self, number: int) -> None:
        if tab := self.tab_numbered(number):
            await self.open_tab(tab)

    def tab_numbered(self, number: int) -> str | None:
        return dict(enumerate(self._makers, 1)).get(number)

    async def open_tab(self, tab: str, *, enter: bool = True) -> None:
        async with self.batch():
            if tab not in self._pages:
                self._pages[tab] = self._makers[tab]()
                await self.mount(self._pages[tab])
            if not self._pages[tab].children:
                # The application is closing, and then Textual composes nothing.
                return
            self.tab = tab
            self._remark.update(remark := self.remark_on(tab))
            self._remark.display = bool(remark)
            for name, page in self._pages.items():
                page.display = name == tab
                self._tabs[name].set_class(name == tab, "-current")
            self.show(self.comparison)
            if enter:
                self._pages[tab].enter()

    def show(self, comparison: Comparison) -> None:
        self.comparison = comparison
        page = self._pages[self.tab]
        if page.comparison is not comparison:
            page.comparison = comparison
            page.show(comparison)
        self.refresh_bindings()

    @on(StepFrom)
    async def _step_from(self, event: StepFrom) -> None:
        await self.open_tab("Step")
        self._pages["Step"].step_to(event.run, event.call)
