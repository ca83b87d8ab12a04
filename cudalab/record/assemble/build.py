"""From a Log, and what the parent saw of the process, to a Trace."""

from collections import Counter

from cudalab.model.calls import VARIABLES
from cudalab.model.trace import WORK, WORK_ACTIONS, Device, Trace
from cudalab.ptx.symbols import short_name
from cudalab.record.assemble.calls import CallBuilder
from cudalab.record.assemble.choices import choices_of
from cudalab.record.assemble.ending import Observed, ending_of, skipped_tests
from cudalab.record.assemble.frames import locate
from cudalab.record.assemble.log import Log
from cudalab.record.assemble.places import Places
from cudalab.record.assemble.releases import find_releases
from cudalab.record.assemble.states import settle_operations
from cudalab.record.journal.job import Job

_NO_DEVICE = {"gpu": "no device used", "sim": "simulator"}
_MOST_NAMED = 3
_UNFINISHED = ("queued", "running")


def build_trace(job: Job, log: Log, observed: Observed) -> Trace:
    assert log.started is not None
    places, program = _places(job, log, log.started.path)
    built = CallBuilder(log, places, log.started.time, observed.time)
    ranges = log.ranges.between(log.started.time, observed.time, built.objects.thread)
    device, environment = _device(job, log)
    ending = ending_of(job, log, observed, places, built.objects)
    if log.paused:
        ending.choices = tuple(choices_of(log, built, places))
    trace = Trace(
        backend=job.backend,
        device=device,
        schedule=job.sim.schedule,
        approximate=log.approximate,
        program=program,
        dialect=_dialect(job, log, built),
        environment=environment,
        sources=places.sources,
        sites=places.sites,
        threads=built.objects.threads,
        streams=built.objects.streams,
        events=built.objects.events,
        buffers=built.addresses.buffers,
        kernels=built.kernels.kernels,
        calls=built.calls,
        operations=built.queued.operations,
        ranges=ranges,
        dropped_calls=log.window.dropped,
        solve_began=log.solve_called.time - log.started.time if log.solve_called else 0,
        solve_ended=log.solve_returned.time - log.started.time if log.solve_returned else None,
        ending=ending,
        stdout=observed.stdout,
        stderr=observed.stderr,
    )
    if job.language != "python":
        _mark_exit_wait(trace)
    settle_operations(trace, built.queued.spans, spans_complete=log.spans_complete)
    find_releases(trace, built.queued.spans)
    _mark_stuck_loops(trace, built, log)
    built.addresses.set_checksums(log.checksums)
    built.addresses.set_values(log.values, built.calls, log.started.time)
    if not log.device:
        # Only now, since PTX knows a kernel by its symbol.
        for kernel in trace.kernels:
            kernel.name = short_name(kernel.name)
    trace.blind_spots = [*log.unseen, *skipped_tests(log, places), *_blind_spots(trace, built, job, log)]
    return trace


def _mark_exit_wait(trace: Trace) -> None:
    """The `main` of a C++ exercise waits for the GPU after `solve`. That is no line of the student's."""
    if trace.solve_ended is None:
        return
    later = (call for call in trace.calls if call.start >= trace.solve_ended and call.thread == 0)
    if wait := next((call for call in later if call.action == "sync"), None):
        wait.cause, wait.site = "exit", None


def _places(job: Job, log: Log, path: str) -> tuple[Places, str]:
    """With the program's name in the Trace."""
    if job.language == "python":
        places = Places(log.sites, path, "python")
        return places, f"-m {job.program}" if job.is_module else places.file(path)
    executable = log.recorder and log.recorder.executable
    places = Places(locate(executable, log.frames.values()) if executable else log.sites, path, "cuda")
    return places, places.file(path) if job.language == "cuda" else job.program


def _device(job: Job, log: Log) -> tuple[Device, dict[str, str]]:
    """With the environment in which it was started."""
    if log.device:
        return log.device.device, log.device.environment
    if not (found := log.found_device):
        return Device(name=_NO_DEVICE[job.backend]), {}
    device = Device(
        name=found.name,
        driver=log.recorder.driver if log.recorder else "",
        multiprocessors=found.multiprocessors,
        threads_per_multiprocessor=found.threads_per_multiprocessor,
    )
    return device, {
        name: value for name, value in zip(VARIABLES, found.variables, strict=True) if value is not None
    }


def _dialect(job: Job, log: Log, built: CallBuilder) -> str:
    """Of several libraries, the one whose streams the program makes."""
    if job.language == "python" and (log.device or not log.found_device):
        return "pycuda"
    makers = {call.name for call in built.calls if call.function == "cuStreamCreate"}
    first = ["torch"] if "torch.cuda.Stream" in makers or not makers else []
    return next((name for name in (*first, "cupy", "numba", "torch", "jax") if name in log.libraries), "cuda")


def _mark_stuck_loops(trace: Trace, built: CallBuilder, log: Log) -> None:
    for operation in trace.operations:
        if operation.state == "running" and operation.kernel is not None:
            span = built.queued.spans.get(operation.id)
            blown = built.kernels.stuck_in(trace.kernels[operation.kernel], log.blown)
            operation.stuck_in = (span.stuck_in if span else ()) or blown


def _blind_spots(trace: Trace, built: CallBuilder, job: Job, log: Log) -> list[str]:
    ready_made = log.device and any(module.seen.ptx is None for module in built.kernels.modules.values())
    unknown = sum(operation.state == "unknown" for operation in trace.operations)
    indirect = " and ".join(built.queued.launches.indirect)
    work = [operation for operation in trace.operations if operation.kind in WORK]
    opaque = Counter(operation.name for operation in work if operation.opaque)
    named = ", ".join(f"`{name}`" for name, _ in opaque.most_common(_MOST_NAMED))
    named += " and others" * (len(opaque) > _MOST_NAMED)
    is_python, is_pinned = job.language == "python", any(each.space == "pinned" for each in trace.buffers)
    # On one stream, kernels can race only with the host, and PyTorch's or CuPy's don't use its memory.
    could_race = log.device or not is_python or len({operation.stream for operation in work}) > 1
    tried = any(call.action in WORK_ACTIONS or call.error for call in trace.calls)
    unfused = job.language != "cuda" and any(
        op.kind == "kernel"
        and op.state != "done"
        and trace.threads[trace.calls[op.call].thread].ordered_as_seen
        for op in work
    )
    spots = {
        "No GPU work was seen.": not tried and trace.ending.kind == "exit" and not log.unseen,
        "A ready-made cubin was loaded. What its kernels read and write is unknown.": ready_made,
        f"What these read and write is unknown, so any race of theirs went unseen: {named}.": (
            opaque and could_race
        ),
        "Kernels that cudalab didn't compile have no fuse. The kill ended them, wherever they were.": (
            unfused and trace.ending.kind == "cut"
        ),
        "The program exited before its GPU work had ended, which loses what that would have printed or "
        "written. Wait for it with `cudaDeviceSynchronize()`.": (
            not is_python
            and trace.ending.kind == "exit"
            and any(op.state in _UNFINISHED for op in work)
            and not any(call.error for call in trace.calls)
        ),
        "No lines were found for the calls. That takes a build with `-g`, and addr2line on the PATH.": (
            not is_python and trace.calls and not trace.sites
        ),
        "What the program's callbacks read and write was not seen.": (
            is_pinned and any(op.kind == "callback" and op.opaque for op in trace.operations)
        ),
        "The host's accesses to managed memory were not seen.": (
            job.backend == "gpu" and any(each.managed and each.space == "device" for each in trace.buffers)
        ),
        f"Only the end of this long run was kept: {trace.dropped_calls:,} earlier calls went unchecked.": (
            trace.dropped_calls
        ),
        "The simulator's sequence of random numbers differs from a GPU's, even for the same seed.": (
            built.kernels.simulates_random_numbers
        ),
        f"Pointers that {indirect} found in memory were not followed.": indirect,
        f"Operations whose state at the end is unknown: {unknown:,}.": unknown,
    }
    return [text for text, applies in spots.items() if applies]
