"""Finds the bundled and the private labs on disk. Adding a lab means adding a folder."""

import contextlib
import functools
import os
import re
from collections.abc import Iterable
from importlib import import_module
from pathlib import Path

from cudalab.catalog.files import read
from cudalab.catalog.lab import Lab
from cudalab.catalog.languages import LanguageName
from cudalab.catalog.manifest import read_manifest
from cudalab.errors import BadInput

# Folders of private labs, separated as in PATH.
LABS_VARIABLE = "CUDALAB_LABS"
# Lower numbers are left for bundled labs.
FIRST_PRIVATE_NUMBER = 101
# A private lab may be older than the bundled ones above this, and then keeps its name and number.
_LAST_ORIGINAL_NUMBER = 18
# What to read before the first lab, and after the last.
PAGES = ("primer", "closing")
HOW_TO_LOAD = "A private lab needs --labs-dir FOLDER, which a workspace remembers from `cudalab init`."


def all_labs() -> tuple[Lab, ...]:
    """The bundled labs and the private ones, by number."""
    return _labs_in((_bundled(), *private_folders()))


def private_folders() -> tuple[Path, ...]:
    named = filter(None, os.environ.get(LABS_VARIABLE, "").split(os.pathsep))
    return tuple(dict.fromkeys(Path(folder).expanduser().resolve() for folder in named))


def load_if_possible(folders: Iterable[Path]) -> None:
    """Adds each folder of labs, unless it is gone, is damaged, or clashes with labs that are loaded."""
    for folder in folders:
        with contextlib.suppress(BadInput):
            named = tuple(dict.fromkeys((*private_folders(), folder)))
            _labs_in((_bundled(), *named))
            # In the environment, so that the processes which this one starts load them too.
            os.environ[LABS_VARIABLE] = os.pathsep.join(map(str, named))


def private_labs() -> list[Lab]:
    return [lab for lab in all_labs() if lab.folder.parent != _bundled()]


@functools.cache
def _labs_in(folders: tuple[Path, ...]) -> tuple[Lab, ...]:
    """The first folder is the bundled one."""
    found = dict.fromkeys(_lab_at(path) for folder in folders for path in _manifests_in(folder))
    taken = {key for lab in found if lab.folder.parent != folders[0] for key in (lab.id, lab.name)}
    labs = [
        lab
        for lab in found
        if lab.folder.parent != folders[0]
        or lab.manifest.number <= _LAST_ORIGINAL_NUMBER
        or taken.isdisjoint((lab.id, lab.name))
    ]
    for key in ("number", "name"):
        first: dict[object, Lab] = {}
        for lab in labs:
            if (other := first.setdefault(getattr(lab.manifest, key), lab)) is not lab:
                raise BadInput(
                    f"{lab.folder / 'lab.toml'}: its `{key}` is also that of {other.folder}. Change it."
                )
    return tuple(sorted(labs, key=lambda lab: lab.manifest.number))


@functools.cache
def _lab_at(manifest: Path) -> Lab:
    """One object for each lab, whichever folders are loaded beside it, since labs compare by identity."""
    return Lab(manifest.parent, read_manifest(manifest))


def _manifests_in(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise BadInput(f"There is no folder {folder}, which --labs-dir or {LABS_VARIABLE} names.")
    found = (*folder.glob("*.*"), *folder.glob("*/*.*"))
    return sorted(path for path in found if path.name.lower() == "lab.toml")


def is_page(name: str) -> bool:
    """Whether it is one of PAGES, in any case, and no lab's name."""
    return name.strip().lower() in PAGES and not lab_or_none(name)


def page(name: str) -> str:
    """Markdown: one of PAGES."""
    return read(_bundled() / f"{name}.md")


def labs_in_language(language: LanguageName, labs: Iterable[Lab]) -> list[Lab]:
    """Those that have it. PyCUDA, the default, gives them all."""
    return [lab.require_language(language) for lab in labs if language in ("pycuda", *lab.languages)]


def lab_or_none(spelling: str) -> Lab | None:
    """By `lab3`, `Lab03`, `3` or its name."""
    wanted = _normalised(spelling)
    return next((lab for lab in all_labs() if wanted in (lab.id, lab.name)), None)


def find_lab(spelling: str, language: LanguageName = "pycuda") -> Lab:
    """As lab_or_none, but raises BadInput if there is none."""
    if lab := lab_or_none(spelling):
        return lab.require_language(language)
    wanted = _normalised(spelling)
    if re.fullmatch(r"lab\d{1,9}", wanted) and int(wanted[3:]) >= FIRST_PRIVATE_NUMBER:
        raise BadInput(f"There is no lab {spelling!r} among those loaded. {HOW_TO_LOAD}")
    import difflib

    close = difflib.get_close_matches(wanted, [lab.name for lab in all_labs()], n=1)
    guess = f" Did you mean {close[0]}?" if close else ""
    raise BadInput(f"There is no lab {spelling!r}.{guess} `cudalab list` shows them all.")


def lab_teaching(rule: str, topic: str) -> Lab | None:
    for subject in (f"{rule}/{topic}", rule):
        for lab in all_labs():
            if any(subject in each.manifest.teaches for each in lab.in_every_language()):
                return lab
    return None


def _normalised(spelling: str) -> str:
    return re.sub(r"^(?:lab)?[ _-]?0*(?=\d+$)", "lab", spelling.strip().lower()).replace("_", "-")


def _bundled() -> Path:
    return Path(*import_module("cudalab.labs").__path__)
