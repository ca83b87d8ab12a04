"""`list`, `show` and `run`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cudalab.catalog import all_labs, find_lab, labs_in_language
from cudalab.catalog.course import course_sections
from cudalab.catalog.lab import Lab
from cudalab.catalog.languages import LanguageName
from cudalab.classroom.predictions import Predictions
from cudalab.classroom.workspace import Workspace, next_lab, open_workspace
from cudalab.cli import options
from cudalab.cli.predictions import page_so_far
from cudalab.cli.printing import conclude, console, notify, print_json, print_markdown
from cudalab.errors import BadInput

if TYPE_CHECKING:
    from cudalab.record.journal.job import ProfileName
    from cudalab.report.labs import Standing
    from cudalab.runner.labs import LabBackend


@click.command("list")
@options.language()
@options.as_json
def list_labs(language: LanguageName = "pycuda", as_json: bool = False) -> None:
    """List the labs in the course's order, and say which is next."""
    workspace = open_workspace()
    labs = labs_in_language(language, all_labs())
    if as_json:
        print_json(
            labs=[
                {
                    "id": lab.id,
                    "name": lab.name,
                    "title": lab.manifest.title,
                    "variants": list(lab.variants),
                    "kind": lab.manifest.kind,
                    "languages": lab.languages,
                }
                for lab in labs
            ]
        )
    else:
        from cudalab.report.labs import lab_list

        console().print(lab_list(labs, _standing(workspace, labs)))


def _standing(workspace: Workspace | None, labs: list[Lab]) -> "Standing":
    from cudalab.report.labs import Standing

    try:
        lab = next_lab(workspace, [lab for section in course_sections(labs) for lab in section.labs])
        if lab and workspace and not lab.port_of:
            lab = workspace.exercise_of(lab).lab
        return Standing(lab, workspace.passed() if workspace else (), len(Predictions().missed()))
    except BadInput as error:
        notify(f"Warning: {error}")
        return Standing()


@click.command()
@click.argument("lab")
@click.option("--all", "whole", is_flag=True, help="Don't stop at the question: print its answer too.")
@options.language()
def show(lab: str, whole: bool, language: LanguageName) -> None:
    """Print LAB's lesson: up to its question, and all of it once you have answered with `predict`.

    `cudalab show primer` comes before the first.
    """
    open_workspace()
    print_markdown(page_so_far(lab, language, whole=whole))


@click.command()
@click.argument("lab")
@click.option("--broken", is_flag=True, help="Run only the broken program.")
@click.option("--fixed", is_flag=True, help="Run only the fixed program.")
@click.option("--variant", metavar="NAME", help="Run only this variant.")
@options.language()
@options.backend("replay")
@options.profile
@options.timeout
@options.as_json
@options.save
def run(
    lab: str,
    broken: bool,
    fixed: bool,
    variant: str | None,
    language: LanguageName,
    backend: "LabBackend",
    profile: "ProfileName | None",
    timeout: float | None,
    as_json: bool,
    save: Path | None,
) -> None:
    """Run LAB's broken and fixed programs, and draw them on one time scale.

    LAB is a number or a name: lab3, 3 or unrecorded-event. `--backend replay` shows a real GPU's recording.
    """
    from cudalab.record.journal.job import SimOptions
    from cudalab.runner.labs import LabRunner

    names = [
        name
        for name in ("broken" if broken else None, "fixed" if fixed else None, variant)
        if name is not None
    ]
    if len(names) > 1:
        raise click.UsageError(
            "Give one of --broken, --fixed and --variant, or none to compare broken and fixed."
        )
    open_workspace()
    variants = [find_lab(lab, language).variant(name) for name in names or ("broken", "fixed")]
    sim = SimOptions(profile=profile) if profile else None
    runner = LabRunner(backend, notify, preload=() if as_json else ("cudalab.report.text",), sim=sim)
    results = list(runner.each(partial(runner.run, each, timeout) for each in variants))
    if not as_json:
        from cudalab.report.text import run_report

        console().print(run_report(results))
    conclude(results, as_json=as_json, save=save)
