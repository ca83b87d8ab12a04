"""Following `fix:` mends the labs' broken variants, their starters, and the sample programs."""

import json
from pathlib import Path

import pytest
from following import follow

from cudalab.catalog import all_labs, find_lab
from cudalab.classroom.check import check_file
from cudalab.diagnose import diagnose
from cudalab.record.journal.job import Job
from cudalab.runner.execute import execute
from cudalab.runner.judge import judge
from cudalab.runner.labs import LabRunner
from cudalab.runner.saved import load_recording

CASES = Path(__file__).parents[1] / "cases"
# The rules whose advice is edits, in Python.
EDITED = {"stream-race", "host-race", "unrecorded-event", "unsynced-timer", "default-stream"}
PROGRAMS = [
    f"{lab.id} {name}"
    for lab in all_labs()
    for name, each in {**lab.variants, "starter": lab.exercise}.items()
    if lab.language == "pycuda" and lab.manifest.kind == "lab" and EDITED & set(each.declared.findings)
]
# What each prints once it is right.
OUTPUTS = {
    "pool_block_reused_early": "[10, 10, 10, 10]",
    "read_before_download_ends": "28",
    "record_before_work": "[14, 14, 14, 14]",
    "refill_pinned_source": "[1, 2, 3]",
    "sleep_hides_early_read": "28",
    "wait_before_record": "[14, 14, 14, 14]",
    "subtle/early_read_through_asarray": "7",
    "subtle/free_on_thread_without_context": "7",
    "subtle/lucky_stream_race": "[14 14 14 14]",
    "subtle/pageable_upload_then_nonblocking": "stale reads: 0",
    "subtle/sync_of_idle_stream": "7",
    "subtle/threads_share_staging": "[(1, 10), (2, 20), (3, 30)]",
}

_IN_CONTEXT = """
def in_context(function, *arguments):
    pycuda.autoinit.context.push()
    try:
        return function(*arguments)
    finally:
        cuda.Context.pop()
"""
# Advice that is only words, and a literal reading of it, where that isn't the lab's own fix.
READINGS = {
    "lab2 blocking-set": (
        "on a stream of its own, with the call's `_async` form",
        ("running.set(zero)", "control = cuda.Stream()\nrunning.set_async(zero, stream=control)"),
    ),
    "lab4 broken": (
        "queue all the batches before you wait",
        ("totals = {}", "totals, done = {}, []"),
        (
            "stream.synchronize()",
            "done.append(cuda.Event().record(stream))\nfor k in range(BATCHES):\n    done[k].synchronize()",
        ),
    ),
    "lab5 broken": (
        "the destination with `pagelocked_empty`",
        ("outputs = np.", "outputs = cuda.pagelocked_"),
    ),
    "lab5 starter": (
        "one for each result that you keep, all made before the work starts",
        (
            "snapshots = []",
            'snapshots = [cuda.pagelocked_empty(heat.size, np.int32) for _ in inputs["steps"]]',
        ),
        ('degrees in inputs["steps"]', 'degrees, snapshot in zip(inputs["steps"], snapshots)'),
        ("snapshots.append(heat.get_async(stream))", "heat.get_async(stream, ary=snapshot)"),
    ),
    "lab12 starter": (
        "Allocate before the work starts, a buffer for each stream",
        (
            "values, stream):\n    pinned = cuda.pagelocked_empty(values.shape, values.dtype)",
            "values, stream, pinned):",
        ),
        (
            "    streams =",
            "    staging = [cuda.pagelocked_empty_like(clip) for clip in clips]\n    streams =",
        ),
        ("clips[k], stream)", "clips[k], stream, staging[k])"),
    ),
    "lab13 no-pool": (
        "Allocate before the work starts, a buffer for each stream",
        ("def queue(", "buffers = {each: gpuarray.empty(N, np.int32) for each in streams}\ndef queue("),
        ("gpuarray.empty(N, np.int32, allocator=allocator)", "buffers[stream]"),
    ),
    "lab15 starter": (
        "`pycuda.autoinit.context.push()` before the thread's work, and `cuda.Context.pop()` in a `finally`",
        ("def solve", f"{_IN_CONTEXT}def solve"),
        ("map(square_row,", "map(lambda row: in_context(square_row, row),"),
    ),
    "lab16 starter": (
        "Call `get_function` for every kernel before `rescale` is launched",
        ("def solve", 'module.get_function("find_peak"), module.get_function("announce")\ndef solve'),
    ),
    "lab17 other-thread": (
        "`cuda.Context.synchronize()` between `print` on line 27 and the free",
        ("cleaner.submit(data.free)", "cuda.Context.synchronize(); cleaner.submit(data.free)"),
    ),
}


def run(program, path):
    """Judged as the lab's exercise, or as its fixed variant, is."""
    lab, runner = find_lab(program.split()[0]), LabRunner("sim")
    if program.endswith("starter"):
        return check_file(lab.exercise, path, runner)
    return judge(runner.trace(path, lab.manifest.timeout, {}), lab.variant("fixed"))


def path_of(program):
    lab, name = find_lab(program.split()[0]), program.split()[1]
    return lab.exercise.starter if name == "starter" else lab.variant(name).program


def mended(folder, program, *changes):
    """Makes the changes, then follows any edits. The lab's own check or goal must then be met."""
    source = path_of(program).read_text()
    for old, new in changes:
        assert old in source
        source = source.replace(old, new)
    path = folder / "program.py"
    path.write_text(source)
    result, fixes = follow(path, lambda: run(program, path))
    assert (result.outcome, result.surprises, result.findings) == ("ok", (), ()), (fixes, result.trace.stderr)
    return fixes


@pytest.mark.sampled(one_in=8)
@pytest.mark.parametrize("program", [*PROGRAMS, "lab17 broken", "lab17 starter"])
def test_the_edits_mend_a_lab(tmp_path, program):
    assert mended(tmp_path, program)


@pytest.mark.slow
@pytest.mark.parametrize("program", READINGS)
def test_the_words_mend_a_lab(tmp_path, program):
    words, *changes = READINGS[program]
    assert words in run(program, path_of(program)).findings[0].fix
    assert mended(tmp_path, program, *changes) == []


def test_a_grid_is_not_told_to_just_fit():
    (finding,) = diagnose(load_recording(find_lab("lab18").variant("broken")))
    assert "a second kernel" in finding.fix and "264" not in finding.fix


def test_waits_ahead_of_a_loop_are_moved(tmp_path):
    (fix,) = mended(tmp_path, "lab3 starter")
    assert fix.startswith("Move lines")


def test_a_stray_memset_is_mended_ahead_of_the_kernel(tmp_path):
    uploads, memset = mended(tmp_path, "lab10 starter", ("cuda.Stream()", "cuda.Stream(1)"))
    assert "wait_for_event" in uploads and "memset_d32_async(…, stream=stream)" in memset


@pytest.mark.sampled(one_in=6)
@pytest.mark.parametrize("name", OUTPUTS)
def test_the_edits_mend_a_case(tmp_path, name):
    path = tmp_path / "program.py"
    path.write_text((CASES / f"{name}.py").read_text())
    result, fixes = follow(path, lambda: judge(execute(Job(backend="sim", program=str(path), stall=0.6))))
    assert (result.outcome, result.findings, result.trace.stdout) == ("ok", (), OUTPUTS[name] + "\n")
    assert len(fixes) == 1


def test_every_case_with_a_race_is_among_them():
    racy = {
        str((file.parent / name).relative_to(CASES).as_posix())
        for file in CASES.rglob("expected.json")
        if file.parent.name not in ("cuda", "libraries")
        for name, expected in json.loads(file.read_text()).items()
        if {"stream-race", "host-race", "unrecorded-event"} & set(expected["rules"])
    }
    assert racy == set(OUTPUTS)
