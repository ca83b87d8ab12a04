"""What lab programs need and their libraries lack. It also works under plain `python`."""

import ctypes
import functools
import importlib
import itertools
import sys
import time
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

from cudalab.libcuda import libcuda

__all__ = ["add_callback", "gpu_work", "host_work", "kernel_source"]

_CLOCK_RATE = 13  # CUdevice_attribute


def kernel_source(name: str) -> str:
    """The text of a .cu file that lies beside the running program, or else among cudalab's own."""
    return kernel_path(name, Path(sys.argv[0]).parent).read_text(encoding="utf-8-sig")


def host_work(name: str, ms: float) -> None:
    """Stand in for `ms` milliseconds of work on this thread; timelines show it under `name`.

    Like most large numpy operations, it lets go of the GIL.
    """
    time.sleep(ms / 1000)


def gpu_work(name: str, ms: float) -> None:
    """For PyTorch: queue a kernel on the current stream that stands in for about `ms` milliseconds of work.

    Timelines show it under `name`. It touches no tensor, and leaves room for other streams' kernels.
    """
    cuda = importlib.import_module("torch").cuda
    cuda._sleep(round(ms * _cycles_per_ms(cuda.current_device())))


def add_callback(stream: Any, function: Callable[..., object], *arguments: object) -> None:
    """Call `function(*arguments)` on the driver's own thread once the stream's earlier work is done.

    The stream waits until it returns. It must make no CUDA call, and it needs the GIL.
    """
    _launch_host_function(stream, functools.partial(function, *arguments))


def kernel_path(name: str, folder: Path) -> Path:
    beside = folder / name
    return beside if beside.is_file() else Path(str(files("cudalab.kernels") / name))


@functools.cache
def _cycles_per_ms(device: int) -> int:
    kilohertz = ctypes.c_int()
    libcuda().cuDeviceGetAttribute(ctypes.byref(kilohertz), _CLOCK_RATE, device)
    return kilohertz.value


_pending: dict[int, Callable[[], object]] = {}
_tickets = itertools.count(1)


_run_pending = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda ticket: _pending.pop(ticket)())


def _launch_host_function(stream: Any, function: Callable[[], object]) -> None:
    ticket = next(_tickets)
    _pending[ticket] = function
    handle = ctypes.c_void_p(None if stream is None else stream.handle)
    if status := libcuda().cuLaunchHostFunc(handle, _run_pending, ctypes.c_void_p(ticket)):
        import pycuda.driver

        del _pending[ticket]
        raise pycuda.driver.LogicError(f"cuLaunchHostFunc failed with error {status}")
