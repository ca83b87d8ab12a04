import numpy as np

THREADS, MOST_MS = 1024, 30


def make_inputs(rng):
    return {"pages": rng.randint(1, 1000, 12, np.int32), "queries": rng.randint(1, 100_000, 3, np.int32)}


def expected(inputs):
    return {"index": inputs["pages"] * 2, "hits": inputs["queries"][:, None] + np.arange(THREADS)}


def review(inputs, answer, trace, work):
    # Any earlier ones are warm-ups.
    look_ups = work.launches("look_up")[-len(inputs["queries"]) :]
    builds = [op for op in work.launches("build_index") if op.end is not None]
    for number, op in enumerate(look_ups, 1):
        if op.end is None:
            continue
        if (ms := (op.end - trace.calls[op.call].start) / 1e6) > MOST_MS:
            yield f"Query {number} is answered {ms:.0f} ms after its launch, and must be within {MOST_MS}."
            return
        if not any(each.start < op.end for each in builds) or not any(op.end < each.end for each in builds):
            yield f"Query {number} must be answered while the index is being built."
            return
