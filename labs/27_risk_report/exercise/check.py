import numpy as np


def make_inputs(rng):
    return {"trades": rng.randint(1, 1000, (3, 128), np.int32), "rate": rng.randint(80, 140, 1, np.int32)}


def expected(inputs):
    return inputs["trades"].reshape(-1, 32).sum(axis=0) * inputs["rate"]


def review(inputs, answer, trace, work):
    desks = work.launches("value_trades")
    fetches = [call for call in trace.calls if call.action == "work"]
    watched = [[access for access in op.accesses if _is_watched(access)] for op in desks]
    if not all(watched):
        yield "Each `value_trades` must still wait for the rate."
    elif any(access.kind == "plain" for accesses in watched for access in accesses):
        yield "`value_trades` saw the rate in this run, but nothing makes sure that it will."
    if not any(all(op.call < fetch.id for op in desks) for fetch in fetches):
        yield "The desks' kernels must be launched before the host fetches the rate."
    totals = [trace.calls[op.call] for op in work.launches("add_desks")]
    if any(work.before(op, total) for op in desks for total in totals):
        yield "The host waits for a desk before it has queued `add_desks`."


def _is_watched(access):
    return not access.writes and (access.loop is not None or access.kind != "plain")
