import itertools

import pytest
from report_samples import MS, US, S, Sketch, handover, many_kernels, result_of, stuck_flag, wait_cycle

from cudalab.model.trace import Site
from cudalab.report.timeline import describe, lay_out, lay_out_runs, shared_axis


def kinds(timeline):
    return {track.name: [item.kind for item in track.items] for track in timeline.tracks}


def one_kernel(length, *, then_sleep=0):
    sketch = Sketch("work")
    sketch.queue("kernel", "add", 0, at=0, start=US, end=length)
    sketch.call("sync", "work.synchronize()", 10 * US, length)
    if then_sleep:
        sketch.call("sleep", "sleep()", length, length + then_sleep)
    return sketch.end(length + then_sleep)


def test_there_is_a_track_for_each_thread_and_stream_that_did_something():
    sketch = Sketch("default", "unused", "work", threads=("host", "idle"))
    sketch.queue("kernel", "add", 2, at=0, start=US, end=MS)
    sketch.queue("copy", "download", 0, at=10 * US, start=MS, end=2 * MS)
    assert list(kinds(lay_out(sketch.end(2 * MS))).items()) == [
        ("host", ["call", "call"]),
        ("work", ["kernel"]),
        ("default", ["download"]),
    ]


def test_set_up_is_left_out_with_its_uploads_and_fills():
    sketch = Sketch("default", "work")
    sketch.call("context", "init()", 0, 100 * MS)
    sketch.queue("kernel", "fill", 0, at=100 * MS, start=101 * MS, end=101 * MS + US)
    sketch.call("compile", "SourceModule()", 102 * MS, 400 * MS)
    sketch.queue("copy", "upload", 0, at=401 * MS, start=401 * MS, end=401 * MS + US)
    sketch.call("create", "Stream()", 402 * MS, 403 * MS)
    sketch.call("write", "flag[0] = 1", 404 * MS, 404 * MS, accesses=sketch.access("flag", writes=True))
    sketch.queue("kernel", "poll", 1, at=405 * MS, start=405 * MS, end=410 * MS)
    timeline = lay_out(sketch.end(410 * MS))
    assert (timeline.zero, timeline.end) == (404 * MS, 6 * MS)
    assert kinds(timeline) == {"host": ["write", "call"], "work": ["kernel"]}


def test_a_loop_that_allocates_is_not_taken_for_set_up():
    sketch = Sketch("default")
    for at in range(0, 3 * MS, MS):
        sketch.call("alloc", "empty()", at, at + US)
        sketch.queue("kernel", "add", 0, at=at + 2 * US, start=at + 3 * US, end=at + 9 * US)
    assert kinds(lay_out(sketch.end(3 * MS)))["default"] == ["kernel"] * 3


def test_a_wait_with_no_record_is_a_kind_of_its_own():
    assert kinds(lay_out(handover(recorded=True)))["consumer"][0] == "wait"
    assert kinds(lay_out(handover(recorded=False)))["consumer"][0] == "empty-wait"


@pytest.mark.parametrize(
    ("action", "length", "fields", "expected"),
    [
        ("other", 900 * US, {}, ["call"]),
        ("other", 30 * MS, {}, ["blocked"]),
        ("sync", US, {}, ["blocked"]),
        ("sync", US, {"cause": "exit"}, []),
        ("alloc", US, {}, []),
        ("free", 30 * MS, {"cause": "dropped"}, ["blocked"]),
        ("query", 30 * MS, {"repeats": 500}, ["poll"]),
        ("read", 0, {}, []),
        ("await", US, {}, []),
        ("await", 30 * MS, {}, ["join"]),
        ("compile", 300 * MS, {}, ["set-up"]),
        ("alloc", US, {"error": "MemoryError"}, ["error"]),
    ],
)
def test_what_a_host_call_is_drawn_as(action, length, fields, expected):
    sketch = Sketch()
    sketch.call("work", "prepare", 0, MS)
    sketch.call(action, "call()", MS, MS + length, **fields)
    assert kinds(lay_out(sketch.end(S))) == {"host": ["work", *expected]}


def test_many_slow_launches_in_a_row_are_blocked_but_one_is_not():
    sketch = Sketch("work")
    for number, returns in enumerate([200 * US, 5 * US] + [200 * US] * 10):
        sketch.queue("kernel", "step", 0, at=number * MS, returns=returns)
    assert kinds(lay_out(sketch.cut()))["host"] == ["call", "call"] + ["blocked"] * 10


def test_a_read_that_races_in_one_run_is_drawn_in_the_other_too():
    def reading():
        sketch = Sketch()
        sketch.call("work", "prepare", 0, MS)
        sketch.call("read", "result[0]", MS, MS)
        return sketch.end(MS)

    racing, sound = reading(), reading()
    finding = wait_cycle(stuck_flag(), calls=(1,), operations=())
    assert kinds(lay_out(sound)) == {"host": ["work"]}
    compared = lay_out_runs([result_of(racing, finding), result_of(sound)])
    assert [kinds(timeline) for timeline in compared] == [{"host": ["work", "read"]}] * 2


def test_work_inside_a_callback_splits_it():
    sketch = Sketch()
    sketch.call("work", "callback", 0, 10 * MS)
    sketch.call("work", "inner", 2 * MS, 5 * MS)
    (track,) = lay_out(sketch.end(10 * MS)).tracks
    spans = [(item.label, item.start // MS, item.end // MS) for item in track.items]
    assert spans == [("callback", 0, 2), ("inner", 2, 5), ("callback", 5, 10)]


def test_a_stream_keeps_its_order_when_times_overlap():
    sketch = Sketch("work")
    sketch.queue("kernel", "first", 0, at=0, start=10 * US, end=30 * US)
    sketch.queue("record", "done", 0, at=6 * US, start=29 * US, end=29 * US)
    items = lay_out(sketch.end(MS)).tracks[1].items
    assert [item.kind for item in items] == ["kernel", "record"]
    assert all(first.end <= second.start for first, second in itertools.pairwise(items))


def test_work_without_a_time_is_counted_by_its_fate():
    sketch = Sketch("work")
    sketch.queue("kernel", "lost", 0, at=0, state="unknown")
    for number in range(1, 1201):
        sketch.queue("kernel", "step", 0, at=number * 10 * US)
    timeline = lay_out(sketch.cut())
    assert timeline.unplaced_note(timeline.tracks[1]) == "state unknown: lost; never started: 1,200 × step"


def test_details_say_which_record_a_wait_is_bound_to():
    timeline = lay_out(handover(recorded=True))
    assert describe(timeline.tracks[2].items[0], timeline) == [
        ("stream waits", "wait for ready"),
        ("time", "at 30 µs, for 60 ms"),
        ("bound to", "the record on producer, line 3"),
        ("source", "demo.py:3  ready()"),
    ]


def test_a_write_is_labelled_with_its_whole_line():
    sketch = Sketch()
    sketch.call("write", "flag[0] = 0  # lower it", 0, 0, accesses=sketch.access("flag", writes=True))
    sketch.trace.sites[0] = Site("demo.py", 1, "flag[0]")
    assert lay_out(sketch.end(MS)).tracks[0].items[0].label == "flag[0] = 0"


def test_only_the_tail_of_a_hang_is_folded():
    axis = shared_axis([lay_out(stuck_flag()), lay_out(one_kernel(90 * MS))])
    assert [(fold.start, fold.end) for fold in axis.folds] == [(90 * MS, S)]
    assert axis.position(90 * MS) == 90 * MS
    assert axis.position(90 * MS) / axis.length > 0.7


@pytest.mark.parametrize("time", [0, 40 * MS, 500 * MS, S])
def test_positions_turn_back_into_times(time):
    axis = shared_axis([lay_out(stuck_flag())])
    assert axis.time(axis.position(time)) == pytest.approx(time)


def test_runs_that_ended_are_never_folded_when_compared():
    assert not shared_axis([lay_out(one_kernel(20 * S)), lay_out(one_kernel(10 * MS))]).folds


def test_a_long_pause_in_a_single_run_is_folded_but_its_one_kernel_is_not():
    assert len(shared_axis([lay_out(one_kernel(50 * MS, then_sleep=10 * S))]).folds) == 1
    assert not shared_axis([lay_out(one_kernel(500 * MS))]).folds


def test_a_busy_run_that_is_cut_is_not_folded():
    trace = many_kernels(100)
    trace.ending.kind = "cut"
    assert not shared_axis([lay_out(trace)]).folds


def test_calls_that_are_microseconds_apart_have_different_times():
    sketch = Sketch()
    for start in (0, 80_101 * US, 80_104 * US, 2 * S + US, 2 * S + 3 * US):
        sketch.call("sync", "synchronize()", start, start + US)
    timeline = lay_out(sketch.end(3 * S))
    times = [dict(describe(item, timeline))["time"] for item in timeline.tracks[0].items]
    starts = "0 ns", "80.101 ms", "80.104 ms", "2.000001 s", "2.000003 s"
    assert times == [f"at {start}, for 1 µs" for start in starts]


def test_a_call_through_a_library_is_named_as_the_program_names_it():
    sketch = Sketch("default")
    sketch.trace.dialect = "torch"
    sketch.queue("kernel", "add", 0, at=0, start=US, end=9 * MS)
    sketch.call("sync", "(x + 1).sum().item()", MS, 9 * MS, name="cuStreamSynchronize")
    assert lay_out(sketch.end(9 * MS)).tracks[0].items[-1].short_label == "item"
