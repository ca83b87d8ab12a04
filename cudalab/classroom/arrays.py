"""The files of an exercise's inputs and answers: .npz for Python, and plainer ones for C++."""

import contextlib
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from cudalab.classroom.requirements import Arrays
from cudalab.errors import BadInput

# As in cpp/kit/cudalab/exercise.h: a name, a type, a size and a shape. The values follow.
_HEADER = struct.Struct("64s8s5q")
_MOST_AXES = 4


def write_npz(path: Path, arrays: Arrays) -> None:
    np.savez(path, **arrays)  # type: ignore[arg-type]


def read_npz(path: Path, most_bytes: int) -> Arrays:
    # It is missing or cut short if the program ended before solve had returned.
    with contextlib.suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), np.load(path) as file:
        if sum(member.file_size for member in file.zip.infolist()) <= most_bytes:
            return dict(file)
    return {}


def write_plain(path: Path, arrays: Arrays) -> None:
    with path.open("wb") as file:
        for name, values in arrays.items():
            array = np.asarray(values)
            if array.dtype.kind not in "biuf" or array.ndim > _MOST_AXES or len(name.encode()) >= 64:
                raise BadInput(
                    f"C++ can't be given the input {name!r}. "
                    f"Make it real numbers, with up to {_MOST_AXES} axes and a short name."
                )
            kind, shape = array.dtype.str[1:].replace("b", "u"), (*array.shape, *[1] * _MOST_AXES)
            file.write(_HEADER.pack(name.encode(), kind.encode(), array.size, *shape[:_MOST_AXES]))
            file.write(array.tobytes())


def read_plain(path: Path, most_bytes: int) -> Arrays:
    """Those of the calls of `solve` that returned. They are flat."""
    returned: Arrays = {}
    given: Arrays = {}
    with contextlib.suppress(OSError, ValueError, TypeError, OverflowError, struct.error):
        for name, array in _entries(path.read_bytes() if path.stat().st_size <= most_bytes else b""):
            if name:
                given[name] = array
            else:
                returned |= given
    return returned


def _entries(content: bytes) -> Iterator[tuple[str, np.ndarray]]:
    at = 0
    while at < len(content):
        name, kind, size, *_ = _HEADER.unpack_from(content, at)
        kind = kind.partition(b"\0")[0].decode() or "u1"
        if size < 0 or kind[0] not in "iuf" or not kind[1:].isdigit():
            return
        array = np.frombuffer(content, kind, size, at + _HEADER.size)
        yield name.partition(b"\0")[0].decode(errors="replace"), array
        at += _HEADER.size + array.nbytes
