"""Every frame must count once, without pageable memory hiding the race."""

import numpy as np


def make_inputs(rng):
    return {"frames": rng.randint(0, 256, (5, 256)).astype(np.int32)}


def expected(inputs):
    return inputs["frames"].sum(axis=0, dtype=np.int32)


def review(inputs, answer, trace, work):
    for launch in work.launches("accumulate"):
        frames = _buffers(launch, writes=False) - _buffers(launch, writes=True)
        uploads = [op for op in trace.operations[: launch.id] if _buffers(op, writes=True) & frames]
        if uploads and uploads[-1].pageable:
            yield "A frame comes from pageable memory: keep the slots pinned."
            return


def _buffers(operation, writes):
    return {access.buffer for access in operation.accesses if access.writes == writes}
