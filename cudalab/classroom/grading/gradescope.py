"""Builds the zip for a Gradescope autograder. Run as a module, it does the work of the zip's two scripts."""

import os
import signal
import sys
from collections.abc import Collection, Sequence
from importlib.resources import files
from pathlib import Path

import msgspec

from cudalab.catalog import LABS_VARIABLE, all_labs, find_lab, private_labs
from cudalab.classroom.assignment import Assignment, assignment_of, read_assignment
from cudalab.classroom.grading.grades import Mark
from cudalab.classroom.grading.marking import set_aside
from cudalab.classroom.grading.supervisor import GradingOptions, Supervisor
from cudalab.classroom.grading.uploads import entries_in_folder, upload_of
from cudalab.classroom.grading.wheel import WHEEL_NAME, build_wheel, files_under, zipped
from cudalab.classroom.grading.work import find_work
from cudalab.classroom.requirements import require_sound_checks
from cudalab.errors import CannotRun, CudalabError
from cudalab.runner.sandbox.cpp_cache import cache_for
from cudalab.storing import replace_file

_SCRIPTS = ("setup.sh", "run_autograder")
_NOT_REACHED = "The autograder stopped, or ran out of time, before it had judged this. It is not a 0."


def build_autograder(assignment: Assignment) -> bytes:
    require_sound_checks(assignment.exercises(), assignment.seed)
    scripts = files(__package__) / "autograder"
    # As text, so that their lines end as bash wants, even from a Windows checkout.
    contents = {name: (scripts / name).read_text(encoding="utf-8").encode() for name in _SCRIPTS}
    contents["assignment.toml"] = msgspec.toml.encode(assignment)
    contents[WHEEL_NAME] = build_wheel()
    for lab in private_labs():
        if lab.id in assignment.labs:
            contents.update(files_under(lab.folder, f"labs/{lab.id}"))
            for each in lab.in_every_language():
                if each.exercise:
                    contents.pop(f"labs/{lab.id}/{lab.path_of(each.exercise.solution)}", None)
    return zipped(contents)


def self_test(root: Path) -> None:
    """Raises CannotRun unless this image can grade the assignment."""
    assignment = _load_assignment(root)
    _require_working_grader(root)
    supervisor = _supervisor(root, assignment)
    if any(exercise.lab.language == "cuda" for exercise in assignment.exercises()):
        # Or each submission that needs libc++ would wait minutes for it.
        cache_for([b"#include <vector>"])
    for exercise in assignment.exercises():
        mark = supervisor.mark_of(exercise, exercise.starter)
        # Such as for want of a library that the lab imports.
        if mark.points is None or (mark.outcome == "error" and exercise.declared.outcome != "error"):
            raise CannotRun(f"The starter of {mark.lab} won't run here. {mark.reasons[0]}")


def grade_submission(root: Path) -> None:
    """Rewrites results.json after each exercise, so that however this ends, the marks so far stand."""
    assignment = _load_assignment(root)
    marks = {lab: set_aside(assignment, lab, _NOT_REACHED) for lab in assignment.labs}
    _write_results(root, marks.values(), ())
    _require_working_grader(root)
    supervisor = _supervisor(root, assignment)
    work = find_work(
        (upload_of(each, each.path) for each in entries_in_folder(root / "submission")), assignment
    )
    for lab, answer in work.answers.items():
        marks[lab] = supervisor.verdicts_on({lab: answer})[lab].mark
        _write_results(root, marks.values(), work.not_graded)


def _load_assignment(root: Path) -> Assignment:
    labs = root / "source" / "labs"
    os.environ[LABS_VARIABLE] = str(labs) if labs.is_dir() else ""
    assignment = read_assignment(root / "source" / "assignment.toml")
    require_sound_checks(assignment.exercises(), assignment.seed)
    return assignment


def _supervisor(root: Path, assignment: Assignment) -> Supervisor:
    supervisor = Supervisor(GradingOptions(assignment, "sim", (root / "source", root / "results")))
    isolation = supervisor.isolation
    if not (isolation.bubblewrap or isolation.changes_user):
        raise CannotRun(f"Nothing here would keep a submission from results.json. {isolation.warning}")
    return supervisor


def _require_working_grader(root: Path) -> None:
    """A solution must pass. A starter proves less: it fails on a broken machine too."""
    exercise = next(lab.exercise for lab in all_labs() if lab.exercise and lab.exercise.solution.exists())
    mark = _supervisor(root, assignment_of(exercise.lab.id)).mark_of(exercise, exercise.solution)
    if mark.status != "passed":
        raise CannotRun(f"Can't grade here: even the solution of {mark.lab} fails. {mark.reasons[0]}")


def _write_results(root: Path, marks: Collection[Mark], not_graded: Sequence[str]) -> None:
    aside = [mark.lab for mark in marks if mark.points is None]
    notes = ["Judged in cudalab's simulator.", *(f"Not graded: {file}" for file in not_graded)]
    if aside:
        notes.insert(0, f"SET ASIDE for the instructor, and not yet in the score: {', '.join(aside)}.")
    results = {
        "score": round(sum(mark.points or 0 for mark in marks), 2),
        "output": "\n".join(notes),
        "output_format": "text",
        "extra_data": {"set_aside": aside},
        "tests": [_test(mark) for mark in marks],
    }
    replace_file(root / "results" / "results.json", msgspec.json.encode(results))


def _test(mark: Mark) -> dict[str, object]:
    name = f"{mark.lab} {find_lab(mark.lab).name}"
    output = {"output": "\n".join(mark.reasons) or "Passed.", "output_format": "text"}
    if mark.points is None:
        return {"name": f"{name} (set aside for the instructor)", **output}
    status = "passed" if mark.status == "passed" else "failed"
    return {"name": name, "score": mark.points, "max_score": mark.out_of, "status": status, **output}


if __name__ == "__main__":
    _action, _root, *_seconds = sys.argv[1:]
    for _limit in _seconds:
        # SIGALRM ends this process, and its judges with it.
        signal.alarm(int(_limit))
    try:
        {"grade": grade_submission, "self-test": self_test}[_action](Path(_root).resolve())
    except CudalabError as error:
        sys.exit(str(error))
