"""A lab's lesson, with its program, diffs, prediction and recorded timelines put in."""

import io
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from rich.console import Console

from cudalab.catalog import find_lab, is_page, page
from cudalab.catalog.lab import Lab, diff_variants
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.errors import BadInput, CannotRun
from cudalab.report.predictions import answer_key_markdown, question_markdown

if TYPE_CHECKING:
    from cudalab.runner.result import Result

    _Draw = Callable[[Sequence[Result]], str]

_DIRECTIVE = re.compile(r"^<!--[ \t]*(program|diff|prediction|timeline)\b(.*?)-->[ \t]*$", re.MULTILINE)
_RUN_COMMAND = re.compile(r"`cudalab (?:run|play) (lab\d+)(?: --variant ([\w-]+)| --fixed| --broken)?(?=`)")
# Fits in an 80-column terminal, inside a code block's margins.
_TIMELINE_WIDTH = 76


def page_named(name: str, language: LanguageName = "pycuda") -> str:
    """Markdown: one of the course's pages, or the lesson of the lab with this name or number."""
    if is_page(name):
        return page(name.strip().lower())
    lab = find_lab(name, language)
    asked = lab.manifest.prediction
    answer = f"\n## The prediction's answer\n\n{answer_key_markdown(asked)}\n" if asked else ""
    return _titled_lesson(lab) + answer


def cut_at_question(lab: Lab) -> tuple[str, str]:
    """Markdown: the lesson to the end of the section that asks its question, and the rest."""
    text, question = _titled_lesson(lab), _prediction(lab, [])
    if question not in text:
        return f"{text}\n{question}\n", ""
    cut = text.find("\n## ", text.index(question))
    return (text, "") if cut < 0 else (text[:cut], text[cut:])


def _titled_lesson(lab: Lab) -> str:
    return f"# {lab.id} {lab.name}: {lab.manifest.title}\n\n{lesson_markdown(lab)}"


def lesson_markdown(lab: Lab, draw: "_Draw | None" = None) -> str:
    """A directive is a line of its own, such as `<!-- diff -->`. Words after its name are variants.

    `draw` gives what stands for the timelines of some recordings: by default, plain text.
    """
    fillers: dict[str, Callable[[Lab, list[str]], str]] = {
        **_FILLERS,
        "timeline": partial(_timeline, draw=draw or _plain_timelines),
    }

    def in_language(command: re.Match[str]) -> str:
        is_ported = lab.port_of and command[1] == lab.id and (command[2] or "fixed") in lab.variants
        return f"{command[0]} --lang {lab.language}" if is_ported else command[0]

    def filled(directive: re.Match[str]) -> str:
        names = directive[2].split()
        shown = lab if lab.variants.keys() >= set(names) else lab.original
        text = fillers[directive[1]](shown, names)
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
    return question_markdown(asked) if (asked := lab.manifest.prediction) else ""


def _timeline(lab: Lab, names: list[str], draw: "_Draw") -> str:
    from cudalab.runner.labs import LabRunner

    variants = [lab.variant(name) for name in names or ("broken", "fixed")]
    try:
        results = [LabRunner("replay").run(variant) for variant in variants]
    except CannotRun:
        # A lab that is new or has changed has no recording, and its lesson reads without one.
        return ""
    return draw(results)


def _plain_timelines(results: "Sequence[Result]") -> str:
    from cudalab.report.text import timelines_report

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
}
