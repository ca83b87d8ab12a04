"""Draws runs on one axis, a visible line at a time."""

import itertools
from collections.abc import Iterator
from operator import attrgetter
from typing import ClassVar

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style
from rich.text import Text
from textual.geometry import Region, Size
from textual.scroll_view import ScrollView
from textual.strip import Strip

from cudalab.report.timeline import Highlight, Legend, Row, Track, Viewport, draw_row, draw_ruler, legend
from cudalab.report.timeline.items import NOTHING
from cudalab.report.timeline.notes import notes_under
from cudalab.report.timeline.symbols import QUEUED, SYMBOLS
from cudalab.tui.runs import Comparison, Run, RunFinding, Span
from cudalab.tui.timeline.layout import TimelineLine, heading, plan_lines, verdict_lines

_WIDEST_NAME = 14
# Tracks are spaced out only if they then take no more of the screen than this.
_ROOMY_SHARE = 0.52
_BRACKET = Style(bold=True, reverse=True)


class TimelineCanvas(ScrollView):
    """The ruler stays on the first line, and on the second the heading of whichever run is at the top."""

    ALLOW_SELECT = False
    COMPONENT_CLASSES: ClassVar[set[str]] = {"timeline--heading"}

    def __init__(self) -> None:
        super().__init__()
        self.comparison = Comparison()
        self.viewport = Viewport.whole(self.comparison.axis, 1)
        self.selected: Span | None = None
        self.lit: RunFinding | None = None
        # A time to mark with a line down through the tracks.
        self.playhead: int | None = None
        self.plan: list[TimelineLine] = []
        self.margin = 0
        self._roomy = False
        self._planned_width = 0
        self._rows: dict[Track, Row] = {}
        self._base = self._band = Style()

    def show(self, comparison: Comparison) -> None:
        self.comparison, self.selected, self.lit = comparison, None, None
        names = [track.name for run in comparison.runs if run.timeline for track in run.timeline.tracks]
        self.margin = min(max(map(cell_len, names), default=0), _WIDEST_NAME) + 3
        self.viewport = Viewport.whole(comparison.axis, 1000)
        self.on_resize()

    def on_resize(self) -> None:
        width = self._planned_width = self.scrollable_content_region.width
        whole = Viewport.whole(self.comparison.axis, max(width - self.margin, 10))
        self.plan = list(plan_lines(self.comparison, whole, width, roomy=True))
        self._roomy = (
            self.screen.has_class("-tall") and len(self.plan) <= self.screen.size.height * _ROOMY_SHARE
        )
        if not self._roomy:
            self.plan = list(plan_lines(self.comparison, whole, width, roomy=False))
        self.virtual_size = Size(0, len(self.plan) + 1)
        self.styles.height = len(self.plan) + 1 + self.styles.gutter.height
        self.set_viewport(self.viewport.resized(whole.width))

    def set_viewport(self, viewport: Viewport) -> None:
        self.viewport = viewport
        self.redraw()

    def redraw(self) -> None:
        self._rows.clear()
        self.refresh()

    def line_at(self, y: int) -> TimelineLine | None:
        index = self.scroll_offset.y + y - 1
        if not (y > 0 and index < len(self.plan)):
            return None
        return TimelineLine("heading", self.plan[index].run) if y == 1 else self.plan[index]

    def row_of(self, run: Run, track: Track) -> Row:
        assert run.timeline
        if track not in self._rows:
            lit = Highlight.of(self.lit.finding) if self.lit and self.lit.run is run else NOTHING
            self._rows[track] = draw_row(run.timeline, track, self.viewport, lit, self._favoured(run, track))
        return self._rows[track]

    def legend(self) -> Legend:
        """Of the tracks in sight."""
        lines = self.plan[self.scroll_offset.y :][: self.screen.size.height]
        return legend(self.row_of(run, track) for _, run, track, _ in lines if track)

    def render_lines(self, crop: Region) -> list[Strip]:
        # Slow to work out, so once for a repaint.
        self._base, self._band = self.rich_style, self.get_component_rich_style("timeline--heading")
        return super().render_lines(crop)

    def render_line(self, y: int) -> Strip:
        width, line = self.scrollable_content_region.width, self.line_at(y)
        if line is None:
            strip = self._strip(Text(" " * self.margin) + draw_ruler(self.viewport)) if y == 0 else Strip([])
        elif line.track is None:
            words = heading(line.run, width) if line.kind == "heading" else Text()
            if line.kind == "verdict":
                # A scroll bar may have come or gone since the lines were planned.
                words = verdict_lines(line.run, self._planned_width)[line.nth]
            words.truncate(width, overflow="ellipsis")
            strip = self._strip(words)
            if line.kind != "gap":
                strip = strip.extend_cell_length(width, Style()).apply_style(self._band)
        else:
            kind, run, _, nth = line
            strip = self._with_playhead(
                self._track(run, line.track) if kind == "track" else self._notes(run, line.track, nth)
            )
        return strip.apply_style(self._base).crop_extend(0, width, self._base)

    def _track(self, run: Run, track: Track) -> Strip:
        span = self.selected if self.selected and self.selected.track is track else None
        row = self.row_of(run, track)
        mark = "▶" if span else "»" if any(track.lit(row.highlight)) else " "
        name = Text(mark + track.name, "" if mark == " " else "bold")
        name.truncate(self.margin - 2, overflow="ellipsis", pad=True)
        strip = Strip([*self._strip(name), Segment("  "), *_merged(row.segments)])
        for item, first, stop, _ in row.pieces if span else ():
            if span and item == span.item:
                strip = _overlaid(strip, self.margin + first - 1, Segment("[", _BRACKET))
                strip = _overlaid(strip, self.margin + min(stop, row.width - 1), Segment("]", _BRACKET))
        return strip

    def _notes(self, run: Run, track: Track, nth: int) -> Strip:
        """The first line of notes also has carets under what a finding lights up."""
        assert run.timeline
        row = self.row_of(run, track)
        carets = row.carets() if row.highlight and self._roomy and not nth else " " * row.width
        strip = Strip([Segment(" " * self.margin + carets, Style(dim=True))])
        for notes in itertools.islice(notes_under(row, track, run.timeline), nth, nth + 1):
            for note in notes:
                colour = (SYMBOLS[note.kind] if note.kind else QUEUED).style
                strip = _overlaid(
                    strip,
                    self.margin + note.first - 1,
                    Segment(f" {note.drawn}", Style.parse(f"{colour} not bold")),
                )
        return strip

    def _with_playhead(self, strip: Strip) -> Strip:
        if self.playhead is None:
            return strip
        column = self.margin + self.viewport.column_of(max(self.playhead, 0))
        under = strip.crop(column, column + 1).text
        return _overlaid(strip, column, Segment("┊", Style(bold=True))) if under == " " else strip

    def _favoured(self, run: Run, track: Track) -> Highlight:
        if self.selected is None or self.selected.track is not track:
            return run.favoured
        item = self.selected.item
        operations = frozenset(() if item.operation is None else [item.operation])
        return Highlight(run.favoured.calls | {item.call}, run.favoured.operations | operations)

    def _strip(self, text: Text) -> Strip:
        return Strip(Text.assemble(text).render(self.app.console))


def _merged(segments: list[Segment]) -> Iterator[Segment]:
    """A busy track has a segment for each cell, and Textual's work on a line grows with their number."""
    for style, run in itertools.groupby(segments, attrgetter("style")):
        yield Segment("".join([segment.text for segment in run]), style)


def _overlaid(strip: Strip, column: int, cells: Segment) -> Strip:
    return Strip.join([strip.crop(0, column), Strip([cells]), strip.crop(column + cells.cell_length)])
