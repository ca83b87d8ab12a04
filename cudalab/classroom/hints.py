"""What a student is told of a check: the symptoms at once, and the cause one hint at a time.

The ladder is the first two authored hints, the finding, its fix, and the other authored hints. A mystery's
authored hints are general, so they all come first, and each of its findings is asked for by itself.
"""

import dataclasses
import hashlib
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from cudalab.catalog.lab import Exercise
from cudalab.classroom.workspace import ExerciseProgress, Workspace
from cudalab.diagnose.finding import Finding
from cudalab.diagnose.registry import RULES
from cudalab.runner.result import Result, reason_from

# How many authored hints come before the finding.
_NUDGES = 2
# The key in ExerciseProgress.findings that stands for whatever is found.
_ANY = "*"


class Hint(NamedTuple):
    kind: Literal["authored", "finding", "fix"]
    # Only of an authored hint.
    text: str = ""
    # Of the other two. Those of a "finding" hint have no fix.
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Feedback:
    exercise: Exercise
    # Safe to show whole: it has only the findings and fixes that have been revealed, and its `surprises` are
    # symptoms. None if the file hasn't been checked.
    result: Result | None
    # Those revealed, in the ladder's order.
    hints: tuple[Hint, ...]
    # With those still to come, for the file as it is.
    total: int


class _Rung(NamedTuple):
    hint: Hint
    is_revealed: bool
    # The student's progress once it is.
    after: ExerciseProgress


def feedback_on(exercise: Exercise, result: Result | None, workspace: Workspace | None) -> Feedback:
    """`result` is a check of the student's present file. With no workspace, no hint has been revealed."""
    progress = workspace.progress_of(exercise) if workspace else ExerciseProgress()
    ladder = _ladder(exercise, result, progress)
    hints = tuple(rung.hint for rung in ladder if rung.is_revealed)
    shown = _concealed(result, hints) if result and not result.passed else result
    return Feedback(exercise, shown, hints, len(ladder))


def reveal_hint(exercise: Exercise, result: Result | None, workspace: Workspace) -> Feedback:
    """As feedback_on, with one more hint if there is one."""
    ladder = _ladder(exercise, result, workspace.progress_of(exercise))
    if rung := next((rung for rung in ladder if not rung.is_revealed), None):
        workspace.record_hints(exercise, hints=rung.after.hints, findings=rung.after.findings)
    return feedback_on(exercise, result, workspace)


def _ladder(exercise: Exercise, result: Result | None, progress: ExerciseProgress) -> list[_Rung]:
    authored = [
        _Rung(Hint("authored", text), number <= progress.hints, replace(progress, hints=number))
        for number, text in enumerate(exercise.declared.hints, 1)
    ]
    found = _most_pressing_first(result) if result and not result.passed else ()
    if exercise.lab.manifest.kind == "mystery":
        nudges, groups = len(authored), _one_at_a_time(found, progress)
    else:
        nudges, groups = _NUDGES, {_ANY: found} if found else {}
    diagnosed = [
        _Rung(
            hint,
            level <= progress.findings.get(key, 0),
            replace(progress, findings=progress.findings | {key: level}),
        )
        for key, findings in groups.items()
        for level, hint in enumerate(_finding_and_fix(findings), 1)
    ]
    return [*authored[:nudges], *diagnosed, *authored[nudges:]]


def _finding_and_fix(findings: tuple[Finding, ...]) -> tuple[Hint, Hint]:
    bare = tuple(replace(finding, fix="", edits=()) for finding in findings)
    return Hint("finding", findings=bare), Hint("fix", findings=findings)


def _most_pressing_first(result: Result) -> tuple[Finding, ...]:
    """The cause of the symptom leads, so in a run that is only slow, findings about speed do."""

    def rank(finding: Finding) -> tuple[bool, ...]:
        is_beside_the_point = result.outcome == "slow" and _threatens_values(finding)
        return is_beside_the_point, reason_from(finding) not in result.surprises, finding.severity != "error"

    return tuple(sorted(result.findings, key=rank))


def _one_at_a_time(found: tuple[Finding, ...], progress: ExerciseProgress) -> dict[str, tuple[Finding, ...]]:
    """The first, and any other that was revealed before. Not even the number of the rest is told."""
    groups: dict[str, tuple[Finding, ...]] = {}
    for finding in found:
        key = _key_of(finding)
        if not groups or key in groups or key in progress.findings:
            groups[key] = (*groups.get(key, ()), finding)
    return groups


def _key_of(finding: Finding) -> str:
    """By the code that it points at, and not by line numbers, which any edit above would change."""
    sites = (finding.site, *(step.site for step in finding.steps))
    code = sorted({"".join(site.text.split()) for site in sites if site})
    return hashlib.sha256(ascii((finding.rule, finding.topic, code)).encode()).hexdigest()[:12]


def _concealed(result: Result, hints: tuple[Hint, ...]) -> Result:
    # A fix comes after its finding, and so takes its place.
    shown = {
        (_key_of(finding), finding.site, finding.calls, finding.operations): finding
        for hint in hints
        for finding in hint.findings
    }
    causes = set(map(reason_from, result.findings))
    symptoms = tuple(reason for reason in result.surprises if reason not in causes)
    return dataclasses.replace(
        result,
        findings=tuple(shown.values()),
        surprises=symptoms or (_unseen_symptom(result),),
        withheld=max((each.severity for each in result.findings), key="error".__eq__, default=None),
    )


def _unseen_symptom(result: Result) -> str:
    """For a file that fails only because of what was found."""
    faults = (finding for finding in result.findings if reason_from(finding) in result.surprises)
    if any(map(_threatens_values, faults)):
        return "the values are right this time, but nothing guarantees it: the program still has a bug"
    return "the values are right, but the run still shows a mistake of the kind that this exercise is about"


def _threatens_values(finding: Finding) -> bool:
    return finding.severity == "error" or bool(finding.racing) or RULES[finding.rule].fails_exercise
