"""Answers to the exercises that are kept as edits, in classroom/answers/*.txt."""

import re
from pathlib import Path
from typing import NamedTuple

from cudalab.catalog import all_labs, find_lab

_HEADER = re.compile(r"(\S+) (starter|solution) (right|wrong): (.*)\n(?:says: (.*)\n)?")
_PRELUDE = "\nimport runpy, threading, time\nCHECK = runpy.run_path({!r})\n"


class Answer(NamedTuple):
    lab: str
    base: str
    right: bool
    title: str
    says: str | None
    edit: str
    is_for_all: bool

    def __str__(self):
        return f"{self.lab}: {self.title}"

    @property
    def exercise(self):
        return find_lab(*self.lab.split(":")).exercise

    def text(self):
        text = getattr(self.exercise, self.base).read_text()
        if self.exercise.lab.language == "pycuda":
            text += _PRELUDE.format(str(self.exercise.checker))
        return edited(text, self.edit, str(self))


def edited(text, edit, name):
    for hunk in edit.split("@@\n"):
        lines = hunk.strip("\n").splitlines()
        old, new = ("\n".join(line[1:] for line in lines if line[0] in kept) for kept in (" -", " +"))
        assert not old or text.count(old) == 1, f"{name}: {old!r} is there {text.count(old)} times"
        text = text.replace(old, new) if old else f"{text}{new}\n"
    return text


def edited_answers():
    files = sorted((Path(__file__).parent / "classroom/answers").glob("*.txt"))
    for entry in (entry for file in files for entry in file.read_text().split("\n== ")[1:]):
        header = _HEADER.match(entry)
        lab, base, label, title, says = header.groups()
        for each in [lab.id for lab in all_labs() if lab.language == "pycuda"] if lab == "*" else [lab]:
            yield Answer(each, base, label == "right", title, says, entry[header.end() :], lab == "*")
