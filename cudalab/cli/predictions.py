"""`predict` and `review`, and how much of a lesson `show` prints."""

import sys
from collections.abc import Callable

import click

from cudalab.catalog import find_lab, is_page
from cudalab.catalog.lab import Lab
from cudalab.catalog.languages import LanguageName
from cudalab.classroom.predictions import Predictions, require_prediction
from cudalab.classroom.workspace import open_workspace
from cudalab.cli import options
from cudalab.cli.printing import notify, print_markdown, say
from cudalab.errors import BadInput
from cudalab.report.predictions import question_markdown, verdict_markdown
from cudalab.report.words import counted


@click.command()
@click.argument("spelling", metavar="LAB")
@click.argument("choice", required=False, type=int)
@options.language()
def predict(spelling: str, choice: int | None, language: LanguageName) -> None:
    """Answer the question in LAB's lesson, by the number of your CHOICE. Without one, it asks."""
    open_workspace()
    lab = find_lab(spelling, language)
    asked = require_prediction(lab)
    if choice is None:
        print_markdown(question_markdown(asked))
        choice = _ask(len(asked.choices), "leave it")
    if choice is None:
        return
    print_markdown(answer_question(lab, choice, notify))
    onward = f"`cudalab run {lab.spelling}` shows it happen, and `cudalab show {lab.spelling}` has the rest."
    again = " `cudalab review` will ask you this one again." if choice != asked.answer else ""
    say("")
    print_markdown(onward + again)


@click.command()
def review() -> None:
    """Ask again each question that you missed, until you get it right."""
    from cudalab.report.lesson import cut_at_question

    open_workspace()
    missed = Predictions().missed()
    if not missed:
        say("Nothing to review. A question comes back here when you miss it.")
        return
    for number, lab in enumerate(missed, 1):
        print_markdown(cut_at_question(lab)[0])
        if choice := _ask(len(require_prediction(lab).choices), "skip it"):
            print_markdown(answer_question(lab, choice, notify))
            # The next lesson would scroll the verdict away.
            if number < len(missed) and sys.stdin.isatty():
                _line(f"\n{counted(len(missed) - number, 'more question')}. Press Enter to go on. ")
        say("")
    left = ", ".join(lab.spelling for lab in Predictions().missed())
    say(f"Still to get right: {left}." if left else "You have now got them all right.")


def answer_question(lab: Lab, choice: int, warn: Callable[[str], object]) -> str:
    """Stores the choice, and gives the verdict as Markdown even if it can't be stored."""
    asked = require_prediction(lab, choice)
    try:
        Predictions().record(lab, choice)
    except BadInput as error:
        warn(f"Warning: your answer is not remembered, so `show` will need --all. {error}")
    return verdict_markdown(asked, choice)


def page_so_far(name: str, language: LanguageName, *, whole: bool, command: str = "cudalab") -> str:
    """Markdown. A lesson stops at its question until that is answered, since the rest gives it away."""
    from cudalab.report.lesson import cut_at_question, page_named

    lab = None if whole or is_page(name) else find_lab(name, language)
    if lab is None or lab.manifest.prediction is None or _is_answered(lab):
        return page_named(name, language)
    return (
        f"{cut_at_question(lab)[0].rstrip()}\n\n"
        f"Answer with `{command} predict {lab.spelling} NUMBER`, which opens the rest of the lesson. "
        f"`{command} show {lab.spelling} --all` skips the question.\n"
    )


def _is_answered(lab: Lab) -> bool:
    try:
        return Predictions().choice_in(lab) is not None
    except BadInput as error:
        notify(f"Warning: {error}")
        return False


def _ask(choices: int, otherwise: str) -> int | None:
    prompt = f"\nYour answer, 1 to {choices} (or Enter to {otherwise}): "
    numbers = {str(number): number for number in range(1, choices + 1)}
    while (typed := _line(prompt).strip("() ")) and typed not in numbers:
        prompt = f"Type a number from 1 to {choices}: "
    say("")
    return numbers.get(typed)


def _line(prompt: str) -> str:
    """Empty at the end of the input."""
    click.echo(prompt, nl=False)
    return sys.stdin.buffer.readline().decode(errors="replace").strip()
