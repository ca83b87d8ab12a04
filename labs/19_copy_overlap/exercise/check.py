import numpy as np

SCAN_BYTES = 16 << 20


def make_inputs(rng):
    return {"samples": rng.randint(1, 1000, (10, 1024), np.int32), "gains": rng.randint(2, 50, 10, np.int32)}


def expected(inputs):
    return inputs["samples"] * inputs["gains"][:, None]


def review(inputs, answer, trace):
    queued = [op for op in trace.operations if trace.calls[op.call].start >= trace.solve_began]
    # A warm-up may bring copies of its own.
    scans, launches = len(inputs["gains"]), sum(op.kind == "kernel" for op in queued)
    for direction in ("upload", "download"):
        moved = sum(op.nbytes for op in queued if op.direction == direction) / SCAN_BYTES
        if not scans <= moved <= max(scans, launches) + 1:
            yield f"Copy each scan whole, once each way: the {direction}s come to {moved:.3g} scans."
