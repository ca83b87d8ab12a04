"""A file in the user's home that remembers private labs: the numbers used, and each workspace's folders.

The folders are not kept in the workspace itself, where a handed-in copy could bring its own checks.
"""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from cudalab.errors import BadInput
from cudalab.formats import Format
from cudalab.storing import replace_file, state_folder

FORMAT = Format("lab registry")


class _RegistryFile(Struct):
    format: int = FORMAT.current
    # The highest that `new` has given out.
    last_number: int = 0
    # Folders of labs, the latest first, by workspace id.
    workspaces: dict[str, list[str]] = {}


def last_number() -> int:
    """0 if the registry can't be read. Writing to it then says why."""
    with contextlib.suppress(BadInput):
        return _read().last_number
    return 0


def folders_of(workspace_id: str) -> list[Path]:
    """Empty if the registry can't be read. Writing to it then says why."""
    with contextlib.suppress(BadInput):
        return list(map(Path, _read().workspaces.get(workspace_id, ())))
    return []


def remember_number(number: int) -> None:
    with _editing() as registry:
        registry.last_number = max(registry.last_number, number)


def remember_folders(workspace_id: str, folders: Sequence[Path]) -> None:
    with _editing() as registry:
        earlier = registry.workspaces.get(workspace_id, ())
        registry.workspaces[workspace_id] = list(dict.fromkeys([*map(str, folders), *earlier]))


def _path() -> Path:
    return state_folder() / "labs.json"


def _read() -> _RegistryFile:
    path = _path()
    try:
        return FORMAT.decode_json(path.read_text(encoding="utf-8-sig"), _RegistryFile, path)
    except FileNotFoundError:
        return _RegistryFile()
    except OSError as error:
        raise BadInput(f"Can't read {path}: {error.strerror}.") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise BadInput(f"Can't read {path}: {error}. Delete it, and it will be made again.") from None


@contextlib.contextmanager
def _editing() -> Iterator[_RegistryFile]:
    registry = _read()
    yield registry
    try:
        content = msgspec.json.encode(registry)
    except UnicodeEncodeError:
        raise BadInput("The name of a folder of labs is not UTF-8. Rename it.") from None
    replace_file(_path(), msgspec.json.format(content) + b"\n")
