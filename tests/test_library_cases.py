"""Programs in PyTorch, CuPy, Numba, JAX and C++: on a GPU, from its traces, and for C++ in the simulator.

In each expected.json, outcomes and output were measured untraced; rules, lines and words are model-labelled.
"""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from following import follow
from report_samples import shown

from cudalab.catalog import lab_teaching
from cudalab.cpp.build import may_need_libcxx
from cudalab.errors import CannotRun
from cudalab.model.file import load_runs, save_runs
from cudalab.report.export import to_html_fragment
from cudalab.report.text import run_report
from cudalab.runner.judge import judge
from cudalab.runner.scripts import trace_script

CASES = Path(__file__).with_name("cases")
EXPECTED = {
    CASES / folder / f"{name}{suffix}": expected
    for folder, suffix in (("libraries", ".py"), ("cuda", ".cu"))
    for name, expected in json.loads((CASES / folder / "expected.json").read_text()).items()
}
REAL = sorted((CASES / "real").glob("*.py"))
CPP = [program for program in EXPECTED if program.suffix == ".cu"]
# Beside each is its output on a GPU, untraced.
RUNTIME = [output.with_suffix(".cu") for output in sorted((CASES / "runtime").glob("*.txt"))]
# What each prints once it is mended.
MENDED = {
    "torch_side_stream_no_wait": "[6.0, 6.0, 6.0, 6.0]",
    "torch_download_read_early": "the early read was right: True",
    "cupy_wait_unrecorded_event": "[10.0, 10.0, 10.0, 10.0]",
    "cupy_side_stream_no_wait": "done",
    "numba_two_streams_one_array": "done",
}


def marked_if_slow(program):
    """The first that needs libc++ builds it."""
    return pytest.param(program, marks=[pytest.mark.slow] * may_need_libcxx(program))


@pytest.fixture
def no_compilers(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))


def recording_of(program, folder=CASES / "recordings"):
    return Path(folder, f"{program.name}.json.gz")


def traced(program, stall, keep=True):
    for library in re.findall(r"^(?:import|from) (\w+)", program.read_text(), re.MULTILINE):
        if not importlib.util.find_spec(library):
            pytest.skip(f"needs {library}")
    result = trace_script(str(program), backend="gpu", stall=stall)
    if keep and (folder := os.environ.get("CUDALAB_KEEP_TRACES")):
        save_runs(recording_of(program, folder), [result.saved()])
    return result


def recorded(program):
    (run,) = load_runs(recording_of(program))
    assert run.trace.backend == "gpu" and run.trace.sources[program.name].text == program.read_text()
    return judge(run.trace)


def check(result, expected):
    assert result.outcome == expected["outcome"], result.trace.stderr
    assert expected["stdout"] in (None, result.trace.stdout)
    severity = "warning" if expected["no_errors"] else "error"
    wanted = [
        next((f for f in result.findings if f.rule in either.split("|") and f.severity == severity), None)
        for either in expected["rules"]
    ]
    assert None not in wanted, result.findings
    assert len(result.findings) == len(wanted)
    for finding in wanted:
        lines = {site.line for site in (finding.site, *(step.site for step in finding.steps)) if site}
        assert expected.get("line") in (None, *lines)
        assert expected.get("mentions", "") in finding.message + finding.fix


@pytest.mark.gpu
@pytest.mark.parametrize("program", EXPECTED, ids=lambda path: path.name)
def test_a_case_on_a_gpu(program, tmp_path, monkeypatch):
    expected = EXPECTED[program]
    # Warnings and asserts print paths, which a kept trace would hold.
    monkeypatch.setenv("PYTHONWARNINGS", "ignore")
    program = Path(shutil.copy(program, tmp_path))
    check(traced(program, 0.6 if expected["outcome"] == "hang" else None), expected)


@pytest.mark.parametrize("program", EXPECTED, ids=lambda path: path.name)
def test_a_recorded_case(program):
    result = recorded(program)
    check(result, EXPECTED[program])
    assert all(finding.rule in to_html_fragment([result]) for finding in result.findings)


@pytest.mark.parametrize(
    ("program", "lab"),
    [
        ("libraries/torch_missing_record_stream.py", "lab13"),
        ("cuda/unchecked_launch.cu", "lab21"),
        ("cuda/free_async_too_early.cu", "lab22"),
        ("libraries/torch_item_during_capture.py", "lab23"),
        ("cuda/graph_misses_a_stream.cu", "lab23"),
    ],
)
def test_a_finding_points_at_its_lab(program, lab):
    (finding,) = recorded(CASES / program).findings
    assert lab_teaching(finding.rule, finding.topic).id == lab


def test_a_launch_of_a_graph_is_listed_with_the_length_of_all_its_work():
    report = shown(run_report([recorded(CASES / "cuda/graph_fork_join.cu")]))
    assert re.search(r"cudaGraphLaunch.* ran 37\.9 ms", report)


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("program", [*map(marked_if_slow, CPP)], ids=lambda path: path.name)
def test_a_case_in_the_simulator(program, no_compilers):
    if "<thrust/" in program.read_text():
        with pytest.raises(CannotRun, match="doesn't support the header <thrust/"):
            trace_script(str(program), backend="sim")
        return
    check(trace_script(str(program), backend="sim"), EXPECTED[program])


@pytest.mark.parametrize("program", [*map(marked_if_slow, RUNTIME)], ids=lambda path: path.name)
def test_the_runtime_prints_what_it_printed_on_a_gpu(program, backend):
    result = trace_script(str(program), backend=backend)
    assert (result.outcome, result.trace.stdout) == ("ok", program.with_suffix(".txt").read_text())
    assert not [finding for finding in result.findings if finding.racing]


@pytest.mark.gpu
@pytest.mark.parametrize("name", MENDED)
def test_the_edits_mend_a_case(tmp_path, name):
    program = Path(shutil.copy(CASES / "libraries" / f"{name}.py", tmp_path))
    result, fixes = follow(program, lambda: traced(program, None, keep=False))
    assert fixes and (result.outcome, result.findings, result.trace.stdout) == ("ok", (), MENDED[name] + "\n")


@pytest.mark.gpu
@pytest.mark.parametrize("program", REAL, ids=lambda path: path.name)
def test_a_real_program_has_no_error_and_the_output_that_it_has_untraced(program):
    result = traced(program, None)
    assert result.passed, (result.findings, result.trace.stderr)
    assert result.trace.stdout == subprocess.check_output([sys.executable, program], text=True)


# The others' traces hold source files of torchvision and transformers, which aren't ours to keep.
@pytest.mark.parametrize(
    "program", [each for each in REAL if recording_of(each).exists()], ids=lambda path: path.name
)
def test_a_recorded_real_program_has_no_race(program):
    result = recorded(program)
    assert result.passed and len(result.trace.operations) > 50
    assert not [finding for finding in result.findings if finding.racing]
