"""Results for a terminal or a pipe."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.rule import Rule
from rich.text import Text

from cudalab.report import summary, witness
from cudalab.report.blocks import Trimmed, hanging, prose
from cudalab.report.calls import CallTable
from cudalab.report.findings import FindingView
from cudalab.report.moments import moment_caption, moment_span
from cudalab.report.overview import LONG_RUN, Overview
from cudalab.report.summary import last_places, trimmed_output
from cudalab.report.timeline import (
    Axis,
    Highlight,
    Picture,
    Timeline,
    lay_out_runs,
    legend,
    shared_axis,
)
from cudalab.report.timeline.items import NOTHING
from cudalab.report.words import counted
from cudalab.runner.result import Result

OUTCOME_STYLES = {
    "ok": "green",
    "slow": "yellow",
    "wrong": "red",
    "error": "red",
    "hang": "red",
    "bug": "red",
}
_MOST_FINDINGS = 10
_MOST_PICTURES = 3
# Longer lines of prose are hard to read. Timelines take the whole width.
_WIDEST_TEXT = 120


def run_report(results: Sequence[Result]) -> RenderableType:
    timelines = lay_out_runs(results)
    parts: list[RenderableType] = [_heading(results), _Comparison(results, timelines)]
    if speed_up := summary.comparison_of(results):
        parts.append(Text(speed_up, "bold"))
    for result, timeline in zip(results, timelines, strict=True):
        # Beside a run that went wrong, a sound one's microseconds explain nothing.
        timed = result.outcome != "ok" or all(each.outcome == "ok" for each in results)
        details = [*_explanation(result, timeline, timed), *_output(result), *_notes(result)]
        if details and len(results) > 1:
            rule = Rule(Text(f"── {summary.name_of(result)}", "bold"), align="left", style="dim")
            details[0] = Group(rule, details[0])
        parts += [Trimmed(detail, _WIDEST_TEXT) for detail in details]
    return _spaced([*parts, *_next_steps(results)])


def script_report(result: Result) -> RenderableType:
    """Without the program's output, which was shown as it came."""
    (timeline,) = lay_out_runs([result])
    overview = Overview(result.trace)
    healthy = result.outcome == "ok" and not result.findings and not result.withheld
    details: list[RenderableType] = [Text("No findings.", "green")] if healthy else []
    is_long = len(result.trace.operations) > LONG_RUN and overview.has_work
    if overview.regions or is_long:
        parts = [*_long_run(result, timeline, overview, healthy), *details]
    else:
        parts = [_Comparison([result], [timeline])]
        parts += (Trimmed(each, _WIDEST_TEXT) for each in details or _explanation(result, timeline))
    notes = (Trimmed(note, _WIDEST_TEXT) for note in _notes(result))
    return _spaced([Group("", _heading([result])), *parts, *notes, *_witnesses(result)])


def _long_run(
    result: Result, timeline: Timeline, overview: Overview, healthy: bool
) -> Iterator[RenderableType]:
    """Figures in place of one picture of it all, and a picture of the moment of each finding."""
    yield Group(*_verdict(result, checked=True))
    if overview.regions:
        caption = prose(
            "The picture and the figures are of what the profiler's start and stop calls selected."
        )
        yield _Excerpt(timeline, overview.span, NOTHING, caption)
    yield from (Trimmed(part, _WIDEST_TEXT) for part in overview.parts())
    views = [] if healthy else list(_explanation(result, timeline, timed=False))
    for view, finding in itertools.zip_longest(views, result.findings[:_MOST_PICTURES]):
        yield Trimmed(view, _WIDEST_TEXT)
        if finding and finding.moment:
            caption = Text(moment_caption(finding, result.trace), "dim")
            yield _Excerpt(timeline, moment_span(finding, result.trace), Highlight.of(finding), caption)


class _Excerpt:
    """Part of a timeline, between two of the trace's times."""

    def __init__(self, timeline: Timeline, span: tuple[int, int], lit: Highlight, caption: Text) -> None:
        start, end = (max(0, time - timeline.zero) for time in span)
        self._caption = caption
        self._picture = Picture(
            timeline, Axis(max(timeline.end, 1)), favoured=lit, part=(start, max(end, start + 1))
        )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        key = legend(self._picture.rows(options.max_width)).wrapped(options.max_width)
        yield Group(self._caption, self._picture, key)


def witness_report(result: Result) -> RenderableType:
    """For a result whose witnesses have been looked for."""
    return _spaced(_witnesses(result))


def timelines_report(results: Sequence[Result]) -> RenderableType:
    """Only the pictures, for a lesson."""
    timelines = lay_out_runs(results)
    return _spaced([_evidence(results), _Comparison(results, timelines, checked=False)])


class _Comparison:
    """Each run's verdict and timeline, on one axis, and one legend. `checked`: against what its lab says."""

    def __init__(
        self,
        results: Sequence[Result],
        timelines: Sequence[Timeline],
        checked: bool = True,
        captions: Sequence[RenderableType] = (),
    ) -> None:
        axis = shared_axis(timelines)
        self._captions = captions or [Group(*_verdict(result, checked)) for result in results]
        self._pictures = [
            Picture(timeline, axis, timelines, Highlight.of(*result.findings))
            for result, timeline in zip(results, timelines, strict=True)
        ]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = options.max_width
        parts: list[RenderableType] = [
            Group(caption, picture) for caption, picture in zip(self._captions, self._pictures, strict=True)
        ]
        if key := legend(row for picture in self._pictures for row in picture.rows(width)).wrapped(width):
            parts.append(key)
        yield _spaced(parts)


def _heading(results: Sequence[Result]) -> RenderableType:
    return Group(Text(summary.title_of(results), "bold", overflow="fold"), _evidence(results))


def _evidence(results: Sequence[Result]) -> RenderableType:
    simulated = any(result.trace.backend == "sim" for result in results)
    labels = (f"[{label}]" for label in summary.evidence_of(results))
    return Text("\n".join(labels), "bold yellow" if simulated else "bold cyan", overflow="fold")


def _verdict(result: Result, checked: bool) -> Iterator[RenderableType]:
    if result.variant:
        yield hanging(Text(f"{result.variant.name}: ", "bold"), prose(result.variant.declared.summary))
    expected = " (as the lab says)" if checked and result.variant and not result.surprises else ""
    yield hanging(_outcome(result), Text.assemble((expected, "dim"), summary.verdict_of(result)))
    for surprise in result.surprises if checked and result.variant else ():
        yield hanging(Text("unexpected: ", "bold red"), prose(surprise))


def _outcome(result: Result) -> Text:
    headline = summary.headline_of(result)
    return Text(headline.upper(), f"bold {OUTCOME_STYLES[headline]}")


def _witnesses(result: Result) -> Iterator[RenderableType]:
    if result.witnesses == {}:
        yield Text(witness.NO_RACES)
    for race, found in (result.witnesses or {}).items():
        rule = Rule(Text(f"── {witness.title_of(race, result.trace)}", "bold"), align="left", style="dim")
        if found is None:
            yield Trimmed(Group(rule, prose(witness.NONE_FOUND)), _WIDEST_TEXT)
            continue
        runs = found.usual, found.held
        yield Trimmed(Group(rule, _evidence(runs[:1]), prose(witness.explanation_of(found))), _WIDEST_TEXT)
        captions = _caption(witness.USUAL, *runs), _caption(witness.HELD, *runs[::-1])
        yield _Comparison(runs, lay_out_runs(runs), captions=captions)


def _caption(name: str, result: Result, other: Result) -> RenderableType:
    lead = Text.assemble((f"{name}: ", "bold"), _outcome(result))
    parts = [hanging(lead, Text(summary.verdict_of(result)))]
    if lines := witness.differing_output(result, other):
        parts.append(hanging(Text("prints: ", "dim"), Text("\n".join(lines), "bold", overflow="fold")))
    return Group(*parts)


def _explanation(result: Result, timeline: Timeline, timed: bool = True) -> Iterator[RenderableType]:
    findings = result.findings
    for finding in findings[:_MOST_FINDINGS]:
        yield FindingView(finding, result.trace, result.lab)
    if len(findings) > _MOST_FINDINGS:
        yield prose(f"{counted(len(findings) - _MOST_FINDINGS, 'more finding')}; `--json` lists them all.")
    if timed and not any(finding.steps for finding in findings) and (calls := CallTable(timeline)):
        yield calls
    if places := last_places(result):
        yield Group(*(hanging(Text(f"{lead}: ", "dim"), Text(place)) for lead, place in places))


def _output(result: Result) -> Iterator[RenderableType]:
    if lines := trimmed_output(result.trace):
        yield hanging(Text("output: ", "dim"), Text("\n".join(lines), no_wrap=True, overflow="ellipsis"))


def _notes(result: Result) -> Iterator[RenderableType]:
    if notes := summary.notes_of(result):
        yield Group(*(hanging(Text("note: ", "bold"), prose(note)) for note in notes))


def _next_steps(results: Sequence[Result]) -> Iterator[RenderableType]:
    variants = [result.variant for result in results if result.variant]
    if not variants:
        return
    lab = variants[0].lab
    others = [name for name in lab.variants if all(variant.name != name for variant in variants)]
    more = f"; `cudalab run {lab.spelling} --variant NAME` runs {_either(others)}" if others else ""
    yield hanging(Text("next: ", "bold"), prose(f"`cudalab show {lab.spelling}` is the lesson{more}."))


def _either(names: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _spaced(parts: Iterable[RenderableType]) -> RenderableType:
    return Trimmed(Group(*[each for part in parts for each in ("", part)][1:]))
