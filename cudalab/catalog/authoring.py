"""Creates a private lab from an existing one, under a new name and number."""

import contextlib
import re
from pathlib import Path
from typing import Any

import msgspec

from cudalab.catalog import FIRST_PRIVATE_NUMBER, PAGES, all_labs, registry
from cudalab.catalog.files import read
from cudalab.catalog.lab import Lab
from cudalab.catalog.manifest import NAME_PATTERN, read_manifest
from cudalab.errors import BadInput
from cudalab.storing import replace_file


def new_lab(name: str, model: Lab, parent: Path, number: int | None = None) -> Lab:
    """A copy of `model` in the folder `parent`, with its own kernel files. By default it is numbered next."""
    if not re.search(NAME_PATTERN, name) or re.fullmatch(r"(lab)?-?\d+", name) or name in PAGES:
        raise BadInput(f"{name!r} won't do as a name. Use lower-case words with hyphens, such as late-copy.")
    known = [lab.manifest for lab in all_labs()] + [read_manifest(path) for path in parent.glob("*/lab.toml")]
    if any(manifest.name == name for manifest in known):
        raise BadInput(f"There is already a lab called {name}. Choose another name.")
    if taken := [manifest.name for manifest in known if manifest.number == number]:
        raise BadInput(f"{taken[0]} already has the number {number}. Choose another.")
    folder = parent / name
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise BadInput(f"{folder} already exists. Move it away, or choose another place.")
    number = number or _next_number(parent)
    files = {
        key.removeprefix(f"{model.folder.name}/") if model.port_of else key: content
        for key, content in model.public_files().items()
    }
    files["lesson.md"] = model.lesson.encode()
    if model.exercise and model.exercise.solution.exists():
        files[f"exercise/{model.exercise.solution.name}"] = model.exercise.solution.read_bytes()
    for key in files:
        if key == "lesson.md" or key.startswith(("exercise/starter.", "exercise/solution.")):
            files[key] = re.sub(rf"\b{model.id}\b".encode(), f"lab{number}".encode(), files[key])
    files["lab.toml"] = _renamed(_manifest_text(model), name, number).encode()
    for key, content in files.items():
        replace_file(folder / key, content)
    return Lab(folder, read_manifest(folder / "lab.toml"))


def _manifest_text(lab: Lab) -> str:
    """A port's is written out in full, to stand alone."""
    if lab.port_of is None:
        return read(lab.manifest_file)
    return msgspec.toml.encode(_without_empties(msgspec.to_builtins(lab.manifest))).decode()


def _without_empties(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null, and every key that can be empty is so by default, but for `hints`."""
    return {
        key: _without_empties(value) if isinstance(value, dict) else value
        for key, value in table.items()
        if value or key == "hints"
    }


def _next_number(parent: Path) -> int:
    """Above those of the loaded labs, of labs in or beside `parent`, and of all that this user has made."""
    numbers = [FIRST_PRIVATE_NUMBER - 1, registry.last_number(), *(lab.manifest.number for lab in all_labs())]
    nearby = list(parent.glob("*/lab.toml"))
    with contextlib.suppress(OSError):
        nearby.extend(parent.resolve().parent.glob("*/*/lab.toml"))
    for path in nearby:
        with contextlib.suppress(BadInput):  # it may be any program's lab.toml
            numbers.append(read_manifest(path).number)
    return max(numbers) + 1


def _renamed(manifest: str, name: str, number: int) -> str:
    """As text, to keep its layout and comments for the author."""
    lines = {"number": f"number = {number}\n", "name": f'name = "{name}"\n', "core": "", "chapter": ""}
    for key, line in lines.items():
        manifest = re.sub(rf"^{key} *=.*\n", line, manifest, count=1, flags=re.MULTILINE)
    return manifest
