"""Students' answers, right and wrong, get the verdict that their label gives them."""

import os
import re
from pathlib import Path

import pytest
from answers import edited_answers
from msgspec.structs import replace
from running import cudalab, cudalab_json

from cudalab.catalog import find_lab
from cudalab.catalog.lab import Exercise
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.check import check_file
from cudalab.classroom.files import exercise_in
from cudalab.classroom.grading.marking import mark_file
from cudalab.errors import CannotRun
from cudalab.runner.labs import LabRunner

ANSWERS = Path(__file__).with_name("answers")
WRONG = {
    "lab10_wait_after_the_kernel": "held back|stream-race",
    "lab18_fits_one_card": "on a much smaller GPU",
    "lab3_part_on_the_host": "doesn't depend on what turn_up does",
    "lab5_sleep_for_a_wait": "held back|host-race",
    "lab7_time_from_a_formula": "was not measured",
    "lab8_free_for_a_wait": "incidental-order",
    "lab8_half_on_the_host": "only 1 of the 2 launches of multiply",
    "lab8_waits_for_one_stream": "held back|host-race",
}
EDITS = {str(answer): answer for answer in edited_answers()}


def check(path, runner=None, exercise=None, **options):
    return check_file(exercise or exercise_in(path), path, runner or LabRunner("sim"), **options)


def written(tmp_path, text):
    suffix = EDITS[text].exercise.starter.suffix if text in EDITS else ".py"
    (path := tmp_path / f"attempt{suffix}").write_text(EDITS[text].text() if text in EDITS else text)
    return path


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("path", sorted(ANSWERS.glob("right/*.py")), ids=lambda path: path.stem)
def test_a_right_answer_passes(path, backend):
    assert check(path, LabRunner(backend)).surprises == ()


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("path", sorted(ANSWERS.glob("wrong/*.py")), ids=lambda path: path.stem)
def test_a_wrong_answer_is_told_why(path, backend):
    if "smaller GPU" in WRONG[path.stem]:
        pytest.importorskip("ziglang", reason="the smaller GPU is simulated")
    assert re.search(WRONG[path.stem], " ".join(check(path, LabRunner(backend)).surprises))


@pytest.mark.sampled(one_in=17)
@pytest.mark.parametrize("name", list(EDITS)[:: 1 if os.environ.get("CUDALAB_ALL_ANSWERS") else 8])
def test_an_edited_answer_is_judged_as_labelled(name, tmp_path):
    answer, result = EDITS[name], check(written(tmp_path, name))
    assert result.passed == answer.right, result.surprises
    assert answer.right or re.search(answer.says, " ".join(result.surprises))


def test_every_edit_still_applies():
    for answer in EDITS.values():
        if (text := answer.text()).startswith("#"):
            compile(text, str(answer), "exec")
        assert answer.right == (answer.says is None), answer


@pytest.mark.slow
def test_the_run_that_failed_is_the_one_shown():
    result = check(ANSWERS / "wrong/lab18_fits_one_card.py")
    assert (result.outcome, result.trace.device.name) == ("hang", "simulated small GPU")
    assert result.trace.schedule is None
    assert [finding.topic for finding in result.findings] == ["residency"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("lab3: the host polls the events", "partial"),
        ("lab3: turns one track up on the host", "failed"),
        ("lab7: reads a timer, and reports a formula", "failed"),
        ("lab17: sleeps in place of the last wait", "failed"),
    ],
)
def test_partial_credit_is_for_right_values_from_all_the_work(tmp_path, name, status):
    lab = EDITS[name].lab
    assignment = Assignment(format=1, labs={lab: 10}, partial_credit=0.5)
    assert mark_file(assignment, lab, written(tmp_path, name), LabRunner("sim"))[0].status == status


@pytest.mark.slow
def test_a_given_timeout_is_kept():
    assert check(ANSWERS / "right/lab7_mean_of_twenty.py", timeout=1).outcome == "hang"


def with_listed_kernels(lab):
    """As a lab that was written for 0.1.0 has it."""
    exercise = find_lab(lab).exercise
    declared = exercise.declared
    return Exercise(exercise.lab, replace(declared, computes=tuple(declared.computes), times={}))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("lab17: sleeps in place of the last wait", "held back"),
        ("lab1: posts the gain that it saw printed", "with other inputs"),
        ("lab1: multiplies on the host, and posts 1", "doesn't depend on"),
    ],
)
def test_a_lab_with_none_of_the_newer_keys_gets_the_later_runs(tmp_path, name, words):
    result = check(written(tmp_path, name), exercise=with_listed_kernels(EDITS[name].lab))
    assert words in " ".join(result.surprises)


class StandInForGpu(LabRunner):
    """Its own runs claim to be a GPU's, and its simulator refuses the runs that `refuses` picks."""

    def __init__(self, refuses):
        super().__init__("sim")
        self._refuses = refuses

    def trace(self, *arguments, sim=None, **options):
        if sim and self._refuses(sim):
            raise CannotRun("The simulator lacks textures.")
        trace = super().trace(*arguments, sim=sim, **options)
        return trace if sim else replace(trace, backend="gpu")


@pytest.mark.slow
@pytest.mark.parametrize("refuses", [lambda sim: True, lambda sim: sim.schedule], ids=["all", "schedules"])
def test_what_the_simulator_refuses_fails_no_answer_on_a_gpu(refuses):
    result = check(find_lab("lab8").exercise.solution, StandInForGpu(refuses))
    assert result.passed
    assert "lacks textures" in result.trace.blind_spots[-1]
    assert not check(ANSWERS / "wrong/lab8_half_on_the_host.py", StandInForGpu(refuses)).passed


@pytest.mark.slow
def test_a_check_on_a_gpu_simulates_the_late_schedule(tmp_path):
    result = check(
        written(tmp_path, "lab17: sleeps in place of the last wait"), StandInForGpu(lambda sim: False)
    )
    assert not result.passed
    assert (result.trace.backend, bool(result.trace.schedule)) == ("sim", True)


def test_check_shows_what_was_printed(tmp_path):
    text = find_lab("lab8").exercise.starter.read_text() + "print('[bold]days', 256)"
    assert "printed: [bold]days 256" in cudalab("check", written(tmp_path, text), "--backend", "sim").stdout


def test_trace_calls_solve():
    code, report = cudalab_json("trace", find_lab("lab8").exercise.starter, "--backend", "sim")
    (run,) = report["runs"]
    assert (code, run["findings"][0]["rule"]) == (1, "host-race")
    assert run["stdout"].startswith("solve returned: [")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lab", "more", "stdout"),
    [("lab8", "if __name__ == '__main__': solve(7)", "7\n"), ("lab8", "solve(7)", "7\n"), ("lab999", "", "")],
)
def test_trace_leaves_other_files_to_themselves(tmp_path, lab, more, stdout):
    path = written(tmp_path, f"# cudalab exercise: {lab}\ndef solve(inputs): print(inputs)\n{more}")
    assert cudalab_json("trace", path, "--backend", "sim")[1]["runs"][0]["stdout"] == stdout
