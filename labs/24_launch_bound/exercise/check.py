import numpy as np

MOST_LAUNCHES, MOST_GRAPHS = 192, 4


def make_inputs(rng):
    return {
        "texts": rng.randint(1, 1 << 31, (12, 128), np.uint32),
        "keys": rng.randint(1, 1 << 31, 64, np.uint32),
    }


def expected(inputs):
    texts = inputs["texts"]
    for key in inputs["keys"]:
        texts = texts * np.uint32(33) + key
    return texts


def review(inputs, answer, trace):
    launches = sum(call.action == "launch" for call in trace.calls)
    if launches > MOST_LAUNCHES:
        yield f"The host makes {launches:,} launches, counting captured ones, and may make {MOST_LAUNCHES}."
    graphs = sum("GraphInstantiate" in call.name for call in trace.calls)
    if graphs > MOST_GRAPHS:
        yield f"The host instantiates {graphs} graphs, and may instantiate {MOST_GRAPHS}."
