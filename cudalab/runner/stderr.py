"""Takes out of a lab's error output what only says how this machine is set up."""

import re

from cudalab.record.journal.usercode import library_of

# A traceback's frame: the folder, the file, the rest of that line, and the source that it quotes.
_FRAME = re.compile(r'(?<=File ")([^"\n]*[/\\])([^"\n]*)(".*\n?)((?: {4}.*\n)*)')
# As a warning or a device's assert begins: `/folder/file.py:12: `.
_FOLDER_OF_PLACE = re.compile(r"^(?:[A-Za-z]:)?[/\\][^:\n]*[/\\](?=[^/\\:\n]+:\d+: )", re.MULTILINE)


def without_installation(stderr: str) -> str:
    """Folders and a library's own source are noise to a student, and have no place in a recording."""
    return _FOLDER_OF_PLACE.sub("", _FRAME.sub(_short_frame, stderr))


def _short_frame(frame: re.Match[str]) -> str:
    folder, file, rest, source = frame.groups()
    return file + rest + ("" if library_of(folder + file) else source)
