"""Points for capstones, which follow the score, and for mysteries, which are all or nothing."""

import pytest
from answers import edited_answers
from classes import grade, solution, starter, write_tree
from msgspec.structs import replace
from mysteries import BUGS, mended

from cudalab.catalog import find_lab
from cudalab.catalog.lab import Lab
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.grading import marking
from cudalab.classroom.grading.grader import current_mark
from cudalab.classroom.grading.grades import Mark, Student, TimeScore
from cudalab.classroom.grading.ledger import ExerciseRecord, StudentRecord
from cudalab.runner.labs import LabRunner

EDITS = {str(answer): answer for answer in edited_answers()}
READS_AHEAD, TWO_WORKERS = "lab32: reads ahead, and writes while the GPU waits", "lab33: two workers"


def mark_with_half_credit(tmp_path, lab, text):
    (path := tmp_path / "attempt.py").write_text(text)
    assignment = Assignment(format=1, labs={lab: 10}, partial_credit=0.5)
    return marking.mark_file(assignment, lab, path, LabRunner("sim"))[0]


@pytest.mark.slow
def test_a_class_is_graded_by_its_scores(tmp_path):
    files = {
        "goal/a.py": solution("lab32"),
        "goal/b.py": solution("lab33"),
        "halfway/a.py": EDITS[READS_AHEAD].text().encode(),
        "halfway/b.py": EDITS[TWO_WORKERS].text().encode(),
        "untouched/a.py": starter("lab32"),
        "untouched/b.py": starter("lab33"),
    }
    # The prelude of an edited answer reads check.py, which the sandbox hides.
    files = {name: text.replace(b"CHECK = ", b"# ") for name, text in files.items()}
    marks = grade(write_tree(tmp_path / "class", files), out := tmp_path / "grades", "--labs", "32,33")
    assert {
        name: [(mark["status"], mark["points"], mark["score"]["percent"]) for mark in each.values()]
        for name, each in marks.items()
    } == {
        "goal": [("passed", 10, 100), ("passed", 10, 100)],
        "halfway": [("partial", 5.17, 76), ("partial", 5.83, 65)],
        "untouched": [("failed", 0, 61), ("failed", 0, 30)],
    }
    assert marks["halfway"]["lab32"]["score"] == {
        "percent": 76,
        "goal_percent": 90,
        "serial_percent": 61,
        "ideal_ms": 440,
        "taken_ms": pytest.approx(580, abs=3),
    }
    assert "scores 76%" in (out / "index.html").read_text(encoding="utf-8")
    assert "It scores 100%: the ideal time is 560 ms" in (out / "students/goal.html").read_text("utf-8")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "points"),
    [
        (READS_AHEAD, 5.17),
        ("lab33: sleeps in place of the joins", 5),
        ("lab32: pads the host's work with launches and copies for show", 0),
        ("lab32: one pinned buffer for every upload", 0),
        ("lab32: reads ahead, and makes up the last chunk in numpy", 0),
        ("lab32: does without the host's work", 0),
        ("lab32: a thread does the host's work for show, on a timer", 0),
    ],
)
def test_a_score_earns_points_only_for_the_whole_job_done_right(tmp_path, name, points):
    mark = mark_with_half_credit(tmp_path, EDITS[name].lab, EDITS[name].text())
    assert (mark.status, mark.points) == ("partial" if points else "failed", points)


def test_a_mark_whose_file_is_lost_keeps_its_share_when_the_points_change():
    mark = Mark(lab="lab32", status="partial", points=5.17, out_of=10, score=TimeScore(76, 90, 61, 440, 581))
    record = StudentRecord(student=Student("a"), exercises={"lab32": ExerciseRecord(mark=mark)})
    assert current_mark(record, Assignment(format=1, labs={"lab32": 20}), "lab32").points == 10.34


@pytest.mark.slow
def test_a_mystery_gets_no_partial_credit(tmp_path):
    mark = mark_with_half_credit(tmp_path, "lab27", mended("lab27", BUGS["lab27"][:1]))
    assert (mark.outcome, mark.status, mark.points) == ("slow", "failed", 0)


@pytest.mark.slow
def test_a_starter_gets_nothing_though_its_lab_does_not_teach_its_warning(tmp_path, monkeypatch):
    lab = find_lab("lab4")
    exercise = Lab(lab.folder, replace(lab.manifest, teaches=())).exercise
    monkeypatch.setattr(marking, "exercise_for", lambda *arguments: exercise)
    mark = mark_with_half_credit(tmp_path, "lab4", exercise.starter.read_text())
    assert (mark.outcome, mark.status, mark.points) == ("slow", "failed", 0)
