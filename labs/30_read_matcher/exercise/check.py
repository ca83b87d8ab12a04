import numpy as np


def make_inputs(rng):
    probe = rng.randint(0, 4, 16, np.int32)
    bases = rng.randint(0, 4, (6, 16, 16), np.int64)
    # Every read agrees somewhere, so that no count is 0.
    bases[:, :, 0] = probe[0]
    return {"probe": probe, "batches": (bases << 2 * np.arange(16)).sum(axis=2)}


def expected(inputs):
    bases = inputs["batches"][:, :, np.newaxis] >> 2 * np.arange(16) & 3
    return (bases == inputs["probe"]).sum(axis=2)


def review(inputs, answer, trace, work):
    batches, compares = len(inputs["batches"]), work.launches("compare")
    if any(trace.calls[op.call].thread == 0 for op in [*compares, *work.launches("tally")]):
        yield "The kernels must be launched from a thread other than the main one."
    if any(upload.pageable for op in compares for upload in _latest_upload(op, trace)):
        yield "Each batch must be uploaded from pinned memory."

    calls = (call for call in trace.calls if call.action == "work" and call.start >= trace.solve_began)
    unpacked = sorted(call.end for call in calls if call.name == "unpack")
    launched = sorted(trace.calls[op.call].start for op in compares)
    if len(unpacked) < batches:
        yield 'Each batch needs its own `kit.host_work("unpack", ms=15)`.'
    elif any(start < end for start, end in zip(launched, unpacked, strict=False)):
        yield "A batch goes to the GPU before it has been unpacked."


def _latest_upload(launch, trace):
    read = {access.buffer for access in launch.accesses if not access.writes}
    uploads = [op for op in trace.operations[: launch.id] if op.direction == "upload"]
    return [op for op in uploads if any(access.buffer in read for access in op.accesses)][-1:]
