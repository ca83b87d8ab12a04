"""A finding as text, in the manner of a compiler's error."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from cudalab.catalog import lab_teaching
from cudalab.catalog.lab import Lab
from cudalab.diagnose.finding import Finding
from cudalab.model.trace import Trace
from cudalab.report.blocks import Trimmed, hanging, prose
from cudalab.report.places import Listing, full_place, in_file, listing_of, short_place
from cudalab.report.words import one_line, shortened

_SEVERITY_STYLES = {"error": "bold red", "warning": "bold yellow"}
_INDENT = 2
_GAP = 2
# With less room than this, a step's reason goes under its source text.
_NARROWEST_WHY = 30


def fix_of(finding: Finding, current: Lab | None = None) -> str:
    """With the lab that teaches it, unless the reader is in that lab. Empty while the fix is withheld."""
    lab = lab_teaching(finding.rule, finding.topic) if finding.fix else None
    return (
        finding.fix
        if lab is None or (current and lab is current.original)
        else f"{finding.fix} See {lab.id}."
    )


def repeats_of(finding: Finding) -> str:
    return f" ({finding.count:,} times)" if finding.count > 1 else ""


def context_of(finding: Finding) -> str:
    """To follow its place: the test and the ranges that it happened in."""
    moment = finding.moment
    names = [*filter(None, [moment.test]), *moment.ranges] if moment else []
    return ", in " + " › ".join(shortened(one_line(name), 80) for name in names) if names else ""


def step_rows(finding: Finding, trace: Trace) -> list[tuple[str, str, str, str]]:
    """Who, where, what and why."""
    home = in_file(finding.site, trace).file if finding.site else trace.program
    home = trace.program if trace.sources.get(home) and trace.sources[home].language == "cuda" else home
    return [
        (
            shortened(one_line(step.who), 16),
            short_place(step.site, trace, home),
            shortened(one_line(step.what), 120),
            one_line(step.why),
        )
        for step in finding.steps
    ]


class FindingView:
    def __init__(self, finding: Finding, trace: Trace, current: Lab | None = None) -> None:
        self._finding, self._trace, self._current = finding, trace, current

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        finding = self._finding
        lead = Text(f"{finding.severity}[{finding.rule}]: ", _SEVERITY_STYLES[finding.severity])
        evidence = Group(*self._evidence(options.max_width - _INDENT))
        fix = fix_of(finding, self._current)
        yield Trimmed(
            Group(
                Text.assemble(lead, prose(finding.message, "bold"), repeats_of(finding), overflow="fold"),
                Padding(evidence, (0, 0, 0, _INDENT)),
                *([hanging(Text("fix: ", "bold green"), prose(fix))] if fix else []),
            )
        )

    def _evidence(self, width: int) -> Iterator[RenderableType]:
        finding, trace = self._finding, self._trace
        if finding.site:
            quoted = "" if finding.steps or finding.compiled else f"  {one_line(finding.site.text)}"
            yield hanging(
                Text("--> ", "blue"), Text(full_place(finding.site, trace) + context_of(finding) + quoted)
            )
        if finding.steps:
            yield _steps(step_rows(finding, trace), width)
        if finding.compiled:
            yield Padding(listing_view(listing_of(finding.compiled, trace), width), (1, 0))


def _steps(rows: list[tuple[str, str, str, str]], width: int) -> Table:
    who_width, place_width, what_width, why_width = (
        max(map(cell_len, cells)) for cells in zip(*rows, strict=True)
    )
    room = width - who_width - place_width - what_width - 3 * _GAP
    beside = room >= min(why_width, max(_NARROWEST_WHY, why_width // 2 + 6))
    table = Table.grid(padding=(0, _GAP))
    table.add_column(no_wrap=True, width=who_width, style="bold")
    table.add_column(no_wrap=True, width=place_width, style="blue")
    table.add_column(overflow="fold", width=what_width if beside else None)
    for who, place, what, why in rows:
        if beside:
            table.add_row(Text(who), Text(place), Text(what, "cyan"), prose(why))
        else:
            reason = [hanging(Text("└ ", "dim"), prose(why))] if why else []
            table.add_row(Text(who), Text(place), Group(*([Text(what, "cyan")] if what else []), *reason))
    return table


def listing_view(listing: Listing, width: int) -> RenderableType:
    """Side by side if they fit, else one above the other."""
    digits = len(str(max((number for number, _, _ in listing.source), default=0)))
    written = [Text(listing.file, "dim")] + [
        Text.assemble((f"{number:>{digits}} │ ", "blue"), (text, "bold" if marked else ""))
        for number, text, marked in listing.source
    ]
    compiled = [Text("compiled to (PTX)", "dim")]
    for text, note in listing.compiled:
        compiled.append(Text(text, "bold" if note else ""))
        if note:
            compiled.append(Text(f"  {'^' * len(text.split()[0])} {note}", "bold red"))
    columns = Text("\n", overflow="fold").join(written), Text("\n", overflow="fold").join(compiled)
    if sum(max(line.cell_len for line in lines) for lines in (written, compiled)) + 2 * _GAP > width:
        return Group(*columns)
    table = Table.grid(padding=(0, 2 * _GAP))
    table.add_row(*columns)
    return table
