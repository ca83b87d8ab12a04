"""Opens one student's zips and notebooks, within limits, and sorts what they hold by kind."""

import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import NamedTuple

import msgspec
from msgspec import Struct

from cudalab.catalog.languages import LanguageName
from cudalab.classroom.files import LARGEST_FILE, lab_named_by
from cudalab.classroom.grading.uploads import FileEntry, Stamp, Unreadable, Upload, entries_in_zip

# For one student. A zip counts as well as what is read from it.
MOST_BYTES, MOST_FILES, DEEPEST_ZIP = 32 << 20, 2000, 3
SOURCE_SUFFIXES = (".py", ".cu", ".cuh", ".h")
_LANGUAGES: dict[str, LanguageName] = {".py": "pycuda", ".cu": "cuda"}
_OTHER_ARCHIVES = (".rar", ".7z", ".tar", ".gz", ".tgz", ".bz2", ".xz")
_BACKUP = re.compile(r"(\.bak|\.orig|~)$", re.IGNORECASE)
_SOLVE = re.compile(rb"(?:def|void)\s+solve\b")
_NOTEBOOK = re.compile(rb'\s*\{\s*"(cells|nbformat)"\s*:')
_OPAQUE = re.compile(rb"\0|^%PDF|https?://")
# How much of a file of an unknown kind is searched for an exercise.
_HEAD_BYTES = 64 << 10
# Each of the magic's options takes a value.
_CHECK = re.compile(r"%%cudalab\s+check\s+(?:--[\w-]+(?:=|\s+)\S+\s+)*['\"]?(?P<lab>\w[\w-]*)")
_WRITE_FILE = re.compile(r"%%(?:writefile|file)\s+(?P<file>[\w./-]+)\s*$")


class SourceFile(NamedTuple):
    upload: Upload
    content: bytes
    # None for a header.
    language: LanguageName | None
    is_cell: bool = False

    @property
    def lab(self) -> str | None:
        """As its header spells it."""
        return lab_named_by(self.content) if self.language else None

    @property
    def defines_solve(self) -> bool:
        return bool(_SOLVE.search(self.content))


class Skipped(NamedTuple):
    """A file that isn't graded."""

    upload: Upload
    # A clause.
    reason: str
    may_hold_an_answer: bool = False
    # As its header spells it, if that much can be read.
    lab: str | None = None
    # A document, a picture or a link, in which an answer couldn't be seen.
    is_opaque: bool = False


@dataclass
class Unpacked:
    """One student's files. All that is added or read counts towards their limits."""

    sources: list[SourceFile] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    _bytes_left: int = MOST_BYTES
    _files_left: int = MOST_FILES

    def add(self, uploads: Iterable[Upload], depth: int = 0) -> None:
        for upload in uploads:
            try:
                self._count_file()
                self._add(upload, depth)
            except Unreadable as error:
                self.skipped.append(Skipped(upload, str(error), may_hold_an_answer=True))
            if self._files_left < 0:
                return

    def read(self, upload: Upload, most: int = LARGEST_FILE) -> bytes:
        content = upload.entry.read(max(0, min(most, self._bytes_left)))
        self._bytes_left -= len(content)
        if self._bytes_left < 0:
            raise Unreadable(f"it takes the submission past the cap of {MOST_BYTES >> 20} MB")
        if len(content) > most:
            raise Unreadable(f"it is over {most >> 20} MB")
        return content

    def _count_file(self) -> None:
        self._files_left -= 1
        if self._files_left < 0:
            raise Unreadable(f"it and those after it are past the cap of {MOST_FILES:,} files")

    def _add(self, upload: Upload, depth: int) -> None:
        suffix = upload.entry.suffix
        if suffix in SOURCE_SUFFIXES:
            self._add_source(upload, _LANGUAGES.get(suffix))
        elif suffix == ".zip":
            self._add_zip(upload, depth)
        elif suffix == ".ipynb":
            self._add_notebook(upload)
        elif suffix in _OTHER_ARCHIVES:
            raise Unreadable("it is an archive, and only a zip can be opened")
        else:
            self._add_by_content(upload, depth)

    def _add_source(self, upload: Upload, language: LanguageName | None) -> None:
        content = self.read(upload)
        if b"\0" in content:
            self.skipped.append(
                Skipped(upload, "it is not UTF-8 text", True, lab_named_by(_visible(content)))
            )
        else:
            self.sources.append(SourceFile(upload, content, language))

    def _add_zip(self, upload: Upload, depth: int) -> None:
        if depth == DEEPEST_ZIP:
            raise Unreadable(f"it lies within {DEEPEST_ZIP} other zips")
        members = entries_in_zip(io.BytesIO(self.read(upload, MOST_BYTES)))
        inner = (
            upload.holding(each.at(*upload.entry.parts, *each.parts), f"{upload.origin}/{each.path}")
            for each in members
        )
        self.add(inner, depth + 1)

    def _add_notebook(self, upload: Upload) -> None:
        cells = list(_code_cells(self.read(upload, MOST_BYTES)))
        for cell in cells:
            inner = _upload_of_cell(upload, cell)
            if cell.lab or cell.file:
                self._count_file()
                if len(cell.content) > LARGEST_FILE:
                    raise Unreadable(f"its cell {cell.number} is over {LARGEST_FILE >> 20} MB")
                self.sources.append(
                    SourceFile(inner, cell.content, _LANGUAGES.get(inner.entry.suffix), is_cell=True)
                )
            elif _SOLVE.search(cell.content):
                self._count_file()
                reason = "it doesn't start with a line like `%%cudalab check lab3`"
                self.skipped.append(Skipped(inner, reason, True, lab_named_by(cell.content)))
        if not any(cell.lab or _SOLVE.search(cell.content) for cell in cells):
            raise Unreadable("it has no cell that starts with `%%cudalab check`")

    def _add_by_content(self, upload: Upload, depth: int) -> None:
        """Editors and browsers leave a name's extension off, or add .txt or .json to it."""
        head, suffix = upload.entry.read(_HEAD_BYTES), upload.entry.suffix
        text = _visible(head)
        if _BACKUP.search(upload.entry.path):
            self.skipped.append(Skipped(upload, "it is a backup"))
        elif not suffix and head.startswith(b"PK\x03\x04"):
            self._add_zip(upload, depth)
        elif _NOTEBOOK.match(head):
            self._add_notebook(upload)
        elif suffix in ("", ".txt", ".cpp") and lab_named_by(first := text.lstrip().partition(b"\n")[0]):
            self._add_source(upload, "cuda" if b"//" in first[:5] else "pycuda")
        else:
            reason = "it is not a .py or .cu file, a notebook or a zip"
            is_code = bool(_SOLVE.search(text) or lab_named_by(text))
            self.skipped.append(Skipped(upload, reason, is_code, is_opaque=bool(_OPAQUE.search(head))))


class _StoredCell(Struct):
    cell_type: str
    source: str | list[str] = ""
    execution_count: int | None = None


class _StoredNotebook(Struct):
    cells: list[_StoredCell]


class _CodeCell(NamedTuple):
    # Among all the notebook's cells, from 1.
    number: int
    # 0 if it wasn't run.
    execution_count: int
    content: bytes
    # The lab that `%%cudalab check` names, or the path that `%%writefile` does.
    lab: str = ""
    file: str = ""


def _code_cells(notebook: bytes) -> Iterator[_CodeCell]:
    try:
        cells = msgspec.json.decode(notebook.decode("utf-8-sig"), type=_StoredNotebook).cells
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise Unreadable("it is not a notebook that can be read") from None
    for number, cell in enumerate(cells, 1):
        if cell.cell_type != "code":
            continue
        # IPython passes over blank lines and indentation before a magic.
        text, count = "".join(cell.source).lstrip(), cell.execution_count or 0
        magic, _, body = text.partition("\n")
        if found := _CHECK.match(magic):
            # As the magic saves it: with the header in place of its own line, so line numbers are the cell's.
            yield _CodeCell(
                number, count, f"# cudalab exercise: {found['lab']}\n{body}".encode(), lab=found["lab"]
            )
        elif found := _WRITE_FILE.match(magic):
            yield _CodeCell(number, count, body.encode(), file=found["file"])
        else:
            yield _CodeCell(number, count, text.encode())


def _upload_of_cell(notebook: Upload, cell: _CodeCell) -> Upload:
    """It lies beside the notebook, where what the notebook imports does."""
    path = PurePosixPath(cell.file or f"cell-{cell.number}.py")
    parts = [part for part in path.parts if part not in ("/", "..")]
    entry = FileEntry((*notebook.entry.parts[:-1], *(parts or ["_"])), (), lambda: io.BytesIO(cell.content))
    stamp = Stamp("cell", cell.number, execution_count=cell.execution_count)
    return notebook.holding(entry, f"{notebook.origin}, cell {cell.number}", stamp)


def _visible(content: bytes) -> bytes:
    """Enough of UTF-16 to search it for ASCII."""
    return content.replace(b"\0", b"")
