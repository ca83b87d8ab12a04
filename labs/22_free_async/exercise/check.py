import numpy as np


def make_inputs(rng):
    return {"frames": rng.randint(1, 1000, (3, 256), np.int32)}


def expected(inputs):
    return {"sharp": 3 * inputs["frames"], "tinted": inputs["frames"] + 7}


def review(inputs, answer, trace, work):
    kernels = [*work.launches("sharpen"), *work.launches("tint")]
    launches = [trace.calls[op.call] for op in kernels]
    if any(work.before(op, launch) for op in kernels for launch in launches):
        yield "The host waits for a kernel before it has queued every frame. Make a stream wait instead."

    used = {access.buffer for op in kernels for access in op.accesses}
    turns = [
        call.function
        for call in trace.calls
        if call.buffer in used and call.function in ("cuMemAllocAsync", "cuMemFreeAsync")
    ]
    if turns != ["cuMemAllocAsync", "cuMemFreeAsync"] * len(inputs["frames"]):
        yield "Give each frame a block from cudaMallocAsync, and call cudaFreeAsync on it before the next."
