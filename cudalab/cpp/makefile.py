"""Reads the rules in which a compiler tells make what a file depends on."""

import os
import re

_WORD = re.compile(r"(?:\\[ #]|\\(?!\r?\n)|[^\s\\])+")


def paths_in_rules(rules: bytes) -> list[str]:
    """The targets and their colons come too."""
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in _WORD.findall(os.fsdecode(rules))]
