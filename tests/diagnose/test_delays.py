"""Lost overlap, and timers that lie."""

import pytest

from cudalab.diagnose import diagnose


def test_a_pageable_download_keeps_the_host_from_its_work(check):
    (finding,) = check(
        """
        for _ in range(3):
            fill(x, us(20), **ROW, stream=one)
            cuda.memcpy_dtoh_async(np.empty(32, np.int32), x, one)
            kit.host_work("prepare", 15)
        one.synchronize()
        """,
        "pageable-copy",
    )
    assert finding.count == 3 and "destination" in finding.message


@pytest.mark.parametrize(("event", "found"), [("before", ["pageable-copy"]), ("after", [])])
def test_only_an_event_behind_a_pageable_download_would_have_waited_for_it(check, event, found):
    check(
        f"""
        before, after = cuda.Event().record(one), cuda.Event()
        fill(x, us(20), **ROW, stream=one)
        cuda.memcpy_dtoh_async(np.empty(32, np.int32), x, one)
        {"after.record(one)" if event == "after" else ""}
        {event}.synchronize()
        kit.host_work("prepare", 15)
        one.synchronize()
        """,
        *found,
    )


def test_a_blocking_upload_between_two_streams(check):
    (finding,) = check(
        """
        fill(x, us(30), **ROW, stream=one)
        cuda.memcpy_htod(y, host)
        twice(y, y, us(30), **ROW, stream=two)
        cuda.Context.synchronize()
        """,
        "default-stream",
    )
    assert "_async" in finding.fix


def test_one_launch_of_a_chain_lacks_its_stream(check):
    check(
        """
        fill(x, us(30), **ROW, stream=one)
        twice(x, x, us(0), **ROW)
        fill(y, us(30), **ROW, stream=two)
        cuda.Context.synchronize()
        """,
        "default-stream",
    )


def test_the_second_of_two_kernels_lacks_its_stream(check):
    check(
        """
        fill(x, us(30), **ROW, stream=one)
        fill(y, us(30), **ROW)
        cuda.Context.synchronize()
        """,
        "default-stream",
    )


def test_the_first_of_two_kernels_lacks_its_stream(check):
    check(
        """
        fill(x, us(30), **ROW)
        fill(y, us(30), **ROW, stream=two)
        cuda.Context.synchronize()
        """,
        "default-stream",
    )


def test_a_memset_in_each_pass_of_a_pipeline(check):
    (finding,) = check(
        """
        for k in range(6):
            data, stream = ((x, one), (y, two))[k % 2]
            cuda.memset_d32(data, 0, 32)
            fill(data, us(10), **ROW, stream=stream)
        cuda.Context.synchronize()
        """,
        "default-stream",
    )
    assert finding.count == 5


def test_a_module_is_loaded_between_two_streams(check):
    check(
        """
        busy(us(1500), **ONE, stream=one)
        late = SourceModule("__global__ void late() {}")
        busy(us(30), **ONE, stream=two)
        cuda.Context.synchronize()
        """,
        "hidden-sync/load",
        timeout=5,
    )


def test_in_arguments_on_streams(check):
    check(
        """
        for out, stream in (x, one), (y, two), (x, one):
            twice(cuda.In(np.ones(32, np.int32)), out, us(20), **ROW, stream=stream)
        cuda.Context.synchronize()
        """,
        "hidden-sync/argument",
    )


def test_out_arguments_on_streams(check):
    check(
        """
        for stream in one, two, one:
            fill(cuda.Out(np.empty(32, np.int32)), us(20), **ROW, stream=stream)
        cuda.Context.synchronize()
        """,
        "hidden-sync/argument",
    )


def test_a_free_keeps_the_host_from_its_work(check):
    check(
        """
        busy(us(30), **ONE)
        y.free()
        kit.host_work("prepare", 20)
        cuda.Context.synchronize()
        """,
        "hidden-sync/free",
    )


def test_a_full_queue_is_not_also_a_timer_mistake(check):
    check(
        """
        start = time.perf_counter()
        for _ in range(1300):
            busy(us(0.2), **ONE, stream=one)
        print(time.perf_counter() - start)
        one.synchronize()
        """,
        "queue-full",
    )


def test_the_host_works_between_blocking_downloads(check):
    (finding,) = check(
        """
        for _ in range(4):
            fill(x, us(20), **ROW)
            cuda.memcpy_dtoh(host, x)
            kit.host_work("post-process", 15)
        """,
        "idle-gpu",
    )
    assert finding.count == 3


def test_a_timer_without_a_wait_in_a_benchmark_loop(check):
    (finding,) = check(
        """
        for _ in range(4):
            t0 = time.perf_counter()
            busy(us(10), **ONE, stream=one)
            t1 = time.perf_counter()
            one.synchronize()
        """,
        "unsynced-timer",
    )
    assert finding.count == 4


def test_a_wrong_timer_before_a_right_one(check):
    check(
        """
        start = time.perf_counter()
        busy(us(10), **ONE)
        wrong = time.perf_counter() - start
        cuda.Context.synchronize()
        start = time.perf_counter()
        busy(us(10), **ONE)
        cuda.Context.synchronize()
        right = time.perf_counter() - start
        """,
        "unsynced-timer",
    )


def test_laps_charge_the_kernel_to_the_download(check):
    check(
        """
        t0 = time.perf_counter()
        fill(x, us(10), **ROW)
        t1 = time.perf_counter()
        cuda.memcpy_dtoh(host, x)
        t2 = time.perf_counter()
        """,
        "unsynced-timer",
    )


def test_events_on_another_stream(check):
    (finding,) = check(
        """
        begin, end = cuda.Event(), cuda.Event()
        begin.record(two)
        busy(us(20), **ONE, stream=one)
        end.record(two)
        cuda.Context.synchronize()
        print(end.time_since(begin))
        """,
        "unsynced-timer",
    )
    assert "record(one)" in finding.fix


def test_elapsed_time_asked_too_early(check):
    (finding,) = check(
        """
        begin, end = cuda.Event(), cuda.Event()
        begin.record(one)
        busy(us(20), **ONE, stream=one)
        end.record(one)
        begin.time_till(end)
        """,
        "unsynced-timer",
        ends="exception",
    )
    assert "end.synchronize()" in finding.fix


def test_each_job_of_a_loop_ends_in_a_blocking_download(check):
    check(
        """
        for data, stream in (x, one), (y, two):
            fill(data, us(20), **ROW, stream=stream)
            cuda.memcpy_dtoh(np.empty(32, np.int32), data)
        """,
        "default-stream",
    )


@pytest.mark.parametrize("name", ["kernel_time", "launch_time", "queue_overhead"])
def test_a_timers_name_makes_no_difference(check, name):
    check(
        f"""
        start = time.perf_counter()
        busy(us(10), **ONE, stream=one)
        {name} = time.perf_counter() - start
        one.synchronize()
        """,
        "unsynced-timer",
    )


@pytest.mark.parametrize(
    "timed",
    [
        "start = time.time()\ncuda.memcpy_dtoh(host, x)\nprint(time.time() - start)",
        "t0 = time.time()\nbusy(us(5), **ONE)\ncuda.Context.synchronize()\nt1 = time.time()\nprint(t1 - t0)",
        "import timeit\ntimeit.timeit(lambda: cuda.memcpy_dtoh(host, x), number=3)",
        "tic = time.time() * 1000\ncuda.memcpy_dtoh(host, x)\ntoc = time.time() * 1000\nprint(toc-tic)",
    ],
    ids=["download", "kernel", "timeit", "scaled"],
)
def test_a_timer_that_starts_while_earlier_work_runs(check, timed):
    (finding,) = check(f"fill(x, us(50), **ROW)\n{timed}", "unsynced-timer/earlier-work")
    assert "`fill`" in finding.message and "`cuda.Context.synchronize()`" in finding.fix
    check(f"fill(x, us(50), **ROW)\ncuda.Context.synchronize()\n{timed}")


@pytest.mark.parametrize(
    "timed",
    [
        "one.synchronize()",
        "kit.host_work('overlapped', 45); cuda.memcpy_dtoh(host, x)",
        "busy(us(80), **ONE, stream=two); cuda.Context.synchronize()",
        "busy(us(5), **ONE, stream=two); two.synchronize()",
    ],
    ids=["the-wait-itself", "mostly-host-work", "beside-longer-work", "another-stream"],
)
def test_earlier_work_that_does_not_distort_the_timer(check, timed):
    check(f"fill(x, us(50), **ROW, stream=one)\nstart = time.time()\n{timed}\nprint(time.time() - start)")


def test_a_pipeline_waits_for_its_last_pass_on_purpose(traced):
    trace = traced(
        """
        marks = [cuda.Event(), cuda.Event()]
        for k in range(5):
            start = time.perf_counter()
            busy(us(10), **ONE, stream=one)
            marks[k % 2].record(one)
            marks[1 - k % 2].synchronize()
            if k:
                print(time.perf_counter() - start)
        one.synchronize()
        """
    )
    assert "earlier-work" not in [finding.topic for finding in diagnose(trace)]
