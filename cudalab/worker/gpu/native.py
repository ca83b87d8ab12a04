"""Runs a program that isn't Python: it takes the worker's place, with the recorder loaded into it."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from time import perf_counter_ns

from cudalab.errors import CannotRun
from cudalab.ptx.parse import USER_FILE
from cudalab.record import guard
from cudalab.record.driver import NoRecorder, find_cupti
from cudalab.record.driver.build import UNRECORDED, built_library
from cudalab.record.journal import records as r
from cudalab.record.journal.job import Job
from cudalab.record.journal.writer import Journal
from cudalab.record.native import NoLibrary
from cudalab.worker.compile_errors import report_failure
from cudalab.worker.gpu import nvcc
from cudalab.worker.gpu.checks import describe_driver

_SOURCE_IN_PTX = re.compile(r'(\.file\s+\d+\s+)"([^"\n]*\.cu)"', re.IGNORECASE)
# More is a library's, and would take minutes to read.
_MOST_PTX_BYTES = 32 << 20


def run_native(job: Job, folder: Path, journal: Journal, wait_for_start: Callable[[], None]) -> int:
    """Builds it first, since that needs no GPU lock. Returns only if it could not be built."""
    try:
        variables = {"CUDALAB_RECORDER_CUPTI": find_cupti(), "CUDALAB_RECORDER_FOLDER": str(folder)}
        library = built_library()
    except (NoRecorder, NoLibrary) as reason:
        raise CannotRun(UNRECORDED.format(reason)) from None
    with contextlib.suppress(NoLibrary):
        variables["CUDALAB_RECORDER_GUARD"] = str(guard.built_library())
    variables |= {"CUDALAB_RECORDER_STARTS_DRIVER": "1"} if job.check_backend else {}
    executable = program = Path(job.program).absolute()
    journal.write(r.ThreadSeen(0, threading.get_ident(), "", False))
    if job.language == "executable":
        modules = _ptx_in(program)
    else:
        try:
            built = nvcc.build(program, job.nvcc_options, fuse=job.fuse)
        except nvcc.BuildFailed as failure:
            wait_for_start()
            return report_failure(failure.args[0], program, journal, perf_counter_ns())
        os.write(sys.stderr.fileno(), built.warnings)
        executable, modules = folder / "program", built.ptx
        executable.write_bytes(built.executable)
        executable.chmod(0o700)
        variables |= {"CUDALAB_RECORDER_FUSE": "1"} if built.has_fuse else {}
    wait_for_start()
    journal.write(r.RecorderStarted(describe_driver(), str(executable)))
    for key, ptx in enumerate(modules, 1):
        journal.write(_module(key, ptx))
    journal.write(r.Started(perf_counter_ns(), str(program)))
    variables["CUDALAB_RECORDER_SEGMENT"] = str(journal.segments)
    _become(executable, job.command_line, library, variables)
    return 1


def _become(executable: Path, arguments: list[str], library: Path, variables: dict[str, str]) -> None:
    # LD_PRELOAD can't hold a path with a space.
    os.set_inheritable(descriptor := os.open(library, os.O_RDONLY), True)
    path, others = f"/proc/self/fd/{descriptor}", os.environ.get("LD_PRELOAD")
    variables |= {"CUDALAB_RECORDER_PRELOAD": others} if others else {}
    variables["LD_PRELOAD"] = f"{path} {others or ''}"
    # The parent asks for Python's stacks with the first. Python itself ignores the others.
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(executable, arguments, {"NVTX_INJECTION64_PATH": path, **os.environ, **variables})
    except OSError as error:
        raise CannotRun(f"Can't run {executable}: {error.strerror}.") from None


def _module(key: int, ptx: str) -> r.ModuleSeen:
    """Lines are followed in the first CUDA file that it names, which is the one that was compiled."""
    for found in _SOURCE_IN_PTX.finditer(ptx):
        # It is written as a string in C.
        path = os.fsdecode(found[2].encode().decode("unicode_escape").encode("latin-1"))
        if Path(path).is_file():
            renamed = f'{ptx[: found.end(1)]}"{USER_FILE}"{ptx[found.end() :]}'
            return r.ModuleSeen(key, renamed, r.CudaSource("", path, 0), by_name=True)
    return r.ModuleSeen(key, ptx, None, by_name=True)


def _ptx_in(executable: Path) -> list[str]:
    """nvcc packs it in beside the cubins, unless it is told not to."""
    if not shutil.which("cuobjdump"):
        return []
    command = ["cuobjdump", "--dump-ptx", str(executable)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as dump:
        assert dump.stdout
        text = dump.stdout.read(_MOST_PTX_BYTES).decode(errors="replace")
        dump.kill()
    parts = re.split(r"^Fatbin \w+ code:$", text, flags=re.MULTILINE)
    return [part[part.index("\n.version") :] for part in parts if "\n.version" in part]
