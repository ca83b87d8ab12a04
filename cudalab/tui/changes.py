"""Colours the lines of a diff, and marks the words that changed within them."""

import difflib
import itertools
import re
from collections.abc import Iterator, Sequence

from rich.text import Text

_WORD = re.compile(r"\w+|\S")
# Lines that share less than this are a removal and an addition, and marks in them would be noise.
_ALIKE = 0.5
# Every removed line is compared with every added one.
_MOST_PAIRS = 2_500
_MARK = "bold reverse"


def changed_lines(old: Sequence[str], new: Sequence[str]) -> tuple[list[Text], list[Text]]:
    """For lines that were removed, and the lines that took their place."""
    removed, added = [Text(line, "red") for line in old], [Text(line, "green") for line in new]
    for before, after in _pairs(old, new):
        for tag, *edges in _matcher(old[before], new[after]).get_opcodes():
            if tag != "equal":
                _mark(removed[before], *edges[:2])
                _mark(added[after], *edges[2:])
    return removed, added


def unified_diff_lines(diff: str) -> Iterator[Text]:
    """A line for each of its lines."""
    for changed, group in itertools.groupby(diff.splitlines(), _is_change):
        lines = list(group)
        if not changed:
            yield from (Text(line, "" if line.startswith(" ") else "dim") for line in lines)
            continue
        old, new = ([line[1:] for line in lines if line[0] == sign] for sign in "-+")
        sides = dict(zip("-+", map(iter, changed_lines(old, new)), strict=True))
        for line in lines:
            text = next(sides[line[0]])
            yield Text.assemble((line[0], text.style), text)


def _is_change(line: str) -> bool:
    return line.startswith(("-", "+")) and not re.match(r"(---|\+\+\+) \S", line)


def _pairs(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[int, int]]:
    """Which line became which, the most alike first."""
    if len(old) * len(new) > _MOST_PAIRS:
        return
    likeness = {
        (before, after): _matcher(old[before], new[after]).ratio()
        for before, after in itertools.product(range(len(old)), range(len(new)))
    }
    while likeness:
        best = max(likeness, key=likeness.__getitem__)
        if likeness[best] < _ALIKE:
            return
        yield best
        likeness = {
            pair: each for pair, each in likeness.items() if pair[0] != best[0] and pair[1] != best[1]
        }


def _matcher(old: str, new: str) -> difflib.SequenceMatcher[str]:
    return difflib.SequenceMatcher(None, _WORD.findall(old), _WORD.findall(new), autojunk=False)


def _mark(line: Text, first: int, stop: int) -> None:
    if words := list(_WORD.finditer(line.plain))[first:stop]:
        line.stylize(_MARK, words[0].start(), words[-1].end())
