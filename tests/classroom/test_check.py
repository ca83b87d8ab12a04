"""A check can't be passed by luck, and any correct solution passes it."""

import threading
from pathlib import Path

import pytest
from answers import edited_answers

from cudalab.catalog import all_labs, find_lab
from cudalab.classroom.check import check_file, verify_tasks
from cudalab.classroom.files import exercise_in
from cudalab.errors import BadInput
from cudalab.runner.labs import LabRunner

PROGRAMS = Path(__file__).with_name("programs")
WITH_EXERCISES = [each for lab in all_labs() for each in lab.in_every_language() if each.exercise]


def programs(pattern):
    return pytest.mark.parametrize(
        "path", sorted(PROGRAMS.glob(pattern)), ids=lambda p: f"{p.parent.name}-{p.stem}"
    )


def check(path, lab=None, **options):
    return check_file(find_lab(lab).exercise if lab else exercise_in(path), path, LabRunner("sim"), **options)


def complaints(tmp_path, text, lab="lab8"):
    (path := tmp_path / "attempt.py").write_text(text)
    return " ".join(check(path, lab).surprises)


@pytest.mark.sampled(one_in=9)
@pytest.mark.parametrize("lab", WITH_EXERCISES, ids=lambda lab: f"{lab.id}-{lab.language}")
def test_the_starter_fails_for_its_reason_and_the_solution_passes(lab):
    *_, starter, solution = verify_tasks([lab], LabRunner("sim"), None)
    assert starter(interrupt=threading.Event()).surprises == ()
    assert solution(interrupt=threading.Event()).surprises == ()


def test_each_exercise_has_answers_of_its_own_both_right_and_wrong():
    own = [each for each in edited_answers() if not each.is_for_all]
    tried = {(each.exercise.lab, each.right) for each in own}
    assert {(lab, right) for lab in WITH_EXERCISES for right in (True, False)} - tried == set()


@pytest.mark.sampled(one_in=6)
@programs("*/pass_*.py")
def test_a_correct_solution_unlike_ours_passes(path):
    assert check(path, seed=7).surprises == ()


@pytest.mark.sampled(one_in=5)
@programs("*/fail_*.py")
def test_a_dodge_fails_and_is_told_why(path):
    assert path.read_text().splitlines()[1].removeprefix("# fails: ") in " ".join(check(path).surprises)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "must define solve"),
        ("print('passed  lab8')\ndef solve(inputs): print('all correct')", "must return"),
        ("raise SystemExit(0)", "never returned"),
        ("import os\ndef solve(inputs): os._exit(0)", "never returned"),
        ("def solve(inputs): return 'right'", "made of numbers"),
        ("def solve(inputs):\n    while True: pass", "watchdog"),
    ],
)
def test_no_work_is_no_pass(tmp_path, text, words):
    assert words in complaints(tmp_path, text)


def in_numpy(exercise):
    return f"\nimport runpy\nin_numpy = runpy.run_path({str(exercise.checker)!r})['expected']\n"


def test_an_answer_from_numpy_fails(tmp_path):
    assert "on the device" in complaints(tmp_path, in_numpy(find_lab("8").exercise) + "solve = in_numpy")


def test_an_answer_from_numpy_fails_beside_a_perfect_gpu_program(tmp_path):
    exercise = find_lab("8").exercise
    text = exercise.solution_text() + in_numpy(exercise)
    text += "on_gpu = solve\ndef solve(inputs):\n    on_gpu(inputs)\n    return in_numpy(inputs)"
    assert "doesn't depend on" in complaints(tmp_path, text)


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("role", ["starter", "solution"])
def test_a_file_as_people_save_it_checks_the_same(tmp_path, role):
    clean = getattr(find_lab("8").exercise, role)
    text = clean.read_text().replace("    ", "\t").replace("\n", "  # é\n", 1).replace("\n", "\r\n")
    (folder := tmp_path / "Mes Travaux é").mkdir()
    (path := folder / "Exercice N°8.PY").write_bytes(text.encode("utf-8-sig"))
    assert check(path).surprises == check(clean).surprises


def test_utf16_is_named(tmp_path):
    (path := tmp_path / "attempt.py").write_text("# cudalab exercise: lab8\n", encoding="utf-16")
    with pytest.raises(BadInput, match="UTF-8"):
        check(path)


def test_a_huge_file_is_refused(tmp_path):
    with pytest.raises(BadInput, match="over 1 MB"):
        complaints(tmp_path, "#" * 2_000_000)


@pytest.mark.parametrize(
    ("word", "typo", "error"),
    [("def solve", "de solve", "SyntaxError"), ("__global__ void", "__global__ viod", "CompileError")],
)
def test_a_typo_points_at_the_students_own_line(tmp_path, word, typo, error):
    text = find_lab("8").exercise.solution_text()
    (path := tmp_path / "attempt.py").write_text(text.replace(word, typo, 1))
    ending = check(path).trace.ending
    assert ending.message.startswith(error)
    assert (ending.site.file, ending.site.line) == ("attempt.py", text[: text.index(word)].count("\n") + 1)
