"""From a Trace to tracks of items."""

import functools
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from cudalab.diagnose.finding import Finding
from cudalab.model.trace import Call, Operation, State, Trace
from cudalab.python_syntax import called_name
from cudalab.report.places import call_text
from cudalab.report.timeline.host import INSTANT_ACTIONS, HostKinds, time_zero
from cudalab.report.timeline.items import Highlight, Item, Kind, Timeline, Track
from cudalab.report.words import one_line
from cudalab.runner.result import Result

# A loop makes the same few labels many times over.
_label = functools.lru_cache(4096)(one_line)


def lay_out(trace: Trace, findings: Sequence[Finding] = ()) -> Timeline:
    """The calls that `findings` point at are drawn even where their like is not."""
    return _lay_out(trace, findings, _cited_texts(trace, findings))


def lay_out_runs(results: Sequence[Result]) -> list[Timeline]:
    """A read that races in one run is drawn in the others too, to show where a fix has moved it."""
    texts = {text for result in results for text in _cited_texts(result.trace, result.findings)}
    return [_lay_out(result.trace, result.findings, texts, _is_discreet(result)) for result in results]


def _is_discreet(result: Result) -> bool:
    """Whether marking a wait as empty would tell a student what is still being withheld."""
    if not result.withheld:
        return False
    cited = Highlight.of(*result.findings)
    empty = (op for op in result.trace.operations if op.waits_for_nothing)
    return not any(op.id in cited.operations or op.call in cited.calls for op in empty)


def _cited_texts(trace: Trace, findings: Sequence[Finding]) -> set[str]:
    calls = (trace.calls[number] for number in Highlight.of(*findings).calls)
    return {
        trace.sites[call.site].text
        for call in calls
        if call.site is not None and call.action in INSTANT_ACTIONS
    }


def _lay_out(
    trace: Trace, findings: Sequence[Finding], cited_texts: set[str], discreet: bool = False
) -> Timeline:
    cited = Highlight.of(*findings)
    kinds = HostKinds(trace, cited.calls, cited_texts)
    zero = time_zero(trace, cited.calls | {trace.operations[number].call for number in cited.operations})
    tracks = [
        *_host_tracks(trace, zero, kinds),
        *_range_tracks(trace, zero),
        *_stream_tracks(trace, zero, discreet),
    ]
    last = max((track.items[-1].end for track in tracks if track.items), default=0)
    return Timeline(trace, tracks, zero, max(trace.ending.time - zero, last), discreet)


def _host_tracks(trace: Trace, zero: int, kinds: HostKinds) -> Iterator[Track]:
    by_thread: defaultdict[int, list[Item]] = defaultdict(list)
    for call in trace.calls:
        if call.start >= zero and (kind := kinds.of(call)):
            by_thread[call.thread].append(_host_item(call, kind, trace, zero))
    for thread, items in sorted(by_thread.items()):
        items.sort(key=lambda item: item.start)
        yield Track(one_line(trace.threads[thread].name), "host", thread, list(_innermost(items)))


def _range_tracks(trace: Trace, zero: int) -> Iterator[Track]:
    by_thread: defaultdict[int, list[Item]] = defaultdict(list)
    for each in trace.ranges if trace.calls else ():
        end = trace.ending.time if each.end is None else each.end
        if end > zero:
            call = min(
                bisect_left(trace.calls, each.start, key=lambda call: call.start), len(trace.calls) - 1
            )
            name = _label(each.name)
            short = name.rpartition("::")[2] if each.is_test else name
            start, end = max(each.start - zero, 0), end - zero
            by_thread[each.thread].append(Item("range", name, start, end, "done", call, None, short))
    for thread, items in sorted(by_thread.items()):
        name = f"ranges {thread + 1}" if thread else "ranges"
        yield Track(name, "ranges", thread, list(_innermost(items)))


def _host_item(call: Call, kind: Kind, trace: Trace, zero: int) -> Item:
    label, short_label = map(_label, _names(call, trace))
    end = max(call.start, trace.ending.time if call.end is None else call.end)
    state: State = "running" if call.end is None else "done"
    return Item(kind, label, call.start - zero, end - zero, state, call.id, call.operation, short_label)


def _names(call: Call, trace: Trace) -> tuple[str, str]:
    """A long one and a short one."""
    if call.action == "work":
        return call.name, call.name
    short = "waits" if call.action == "await" else call.name.rpartition(".")[2]
    if call.name.startswith("cu") and trace.dialect not in ("pycuda", "cuda"):
        # The program says `item`, and has never heard of cuStreamSynchronize.
        short = called_name(call_text(call, trace)) or short
    if call.cause == "dropped" and call.buffer is not None:
        short += f" {trace.buffers[call.buffer].name}"
    if call.cause in ("dropped", "exit"):
        return f"{short} ({'at exit' if call.cause == 'exit' else 'dropped'})", short
    return call_text(call, trace) or short, short


def _innermost(items: list[Item]) -> Iterator[Item]:
    """Where one item lies inside another, as work does in a callback, the outer is split around it."""
    outer: list[Item] = []
    now = 0
    for item in [*items, None]:
        while outer:
            top = outer[-1]
            stop = top.end if item is None else min(top.end, item.start)
            if stop > now or top.start == top.end:
                whole = (top.start, top.end) == (now, stop)
                yield top if whole else replace(top, start=now, end=max(now, stop))
                now = max(now, stop)
            if stop < top.end:
                break
            outer.pop()
        if item is not None:
            outer.append(item)
            now = item.start


def _stream_tracks(trace: Trace, zero: int, discreet: bool) -> Iterator[Track]:
    by_stream: defaultdict[int, list[Operation]] = defaultdict(list)
    for operation in trace.operations:
        if trace.calls[operation.call].start >= zero:
            by_stream[operation.stream].append(operation)
    # A default stream goes last, so that the others keep their rows in a run that doesn't use it.
    for stream in sorted(by_stream, key=lambda stream: (trace.streams[stream].kind == "default", stream)):
        operations = by_stream[stream]
        placed = [_stream_item(op, trace, zero, discreet) for op in operations if op.start is not None]
        unplaced = [_stream_item(op, trace, zero, discreet) for op in operations if op.start is None]
        yield Track(
            one_line(trace.streams[stream].name), "stream", stream, _without_overlap(placed), unplaced
        )


def _stream_item(operation: Operation, trace: Trace, zero: int, discreet: bool) -> Item:
    start = trace.ending.time if operation.start is None else max(zero, operation.start)
    end = max(start, trace.ending.time if operation.end is None else operation.end)
    name = _label(operation.name)
    label = f"wait for {name}" if operation.kind == "wait" else name
    kind = "wait" if discreet and operation.kind == "wait" else _operation_kind(operation)
    state, call = operation.state, operation.call
    return Item(kind, label, start - zero, end - zero, state, call, operation.id, name, on_stream=True)


def _operation_kind(operation: Operation) -> Kind:
    if operation.kind == "copy" and operation.direction in ("upload", "download"):
        return operation.direction
    if operation.waits_for_nothing:
        return "empty-wait"
    return operation.kind


def _without_overlap(items: list[Item]) -> list[Item]:
    """A stream's order is certain, so where two clocks disagree about it, the earlier item gives way."""
    for index in reversed(range(len(items) - 1)):
        item, limit = items[index], items[index + 1].start
        if item.end > limit:
            items[index] = replace(item, start=min(item.start, limit), end=limit)
    return items
