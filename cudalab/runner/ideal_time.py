"""The least time in which a run's work could be done, and the time that it took."""

from collections import defaultdict

from cudalab.model.intervals import Interval, covered, device_work, interval_of
from cudalab.model.trace import Trace


def share_of_ideal(trace: Trace) -> float:
    """With perfect overlap, the run would last as long as its busiest engine or thread works."""
    spans: defaultdict[object, list[Interval]] = defaultdict(list)
    for operation in device_work(trace):
        spans[operation.kind, operation.direction].append(interval_of(operation, trace))
    for call in trace.calls:
        if call.action == "work":
            spans[call.thread].append(interval_of(call, trace))
    every = [span for each in spans.values() for span in each]
    taken = max((end for _, end in every), default=0) - min((start for start, _ in every), default=0)
    return max(map(covered, spans.values())) / taken if taken else 0
