"""The measures behind labs' goals. Each is a share of one Trace, so a slow card scores as a fast one does."""

import bisect
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from cudalab.model.intervals import Interval, covered, device_work, interval_of, shared
from cudalab.model.trace import Trace

# A launch that is slow with this much queued before it is waiting for room, not setting something up.
_DEEP_QUEUE = 256
_SLOW_LAUNCH_NS = 100_000


class Measure(NamedTuple):
    of: Callable[[Trace], float]
    # With {} for the share.
    sentence: str


def _streams_busy(trace: Trace) -> float:
    streams = list(_by_stream(trace, "kernel", "copy", "memset").values())
    length = sum(max(end for _, end in spans) - min(start for start, _ in spans) for spans in streams)
    return _share(sum(map(covered, streams)), length)


def _work_overlapped(trace: Trace) -> float:
    work = [interval_of(call, trace) for call in trace.calls if call.action == "work"]
    return _share(shared(work, [interval_of(op, trace) for op in device_work(trace)]), covered(work))


def _kernels_overlapped(trace: Trace) -> float:
    streams = _by_stream(trace, "kernel")
    together = sum(
        shared(spans, [span for other, theirs in streams.items() if other != stream for span in theirs])
        for stream, spans in streams.items()
    )
    return _share(together, sum(map(covered, streams.values())))


def _launches_unblocked(trace: Trace) -> float:
    kernels = [op for op in trace.operations if op.kind == "kernel"]
    ends = sorted(op.end for op in kernels if op.end is not None)
    launches = [interval_of(trace.calls[op.call], trace) for op in kernels]
    blocked = sum(
        end - start
        for queued, (start, end) in enumerate(launches)
        if end - start > _SLOW_LAUNCH_NS and queued - bisect.bisect(ends, start) > _DEEP_QUEUE
    )
    return 1 - _share(blocked, launches[-1][1] - launches[0][0]) if launches else 0


def _copies_overlapped(trace: Trace) -> float:
    """Of the most overlap that there could be, so it is the same whether copies or kernels take longer."""
    work, kernels = device_work(trace), _kernels_ready(trace)
    engines = [
        [interval_of(op, trace) for op in work if op.direction == way] for way in ("upload", "download")
    ]
    most = sum(min(covered(copies), covered(kernels)) for copies in engines)
    return _share(sum(shared(copies, kernels) for copies in engines), most)


def _kernels_ready(trace: Trace) -> list[Interval]:
    """Each from when its stream let it start. Any later wait is for room, or for another process's turn."""
    defaults = {stream.id for stream in trace.streams if stream.kind == "default"}
    ends: dict[int, int] = defaultdict(int)
    spans = []
    for op in trace.operations:
        start, end = interval_of(op, trace)
        if op.kind == "kernel" and op.start is not None:
            ahead = list(ends) if op.stream in defaults else [op.stream, *defaults]
            ready = max([interval_of(trace.calls[op.call], trace)[1], *(ends[each] for each in ahead)])
            spans.append((min(start, ready), end))
        ends[op.stream] = trace.ending.time if op.start is None else end
    return spans


def _launches_saved(trace: Trace) -> float:
    """Counted and not timed, since tracing a launch costs more than making it. A captured one counts too."""
    kernels = sum(op.kind == "kernel" for op in trace.operations)
    launches = sum(call.action == "launch" and call.start >= trace.solve_began for call in trace.calls)
    return _share(max(0, kernels - launches), kernels)


def _kernels_overtaking(trace: Trace) -> float:
    """Goes by when kernels end. A GPU's record of a start need not mean that a block had a place."""
    finish = {stream: max(end for _, end in spans) for stream, spans in _by_stream(trace, "kernel").items()}
    busy_until: dict[int, int] = {}
    saved = longest = 0
    for op in (each for each in device_work(trace) if each.kind == "kernel"):
        launched, end = trace.calls[op.call].start, interval_of(op, trace)[1]
        if ahead := [
            finish[each] for each, until in busy_until.items() if each != op.stream and until > launched
        ]:
            saved += max(0, max(ahead) - end)
            longest += max(ahead) - launched
        busy_until[op.stream] = end
    return _share(saved, longest)


def _by_stream(trace: Trace, *kinds: str) -> dict[int, list[Interval]]:
    spans = defaultdict(list)
    for operation in device_work(trace):
        if operation.kind in kinds:
            spans[operation.stream].append(interval_of(operation, trace))
    return spans


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0


MEASURES = {
    "streams-busy": Measure(_streams_busy, "the streams had work running {} of the time"),
    "work-overlapped": Measure(_work_overlapped, "the GPU was busy during {} of the host's work"),
    "kernels-overlapped": Measure(_kernels_overlapped, "kernels ran side by side {} of the time"),
    "launches-unblocked": Measure(
        _launches_unblocked, "the queue had room for the host's launches {} of the time"
    ),
    "copies-overlapped": Measure(_copies_overlapped, "copies ran beside kernels for {} of the time possible"),
    "launches-saved": Measure(_launches_saved, "{} of the kernels ran without a launch of their own"),
    "kernels-overtaking": Measure(
        _kernels_overtaking, "later kernels skipped {} of the wait for earlier ones"
    ),
}
