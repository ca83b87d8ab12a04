import numpy as np

# The GPU's clock and the host's agree far more closely than this.
CLOCK_SLACK_NS = 2_000_000


def make_inputs(rng):
    return {
        "blanks": rng.randint(220, 256, (4, 16, 16), np.int32),
        "scans": rng.randint(0, 240, (6, 16, 16), np.int32),
    }


def expected(inputs):
    paper = inputs["blanks"].sum(axis=0) // len(inputs["blanks"])
    return np.maximum(paper - inputs["scans"], 0).sum(axis=2)


def review(inputs, answer, trace, work):
    pages = len(inputs["scans"])
    cleaned = sorted(op.end for op in work.launches("clean") if op.end is not None)
    calls = (call for call in trace.calls if call.action == "work" and call.start >= trace.solve_began)
    archived = sorted(call.start for call in calls if call.name == "archive")[-pages:]
    if len(archived) < pages:
        yield 'Each page needs its own `kit.host_work("archive", ms=25)`.'
    elif any(start + CLOCK_SLACK_NS < end for start, end in zip(archived, cleaned, strict=False)):
        yield "The host starts to archive a page before that page has been cleaned."
