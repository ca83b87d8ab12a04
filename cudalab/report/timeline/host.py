"""Which of the host's calls a timeline draws, and as what. It begins where set-up ends."""

import itertools
from collections.abc import Iterator, Sequence, Set

from cudalab.model.trace import Call, Trace
from cudalab.model.warm_up import warm_up_calls
from cudalab.report.timeline.items import Kind

SET_UP = frozenset({"context", "compile", "load", "lookup", "alloc", "create"})
_BRIEF = 1_000_000
# gpuarray.zeros and the like launch a small kernel of their own before the program compiles its kernels.
_MOST_FILLS = 8
# A call that should return at once can take most of a millisecond on a busy machine, but not this long.
_LONG = 2_000_000
# Nor does it take this long many times in a row, unless the queue is full.
_SLOW, _STREAK = 100_000, 8
# What the host does in no time and without CUDA. Most of it is routine.
INSTANT_ACTIONS = frozenset({"read", "write", "clock"})


def time_zero(trace: Trace, cited: Set[int] = frozenset()) -> int:
    """The start of what follows set-up, and a warm-up unless one of the `cited` calls is in that."""
    warm_up = warm_up_calls(trace)
    first = max(_set_up_calls(trace), warm_up if warm_up <= min(cited, default=warm_up) else 0)
    return trace.calls[first].start if first < len(trace.calls) else trace.ending.time


def _set_up_calls(trace: Trace) -> int:
    """How many there are, up to the last set-up call before the first real work."""
    opening = list(itertools.takewhile(lambda call: not _is_work(call, trace), trace.calls))
    launches = [call.id for call in opening if call.action == "launch"]
    last_compile = max((call.id for call in opening if call.action == "compile"), default=0)
    own = [number for number in launches if number > last_compile]
    if len(launches) - len(own) > _MOST_FILLS:
        own = launches
    opening = opening[: min(own, default=len(opening))]
    return max((call.id + 1 for call in opening if call.action in SET_UP), default=0)


def _is_work(call: Call, trace: Trace) -> bool:
    if call.end is None or call.error or call.action in ("work", "sleep"):
        return True
    if call.operation is None:
        return False
    operation = trace.operations[call.operation]
    lasted = max(call.end - call.start, (operation.end or 0) - (operation.start or 0))
    return operation.state != "done" or lasted > _BRIEF or trace.streams[operation.stream].kind != "default"


class HostKinds:
    """`cited` are the calls that findings point at. They are drawn even where their like is left out, and so
    are the host's other accesses and clock reads whose source text is among `cited_texts`.
    """

    def __init__(self, trace: Trace, cited: frozenset[int], cited_texts: Set[str]) -> None:
        self._end = trace.ending.time
        sites = {number for number, site in enumerate(trace.sites) if site.text in cited_texts}
        self._wanted = cited | {
            call.id for call in trace.calls if call.site in sites and call.action in INSTANT_ACTIONS
        }
        self._staging = _staging_buffers(trace)
        self._throttled = set(_slow_streaks([call for call in trace.calls if call.operation is not None]))

    def of(self, call: Call) -> Kind | None:
        """None for a call that isn't drawn."""
        long = (self._end if call.end is None else call.end) - call.start >= _LONG
        wanted = call.id in self._wanted
        match call.action:
            case _ if call.error:
                return "error"
            case "work" | "sleep":
                return call.action
            case "read" | "query" if call.repeats > 1 and long and not wanted:
                return "poll"
            case "read" | "write":
                return call.action if wanted or self._signals_a_kernel(call) else None
            case "await":
                return "join" if long or wanted else None
            case "clock":
                return "clock" if wanted else None
            case "signal" | "switch":
                return "call" if wanted else None
            case "compile" | "context" if long:
                return "set-up"
        return self._of_cuda_call(call, long, wanted)

    def _of_cuda_call(self, call: Call, long: bool, wanted: bool) -> Kind | None:
        if long or call.id in self._throttled:
            return "poll" if call.action == "query" and call.repeats > 1 else "blocked"
        if (call.action in SET_UP or call.cause in ("exit", "dropped")) and not wanted:
            return None
        return "blocked" if call.action == "sync" or call.synchronous else "call"

    def _signals_a_kernel(self, call: Call) -> bool:
        return any(access.writes and access.buffer not in self._staging for access in call.accesses)


def _staging_buffers(trace: Trace) -> set[int]:
    """Filling one is routine. A write to any other pinned buffer can only be meant for a kernel."""
    copied = {access.buffer for op in trace.operations if op.kind == "copy" for access in op.accesses}
    return copied - {
        access.buffer for op in trace.operations for access in op.accesses if access.loop is not None
    }


def _slow_streaks(calls: Sequence[Call]) -> Iterator[int]:
    for slow, group in itertools.groupby(calls, lambda call: (call.end or 0) - call.start >= _SLOW):
        streak = [call.id for call in group]
        if slow and len(streak) >= _STREAK:
            yield from streak
