"""Standard output for results, standard error for everything else."""

import json
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import click

from cudalab.errors import CudalabError
from cudalab.report.words import printable

if TYPE_CHECKING:
    from rich.console import Console

    from cudalab.runner.result import Result

JSON_FORMAT = 1


def print_json(**keys: object) -> None:
    click.echo(json.dumps({"format": JSON_FORMAT, **keys}))


def say(message: str) -> None:
    console().print(printable(message), soft_wrap=True)


def print_markdown(text: str) -> None:
    from cudalab.report.markdown import markdown_page

    console().print(markdown_page(text), crop=False)


def notify(message: str) -> None:
    click.echo(printable(message), err=True)


def console(*, stderr: bool = False) -> "Console":
    from rich.console import Console

    stream = sys.stderr if stderr else sys.stdout
    # A pipe in a legacy encoding gets a question mark, not an exception.
    stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def conclude(
    results: Sequence["Result"], *, as_json: bool, save: Path | None = None, error: CudalabError | None = None
) -> NoReturn:
    """Ends a command that ran programs: saves them and prints the JSON, if asked, and sets the exit code.

    `error` is what kept the last of them from its end.
    """
    if save:
        from cudalab.model.file import save_runs

        held = [each.held for result in results for each in (result.witnesses or {}).values() if each]
        save_runs(save, [result.saved() for result in (*results, *held)])
    if as_json:
        from cudalab.report.json import run_object

        failure = {"error": str(error)} if error else {}
        print_json(**failure, runs=[run_object(result) for result in results])
    elif error:
        raise error
    if error:
        sys.exit(error.exit_code)
    sys.exit(0 if all(result.passed for result in results) else 1)
