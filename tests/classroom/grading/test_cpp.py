"""C++ answers are found, handed in and graded as Python ones are."""

import zipfile

import pytest
from classes import grade, solution, starter, write_tree
from running import cudalab

from cudalab.catalog import find_lab
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.grading.uploads import entries_in_folder, upload_of
from cudalab.classroom.grading.work import find_work

EXERCISE = find_lab("lab3", "cuda").exercise
RIGHT, STARTER = EXERCISE.solution.read_bytes(), EXERCISE.starter.read_bytes()


def answer_among(tmp_path, files, lab="lab3", language="any"):
    uploads = (upload_of(each, each.path) for each in entries_in_folder(write_tree(tmp_path, files)))
    return find_work(uploads, Assignment(format=1, labs={lab: 10}, language=language)).answers[lab]


@pytest.mark.parametrize("name", ["mix é.cu", "MIX.CU", "mix.cu.txt", "mix.cpp", "mix"])
def test_an_answer_is_found_under_any_name_and_keeps_its_language(tmp_path, name):
    (version,) = answer_among(tmp_path, {name: b"\xef\xbb\xbf" + RIGHT.replace(b"\n", b"\r\n")}).versions
    assert version.is_cpp


@pytest.mark.parametrize(
    ("files", "graded"),
    [
        ({"a.py": starter("lab3"), "b.cu": RIGHT}, "b.cu"),
        ({"a.py": solution("lab3"), "b.cu": STARTER}, "a.py"),
    ],
)
def test_a_starter_in_one_language_never_displaces_an_answer_in_the_other(tmp_path, files, graded):
    assert [version.name for version in answer_among(tmp_path, files).versions] == [graded]


def test_an_answer_in_a_language_that_is_not_accepted_is_for_the_instructor(tmp_path):
    answer = answer_among(tmp_path, {"a.py": solution("lab3")}, language="cuda")
    assert (answer.versions, answer.doubt) == ((), "a.py: it is in PyCUDA, and lab3 is set in CUDA C++")


def test_a_lab_without_the_assignments_language_is_answered_in_its_own(tmp_path):
    assert answer_among(tmp_path, {"a.py": solution("lab9")}, "lab9", "cuda").versions


def test_a_solve_with_no_header_is_not_taken_for_a_kernels_source(tmp_path):
    assert "// cudalab exercise" in answer_among(tmp_path, {"a.cu": RIGHT.partition(b"\n")[2]}).doubt


@pytest.mark.slow
def test_a_class_is_graded_in_either_language(tmp_path):
    files = {
        "Right/a.cu": RIGHT,
        "Python/a.py": solution("lab3"),
        "Starter/a.cu": STARTER,
        "Typo/a.cu": RIGHT + b"int x = ;",
        "Library/a.cu": RIGHT + b"#include <vector>\nstd::vector<int> unused(3);\n",
        "Header/a.cu": RIGHT + b'#include "mine.cuh"\n',
        "Header/mine.cuh": b"int mine;",
        "Lost/a.cu": RIGHT + b'#include "lost.cuh"\n',
    }
    marks = grade(write_tree(tmp_path / "class", files), tmp_path / "grades", "--labs", "3", timeout=900)
    assert {name: each["lab3"]["status"] for name, each in marks.items()} == {
        **dict.fromkeys(("Right", "Python", "Library", "Header"), "passed"),
        **dict.fromkeys(("Starter", "Typo"), "failed"),
        "Lost": "set-aside",
    }
    (finding,) = marks["Starter"]["lab3"]["findings"]
    assert finding["rule"] == "unrecorded-event"
    assert b"cudaStreamWaitEvent" in STARTER.splitlines()[finding["line"] - 1]


@pytest.mark.slow
def test_an_assignment_in_cpp_is_written_checked_and_handed_in(tmp_path):
    (tmp_path / "set.toml").write_text('format = 1\nlanguage = "cuda"\n[labs]\nlab3 = 10\nlab9 = 5\n')
    refused = cudalab("init", "work", "--assignment", "set.toml", "--lang", "pycuda", cwd=tmp_path)
    assert refused.returncode == 2 and "Leave out --lang" in refused.stderr
    assert cudalab("init", "work", "--assignment", "set.toml", cwd=tmp_path).returncode == 0
    work = tmp_path / "work"
    first, second = sorted(work.glob("0*"))
    assert (first.read_bytes(), second.read_bytes()) == (STARTER, starter("lab9"))
    first.write_bytes(RIGHT)
    assert cudalab("check", "lab3", "--backend", "sim", cwd=work).returncode == 0
    assert "earns 10 of 15" in cudalab("submit", cwd=work, timeout=300).stdout
    assert zipfile.ZipFile(work / "submission.zip").namelist() == [first.name, second.name]
