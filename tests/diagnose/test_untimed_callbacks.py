"""A GPU doesn't time a C++ program's callbacks, so a slow one is inferred from the work behind it."""

import pytest
from msgspec.structs import replace

from cudalab.catalog import find_lab
from cudalab.diagnose import diagnose
from cudalab.runner.saved import load_recording


def untimed(variant):
    """PyCUDA's recording of lab4, as it would be with no sight of its callbacks."""
    trace = load_recording(find_lab("4").variant(variant))
    operations, ends = [], {}
    for op in trace.operations:
        if op.kind == "callback":
            op = replace(op, opaque=True, body=None, accesses=(), start=ends[op.stream], end=ends[op.stream])
        operations.append(op)
        ends[op.stream] = op.end
    return replace(trace, operations=operations)


def idle(trace):
    return [finding for finding in diagnose(trace) if finding.rule == "idle-gpu"]


@pytest.mark.parametrize(("variant", "counts"), [("heavy-callback", [6]), ("fixed", [])])
def test_only_a_slow_one_is_reported_and_only_as_possible(variant, counts):
    findings = idle(untimed(variant))
    assert [finding.count for finding in findings] == counts
    assert all("possible" in finding.message for finding in findings)


def test_a_wait_for_a_copy_engine_is_not_the_callbacks():
    trace = untimed("heavy-callback")
    first, *others = trace.operations
    assert not idle(replace(trace, operations=[replace(first, end=others[-1].end), *others]))
