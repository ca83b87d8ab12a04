"""A warm-up is left out of the picture and of a lab's time, unless something of interest is in it."""

from pathlib import Path

import pytest
from report_samples import MS, US, Sketch

from cudalab.diagnose import diagnose
from cudalab.diagnose.finding import Finding
from cudalab.model.file import load_runs
from cudalab.model.warm_up import warm_up_calls
from cudalab.report.timeline import lay_out

RECORDINGS = Path(__file__).parents[1] / "cases" / "recordings"


def warmed_up(*, first_ms=0.01, loads=True, then_ms=50):
    sketch = Sketch("default")
    sketch.queue("kernel", "zeros", 0, at=0, start=US, end=round(first_ms * MS))
    sketch.call("load" if loads else "other", "x + 1", 100 * MS, 200 * MS)
    sketch.queue("kernel", "add", 0, at=200 * MS, start=200 * MS, end=200 * MS + US)
    sketch.call("sync", "synchronize()", 201 * MS, 202 * MS, function="cuCtxSynchronize")
    sketch.queue("kernel", "model", 0, at=300 * MS, start=300 * MS, end=round((300 + then_ms) * MS))
    return sketch.end(400 * MS)


def test_the_timeline_begins_after_it():
    assert warm_up_calls(warmed_up()) == 4
    assert lay_out(warmed_up()).zero == 300 * MS


@pytest.mark.parametrize("unlike", [{"first_ms": 20}, {"loads": False}, {"then_ms": 0.01}], ids=str)
def test_real_work_a_stretch_that_loads_nothing_and_a_run_with_no_more_to_it_are_no_warm_up(unlike):
    assert warm_up_calls(warmed_up(**unlike)) == 0


def test_it_is_drawn_if_a_finding_points_into_it():
    finding = Finding(rule="stream-race", severity="error", message="", fix="", site=None, operations=(1,))
    assert lay_out(warmed_up(), [finding]).zero <= 200 * MS


def test_a_slow_one_does_not_hide_an_idle_gpu():
    trace = load_runs(RECORDINGS / "torch_item_in_loop.py.json.gz")[0].trace
    # As if the first load had taken ten seconds.
    for each in (*trace.calls[5:], *trace.operations[1:]):
        each.start, each.end = each.start + 10_000 * MS, each.end + 10_000 * MS
    trace.ending.time += 10_000 * MS
    assert [finding.rule for finding in diagnose(trace)] == ["idle-gpu"]
