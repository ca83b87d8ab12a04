import math

import numpy as np

GAINS = "make_gains"


def make_inputs(rng):
    flat = rng.randint(2000, 3000, (512, 640), np.int32)
    flat[-1, rng.randint(640)] = rng.randint(3500, 4000)
    return {
        "flat": flat,
        "rows": rng.choice(256, 4, replace=False).astype(np.int32),
        "lines": rng.randint(500, 4000, (4, 640), np.int32),
    }


def expected(inputs):
    gains = 256 * inputs["flat"].max() // inputs["flat"][inputs["rows"]]
    even = np.pad(inputs["lines"] * gains // 256, ((0, 0), (1, 1)), mode="edge")
    return (even[:, :-2] + 2 * even[:, 1:-1] + even[:, 2:]) // 4


def review(inputs, answer, trace, work):
    in_solve = [op for op in trace.operations if trace.calls[op.call].start >= trace.solve_began]
    if sum(op.kind == "callback" and op.state == "done" for op in in_solve) < len(inputs["lines"]):
        yield "Each line must still be delivered by a callback."

    kernels = [op for op in in_solve if op.kind == "kernel"]
    if risky := next((op for op in kernels if math.prod(op.grid) > 1 and _waits(op, trace)), None):
        yield f"`{risky.name}` ended here, but it might not on a GPU with less room free."
    elif not any(
        _searches(op, trace) or _follows_a_search(op, in_solve, work) for op in kernels if op.name == GAINS
    ):
        yield "The GPU must find the brightest pixel, and must have found it before any gain is worked out."


def _waits(launch, trace):
    return any(loop.kind == "poll" for loop in trace.kernels[launch.kernel].loops)


def _searches(launch, trace):
    """Whether one block goes over the picture twice, or goes on only when told that it is the last."""
    kernel = trace.kernels[launch.kernel]
    if math.prod(launch.grid) == 1:
        return len({loop.line for loop in kernel.loops}) > 1
    accesses = () if launch.fencing is None else kernel.fencings[launch.fencing].accesses
    return any(order.role == "ticket" for access in accesses for order in access.orders)


def _follows_a_search(launch, operations, work):
    """Whether it reads what an earlier kernel wrote, or needs that kernel in some other way."""
    earlier = [op for op in operations if op.id < launch.id]
    writers = {access.buffer: op for op in earlier for access in op.accesses if access.writes}
    read = {access.buffer for access in launch.accesses if not access.writes}
    if any(writers[buffer].kind == "kernel" for buffer in read & writers.keys()):
        return True
    names = {op.name for op in earlier if op.kind == "kernel"} - {GAINS, "correct", "smooth"}
    return any(map(work.depends_on, sorted(names)))
