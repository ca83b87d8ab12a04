"""`%cudalab` and `%%cudalab`, for notebooks."""

import shlex
import sys
import tempfile
from pathlib import Path
from typing import Any, Literal

import click
from rich.console import Console

from cudalab import api
from cudalab.catalog import find_lab
from cudalab.classroom.checker import Attempt, Checker
from cudalab.classroom.workspace import USUAL_FOLDER, Workspace, open_workspace
from cudalab.cli import options
from cudalab.cli.predictions import answer_question, page_so_far
from cudalab.errors import CudalabError
from cudalab.report.check import hints_report
from cudalab.report.lesson import cut_at_question
from cudalab.report.words import printable
from cudalab.runner.labs import LabBackend, LabRunner


class _Markdown(str):
    def _repr_markdown_(self) -> str:
        return str(self)


def magic(line: str, cell: str | None = None) -> Any:
    """%%cudalab check LAB    judge this cell as LAB's exercise, and save it for `cudalab submit`
    %%cudalab trace        run and diagnose this cell as a script
    %cudalab show LAB      a lesson up to its question, or with --all the whole; or the primer
    %cudalab predict LAB N answer the question, and read the rest
    %cudalab run LAB       its broken and fixed programs; or --variant NAME
    %cudalab hint LAB      one more hint
    """
    open_workspace()
    try:
        result = _commands.main(shlex.split(line), "%cudalab", standalone_mode=False, obj=cell)
    except (click.ClickException, CudalabError) as error:
        message = error.format_message() if isinstance(error, click.ClickException) else str(error)
        print(printable(f"Error: {message}"), file=sys.stderr)
        return None
    # After --help, click gives an exit code.
    return None if isinstance(result, int) else result


@click.group()
def _commands() -> None:
    """cudalab in a notebook."""


@_commands.command()
@click.argument("lab")
@options.backend()
@options.timeout
@click.pass_obj
def check(cell: str | None, lab: str, backend: LabBackend, timeout: float | None) -> api.Report:
    """Judge this cell as LAB's exercise, and save it in the workspace."""
    exercise, workspace = find_lab(lab).require_exercise(), _workspace()
    if cell is not None and exercise.lab.language != "pycuda":
        file = workspace.file_of(exercise)
        raise click.UsageError(f"{lab} is in C++. Edit {file}, and then run `%cudalab check {lab}`.")
    if cell is not None:
        # In place of the magic's own line, so that line numbers are the cell's.
        workspace.replace(exercise, f"# cudalab exercise: {exercise.lab.id}\n{cell}".encode())
    checker = Checker(LabRunner(backend, print), timeout=timeout, notify=print)
    attempt = Attempt.of(exercise, workspace)
    (result,) = checker.check_all([attempt])
    return api.Report([attempt.feedback_on(result).result or result])


@_commands.command()
@options.backend()
@options.timeout
@click.option("--stall", type=options.Seconds())
@click.pass_obj
def trace(
    cell: str | None, backend: Literal["auto", "gpu", "sim"], timeout: float | None, stall: float | None
) -> api.Report:
    """Run and diagnose this cell as a script of its own."""
    if cell is None:
        raise click.UsageError("Put %%cudalab trace, with two percent signs, above the program.")
    with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
        script = Path(folder, "cell.py")
        script.write_text(f"# %%cudalab trace\n{cell}", encoding="utf-8")
        return api.trace(script, backend=backend, timeout=timeout, stall=stall)


@_commands.command()
@click.argument("lab")
@click.option("--variant")
@options.backend("replay")
@options.timeout
def run(lab: str, variant: str | None, backend: LabBackend, timeout: float | None) -> api.Report:
    """Run LAB's broken and fixed programs, or one variant."""
    return api.run(lab, variant, backend=backend, timeout=timeout)


@_commands.command()
@click.argument("lab")
@click.option("--all", "whole", is_flag=True)
def show(lab: str, whole: bool) -> _Markdown:
    """LAB's lesson, or the primer."""
    return _Markdown(page_so_far(lab, "pycuda", whole=whole, command="%cudalab"))


@_commands.command()
@click.argument("spelling", metavar="LAB")
@click.argument("choice", required=False, type=int)
def predict(spelling: str, choice: int | None) -> _Markdown:
    """Answer LAB's question, and read the rest of its lesson."""
    lab = find_lab(spelling)
    if choice is None:
        return _Markdown(f"Add the number of your choice, as in `%cudalab predict {lab.id} 2`.")
    return _Markdown(f"{answer_question(lab, choice, print)}\n{cut_at_question(lab)[1]}")


@_commands.command()
@click.argument("lab")
@options.backend()
@options.timeout
def hint(lab: str, backend: LabBackend, timeout: float | None) -> None:
    """One more hint for LAB's exercise, as it was last checked."""
    checker = Checker(LabRunner(backend, print), timeout=timeout, notify=print)
    feedback = checker.next_hint(find_lab(lab).require_exercise(), _workspace())
    Console(width=100, color_system=None, force_jupyter=False).print(hints_report(feedback))


def _workspace() -> Workspace:
    workspace = open_workspace()
    if workspace is None:
        workspace = Workspace(Path(USUAL_FOLDER).absolute())
        workspace.fill()
        print(f"Your exercises are saved in {USUAL_FOLDER}.")
    return workspace
