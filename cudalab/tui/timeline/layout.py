"""Which line of the widget shows what, and each run's heading. Neither depends on zoom or selection."""

import textwrap
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rich.text import Text

from cudalab.report.summary import evidence_label, headline_of, verdict_of
from cudalab.report.timeline import Track, Viewport, draw_row
from cudalab.report.timeline.notes import notes_under
from cudalab.report.words import one_line
from cudalab.tui.runs import BUILDING, Comparison, FinishedRun, Run

# Of a run with more tracks, none is drawn until it is in sight.
_MOST_MEASURED = 24
_MOST_VERDICT_LINES = 3
_COUNTDOWN_CELLS = 10
_COLOURS = {"ok": "green", "slow": "yellow"}


class TimelineLine(NamedTuple):
    kind: Literal["heading", "verdict", "track", "notes", "gap"]
    run: Run
    track: Track | None = None
    # Which line of the verdict, or of the track's notes, it is.
    nth: int = 0


def plan_lines(comparison: Comparison, whole: Viewport, width: int, *, roomy: bool) -> Iterator[TimelineLine]:
    for run in comparison.runs:
        if roomy and run is not comparison.runs[0]:
            yield TimelineLine("gap", run)
        yield TimelineLine("heading", run)
        yield from (TimelineLine("verdict", run, nth=nth) for nth in range(len(verdict_lines(run, width))))
        if roomy:
            yield TimelineLine("gap", run)
        for track in run.timeline.tracks if run.timeline else ():
            yield TimelineLine("track", run, track)
            count = _lines_of_notes(run, track, whole) if roomy or _needs_notes(track) else 0
            yield from (TimelineLine("notes", run, track, nth) for nth in range(max(count, roomy)))


def _needs_notes(track: Track) -> bool:
    """It has work that never started, or a wait for nothing: worth a note even on a short screen."""
    return track.side == "stream" and bool(track.unplaced or track.notable)


def _lines_of_notes(run: Run, track: Track, whole: Viewport) -> int:
    assert run.timeline
    if len(run.timeline.tracks) > _MOST_MEASURED:
        return 1
    row = draw_row(run.timeline, track, whole, favoured=run.favoured)
    return len(list(notes_under(row, track, run.timeline)))


def heading(run: Run, width: int) -> Text:
    """Its name and where it came from, and between them the verdict, or just its first word."""
    name = Text(f" {run.name} ", "bold reverse")
    name.truncate(width // 2, overflow="ellipsis")
    word, rest = _verdict(run)
    line = Text.assemble(name, " ", word, rest if _has_room(run, width) else "", "  ")
    label = evidence(run)
    label.truncate(max(1, width - line.cell_len), overflow="ellipsis")
    return Text.assemble(line, " " * (width - line.cell_len - label.cell_len), label)


def verdict_lines(run: Run, width: int) -> list[Text]:
    """What the heading has no room for."""
    if _has_room(run, width):
        return []
    rest = _verdict(run)[1]
    rest = rest[len(rest) - len(rest.plain.lstrip(": ")) :]
    lines = textwrap.wrap(rest.plain, max(width, 20), max_lines=_MOST_VERDICT_LINES, placeholder="…")
    return [rest] if len(lines) == 1 else list(map(Text, lines))


def _has_room(run: Run, width: int) -> bool:
    return len(run.name) + sum(part.cell_len for part in (*_verdict(run), evidence(run))) + 5 <= width


def evidence(run: Run) -> Text:
    if run.timeline is None:
        return Text()
    trace = run.timeline.trace
    return Text(one_line(evidence_label(trace)), "yellow" if trace.backend == "sim" else "cyan")


def _verdict(run: Run) -> tuple[Text, Text]:
    """Its first word, and the rest."""
    if isinstance(run, FinishedRun):
        outcome = headline_of(run.result)
        return Text(outcome.upper(), f"bold {_COLOURS.get(outcome, 'red')}"), Text(verdict_of(run.result))
    if run.failure:
        return Text("NO RESULT", "bold red"), Text(f": {one_line(run.failure)}")
    if run.timeline is None:
        return Text(BUILDING if run.is_built else "Starting…", "dim"), Text()
    left = max(0, run.limit - run.timeline.trace.ending.running_time / 1e9)
    cells_left = round(_COUNTDOWN_CELLS * left / run.limit)
    countdown = "━" * cells_left + "╌" * (_COUNTDOWN_CELLS - cells_left)
    return Text("RUNNING", "bold"), Text.assemble("  watchdog ", (countdown, "yellow"), f" {left:.1f} s left")
