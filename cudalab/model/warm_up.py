"""The warm-up with which a program has its library load kernels, before the work that matters."""

from cudalab.model.trace import WORK, Trace

# A stretch that keeps the GPU busy for longer is work in its own right.
_MOST_BUSY = 5_000_000


def warm_up_calls(trace: Trace) -> int:
    """How many of the first calls are a warm-up.

    That is a stretch of launches and loads which barely uses the GPU and ends with a sync of the whole
    context. A run in which no real work follows has none.
    """
    count = busy = 0
    launched = loaded = False
    for call in trace.calls:
        work = [operation for operation in trace.queued_by(call) if operation.kind in WORK]
        busy += sum((operation.end or 0) - (operation.start or 0) for operation in work)
        went_wrong = call.end is None or call.error or any(operation.state != "done" for operation in work)
        if went_wrong or busy > _MOST_BUSY or call.action == "work" or call.function == "cuProfilerStart":
            return count
        launched |= call.action == "launch"
        loaded |= launched and call.action == "load"
        if loaded and call.function == "cuCtxSynchronize":
            count, loaded = call.id + 1, False
    return 0
