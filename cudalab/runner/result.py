"""A run with its verdict: what every view shows."""

from collections.abc import Mapping
from dataclasses import dataclass

from cudalab.catalog.lab import Exercise, Lab, Variant
from cudalab.catalog.manifest import Outcome
from cudalab.diagnose.finding import Finding, Severity
from cudalab.model.file import SavedRun
from cudalab.model.memory import Buffer
from cudalab.model.trace import Trace
from cudalab.runner.ideal_time import Score


@dataclass(frozen=True, kw_only=True)
class Result:
    trace: Trace
    # Neither is set for a user's own script.
    variant: Variant | None
    exercise: Exercise | None = None
    outcome: Outcome
    # Why that outcome, as a clause: "cut by the watchdog after 1 s".
    reason: str
    findings: tuple[Finding, ...]
    # Each way in which a variant differs from what its lab says, or an exercise falls short.
    surprises: tuple[str, ...] = ()
    # For an exercise whose goal is an ideal time, if the values are right and the whole job was done.
    score: Score | None = None
    # What to try next, if the findings don't say.
    advice: str = ""
    # What the rules have to add to Trace.blind_spots.
    notes: tuple[str, ...] = ()
    # How many more findings there were, which the script or the command asked not to hear of.
    ignored: int = 0
    # Set if `findings` has only what a student has asked for so far: the gravest of all that were found.
    withheld: Severity | None = None
    # For each race, its witness or None. None itself if nobody looked.
    witnesses: "Mapping[Finding, Witness | None] | None" = None

    @property
    def lab(self) -> Lab | None:
        return self.variant.lab if self.variant else self.exercise.lab if self.exercise else None

    @property
    def role(self) -> str | None:
        """What the program is to its lab: a variant's name, "starter", "solution" or "exercise"."""
        if self.variant or not self.exercise:
            return self.variant.name if self.variant else None
        own = {self.exercise.starter.name: "starter", self.exercise.solution.name: "solution"}
        return own.get(self.trace.program, "exercise")

    @property
    def blind_spots(self) -> list[str]:
        return [*self.trace.blind_spots, *self.notes]

    @property
    def passed(self) -> bool:
        """Whether this run earns exit code 0."""
        if self.lab:
            return not self.surprises
        return self.outcome == "ok" and all(finding.severity != "error" for finding in self.findings)

    def saved(self) -> SavedRun:
        return SavedRun(lab=self.lab.id if self.lab else None, variant=self.role, trace=self.trace)


def reason_from(finding: Finding) -> str:
    """How a finding that fails an exercise appears among its `surprises`."""
    return f"{finding.rule}: {finding.message}"


@dataclass(frozen=True)
class Witness:
    """Two simulated runs that differ only in their schedule, and in their results."""

    usual: Result
    held: Result
    output_differs: bool
    # Those of `held` that end with other values.
    buffers: tuple[Buffer, ...]
