"""The labs in PyTorch, on a machine that can only replay them. test_labs.py has what holds of every lab."""

import gzip
import re

import pytest
from report_samples import Sketch
from running import cudalab

from cudalab.catalog import all_labs, find_lab, lab_teaching, labs_in_language
from cudalab.diagnose.wording import Words
from cudalab.model.warm_up import warm_up_calls
from cudalab.report import summary
from cudalab.report.lesson import lesson_markdown
from cudalab.report.timeline import lay_out
from cudalab.runner.labs import LabRunner

PORTS = labs_in_language("torch", all_labs())
VARIANTS = [variant for lab in PORTS for variant in lab.variants.values()]
every_port = pytest.mark.parametrize("lab", PORTS, ids=lambda lab: lab.id)
every_variant = pytest.mark.parametrize("variant", VARIANTS, ids=lambda each: f"{each.lab.id}-{each.name}")
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


def replay(lab, variant):
    return LabRunner("replay").run(find_lab(lab, "torch").variant(variant))


def test_with_no_gpu_a_run_shows_the_recordings_and_says_so():
    done = cudalab("run", "lab13", "--lang", "torch", env=NO_GPU)
    assert done.returncode == 0
    assert "[recording of NVIDIA" in done.stdout and "batch.record_stream(" in done.stdout


def test_the_simulator_refuses_and_points_to_the_recordings():
    done = cudalab("run", "lab13", "--lang", "torch", "--backend", "sim")
    assert done.returncode == 3 and "Traceback" not in done.stderr
    assert "doesn't run PyTorch" in done.stderr and "--backend replay" in done.stderr


@every_variant
def test_a_recording_is_small_and_holds_no_folder_and_no_source_but_its_program(variant):
    trace = LabRunner("replay").run(variant).trace
    assert trace.dialect == "torch" and len(trace.operations) < 300
    assert list(trace.sources) == [variant.program.name]
    text = gzip.decompress(variant.recording.read_bytes()).decode()
    assert not re.search(r"(?<![\w/:.-])/\w+/", text)
    quoted = [line.strip(" ^~") for line in trace.stderr.splitlines() if line.startswith("    ")]
    assert all(line in trace.sources[variant.program.name].text for line in quoted)


@every_variant
def test_the_timeline_begins_after_the_warm_up(variant):
    result = LabRunner("replay").run(variant)
    trace = result.trace
    last = trace.calls[warm_up_calls(trace) - 1]
    lines = variant.program.read_text().splitlines()
    assert trace.sites[last.site].line == lines.index("torch.cuda.synchronize()") + 1
    assert lay_out(trace, result.findings).zero >= last.end


@every_port
def test_a_broken_program_has_only_the_findings_that_its_lab_declares(lab):
    result = replay(lab.id, "broken")
    assert [finding.rule for finding in result.findings] == list(result.variant.declared.findings)
    assert lab_teaching(result.findings[0].rule, result.findings[0].topic) is lab.original
    assert replay(lab.id, "fixed").blind_spots == []


@pytest.mark.parametrize(
    ("lab", "printed"),
    [
        ("lab3", "[0, 2, 4, 6]"),
        ("lab8", "[10, 10, 10, 10]"),
        ("lab9", "[100, 103, 103, 103]"),
        ("lab13", "[301, 301, 301, 301]"),
    ],
)
def test_a_race_came_out_as_its_lesson_says(lab, printed):
    assert printed in replay(lab, "broken").trace.stdout


@pytest.mark.parametrize(("variant", "code"), [("broken", "right ="), ("launch-blocking", "F.cross_entropy")])
def test_the_failed_assert_was_raised_where_its_lesson_says(variant, code):
    trace = replay("lab14", variant).trace
    assert code in trace.ending.site.text and "`t >= 0 && t < n_classes`" in trace.stderr


@pytest.mark.parametrize("lab", ["lab4", "lab5"])
def test_overlap_pays_once_the_import_and_the_warm_up_are_left_out(lab):
    comparison = summary.comparison_of([replay(lab, "broken"), replay(lab, "fixed")])
    assert float(re.match(r"fixed ran (\S+)× as fast", comparison)[1]) >= 1.4


@every_port
def test_a_lesson_shows_pytorch_throughout_and_answers_each_wrong_choice(lab):
    lesson = lesson_markdown(lab).partition("## Elsewhere")[0]
    assert "import torch" in lesson and "[recording of NVIDIA" in lesson
    assert not re.search(r"PyCUDA|pycuda|memcpy_|wait_for_event|Context\.", lesson)
    prediction = lab.manifest.prediction
    assert len(prediction.why_not) == len(prediction.choices) - 1


def test_the_events_that_wait_stream_makes_in_a_loop_share_one_note():
    lesson = lesson_markdown(find_lab("lab13", "torch"))
    assert len(re.findall(r"└ wait for event \d+", lesson)) == 2


@pytest.mark.parametrize(
    ("code", "step"),
    [
        ("(x + 10).to('cpu', non_blocking=True)", "to(…)"),
        ("model(batch).to('cpu', non_blocking=True)", "to(…)"),
        ("outputs[k].copy_(y, non_blocking=True)", "outputs[k].copy_"),
        ("(first_of_the_terms + second_of_them)[0]", "(first_of_the_terms"),
    ],
)
def test_a_long_call_is_cut_down_to_what_it_calls(code, step):
    sketch = Sketch("default")
    call = sketch.call("copy", code, 0, 1)
    assert Words(sketch.end(1)).what(call).startswith(step)
