"""The student's side: the zip to hand in, and the marks that the grader would give that zip."""

import io
import zipfile
from pathlib import Path

from cudalab.catalog.languages import LANGUAGES
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.files import lab_named_in, refuse_if_too_large
from cudalab.classroom.grading.grades import Mark
from cudalab.classroom.grading.supervisor import GradingOptions, Supervisor
from cudalab.classroom.grading.unpacking import MOST_BYTES, MOST_FILES, SOURCE_SUFFIXES
from cudalab.classroom.grading.uploads import FileEntry, entries_in_folder, upload_of
from cudalab.classroom.grading.work import files_used_by, find_work
from cudalab.classroom.workspace import Workspace
from cudalab.errors import BadInput


def files_to_hand_in(workspace: Workspace, assignment: Assignment) -> dict[str, Path]:
    """By their paths in the zip: the exercises, the sources beside them, and what those import or name."""
    folder = workspace.folder
    taken = (each for lab in assignment.labs for each in assignment.exercises_for(lab))
    exercises = {path: each.lab for each in taken if (path := workspace.file_of(each)).exists()}
    if not exercises:
        raise BadInput(f"{folder} has none of the assignment's exercises. `cudalab init` writes them.")
    for path, lab in exercises.items():
        if (lab_named_in(path) or "").lower() not in (lab.id, lab.name):
            comment = LANGUAGES[lab.language].comment
            raise BadInput(
                f"{path} must start with `{comment} cudalab exercise: {lab.id}`, or the grader won't find it."
            )
    sources = (path for path in sorted(folder.iterdir()) if path.suffix.lower() in SOURCE_SUFFIXES)
    paths = [*exercises, *(path for path in sources if path.is_file() and not lab_named_in(path))]
    others = [each.path for each in entries_in_folder(folder) if (folder / each.path).is_file()]
    code = b"\n".join(map(_read, paths))
    used = files_used_by(code, sorted(others), lambda path: _read(folder / path))
    if len(used) > MOST_FILES or len(code) + sum(map(len, used.values())) > MOST_BYTES:
        raise BadInput(
            f"Your work is over {MOST_FILES:,} files or {MOST_BYTES >> 20} MB, the grader's limits."
        )
    return {path.name: path for path in paths} | {path: folder / path for path in used}


def zip_of(files: dict[str, Path]) -> bytes:
    """Each file keeps its date, which helps the grader to tell the later of two zips."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, path in files.items():
            archive.write(path, name)
    return packed.getvalue()


def marks_for(packed: bytes, assignment: Assignment) -> list[Mark]:
    """Judges the zip as `grade` does, in a sandbox that has nothing else of the workspace."""
    entry = FileEntry(("submission.zip",), (1980, 1, 1, 0, 0, 0), lambda: io.BytesIO(packed))
    work = find_work([upload_of(entry, entry.path)], assignment)
    supervisor = Supervisor(GradingOptions(assignment, "sim"))
    return [verdict.mark for verdict in supervisor.verdicts_on(work.answers).values()]


def _read(path: Path) -> bytes:
    try:
        refuse_if_too_large(path)
        return path.read_bytes()
    except OSError as error:
        raise BadInput(f"Can't read {path}: {error.strerror}.") from None
