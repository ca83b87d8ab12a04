"""Builds C++'s standard library for the simulator, once, before any run's limits begin."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from cudalab.cpp.build import may_need_libcxx
from cudalab.cpp.toolchain import Toolchain
from cudalab.errors import CannotRun

_SECONDS_BETWEEN_REPORTS = 15
_POLL = 0.1
_BUILD = "from cudalab.cpp import build; build.build_libraries(build.Toolchain(), with_libcxx=True)"
# Runs that begin together share one build.
_building = threading.Lock()


def prepare_for(
    source: Path,
    nvcc_options: Sequence[str],
    notify: Callable[[str], object],
    interrupt: threading.Event | None = None,
) -> None:
    """By a guess. If that is wrong, the worker's link builds it, with no word."""
    tools = Toolchain()
    if not tools.has_libcxx and (tools.has_slow_libc or may_need_libcxx(source, nvcc_options)):
        ensure_libcxx(notify, interrupt)


def ensure_libcxx(notify: Callable[[str], object], interrupt: threading.Event | None = None) -> None:
    """Setting `interrupt` stops the build, and raises KeyboardInterrupt."""
    interrupt = interrupt or threading.Event()
    with _building:
        if interrupt.is_set():
            raise KeyboardInterrupt
        if not Toolchain().has_libcxx:
            _build(notify, interrupt)


def _build(notify: Callable[[str], object], interrupt: threading.Event) -> None:
    """In a process group of its own, so that the compilers can be stopped with it."""
    notify("Building C++'s standard library for the simulator. This happens once, and takes a few minutes.")
    began, reports = time.monotonic(), 1
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _BUILD],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as child:
        try:
            while (log := _log_once_ended(child)) is None:
                if interrupt.is_set():
                    raise KeyboardInterrupt
                if (seconds := time.monotonic() - began) >= reports * _SECONDS_BETWEEN_REPORTS:
                    reports += 1
                    notify(f"Still building it, after {seconds:.0f} s.")
        finally:
            _stop(child)
    if child.returncode:
        cause = log.strip().rpartition("\n")[2] or f"the build ended with code {child.returncode}"
        raise CannotRun(f"Can't build C++'s standard library for the simulator: {cause}")


def _log_once_ended(child: subprocess.Popen[bytes]) -> str | None:
    with contextlib.suppress(subprocess.TimeoutExpired):
        return child.communicate(timeout=_POLL)[1].decode(errors="replace")
    return None


def _stop(child: subprocess.Popen[bytes]) -> None:
    if sys.platform != "win32" and child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
    child.kill()
