"""zig's clang, linker and C and C++ libraries, for one target."""

import functools
import hashlib
import itertools
import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from cudalab.cache import cache_folder, cached_file
from cudalab.cpp import KIT
from cudalab.ptx.clang import INCLUDE as KERNEL_INCLUDE
from cudalab.ptx.clang import zig_folder

INCLUDE = Path(__file__).with_name("include")
RUNTIME = Path(__file__).with_name("runtime")

_MACHINES = {"amd64": "x86_64", "arm64": "aarch64"}
_SYSTEMS = {"win32": "windows-gnu", "darwin": "macos.13.0"}
_OLDEST_LINUX = "linux-gnu.2.28"


class ToolFailed(Exception):
    """`log` is what it printed."""

    def __init__(self, log: str, exit_code: int) -> None:
        super().__init__(log)
        self.log, self.exit_code = log, exit_code


def this_machine() -> str:
    # Windows names the processor even to a Python that it emulates.
    name = sysconfig.get_platform().removeprefix("win-") if sys.platform == "win32" else platform.machine()
    machine = name.lower()
    return f"{_MACHINES.get(machine, machine)}-{_SYSTEMS.get(sys.platform, _OLDEST_LINUX)}"


class Toolchain:
    def __init__(self, target: str | None = None) -> None:
        self.target = target or this_machine()
        self.suffix = ".dll" if "windows" in self.target else ".dylib" if "macos" in self.target else ".so"
        # On Windows, zig takes as long to build C's library.
        self.has_slow_libc = "windows" in self.target
        self._zig = zig_folder() / ("zig.exe" if sys.platform == "win32" else "zig")
        # Where zig keeps the libraries that it builds.
        self._libraries = cache_folder() / "zig"

    @functools.cached_property
    def identity(self) -> bytes:
        """Changes with anything of ours or of zig's that goes into a program."""
        folders = Path(__file__).parent, KERNEL_INCLUDE
        files = sorted(path for each in folders for path in each.rglob("*") if path.suffix != ".pyc")
        digest = hashlib.sha256(f"{self.target} {self._zig} {self._zig.stat().st_size} {INCLUDE}".encode())
        for path in filter(Path.is_file, [*files, KERNEL_INCLUDE.with_name("clang.py")]):
            digest.update(path.read_bytes())
        return digest.digest()

    @functools.cached_property
    def flags(self) -> list[str]:
        """For `zig clang`, which knows CUDA. Only `zig c++` knows the target's headers and macros."""
        with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
            Path(folder, "empty.cpp").touch()
            asked = ["c++", "-target", self.target, "-O2", "-c", "empty.cpp", "-###"]
            printed = self._start(asked, Path(folder)).stdout
        words = shlex.split(next(line for line in printed.splitlines() if '"-cc1"' in line))
        flags = ["-nostdinc", "-isystem", str(INCLUDE), "-isystem", str(KIT)]
        for word, value in itertools.pairwise(words):
            if word == "-triple":
                flags.append(f"--target={value}")
            elif word in ("-isystem", "-D") and value != "NDEBUG":
                # A folder may be named from the one in which zig was asked.
                flags += word, os.path.normpath(Path(folder, value)) if word == "-isystem" else value
        if "macos" in self.target:
            # Or, in C, memcpy and its kin would get other names, which the instrumenter doesn't know.
            flags.append("-D_FORTIFY_SOURCE=0")
        # Last, since it has stand-ins for C's headers, which only a kernel by itself needs.
        return [*flags, "-idirafter", str(KERNEL_INCLUDE)]

    def is_ours(self, path: str) -> bool:
        return any(map(Path(path).is_relative_to, (self._zig.parent, INCLUDE, KERNEL_INCLUDE, KIT)))

    def clang(self, arguments: Sequence[str | Path]) -> str:
        """Returns its warnings."""
        return self._run(["clang", *self.flags, "-fno-color-diagnostics", *arguments])

    def link(self, objects: Sequence[Path], library: Path, *, with_libcxx: bool) -> None:
        strictly = ["-Wl,-z,defs", "-Wl,-Bsymbolic"] if "linux" in self.target else []
        options = ["-target", self.target, "-shared", "-O2", "-s", "-w", *strictly]
        runtime = library.with_name("runtime.o")
        runtime.write_bytes(self._runtime(with_libcxx).read_bytes())
        self._run(["c++" if with_libcxx else "cc", *options, runtime, *objects, "-o", library])
        if with_libcxx:
            self._libcxx_mark.touch()

    @property
    def has_libcxx(self) -> bool:
        """Whether it has been built. The first link that needs it takes minutes."""
        return self._libcxx_mark.exists()

    @property
    def _libcxx_mark(self) -> Path:
        return self._libraries / f"libc++ {self.target} {self._zig.stat().st_size}"

    def _runtime(self, with_libcxx: bool) -> Path:
        def build() -> bytes:
            with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
                options = ["-O2", "-fPIC", "-w", "-fvisibility=hidden", "-DCUDALAB_HAS_LIBCXX" * with_libcxx]
                made = Path(folder, "runtime.o")
                self.clang([*filter(None, options), "-c", RUNTIME / "runtime.c", "-o", made])
                return made.read_bytes()

        return cached_file([self.identity, b"runtime %d" % with_libcxx], build)

    def _run(self, arguments: Sequence[str | Path]) -> str:
        done = self._start(arguments, None)
        if done.returncode:
            raise ToolFailed(done.stdout, done.returncode)
        return done.stdout

    def _start(
        self, arguments: Sequence[str | Path], folder: Path | None
    ) -> subprocess.CompletedProcess[str]:
        caches = dict.fromkeys(("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR"), str(self._libraries))
        return subprocess.run(
            [self._zig, *arguments],
            cwd=folder,
            env=os.environ | caches,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        )
