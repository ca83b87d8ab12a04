"""The peak of a run's memory, and what its `solve` left running."""

import pytest
from made_traces import TraceMaker

from cudalab.classroom.resources import left_running, over_memory_limits, peak_bytes
from cudalab.model.trace import THREAD_END


def allocated(maker, size):
    return maker.call("alloc", "cuMemHostAlloc", buffer=maker.buffer(size)).buffer


def test_the_peak_is_of_what_solve_holds_at_once():
    maker = TraceMaker()
    maker.call("free", "cuMemFreeHost", buffer=allocated(maker, 9000))
    allocated(maker, 1)
    maker.trace.solve_began = maker.trace.ending.time
    for size in (100, 300, 200):
        maker.call("free", "cuMemFreeHost", buffer=allocated(maker, size))
    assert (peak_bytes(maker.trace, "pinned"), peak_bytes(maker.trace, "device")) == (301, 0)


@pytest.mark.parametrize(("pooled", "peak"), [(True, 100), (False, 200)])
def test_a_free_that_never_reaches_the_driver_counts_only_for_a_pool(pooled, peak):
    maker = TraceMaker()
    for _ in range(2):
        maker.trace.buffers[buffer := allocated(maker, 100)].pooled = pooled
        maker.call("free", buffer=buffer)
    assert peak_bytes(maker.trace, "pinned") == peak


@pytest.mark.parametrize(("size", "held"), [(2048, None), (2049, "2,049 bytes"), (3 << 19, "1.5 MiB")])
def test_a_limit_may_be_reached_and_not_passed(size, held):
    maker = TraceMaker()
    maker.buffer(size)
    complaints = [f"it held {held} of pinned memory at once, and the limit is 2 KiB"] if held else []
    assert list(over_memory_limits(maker.trace, pinned=2048, device=0)) == complaints


@pytest.mark.parametrize(("joins", "complaints"), [("in solve", 0), ("afterwards", 2), ("never", 2)])
def test_a_join_also_waits_for_what_the_thread_waited_for(joins, complaints):
    maker = TraceMaker()
    trace, worker, stream = maker.trace, maker.thread(), maker.stream()
    maker.call("signal", token=0).name = "Thread.start"
    maker.call("await", token=0, thread=worker)
    maker.launch(stream, thread=worker)
    maker.sync(stream, thread=worker)
    maker.call("signal", token=1, thread=worker).name = THREAD_END
    trace.solve_ended = trace.ending.time
    if joins != "never":
        maker.call("await", token=1)
    if joins == "in solve":
        trace.solve_ended = trace.ending.time
    assert len(list(left_running(trace))) == complaints


def test_a_free_is_no_wait():
    maker = TraceMaker()
    buffer = allocated(maker, 4)
    maker.launch(maker.stream())
    maker.call("free", "cuMemFreeHost", buffer=buffer)
    maker.trace.solve_ended = maker.trace.ending.time
    assert list(left_running(maker.trace)) == [
        "solve returned without waiting for all its work on the GPU: kernel"
    ]
