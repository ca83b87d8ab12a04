"""Whether this machine's GPU can be used, and so what `--backend auto` means."""

import importlib.util
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import msgspec

from cudalab.errors import BackendMissing, BadInput, CannotRun
from cudalab.record.journal.check import Check
from cudalab.record.journal.job import SimOptions

Backend = Literal["gpu", "sim"]
_Choice = TypeVar("_Choice", bound=str)

# The checks that no other library has to pass.
FOR_PYCUDA = ("PyCUDA", "nvcc")
_PROBE_SECONDS = 60


def first_choice(notify: Callable[[str], object], needs_pycuda: bool = True) -> Backend:
    """A cheap guess, with no process started. The worker has the last word on a GPU."""
    if importlib.util.find_spec("pycuda") is not None or (not needs_pycuda and _seems_to_have_gpu()):
        return "gpu"
    return fall_back(BackendMissing("PyCUDA is not installed."), notify)


def why_no_gpu(language: Literal["cuda", "torch"]) -> BackendMissing | None:
    """For labs that need no PyCUDA. Their workers don't check for themselves."""
    if language == "cuda" and not shutil.which("nvcc"):
        return BackendMissing("nvcc is not on the PATH.")
    if language == "torch" and importlib.util.find_spec("torch") is None:
        return BackendMissing("PyTorch is not installed.")
    if not _seems_to_have_gpu():
        return BackendMissing("No NVIDIA GPU was found.")
    problems = (each for each in probe_gpu(quick=True) if each.status == "problem")
    problem = next((each for each in problems if each.name not in FOR_PYCUDA), None)
    return BackendMissing(f"{problem.detail}. {problem.fix}") if problem else None


def probe_gpu(*, quick: bool) -> list[Check]:
    """In a child process, since a broken driver can crash or hang."""
    command = [sys.executable, "-P", "-m", "cudalab.worker.gpu.checks", *(["quick"] if quick else [])]
    try:
        probe = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_PROBE_SECONDS)
        output, failure = probe.stdout, probe.returncode and f"died with code {probe.returncode}"
    except subprocess.TimeoutExpired as expired:
        output, failure = expired.stdout or b"", f"gave no answer in {_PROBE_SECONDS} s"
    checks = msgspec.json.Decoder(Check).decode_lines(output)
    if failure:
        fix = "See what nvidia-smi says, and whether `python -c 'import pycuda.autoinit'` works."
        checks.append(Check("probe", "problem", f"The process that probes the GPU {failure}", fix))
    return checks


def fall_back(reason: BackendMissing, notify: Callable[[str], object], to: str = "the simulator") -> Backend:
    if _seems_to_have_gpu():
        cause = str(reason).partition(". ")[0].removesuffix(".")
        notify(f"Using {to}, not this machine's GPU: {cause}. See `cudalab doctor`.")
    return "sim"


def _seems_to_have_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) or Path("/dev/nvidiactl").exists()


def explain_missing_gpu(reason: BackendMissing, instead: str = "sim") -> CannotRun:
    way_out = f"`cudalab doctor` tells more. Anything but recording also works with `--backend {instead}`."
    return CannotRun(f"Can't run on a GPU. {reason}\n{way_out}")


def simulator_if(sim: SimOptions | None, backend: _Choice) -> _Choice | Literal["sim"]:
    """The backend to use where `sim` holds what only the simulator can do."""
    if sim and backend not in ("auto", "sim"):
        raise BadInput(f"A profile or a schedule is for the simulator. Leave out `--backend {backend}`.")
    return "sim" if sim else backend
