"""What a timeline is made of."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec import Struct

from cudalab.diagnose.finding import Finding
from cudalab.model.trace import State, Trace
from cudalab.report.words import tally

Kind = Literal[
    # On a stream. An "empty-wait" is bound to no record.
    "kernel", "upload", "download", "copy", "memset", "record", "wait", "empty-wait", "callback", "free",
    # On a host thread. A "call" returned at once; "join" is a wait for another thread.
    "call", "blocked", "poll", "work", "sleep", "join", "set-up", "write", "read", "clock", "error",
    # On a track of their own. Its item's call is the one nearest to its start.
    "range",
]  # fmt: skip

# However short, these are often the whole story.
NOTABLE: frozenset[Kind] = frozenset({"empty-wait", "write", "read", "clock", "error"})


class Item(Struct, frozen=True, gc=False):
    kind: Kind
    # Printable, and on one line.
    label: str
    start: int
    end: int
    state: State
    call: int
    operation: int | None = None
    # For where the label doesn't fit.
    short_label: str = ""
    # Else it is on a host thread's track.
    on_stream: bool = False


@dataclass(frozen=True)
class Highlight:
    """A call lights its item on the host's track, and an operation its item on the stream's."""

    calls: frozenset[int] = frozenset()
    operations: frozenset[int] = frozenset()

    @classmethod
    def of(cls, *findings: Finding) -> "Highlight":
        return cls(
            frozenset(call for finding in findings for call in finding.calls),
            frozenset(operation for finding in findings for operation in finding.operations),
        )

    def __bool__(self) -> bool:
        return bool(self.calls or self.operations)

    def __contains__(self, item: Item) -> bool:
        if item.on_stream:
            return item.operation in self.operations
        return item.call in self.calls and item.kind != "range"


NOTHING = Highlight()


@dataclass(eq=False)
class Track:
    name: str
    side: Literal["host", "ranges", "stream"]
    # Its thread's or stream's id.
    id: int
    items: Sequence[Item]
    unplaced: Sequence[Item] = ()
    # The rest are indexes into `items`, built once so that drawing never walks the track.
    starts: list[int] = field(init=False, repr=False)
    # busy[i] is the total length of items[:i].
    busy: list[int] = field(init=False, repr=False)
    notable: list[int] = field(init=False, repr=False)
    _lit: tuple[Highlight, list[int], list[Item]] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.starts = [item.start for item in self.items]
        self.busy = [0, *itertools.accumulate(item.end - item.start for item in self.items)]
        self.notable = [index for index, item in enumerate(self.items) if item.kind in NOTABLE]
        self._lit = NOTHING, [], []

    def lit(self, highlight: Highlight) -> tuple[list[int], list[Item]]:
        """The indexes of the items that it names, and the unplaced items that it names."""
        if not highlight:
            return [], []
        if self._lit[0] is not highlight and self._lit[0] != highlight:
            placed = [index for index, item in enumerate(self.items) if item in highlight]
            self._lit = highlight, placed, [item for item in self.unplaced if item in highlight]
        return self._lit[1:]


@dataclass(frozen=True, eq=False)
class Timeline:
    trace: Trace
    # The host's threads, then their ranges, then the streams.
    tracks: Sequence[Track]
    # The trace's time at which set-up was over.
    zero: int
    # How long the run went on after `zero`.
    end: int
    # An empty wait is shown as any other, for a student who has yet to find it.
    discreet: bool = False

    @property
    def cut(self) -> bool:
        return self.trace.ending.kind == "cut"

    def why_unplaced(self, state: State) -> str:
        """Why an item in this state has no place on the axis."""
        if state == "queued":
            return "queued" if self.trace.ending.kind == "running" else "never started"
        return "ran, time unknown" if state == "done" else "state unknown"

    def unplaced_note(self, track: Track) -> str:
        """As in "never started: 1,022 × step"."""
        nouns: dict[str, list[str]] = {}
        for item in track.unplaced:
            noun = f"{item.kind} {item.label}" if item.kind in ("record", "callback") else item.label
            nouns.setdefault(self.why_unplaced(item.state), []).append(noun)
        return "; ".join(f"{fate}: {tally(names)}" for fate, names in nouns.items())
