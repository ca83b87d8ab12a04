"""A cache with the simulator's C and C++ libraries already built, of which each sandbox gets a copy.

The grader's own cache won't do: it may hold a solution. Run as a module, this fills CUDALAB_CACHE.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable
from pathlib import Path

from cudalab.cache import cache_folder
from cudalab.cpp.build import build_libraries, names_libcxx
from cudalab.cpp.toolchain import Toolchain
from cudalab.errors import CannotRun
from cudalab.runner.spawning import PYTHON

_building = threading.Lock()


def cache_for(sources: Iterable[bytes]) -> Path:
    """The first call for sources that need libc++ takes minutes."""
    with_libcxx = any(map(names_libcxx, sources))
    key = hashlib.sha256(Toolchain().identity).hexdigest()[:16]
    folder = cache_folder() / "sandbox" / f"{key}-{'c++' if with_libcxx else 'c'}"
    with _building:
        if not folder.is_dir():
            _build(folder, with_libcxx)
    return folder


def _build(folder: Path, with_libcxx: bool) -> None:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
    except OSError as error:
        raise CannotRun(f"Grading C++ needs a cache: {error}. Set CUDALAB_CACHE to a folder.") from None
    try:
        # What zig has built is named by its content, so an earlier cudalab's saves the minutes.
        for earlier in sorted(folder.parent.glob(f"*-{folder.name.partition('-')[2]}/zig"))[:1]:
            shutil.copytree(earlier, draft / "zig")
        command = [*PYTHON, __name__, *["c++"] * with_libcxx]
        built = subprocess.run(command, env=os.environ | {"CUDALAB_CACHE": str(draft)}, capture_output=True)
        if built.returncode:
            why = built.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise CannotRun(f"Can't build C++'s libraries for the simulator: {why}")
        # Another grader may have got there first.
        if not folder.is_dir():
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


if __name__ == "__main__":
    build_libraries(Toolchain(), with_libcxx=False)
    if sys.argv[1:]:
        build_libraries(Toolchain(), with_libcxx=True)
