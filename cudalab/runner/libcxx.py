"""Builds C++'s standard library for the simulator, once, before any run's limits begin."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from cudalab.cpp.build import build_libraries, may_need_libcxx
from cudalab.cpp.toolchain import Toolchain

_SECONDS_BETWEEN_REPORTS = 15


def prepare_for(source: Path, nvcc_options: Sequence[str], notify: Callable[[str], object]) -> None:
    """By a guess. If that is wrong, the worker's link builds it, with no word."""
    tools = Toolchain()
    if not tools.has_libcxx and (tools.has_slow_libc or may_need_libcxx(source, nvcc_options)):
        ensure_libcxx(notify)


def ensure_libcxx(notify: Callable[[str], object]) -> None:
    if (tools := Toolchain()).has_libcxx:
        return
    notify("Building C++'s standard library for the simulator. This happens once, and takes a few minutes.")
    began = time.monotonic()
    with ThreadPoolExecutor() as pool:
        building = pool.submit(build_libraries, tools, with_libcxx=True)
        while wait([building], _SECONDS_BETWEEN_REPORTS).not_done:
            notify(f"Still building it, after {time.monotonic() - began:.0f} s.")
        building.result()
