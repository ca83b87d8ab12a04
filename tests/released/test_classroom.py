"""A course that began with the release can go on: its labs, workspaces, assignment and grades."""

import csv
import json

import pytest
from classes import marks_in, published, solution, write_tree
from courses import saved
from released_interface import RELEASED, json_keys
from running import cudalab, cudalab_json

from cudalab.classroom.workspace import Workspace

SIM = "--backend", "sim"


@pytest.mark.parametrize(
    "number", [pytest.param(n, marks=() if n == 3 else pytest.mark.slow) for n in range(1, 19)]
)
def test_a_solution_still_passes(old, number):
    code, printed = cudalab_json("check", f"solutions/lab{number}.py", *SIM, cwd=old)
    assert (code, printed["runs"][0]["surprises"]) == (0, [])


@pytest.mark.slow
def test_private_labs_still_do_what_they_say(old):
    code, printed = cudalab_json("verify", 101, 102, *SIM, "--labs-dir", "private-labs", cwd=old)
    assert [run["surprises"] for run in printed["runs"]] == [[]] * 12 and code == 0


@pytest.mark.parametrize("folder", ["private-labs", "pack"])
def test_their_recordings_are_still_current(old, folder):
    code, printed = cudalab_json("run", "two-queues", "--backend", "replay", "--labs-dir", folder, cwd=old)
    assert (code, [run["outcome"] for run in printed["runs"]]) == (0, ["slow", "ok"])


def test_a_packed_lesson_is_shown(old):
    done = cudalab("show", "late-copy", "--labs-dir", "pack", cwd=old)
    assert done.returncode == 0 and "isn't there yet" in done.stdout


def test_a_workspace_keeps_its_work_and_progress(old):
    folder, labs = old / "workspace", {"CUDALAB_LABS": str(old / "pack")}

    def progress():
        return {lab: (each.passed, each.hints) for lab, each in Workspace(folder).progress().items()}

    assert progress() == {"lab3": (True, 0), "lab5": (False, 2), "lab101": (True, 1)}
    assert cudalab("init", cwd=folder, env=labs).returncode == 0
    assert cudalab("hint", *SIM, cwd=folder, env=labs).stdout.count("lab5, hint") == 3
    assert cudalab("check", "late-copy", *SIM, cwd=folder, env=labs).returncode == 0
    assert progress() == {"lab3": (True, 0), "lab5": (False, 2), "lab101": (True, 1)}
    then = published(RELEASED / "workspace")
    del then[".cudalab/progress.json"]
    assert then.items() <= published(folder).items()
    assert len(list(folder.glob("*.py"))) == 3


@pytest.mark.slow
def test_a_workspace_is_handed_in(old):
    done = cudalab("submit", "--labs-dir", old / "pack", cwd=old / "workspace")
    assert "12.5 of 17.5" in done.stdout and "marks may differ" in done.stderr


def points_in(folder):
    return {
        (student, lab): (mark["status"], mark["points"], mark["out_of"])
        for student, marks in marks_in(folder).items()
        for lab, mark in marks.items()
    }


def sheet_in(folder):
    return list(csv.DictReader((folder / "grades.csv").read_text(encoding="utf-8-sig").splitlines()))


@pytest.mark.slow
def test_grading_again_into_the_old_folder_gives_the_same_marks(old):
    done = cudalab("grade", "download", "--out", "grades", "--labs-dir", "private-labs", cwd=old)
    assert done.returncode == 0 and "marks may differ" in done.stderr
    then, today = RELEASED / "grades", old / "grades"
    assert points_in(today) == points_in(then)
    # The review's own words, which it made from the Trace.
    assert (
        marks_in(today)["studenttwo"]["lab101"]["reasons"]
        == marks_in(then)["studenttwo"]["lab101"]["reasons"]
    )
    keys = [json_keys(json.loads((folder / "results.json").read_bytes())) for folder in (then, today)]
    assert keys[0] - keys[1] == set()
    assert all(was.items() <= row.items() for was, row in zip(sheet_in(then), sheet_in(today), strict=True))
    assert published(then).keys() <= published(today).keys()


@pytest.mark.slow
def test_marks_typed_into_the_old_folder_carry_over_a_late_batch_and_a_regrade(old):
    folder, options = old / "grades", ("--out", "grades", "--labs-dir", "private-labs")
    rows = sheet_in(folder)
    rows[1] |= {"lab3": "7.5", "total": "11", "Comments": "Late, but agreed"}
    (folder / "grades.csv").write_bytes(saved(rows[::-1], delimiter=";"))
    rows[1]["comment"] = rows[1].pop("Comments")
    pictures = {name: page.count(b"<svg") for name, page in published(folder).items() if "students/" in name}
    write_tree(old, {"late/studentzero_LATE_100_6001_x.py": solution("lab3")})
    for download in ("late", "download"):
        assert cudalab("grade", download, *options, cwd=old).returncode == 0
        *today, late = sheet_in(folder)
        assert all(was.items() <= row.items() for was, row in zip(rows, today, strict=True))
        assert (late["name"], today[1]["by hand"]) == ("studentzero", "lab3 total")
        pages = published(folder)
        assert all(pages[name].count(b"<svg") >= count for name, count in pictures.items())
        assert b"Late, but agreed" in pages["students/studentthree-103.html"]
        assert b"solves lab101" not in pages["students/studenttwo-102.html"]
