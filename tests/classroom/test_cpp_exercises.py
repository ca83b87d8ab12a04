"""What <cudalab/exercise.h> and <cudalab/kit.h> do, and the files between them and the check."""

import numpy as np
import pytest

from cudalab.catalog import find_lab
from cudalab.classroom.arrays import read_plain, write_plain
from cudalab.classroom.check import check_file
from cudalab.classroom.files import exercise_in
from cudalab.errors import BadInput
from cudalab.runner.labs import LabRunner

HEAD = "// cudalab exercise: lab3\n#include <cudalab/exercise.h>\n"
SOLVE = "void solve(kit::Inputs inputs, kit::Answer answer) {\n%s\n}\n"


def test_only_a_call_that_returned_has_an_answer(tmp_path):
    values = np.arange(6.0).reshape(2, 3).T
    write_plain(path := tmp_path / "file", {"0/a": values, "": np.zeros(0, np.uint8), "1/a": values})
    assert {name: each.tolist() for name, each in read_plain(path, 1000).items()} == {
        "0/a": [0, 3, 1, 4, 2, 5]
    }
    assert read_plain(path, 100) == {}
    content = path.read_bytes()
    for damaged in (
        content[:120],
        content.replace(b"f8", b"O8"),
        content.replace(b"f8", b"f3"),
        b"\xff" * 500,
    ):
        path.write_bytes(damaged)
        assert read_plain(path, 1000) == {}


def test_an_input_that_cpp_cannot_take_is_named(tmp_path):
    with pytest.raises(BadInput, match="'words'"):
        write_plain(tmp_path / "file", {"words": np.array(["a"])})


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize(
    ("body", "outcome", "reason"),
    [
        ('kit::expect(1 > 2, "not so");', "wrong", "not so"),
        ("", "wrong", "solve never gave an answer"),
        ('inputs.get<int>("trakcs");', "error", 'no input called "trakcs"'),
        ('inputs.get<float>("tracks");', "error", "holds `int`, and was asked for as `float`"),
        ('answer.set(inputs.get<int>("tracks").data, 3);', "wrong", "has the shape (3,)"),
        ('answer.set("song", 1.5);', "wrong", "should have no name"),
        ('answer.set(inputs.get<int>("tracks").data, 64); exit(0);', "wrong", "never gave an answer"),
        ("int x = ;", "error", "expected expression"),
    ],
)
def test_a_slip_is_named(tmp_path, backend, body, outcome, reason):
    (path := tmp_path / "attempt.cu").write_text(HEAD + SOLVE % body)
    result = check_file(exercise_in(path), path, LabRunner(backend))
    assert result.outcome == outcome
    assert reason.removeprefix("expected " * (backend == "gpu")) in result.reason
    assert "expect" not in body or result.trace.ending.site.line == 4


@pytest.mark.slow
def test_work_that_solve_left_running_ends_at_exit(backend):
    exercise = find_lab("8", "cuda").exercise
    result = check_file(exercise, exercise.starter, LabRunner(backend))
    (wait,) = (call for call in result.trace.calls if call.cause == "exit")
    assert (result.outcome, wait.action, wait.site) == ("wrong", "sync", None)
    assert all(operation.end is not None for operation in result.trace.operations)
    assert not any("exited before" in note for note in result.trace.blind_spots)


def test_a_file_in_a_language_that_the_lab_lacks_is_refused(tmp_path):
    (path := tmp_path / "attempt.cu").write_text(HEAD.replace("lab3", "lab9"))
    with pytest.raises(BadInput, match="lab9 has no exercise in CUDA C"):
        exercise_in(path)


def test_host_work_has_its_name_line_and_length():
    trace = LabRunner("replay").run(find_lab("4", "cuda").variant("broken")).trace
    work = next(call for call in trace.calls if call.action == "work")
    assert f'host_work("{work.name}"' in trace.sites[work.site].text
    assert f"{round((work.end - work.start) / 1e6)})" in trace.sites[work.site].text
