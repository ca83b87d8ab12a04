import numpy as np

from cudalab.classroom.resources import left_running, over_memory_limits


def make_inputs(rng):
    return {
        "requests": rng.randint(33, 127, (8, 256), np.int32),
        "weights": rng.randint(2, 1000, 256, np.int32),
    }


def expected(inputs):
    weighted = (inputs["requests"] - ord(" ")) * inputs["weights"]
    return weighted + np.roll(weighted, -1, axis=1)


def review(inputs, answer, trace):
    yield from over_memory_limits(trace, device=10 << 20, pinned=7 << 10)
    yield from left_running(trace)
