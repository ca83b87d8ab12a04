"""The text that `cudalab check` and `cudalab verify` print."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cudalab.report.blocks import hanging
from cudalab.report.summary import evidence_label, trimmed_output
from cudalab.report.text import script_report
from cudalab.report.words import printable
from cudalab.runner.result import Result

_MOST_PRINTED = 60


def check_report(result: Result) -> RenderableType:
    """The run, what it printed, and last the verdict, which is what stays on the screen."""
    parts: list[RenderableType] = [script_report(result), ""]
    if lines := trimmed_output(result.trace, _MOST_PRINTED):
        parts += [hanging(Text("printed: ", "dim"), Text("\n".join(lines), overflow="fold")), ""]
    return Group(*parts, check_verdict(result))


def check_verdict(result: Result) -> RenderableType:
    assert result.lab
    title = printable(f"{result.lab.id} {result.lab.name}: {result.trace.program}")
    if result.passed:
        return Text.assemble(("passed  ", "bold green"), title)
    reasons = Table.grid(padding=(0, 1))
    reasons.add_column(width=3, justify="right")
    reasons.add_column(overflow="fold")
    for complaint in result.surprises:
        reasons.add_row("-", Text(printable(complaint)))
    if site := result.trace.ending.site:
        reasons.add_row("", Text(printable(f"at {site.file}, line {site.line}: {site.text}")))
    ways = f"`cudalab hint {result.lab.id}` gives a hint, and `cudalab trace FILE` runs your file by itself."
    help_line = Text(ways, "dim")
    return Group(Text.assemble(("not yet  ", "bold red"), title), reasons, help_line)


def check_line(result: Result) -> Text:
    assert result.lab
    word = ("passed   ", "green") if result.passed else ("not yet  ", "red")
    about = printable(f"{result.lab.id:<6} {result.lab.name:<17} {next(iter(result.surprises), '')}")
    return Text.assemble(word, about.rstrip(), no_wrap=True, overflow="ellipsis")


def check_summary(results: Sequence[Result]) -> Text:
    labels = "; ".join(dict.fromkeys(evidence_label(result.trace) for result in results))
    passed = sum(result.passed for result in results)
    waiting = next((result.lab for result in results if not result.passed), None)
    advice = f" `cudalab check {waiting.id}` shows why the next one fails." if waiting else ""
    return Text.assemble((f"\n{passed} of {len(results)} passed.", "bold"), advice, f"\n{labels}")


def verify_line(result: Result) -> Text:
    assert result.lab
    line = Text("pass  ", "green") if result.passed else Text("FAIL  ", "bold red")
    rules = ", ".join(dict.fromkeys(finding.rule for finding in result.findings))
    milliseconds = result.trace.ending.running_time / 1e6
    role = f"{result.role} ({result.lab.language})" if result.lab.port_of else result.role
    cells = f"{result.lab.id:<6} {role:<22} {result.outcome:<6}{milliseconds:>6,.0f} ms  {rules}"
    why = (
        "".join(f"\n      {text}" for text in (*result.surprises, result.reason)) if result.surprises else ""
    )
    return Text.assemble(line, printable(cells.rstrip() + why))


def verify_summary(results: Sequence[Result]) -> Text:
    passed = sum(result.passed for result in results)
    labels = "; ".join(dict.fromkeys(evidence_label(result.trace) for result in results))
    return Text.assemble((f"\n{passed} of {len(results)} did what their lab says.\n", "bold"), labels)
