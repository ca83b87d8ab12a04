import numpy as np

from cudalab.classroom.resources import over_memory_limits


def make_inputs(rng):
    return {
        "recording": rng.randint(0, 1_000_000, (8, 4096), np.int32),
        "baseline": rng.randint(0, 1_000_000, 4096, np.int32),
    }


def expected(inputs):
    average, smoothed = inputs["baseline"], []
    for chunk in inputs["recording"]:
        average = (3 * average + chunk) // 4
        smoothed.append(average)
    return np.array(smoothed)


def review(inputs, answer, trace):
    yield from over_memory_limits(trace, device=100 << 10, pinned=100 << 10)
