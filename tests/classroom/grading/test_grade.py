import csv
import json
import re
import shutil
import signal
import subprocess
import sys
import zipfile

import psutil
import pytest
from classes import (
    answer,
    check_cell,
    grade,
    marks_in,
    notebook_of,
    published,
    solution,
    solution_after,
    starter,
    write_tree,
    zip_of,
)
from running import COMMAND, cudalab, is_gone, wait_until

from cudalab.catalog import find_lab
from cudalab.classroom.workspace import all_exercises

ASSIGNMENT = b"format = 1\nseed = 5\npartial-credit = 0.25\n[labs]\nlab3 = 10\nlab5 = 6\n"
ON_THE_HOST = solution("lab3").replace(b"return song.get()", b"return inputs['gains'] @ inputs['tracks']")
CLASS = {
    "zoë_1_11_a.py": b"\xef\xbb\xbf" + solution("lab3").replace(b"\n", b"\r\n"),
    "zoë_1_12_b ñ.py": solution("lab5"),
    "idle_LATE_2_21_all.zip": zip_of({"a.py": starter("lab3"), "b.py": starter("lab5")}),
    "=1+1_3_31_a.py": answer("lab3", "fail_host_waits"),
    "lacks_4_41_a.py": solution_after("import pycuda.gl; pycuda.gl.init()"),
    "lacks_4_42_b.py": solution("lab5"),
    "<b>host_5_51_a.py": ON_THE_HOST.replace(
        b"    mix(song", b"    cuda.Context.synchronize()\n    mix(song"
    ),
    "raises_6_61_a.py": solution_after("raise ValueError('<script>' + repr(object()))"),
    "repeats_7_71_a.py": starter("lab3"),
    "stray.txt": b"",
}


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = write_tree(
        tmp_path_factory.mktemp("curso ñ"), {"all.zip": zip_of(CLASS), "assignment.toml": ASSIGNMENT}
    )
    grade("all.zip", folder / "grades", cwd=folder)
    return folder


def test_the_sheet(course):
    content = (course / "grades/grades.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbf")
    assert [row[:8] for row in csv.reader(content.decode("utf-8-sig").splitlines())] == [
        ["name", "id", "late", "lab3", "lab5", "total", "out of", "set aside"],
        ["<b>host", "5", "no", "0", "0", "0", "16", ""],
        ["'=1+1", "3", "no", "2.5", "0", "2.5", "16", ""],
        ["idle", "2", "yes", "0", "0", "0", "16", ""],
        ["lacks", "4", "no", "", "6", "", "16", "lab3"],
        ["raises", "6", "no", "0", "0", "0", "16", ""],
        ["repeats", "7", "no", "0", "0", "0", "16", ""],
        ["zoë", "1", "no", "10", "6", "16", "16", ""],
    ]


def test_the_results(course):
    results, marks = json.loads((course / "grades/results.json").read_bytes()), marks_in(course / "grades")
    assert (results["format"], results["unplaced"]) == (1, ["stray.txt"])
    mistakes = {(each["lab"], each["mistake"]): each["students"] for each in results["mistakes"]}
    assert mistakes["lab3", "unrecorded-event"] == 2
    assert list(mistakes.values()) == sorted(mistakes.values(), reverse=True)
    assert marks["idle"]["lab3"]["file"] == "idle_LATE_2_21_all.zip/a.py"
    assert marks["repeats"]["lab5"]["status"] == "missing"
    assert "The simulator doesn't support" in marks["lacks"]["lab3"]["reasons"][0]


def test_a_page_shows_what_is_behind_each_mark(course):
    page = (course / "grades/students/idle-2.html").read_text(encoding="utf-8")
    assert page.count('class="timeline"') == 2
    for text in ("error[unrecorded-event]", "mixer.wait_for_event(event)", "simulation", "handed in late"):
        assert text in page


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere any name will do for a file")
def test_a_locale_that_cant_spell_a_students_name_is_refused(course):
    done = cudalab("grade", cwd=course, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"})
    assert done.returncode == 2 and "Set PYTHONUTF8=1" in done.stderr


def test_a_students_text_stays_text(course):
    pages = b"".join(page for name, page in published(course / "grades").items() if name.endswith(".html"))
    assert b"&lt;script&gt;" in pages and b"&lt;b&gt;host" in pages
    assert b"<script>" not in pages and b"<b>host" not in pages


@pytest.mark.slow
def test_another_run_gives_the_same_bytes(course, tmp_path):
    grade("all.zip", tmp_path, "--jobs", 3, cwd=course)
    first, second = published(course / "grades"), published(tmp_path)
    # That one shows what the program printed, which holds an address.
    del first["students/raises-6.html"], second["students/raises-6.html"]
    assert first == second


def test_no_page_says_that_a_mark_short_of_a_pass_solves_the_exercise(course):
    for each in json.loads((course / "grades/results.json").read_bytes())["grades"]:
        page = (course / "grades" / each["page"]).read_text(encoding="utf-8")
        for mark in each["marks"]:
            assert mark["status"] == "passed" or f"solves {mark['lab']}" not in page


@pytest.mark.slow
@pytest.mark.parametrize("language", ["pycuda", "cuda"])
def test_every_exercise_is_judged_in_the_sandbox_as_its_lab_says(tmp_path, language):
    exercises = [each for each in all_exercises(language) if each.lab.language == language]
    labs = {each.lab.id: each.declared for each in exercises}
    files = {
        f"{path.stem}/{each.lab.id}{path.suffix}": path.read_bytes()
        for each in exercises
        for path in (each.solution, each.starter)
    }
    folder = write_tree(tmp_path / "class", files)
    marks = grade(folder, tmp_path / "grades", "--labs", ",".join(labs), timeout=900)
    for lab, declared in labs.items():
        assert marks["solution"][lab]["status"] == "passed"
        assert (marks["starter"][lab]["status"], marks["starter"][lab]["outcome"]) == (
            "failed",
            declared.outcome,
        )
        found = {each["rule"] for each in marks["starter"][lab]["findings"]}
        # Only a lab has rules of its own, which count even as warnings.
        assert found == set(declared.findings) or (find_lab(lab).manifest.kind != "lab" and not found)


SECOND_FILE = b"def wait(stream, event):\n    stream.wait_for_event(event)  # in the second file\n"
UNSURE = {
    "imports/x.py": solution_after("import not_on_the_grader"),
    "imports in a thread/x.py": solution_after(
        "import threading; threading.Thread(target=__import__, args=['not_on_the_grader']).start(); 1 / 0"
    ),
    "opens/x.py": solution_after("open('mix.cu')"),
    "opens/mix.cu": b"",
    "includes/x.py": solution("lab3").replace(b"__global__", b'\n#include "ours.cuh"\n__global__', 1),
    "reads a variable/x.py": solution_after("import os; os.environ['CUDA_PATH']"),
    "calls what is elsewhere/x.py": solution_after("import os; os.only_on_windows()"),
    "imports what is later/x.py": solution_after("from itertools import only_in_a_later_python"),
    "newer is UTF-16/x.py": starter("lab3") + b"# tried",
    "newer is UTF-16/x (1).py": solution("lab3").decode().encode("utf-16"),
}
SURE = {
    "no extension/answer": solution("lab3"),
    "notebook/hw.ipynb": notebook_of("%load_ext cudalab", check_cell(solution("lab3"))),
    "misspelt/x.py": solution_after("from pycuda import gpuaray"),
    "no such key/x.py": solution_after("{}['tracks']"),
    "syntax/x.py": solution("lab3") + b"def (",
    "two files/x.py": starter("lab3").replace(
        b"mixer.wait_for_event(event)", b"from lib import util; util.wait(mixer, event)"
    ),
    "two files/lib/util.py": SECOND_FILE,
}


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    grade(write_tree(folder / "class", UNSURE | SURE), folder / "grades", "--labs", 3)
    return folder / "grades"


@pytest.mark.slow
def test_a_mark_that_cant_be_sure_is_set_aside_and_one_that_can_is_not(awkward):
    points = {name: marks["lab3"]["points"] for name, marks in marks_in(awkward).items()}
    unsure = dict.fromkeys(name.partition("/")[0] for name in UNSURE)
    assert points == {
        **unsure,
        "no extension": 10,
        "notebook": 10,
        "misspelt": 0,
        "no such key": 0,
        "syntax": 0,
        "two files": 0,
    }
    assert "solves" not in (awkward / "students/syntax.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_syntax_from_a_later_python_never_earns_0(tmp_path):
    files = {
        "quotes/x.py": solution_after("print(f'{'-'.join('ab')}')"),
        "backslash/x.py": solution_after(r"""print(f"{'\n'.join('ab')}")"""),
        "except/x.py": solution_after("try: pass\nexcept KeyError, OSError: pass"),
    }
    marks = grade(write_tree(tmp_path / "class", files), tmp_path / "grades", "--labs", 3)
    for name, since in (("quotes", (3, 12)), ("backslash", (3, 12)), ("except", (3, 14))):
        assert marks[name]["lab3"]["points"] == (10 if sys.version_info >= since else None)


@pytest.mark.slow
def test_a_finding_in_a_second_file_is_shown_in_that_file(awkward):
    page = (awkward / "students/two-files.html").read_text(encoding="utf-8")
    assert re.search(r'<li [^>]*class="marked"[^>]*>[^\n]*?in the second file', page)
    assert "weren't graded" not in page


@pytest.mark.slow
def test_another_seed_grades_afresh(tmp_path):
    source = write_tree(tmp_path / "class", {"a/a.py": starter("lab3")})
    first, second = (grade(source, source / "grades", "--labs", 3, "--seed", seed) for seed in (1, 2))
    assert list(second) == ["a"]
    assert first["a"]["lab3"]["reasons"] != second["a"]["lab3"]["reasons"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_leaves_no_process_and_resumes(tmp_path, stop):
    source = write_tree(
        tmp_path / "class", {"a/a.py": solution("lab3"), "b/a.py": solution_after("while 1: pass")}
    )
    out = tmp_path / "grades"
    command = [*COMMAND, "grade", source, "--out", out, "--labs", "3", "--jobs", "2"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as grading:
        wait_until((out / ".progress/a.json").exists)
        helpers = psutil.Process(grading.pid).children(recursive=True)
        grading.send_signal(getattr(signal, stop))
    wait_until(lambda: all(map(is_gone, helpers)), seconds=8)
    # Only the ledger can now say what a earned.
    shutil.rmtree(source / "a")
    write_tree(source, {"b/a.py": solution("lab3")})
    assert [marks["lab3"]["points"] for marks in grade(source, out, "--labs", 3).values()] == [10, 10]


@pytest.mark.gpu
def test_grading_on_a_gpu(tmp_path):
    source = write_tree(tmp_path / "class", {"a/a.py": solution("lab2"), "b/a.py": starter("lab2")})
    marks = grade(source, tmp_path / "grades", "--labs", 2, "--backend", "gpu")
    assert [each["lab2"]["outcome"] for each in marks.values()] == ["ok", "hang"]


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ((), "There is no assignment.toml here"),
        (("--assignment", "later.toml"), "is for cudalab 99.0.0"),
        (("--assignment", "none.toml"), "none.toml"),
        (("--labs", "3", "--out", "class"), "the download itself"),
        (("--labs", "3", "--out", "later.toml/x"), "Can't write"),
        (("--labs", "3", "--column", "x"), "goes with --gradebook"),
        (("--labs", "3", "--sbatch", "time=5"), "goes with --slurm"),
    ],
)
def test_bad_usage(tmp_path, options, said):
    write_tree(tmp_path, {"class/a/a.py": b"", "later.toml": b'cudalab = "99.0.0"\n' + ASSIGNMENT})
    done = cudalab("grade", "class", *options, cwd=tmp_path)
    assert done.returncode == 2
    assert said in done.stderr


@pytest.mark.slow
def test_a_student_goes_from_init_to_the_grade_that_submit_foretold(tmp_path):
    write_tree(tmp_path, {"assignment.toml": ASSIGNMENT})
    assert cudalab("init", "work", "--assignment", "assignment.toml", cwd=tmp_path).returncode == 0
    three, five = sorted((tmp_path / "work").glob("*.py"))
    assert (three.name, five.name) == ("01_lab3_unrecorded_event.py", "02_lab5_blocked_host.py")
    helpers = {"helper.py": b"from lib import util", "lib/util.py": b"", "private/diary.py": b""}
    write_tree(three.parent, {three.name: solution_after("import helper"), **helpers})
    assert "earns 10 of 16" in cudalab("submit", "--out", "../class/me.zip", cwd=three.parent).stdout
    with zipfile.ZipFile(tmp_path / "class/me.zip") as archive:
        assert archive.namelist() == [three.name, five.name, "helper.py", "lib/util.py"]
    marks = grade("class", tmp_path / "grades", cwd=tmp_path)["me"]
    assert [mark["points"] for mark in marks.values()] == [10, 0]

    three.write_bytes(solution("lab3").partition(b"\n")[2])
    assert "must start with `# cudalab exercise: lab3`" in cudalab("submit", cwd=three.parent).stderr


@pytest.mark.slow
def test_submit_promises_nothing_for_what_works_only_in_the_workspace(tmp_path):
    write_tree(tmp_path, {"assignment.toml": b"format = 1\n[labs]\nlab3 = 10\n", "outside.py": b""})
    cudalab("init", "work", "--assignment", "assignment.toml", cwd=tmp_path)
    (three,) = (tmp_path / "work").glob("*.py")
    three.write_bytes(solution_after("import sys; sys.path.append(sys.path[0] + '/..'); import outside"))
    assert cudalab("check", 3, "--backend", "sim", cwd=three.parent).returncode == 0
    printed = cudalab("submit", cwd=three.parent).stdout
    assert (
        "No module named 'outside'" in printed and "earns 0 of 10" in printed and "leaves out lab3" in printed
    )
