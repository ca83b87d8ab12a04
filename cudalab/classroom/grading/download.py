"""Tells whose each file is, in a download from Canvas or Moodle, or a folder or zip for each student."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cudalab.classroom.grading.grades import Student
from cudalab.classroom.grading.uploads import (
    FileEntry,
    Unreadable,
    Upload,
    entries_in_folder,
    entries_in_zip,
    upload_of,
)
from cudalab.errors import BadInput

_CANVAS_FILE = r"_(?:(?P<upload>\d+)_|(?=(?:text|link)\.html$))(?P<file>.+)"
_CANVAS = re.compile(r"(?P<name>.*?)_(?P<late>LATE_)?(?P<id>\d+)" + _CANVAS_FILE, re.IGNORECASE)
# With anonymous grading the name is left out, and the id may be five letters and digits.
_CANVAS_ANONYMOUS = re.compile(r"(?P<late>LATE_)?(?P<name>anon)_(?P<id>[0-9A-Za-z]{5}|\d+)" + _CANVAS_FILE)
_MOODLE = re.compile(r"(?P<name>.+)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)", re.IGNORECASE)
# Canvas numbers a file whose name the student has used before.
_CANVAS_REPEAT = re.compile(r"-(\d{1,3})(?=\.\w+$)")
_MAY_HOLD_WORK = (".py", ".cu", ".ipynb", ".zip")
_LARGEST_INNER_DOWNLOAD = 256 << 20


@dataclass(frozen=True)
class Submission:
    student: Student
    uploads: list[Upload]


@dataclass(frozen=True)
class Download:
    # By name.
    submissions: list[Submission]
    # The files that are nobody's.
    unplaced: list[str]


def read_download(path: Path, left_out: Path | None = None) -> Download:
    try:
        found = entries_in_folder(path, left_out) if path.is_dir() else entries_in_zip(path)
        entries = _unwrapped(sorted(found, key=lambda entry: entry.parts))
    except Unreadable as error:
        raise BadInput(f"{path}: {error}. Name a folder, or the zip that your LMS gave you.") from None
    claims = [(entry, _claim(entry)) for entry in entries]
    submissions = _by_student(claim for _, claim in claims if claim)
    if not submissions:
        raise BadInput(
            f"{path} holds no submissions. It should be a download from Canvas or Moodle, or hold a folder "
            "or a zip for each student."
        )
    return Download(submissions, [entry.path for entry, claim in claims if not claim])


def _unwrapped(entries: list[FileEntry]) -> list[FileEntry]:
    """Step into a folder or zip that holds the whole class, rather than one student's work."""
    tops = {entry.parts[0] for entry in entries if len(entry.parts) > 1 or entry.suffix in _MAY_HOLD_WORK}
    wrapped = [entry for entry in entries if entry.parts[0] in tops]
    if len(tops) != 1 or _lms_claim(wrapped[0]):
        return entries
    is_zip = len(wrapped[0].parts) == 1
    inner = _unwrapped(_inside(wrapped[0]) if is_zip else [each.at(*each.parts[1:]) for each in wrapped])
    is_class = any(map(_lms_claim, inner)) or _is_several_students(inner)
    return [entry for entry in entries if entry.parts[0] not in tops] + inner if is_class else entries


def _is_several_students(entries: list[FileEntry]) -> bool:
    """One student's exercises lie loose, more often than in a folder each."""
    claims = [_claim(entry) for entry in entries if entry.suffix in _MAY_HOLD_WORK]
    return len({claim[0] for claim in claims if claim}) > max(1, claims.count(None))


def _inside(entry: FileEntry) -> list[FileEntry]:
    """What the zip holds, if it came from an LMS."""
    try:
        inner = list(entries_in_zip(io.BytesIO(entry.read(_LARGEST_INNER_DOWNLOAD))))
    except Unreadable:
        # Then it is one student's, and is reported as theirs.
        return []
    return sorted(inner, key=lambda each: each.parts) if any(map(_lms_claim, inner)) else []


def _claim(entry: FileEntry) -> tuple[Student, Upload] | None:
    top, *rest = entry.parts
    if claim := _lms_claim(entry):
        return claim
    if rest:
        return Student(top), upload_of(entry.at(*rest), entry.path)
    return (Student(top[: -len(".zip")]), upload_of(entry, entry.path)) if entry.suffix == ".zip" else None


def _lms_claim(entry: FileEntry) -> tuple[Student, Upload] | None:
    top, *rest = entry.parts
    if (found := _MOODLE.fullmatch(top)) and (parts := [*filter(None, [found["file"]]), *rest]):
        return Student(found["name"], found["id"]), upload_of(entry.at(*parts), entry.path)
    if not rest and (found := _CANVAS_ANONYMOUS.fullmatch(top) or _CANVAS.fullmatch(top)):
        repeat = _CANVAS_REPEAT.search(found["file"])
        order = int(found["upload"] or 0), int(repeat[1]) if repeat else 0
        upload = upload_of(entry.at(_CANVAS_REPEAT.sub("", found["file"])), entry.path, order)
        return Student(found["name"], found["id"], bool(found["late"])), upload
    return None


def _by_student(claims: Iterable[tuple[Student, Upload]]) -> list[Submission]:
    uploads: dict[tuple[str, str], list[Upload]] = defaultdict(list)
    late = set()
    for student, upload in claims:
        uploads[student.name, student.id].append(upload)
        if student.late:
            late.add((student.name, student.id))
    in_order = sorted(uploads, key=lambda key: (key[0].casefold(), key))
    return [Submission(Student(*key, late=key in late), uploads[key]) for key in in_order]
