"""The commands for working on exercises: `init`, `hint`, `solution`, `reset` and `check`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from cudalab.catalog import HOW_TO_LOAD, find_lab, private_folders
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.classroom.assignment import read_assignment
from cudalab.classroom.workspace import (
    USUAL_FOLDER,
    Workspace,
    find_workspace,
    open_workspace,
    require_workspace,
)
from cudalab.cli import options
from cudalab.cli.printing import conclude, console, notify, say
from cudalab.errors import BadInput

if TYPE_CHECKING:
    from cudalab.catalog.lab import Exercise
    from cudalab.runner.labs import LabBackend

_seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="What the inputs are made from."
)


@click.command()
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--assignment",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Only the exercises that this assignment.toml sets.",
)
@options.language(default=None)
def init(folder: Path | None, assignment: Path | None, language: LanguageName | None) -> None:
    """Make a workspace with every exercise, in DIR or ./cudalab-exercises. Never overwrites your work."""
    if language == "torch":
        raise BadInput(
            "PyTorch has labs but no exercises, since a check takes the simulator. "
            "Try `cudalab run lab8 --lang torch`."
        )
    workspace = Workspace(folder) if folder else find_workspace(Path.cwd()) or Workspace(Path(USUAL_FOLDER))
    workspace.load_labs()
    if assignment:
        language = _take_assignment(workspace, assignment, language)
    if language:
        workspace.set_language(language)
    written = workspace.fill()
    kept = len(workspace.exercises()) - len(written)
    say(
        f"Exercises written to {workspace.folder}: {len(written)}."
        + (f" Left as they were: {kept}." if kept else "")
    )
    if private_folders():
        _remember_labs(workspace)
    workspace.require_all_labs()
    if exercise := workspace.next_exercise():
        lab = exercise.lab.spelling
        say(f"\nChange into that folder. Read the lesson with `cudalab show {lab}`, then edit")
        say(f"{workspace.file_of(exercise).name} while `cudalab check --watch` judges each save.")
        say("If you are stuck, `cudalab hint` tells you a little more each time.")
    if assignment:
        say("When you have finished, `cudalab submit` makes the zip to hand in.")


@click.command()
@click.argument("lab", required=False)
@_seed
@options.backend()
@options.timeout
def hint(lab: str | None, seed: int, backend: "LabBackend", timeout: float | None) -> None:
    """Give one more hint for LAB's exercise, or for the next one that you haven't passed.

    It checks your file, since what cudalab finds there is one hint, and its fix another.
    """
    from cudalab.classroom.checker import Checker
    from cudalab.report.check import check_verdict, hints_report
    from cudalab.runner.labs import LabRunner

    workspace = require_workspace()
    exercise = _chosen(lab, workspace)
    feedback = Checker(LabRunner(backend, notify), seed, timeout, notify).next_hint(exercise, workspace)
    console().print(hints_report(feedback))
    if feedback.result and feedback.result.passed:
        console().print(check_verdict(feedback.result))


@click.command()
@click.argument("lab", required=False)
@click.option("--diff", is_flag=True, help="Show only what it changes in the starter.")
@options.language(default=None)
def solution(lab: str | None, diff: bool, language: LanguageName | None) -> None:
    """Print a solution to LAB's exercise. Your own file stays as it is."""
    workspace = open_workspace()
    exercise = _chosen(lab, require_workspace()) if workspace or not lab else find_lab(lab).require_exercise()
    if language:
        exercise = exercise.lab.require_language(language).require_exercise()
    text = exercise.solution_diff() if diff else exercise.solution_text()
    if console().is_terminal:
        from rich.syntax import Syntax

        from cudalab.report.reflow import reflowed

        lexer = "diff" if diff else LANGUAGES[exercise.lab.language].lexer
        text = reflowed(text, lexer, console().width)
        # A line that is still too long is left to the terminal, so that a copy of it is still code.
        console().print(Syntax("", lexer, theme="ansi_dark").highlight(text), soft_wrap=True, end="")
    else:
        # Exactly the file, so that it can be saved and run.
        click.echo(text.rstrip("\n"))


@click.command()
@click.argument("lab")
def reset(lab: str) -> None:
    """Start LAB's exercise again, keeping a backup of your version."""
    workspace = require_workspace()
    exercise = _chosen(lab, workspace)
    backup = workspace.reset(exercise)
    say(
        f"{workspace.file_of(exercise).name} is the starter again."
        + (f" Yours is in {backup}." if backup else "")
    )


def _take_assignment(workspace: Workspace, file: Path, language: LanguageName | None) -> LanguageName | None:
    """Returns the language to work in."""
    required = read_assignment(file).language
    if language and required not in ("any", language):
        raise BadInput(f"{file} sets the language, `{required}`. Leave out --lang.")
    if mismatch := workspace.set_assignment(file).version_mismatch():
        notify(f"Warning: {mismatch}")
    return language if required == "any" else required


def _remember_labs(workspace: Workspace) -> None:
    try:
        workspace.remember_labs()
    except BadInput as error:
        notify(f"Warning: {error} Without it, give each command --labs-dir.")
    else:
        folders = ", ".join(map(str, private_folders()))
        say(f"The workspace will load your course's labs from {folders}. If they move, run `init` again.")


def _chosen(lab: str | None, workspace: Workspace) -> "Exercise":
    exercise = workspace.exercise_of(find_lab(lab)) if lab else workspace.next_exercise()
    if exercise is None:
        raise BadInput("You have passed every exercise. Name the lab that you mean.")
    return exercise


@click.command()
@click.argument("target", metavar="[LAB | FILE]", required=False)
@click.option("--watch", is_flag=True, help="Check again at each save, and move on when it passes.")
@click.option("--findings", is_flag=True, help="Show every finding and its fix, without waiting for hints.")
@_seed
@options.backend()
@options.timeout
@options.as_json
def check(
    target: str | None,
    watch: bool,
    findings: bool,
    seed: int,
    backend: "LabBackend",
    timeout: float | None,
    as_json: bool,
) -> None:
    """Judge one exercise, or every one in the workspace, by its values and its trace.

    It shows the symptom and the timeline, and leaves the cause to you and to `cudalab hint`.
    """
    from cudalab.classroom.checker import Checker, attempts_at
    from cudalab.report.check import check_line, check_report, check_summary, feedback_report
    from cudalab.runner.labs import LabRunner

    if watch and as_json:
        raise click.UsageError("--json prints one object, so it can't go with --watch.")
    checker = Checker(LabRunner(backend, notify), seed, timeout, notify)
    if watch:
        from cudalab.cli.watch import watch_exercises

        watch_exercises(checker, target, findings=findings)
        return
    attempts, results = attempts_at(target), []
    for attempt, result in zip(attempts, checker.check_all(attempts), strict=True):
        results.append(result)
        if as_json:
            continue
        feedback = attempt.feedback_on(result)
        if not target:
            console().print(check_line(result if findings else feedback.result or result))
        elif findings:
            console().print(check_report(result))
        else:
            way = f"`cudalab hint {attempt.exercise.lab.id}` gives" if attempt.workspace else None
            console().print(feedback_report(feedback, way))
    if not target:
        if results and not as_json:
            console().print(check_summary(results))
        workspace = require_workspace()
        workspace.require_all_labs()
        for path, lab in workspace.files_of_unknown_labs().items():
            notify(f"Warning: {path.name} was not checked, since {lab} isn't loaded. {HOW_TO_LOAD}")
    conclude(results, as_json=as_json)
