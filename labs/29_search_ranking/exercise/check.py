import numpy as np

# A host clock also counts the launch and the host's waking up.
TOLERANCE_MS = 20


def make_inputs(rng):
    terms = rng.randint(70, 100)
    return {"documents": rng.randint(0, terms, (32, 24), np.int32), "query": rng.randint(1, 9, 128, np.int32)}


def expected(inputs):
    documents, query = inputs["documents"], inputs["query"]
    weights = query * 10000 // (1 + np.bincount(documents.ravel(), minlength=query.size))
    return {"scores": weights[documents].sum(axis=1)}


def review(inputs, answer, trace, work):
    if any(kernel.name == "count_terms" and not kernel.asserts for kernel in trace.kernels):
        yield "`count_terms` must keep its assertion."
    if any(trace.streams[op.stream].kind != "non-blocking" for op in work.launches("score")):
        yield "`score` must stay on the engine's stream, with the flags that it has."

    reported, true_ms = np.asarray(answer.get("score_ms")), 30 + inputs["documents"][0, 0] % 30
    if reported.shape or reported.dtype.kind not in "iuf":
        yield 'The answer needs "score_ms", a number of milliseconds.'
    elif not abs(reported - true_ms) <= TOLERANCE_MS:
        yield f"You reported {reported:.1f} ms, but `score` works for {true_ms} ms on these documents."
