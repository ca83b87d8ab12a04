"""The text that `cudalab check`, `cudalab hint` and `cudalab verify` print."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from cudalab.catalog.lab import Exercise
from cudalab.report.blocks import Trimmed, hanging, prose
from cudalab.report.findings import FindingView, fix_of
from cudalab.report.summary import evidence_label, trimmed_output
from cudalab.report.text import script_report
from cudalab.report.words import printable
from cudalab.runner.result import Result

if TYPE_CHECKING:
    from cudalab.classroom.hints import Feedback, Hint

_MOST_PRINTED = 60
_MOST_HINTED = 5
_WIDEST_HINT = 120


def check_report(result: Result) -> RenderableType:
    """The run with all that `result` holds, what it printed, and last the verdict."""
    return Group(*_run(result), check_verdict(result))


def feedback_report(feedback: "Feedback", way_to_hint: str | None) -> RenderableType:
    """A student's check. `way_to_hint` leads up to "a hint", and is None if the file can have none."""
    result = feedback.result
    assert result
    if result.passed:
        return check_report(result)
    # Findings and fixes that have been revealed are in the run's own report.
    authored = [
        Trimmed(hanging(Text(f"hint {number}: ", "bold yellow"), prose(hint.text)))
        for number, hint in enumerate(feedback.hints, 1)
        if hint.kind == "authored"
    ]
    parts = [*_run(result), *authored, *[""] * bool(authored), check_verdict(result)]
    if way_to_hint is None:
        way = "Hints are for a workspace's own files. `--findings` shows what cudalab makes of this one."
    elif len(feedback.hints) < feedback.total:
        way = f"{way_to_hint} hint {len(feedback.hints) + 1} of {feedback.total}."
    else:
        way = _no_more_hints(feedback.exercise)
    return Group(*parts, Trimmed(prose(way, "dim")))


def hints_report(feedback: "Feedback", known: Sequence["Hint"] = ()) -> RenderableType:
    """All that have been revealed, but for those that are `known`, being on the screen already."""
    parts: list[RenderableType] = []
    for number, hint in enumerate(feedback.hints, 1):
        if hint in known:
            continue
        lead = (f"{feedback.exercise.lab.id}, hint {number} of {feedback.total}: ", "bold yellow")
        first, *rest = _hint(hint, feedback)
        parts += [Text.assemble(lead, first), *rest, ""]
    if len(feedback.hints) == feedback.total:
        parts.append(prose(_no_more_hints(feedback.exercise), "dim"))
    return Trimmed(Group(*parts), _WIDEST_HINT)


def _hint(hint: "Hint", feedback: "Feedback") -> tuple[Text, *tuple[RenderableType, ...]]:
    if hint.kind == "authored":
        return (prose(hint.text),)
    assert feedback.result
    findings, lab = hint.findings[:_MOST_HINTED], feedback.exercise.lab
    if hint.kind == "fix":
        return (prose("\n".join(dict.fromkeys(fix_of(finding, lab) for finding in findings))),)
    views = (FindingView(finding, feedback.result.trace) for finding in findings)
    return Text("This is what cudalab finds in your file."), *views


def _no_more_hints(exercise: Exercise) -> str:
    solution = (
        f" `cudalab solution {exercise.lab.id}` shows a solution." if exercise.solution.exists() else ""
    )
    until = " until you have mended this" if exercise.lab.manifest.kind == "mystery" else ""
    return f"There are no more hints{until}.{solution}"


def _run(result: Result) -> list[RenderableType]:
    parts: list[RenderableType] = [script_report(result), ""]
    if lines := trimmed_output(result.trace, _MOST_PRINTED):
        parts += [Trimmed(hanging(Text("printed: ", "dim"), Text("\n".join(lines), overflow="fold"))), ""]
    return parts


def check_verdict(result: Result) -> RenderableType:
    assert result.lab
    title = printable(f"{result.lab.id} {result.lab.name}: {result.trace.program}")
    reasons = Table.grid(padding=(0, 1))
    reasons.add_column(width=3, justify="right")
    reasons.add_column(overflow="fold")
    for reason in _reasons(result):
        reasons.add_row("-", Text(printable(reason)))
    if site := result.trace.ending.site:
        reasons.add_row("", Text(printable(f"at {site.file}, line {site.line}: {site.text}")))
    word = ("passed  ", "bold green") if result.passed else ("not yet  ", "bold red")
    return Trimmed(Group(Text.assemble(word, title), *[reasons] * bool(reasons.rows)))


def _reasons(result: Result) -> tuple[str, ...]:
    """Why it fails, or for a capstone that passes, its score."""
    is_scored = result.lab and result.lab.manifest.kind == "capstone"
    return (result.reason,) if result.passed and is_scored else result.surprises


def check_line(result: Result) -> RenderableType:
    assert result.lab
    word = ("passed   ", "green") if result.passed else ("not yet  ", "red")
    about = printable(f"{result.lab.id:<6} {result.lab.name:<17} {next(iter(_reasons(result)), '')}")
    # In a group, since Rich wraps a bare text whatever that says.
    return Group(Text.assemble(word, about.rstrip(), no_wrap=True, overflow="ellipsis"))


def check_summary(results: Sequence[Result]) -> Text:
    labels = "; ".join(dict.fromkeys(evidence_label(result.trace) for result in results))
    passed = sum(result.passed for result in results)
    waiting = next((result.lab for result in results if not result.passed), None)
    advice = f" `cudalab check {waiting.id}` shows how the next one fails." if waiting else ""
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
