import numpy as np


def make_inputs(rng):
    return {"takings": rng.randint(1, 1000, 8, np.int32)}


def expected(inputs):
    return 100 * inputs["takings"].cumsum()


def review(inputs, answer, trace, work):
    launches = work.launches("add_up")
    if not any(np.prod(op.grid) == inputs["takings"].size for op in launches):
        yield "Keep one launch of `add_up`, with a block for each month."
    elif not any(trace.kernels[op.kernel].fencings for op in launches):
        yield "Each block of `add_up` must still wait for the one before it."
