"""Judges a run from its Trace alone. A variant's name and declarations only say what was expected."""

from collections.abc import Iterator

from cudalab.catalog.lab import Lab, Variant
from cudalab.catalog.manifest import Goal, Outcome
from cudalab.diagnose import diagnose
from cudalab.diagnose.finding import Finding
from cudalab.diagnose.host_timers import notes_on_host_timers
from cudalab.errors import CannotRun
from cudalab.model.intervals import device_work
from cudalab.model.trace import Ending, Trace
from cudalab.runner.goals import MEASURES
from cudalab.runner.ideal_time import score_run
from cudalab.runner.result import Result

_HANG_RULES = ("stale-poll", "wait-cycle", "never-released")
_OPTIONS = {
    "timeout": "--timeout",
    "wall-timeout": "--wall-timeout",
    "stall": "--stall (and --timeout, if you set one)",
}


def judge(trace: Trace, variant: Variant | None = None) -> Result:
    outcome, reason = _outcome_of(trace, variant.lab.manifest.goal if variant else None)
    findings = tuple(diagnose(trace))
    unexpected: tuple[str, ...] = ()
    if variant:
        declared = variant.declared
        unexpected = tuple(surprises(variant.lab, declared.outcome, declared.findings, outcome, findings))
    return Result(
        trace=trace,
        variant=variant,
        outcome=outcome,
        reason=reason,
        findings=findings,
        surprises=unexpected,
        advice=_advice(trace.ending, findings),
        notes=tuple(notes_on_host_timers(trace)),
    )


def _outcome_of(trace: Trace, goal: Goal | None) -> tuple[Outcome, str]:
    ending = trace.ending
    if ending.kind == "cut":
        return "hang", _why_cut(ending)
    if ending.kind == "unfinished":
        return "error", "the simulator stopped before the program's end"
    if ending.kind == "crash":
        return "error", f"the process died of {ending.message}"
    if ending.kind == "exception":
        return "wrong" if ending.assertion else "error", ending.message.partition("\n")[0]
    if ending.exit_code:
        return "error", f"it exited with code {ending.exit_code}"
    return against_goal(trace, goal) if goal else ("ok", "it ran to its end")


def _why_cut(ending: Ending) -> str:
    seconds = f"{(ending.limit or 0) / 1e9:g} s"
    return {
        "timeout": f"still running after {seconds}, so the watchdog cut it",
        "wall-timeout": f"still running after {seconds} of real time, so the watchdog cut it",
        "stall": f"it waited for {seconds} with nothing finishing, so the watchdog cut it",
        "deadlock": "nothing could ever happen again",
    }.get(ending.cut_by or "", "it was interrupted")


def against_goal(trace: Trace, goal: Goal) -> tuple[Outcome, str]:
    if not device_work(trace) and any(op.state == "done" and op.start is None for op in trace.operations):
        raise CannotRun("This lab is judged by when the GPU's work ran, and the run gave no such times.")
    if goal.stages:
        score, faults = score_run(trace, goal)
        if faults or score is None:
            return "slow", "; ".join(faults)
        return "ok" if score.progress == 1 else "slow", score.in_words()
    measure = MEASURES[goal.measure]
    share = measure.of(trace)
    reason = measure.sentence.format(f"{share:.0%}") + f" (the goal is {goal.at_least:.0%})"
    return "ok" if share >= goal.at_least else "slow", reason


def surprises(
    lab: Lab, said: Outcome, said_rules: tuple[str, ...], outcome: Outcome, findings: tuple[Finding, ...]
) -> Iterator[str]:
    """Each way in which a run differs from what its lab said of it."""
    if outcome != said:
        yield f"the lab says {said}, but this run was {outcome}"
    for rule in said_rules:
        if all(finding.rule != rule for finding in findings):
            yield f"the lab says that {rule} is found, but it wasn't"
    for rule in dict.fromkeys(each.rule for each in findings if lab.cares_about(each.rule, each.severity)):
        if rule not in said_rules:
            yield f"{rule} was found, but the lab doesn't say so"


def _advice(ending: Ending, findings: tuple[Finding, ...]) -> str:
    explained = any(finding.rule in _HANG_RULES for finding in findings)
    option = _OPTIONS.get(ending.cut_by or "")
    if explained or ending.kind != "cut" or not option:
        return ""
    return f"Nothing on the GPU was seen to be stuck. If the program is only slow, raise {option}."
