"""Builds a CUDA C++ program with nvcc, with line information and with the fuse in its kernels.

nvcc has no way to hand over its PTX on the way, so this asks it for its steps and takes them one by one.
"""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import msgspec

from cudalab import __version__
from cudalab.cache import cached_file
from cudalab.cpp import KIT
from cudalab.cpp.makefile import paths_in_rules
from cudalab.errors import CannotRun
from cudalab.ptx.fuse import add_fuse
from cudalab.ptx.lease import FUSE_ADDRESS
from cudalab.ptx.syntax import PtxError
from cudalab.worker.gpu.fuse import register_limits

_NAMES_ARCHITECTURE = re.compile(r"-arch\b|--gpu-architecture|-gencode|--generate-code")
_VARIABLE = re.compile(r"(\w+)=(.*)", re.DOTALL)


class Built(msgspec.Struct):
    executable: bytes
    # As the compiler wrote it, without the fuse.
    ptx: list[str]
    # What it printed.
    warnings: bytes
    has_fuse: bool


class BuildFailed(Exception):
    """Its argument is what the compiler printed."""


def build(source: Path, options: Sequence[str], *, fuse: bool) -> Built:
    if not shutil.which("nvcc"):
        raise CannotRun("nvcc, which builds CUDA C++, is not on the PATH. Install the CUDA toolkit.")
    architecture = [] if any(map(_NAMES_ARCHITECTURE.match, options)) else ["-arch=native"]
    lines = [] if "-G" in options else ["-lineinfo"]
    with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
        # nvcc passes names to a shell without quoting them well, and goes by a suffix in lower case.
        plain = Path(folder, "program.cu")
        text = source.read_bytes().removeprefix(b"\xef\xbb\xbf")
        plain.write_bytes(b'#line 1 "%s"\n%s' % (re.sub(rb'["\\]', rb"\\\g<0>", bytes(source)), text))
        folders = "-I", str(source.parent), "-I", str(KIT)
        command = ["nvcc", "-g", *lines, *architecture, *folders, str(plain), *options]
        steps = _run([*command, "--dryrun", "--keep", "--keep-dir", folder, "-o", f"{folder}/program"])
        inputs = [steps.replace(os.fsencode(folder), b""), f"{fuse} {__version__}".encode()]
        inputs += [path.read_bytes() for path in _inputs_of(command)]
        saved = cached_file(inputs, lambda: msgspec.msgpack.encode(_take(os.fsdecode(steps), folder, fuse)))
    return msgspec.msgpack.decode(saved.read_bytes(), type=Built)


def _inputs_of(command: list[str]) -> list[Path]:
    """The files that it names, and the headers that these include, but for the system's."""
    named = [each for each in command[1:] if Path(each).is_file()]
    compiled = [each for each in command if each not in named or not each.endswith((".o", ".a", ".so"))]
    included = paths_in_rules(_run([*compiled, "-MM"]))
    return [path for path in map(Path, dict.fromkeys([*named, *included])) if path.is_file()]


def _take(steps: str, folder: str, fuse: bool) -> Built:
    built, environment = Built(b"", [], b"", fuse), dict(os.environ)
    for line in steps.splitlines():
        step = line.removeprefix("#$ ")
        if step == line or step.startswith("rm "):
            continue
        if variable := _VARIABLE.fullmatch(step):
            environment[variable[1]] = variable[2]
            continue
        if step.startswith("ptxas "):
            path = next(Path(each) for each in shlex.split(step) if each.endswith(".ptx"))
            built.ptx.append(path.read_text(errors="replace"))
            try:
                if fuse and add_fuse(built.ptx[-1]).slots:
                    limits = register_limits(_run(f"{step} -v", environment).decode(errors="replace"))
                    path.write_text(add_fuse(built.ptx[-1], limits, FUSE_ADDRESS).ptx)
            except PtxError as error:
                raise CannotRun(
                    f"The fuse can't be added to this program ({error}). Try --no-fuse."
                ) from None
        built.warnings += _run(step, environment)
    built.executable = Path(folder, "program").read_bytes()
    return built


def _run(command: str | list[str], environment: dict[str, str] | None = None) -> bytes:
    done = subprocess.run(
        command,
        shell=isinstance(command, str),
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    if done.returncode:
        raise BuildFailed(done.stdout)
    return done.stdout
