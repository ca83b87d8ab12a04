"""Finds the lines of a C++ program's calls in its debug information."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable

from cudalab.record.journal.records import FramesSeen, SiteSeen

_NOT_THE_USERS = re.compile(
    r"^\?\?|^/usr/(include|lib)/|/targets/[^/]+/include/|/include/c\+\+/|\.cudafe1\.|/kit/cudalab/\w+\.h$"
)
_PLACE = re.compile(r"(.*):(\d+|\?)(?: \(.*\))?")
# A launch goes through this, and then through a function that has the kernel's own first line.
_LAUNCH_STUB = "__device_stub_"

# A function, a file and a line.
_Frame = tuple[str, str, int]


def locate(executable: str, sites: Iterable[FramesSeen]) -> dict[int, SiteSeen]:
    """Those with none of the user's lines are left out."""
    listed = list(sites)
    frames = _frames_at(executable, {address for each in listed for address in each.addresses})
    found = {}
    for each in listed:
        stack = [frame for address in each.addresses for frame in frames.get(address, ())]
        for inner, (_, path, line) in zip([("", "", 0), *stack], stack, strict=False):
            if line and _LAUNCH_STUB not in inner[0] and not _NOT_THE_USERS.search(path):
                found[each.site] = SiteSeen(each.site, path, line, (None, None, None))
                break
    return found


def _frames_at(executable: str, addresses: set[int]) -> dict[int, list[_Frame]]:
    """For each, the function that it lies in, and then those into which that was inlined."""
    if not (addresses and shutil.which("addr2line")):
        return {}
    command = ["addr2line", "--addresses", "--functions", "--inlines", "--exe", executable]
    asked = "".join(f"{address:#x}\n" for address in addresses).encode()
    lines = iter(os.fsdecode(subprocess.run(command, input=asked, capture_output=True).stdout).splitlines())
    frames: dict[int, list[_Frame]] = {}
    for line in lines:
        if line.startswith("0x"):
            stack = frames[int(line, 16)] = []
        elif place := _PLACE.fullmatch(next(lines, "")):
            stack.append((line, os.path.normpath(place[1]), int(place[2].replace("?", "0"))))
    return frames
