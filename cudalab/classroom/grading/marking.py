"""Turns one file's check into points."""

import platform
import re
import sys
from pathlib import Path

from cudalab.catalog import find_lab
from cudalab.catalog.languages import LANGUAGES
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.check import ExerciseCheck
from cudalab.classroom.files import exercise_for
from cudalab.classroom.grading.grades import Fault, Mark, Status, TimeScore
from cudalab.report.words import one_line, shortened
from cudalab.runner.ideal_time import Score
from cudalab.runner.labs import LabRunner
from cudalab.runner.result import Result

_MOST_REASONS, _LONGEST_REASON = 10, 500
# As in <Stream object at 0x7f…>, which differs from run to run.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_STANDARD_MODULE = "'(?:{})'".format("|".join(sorted(sys.stdlib_module_names)))
# How an older Python refuses the syntax that each of these brought.
_LATER_SYNTAX = {(3, 12): "f-string", (3, 14): "multiple exception types must be parenthesized"}
# Failures that the student's own machine may not have had, each with a pattern for the error's line.
_LACKED = {
    "It imports something that the grader doesn't have.": (
        "ModuleNotFoundError: .*",
        "ImportError: (?!cannot import name).*",
    ),
    "It opens a file that isn't handed in, or not by a path made from `__file__`.": (
        "FileNotFoundError: .*",
        r"[\w.]*CompileError: '.*' file not found.*",
    ),
    "It reads an environment variable, and the grader clears those.": (r"KeyError: '[A-Z]+_[A-Z_\d]+'$",),
    f"It may need another Python than the grader's {platform.python_version()}, or another system.": (
        rf"ImportError: cannot import name '\w+' from {_STANDARD_MODULE}.*",
        f"AttributeError: module {_STANDARD_MODULE} has no attribute.*",
        *(f"SyntaxError: {words}.*" for since, words in _LATER_SYNTAX.items() if sys.version_info < since),
    ),
}
_MISTAKES = {
    "hang": "it never ends",
    "error": "it fails with an error",
    "wrong": "the values are wrong",
    "slow": "it misses the goal",
    "ok": "it breaks a condition of the exercise",
}


def mark_file(assignment: Assignment, lab: str, path: Path, runner: LabRunner) -> tuple[Mark, Result]:
    exercise = exercise_for(find_lab(lab), path)
    check = ExerciseCheck(exercise, path, runner, seed=assignment.seed)
    result = check.result()
    if not result.passed and (lacked := _lacked_by_the_grader(result)):
        return set_aside(assignment, lab, lacked), result
    faults = _faults(result)
    share = 1.0 if result.passed else _partial_share(assignment, check, result, faults)
    status: Status = "passed" if result.passed else "partial" if share else "failed"
    mark = Mark(
        lab=lab,
        status=status,
        points=round(assignment.labs[lab] * share, 2),
        out_of=assignment.labs[lab],
        outcome=result.outcome,
        mistake=None if result.passed else faults[0].rule if faults else _MISTAKES[result.outcome],
        reasons=tuple(map(_tidy, result.surprises[:_MOST_REASONS])),
        findings=faults,
        score=result.score and _time_score(result.score),
    )
    return mark, result


def missing(assignment: Assignment, lab: str) -> Mark:
    comment = LANGUAGES[assignment.exercises_for(lab)[0].lab.language].comment
    reason = f"Nothing that starts with `{comment} cudalab exercise: {lab}` was handed in."
    return Mark(lab=lab, status="missing", points=0.0, out_of=assignment.labs[lab], reasons=(reason,))


def set_aside(assignment: Assignment, lab: str, reason: str) -> Mark:
    return Mark(
        lab=lab, status="set-aside", points=None, out_of=assignment.labs[lab], reasons=(_tidy(reason),)
    )


def _lacked_by_the_grader(result: Result) -> str | None:
    # A thread's failure shows only in the output.
    errors = f"{result.trace.ending.message}\n{result.trace.stderr}"
    for reason, patterns in _LACKED.items():
        if found := re.search(f"^(?:{'|'.join(patterns)})", errors, re.MULTILINE):
            return f"{reason} {found[0]}"
    return None


def _faults(result: Result) -> tuple[Fault, ...]:
    assert result.lab
    counted = [each for each in result.findings if result.lab.cares_about(each.rule, each.severity)]
    return tuple(
        Fault(finding.rule, _tidy(finding.message), finding.site.line if finding.site else None)
        for finding in counted[:_MOST_REASONS]
    )


def _partial_share(
    assignment: Assignment, check: ExerciseCheck, result: Result, faults: tuple[Fault, ...]
) -> float:
    """A score earns its own share, whatever the assignment says, unless the file has another fault too."""
    assert result.exercise
    goal = result.exercise.declared.goal
    if score := result.score:
        if result.surprises == (result.reason,):
            return score.progress
        share = 0.0 if faults else score.progress * assignment.partial_credit
    # Mending one bug of a mystery may uncover a worse one, so partial credit would fall as well as rise.
    elif result.exercise.lab.manifest.kind == "mystery" or (goal and goal.stages):
        share = 0.0
    else:
        share = assignment.partial_credit if _beats_the_starter(result, faults) else 0.0
    return share if share and check.does_the_work() else 0.0


def _time_score(score: Score) -> TimeScore:
    return TimeScore(
        score.percent, score.goal, score.serial_percent, score.ideal_ms, round(score.taken_ms, 1)
    )


def _beats_the_starter(result: Result, faults: tuple[Fault, ...]) -> bool:
    """Right values, where the starter had wrong ones or a fault that is now gone."""
    assert result.exercise
    if result.outcome not in ("ok", "slow"):
        return False
    starter = result.exercise.declared
    remains = any(finding.rule in starter.findings for finding in result.findings)
    return starter.outcome not in ("ok", "slow") or bool(starter.findings and not faults and not remains)


def _tidy(text: str) -> str:
    return shortened(one_line(_ADDRESS.sub("", text)), _LONGEST_REASON)
