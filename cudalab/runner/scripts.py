"""Runs and diagnoses a user's own program."""

import shutil
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from cudalab.diagnose.registry import RULES
from cudalab.errors import BackendMissing, BadInput, CannotRun
from cudalab.record.journal.job import Job, SimOptions, Solve
from cudalab.runner.backends import (
    FOR_PYCUDA,
    explain_missing_gpu,
    fall_back,
    first_choice,
    probe_gpu,
    simulator_if,
)
from cudalab.runner.execute import Unfinished, execute
from cudalab.runner.ignoring import without_ignored
from cudalab.runner.judge import judge
from cudalab.runner.process import RunOptions
from cudalab.runner.programs import language_of, may_do_without_pycuda
from cudalab.runner.result import Result
from cudalab.runner.witness import with_witnesses

STALL = 10.0
# Under the 2 s or so after which a desktop resets a GPU that drives its display.
DISPLAY_STALL = 1.5
_SLOWDOWN = 20
_NEEDS_SOURCE = "A built program needs an NVIDIA GPU. The simulator can run its .cu file."


class UnfinishedScript(CannotRun):
    """With the diagnosis of the run so far."""

    def __init__(self, message: str, result: Result) -> None:
        super().__init__(message)
        self.result = result


def trace_script(
    program: str,
    arguments: Sequence[str] = (),
    *,
    is_module: bool = False,
    nvcc_options: Sequence[str] = (),
    ignore: Sequence[str] = (),
    solve: Solve | None = None,
    backend: Literal["auto", "gpu", "sim"] = "auto",
    timeout: float | None = None,
    stall: float | None = None,
    wall_timeout: float | None = None,
    fuse: bool = True,
    sim: SimOptions | None = None,
    witness: bool = False,
    options: RunOptions | None = None,
    interrupt: threading.Event | None = None,
    notify: Callable[[str], object] = len,
) -> Result:
    """`sim` implies the simulator. With `witness`, the program is run there again for each race."""
    language = "python" if is_module else language_of(Path(program))
    if nvcc_options and language != "cuda":
        raise BadInput("--nvcc is for a .cu file.")
    if unknown := set(ignore) - RULES.keys():
        raise BadInput(f"There is no rule {min(unknown)!r} to ignore. The rules are: {', '.join(RULES)}.")
    job = Job(
        backend="gpu",
        program=program,
        is_module=is_module,
        language=language,
        nvcc_options=tuple(nvcc_options),
        arguments=tuple(arguments),
        solve=solve,
        timeout=timeout,
        stall=stall,
        wall_timeout=wall_timeout,
        fuse=fuse,
        sim=sim or SimOptions(),
    )
    job = _choose(job, simulator_if(sim, backend), notify)
    if job.backend == "sim":
        prepare_simulator(job, notify)
    began = time.monotonic()
    try:
        trace = execute(job, options, interrupt=interrupt, notify=notify)
        if trace.ending.kind == "unfinished":
            raise Unfinished(trace)
    except Unfinished as stop:
        raise UnfinishedScript(str(stop), without_ignored(judge(stop.trace), ignore)) from None
    result = without_ignored(judge(trace), ignore)
    if not witness or result.trace.ending.cut_by == "interrupt":
        return result
    if result.trace.dialect != "pycuda" and language != "cuda":
        notify(
            "No witness was looked for, since that takes the simulator, which runs only PyCUDA and .cu files."
        )
        return result
    # Under another schedule, a program may go on for ever where it didn't.
    limit = timeout or _SLOWDOWN * result.trace.ending.running_time / 1e9 + 1
    quiet = RunOptions(grace_period=_SLOWDOWN * (time.monotonic() - began))

    def rerun(again: SimOptions) -> Result:
        left = wall_timeout and max(0.0, began + wall_timeout - time.monotonic())
        simulated = replace(job, backend="sim", timeout=limit, wall_timeout=left, sim=again)
        trace = execute(simulated, quiet, interrupt=interrupt)
        if trace.ending.cut_by == "wall-timeout":
            raise CannotRun("It ran out of time: raise --wall-timeout.")
        if trace.ending.cut_by == "interrupt":
            raise KeyboardInterrupt
        return judge(trace)

    try:
        prepare_simulator(job, notify)
        return with_witnesses(result, rerun, job.sim.profile)
    except CannotRun as refusal:
        notify(f"No witness was looked for, since that takes the simulator. {refusal}")
        return result


def prepare_simulator(
    job: Job, notify: Callable[[str], object], interrupt: threading.Event | None = None
) -> None:
    """Does ahead of a run, and with word of its progress, what would hold the worker up for minutes."""
    if job.language != "cuda":
        return
    # Slow to import.
    from cudalab.runner.libcxx import prepare_for

    prepare_for(Path(job.program), job.nvcc_options, notify, interrupt)


def _choose(job: Job, backend: Literal["auto", "gpu", "sim"], notify: Callable[[str], object]) -> Job:
    """With its backend, and the stall limit that suits that."""
    is_built = job.language == "executable"
    if backend == "sim" and is_built:
        raise CannotRun(_NEEDS_SOURCE)
    needs_pycuda = job.language == "python" and not may_do_without_pycuda(job.program, job.arguments)
    if backend == "auto" and job.language == "cuda" and not shutil.which("nvcc"):
        backend = fall_back(BackendMissing("nvcc is not on the PATH."), notify)
    if backend == "sim" or (
        backend == "auto" and not is_built and first_choice(notify, needs_pycuda) == "sim"
    ):
        return replace(job, backend="sim", stall=job.stall or STALL)
    # Probed apart, since the script may set CUDA's variables, or fork, before it starts the driver.
    checks = [check for check in probe_gpu(quick=True) if needs_pycuda or check.name not in FOR_PYCUDA]
    problem = next((check for check in checks if check.status == "problem"), None)
    if problem is None:
        limited = any(check.name == "time limit" and check.status == "warning" for check in checks)
        return replace(job, backend="gpu", stall=job.stall or (DISPLAY_STALL if limited else STALL))
    reason = BackendMissing(f"{problem.detail}. {problem.fix}")
    if is_built:
        raise CannotRun(f"{_NEEDS_SOURCE} {reason}")
    if backend == "gpu":
        raise explain_missing_gpu(reason)
    return replace(job, backend=fall_back(reason, notify), stall=job.stall or STALL)
