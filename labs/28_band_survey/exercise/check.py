import numpy as np

# The GPU's clock and the host's agree far more closely than this.
CLOCK_SLACK_NS = 2_000_000


def make_inputs(rng):
    return {"noise": rng.randint(1, 100, 64, np.int32), "samples": rng.randint(20, 900, (6, 64), np.int32)}


def expected(inputs):
    return inputs["samples"] ** 2 - inputs["noise"]


def review(inputs, answer, trace, work):
    calls = [call for call in trace.calls if call.action == "work" and call.start >= trace.solve_began]
    trackers, warm_ups = work.launches("track_floor"), [call for call in calls if call.name == "warm_up"]
    if not any(_runs_through(op, call) for op in trackers for call in warm_ups):
        yield "`track_floor` must run all through `warm_up`."
    elif not any(_was_told_to_stop(op, trace, work) for op in trackers):
        yield "`track_floor` must end because the host says so, and here the word never reaches it."

    bands = len(inputs["samples"])
    swept = sorted(op.end for op in work.launches("sweep") if op.end is not None)
    plotted = sorted(call.start for call in calls if call.name == "plot")[-bands:]
    if len(plotted) < bands:
        yield 'Each band needs its own `kit.host_work("plot", ms=25)`.'
    elif any(start + CLOCK_SLACK_NS < end for start, end in zip(plotted, swept, strict=False)):
        yield "The host starts to plot a band before that band has been swept."


def _runs_through(op, call):
    return op.call < call.id and (op.end is None or op.end + CLOCK_SLACK_NS > call.end)


def _was_told_to_stop(op, trace, work):
    flags = {access.buffer for access in op.accesses if access.loop is not None or access.kind != "plain"}
    return any(
        any(access.writes and access.buffer in flags for access in other.accesses)
        and not work.before(op, other)
        for other in [*trace.calls[op.call + 1 :], *trace.operations[op.id + 1 :]]
    )
