"""Lets `trace` run an exercise by itself, which as a script would only define `solve`."""

import ast
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from msgspec.structs import replace

from cudalab.catalog import lab_or_none
from cudalab.catalog.languages import language_of_exercise
from cudalab.classroom.files import LARGEST_FILE, lab_named_in
from cudalab.python_syntax import parse_or_empty
from cudalab.record.journal.job import Solve


@contextlib.contextmanager
def solve_if_exercise(path: Path, notify: Callable[[str], object]) -> Iterator[Solve | None]:
    """None for any other script, and for an exercise that calls `solve` itself."""
    named = lab_named_in(path) if path.is_file() else None
    if not named or not _only_defines_solve(path):
        yield None
        return
    # These import numpy, which no other script should wait for.
    from cudalab.classroom.requirements import AnswerKey
    from cudalab.classroom.runs import solving
    from cudalab.classroom.workspace import open_workspace

    open_workspace(path.parent) or open_workspace()
    lab = lab_or_none(named)
    if not (lab and (lab := lab.in_language(language_of_exercise(path))) and lab.exercise):
        notify(f"Nothing calls `solve`: {named} is not a loaded lab with an exercise, so it has no inputs.")
        yield None
        return
    notify(f"Calling `solve` with {lab.id}'s inputs. Only `cudalab check` judges the answer.")
    with solving(AnswerKey(lab.exercise, 0)) as solve:
        yield replace(solve, prints=True)


def _only_defines_solve(path: Path) -> bool:
    if path.stat().st_size > LARGEST_FILE:
        return False
    if language_of_exercise(path) == "cuda":
        return b"cudalab/exercise.h" in path.read_bytes()
    nodes = list(ast.walk(parse_or_empty(path.read_bytes())))
    used = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)}
    defined = any(isinstance(node, ast.FunctionDef) and node.name == "solve" for node in nodes)
    return defined and not used & {"solve", "__name__"}
