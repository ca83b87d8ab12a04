"""What must hold of every bundled lab."""

import functools
import shutil

import pytest

from cudalab.catalog import all_labs, find_lab
from cudalab.catalog.lab import Lab
from cudalab.catalog.manifest import read_manifest
from cudalab.errors import CannotRun
from cudalab.model.edges import Edges
from cudalab.model.extents import overlap
from cudalab.runner.labs import LabRunner
from cudalab.runner.saved import load_recording

LABS = [each for lab in all_labs() for each in lab.in_every_language() if each.variants]
VARIANTS = [variant for lab in LABS for variant in lab.variants.values()]


def lab_id(lab):
    return f"{lab.id}-{lab.language}"


def variant_id(variant):
    return f"{lab_id(variant.lab)}-{variant.name}"


every_variant = pytest.mark.parametrize("variant", VARIANTS, ids=variant_id)
every_lab = pytest.mark.parametrize("lab", LABS, ids=lab_id)
HEADINGS = [
    "The symptom",
    "The program",
    "Predict",
    "What the timeline shows",
    "The rule",
    "The fix",
    "Elsewhere",
]


@functools.cache
def run(backend, variant):
    return LabRunner(backend).run(variant)


@every_variant
def test_its_recording_is_current_real_and_as_the_lab_says(variant):
    result = run("replay", variant)
    assert result.surprises == ()
    assert (
        result.trace.backend == "gpu" and "NVIDIA" in result.trace.device.name and result.trace.device.driver
    )


@pytest.mark.sampled(one_in=10)
@pytest.mark.parametrize("variant", [v for v in VARIANTS if v.lab.language != "torch"], ids=variant_id)
def test_the_simulation_agrees_with_the_recording(variant):
    real, simulated = run("replay", variant), run("sim", variant)
    assert (simulated.outcome, simulated.surprises) == (real.outcome, ())
    assert {each.rule for each in simulated.findings} == {each.rule for each in real.findings}
    # On a GPU a C++ program takes some 20 ms to start and end, and guarding large pinned buffers 10 more.
    assert time_taken(simulated.trace) == pytest.approx(time_taken(real.trace), rel=0.25, abs=35e6)
    assert queued(simulated.trace) == queued(real.trace)
    for ours, theirs in zip(compared(simulated.trace), compared(real.trace), strict=True):
        assert theirs.state in (ours.state, "unknown")
    ours, theirs = dependent_order(simulated.trace), dependent_order(real.trace)
    assert {pair: ours[pair] for pair in theirs} == theirs


def time_taken(trace):
    """Less pinning, which takes a GPU's host a time for each page, and the simulator none."""
    allocations = (call for call in trace.calls if call.function == "cuMemHostAlloc" and call.end)
    return trace.ending.running_time - sum(call.end - call.start for call in allocations)


def compared(trace):
    """Less the records and waits that stand for a graph's edges, which each backend makes up its own way."""
    graphs = {call.id for call in trace.calls if call.function == "cuGraphLaunch"}
    return [op for op in trace.operations if op.call not in graphs or op.kind not in ("record", "wait")]


def places(trace):
    return {op.id: place for place, op in enumerate(compared(trace))}


def queued(trace):
    place = places(trace)
    return [
        (op.kind, op.name, trace.streams[op.stream].name, place.get(op.awaited)) for op in compared(trace)
    ]


def dependent_order(trace):
    """Whether the earlier-issued ended first, for pairs that stream order ties or that share a buffer."""
    pairs = {(each, op) for op, before in enumerate(Edges(trace).after) for each in before}
    last_on = {}
    for op in trace.operations:
        for access in op.accesses:
            streams = last_on.setdefault(trace.buffers[access.buffer].block, {})
            pairs |= {(other.id, op.id) for other in streams.values() if conflict(trace, other, op)}
            streams[op.stream] = op
    ends, place = {op.id: op.end for op in compared(trace) if op.end is not None}, places(trace)
    # The GPU's clock and the host's, which times callbacks, agree to within microseconds.
    return {(place[a], place[b]): ends[a] <= ends[b] + 20_000 for a, b in pairs if a in ends and b in ends}


def conflict(trace, first, second):
    return any(
        trace.buffers[a.buffer].block == trace.buffers[b.buffer].block
        and (a.writes or b.writes)
        and a.kind == b.kind == "plain"
        and overlap(a.extents, b.extents)
        for a in first.accesses
        for b in second.accesses
    )


@every_lab
def test_a_fixed_variant_is_quiet(lab):
    assert run("replay", lab.variant("fixed")).findings == ()


@every_lab
def test_its_lesson_has_the_shape_and_covers_each_variant(lab):
    places = [lab.lesson.index(f"## {heading}\n") for heading in HEADINGS]
    assert places == sorted(places)
    assert "https://docs.nvidia.com/" in lab.lesson
    assert all(name in lab.lesson for name in lab.variants.keys() - {"broken", "fixed"})
    assert lab.manifest.prediction and (lab.language == "torch" or len(lab.exercise.declared.hints) == 3)


@every_lab
def test_its_prediction_says_why_each_wrong_choice_is_wrong(lab):
    asked = lab.manifest.prediction
    wrong = {str(number) for number in range(1, len(asked.choices) + 1) if number != asked.answer}
    assert {number for number, why in asked.why_not.items() if why.endswith(".")} == wrong
    assert len({asked.because, *asked.why_not.values()}) == len(asked.choices)


@pytest.mark.parametrize("lab", ["lab4", "lab5"])
def test_overlap_pays_on_the_real_gpu(lab):
    broken, fixed = (load_recording(find_lab(lab).variant(name)).ending for name in ("broken", "fixed"))
    assert fixed.running_time <= 0.7 * broken.running_time


@pytest.mark.parametrize(
    "spelling", ["lab3", "Lab03", "3", "03", "LAB 3", "unrecorded-event", "Unrecorded_Event"]
)
def test_spellings_of_a_lab(spelling):
    assert find_lab(spelling).id == "lab3"


@pytest.fixture
def copied(tmp_path):
    folder = shutil.copytree(find_lab("3").folder, tmp_path / "été lab")
    return lambda: Lab(folder, read_manifest(folder / "lab.toml"))


def test_an_edit_outdates_the_recording_but_line_endings_do_not(copied):
    program = copied().variant("fixed").program
    for path in (program, program.with_name("lab.toml")):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_recording(copied().variant("fixed")).recording
    program.with_name("timed.cu").write_text("// another kernel")
    with pytest.raises(CannotRun, match="has changed since it was recorded"):
        load_recording(copied().variant("fixed"))


def test_the_outcome_comes_from_the_run_and_not_from_the_name(copied):
    broken, fixed = copied().variant("broken"), copied().variant("fixed")
    fixed.program.write_bytes(broken.program.read_bytes())
    result = LabRunner("sim").run(fixed)
    assert (result.outcome, result.passed) == ("wrong", False)
