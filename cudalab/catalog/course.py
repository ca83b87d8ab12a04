"""The order in which the labs are taken, which is not that of their numbers."""

from collections.abc import Iterable
from typing import NamedTuple

from cudalab.catalog import all_labs, private_labs
from cudalab.catalog.lab import Lab

CORE_TRACK = "Core track"
_KINDS = ("lab", "mystery", "capstone")


class Section(NamedTuple):
    """The core track, or what it leaves of a chapter."""

    title: str
    labs: list[Lab]


def course_sections(labs: Iterable[Lab] | None = None) -> list[Section]:
    """The core track, the other labs by chapter, the mysteries, the capstones, and last the private labs."""
    private = private_labs()

    def stage(lab: Lab) -> tuple[bool, int]:
        return lab.original in private, _KINDS.index(lab.manifest.kind)

    ordered = sorted(all_labs() if labs is None else labs, key=lambda lab: (stage(lab), lab.manifest.number))
    core = [lab for lab in ordered if lab.manifest.core is not None]
    core.sort(key=lambda lab: lab.manifest.core or 0)
    chapters: dict[object, Section] = {}
    for lab in ordered:
        if lab not in core:
            title = lab.manifest.chapter
            chapters.setdefault((stage(lab), title), Section(title, [])).labs.append(lab)
    return [section for section in (Section(CORE_TRACK, core), *chapters.values()) if section.labs]


def course_order() -> list[Lab]:
    return [lab for section in course_sections() for lab in section.labs]
