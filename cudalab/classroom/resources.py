"""What an exercise's `solve` held, and what it left running. A lab's `review` may ask for either."""

from collections.abc import Iterator

from cudalab.diagnose.evidence import Evidence
from cudalab.model.intervals import interval_of
from cudalab.model.trace import THREAD_END, WORK, Call, Trace

_UNITS = (("MiB", 1 << 20), ("KiB", 1 << 10))


def peak_bytes(trace: Trace, space: str) -> int:
    """The most "device" or "pinned" memory in use at once during `solve`, whenever it was allocated.

    A pool's block counts while it is lent out.
    """
    sizes = {buffer.id: buffer.size for buffer in trace.buffers if buffer.space == space}
    calls = [call for call in trace.calls if call.action in ("alloc", "free") and call.buffer in sizes]
    # A kernel's global variable has no call that allocates it.
    live = sizes.keys() - {call.buffer for call in calls if call.action == "alloc"}
    held, peak = sum(sizes[buffer] for buffer in live), 0
    for call in calls:
        assert call.buffer is not None
        if call.start >= trace.solve_began:
            peak = max(peak, held)
        if call.action == "alloc":
            live.add(call.buffer)
            held += sizes[call.buffer]
        # On a thread with no context, PyCUDA's free never reaches the driver.
        elif call.buffer in live and (call.function or trace.buffers[call.buffer].pooled):
            live.remove(call.buffer)
            held -= sizes[call.buffer]
    return max(peak, held)


def over_memory_limits(trace: Trace, **limits: int) -> Iterator[str]:
    """A complaint for each of `device` and `pinned` that went over its limit, in bytes."""
    for space, limit in limits.items():
        if (peak := peak_bytes(trace, space)) > limit:
            held = _size(peak) if _size(peak) != _size(limit) else f"{peak:,} bytes"
            yield f"it held {held} of {space} memory at once, and the limit is {_size(limit)}"


def left_running(trace: Trace) -> Iterator[str]:
    """A complaint each for threads and for GPU work that `solve` returned without waiting for.

    This rests on order and not on times, so what ended in time by luck counts too.
    """
    if (returned := trace.solve_ended) is None:
        return
    own = [call for call in trace.calls if call.thread == 0 and interval_of(call, trace)[1] <= returned]
    order = Evidence(trace).promised_order
    ends = {call.thread: call for call in trace.calls if _is_thread_end(call)}
    started = sum(call.action == "signal" and call.name == "Thread.start" for call in trace.calls)
    # One that was started may never have got as far as a call of its own.
    if unjoined := started - sum(order.before(end, own[-1]) for end in ends.values()):
        yield f"solve returned without joining {unjoined} of the {started} threads that were started"
    queued = (op for op in trace.operations if op.kind in (*WORK, "callback"))
    if names := dict.fromkeys(op.name for op in queued if not (own and order.before(op, own[-1]))):
        yield f"solve returned without waiting for all its work on the GPU: {', '.join(names)}"


def _is_thread_end(call: Call) -> bool:
    return call.action == "signal" and call.name == THREAD_END


def _size(count: int) -> str:
    unit, scale = next((each for each in _UNITS if count >= each[1]), ("bytes", 1))
    return f"{count / scale:,.1f}".removesuffix(".0") + f" {unit}"
