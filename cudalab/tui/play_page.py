"""The game: the player chooses what goes next, and tries to break the program."""

import asyncio
import functools
from collections import deque
from collections.abc import Callable, Mapping
from typing import ClassVar

from rich.text import Text
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, HorizontalGroup, VerticalGroup, VerticalScroll
from textual.screen import Screen
from textual.widgets import OptionList, Static

from cudalab.errors import CudalabError
from cudalab.model.schedule import Move
from cudalab.report.blocks import prose
from cudalab.report.words import counted, one_line, printable
from cudalab.runner.game import Game, Moves
from cudalab.runner.result import Result
from cudalab.tui.app import BaseApp
from cudalab.tui.background import interruptible
from cudalab.tui.code import SourceView
from cudalab.tui.pages import Page
from cudalab.tui.play_board import Actor, PlayBoard
from cudalab.tui.runs import BUILDING, Comparison
from cudalab.tui.saved import SavedScreen
from cudalab.tui.values import value_lines
from cudalab.tui.widgets import KeyBar, TopBar, with_keys

# Seconds: before a slow move is said to be so, and before a worker follows the player back.
_SLOW, _SETTLED = 0.3, 0.5
_MOST_OUTPUT = 200
_WIDEST_NAME = 16
_TASKS = {
    "broken": "Find an order that hangs it or makes its result wrong.",
    "fixed": "Try to break this one too. You will find that you can't.",
}
_OPEN_TASK = "Can some order hang it, or change its result?"
_HOW = "Set-up has run. <↑↓> choose a thread or a stream, and <enter> moves it."
_key = functools.partial(Binding, priority=True)


class PlayPage(Page):
    """`games` are the programs to choose from, by name. It begins with the first."""

    # All have priority: over the panes' scrolling, and so that quick presses are taken in order.
    BINDINGS: ClassVar[list[BindingType]] = [
        _key("up", "choose(-1)", show=False),
        _key("down", "choose(1)", "Choose", key_display="↑↓", id="choose", tooltip="A thread or a stream"),
        _key("enter", "move", "Move", id="move", tooltip="Run its next line or operation"),
        _key("space,right", "move", show=False),
        _key("f", "move(True)", "Far", id="far", tooltip="Move it until it must wait"),
        _key("e", "end", "End", id="end", tooltip="Let everything run to the end"),
        _key("u", "undo", "Undo", id="undo", tooltip="Take back the last move"),
        _key("left,backspace", "undo", show=False),
        _key("a", "again", "Again", id="again", tooltip="Start again"),
        _key("o", "other", "Other", id="other-program", tooltip="Play the other program"),
        _key("i", "inspect", "Timeline", id="inspect", tooltip="This game's timeline and findings"),
        _key("pagedown", "read_on(1)", "Scroll the source down", show=False, id="read-on"),
        _key("pageup", "read_on(-1)", "Scroll the source up", show=False, id="read-back"),
    ]

    def __init__(self, games: Mapping[str, Game]) -> None:
        super().__init__()
        self._games = deque(games.items())
        # The board after each move so far. The last is in sight.
        self.boards: list[PlayBoard] = []
        self.last_result: Result | None = None
        # While a move is being made: the keys that were pressed meanwhile.
        self._typed_ahead: deque[Callable[[], None]] | None = None
        self._over = False
        self._usual: Result | None = None
        self._task_line, self._caption = Static(id="play-task"), Static(id="play-caption")
        self._source = SourceView()
        self._actors = OptionList(id="actors", classes="pane", compact=True)
        self._events, self._values, self._output = Static(id="events"), Static(), Static()

    def compose(self) -> ComposeResult:
        yield self._task_line
        yield self._caption
        with Container(id="playing"):
            yield self._source
            with VerticalGroup(id="position"):
                yield self._actors
                yield self._events
                with HorizontalGroup(id="effects"):
                    for title, content in (("Values", self._values), ("Output", self._output)):
                        with VerticalScroll(content, id=title.lower(), classes="pane") as pane:
                            pane.border_title = title

    def on_mount(self) -> None:
        self._begin()

    def on_unmount(self) -> None:
        self._game.close()

    def on_resize(self) -> None:
        self.call_after_refresh(self.action_choose, 0)

    def enter(self) -> None:
        self.screen.set_focus(self._actors)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        over = self._over
        if action in ("choose", "move"):
            # The arrows scroll a pane that has the focus.
            return self._actors.has_focus and (action == "choose" or not over)
        return {"end": not over, "inspect": over, "other": len(self._games) > 1}.get(action, True)

    def action_choose(self, by: int) -> None:
        if self._typed_ahead is not None:
            self._typed_ahead.append(functools.partial(self.action_choose, by))
        elif self._actors.option_count:
            self._choose(((self._actors.highlighted or 0) + by) % self._actors.option_count)

    @on(OptionList.OptionSelected)
    def _clicked(self, event: OptionList.OptionSelected) -> None:
        self._choose(event.option_index)
        self.action_move()

    def action_move(self, far: bool = False) -> None:
        if self._typed_ahead is not None:
            self._typed_ahead.append(functools.partial(self.action_move, far))
        elif (actor := self._chosen) and not self.boards[-1].position.result:
            if actor.move:
                self._make(Move(actor.move.what, actor.move.number, far))
            else:
                why = actor.reason or "nothing is queued on it"
                self._caption.update(Text.assemble((f"{actor.name} can't go: ", "bold red"), why, "."))

    def action_end(self) -> None:
        if self._typed_ahead is not None:
            self._typed_ahead.append(self.action_end)
        elif self.boards and not self.boards[-1].position.result:
            self._make(Move("all"))

    def action_undo(self) -> None:
        """A move that is still being made is the one to take back."""
        self._go_back_to(len(self.boards) - (self._typed_ahead is None))

    def action_again(self) -> None:
        self._go_back_to(1)

    def action_other(self) -> None:
        self._game.close()
        self._games.rotate(-1)
        self._begin()

    def action_read_on(self, pages: int) -> None:
        self._source.scroll_relative(y=pages * max(1, self._source.size.height - 1), animate=False)

    @work(group="inspect", exclusive=True)
    async def action_inspect(self) -> None:
        if result := self.boards[-1].position.result:
            self.app.push_screen(SavedScreen(await asyncio.to_thread(Comparison.of_results, [result])))

    @property
    def _game(self) -> Game:
        return self._games[0][1]

    @property
    def _chosen(self) -> Actor | None:
        index = self._actors.highlighted
        return self.boards[-1].actors[index] if self.boards and index is not None else None

    def _begin(self) -> None:
        name, variant = self._games[0][0], self._game.variant
        task = _TASKS.get(name, _OPEN_TASK) if variant and variant.lab.manifest.play else _OPEN_TASK
        label = (f" {one_line(name)} ", "bold reverse"), (" simulation ", "bold yellow")
        self._task_line.update(Text.assemble(*label, " ", task))
        is_cpp = self._game.language == "cuda"
        self._caption.update(BUILDING if is_cpp else "Running the set-up…")
        self.boards, self._typed_ahead, self._over = [], deque(), False
        self.refresh_bindings()
        self._actors.clear_options()
        self._source.show_file("", "", "")
        for part in (self._events, self._values, self._output):
            part.update()
        self._reach(())

    def _make(self, move: Move) -> None:
        self._typed_ahead = deque() if self._typed_ahead is None else self._typed_ahead
        self._reach((*self.boards[-1].position.moves, move))

    def _go_back_to(self, count: int) -> None:
        if self.boards:
            self._typed_ahead, chosen = None, self._chosen
            self.boards = self.boards[: max(count, 1)]
            self._draw(chosen)
            self._settle()

    @work(group="move", exclusive=True)
    async def _reach(self, moves: Moves) -> None:
        slow = self.set_timer(_SLOW, self._say_that_it_is_slow)
        try:
            if not moves:
                await interruptible(functools.partial(self._game.build, self._say_from_thread))
            position = await asyncio.wrap_future(self._game.position(moves))
            if position.result and moves and not self._game.variant and not self._usual:
                self._usual = await self._run_unheld()
            board = await asyncio.to_thread(PlayBoard, position)
        except CudalabError as error:
            self._typed_ahead = None
            self._caption.update(prose(str(error), "red"))
            return
        finally:
            slow.stop()
        chosen = self._chosen
        self.boards.append(board)
        self.last_result = position.result or self.last_result
        self._draw(chosen)
        waiting, self._typed_ahead = self._typed_ahead, None
        # Once one of these begins a move, the rest wait again.
        for action in waiting or ():
            action()
        if self._typed_ahead is None:
            self._settle()

    async def _run_unheld(self) -> Result | None:
        return (await asyncio.wrap_future(self._game.position((Move("all"),)))).result

    @work(group="move", exclusive=True)
    async def _settle(self) -> None:
        await asyncio.sleep(_SETTLED)
        position = self.boards[-1].position
        self._game.prepare(() if position.result else position.moves)

    def _say_from_thread(self, line: str) -> None:
        self.call_later(self._caption.update, Text(line))

    def _say_that_it_is_slow(self) -> None:
        if self.boards and self._typed_ahead is not None:
            self._caption.update(with_keys("Running… <u> stops it, and takes the move back."))

    def _draw(self, chosen: Actor | None) -> None:
        board, before = self.boards[-1], self.boards[max(len(self.boards) - 2, 0)]
        position, trace = board.position, board.trace
        if position.result:
            self._caption.update(board.verdict(self._usual))
        else:
            self._caption.update(board.news(before) if position.moves else with_keys(_HOW))
        keys = [actor.key for actor in board.actors]
        self._choose(keys.index(chosen.key) if chosen and chosen.key in keys else 0)
        made = counted(len(position.moves), "move")
        self._actors.border_title = f"Over after {made}" if position.result else f"Who goes next? · {made}"
        events = board.events()
        _put(self._events, events)
        self._events.display = bool(events)
        _put(self._values, value_lines(board.contents, before.contents, trace))
        printed, pane = _last_lines(trace.stdout, trace.stderr), self.query_one("#output")
        pane.display = bool(printed)
        if _put(self._output, printed):
            pane.scroll_end(animate=False)
        if self._over != bool(position.result):
            self._over = not self._over
            self.refresh_bindings()

    def _choose(self, index: int) -> None:
        """The source shows the line of the chosen thread, or else of the first."""
        actors, trace = self.boards[-1].actors, self.boards[-1].trace
        width = min(max((len(actor.name) for actor in actors), default=0), _WIDEST_NAME)
        room = self._actors.size.width - 1
        self._actors.set_options(actor.row(width, room, n == index) for n, actor in enumerate(actors))
        self._actors.highlighted = index if actors else None
        sites = (actor.site for actor in (*actors[index : index + 1], *actors))
        self._source.show_site(trace.ending.site or next(filter(None, sites), None), trace)


def _put(place: Static, text: Text) -> bool:
    """Returns whether it is new. Most of a move's time is drawing, so what is the same is left alone."""
    if is_new := text != place.content:
        place.update(text)
    return is_new


def _last_lines(stdout: str, stderr: str) -> Text:
    """Less the traceback, whose last line the verdict gives."""
    texts = (stdout, ""), (stderr.partition("Traceback (most recent call last):")[0], "red")
    lines = [Text(printable(line[:500]), style) for text, style in texts for line in text.splitlines()]
    return Text("\n").join(lines[-_MOST_OUTPUT:])


class PlayScreen(Screen[None]):
    AUTO_FOCUS = "#actors"

    def __init__(self, title: str, page: PlayPage) -> None:
        super().__init__()
        self._title, self._page = title, page

    def compose(self) -> ComposeResult:
        yield TopBar(self._title, "simulation")
        yield self._page
        yield KeyBar()


class PlayApp(BaseApp):
    def __init__(self, title: str, games: Mapping[str, Game]) -> None:
        super().__init__()
        self._title, self.page = title, PlayPage(games)

    def get_default_screen(self) -> Screen[None]:
        return PlayScreen(self._title, self.page)
