"""pageable-copy: an async copy blocked the host, because the host's side of it is pageable memory."""

from collections.abc import Iterator

from cudalab.diagnose.delays import SHORTEST_DELAY, Delay, Losses, noticeable
from cudalab.diagnose.evidence import Evidence
from cudalab.diagnose.finding import Finding
from cudalab.diagnose.nodes import MILLISECOND, calls_after
from cudalab.diagnose.wording import lights, milliseconds
from cudalab.model.trace import Call, Operation, Trace


def find(evidence: Evidence) -> Iterator[Finding]:
    if any(operation.pageable for operation in evidence.trace.operations):
        yield from (_report(each, evidence) for each in noticeable(_delays(evidence), evidence.trace))


def _delays(evidence: Evidence) -> Iterator[Delay]:
    trace = evidence.trace
    for copy, before in zip(trace.operations, evidence.edges.after, strict=True):
        call = trace.calls[copy.call]
        if copy.pageable and not call.synchronous:
            length = _blocked(call, copy, [trace.operations[number] for number in before])
            if length >= SHORTEST_DELAY and not (copy.direction == "download" and _waits_next(call, trace)):
                yield Delay(copy, copy, length)


def _blocked(call: Call, copy: Operation, ahead: list[Operation]) -> int:
    """For how much of the call the copy was running, or waiting for its turn."""
    if call.end is None or copy.start is None or copy.start > call.end:
        return 0
    turn = max([call.start, *(operation.end or 0 for operation in ahead)])
    return turn - call.start + min(call.end, copy.end or call.end) - copy.start


def _waits_next(call: Call, trace: Trace) -> bool:
    """Whether the thread would have waited for it at once anyway, after only more downloads and records."""
    done = call.end or 0
    records = set()
    for later in calls_after(call, trace):
        if later.start - done > MILLISECOND:
            return False
        operation = None if later.operation is None else trace.operations[later.operation]
        if operation and operation.kind == "record" and later.stream == call.stream:
            records.add(operation.id)
        elif operation is None or operation.direction != "download" or later.stream != call.stream:
            # An event that was recorded ahead of the download doesn't wait for it.
            covers = later.stream in (None, call.stream) if later.event is None else later.awaited in records
            return later.action == "sync" and later.cause is None and covers
        done = later.end or done
    return False


def _report(losses: Losses, evidence: Evidence) -> Finding:
    words, copy = evidence.words, losses.longest.behind
    call = evidence.trace.calls[copy.call]
    side = "source" if copy.direction == "upload" else "destination"
    site, dialect = words.site(call), evidence.dialect
    makes_array = site and dialect.makes_pageable.search(site.text)
    return Finding(
        rule="pageable-copy",
        severity="warning",
        message=f"an async {copy.name} blocked {words.actor(call)} for {losses.in_words}, "
        f"because its {side} is pageable memory",
        fix=dialect.pass_pinned_memory if makes_array else dialect.pin_memory.format(side=side),
        site=site,
        steps=(
            words.step(call, f"blocks for {milliseconds(losses.longest.length)}"),
            words.step(copy, f"copies {copy.nbytes:,} pageable bytes"),
        ),
        count=losses.times,
        **lights([call, copy]),
    )
