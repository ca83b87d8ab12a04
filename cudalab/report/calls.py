"""The calls that a timeline draws, as a short table: this is where microseconds are read."""

import statistics
from collections.abc import Iterable

from msgspec.structs import replace
from rich.console import Console, ConsoleOptions, RenderResult
from rich.table import Table
from rich.text import Text

from cudalab.model.trace import WORK, Call, Operation
from cudalab.report.places import call_text, short_place
from cudalab.report.timeline import Timeline
from cudalab.report.timeline.items import Kind
from cudalab.report.words import counted, duration, one_line

_MOST_ROWS = 9
_VERBS: dict[Kind, str] = {"blocked": "blocked ", "poll": "polled ", "work": "worked ", "sleep": "slept "}


class CallTable:
    """One row for all the calls from one line that fared alike."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._trace = timeline, timeline.trace
        self._groups = _grouped(timeline)

    def __bool__(self) -> bool:
        return len(self._groups) > 1

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        longest = sorted(self._groups, key=lambda group: -self._weight(group[1]))[:_MOST_ROWS]
        rows = [self._row(*group) for group in self._groups if any(group is kept for kept in longest)]
        headings = ("", "call", "on the host", "on the GPU")
        widths = [
            max(cell.cell_len for cell in column) for column in zip(map(Text, headings), *rows, strict=True)
        ]
        widths[1] = min(widths[1], max(8, options.max_width - sum(widths) + widths[1] - 6))
        table = Table(box=None, padding=(0, 2, 0, 0), pad_edge=False, header_style="dim")
        for heading, width in zip(headings, widths, strict=True):
            table.add_column(heading, width=width, no_wrap=True)
        for row in rows:
            table.add_row(*row)
        yield table
        if len(self._groups) > _MOST_ROWS:
            yield Text(f"and {counted(len(self._groups) - _MOST_ROWS, 'line')} that took less time", "dim")

    def _row(self, kind: Kind, calls: list[Call]) -> tuple[Text, Text, Text, Text]:
        first = calls[0]
        assert first.site is not None
        site = self._trace.sites[first.site]
        count = sum(call.repeats for call in calls)
        source = Text.assemble(
            (f"{count:,} × " if count > 1 else "", "bold"),
            (one_line(call_text(first, self._trace) or first.name), "cyan"),
        )
        host = Text(_on_host(kind, calls), "red" if kind in ("blocked", "error") else "")
        place = Text(short_place(site, self._trace, self._trace.program), "blue")
        return place, source, host, Text(self._on_gpu(self._operations(calls)))

    def _on_gpu(self, operations: list[Operation]) -> str:
        if not operations:
            return ""
        first = operations[0]
        if first.start is None:
            return self._timeline.why_unplaced(first.state)
        if first.waits_for_nothing and not self._timeline.discreet:
            return "waited for nothing"
        if first.end is None:
            return "never ended" if first.state == "running" else "end unknown"
        if first.kind == "record":
            return "" if len(operations) > 1 else f"at {duration(first.start - self._timeline.zero)}"
        length = f"{'waited' if first.kind == 'wait' else 'ran'} {_typical(operations)}"
        return length if len(operations) > 1 else f"{length} at {duration(first.start - self._timeline.zero)}"

    def _operations(self, calls: list[Call]) -> list[Operation]:
        return [_as_one(queued) for call in calls if (queued := self._trace.queued_by(call))]

    def _weight(self, calls: list[Call]) -> int:
        """What failed or never ended counts as lasting for the whole run."""
        things: list[Call | Operation] = [*calls, *self._operations(calls)]
        troubled = calls[0].error or any(thing.end is None for thing in things)
        return self._trace.ending.time if troubled else sum(_lengths(things))


def _grouped(timeline: Timeline) -> list[tuple[Kind, list[Call]]]:
    trace = timeline.trace
    drawn = {
        item.call: item.kind for track in timeline.tracks if track.side == "host" for item in track.items
    }
    groups: dict[object, tuple[Kind, list[Call]]] = {}
    for number, kind in sorted(drawn.items()):
        call = trace.calls[number]
        if call.site is not None and kind != "join":
            operation = None if call.operation is None else trace.operations[call.operation]
            fate = operation and (operation.state, operation.kind == "wait" and operation.awaited is None)
            groups.setdefault((call.site, call.name, kind, call.end is None, fate), (kind, []))[1].append(
                call
            )
    return list(groups.values())


def _as_one(queued: list[Operation]) -> Operation:
    """What one call queued. A graph lasts from the first start of its work to the last end."""
    work = [each for each in queued if each.kind in WORK]
    if len(work) < 2:
        return (work or queued)[0]
    start = min((each.start for each in work if each.start is not None), default=None)
    unended = next((each for each in work if each.end is None), None)
    return replace(unended or max(work, key=lambda each: each.end or 0), start=start)


def _on_host(kind: Kind, calls: list[Call]) -> str:
    if calls[0].end is None:
        return "never returned"
    if kind in ("error", "read", "write", "clock"):
        return "failed" if kind == "error" else ""
    return _VERBS.get(kind, "") + _typical(calls)


def _typical(things: Iterable[Call | Operation]) -> str:
    return duration(statistics.median(_lengths(things)))


def _lengths(things: Iterable[Call | Operation]) -> list[int]:
    return [(thing.end or 0) - (thing.start or 0) for thing in things]
