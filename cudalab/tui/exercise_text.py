"""The text of the exercise's page: the task, the verdict with its timeline, and the hints."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from cudalab.catalog.languages import LanguageName
from cudalab.classroom.hints import Feedback, Hint
from cudalab.errors import CudalabError
from cudalab.report.blocks import hanging, prose
from cudalab.report.findings import FindingView, fix_of
from cudalab.report.summary import evidence_label, last_places, trimmed_output
from cudalab.report.timeline import Highlight, Picture, lay_out_runs, legend, shared_axis
from cudalab.runner.result import Result
from cudalab.tui.widgets import with_keys

_MOST_FINDINGS = 5
_SOLVE = re.compile(r"(?:def|void)\s+solve\s*\(")
# Before a paragraph, or an item of a list.
_BREAK = re.compile(r"\n\s*\n|\n(?=\s*(?:[-*]|\d+\.) )")


def line_of_solve(code: str) -> int:
    """1 if there is none."""
    return next((number for number, line in enumerate(code.split("\n"), 1) if _SOLVE.match(line)), 1)


def task(starter: str, language: LanguageName) -> RenderableType:
    """The starter's docstring, or the comment at its head, with its paragraphs left to wrap."""
    if language == "cuda":
        comment = itertools.takewhile(lambda line: line.startswith("//"), starter.splitlines()[1:])
        text = "\n".join(line[2:] for line in comment)
    else:
        text = found[1] if (found := re.search(r'"""(.*?)"""', starter, re.DOTALL)) else ""
    paragraphs = _BREAK.split(text.strip() or "See the comments in the file.")
    return Group(*(_paragraph(" ".join(each.split())) for each in paragraphs))


def _paragraph(text: str) -> RenderableType:
    return hanging(Text("- "), prose(text[2:])) if text.startswith("- ") else prose(text)


def offer(folder: Path) -> RenderableType:
    return Group(
        prose("The exercises are files that you edit, kept in a folder of their own with your progress.\n"),
        with_keys("Press <enter> to make that folder here:"),
        prose(f"{folder}\n"),
        prose("If you have one already, start cudalab inside it.", "dim"),
    )


def missing(path: Path) -> RenderableType:
    return Group(with_keys("Press <enter> to write this exercise's starter:"), prose(str(path)))


def error(error: CudalabError, way_out: str) -> RenderableType:
    return Group(prose(str(error), "red"), with_keys(way_out))


def verdict(feedback: Feedback, path: Path) -> RenderableType:
    """The symptoms and the timeline. Laying that out is slow, so call this in a thread."""
    result = feedback.result
    assert result
    if result.passed:
        lead = Text.assemble(
            ("✓ Passed. ", "bold green"), with_keys("<s> shows our solution, and <n> the next lab.")
        )
    else:
        more = "<h> gives a hint" if len(feedback.hints) < feedback.total else "Every hint is below"
        lead = Text.assemble(
            ("✗ Not yet. ", "bold red"), with_keys(f"<e> edits it, and a save checks it. {more}.")
        )
    symptoms = (hanging(Text("- "), prose(symptom)) for symptom in result.surprises)
    return Group(lead, *symptoms, *_evidence(result), prose(str(path), "dim"))


def _evidence(result: Result) -> Iterator[RenderableType]:
    for lead, place in last_places(result):
        yield hanging(Text(f"{lead}: ", "dim"), Text(place))
    if result.trace.calls:
        yield _Drawing(result)
    yield prose(evidence_label(result.trace), "yellow" if result.trace.backend == "sim" else "cyan")
    if lines := trimmed_output(result.trace, most=12):
        yield hanging(Text("printed: ", "dim"), Text("\n".join(lines), overflow="fold"))
    if result.passed:
        yield from (FindingView(each, result.trace, result.lab) for each in result.findings[:_MOST_FINDINGS])


class _Drawing:
    """A run's timeline and its legend, as wide as there is room for."""

    def __init__(self, result: Result) -> None:
        (timeline,) = lay_out_runs([result])
        self._picture = Picture(timeline, shared_axis([timeline]), favoured=Highlight.of(*result.findings))

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self._picture
        yield legend(self._picture.rows(options.max_width)).wrapped(options.max_width)


def hint(hint: Hint, feedback: Feedback) -> RenderableType:
    lead = Text(f"Hint {feedback.hints.index(hint) + 1} of {feedback.total}: ", "bold yellow")
    findings, lab = hint.findings[:_MOST_FINDINGS], feedback.exercise.lab
    if hint.kind == "authored":
        return hanging(lead, prose(hint.text))
    if hint.kind == "fix":
        return hanging(lead, Group(*map(prose, dict.fromkeys(fix_of(each, lab) for each in findings))))
    assert feedback.result
    trace = feedback.result.trace
    return Group(
        lead + Text("what cudalab found", "not bold"), *(FindingView(each, trace, lab) for each in findings)
    )
