"""Writes the students' copy of private labs, and refreshes it without touching anyone else's files."""

import contextlib
import hashlib
import itertools
import os
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from cudalab.catalog.files import read
from cudalab.catalog.lab import Lab
from cudalab.catalog.manifest import read_manifest
from cudalab.errors import BadInput
from cudalab.formats import Format
from cudalab.storing import replace_file

FORMAT = Format("pack")
INDEX_FILE = ".cudalab-pack.json"


class _PackIndex(msgspec.Struct):
    format: int
    # The SHA-256 of each file that `pack` wrote, by its path in the folder.
    files: dict[str, str]


@dataclass(frozen=True)
class PackReport:
    # The names of labs that an earlier pack had, and this one doesn't.
    removed_labs: list[str]
    # Files that `pack` didn't write. Students would get them too.
    other_files: list[str]
    # A copy of the folder as it was, if there was no telling whether it had been edited.
    backup: Path | None


def pack_labs(labs: Sequence[Lab], folder: Path) -> PackReport:
    """Makes `folder` hold these labs, without solutions, last hints, or any stray note or draft."""
    if inside := [lab for lab in labs if lab.folder.is_relative_to(folder.resolve())]:
        raise BadInput(f"{folder} holds the original of {inside[0].name}. Choose another place with --out.")
    wanted = {
        f"{lab.name}/{name}": content
        for lab in labs
        for each in lab.in_every_language()
        for name, content in {**each.public_files(), **_manifest_without_last_hint(each)}.items()
    }
    present = set(_files_in(folder))
    index = _read_index(folder)
    earlier = _index_by_sight(folder) if index is None else index
    # Only files found here, so that a damaged index can't lead out of the folder.
    own = present & earlier.keys()
    others = sorted(name for name in present - own - wanted.keys() if not _is_clutter(name))
    if folder.is_file() or (others and index is None and not own):
        raise BadInput(f"{folder} already exists, and is not a pack. Move it away, or choose another place.")
    for name in sorted(own | wanted.keys()):
        _require_replaceable(folder, name, earlier.get(name), wanted.get(name))

    backup = _back_up(folder) if index is None and own else None
    for name in own - wanted.keys():
        _delete(folder, name)
    for name, content in wanted.items():
        replace_file(folder / name, content)
    # Last, so that after an interruption every file is either as the old index says or as wanted.
    digests = {name: _digest(content) for name, content in sorted(wanted.items())}
    encoded = msgspec.json.encode(_PackIndex(FORMAT.current, digests))
    replace_file(folder / INDEX_FILE, msgspec.json.format(encoded) + b"\n")
    removed = {name.partition("/")[0] for name in own} - {lab.name for lab in labs}
    return PackReport(sorted(removed), others, backup)


def _manifest_without_last_hint(lab: Lab) -> dict[str, bytes]:
    """Written afresh, which also drops the author's comments."""
    table = msgspec.toml.decode(read(lab.manifest_file))
    if "hints" in table.get("exercise", ()):
        table["exercise"]["hints"] = table["exercise"]["hints"][:-1]
    return {lab.path_of(lab.manifest_file).lower(): msgspec.toml.encode(table)}


def _files_in(folder: Path) -> Iterator[str]:
    for parent, _, names in os.walk(folder):
        yield from (Path(parent, name).relative_to(folder).as_posix() for name in names)


def _is_clutter(name: str) -> bool:
    return any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))


def _read_index(folder: Path) -> dict[str, str] | None:
    path = folder / INDEX_FILE
    try:
        return FORMAT.decode_json(read(path), _PackIndex, path).files if path.exists() else None
    except msgspec.DecodeError as error:
        raise BadInput(f"Can't read {path}: {error}. Delete that file, and pack again.") from None


def _index_by_sight(folder: Path) -> dict[str, str]:
    """For a pack with no index, as cudalab 0.1 wrote: labs with a generated lab.toml and no solution."""
    index: dict[str, str] = {}
    for path in folder.glob("*/lab.toml"):
        with contextlib.suppress(BadInput):
            lab, text = Lab(path.parent, read_manifest(path)), read(path)
            generated = msgspec.toml.encode(msgspec.toml.decode(text)).decode() == text
            if generated and not (lab.exercise and lab.exercise.solution.exists()):
                files = filter(Path.is_file, (lab.folder / name for name in (*lab.public_files(), path.name)))
                index |= {file.relative_to(folder).as_posix(): _digest(file.read_bytes()) for file in files}
    return index


def _require_replaceable(folder: Path, name: str, digest: str | None, wanted: bytes | None) -> None:
    """It must be absent, as `pack` left it, or already as wanted."""
    path = folder / name
    if path.resolve() != folder.resolve() / name:
        problem = "leads through a link or out of the pack"
    elif not path.exists() or (
        path.is_file() and ((content := path.read_bytes()) == wanted or _digest(content) == digest)
    ):
        return
    else:
        problem = "was edited after it was packed" if digest else "was not written by `pack`"
    raise BadInput(f"{path} {problem}, so nothing was changed. Move it away, or choose another place.")


def _back_up(folder: Path) -> Path:
    names = (Path(f"{folder.resolve()}.{number}.bak") for number in itertools.count(1))
    return shutil.copytree(folder, next(name for name in names if not name.exists()), symlinks=True)


def _delete(folder: Path, name: str) -> None:
    (folder / name).unlink()
    with contextlib.suppress(OSError):  # at the first that isn't empty
        for parent in Path(name).parents[:-1]:
            (folder / parent).rmdir()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
