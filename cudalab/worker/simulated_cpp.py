"""Builds a CUDA C++ program and runs it in the simulator, inside this process."""

import ctypes
import os
import sys
from pathlib import Path

from cudalab.cpp.build import build
from cudalab.cpp.toolchain import Toolchain
from cudalab.errors import CannotRun
from cudalab.ptx.clang import CompileFailed
from cudalab.record.journal import records as r
from cudalab.record.journal.job import Job
from cudalab.record.journal.writer import Journal
from cudalab.record.native import NoLibrary
from cudalab.record.python.host import trace_locks, trace_threads
from cudalab.sim.backend import SimBackend
from cudalab.sim.bindings.cudart import LineRecorder, Process
from cudalab.sim.interpreter.instructions.printing import set_long_bits
from cudalab.worker.compile_errors import report_failure


def run_simulated(job: Job, folder: Path, journal: Journal, control: memoryview) -> int:
    """Returns only if it could not be built."""
    source, tools, schedule = Path(job.program).absolute(), Toolchain(), job.sim.schedule
    try:
        program = build(source, job.nvcc_options, tools, steps=bool(schedule and schedule.moves is not None))
    except CompileFailed as failure:
        return report_failure(failure.log.encode(), source, journal, 0)
    except CannotRun as refusal:
        # Before this, it would be the backend that is missing.
        journal.write(r.Started(0, str(source)))
        raise CannotRun(f"{str(refusal)[0].upper()}{str(refusal)[1:].removesuffix('.')}.") from None
    os.write(sys.stderr.fileno(), program.warnings.encode())
    library = folder / f"program{tools.suffix}"
    library.write_bytes(program.library)

    set_long_bits(8 * ctypes.sizeof(ctypes.c_long))
    backend = SimBackend(job, folder, journal, control)
    recorder = LineRecorder(backend, journal, control, program)
    if backend.refusals:
        backend.refusals.site = recorder.site
    trace_threads(recorder)
    trace_locks(recorder)
    journal.write(r.RecorderStarted(backend.describe_driver()))
    journal.write(backend.describe_device())
    journal.write(r.Started(backend.now(), str(source)))

    def finish() -> None:
        journal.write(r.Finished(backend.now()))
        backend.finish()
        journal.close()

    try:
        Process(program, recorder, finish, job.solve).run(library, job.command_line)
    except NoLibrary as reason:
        raise CannotRun(f"The simulator can't run {job.program}: {reason}.") from None
    return 1
