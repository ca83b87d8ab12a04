"""The commands that write labs and hand them out: `new`, `pack`, `verify` and `gradescope`."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import click

from cudalab.catalog import (
    FIRST_PRIVATE_NUMBER,
    all_labs,
    find_lab,
    labs_in_language,
    private_folders,
    private_labs,
    registry,
)
from cudalab.catalog.languages import LanguageName
from cudalab.cli import options
from cudalab.cli.grade import assignment_options, chosen_assignment
from cudalab.cli.printing import conclude, console, notify, say
from cudalab.cli.submit import zip_to_write
from cudalab.errors import BadInput
from cudalab.storing import replace_file

if TYPE_CHECKING:
    from cudalab.runner.labs import LabBackend


@click.command()
@click.argument("name")
@click.option("--from", "model", metavar="LAB", default="lab8", help="The lab to start from [lab8].")
@click.option(
    "--number",
    type=click.IntRange(FIRST_PRIVATE_NUMBER, 999_999),
    help="By default, the next that you haven't used.",
)
@options.language()
def new(name: str, model: str, number: int | None, language: LanguageName) -> None:
    """Start a lab of your own, in the folder that --labs-dir names, or else here."""
    from cudalab.catalog.authoring import new_lab

    parent = next(iter(private_folders()), Path())
    with contextlib.suppress(OSError):  # loading the labs will say what is wrong with it
        parent.mkdir(parents=True, exist_ok=True)
    lab = new_lab(name, find_lab(model, language), parent, number)
    try:
        registry.remember_number(lab.manifest.number)
    except BadInput as error:
        notify(f"Warning: a lab in another folder may get the same number. {error}")
    say(f"Wrote {lab.id} to {lab.folder}. Edit it, and keep it passing with:")
    say(f'  cudalab verify {name} --labs-dir "{parent}"')


@click.command()
@click.argument("labs", nargs=-1, metavar="[LAB]...")
@click.option(
    "--out", metavar="DIR", type=click.Path(path_type=Path), default="student-labs", show_default=True
)
def pack(labs: tuple[str, ...], out: Path) -> None:
    """Copy your own labs for students, without solutions or last hints. Run it again to refresh."""
    from cudalab.catalog.pack import pack_labs
    from cudalab.classroom.requirements import require_sound_checks

    chosen = [find_lab(lab) for lab in labs] or private_labs()
    if not chosen:
        raise BadInput("There are no labs of your own to pack. Name their folder with --labs-dir.")
    if bundled := [lab.id for lab in chosen if lab not in private_labs()]:
        raise BadInput(
            f"{bundled[0]} comes with cudalab. `cudalab new NAME --from {bundled[0]}` makes your own."
        )
    require_sound_checks(each.exercise for lab in chosen for each in lab.in_every_language() if each.exercise)
    report = pack_labs(chosen, out)
    say(f"Wrote {', '.join(lab.name for lab in chosen)} to {out}. Students load it with --labs-dir.")
    if report.removed_labs:
        say(f"Removed from it, as not packed this time: {', '.join(report.removed_labs)}.")
    if report.backup:
        say(f"The earlier pack had no list of its files, so a copy of it is in {report.backup}.")
    for name in report.other_files:
        notify(f"Warning: {out / name} is not part of the pack. It was left, so students would get it too.")


@click.command()
@click.argument("labs", nargs=-1, metavar="[LAB]...")
@click.option(
    "--record", is_flag=True, help="Keep each run that does as its lab says as its recording. Needs a GPU."
)
@options.language("all")
@options.backend("replay")
@options.timeout
@options.as_json
def verify(
    labs: tuple[str, ...],
    record: bool,
    language: LanguageName | Literal["all"],
    backend: "LabBackend",
    timeout: float | None,
    as_json: bool,
) -> None:
    """Check that every variant does what its lab says, every starter fails and every solution passes."""
    from cudalab.classroom.check import verify_tasks
    from cudalab.report.check import verify_line, verify_summary
    from cudalab.runner.labs import LabRunner
    from cudalab.runner.saved import save_recording

    if record and (backend in ("sim", "replay") or timeout):
        raise click.UsageError(
            "Recordings come from a real GPU, at the lab's own limit: drop --backend and --timeout."
        )
    if language == "all":
        named = (each for lab in [*map(find_lab, labs)] or all_labs() for each in lab.in_every_language())
        chosen = [lab for lab in named if (lab.language, backend) != ("torch", "sim")]
    else:
        chosen = [find_lab(lab, language) for lab in labs] or labs_in_language(language, all_labs())
    runner = LabRunner("gpu" if record else backend, notify)
    results = []
    for result in runner.each(verify_tasks(chosen, runner, timeout)):
        results.append(result)
        if record and result.variant and result.passed:
            save_recording(result.variant, result.trace)
        if not as_json:
            console().print(verify_line(result))
    if not as_json:
        console().print(verify_summary(results))
    conclude(results, as_json=as_json)


@click.command()
@assignment_options
@zip_to_write("autograder.zip")
def gradescope(file: Path | None, labs: str | None, seed: int | None, out: Path) -> None:
    """Build the autograder for a Gradescope programming assignment."""
    from cudalab.classroom.grading.grades import figure
    from cudalab.classroom.grading.gradescope import build_autograder

    assignment = chosen_assignment(file, labs, seed)
    replace_file(out, build_autograder(assignment))
    points = figure(sum(assignment.labs.values()))
    say(f"Wrote {out}. Upload it under Configure Autograder, in an assignment worth {points} points.")
