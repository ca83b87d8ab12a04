import numpy as np


def make_inputs(rng):
    return {name: rng.randint(1, 100, 256).astype(np.int32) for name in ("sold", "bought")}


def expected(inputs):
    return 5 * inputs["sold"] - 3 * inputs["bought"]


def review(inputs, answer, trace, work):
    # The rules don't see the host read pageable memory.
    calls = [call for call in trace.calls if call.cause != "exit"]
    for op in trace.operations:
        is_async = op.direction == "download" and not trace.calls[op.call].synchronous
        if is_async and op.pageable and not any(work.before(op, call, promised=True) for call in calls):
            yield "An async download into pageable memory happens to block, which CUDA doesn't promise."
            return
