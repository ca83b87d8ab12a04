"""The words beside a timeline: a span's details, a finding, and what the programs printed."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cudalab.model.trace import Site, Trace
from cudalab.report.blocks import hanging, prose
from cudalab.report.places import operation_site, short_place
from cudalab.report.summary import comparison_of, last_places, notes_of, trimmed_output
from cudalab.report.timeline import describe
from cudalab.report.words import one_line
from cudalab.tui.runs import Comparison, FinishedRun, Span

_MOST_OUTPUT = 40
_MOST_NAMED = 3


def site_of(call: int, trace: Trace) -> Site | None:
    site = trace.calls[call].site
    return None if site is None else trace.sites[site]


def span_site(span: Span) -> Site | None:
    item, trace = span.item, span.run.trace
    if item.on_stream and item.operation is not None:
        return operation_site(trace.operations[item.operation], trace)
    return site_of(item.call, trace)


def operation_name(operation: int, trace: Trace) -> str:
    found = trace.operations[operation]
    lead = {"record": "record of ", "wait": "wait for ", "callback": "callback "}.get(found.kind, "")
    return lead + one_line(found.name)


def operations_named(operations: list[int] | tuple[int, ...], trace: Trace) -> str:
    """As in "count on work (line 19)"."""
    names = []
    for operation in operations[:_MOST_NAMED]:
        found = trace.operations[operation]
        place = short_place(operation_site(found, trace), trace, trace.program)
        name = f"{operation_name(operation, trace)} on {one_line(trace.streams[found.stream].name)}"
        names.append(f"{name} ({place})" if place else name)
    more = len(operations) - len(names)
    return ", ".join(names) + (f" and {more:,} more" if more else "")


def span_details(span: Span) -> RenderableType:
    run, item = span.run, span.item
    pairs = describe(item, run.timeline)
    if item.on_stream and item.operation is not None:
        pairs = [("queued by" if heading == "source" else heading, text) for heading, text in pairs]
        if run.timeline.discreet:
            pairs = [pair for pair in pairs if pair[0] != "bound to"]
        awaited = run.stepper.waited_for(item.operation)
    else:
        awaited = run.stepper.awaited_by(run.trace.calls[item.call])
    if awaited:
        pairs.insert(2, ("waited for", operations_named(awaited, run.trace)))
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for index, (heading, text) in enumerate(pairs):
        table.add_row(Text(heading), Text(text, "" if index else "bold"))
    return table


def run_summary(comparison: Comparison) -> RenderableType:
    """All there is to say of the runs, apart from their findings."""
    parts: list[RenderableType] = []
    if speed_up := comparison_of([run.result for run in comparison.finished]):
        parts.append(Text(speed_up, "bold"))
    for run in comparison.runs:
        remarks = (
            list(_remarks(run)) if isinstance(run, FinishedRun) else [prose(run.failure)] * bool(run.failure)
        )
        if remarks:
            parts.append(Group(Text(run.name, "bold underline"), *remarks))
    return Group(*[each for part in parts for each in ("", part)][1:])


def _remarks(run: FinishedRun) -> Iterator[RenderableType]:
    result = run.result
    if result.variant:
        yield prose(result.variant.declared.summary)
    if lines := trimmed_output(run.trace, _MOST_OUTPUT):
        yield hanging(Text("printed: ", "dim"), Text("\n".join(lines), overflow="fold"))
    if result.outcome in ("wrong", "error"):
        yield hanging(Text(f"{result.outcome}: ", "dim"), prose(result.reason))
    for lead, place in last_places(result):
        yield hanging(Text(f"{lead}: ", "dim"), Text(place))
    for surprise in result.surprises:
        yield hanging(Text("not yet: " if result.exercise else "unexpected: ", "bold red"), prose(surprise))
    for note in notes_of(result):
        yield hanging(Text("note: ", "bold"), prose(note))
