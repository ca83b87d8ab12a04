"""Runs the user's program as `python` would, or imports an exercise and calls its `solve`."""

import runpy
import sys
import threading
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType, TracebackType
from typing import TYPE_CHECKING

from cudalab.errors import CannotRun
from cudalab.record.journal.job import Job, Solve
from cudalab.record.journal.libraries import library_lacking_gpu
from cudalab.record.journal.records import (
    Raised,
    Refused,
    SolveCalled,
    SolveReturned,
    Started,
    describe_exception,
)
from cudalab.record.journal.usercode import is_ours, is_users
from cudalab.record.journal.writer import Journal
from cudalab.worker.exercise import Solver

if TYPE_CHECKING:
    from cudalab.record.python.backend import Backend

_NEEDS_GPU = (
    "This program needs {} on an NVIDIA GPU, and the simulator runs only PyCUDA and CUDA C++. "
    "`cudalab doctor` says what can be traced here.\nIt stopped with {:.200}"
)
# A replaced __main__ would be collected, and the worker's own with it.
_worker_main = sys.modules["__main__"]


def run_program(job: Job, journal: Journal, backend: "Backend") -> object:
    """Returns what to pass to sys.exit."""
    main = sys.modules["__main__"] = ModuleType("__main__")
    sys.argv = [job.program, *job.arguments]
    path = job.program if job.is_module else str(Path(job.program).absolute())
    threading.excepthook = _report_in_thread
    journal.write(Started(backend.now(), path))
    try:
        if job.is_module:
            _run_module(job.program)
        elif job.solve:
            _run_exercise(path, main, job.solve, journal, backend)
        else:
            _run_script(path, main)
    except SystemExit as request:
        return request.code
    except BaseException as error:
        if isinstance(error, RecursionError | KeyboardInterrupt):
            backend.broken_off()
        if not (backend.is_gpu or job.solve) and (library := library_lacking_gpu(error)):
            journal.write(Refused(_NEEDS_GPU.format(library, describe_exception(error).partition("\n")[0])))
            return CannotRun.exit_code
        _report(error, journal)
        return 1
    return 0


def _run_script(path: str, main: ModuleType) -> None:
    # Not runpy.run_path, which would drop the script's globals, and so free its buffers, as it returns.
    loader = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=loader)
    sys.path.insert(0, str(Path(path).resolve().parent))
    exec(loader.source_to_code(loader.get_data(path), path), vars(main))


def _run_exercise(path: str, main: ModuleType, solve: Solve, journal: Journal, backend: "Backend") -> None:
    solver = Solver(solve, on_return=lambda: journal.write(SolveReturned(backend.now())))
    # A student's own `if __name__ == "__main__":` is for trying things out, not for the check.
    main.__name__ = "exercise"
    sys.modules["exercise"] = main
    _run_script(path, main)
    journal.write(SolveCalled(backend.now()))
    solver.call(main)


def _run_module(name: str) -> None:
    sys.path.insert(0, str(Path.cwd()))
    runpy._run_module_as_main(name)  # type: ignore[attr-defined]  # what `python -m` itself calls


def _report(error: BaseException, journal: Journal) -> None:
    _hide_our_frames(error, set())
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_users(frame.filename)]
    path, line = (frames[-1].filename, frames[-1].lineno) if frames else (None, 0)
    if isinstance(error, SyntaxError):
        path, line = error.filename, error.lineno
    journal.write(Raised(describe_exception(error), isinstance(error, AssertionError), path, line or 0))
    sys.excepthook(type(error), error, error.__traceback__)


def _report_in_thread(failure: threading.ExceptHookArgs) -> None:
    _hide_our_frames(failure.exc_value, set())
    frames = failure.exc_value.__traceback__ if failure.exc_value else None
    threading.__excepthook__(type(failure)((failure.exc_type, failure.exc_value, frames, failure.thread)))


def _hide_our_frames(error: BaseException | None, seen: set[int]) -> None:
    if error is None or id(error) in seen:
        return
    seen.add(id(error))
    error.__traceback__ = _without_our_frames(error.__traceback__)
    _hide_our_frames(error.__cause__, seen)
    _hide_our_frames(error.__context__, seen)


def _without_our_frames(entry: TracebackType | None) -> TracebackType | None:
    kept = []
    while entry:
        filename = entry.tb_frame.f_code.co_filename
        if not is_ours(filename) and not filename.startswith("<frozen importlib"):
            kept.append(entry)
        entry = entry.tb_next
    for outer in reversed(kept):
        entry = TracebackType(entry, outer.tb_frame, outer.tb_lasti, outer.tb_lineno)
    return entry
