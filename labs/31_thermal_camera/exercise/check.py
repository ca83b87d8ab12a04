import math

import numpy as np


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

    for op in in_solve:
        if op.kind == "kernel" and math.prod(op.grid) > 1 and _waits(op, trace):
            yield f"`{op.name}` ended here, but it might not on a GPU with less room free."
            return
    if not any(_searches(op, trace, work) for op in work.launches("make_gains")):
        yield "The GPU must do all of the calibration, and that includes finding the brightest pixel."


def _waits(op, trace):
    return any(loop.kind == "poll" for loop in trace.kernels[op.kernel].loops)


def _searches(launch, trace, work):
    """Whether it loops over the picture itself, or needs what an earlier launch found."""
    if trace.kernels[launch.kernel].loops or len(work.launches(launch.name)) > 1:
        return True
    earlier = [op for op in trace.operations[: launch.id] if op.kind == "kernel"]
    names = dict.fromkeys(op.name for op in earlier if trace.calls[op.call].start >= trace.solve_began)
    return any(map(work.depends_on, reversed(names)))
