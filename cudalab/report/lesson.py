"""A lab's lesson, with its program, diffs, prediction and recorded timelines put in, and its hints."""

import io
import re
from collections.abc import Callable

from rich.console import Console

from cudalab.catalog import PAGES, find_lab, lab_or_none, page
from cudalab.catalog.lab import Exercise, Lab, diff_variants
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.errors import BadInput, CannotRun
from cudalab.report.words import printable

_DIRECTIVE = re.compile(r"^<!--[ \t]*(program|diff|prediction|timeline)\b(.*?)-->[ \t]*$", re.MULTILINE)
_RUN_COMMAND = re.compile(r"`cudalab (?:run|play) (lab\d+)(?: --variant ([\w-]+)| --fixed| --broken)?(?=`)")
# Fits in an 80-column terminal, inside a code block's margins.
_TIMELINE_WIDTH = 76


def page_named(name: str, language: LanguageName = "pycuda") -> str:
    """Markdown: one of the course's pages, or the lesson of the lab with this name or number."""
    if name.strip().lower() in PAGES and not lab_or_none(name):
        return page(name.strip().lower())
    lab = find_lab(name, language)
    text = f"# {lab.id} {lab.name}: {lab.manifest.title}\n\n{lesson_markdown(lab)}"
    if prediction := lab.manifest.prediction:
        right = prediction.choices[prediction.answer - 1]
        text += f"\n## The prediction's answer\n\n({prediction.answer}) {right}\n\n{prediction.because}\n"
    return text


def lesson_markdown(lab: Lab) -> str:
    """A directive is a line of its own, such as `<!-- diff -->`. Words after its name are variants."""

    def in_language(command: re.Match[str]) -> str:
        is_ported = lab.port_of and command[1] == lab.id and (command[2] or "fixed") in lab.variants
        return f"{command[0]} --lang {lab.language}" if is_ported else command[0]

    def filled(directive: re.Match[str]) -> str:
        names = directive[2].split()
        shown = lab if lab.variants.keys() >= set(names) else lab.original
        text = _FILLERS[directive[1]](shown, names)
        return text if shown is lab or not text else f"In {LANGUAGES[shown.language].title}:\n\n{text}"

    return _DIRECTIVE.sub(filled, _RUN_COMMAND.sub(in_language, lab.lesson))


def _program(lab: Lab, names: list[str]) -> str:
    sources = [source for name in names or ["broken"] for source in lab.variant(name).sources().items()]
    return "\n\n".join(
        f"`{name}`\n\n{_fenced(text, 'python' if name.endswith('.py') else 'cuda')}" for name, text in sources
    )


def _diff(lab: Lab, names: list[str]) -> str:
    if len(names) > 2:
        raise BadInput(f"{lab.folder / 'lesson.md'}: a diff is between two variants, not {len(names)}.")
    before, after = ["broken", *(names or ["fixed"])][-2:]
    return _fenced(diff_variants(lab.variant(before), lab.variant(after)), "diff")


def _prediction(lab: Lab, _: list[str]) -> str:
    if (prediction := lab.manifest.prediction) is None:
        return ""
    choices = (f"- ({number}) {choice}" for number, choice in enumerate(prediction.choices, 1))
    return f"{prediction.question}\n\n" + "\n".join(choices)


def _timeline(lab: Lab, names: list[str]) -> str:
    from cudalab.report.text import timelines_report
    from cudalab.runner.labs import LabRunner

    variants = [lab.variant(name) for name in names or ("broken", "fixed")]
    try:
        results = [LabRunner("replay").run(variant) for variant in variants]
    except CannotRun:
        # A lab that is new or has changed has no recording, and its lesson reads without one.
        return ""
    page = io.StringIO()
    console = Console(file=page, width=_TIMELINE_WIDTH, color_system=None, force_jupyter=False)
    console.print(timelines_report(results))
    return _fenced(page.getvalue(), "text")


def _fenced(text: str, language: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.rstrip()}\n{fence}" if text else ""


_FILLERS: dict[str, Callable[[Lab, list[str]], str]] = {
    "program": _program,
    "diff": _diff,
    "prediction": _prediction,
    "timeline": _timeline,
}


def hints_text(exercise: Exercise, revealed: tuple[str, ...]) -> str:
    lab, total = exercise.lab.id, len(exercise.declared.hints)
    lines = [f"{lab}, hint {number} of {total}: {text}" for number, text in enumerate(revealed, 1)]
    if len(revealed) == total:
        solution = f" `cudalab solution {lab}` shows a solution." if exercise.solution.exists() else ""
        lines.append(f"There are no more hints.{solution}")
    return printable("\n".join(lines))
