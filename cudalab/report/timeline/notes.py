"""Notes under a row, which name its few small items that matter and the work that never started."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from cudalab.model.trace import Trace
from cudalab.report.timeline.cells import Piece
from cudalab.report.timeline.items import NOTABLE, Item, Kind, Timeline, Track
from cudalab.report.timeline.row import Row
from cudalab.report.words import shortened

# More than these are a pattern, which the legend explains.
_MOST_NOTES = 4
# A library may make a new one at each pass, as `wait_stream` does.
_UNNAMED_EVENT = re.compile(r"\bevent \d+")


class Note(NamedTuple):
    # Of the cell that it points at.
    column: int
    text: str
    # None for the work that has no time.
    kind: Kind | None
    to_the_left: bool = False

    @property
    def drawn(self) -> str:
        return f"{self.text} ┘" if self.to_the_left else f"└ {self.text}"

    @property
    def first(self) -> int:
        return self.column - cell_len(self.text) - 1 if self.to_the_left else self.column


def _note_for(item: Item, trace: Trace, is_small: bool) -> str:
    """Empty for an item that needs none."""
    if item.kind == "empty-wait":
        return f"{item.label}: not recorded yet, so no wait"
    if item.kind in ("record", "wait") and item.operation is not None:
        marker = trace.operations[item.operation]
        is_graphs = trace.calls[marker.call].function == "cuGraphLaunch"
        if is_graphs and marker.event is None and not (marker.accesses or marker.opaque):
            # It only ties a graph's branches together.
            return ""
    if item.kind == "record":
        return f"{item.label} recorded{_line_of(item.call, trace, ' at', item.operation)}"
    if item.kind == "wait" and is_small and item.operation is not None:
        record = trace.operations[item.operation].awaited
        bound = (
            ""
            if record is None
            else _line_of(trace.operations[record].call, trace, ", as recorded at", record)
        )
        return item.label + bound
    if item.kind == "free":
        return f"freed{_line_of(item.call, trace, ' at', item.operation)}"
    if item.kind == "error":
        return f"{shortened(item.label, 30)} failed"
    if item.kind == "clock":
        return f"clock{_line_of(item.call, trace, ',')}"
    return shortened(item.label, 40) if item.kind in NOTABLE else ""


def _line_of(call: int, trace: Trace, lead: str, operation: int | None = None) -> str:
    captured = None if operation is None else trace.operations[operation].site
    site = trace.calls[call].site if captured is None else captured
    return "" if site is None else f"{lead} line {trace.sites[site].line}"


def notes_under(row: Row, track: Track, timeline: Timeline) -> Iterator[list[Note]]:
    """Lines of notes that don't touch, each from left to right."""
    timed = len(row.pieces) - row.unplaced_shown
    notes = _notes(row.pieces[:timed], timeline.trace)
    if row.unplaced_shown:
        notes.append(Note(row.pieces[timed].first, timeline.unplaced_note(track), None))
    while notes:
        line, notes = _one_line(notes, row.width)
        yield line


def _notes(pieces: list[Piece], trace: Trace) -> list[Note]:
    notes = [
        Note(first, text, item.kind)
        for item, first, stop, _ in pieces
        if (text := _note_for(item, trace, is_small=stop - first <= len(item.short_label) + 2))
    ]
    # A loop's first pass speaks for the others.
    firsts = {_UNNAMED_EVENT.sub("", note.text): note for note in reversed(notes)}
    return sorted(firsts.values()) if len(firsts) <= _MOST_NOTES else []


def _one_line(notes: list[Note], width: int) -> tuple[list[Note], list[Note]]:
    """Places the last note and, before it, the others that fit. Returns those, and the rest."""
    line = [_cut_to_fit(notes[-1], width)]
    rest: list[Note] = []
    for note in reversed(notes[:-1]):
        if placed := _placed(note, line[0].first - 1):
            line.insert(0, placed)
        else:
            rest.insert(0, note)
    return line, rest


def _placed(note: Note, limit: int) -> Note | None:
    for side in (note, note._replace(to_the_left=True)):
        if 0 <= side.first <= limit - cell_len(side.drawn):
            return side
    return None


def _cut_to_fit(note: Note, width: int) -> Note:
    left, right = note.column - 1, width - note.column - 2
    text = set_cell_size(note.text, max(left, right, 1) - 1) + "…"
    return _placed(note, width) or note._replace(text=text, to_the_left=left > right)
