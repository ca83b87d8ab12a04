"""Runs made ready to draw. Making these takes time in proportion to the trace, so do it in a thread."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from cudalab.diagnose.finding import Finding
from cudalab.model.stepping import Stepper
from cudalab.model.trace import Trace
from cudalab.report.summary import name_of
from cudalab.report.timeline import Axis, Highlight, Item, Timeline, Track, lay_out_runs, shared_axis
from cudalab.runner.result import Result

BUILDING = "Building the C++, which takes some seconds the first time…"


@dataclass(frozen=True, eq=False)
class Run:
    """A run that is in progress, or that could not be made."""

    name: str
    timeline: Timeline | None = None
    # Seconds of running time that the watchdog allows.
    limit: float = 0
    # Why there is no result and will be none.
    failure: str = ""
    favoured: Highlight = field(default_factory=Highlight)
    # Its program is compiled before it starts.
    is_built: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class FinishedRun(Run):
    timeline: Timeline = field()
    result: Result
    stepper: Stepper

    @classmethod
    def of(cls, result: Result, timeline: Timeline | None = None) -> Self:
        return cls(
            name_of(result),
            timeline=timeline or lay_out_runs([result])[0],
            favoured=Highlight.of(*result.findings),
            result=result,
            stepper=Stepper(result.trace),
        )

    @property
    def trace(self) -> Trace:
        return self.result.trace


@dataclass(frozen=True, eq=False)
class Comparison:
    runs: tuple[Run, ...] = ()
    axis: Axis = field(default_factory=lambda: Axis(1))

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Self:
        finished = [run for run in runs if isinstance(run, FinishedRun)]
        if len(finished) > 1:
            # What one run's findings point at is drawn in the others too.
            timelines = iter(lay_out_runs([run.result for run in finished]))
            runs = [replace(run, timeline=next(timelines)) if run in finished else run for run in runs]
        return cls._on_one_axis(runs)

    @classmethod
    def of_results(cls, results: Sequence[Result]) -> Self:
        return cls._on_one_axis(list(map(FinishedRun.of, results, lay_out_runs(results))))

    @classmethod
    def _on_one_axis(cls, runs: Sequence[Run]) -> Self:
        return cls(tuple(runs), shared_axis([run.timeline for run in runs if run.timeline]))

    @property
    def finished(self) -> list[FinishedRun]:
        return [run for run in self.runs if isinstance(run, FinishedRun)]

    @property
    def in_progress(self) -> bool:
        return any(not isinstance(run, FinishedRun) and not run.failure for run in self.runs)

    @property
    def findings(self) -> list["RunFinding"]:
        return [RunFinding(run, finding) for run in self.finished for finding in run.result.findings]


@dataclass(frozen=True)
class RunFinding:
    run: FinishedRun
    finding: Finding


@dataclass(frozen=True)
class Span:
    run: FinishedRun
    track: Track
    item: Item
