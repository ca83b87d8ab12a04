"""A sandbox's temporary folder. Workers may put anything in its writable parts, links and pipes too."""

import contextlib
import itertools
import os
import shutil
import stat
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PosixPath
from typing import Any

from cudalab.cache import place_in_cache
from cudalab.record import guard
from cudalab.record.driver import build as recorder
from cudalab.record.native import NoLibrary


class RegularFilePath(PosixPath):
    """Opens only a regular file. A link could lead to someone else's, and a pipe could block for ever."""

    def open(self, *arguments: Any, **options: Any) -> Any:
        return os.fdopen(_open_regular(self), *arguments, **options)


def _open_regular(path: Path) -> int:
    with suppress(OSError):
        file = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        if stat.S_ISREG(os.fstat(file).st_mode):
            return file
        os.close(file)
    raise FileNotFoundError(path)


@dataclass(frozen=True)
class WorkFolder:
    top: Path

    @property
    def submission(self) -> Path:
        """The student's files. Read-only to workers."""
        return self.top / "work"

    @property
    def run(self) -> Path:
        """The current run's job, journal and answer. A mount point, so no worker can swap it for a link."""
        return self.top / "run"

    @property
    def home(self) -> Path:
        return self.top / "home"

    def create(self, user: int | None, cache: Path | None = None) -> None:
        """The home begins as a copy of `cache`."""
        for folder in (self.submission, self.run, self.home):
            folder.mkdir()
        self.submission.chmod(0o755)
        if cache:
            shutil.copytree(cache, self.home, dirs_exist_ok=True)
        self._cache_libraries()
        if user is not None:
            self.top.chmod(0o711)
            # The deepest first, since a root without CAP_DAC_OVERRIDE may not enter what it has given away.
            for path in sorted(self.home.rglob("*"), reverse=True):
                path.chmod(0o755 if path.is_dir() else 0o644)
                os.chown(path, user, user)
            for folder in (self.run, self.home):
                os.chown(folder, user, user)
                # The fork server starts in one, as a root without CAP_DAC_OVERRIDE.
                folder.chmod(0o711)

    def _cache_libraries(self) -> None:
        """The home is a worker's cache, where each student would build them again."""
        for build in guard.built_library, recorder.built_library:
            with contextlib.suppress(NoLibrary):
                library = build()
                copy = place_in_cache(self.home, library)
                copy.parent.mkdir(exist_ok=True)
                shutil.copyfile(library, copy)
                copy.chmod(0o644)

    def add_files(self, name: str, files: Mapping[str, bytes]) -> Path:
        """Write the files to a new folder in `submission`, which a worker of any user can read."""
        folder = self.submission / name
        folder.mkdir()
        folder.chmod(0o755)
        for file, content in files.items():
            for parent in reversed(Path(file).parents[:-1]):
                (folder / parent).mkdir(exist_ok=True)
                (folder / parent).chmod(0o755)
            (folder / file).write_bytes(content)
            (folder / file).chmod(0o644)
        return folder

    def move_into_run(self, file: Path, user: int | None) -> None:
        """Move a finished file into the run's folder: unlike writing there, that follows no link."""
        if user is not None:
            os.chown(file, user, user)
        file.replace(self.run / file.name)

    def read_from_run(self, name: str) -> bytes:
        with suppress(FileNotFoundError):
            return RegularFilePath(self.run, name).read_bytes()
        return b""

    def clear_run(self) -> None:
        for path in self.run.iterdir():
            if stat.S_ISDIR(path.lstat().st_mode):
                shutil.rmtree(path)
            else:
                path.unlink()

    def is_larger_than(self, size: int) -> bool:
        """In bytes. Also true of a tree that can't be read or is too deep to walk."""
        try:
            return any(total > size for total in itertools.accumulate(_sizes_in(str(self.top))))
        except (OSError, RecursionError):
            return True


def _sizes_in(folder: str) -> Iterator[int]:
    with suppress(FileNotFoundError, NotADirectoryError):
        for entry in list(os.scandir(folder)):
            with suppress(FileNotFoundError):
                # A page at least, so that a flood of empty files counts too.
                yield max(entry.stat(follow_symlinks=False).st_size, 4096)
            if entry.is_dir(follow_symlinks=False):
                yield from _sizes_in(entry.path)


@contextmanager
def temporary_work_folder() -> Iterator[WorkFolder]:
    scratch = tempfile.TemporaryDirectory(prefix="cudalab-", ignore_cleanup_errors=True)
    try:
        yield WorkFolder(Path(scratch.name))
    finally:
        try:
            scratch.cleanup()
        except RecursionError:
            subprocess.run(["rm", "-rf", scratch.name], check=False)
