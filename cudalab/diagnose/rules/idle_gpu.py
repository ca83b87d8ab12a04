"""idle-gpu: the GPU sat idle while the host worked, though it had more to do afterwards."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from cudalab.diagnose.delays import Stretches
from cudalab.diagnose.evidence import Evidence
from cudalab.diagnose.finding import Finding
from cudalab.diagnose.nodes import MILLISECOND, calls_before
from cudalab.diagnose.wording import lights, milliseconds
from cudalab.model.intervals import interval_of
from cudalab.model.trace import WORK, Call, Operation, Trace
from cudalab.model.warm_up import warm_up_calls

RULE = "idle-gpu"

_SHORTEST = 2 * MILLISECOND
# Behind a callback that wasn't timed. A shorter gap may be another process's turn on the GPU.
_SHORTEST_INFERRED = 5 * MILLISECOND
_FEWEST_GAPS = 2
# Overlapping must save this much, and this share of the time from the GPU's first work to its last,
# after any warm-up.
_LEAST_GAIN = 10 * MILLISECOND
_LEAST_SHARE = 0.1
_QUEUE_AHEAD = (
    "If the next batch doesn't need this one's result, record an event after each batch, and queue "
    "all the batches before you wait. Then wait on each one's event in turn, and not on the stream. "
    "Or hand each result to a worker thread that waits on an event."
)


class _Gap(NamedTuple):
    """The host worked for `length`, after `cause`, and only then could `resumed` start."""

    cause: Call | Operation
    resumed: Operation
    length: int
    gain: int


def find(evidence: Evidence) -> Iterator[Finding]:
    busy = evidence.activity.busy.intervals
    if not busy:
        return
    began = max(busy[0][0], evidence.trace.calls[warm_up_calls(evidence.trace)].start)
    least = max(_LEAST_GAIN, _LEAST_SHARE * (busy[-1][1] - began))
    host = _HostTime(evidence.trace)
    for gaps, report in (
        (_after_waits(evidence, host), _report_wait),
        (_in_callbacks(evidence, host), _report_callback),
        (_behind_untimed_callbacks(evidence), _report_callback),
    ):
        by_site = defaultdict(list)
        for gap in gaps:
            by_site[evidence.words.site(gap.cause)].append(gap)
        for alike in by_site.values():
            if len(alike) >= _FEWEST_GAPS and sum(gap.gain for gap in alike) >= least:
                yield report(alike, evidence)


class _HostTime:
    """A thread works whenever it is in none of its calls, as well as in work that it declares."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace

    def worked(self, thread: int, start: int, end: int) -> int:
        return end - start - self._in_calls[thread].within(start, end)

    @cached_property
    def _in_calls(self) -> list[Stretches]:
        intervals: list[list[tuple[int, int]]] = [[] for _ in self._trace.threads]
        for call in self._trace.calls:
            if call.action not in ("work", "read", "write", "clock"):
                intervals[call.thread].append(interval_of(call, self._trace))
        return [Stretches(own) for own in intervals]


def _after_waits(evidence: Evidence, host: _HostTime) -> Iterator[_Gap]:
    """The host chose to wait for the GPU, then worked, and only then queued more."""
    trace, busy = evidence.trace, evidence.activity.busy
    idle = [(end, start) for (_, end), (start, _) in pairwise(busy.intervals) if start - end >= _SHORTEST]
    starting = {op.start: op for op in reversed(evidence.activity.work)} if idle else {}
    for since, until in idle:
        resumed = starting.get(until)
        if resumed is None or (asked := trace.calls[resumed.call]).start < since:
            continue
        length = host.worked(asked.thread, since, asked.start)
        if length >= _SHORTEST and (waits := _waits_before(asked, since, trace)):
            longest = max(waits, key=lambda call: busy.within(call.start, since))
            yield _Gap(longest, resumed, length, min(length, busy.within(waits[-1].start, since)))


def _waits_before(call: Call, time: int, trace: Trace) -> list[Call]:
    """The run of deliberate waits that lasted until the GPU fell idle at `time`, latest first."""
    waits = []
    for earlier in calls_before(call, trace):
        asked = earlier.action in ("sync", "query") or earlier.synchronous
        if asked and earlier.start <= time:
            waits.append(earlier)
        elif earlier.start <= time and (earlier.operation is not None or earlier.action == "work"):
            break
    return [] if any(each.cause == "argument" for each in waits) else waits


def _in_callbacks(evidence: Evidence, host: _HostTime) -> Iterator[_Gap]:
    """A callback worked while its stream had more queued."""
    trace = evidence.trace
    holding: dict[int, Operation] = {}
    for operation in trace.operations:
        if operation.body is not None:
            holding[operation.stream] = operation
        elif operation.kind in WORK and (callback := holding.pop(operation.stream, None)):
            body = trace.calls[callback.body or 0]
            since = max(body.start, trace.calls[operation.call].start)
            if (
                body.end is not None
                and (length := host.worked(body.thread, since, body.end)) >= _SHORTEST
                and since < body.end
            ):
                yield _Gap(callback, operation, length, length)


def _behind_untimed_callbacks(evidence: Evidence) -> Iterator[_Gap]:
    """Work started late, with only a callback ahead of it. A GPU doesn't time those of C++ or a library."""
    trace = evidence.trace
    untimed = {op.id for op in trace.operations if op.kind == "callback" and op.opaque}
    if not untimed:
        return
    # A kernel may have been waiting for room beside other kernels, and a copy for a copy engine.
    kernels = Stretches(interval_of(op, trace) for op in evidence.activity.work if op.kind == "kernel")
    copies = Stretches(interval_of(op, trace) for op in evidence.activity.work if op.kind == "copy")
    for operation in evidence.activity.work:
        ahead = [trace.operations[number] for number in evidence.edges.after[operation.id]]
        callback = next((each for each in ahead if each.id in untimed), None)
        ends = [trace.calls[operation.call].end, *(each.end for each in ahead)]
        if callback and operation.start is not None and None not in ends:
            since = min(operation.start, max(end or 0 for end in ends))
            rivals = copies if operation.kind == "copy" else kernels
            length = operation.start - since - rivals.within(since, operation.start)
            if length >= _SHORTEST_INFERRED:
                yield _Gap(callback, operation, length, length)


def _report_wait(gaps: list[_Gap], evidence: Evidence) -> Finding:
    words, (wait, resumed, length, _) = evidence.words, gaps[0]
    between = evidence.trace.calls[wait.id : resumed.call]
    work = [call for call in between if call.action == "work" and words.who(call) == words.who(wait)][:1]
    fetches = any(
        call.synchronous and call.site == between[0].site
        for call in evidence.trace.calls[max(0, wait.id - 1) : wait.id + 1]
    )
    return Finding(
        rule=RULE,
        severity="warning",
        message=f"the GPU sat idle for {milliseconds(sum(gap.length for gap in gaps))} in all: "
        f"{words.actor(wait)} waits for it, then works, and only then queues more",
        fix=(fetches and evidence.dialect.keep_on_device) or _QUEUE_AHEAD,
        site=words.site(wait),
        steps=(
            words.step(wait, "waits until the GPU has nothing left"),
            *(words.step(call, "works while the GPU is idle") for call in work),
            words.step(resumed, f"is queued {milliseconds(length)} later"),
        ),
        count=len(gaps),
        **lights([node for gap in gaps for node in (gap.cause, gap.resumed)] + work),
    )


def _report_callback(gaps: list[_Gap], evidence: Evidence) -> Finding:
    words, (callback, resumed, length, _) = evidence.words, gaps[0]
    stood = f"queued work stood still for {milliseconds(sum(gap.length for gap in gaps))} in all"
    if is_timed := isinstance(callback, Operation) and callback.body is not None:
        what = f"{stood} while the callback `{callback.name}` worked"
    else:
        what = f"{stood} behind a possible slow callback"
    return Finding(
        rule=RULE,
        severity="warning",
        message=f"{what}: a stream starts nothing until its callback returns",
        fix="Let the callback only hand the work to another thread, and return.",
        site=words.site(callback),
        steps=(
            words.step(callback, f"{'works' if is_timed else 'holds the stream'} for {milliseconds(length)}"),
            words.step(resumed, "is queued, and waits for it"),
        ),
        count=len(gaps),
        **lights(node for gap in gaps for node in (gap.cause, gap.resumed)),
    )
