"""What the lessons say about a GPU, where no variant shows it. Each program asserts its own claim."""

import importlib.util
from pathlib import Path

import pytest

from cudalab.runner.judge import judge
from cudalab.runner.labs import LabRunner

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


@pytest.mark.gpu
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_claim(program):
    hangs = program.stem.endswith("_hangs")
    if program.stem.startswith("torch_"):
        if not importlib.util.find_spec("torch"):
            pytest.skip("needs torch")
        result = judge(LabRunner("gpu").trace(program, 30, {}, language="torch"))
    else:
        result = judge(LabRunner("gpu").trace(program, 0.6 if hangs else 3, {}))
    print(result.trace.stdout)
    assert result.outcome == ("hang" if hangs else "ok"), result.trace.stderr
