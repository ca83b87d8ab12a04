"""The schedules under which a run is most likely to go another way, worked out from its Trace."""

from collections.abc import Iterator

from cudalab.diagnose.finding import Finding
from cudalab.diagnose.nodes import Node, call_of, callback_around
from cudalab.model.intervals import interval_of
from cudalab.model.schedule import Hold, Schedule
from cudalab.model.trace import Call, Operation, Trace

_LEAST_MARGIN = 100_000
# The simulator sees these pass, but can't hold a thread after them.
_UNHELD = ("read", "write", "clock")


def late_schedule(trace: Trace) -> Schedule:
    """Nothing runs until the host needs it: for longer than the run would take with no overlap at all."""
    work = sum(end - start for start, end in (interval_of(each, trace) for each in trace.operations))
    return Schedule(late=2 * (trace.ending.time + work) + _LEAST_MARGIN)


def one_held_back(operation: Operation, trace: Trace) -> Schedule:
    """It starts late by the length of the whole run, even if the host is waiting for it."""
    return Schedule(holds=(_hold(operation, trace.ending.time, trace),))


def swaps(finding: Finding, trace: Trace) -> Iterator[Hold]:
    """For a race: holds that each put one of its two accesses wholly after the other, where it wasn't."""
    for pair, places in zip(finding.racing, finding.racing_places, strict=True):
        first, second = (
            _racer(trace.calls[call], place, trace) for call, place in zip(pair, places, strict=True)
        )
        for held, other in ((first, second), (second, first)):
            (start, end), (_, other_end) = interval_of(held, trace), interval_of(other, trace)
            if start <= other_end:
                gap = other_end - start
                yield _hold(held, gap + max(gap // 8, (end - start) // 8, _LEAST_MARGIN), trace)


def _racer(call: Call, place: int, trace: Trace) -> Node:
    if call.operation is not None:
        return trace.operations[call.operation + place]
    return callback_around(call, trace) or call


def _hold(node: Node, duration: int, trace: Trace) -> Hold:
    call = call_of(node, trace)
    ends = (
        each.end
        for each in trace.calls[: call.id]
        if each.thread == call.thread and each.action not in _UNHELD and each.end is not None
    )
    at = max((end for end in ends if end <= call.start), default=0)
    if node is call:
        return Hold(what="thread", thread=call.thread, at=at, duration=duration)
    place = node.id - (call.operation or 0)
    return Hold(what="operation", thread=call.thread, at=at, duration=duration, place=place)
