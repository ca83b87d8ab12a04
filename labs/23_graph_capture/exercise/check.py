import numpy as np


def make_inputs(rng):
    return {
        "clips": rng.randint(1, 1000, (3, 256), np.int32),
        "gains": rng.choice(np.arange(2, 50, dtype=np.int32), 3, replace=False),
    }


def expected(inputs):
    return {"louder": inputs["clips"] * inputs["gains"][:, None], "backwards": inputs["clips"][:, ::-1]}


def review(inputs, answer, trace, work):
    if sum(call.function == "cuGraphInstantiate" and not call.error for call in trace.calls) > 1:
        yield "Instantiate one graph, and use it for every clip."
    for kernel in ("amplify", "reverse"):
        calls = {op.call for op in work.launches(kernel) if trace.calls[op.call].function == "cuGraphLaunch"}
        if len(calls) < len(inputs["clips"]):
            yield f"`{kernel}` must be in the graph, and the graph launched once for each clip."
