"""Writes files that belong to the user."""

import contextlib
import os
import uuid
from pathlib import Path

from cudalab.errors import BadInput


def state_folder() -> Path:
    """For what is remembered of a user, whichever folder they work in."""
    # Not at the top, since every command imports this module.
    import platformdirs

    return Path(os.environ.get("CUDALAB_STATE") or platformdirs.user_state_dir("cudalab"))


def replace_file(path: Path, content: bytes) -> None:
    """All or nothing: a kill or a full disk leaves what was there before."""
    partial = path.parent / f".{uuid.uuid4().hex}.partial"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise BadInput(f"Can't write {path}: {error.strerror}.") from None
