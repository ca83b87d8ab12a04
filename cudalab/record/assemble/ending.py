"""How a run ended: an exception or refusal, the line that didn't compile, or each thread's place at a cut."""

import re
import signal
from collections import Counter
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from cudalab.model.trace import CutReason, Ending, Site, Stack
from cudalab.record.assemble.log import Log
from cudalab.record.assemble.objects import Objects
from cudalab.record.assemble.places import Places
from cudalab.record.journal.job import Job
from cudalab.record.journal.records import Refused, Rejected, SlowKernel
from cudalab.record.journal.usercode import is_users

# nvcc writes `kernel.cu(5): error: …`, and clang `kernel.cu:5:3: error: …`.
_FIRST_ERROR = re.compile(r"kernel\.cu[(:](\d+)(?:\)|:\d+): (?:fatal |catastrophic )?error[^:]*: (.*)")
_THREAD = re.compile(r"^(?:Current thread|Thread) 0x([0-9a-f]+)", re.MULTILINE)
_FRAME = re.compile(r'^  File "(.*)", line (\d+) in ', re.MULTILINE)
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")


class Observed(Struct, kw_only=True):
    """What the parent knows that the journal doesn't. `time` is on the backend's clock."""

    time: int
    # None while the worker is alive.
    exit_code: int | None = None
    cut_by: CutReason | None = None
    stacks: str = ""
    stdout: str = ""
    stderr: str = ""


def ending_of(job: Job, log: Log, observed: Observed, places: Places, objects: Objects) -> Ending:
    limits: dict[CutReason | None, float | None] = {
        "timeout": job.timeout,
        "wall-timeout": job.wall_timeout,
        "stall": job.stall,
    }
    limit = limits.get(observed.cut_by)
    ending = Ending(
        kind=_kind(log, observed),
        time=observed.time - log.pace.started,
        running_time=log.pace.running_time(observed.time),
        exit_code=0 if observed.cut_by else observed.exit_code or 0,
        cut_by=observed.cut_by,
        limit=None if limit is None else round(limit * 1e9),
    )
    if log.refused:
        ending.message, ending.site = log.refused.message, _refused_at(log.refused, log, places)
    elif log.cut and (kernel := log.cut.computing):
        ending.message = _still_computing(kernel, job, observed)
        ending.site = _line_of(log.site_of(kernel.correlation), places)
    elif raised := log.raised:
        ending.message, ending.assertion = raised.message, raised.assertion
        # The recorder gives only the line of a C++ program's failed expectation.
        path = raised.path or (job.program if raised.line and job.language == "cuda" else None)
        ending.site = places.line(path, raised.line) if path else None
        if log.rejected and (located := _locate_compile_error(log.rejected, raised.message, places)):
            ending.message, ending.site = located
    elif ending.kind == "crash":
        number = -ending.exit_code
        ending.message = signal.Signals(number).name if number in list(signal.Signals) else f"signal {number}"
    ending.stacks = _stacks(log, observed.stacks, places, objects)
    return ending


def skipped_tests(log: Log, places: Places) -> list[str]:
    """A note for each refusal that cost one of pytest's tests."""
    notes = []
    for (site, message), count in Counter(
        (_refused_at(r, log, places), r.message) for r in log.skipped
    ).items():
        tests = "A test was" if count == 1 else f"{count} tests were"
        notes.append(f"{tests} skipped{f' at {site.file}:{site.line}' if site else ''}: {message}")
    return notes


def _refused_at(refused: Refused, log: Log, places: Places) -> Site | None:
    launched = None if refused.correlation is None else log.site_of(refused.correlation)
    return _line_of(refused.site if launched is None else launched, places)


def _line_of(seen: int | None, places: Places) -> Site | None:
    number = places.site(seen)
    return None if number is None else places.sites[number]


def _still_computing(kernel: SlowKernel, job: Job, observed: Observed) -> str:
    when = f"after {job.wall_timeout:g} s" if observed.cut_by == "wall-timeout" else "when it was interrupted"
    done = "" if kernel.done is None else f", about {kernel.done:.0%} done"
    return (
        f"The simulator was still computing the kernel {kernel.name} {when}{done}. "
        "Give the kernel less work, wait longer, or run it on a GPU."
    )


def _kind(
    log: Log, observed: Observed
) -> Literal["exit", "exception", "crash", "cut", "unfinished", "running"]:
    if log.refused or (log.cut and log.cut.computing):
        return "unfinished"
    if observed.cut_by:
        return "cut"
    if observed.exit_code is None:
        return "running"
    return "exception" if log.raised else "crash" if observed.exit_code < 0 else "exit"


def _stacks(log: Log, text: str, places: Places, objects: Objects) -> tuple[Stack, ...]:
    numbers = {seen.ident: seen.thread for seen in log.threads.values()}
    stacks = [
        Stack(
            thread=objects.thread(numbers[ident]) if ident in numbers else None,
            frames=tuple(places.line(*frame) for frame in frames),
        )
        for ident, frames in _read_stacks(text)
    ]
    return tuple(sorted(stacks, key=lambda stack: (stack.thread is None, stack.thread)))


def _locate_compile_error(rejected: Rejected, message: str, places: Places) -> tuple[str, Site] | None:
    found = _FIRST_ERROR.search(message)
    if not message.startswith("CompileError") or not found:
        return None
    key = places.cuda(rejected.source)
    source = places.sources[key]
    lines = source.text.splitlines() or [""]
    # An unclosed brace is blamed on the line that PyCUDA adds after the last.
    line = min(max(int(found[1]) - rejected.source.line_offset, 1), len(lines))
    file, offset = (source.within.file, source.within.line - 1) if source.within else (key, 0)
    return f"CompileError: {found[2]}", Site(file, line + offset, lines[line - 1].strip())


def _read_stacks(text: str) -> Iterator[tuple[int, list[tuple[str, int]]]]:
    """Each thread's ident, with the files and lines of the user's frames, innermost first."""
    parts = _THREAD.split(text)[1:]
    seen = set()
    for ident, dump in zip(parts[::2], parts[1::2], strict=True):
        frames = [(_unescape(path), int(line)) for path, line in _FRAME.findall(dump)]
        frames = [frame for frame in frames if is_users(frame[0])]
        if frames and ident not in seen:
            seen.add(ident)
            yield int(ident, 16), frames


def _unescape(path: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[found.lastindex or 0], 16)), path)
