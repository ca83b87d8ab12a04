"""Finds the answer to each exercise among one student's files, with the other files that it needs."""

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct

from cudalab.catalog import find_lab
from cudalab.catalog.languages import LANGUAGES, language_of_exercise
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.grading.unpacking import SOURCE_SUFFIXES, Skipped, SourceFile, Unpacked
from cudalab.classroom.grading.uploads import Age, Unreadable, Upload, compare_ages, without_copy_numbers
from cudalab.errors import BadInput

# Of files for one exercise that can't be put in order, each of which is then judged.
MOST_VERSIONS = 4
_UNFIT_IN_A_NAME = re.compile(r"[^\w .()-]")
_LAB_IN_A_NAME = re.compile(r"lab[ _-]?0*(\d+)", re.IGNORECASE)
_NAME_IN_QUOTES = re.compile(r"""["'/<]([^"'/<>\n]{1,60}\.\w{1,8})(?=["'>])""")
_IMPORT_LINE = re.compile(r"^.*import.*$", re.MULTILINE)


class ExerciseFiles(Struct, frozen=True):
    """One exercise, with the files that it may import or read, by their paths from its folder."""

    # Its path in the download.
    origin: str
    name: str
    files: dict[str, bytes]

    @property
    def is_cpp(self) -> bool:
        return language_of_exercise(PurePosixPath(self.name)) == "cuda"


class Answer(Struct, frozen=True, kw_only=True):
    """What a student handed in for one exercise. It may be nothing."""

    # The latest file. There are several if nothing tells which that is.
    versions: tuple[ExerciseFiles, ...] = ()
    # A file that can't be graded and may hold a later answer, with the reason.
    doubt: str = ""
    # That file is known to be for this exercise, so not even a pass is sure.
    doubt_is_specific: bool = False
    age: Age = Age()

    @property
    def digest(self) -> str:
        """Of the contents alone, so the same work under another name has the same one."""
        contents = [sorted(version.files.values()) for version in self.versions]
        return hashlib.sha256(msgspec.msgpack.encode(contents)).hexdigest()[:16]

    def is_attempt_at(self, lab: str) -> bool:
        """Whether it is more than the untouched starter."""
        return any(not _is_starter(lab, version.files[version.name]) for version in self.versions)


@dataclass(frozen=True)
class SubmittedWork:
    # One for each lab of the assignment.
    answers: dict[str, Answer]
    # Each a file and a reason.
    not_graded: list[str]


def find_work(uploads: Iterable[Upload], assignment: Assignment) -> SubmittedWork:
    unpacked = Unpacked()
    unpacked.add(uploads)
    return _AnswerFinder(unpacked, assignment).work()


def files_used_by(text: bytes, paths: Iterable[str], read: Callable[[str], bytes]) -> dict[str, bytes]:
    """Those of the paths that this program imports or names, directly or through one another."""
    used: dict[str, bytes] = {}
    left, unsearched = {path: PurePosixPath(path) for path in paths}, [text]
    while unsearched:
        code = unsearched.pop().decode(errors="replace")
        imported = set(re.findall(r"\w+", "\n".join(_IMPORT_LINE.findall(code))))
        named = set(_NAME_IN_QUOTES.findall(code))
        for key, path in list(left.items()):
            is_imported = path.suffix == ".py" and not imported.isdisjoint((*path.parts[:-1], path.stem))
            if is_imported or path.name in named:
                used[key] = read(key)
                del left[key]
                if path.suffix.lower() in SOURCE_SUFFIXES:
                    unsearched.append(used[key])
    return used


class _AnswerFinder:
    """Sorts one student's files into answers, the files that those use, and the rest."""

    def __init__(self, unpacked: Unpacked, assignment: Assignment) -> None:
        self._unpacked = unpacked
        self._assignment = assignment
        self._sources = {source.upload.origin: source for source in unpacked.sources}
        self._skipped = list(unpacked.skipped)
        uploads = [each.upload for each in unpacked.sources] + [each.upload for each in unpacked.skipped]
        self._uploads = _oldest_first(uploads)
        # The origins of the files that a graded exercise uses.
        self._used: set[str] = set()

    def work(self) -> SubmittedWork:
        candidates: dict[str, list[SourceFile]] = defaultdict(list)
        for upload in self._uploads:
            if (source := self._sources.get(upload.origin)) and (lab := self._lab_of(source)):
                candidates[lab].append(source)
        latest = {lab: self._latest(lab, sources) for lab, sources in candidates.items()}
        versions = {lab: tuple(map(self._with_its_files, each)) for lab, each in latest.items()}
        skipped = [each for each in self._skipped if each.upload.origin not in self._used]
        # Beside an exercise, a PDF or a link is taken for a report. With none, it may be the work itself.
        doubts = [each for each in skipped if each.may_hold_an_answer or (each.is_opaque and not latest)]
        answers = {
            lab: _answer(lab, latest.get(lab, []), versions.get(lab, ()), doubts)
            for lab in self._assignment.labs
        }
        return SubmittedWork(answers, sorted(map(_described, skipped)))

    def _lab_of(self, source: SourceFile) -> str | None:
        """The lab of the assignment that it answers."""
        # A .cu file with no header is a kernel's source, unless it has a `solve`.
        if not source.language or (source.language == "cuda" and not source.lab and not source.defines_solve):
            return None
        if not source.lab:
            comment = LANGUAGES[source.language].comment
            reason = f"it has no line like `{comment} cudalab exercise: lab3`, and no exercise imports it"
            self._skipped.append(Skipped(source.upload, reason, source.defines_solve))
        elif not (lab := _id_of(source.lab)):
            reason = f"it names {source.lab[:40]}, and there is no such lab"
            self._skipped.append(Skipped(source.upload, reason, may_hold_an_answer=True))
        elif lab in self._assignment.labs:
            taken = [each.lab.language for each in self._assignment.exercises_for(lab)]
            if source.language in taken:
                return lab
            given, wanted = (LANGUAGES[each].title for each in (source.language, taken[0]))
            reason = f"it is in {given}, and {lab} is set in {wanted}"
            self._skipped.append(Skipped(source.upload, reason, not _is_starter(lab, source.content), lab))
        elif not source.is_cell:
            self._skipped.append(Skipped(source.upload, f"{lab} is not in this assignment"))
        return None

    def _latest(self, lab: str, oldest_first: list[SourceFile]) -> list[SourceFile]:
        """The likeliest first. An untouched starter, or a module with no `solve`, displaces no answer."""
        attempts = [each for each in oldest_first if not _is_starter(lab, each.content)] or oldest_first
        attempts = [each for each in attempts if each.defines_solve] or attempts
        last = attempts[-1].upload
        latest = [each for each in reversed(attempts) if compare_ages(each.upload.age, last.age) >= 0]
        origins = {each.upload.origin for each in latest[: MOST_VERSIONS + 1]}
        for source in oldest_first:
            if source.upload.origin not in origins:
                self._skipped.append(Skipped(source.upload, f"{last.origin} was graded as {lab} instead"))
        return latest[: MOST_VERSIONS + 1]

    def _with_its_files(self, source: SourceFile) -> ExerciseFiles:
        folder, name = source.upload.entry.parts[:-1], _fit(source.upload.entry.parts[-1])
        # Its name says what it is written in.
        if source.language and language_of_exercise(PurePosixPath(name)) != source.language:
            name += LANGUAGES[source.language].suffix
        nearby: dict[str, Upload] = {}
        for upload in self._uploads:
            parts = upload.entry.parts
            if parts[: len(folder)] == folder and len(parts) > len(folder) and upload is not source.upload:
                path = "/".join(map(_fit, parts[len(folder) :]))
                # A later `helper (1).py` is what `import helper` means.
                nearby[path] = nearby[without_copy_numbers(path)] = upload
        nearby.pop(name, None)
        files = files_used_by(source.content, nearby, lambda path: self._read(nearby[path]))
        for path, upload in nearby.items():
            # An import or a name may be worked out as the program runs.
            if "/" not in path and (beside := self._sources.get(upload.origin)) and not beside.lab:
                files[path] = beside.content
        return ExerciseFiles(source.upload.origin, name, {**files, name: source.content})

    def _read(self, upload: Upload) -> bytes:
        source = self._sources.get(upload.origin)
        try:
            content = source.content if source else self._unpacked.read(upload)
        except Unreadable as error:
            self._skipped = [each for each in self._skipped if each.upload is not upload]
            self._skipped.append(Skipped(upload, str(error), may_hold_an_answer=True))
            return b""
        # A module that isn't UTF-8 stays in doubt.
        if source or upload.entry.suffix not in SOURCE_SUFFIXES:
            self._used.add(upload.origin)
        return content


def _answer(
    lab: str, latest: Sequence[SourceFile], versions: Iterable[ExerciseFiles], doubts: Sequence[Skipped]
) -> Answer:
    doubts = [each for each in doubts if (each.lab and _id_of(each.lab)) in (None, lab)]
    if latest and not _is_starter(lab, latest[0].content):
        doubts = [each for each in doubts if compare_ages(each.upload.age, latest[0].upload.age) >= 0]
    specific = [each for each in doubts if _is_for(lab, each, latest)]
    doubt = next(iter(specific or doubts), None)
    distinct: dict[str, ExerciseFiles] = {}
    for version in versions:
        distinct.setdefault(Answer(versions=(version,)).digest, version)
    return Answer(
        versions=tuple(distinct.values()),
        doubt=_described(doubt) if doubt else "",
        doubt_is_specific=bool(specific),
        age=latest[0].upload.age if latest else doubt.upload.age if doubt else Age(),
    )


def _is_for(lab: str, doubt: Skipped, latest: Sequence[SourceFile]) -> bool:
    """Whether its header or its name says so, or it is another copy of what was graded."""
    in_name = _LAB_IN_A_NAME.search(doubt.upload.entry.parts[-1])
    if (doubt.lab and _id_of(doubt.lab) == lab) or (in_name and f"lab{in_name[1]}" == lab):
        return True
    ours = doubt.upload.age.stamps
    return len(ours) == 1 and any(
        _stem(each.upload.age.stamps[0].name) == _stem(ours[0].name) for each in latest
    )


def _oldest_first(uploads: Iterable[Upload]) -> list[Upload]:
    def compare(one: Upload, other: Upload) -> int:
        return compare_ages(one.age, other.age)

    by_name = sorted(uploads, key=lambda upload: ([each.copy for each in upload.age.stamps], upload.origin))
    return sorted(by_name, key=functools.cmp_to_key(compare))


def _is_starter(lab: str, content: bytes) -> bool:
    """Whatever its header and its white space."""
    starters = (
        each.exercise.starter.read_bytes() for each in find_lab(lab).in_every_language() if each.exercise
    )
    return any(content.partition(b"\n")[2].split() == each.partition(b"\n")[2].split() for each in starters)


def _id_of(spelling: str) -> str | None:
    try:
        return find_lab(spelling).id
    except BadInput:
        return None


def _described(skipped: Skipped) -> str:
    return f"{skipped.upload.origin}: {skipped.reason}"


def _fit(name: str) -> str:
    return _UNFIT_IN_A_NAME.sub("_", name)[-60:]


def _stem(path: str) -> str:
    return path.removesuffix(PurePosixPath(path).suffix)
