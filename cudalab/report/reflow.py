"""Breaks long lines of code for a narrow terminal, only where the language allows it."""

import re
import textwrap
from collections.abc import Iterator
from typing import NamedTuple

_INDENT = "    "


class _Grammar(NamedTuple):
    comment: str
    # Line comments, as the group "comment", and whatever else must not be broken.
    opaque: re.Pattern[str]
    # What ends a line that is broken outside any brackets.
    continuation: str


_PYTHON = _Grammar("#", re.compile(r"""(?P<comment>#.*)|("{3}|'{3}|"|')(?:\\[\s\S]|(?!\2)[^\\])*\2"""), " \\")
_CPP = _Grammar(
    "//",
    re.compile(
        r"""(?P<comment>//.*)|/\*[\s\S]*?\*/|^[ \t]*#(?:.*\\\n)*.*"""
        r"""|R"(\w*)\([\s\S]*?\)\2"|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\])'""",
        re.MULTILINE,
    ),
    "",
)
_GRAMMARS = {"python": _PYTHON, "cuda": _CPP, "cpp": _CPP}
# The module's own. Any other string's value may matter.
_DOCSTRING = re.compile(r'\A((?:#.*\n)*)("""[^\\]*?""")')
# In a mask, these stand for the characters of a line comment, and of anything else that is opaque.
_COMMENT, _OPAQUE = "\1", "\2"


def reflowed(code: str, lexer: str, width: int) -> str:
    """The same program. A line that can't be broken, or that is in another language, stays too long."""
    if (grammar := _GRAMMARS.get(lexer)) is None:
        return code
    if grammar is _PYTHON:
        code = _DOCSTRING.sub(lambda found: found[1] + _refilled(found[2], width), code)
    mask = grammar.opaque.sub(lambda found: (_COMMENT if found["comment"] else _OPAQUE) * len(found[0]), code)
    lines: list[str] = []
    start = depth = 0
    for line in code.split("\n"):
        masked = mask[start : start + len(line)]
        is_continued = start > 0 and (mask[start - 1] != "\n" or lines[-1].endswith("\\"))
        lines += (
            [line] if len(line) <= width or is_continued else _broken(line, masked, depth, grammar, width)
        )
        start, depth = start + len(line) + 1, depth + _opened(masked)
    return "\n".join(lines)


def _refilled(prose: str, width: int) -> str:
    """Paragraph by paragraph, but line by line in one that may be a list."""
    paragraphs = []
    for paragraph in prose.split("\n\n"):
        pieces = paragraph.split("\n") if re.search(r"^[ *-]", paragraph, re.MULTILINE) else [paragraph]
        fits = all(len(line) <= width for line in paragraph.split("\n"))
        paragraphs.append(
            paragraph if fits else "\n".join(line for each in pieces for line in _wrapped(each, width))
        )
    return "\n\n".join(paragraphs)


def _wrapped(prose: str, width: int) -> list[str]:
    return textwrap.wrap(prose, max(width, 1), break_long_words=False, break_on_hyphens=False)


def _broken(line: str, mask: str, depth: int, grammar: _Grammar, width: int) -> Iterator[str]:
    indent = line[: len(line) - len(line.lstrip())]
    if _COMMENT in mask:
        # It goes above the code that it followed.
        start, lead = mask.index(_COMMENT), f"{indent}{grammar.comment} "
        words = line[start:].removeprefix(grammar.comment).strip()
        yield from (lead + part for part in _wrapped(words, width - len(lead)))
        line = line[:start].rstrip()
        mask = mask[: len(line)]
    while len(line) > width and (cut := _best_cut(mask, depth, grammar, width)):
        depth += _opened(mask[:cut])
        yield line[:cut] + ("" if depth > 0 else grammar.continuation)
        line, mask = indent + _INDENT + line[cut:].lstrip(" "), indent + _INDENT + mask[cut:].lstrip(" ")
    if line:
        yield line


def _best_cut(mask: str, depth: int, grammar: _Grammar, width: int) -> int | None:
    """By preference: the rest then fits, it follows a comma, it is in few brackets, and it is late."""
    indent = len(mask) - len(mask.lstrip())
    ranked = []
    for found in re.finditer(r"\S(?= +\S)|\((?![ )]|$)", mask):
        cut = found.end()
        inside = depth + _opened(mask[:cut])
        ending = 0 if inside > 0 else len(grammar.continuation)
        # An earlier cut would leave the rest no shorter.
        if indent + len(_INDENT) < cut <= width - ending:
            rest_fits = indent + len(_INDENT) + len(mask[cut:].lstrip(" ")) <= width
            ranked.append((rest_fits, found[0] in ",;", -inside, cut))
    return max(ranked)[-1] if ranked else None


def _opened(mask: str) -> int:
    """Braces don't count: in C++ they hold statements, and in Python a backslash does no harm in them."""
    return sum(map(mask.count, "([")) - sum(map(mask.count, ")]"))
