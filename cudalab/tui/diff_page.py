"""What differs between two programs: their source, their kernels, and what the compiler made of it."""

import asyncio
import difflib
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.containers import VerticalScroll
from textual.widgets import Static

from cudalab.diagnose.finding import CompiledLoop
from cudalab.model.trace import Trace
from cudalab.report.findings import listing_view
from cudalab.report.places import listing_of
from cudalab.report.words import one_line
from cudalab.tui.background import errors_shown
from cudalab.tui.changes import changed_lines
from cudalab.tui.code import highlighted, language_of
from cudalab.tui.pages import Page
from cudalab.tui.runs import Comparison, FinishedRun
from cudalab.tui.timeline.layout import evidence

_SIDE_BY_SIDE = 130
_SIGNS = {"-": "bold red", "+": "bold green", " ": "dim"}


@dataclass(frozen=True)
class Program:
    name: str
    # The program first, then its kernel files.
    sources: Mapping[str, str]
    environment: Mapping[str, str]


class DiffPage(Page):
    def __init__(self, programs: Callable[[], Sequence[Program]]) -> None:
        super().__init__()
        self._programs = programs

    def compose(self) -> ComposeResult:
        yield VerticalScroll(Static(id="diff"))

    def on_resize(self) -> None:
        self.show(self.comparison or Comparison())

    @work(exclusive=True)
    async def show(self, comparison: Comparison) -> None:  # type: ignore[override]
        with errors_shown(self):
            parts = await asyncio.to_thread(list, self._parts(comparison, self.size.width - 4))
            self.query_one(Static).update(Group(*(each for part in parts for each in (part, ""))))

    def _parts(self, comparison: Comparison, width: int) -> Iterator[RenderableType]:
        before, after = self._programs()
        if before.environment != after.environment:
            for program in (before, after):
                variables = " ".join(f"{name}={value}" for name, value in program.environment.items())
                yield Text(
                    one_line(f"{program.name} runs with {variables or 'no CUDA variables set'}"), "bold"
                )
        for old, new in itertools.zip_longest(
            before.sources.items(), after.sources.items(), fillvalue=("", "")
        ):
            yield _file_diff(old, new, side_by_side=width >= _SIDE_BY_SIDE)
        runs = {run.name: run for run in comparison.finished}
        if before.name in runs and after.name in runs:
            yield from _compiled_loops([runs[before.name], runs[after.name]], width)
        elif list(before.sources.values())[1:] != list(after.sources.values())[1:]:
            yield Text("Press r to run them, and what the compiler made of each loop appears here.", "dim")


def _file_diff(old: tuple[str, str], new: tuple[str, str], *, side_by_side: bool) -> RenderableType:
    (old_name, old_text), (new_name, new_text) = old, new
    if old_text == new_text:
        return Text(one_line(f"{' and '.join(dict.fromkeys([old_name, new_name]))}: no difference"), "dim")
    sides = [highlighted(text, language_of(name)) if text else () for name, text in (old, new)]
    table = Table.grid(padding=(0, 1), expand=True)
    for _ in range(2 if side_by_side else 1):
        table.add_column(width=5, no_wrap=True)
        table.add_column(ratio=1, overflow="fold")
    titles = (
        [_cells("-", "", Text(one_line(old_name), "bold"))],
        [_cells("+", "", Text(one_line(new_name), "bold"))],
    )
    for left, right in (titles, *_stretches(sides[0], sides[1], context=12 if side_by_side else 2)):
        if side_by_side:
            rows = [(*a, *b) for a, b in itertools.zip_longest(left, right, fillvalue=(Text(), Text()))]
        else:
            rows = (
                [*left, *right] if any(sign.plain[0] != " " for sign, _ in (*left, *right)) else list(right)
            )
        for row in rows:
            table.add_row(*row)
    return table


_Cells = tuple[Text, Text]


def _stretches(
    old: Sequence[Text], new: Sequence[Text], context: int
) -> Iterator[tuple[list[_Cells], list[_Cells]]]:
    """Each run of lines that is the same, or that changed, as it is on both sides."""
    matcher = difflib.SequenceMatcher(None, [line.plain for line in old], [line.plain for line in new])
    for group in matcher.get_grouped_opcodes(context):
        if group[0][1]:
            yield [_cells(" ", "⋮", Text())], [_cells(" ", "⋮", Text())]
        for tag, old_start, old_stop, new_start, new_stop in group:
            removed, added = "  " if tag == "equal" else "-+"
            before, after = old[old_start:old_stop], new[new_start:new_stop]
            if tag != "equal":
                before, after = changed_lines([each.plain for each in before], [each.plain for each in after])
            yield (
                [_cells(removed, str(number), line) for number, line in enumerate(before, old_start + 1)],
                [_cells(added, str(number), line) for number, line in enumerate(after, new_start + 1)],
            )


def _cells(sign: str, number: str, line: Text) -> _Cells:
    return Text(f"{sign}{number:>4}", _SIGNS[sign]), line.copy()


def _compiled_loops(runs: list[FinishedRun], width: int) -> Iterator[RenderableType]:
    """Only where the compiler is the story: the two programs' waiting loops were compiled differently."""
    loops = [list(_waiting_loops(run.trace)) for run in runs]
    shapes = [[_shape(loop, run.trace) for loop in found] for run, found in zip(runs, loops, strict=True)]
    if shapes[0] == shapes[1]:
        return
    yield Text("What the compiler made of the loop", "bold underline")
    table = Table.grid(padding=(0, 2), expand=True)
    for _ in runs:
        table.add_column(ratio=1)
    labels = [
        Text.assemble((f" {run.name} ", "bold reverse"), " ", evidence(run), no_wrap=True) for run in runs
    ]
    table.add_row(*labels)
    for pair in itertools.zip_longest(*loops):
        listings = (loop and listing_of(loop, run.trace) for run, loop in zip(runs, pair, strict=True))
        table.add_row(*(listing_view(listing, width // 2 - 2) if listing else "" for listing in listings))
    yield table


def _waiting_loops(trace: Trace) -> Iterator[CompiledLoop]:
    for kernel in trace.kernels:
        for index, loop in enumerate(kernel.loops):
            if loop.kind in ("poll", "hoisted"):
                yield CompiledLoop(kernel.id, index)


def _shape(compiled: CompiledLoop, trace: Trace) -> tuple[str, str | None, bool]:
    loop = trace.kernels[compiled.kernel].loops[compiled.loop]
    return loop.kind, loop.load, loop.refreshed
