import numpy as np

MOST_THREADS = 1024


def make_inputs(rng):
    # The first and last jobs fit, so an error left from an earlier call marks one that it shouldn't.
    between = rng.permutation([128, 1024, *rng.choice([1025, 1536, 2048, 4096], 2)])
    return {
        "rows": rng.randint(1, 1000, (6, 4096), np.int32),
        "factors": rng.randint(2, 50, 6, np.int32),
        "threads": np.array([512, *between, 64], np.int32),
        "gpu": rng.randint(64, 100, 1, np.int32),
    }


def expected(inputs):
    return {
        "rows": inputs["rows"] * inputs["factors"][:, None],
        "refused": (inputs["threads"] > MOST_THREADS).astype(np.int32),
    }


def review(inputs, answer, trace):
    refused = sum(call.repeats for call in trace.calls if call.action == "launch" and call.error)
    if refused < answer["refused"].sum():
        yield "Try each launch with the block size that its job asks for, and let CUDA refuse it."
