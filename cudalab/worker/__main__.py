"""The worker's entry point: `python -m cudalab.worker [RUN-FOLDER]`. A spare reads that from its input."""

import atexit
import contextlib
import faulthandler
import functools
import gc
import importlib
import os
import signal
import sys
import threading
from pathlib import Path
from time import sleep
from typing import TYPE_CHECKING, NoReturn

from cudalab.errors import CannotRun
from cudalab.libcuda import libcuda
from cudalab.record.journal.control import GO, NO_ROOM, open_control
from cudalab.record.journal.job import STACKS_FILE, Job, read_job
from cudalab.record.journal.records import Refused
from cudalab.record.journal.writer import Journal
from cudalab.worker.program import run_program

if TYPE_CHECKING:
    from cudalab.record.guard import Guard
    from cudalab.record.python.backend import Backend

_SLOW_IMPORTS = ("cudalab.worker.tracer", "cudalab.worker.gpu.backend", "pycuda.compiler", "cuda.pathfinder")


def main(folder: Path) -> object:
    job, control = read_job(folder), open_control(folder)

    def give_up() -> NoReturn:
        # Not an exception, which would look like the program's own.
        control[NO_ROOM] = 1
        os._exit(CannotRun.exit_code)

    journal = Journal(folder, when_unwritable=give_up)
    if sys.platform != "win32":
        # faulthandler needs no GIL, so it answers even in a deadlock.
        faulthandler.register(signal.SIGUSR2, (folder / STACKS_FILE).open("a"), all_threads=True)
    if job.language != "python":
        return _run_native(job, folder, journal, control)
    # Imports make many objects and no garbage.
    gc.disable()
    if job.backend == "gpu" and job.check_backend:
        _import_while_driver_starts(control)
    from cudalab.record.guard import load_guard
    from cudalab.worker.tracer import Tracer

    # Before the clocks are replaced, so that a cold cache changes nothing that the program can see.
    guard = load_guard()
    try:
        backend = _start_backend(job, folder, journal, control, guard)
        tracer = Tracer(backend, journal, control, guard)
        gc.freeze()
        gc.enable()
        _wait_for_gpu_lock(job, control)
    except CannotRun as refusal:
        journal.write(Refused(str(refusal)))
        return refusal.exit_code

    # Registered before the program's own handlers, so it runs after them and after its threads.
    atexit.register(tracer.finish)
    status = run_program(job, journal, backend)
    tracer.program_ended()
    return status


def _run_native(job: Job, folder: Path, journal: Journal, control: memoryview) -> int:
    wait = functools.partial(_wait_for_gpu_lock, job, control)
    try:
        if job.backend == "sim":
            from cudalab.worker.simulated_cpp import run_simulated

            wait()
            return run_simulated(job, folder, journal, control)
        from cudalab.worker.gpu.native import run_native

        return run_native(job, folder, journal, wait)
    except CannotRun as refusal:
        journal.write(Refused(str(refusal)))
        return refusal.exit_code


def _import_while_driver_starts(control: memoryview) -> None:
    """The driver takes about as long to start as the imports do, and needs no GIL.

    What fails here fails again in the checks, which say why.
    """
    imported = threading.Event()
    # Named, so that the program's own threads are still numbered from 1.
    thread = threading.Thread(target=_start_driver, args=(control, imported), name="driver")
    thread.start()
    try:
        for name in _SLOW_IMPORTS:
            with contextlib.suppress(ImportError):
                importlib.import_module(name)
    finally:
        imported.set()
        thread.join()


def _start_driver(control: memoryview, imported: threading.Event) -> None:
    # Before this run has the GPU lock, it could disturb another.
    while not control[GO]:
        if imported.wait(0.002):
            return
    with contextlib.suppress(OSError):
        libcuda().cuInit(0)


def _wait_for_gpu_lock(job: Job, control: memoryview) -> None:
    """The imports are done by now. Starting the driver could disturb a run that is going on, so it waits."""
    if job.standing_by:
        _check_backend(job)
    while not control[GO]:
        sleep(0.002)
    _check_backend(job)


def _check_backend(job: Job) -> None:
    if job.backend == "gpu" and job.check_backend and job.language == "python":
        from cudalab.worker.gpu.checks import require_gpu

        require_gpu()


def _start_backend(
    job: Job, folder: Path, journal: Journal, control: memoryview, guard: "Guard | str"
) -> "Backend":
    if job.backend == "gpu":
        from cudalab.worker.gpu.backend import GpuBackend

        return GpuBackend(job, folder, journal, control, guard)
    from cudalab.sim.backend import SimBackend

    return SimBackend(job, folder, journal, control)


if __name__ == "__main__":
    if named := sys.argv[1] if sys.argv[1:] else os.fsdecode(sys.stdin.buffer.read()):
        sys.exit(main(Path(named)))  # type: ignore[arg-type]
