"""The timelines, with the findings and the selected span under them."""

from collections.abc import Callable
from typing import ClassVar

from rich.console import RenderableType
from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.widgets import OptionList, Static

from cudalab.report.findings import FindingView
from cudalab.report.words import one_line
from cudalab.runner.result import Result
from cudalab.tui.code import SourceView
from cudalab.tui.details import run_summary, span_details, span_site
from cudalab.tui.pages import Page, StepFrom
from cudalab.tui.runs import Comparison, RunFinding
from cudalab.tui.timeline import TimelineView
from cudalab.tui.widgets import with_keys
from cudalab.tui.witness import WitnessScreen


class RunPage(Page):
    """`preface` gives what goes before the findings, if anything: how the student's prediction fared."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "finding(1)", "Finding", id="finding", tooltip="Light up the next finding's spans"),
        Binding("F", "finding(-1)", "Previous finding", show=False, id="previous-finding"),
        Binding("x", "witness", "Witness", id="witness", tooltip="Show a legal schedule changing the result"),
        Binding("enter", "step", "Step from what is selected", show=False, id="step-from"),
        Binding("escape", "deselect", "Deselect", show=False, id="deselect"),
        Binding("pagedown", "read_on(1)", show=False, priority=True),
        Binding("space", "read_on(1)", "Scroll the findings down", show=False, id="read-on"),
        Binding("pageup", "read_on(-1)", "Scroll the findings up", show=False, priority=True, id="read-back"),
    ]

    def __init__(self, preface: Callable[[], RenderableType | None] = lambda: None) -> None:
        super().__init__()
        self._preface = preface
        self._findings: list[RunFinding] = []
        self._current = 0
        self._timeline = TimelineView()
        self._source = SourceView()
        self._report = VerticalScroll(id="report", classes="pane")
        self._choices = OptionList(id="findings", compact=True)

    def compose(self) -> ComposeResult:
        yield self._timeline
        yield Static(id="legend")
        with Horizontal(id="below"):
            with self._report:
                yield Static(id="preface")
                yield self._choices
                yield Static(id="finding")
                yield Static(id="run-summary")
            with Vertical(id="selection"):
                yield VerticalScroll(Static(id="details"), id="span", classes="pane")
                yield self._source

    def show(self, comparison: Comparison) -> None:
        self._timeline.show(comparison)
        self._findings = [] if comparison.in_progress else comparison.findings
        self.set_class(not comparison.runs, "-empty")
        self.remove_class("-span")
        self._put("#preface", self._lead(comparison))
        self._put("#run-summary", None if comparison.in_progress else run_summary(comparison))
        self._put("#finding", None)
        self._choices.set_options(map(_one_line_of, self._findings))
        self._choices.display = len(self._findings) > 1
        self._report.border_title = _title_without_findings(comparison)
        self._report.scroll_home(animate=False)
        self.set_class(bool(comparison.finished), "-sourced")
        if self._findings:
            self._light(0)
        elif comparison.finished:
            self._source.show_site(None, comparison.finished[0].trace)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "finding":
            return bool(self._findings)
        if action == "witness":
            return self._racy() is not None
        return action not in ("step", "deselect") or bool(self._timeline.selected or self._timeline.lit)

    def action_finding(self, by: int) -> None:
        self._light((self._current + (by if self._timeline.lit else 0)) % len(self._findings))
        self._report.scroll_to_widget(
            self._choices if self._choices.display else self.query_one("#finding"), top=True
        )

    def action_step(self) -> None:
        if span := self._timeline.selected:
            self.post_message(StepFrom(span.run, span.item.call))
        elif found := self._timeline.lit:
            queuers = [found.run.trace.operations[each].call for each in found.finding.operations]
            self.post_message(StepFrom(found.run, min([*found.finding.calls, *queuers], default=0)))

    def action_witness(self) -> None:
        if result := self._racy():
            self.app.push_screen(WitnessScreen(result))

    def action_deselect(self) -> None:
        self._timeline.select(None)

    def action_read_on(self, pages: int) -> None:
        pane = self.query_one("#span") if not self._report.display else self._report
        pane.scroll_relative(y=pages * max(1, pane.size.height - 1), animate=False)

    @on(TimelineView.Selected)
    def _show_span(self, event: TimelineView.Selected) -> None:
        self.set_class(event.span is not None, "-span")
        if span := event.span:
            pane = self.query_one("#span")
            pane.border_title = Content(f"{span.run.name}, {span.track.name}")
            pane.border_subtitle = "enter steps from here · z zooms to it · esc"
            self._put("#details", span_details(span))
            self._source.show_site(span_site(span), span.run.trace)

    @on(TimelineView.Redrawn)
    def _show_legend(self) -> None:
        self._put("#legend", self._timeline.legend().wrapped(self.size.width - 2))

    @on(OptionList.OptionSelected)
    @on(OptionList.OptionHighlighted)
    def _choose(self, event: OptionList.OptionMessage) -> None:
        self._light(event.option_index)

    def _light(self, index: int) -> None:
        self._current, found = index, self._findings[index]
        trace = found.run.trace
        with self._choices.prevent(OptionList.OptionHighlighted):
            self._choices.highlighted = index
        self.remove_class("-span")
        self._timeline.light(found)
        self._report.border_title = Content(
            f"Finding {index + 1} of {len(self._findings)}, in {found.run.name} · space scrolls"
        )
        self._put("#finding", FindingView(found.finding, trace, found.run.result.lab))
        self._source.show_site(found.finding.site, trace)

    def _racy(self) -> Result | None:
        """The run to find witnesses for: that of the current finding first. It must be one to simulate."""
        findings = self._findings[self._current :] + self._findings
        results = (each.run.result for each in findings if each.finding.racing)
        return next(
            (result for result in results if result.variant and result.variant.lab.language != "torch"), None
        )

    def _lead(self, comparison: Comparison) -> RenderableType | None:
        if not comparison.runs:
            return with_keys("Nothing has run yet. Press <r> to run both programs.")
        return None if comparison.in_progress else self._preface()

    def _put(self, selector: str, content: RenderableType | None) -> None:
        place = self.query_one(selector, Static)
        place.display = content is not None
        if content != place.content:
            place.update(content or "")


def _title_without_findings(comparison: Comparison) -> str:
    if comparison.in_progress:
        return "Running"
    if any(run.result.withheld for run in comparison.finished):
        return "Not yet · the hints tell what was found"
    return "No findings · space scrolls" if comparison.finished else ""


def _one_line_of(found: RunFinding) -> Content:
    finding = found.finding
    return Content(f"{found.run.name}: {finding.severity}[{finding.rule}] {one_line(finding.message)}")
