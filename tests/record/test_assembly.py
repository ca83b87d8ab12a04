"""From records, as a GPU's worker writes them, to a Trace."""

import pytest

from cudalab.diagnose import diagnose
from cudalab.model.edges import Edges
from cudalab.model.integrity import first_flaw
from cudalab.model.memory import Extent
from cudalab.record.assemble.build import build_trace
from cudalab.record.assemble.ending import Observed
from cudalab.record.assemble.entries import Window
from cudalab.record.assemble.log import Log
from cudalab.record.assemble.naming import Expressions
from cudalab.record.journal import records as r
from cudalab.record.journal.intercepted import INTERCEPTED
from cudalab.record.journal.job import Job

IDENT, STREAM, EVENT, ADDRESS = 77, 1_000_000, 2000, 4096


def call(time, function, result=None, **subjects):
    return [r.ApiEnter(0, None, time, function, function, **subjects), r.ApiExit(0, time + 5, result)]


def memset(time, span=None, stream=STREAM):
    records = [
        r.TransferEnter(0, None, time, "cuMemsetD8Async", "memset", stream, None, ADDRESS, None, Extent(0, 4))
    ]
    records += [r.Correlated(IDENT, time), r.ApiExit(0, time + 5)]
    return records + ([r.DeviceActivity(time, "memset", 13, *span)] if span else [])


def assemble(*groups, until=10**6, cut=False, window=None):
    log = Log(window)
    log.extend([r.ThreadSeen(0, IDENT, "MainThread", False), r.Started(0, "program.py")])
    log.extend(
        call(0, "cuStreamCreate", r.Made("stream", STREAM))
        + call(10, "cuMemHostAlloc", r.Allocated("pinned", ADDRESS, 64))
    )
    log.extend(record for group in groups for record in group)
    observed = Observed(time=until, exit_code=0, cut_by="timeout" if cut else None)
    return build_trace(Job(backend="gpu", program="program.py"), log, observed)


def states(trace):
    return [operation.state for operation in trace.operations]


def test_what_the_fuse_let_through_after_the_cut_is_left_out():
    after = memset(600, (610, 620))
    trace = assemble(
        memset(100, (110, 120)), memset(200, (210, 550)), memset(300, (560, 570)), after, until=500, cut=True
    )
    assert [(op.state, op.start, op.end) for op in trace.operations] == [
        ("done", 110, 120),
        ("running", 210, None),
        ("queued", None, None),
    ]


def test_without_spans_only_what_the_host_waited_for_is_known():
    trace = assemble(memset(100), call(200, "cuStreamSynchronize", stream=STREAM), memset(300), cut=True)
    assert states(trace) == ["done", "unknown"]


def in_driver(time, name, *values, stream=STREAM):
    """As the recorder writes a call, whose correlation is its time."""
    function = [row.name for row in INTERCEPTED].index(name)
    return [
        r.DriverEnter(0, None, time, function, time, 0, stream, values, ""),
        r.DriverExit(0, time + 5, 0, ()),
    ]


def test_another_librarys_launch_is_in_its_place_and_the_wrappers_own_call_is_not_doubled():
    launch = [r.SymbolSeen(5, "gemm"), *in_driver(150, "cuLaunchKernel", 5, 1, 1, 1, 32, 1, 1)]
    wrapped, _, returned = memset(200)
    inner = in_driver(201, "cuMemsetD8Async", ADDRESS, 4)
    spans = [r.DeviceActivity(150, "kernel", 13, 160, 190), r.DeviceActivity(201, "memset", 13, 210, 220)]
    trace = assemble(memset(100, (110, 120)), launch, [wrapped, *inner, returned], spans)
    assert [(op.name, op.opaque, op.stream, op.start) for op in trace.operations] == [
        ("memset", False, 0, 110),
        ("gemm", True, 0, 160),
        ("memset", False, 0, 210),
    ]


@pytest.mark.parametrize("status", [0, 1, 900])
@pytest.mark.parametrize("value", [0, 1 << 20])
@pytest.mark.parametrize("is_capturing", [False, True])
def test_any_call_of_null_or_unknown_things_is_assembled_and_diagnosed(status, value, is_capturing):
    for function, row in enumerate(INTERCEPTED):
        given, results = ((value,) * len(row.listed(results=each)) for each in (False, True))
        records = [
            *in_driver(50, "cuStreamBeginCapture")[: 2 * is_capturing],
            r.DriverEnter(0, None, 100, function, 100, 0, STREAM, given, ""),
            r.DriverExit(0, 105, status, results),
            *in_driver(200, "cuCtxSynchronize"),
        ]
        trace = assemble(records)
        assert first_flaw(trace) is None, row.name
        assert all(finding.message for finding in diagnose(trace))


def test_a_long_run_keeps_its_end_and_what_that_refers_to():
    early = call(20, "cuEventCreate", r.Made("event", EVENT)) + call(
        30, "cuEventRecord", stream=STREAM, event=EVENT
    )
    many = [memset(time, (time + 6, time + 9)) for time in range(100, 10_100, 10)]
    trace = assemble(
        early, *many, call(20_000, "cuStreamWaitEvent", stream=STREAM, event=EVENT), window=Window(50)
    )
    assert (len(trace.calls), trace.dropped_calls) == (54, 951)
    assert trace.operations[-1].awaited == 0 and trace.operations[-2].accesses[0].buffer == 0
    assert set(states(trace)) == {"done"} and not any(op.opaque for op in trace.operations)


def test_a_loop_over_an_array_or_a_query_is_one_call():
    writes = [r.HostAccess(0, None, 100 + k, True, ADDRESS + 4 * k, Extent(0, 4), True) for k in range(16)]
    polls = [call(200 + 10 * k, "cuStreamQuery", k == 9, stream=STREAM) for k in range(10)]
    write, waiting, done = assemble(writes, *polls).calls[2:]
    assert (write.repeats, write.accesses[0].extents) == (16, (Extent(0, 64),))
    assert (waiting.repeats, waiting.ready, done.ready) == (9, False, True)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("work = make()", "work"),
        ("self.work: Stream = make()", "self.work"),
        ("other, work = 1, make()", "work"),
        ("streams = [make() for _ in range(4)]", "streams[1]"),
        ("first, second = (make() for _ in range(2))", "second"),
        ("streams.append(make())", "streams[1]"),
        ("größe = make().reshape(2, 2)", "größe"),
        ("total = make().get()", ""),
        ("launch(make())", ""),
    ],
)
def test_the_variable_that_receives_a_second_result(line, name):
    expressions, column = Expressions(line), line.encode().index(b"make()")
    assert expressions.variable_of(expressions.at(1, column, column + 6), turn=1) == name


def test_a_graph_that_was_not_captured_queues_what_the_gpu_ran():
    graph = in_driver(150, "cuGraphLaunch", 9)
    graph += [r.DeviceActivity(150, "kernel", 13, at, at + 5, name) for at, name in ((160, "a"), (170, "b"))]
    trace = assemble(memset(100, (110, 120)), graph, call(200, "cuStreamSynchronize", stream=STREAM))
    launch, sync = trace.calls[-2:]
    assert [operation.name for operation in trace.queued_by(launch)] == ["a", "b"]
    edges = Edges(trace)
    assert (edges.after, edges.awaited_by(sync), first_flaw(trace)) == ([[], [0], [1]], [2], None)


OTHER = 1_000_001


@pytest.mark.parametrize(
    ("flags", "oldest_on", "wait", "hidden"),
    [
        (0, OTHER, call(900, "cuStreamSynchronize", stream=STREAM), 2),
        (0, STREAM, call(900, "cuStreamSynchronize", stream=STREAM), 0),
        (0, 0, call(900, "cuStreamSynchronize", stream=STREAM), 0),
        (1, 0, call(900, "cuStreamSynchronize", stream=STREAM), 2),
        (0, OTHER, call(900, "cuEventSynchronize", event=EVENT), 1),
        (0, OTHER, call(900, "cuCtxSynchronize"), 0),
        (0, OTHER, call(900, "cuMemFree", subject=ADDRESS), 3),
    ],
    ids=["beside", "behind", "behind-default", "non-blocking", "event", "context", "free"],
)
def test_progress_is_hidden_from_a_wait_that_is_not_behind_the_oldest_operation(
    flags, oldest_on, wait, hidden
):
    log = Log()
    for stream in STREAM, OTHER:
        log.extend(call(0, "cuStreamCreate", r.Made("stream", stream, flags)))
    log.extend(memset(100, stream=oldest_on) + memset(200))
    log.extend(call(300, "cuEventRecord", stream=STREAM, event=EVENT) + memset(400) + wait[:1])
    (entry,) = log.open_calls[0]
    assert log.backlog.hidden_from(entry, finished=0) == hidden
    assert log.backlog.hidden_from(entry, finished=3) == 0
