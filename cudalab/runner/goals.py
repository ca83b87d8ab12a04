"""The measures behind labs' goals. Each is a share of one Trace, so a slow card scores as a fast one does."""

import bisect
from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from cudalab.model.intervals import Interval, covered, device_work, interval_of, shared
from cudalab.model.trace import Trace
from cudalab.runner.ideal_time import share_of_ideal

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


def _by_stream(trace: Trace, *kinds: str) -> dict[int, list[Interval]]:
    spans = defaultdict(list)
    for operation in device_work(trace):
        if operation.kind in kinds:
            spans[operation.stream].append(interval_of(operation, trace))
    return spans


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 0


MEASURES = {
    "ideal-time": Measure(share_of_ideal, "the ideal time is {} of the time taken"),
    "streams-busy": Measure(_streams_busy, "the streams had work running {} of the time"),
    "work-overlapped": Measure(_work_overlapped, "the GPU was busy during {} of the host's work"),
    "kernels-overlapped": Measure(_kernels_overlapped, "kernels ran side by side {} of the time"),
    "launches-unblocked": Measure(
        _launches_unblocked, "launches were free of the queue's limit {} of the time"
    ),
}
