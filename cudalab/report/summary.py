"""What every view says about a run: where it came from, its verdict, its output and where it stopped."""

from collections.abc import Sequence

from cudalab.model.trace import Site, Trace
from cudalab.model.warm_up import warm_up_calls
from cudalab.report.places import full_place
from cudalab.report.timeline.host import time_zero
from cudalab.report.words import counted, duration, one_line, printable, shortened
from cudalab.runner.result import Result

# Runs of one program differ by this much.
_SAME = 1.1
_TRACEBACK = "Traceback (most recent call last):"


def evidence_label(trace: Trace) -> str:
    """Whether it is a simulation, a recording or a run on a GPU. Every view shows this."""
    device = printable(trace.device.name)
    if trace.backend == "sim":
        held = " under a chosen schedule" if trace.schedule else ""
        return f"simulation ({device}){held}; its times are not measurements"
    if trace.recording:
        return printable(f"recording of {device}, driver {trace.device.driver}, {trace.recording.date}")
    return f"GPU: {device}" + ("; approximate times" if trace.approximate else "")


def title_of(results: Sequence[Result]) -> str:
    titles = (
        f"{r.variant.lab.id} {r.variant.lab.name}: {r.variant.lab.manifest.title}"
        if r.variant
        else r.trace.program
        for r in results
    )
    return one_line("; ".join(dict.fromkeys(titles)))


def name_of(result: Result) -> str:
    return result.variant.name if result.variant else one_line(result.trace.program)


def evidence_of(results: Sequence[Result]) -> list[str]:
    """One label if the runs share it, else one for each."""
    labels = [evidence_label(result.trace) for result in results]
    if len(set(labels)) == 1:
        return labels[:1]
    return [f"{name_of(result)}: {label}" for result, label in zip(results, labels, strict=True)]


def headline_of(result: Result) -> str:
    """The outcome, as a key of each view's colours. A run that ended well with an error in it has a "bug"."""
    has_error = result.withheld == "error" or any(finding.severity == "error" for finding in result.findings)
    return "bug" if result.outcome == "ok" and has_error else result.outcome


def notes_of(result: Result) -> list[str]:
    ignored = [f"{counted(result.ignored, 'finding')} ignored."] if result.ignored else []
    return [*filter(None, [result.advice]), *result.blind_spots, *ignored]


def verdict_of(result: Result) -> str:
    """What follows the outcome's word."""
    ending, reason = result.trace.ending, shortened(one_line(result.reason), 300)
    if headline_of(result) == "bug" and result.withheld:
        reason += ", but the program has a bug"
    elif headline_of(result) == "bug":
        reason += f", but with {counted(sum(each.severity == 'error' for each in result.findings), 'error')}"
    # A timeout's reason gives the time itself, and a program that failed before its first call never ran.
    never_ran = not ending.running_time or (ending.kind == "exception" and not result.trace.calls)
    if ending.cut_by in ("timeout", "wall-timeout") or never_ran:
        return f": {reason}"
    return f" after {duration(_time_of(result))}: {reason}"


def _time_of(result: Result) -> int:
    """A lab's leaves out its warm-up, which with a library's import can be ten times all the rest."""
    trace = result.trace
    if result.variant and (first := warm_up_calls(trace)):
        return trace.ending.time - trace.calls[first].start
    return trace.ending.running_time


def _time_drawn(result: Result) -> int:
    return min(_time_of(result), result.trace.ending.time - time_zero(result.trace))


def comparison_of(results: Sequence[Result]) -> str:
    """The speed-up, if two runs on the same device both came to a correct end."""
    if (
        len(results) != 2
        or len(evidence_of(results)) > 1
        or any(r.outcome not in ("ok", "slow") for r in results)
    ):
        return ""
    # Pinning a large buffer can take longer than the work, and varies by more than a fix saves.
    mostly_set_up = any(2 * _time_drawn(result) < _time_of(result) for result in results)
    time_of, aside = (_time_drawn, ", without set-up") if mostly_set_up else (_time_of, "")
    fast, slow = sorted(results, key=time_of)
    short, long = (max(1, time_of(result)) for result in (fast, slow))
    times = f"{duration(short)} against {duration(long)}{aside}"
    if long < short * _SAME:
        return f"They took about as long: {times}."
    return f"{name_of(fast)} ran {long / short:.1f}× as fast as {name_of(slow)}: {times}."


def trimmed_output(trace: Trace, most: int = 6) -> list[str]:
    """Its first line and its last few, less the traceback, which the outcome sums up."""
    before, found, _ = trace.stderr.partition(_TRACEBACK)
    stderr = before if found and trace.ending.kind == "exception" else trace.stderr
    lines = [*trace.stdout.splitlines(), *stderr.splitlines()]
    if len(lines) > most:
        lines = [lines[0], f"… {counted(len(lines) - most + 1, 'more line')}", *lines[2 - most :]]
    return [printable(line[:500].expandtabs()) for line in lines]


def last_places(result: Result) -> list[tuple[str, str]]:
    """`last_sites`, with each site named and quoted."""
    return [(lead, _quoted(site, result.trace)) for lead, site in last_sites(result)]


def last_sites(result: Result) -> list[tuple[str, Site]]:
    """As (what happened, where): the line that raised, or the line on which each thread was cut off."""
    trace, ending = result.trace, result.trace.ending
    if any(finding.severity == "error" for finding in result.findings):
        return []
    if ending.site:
        return [("stopped at" if ending.kind == "unfinished" else "raised at", ending.site)]
    return [
        (f"{_thread_name(stack.thread, trace)} was at", stack.frames[0])
        for stack in ending.stacks[:5]
        if stack.frames
    ]


def _thread_name(thread: int | None, trace: Trace) -> str:
    return "a thread" if thread is None else one_line(trace.threads[thread].name)[:20]


def _quoted(site: Site, trace: Trace) -> str:
    return f"{full_place(site, trace)}  {one_line(site.text)}"
