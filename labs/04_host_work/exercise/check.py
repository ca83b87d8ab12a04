import numpy as np

# The GPU's clock and the host's agree far more closely than this.
CLOCK_SLACK_NS = 2_000_000


def make_inputs(rng):
    return {"scene": rng.randint(1, 1000, 64, np.int32), "lights": rng.randint(2, 1000, 6, np.int32)}


def expected(inputs):
    return inputs["lights"] * inputs["scene"].sum()


def review(inputs, answer, trace, work):
    frames = len(inputs["lights"])
    rendered = sorted(op.end for op in work.launches("render") if op.end is not None)[:frames]
    encodes = sorted(call.start for call in trace.calls if call.action == "work" and call.name == "encode")
    if sum(start >= trace.solve_began for start in encodes) < frames:
        yield "Each frame needs its own 20 ms in `encode`."
    elif any(start + CLOCK_SLACK_NS < end for start, end in zip(encodes[-frames:], rendered, strict=False)):
        yield "The host starts to encode a frame before that frame has been rendered."
