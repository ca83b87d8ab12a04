"""The measures behind goals, on traces whose times are given. Those are in microseconds."""

import typing

import pytest
from made_traces import TraceMaker
from msgspec.structs import replace

from cudalab.catalog.manifest import Goal
from cudalab.runner.goals import MEASURES


def score(measure, *work):
    """Each is a stream, "kernel" or a direction, a call's time, a start and an end."""
    maker = TraceMaker()
    for stream, what, called, start, end in work:
        op = maker.launch(stream) if what == "kernel" else maker.copy()
        op.stream, op.direction = stream, None if what == "kernel" else what
        op.start, op.end = start * 1000, end * 1000
        call = maker.trace.calls[op.call]
        call.start, call.end = called * 1000, (called + 1) * 1000
    maker.trace.ending.time = 1_000_000
    return MEASURES[measure].of(maker.trace)


def test_lab_toml_can_name_every_measure():
    assert set(typing.get_args(Goal.__annotations__["measure"])) == {*MEASURES, "ideal-time"}


@pytest.mark.parametrize("measure", MEASURES)
def test_a_run_with_no_work_scores_nothing(measure):
    assert score(measure) == 0


@pytest.mark.parametrize(("copy", "kernel"), [(5, 20), (10, 20), (20, 20), (40, 20)])
def test_a_pipeline_scores_the_same_at_any_speed_of_copying(copy, kernel):
    beat = max(copy, kernel)
    stages = [("upload", copy), ("kernel", kernel), ("download", copy)]
    work = [
        (k, what, 3 * k + stage, (k + stage) * beat, (k + stage) * beat + length)
        for k in range(10)
        for stage, (what, length) in enumerate(stages)
    ]
    assert score("copies-overlapped", *work) == pytest.approx(0.9)


def test_copies_that_overlap_only_each_other_or_stay_on_the_device_count_for_nothing():
    copies = (1, "upload", 0, 5, 50), (2, "download", 1, 5, 50), (2, "within", 2, 50, 90)
    assert score("copies-overlapped", *copies, (1, "kernel", 3, 50, 90)) == 0


def test_a_kernel_that_only_another_process_kept_waiting_still_hides_a_copy():
    first, second, late = (1, "upload", 0, 2, 10), (2, "upload", 3, 10, 18), (1, "kernel", 1, 40, 60)
    assert score("copies-overlapped", first, late, second) == 0.5


@pytest.mark.parametrize(("copies", "kernel"), [(1, 1), (0, 1), (1, 0)])
def test_a_kernel_that_waits_for_a_copy_does_not_hide_it(copies, kernel):
    assert score("copies-overlapped", (copies, "upload", 0, 2, 40), (kernel, "kernel", 1, 40, 60)) == 0


def test_a_call_that_queues_many_kernels_saves_their_launches():
    maker = TraceMaker()
    first = maker.launch(0)
    assert MEASURES["launches-saved"].of(maker.trace) == 0
    maker.trace.operations += [replace(first, id=number) for number in range(1, 10)]
    assert MEASURES["launches-saved"].of(maker.trace) == 0.9
    for _ in range(10):
        maker.call("launch", captured=True)
    assert MEASURES["launches-saved"].of(maker.trace) == 0


@pytest.mark.parametrize("start", [21, 90], ids=["starts as it is launched", "starts late"])
def test_overtaking_goes_by_when_the_later_kernel_ends(start):
    long = 1, "kernel", 0, 5, 220
    assert score("kernels-overtaking", long, (2, "kernel", 20, start, 100)) == pytest.approx(0.6)
    assert score("kernels-overtaking", long, (2, "kernel", 20, start, 230)) == 0


def test_a_stream_that_was_idle_is_not_there_to_be_overtaken():
    warm_up, long, urgent = (2, "kernel", 0, 2, 3), (1, "kernel", 5, 8, 120), (2, "kernel", 20, 25, 30)
    assert score("kernels-overtaking", warm_up, long, urgent) == pytest.approx(0.9)
