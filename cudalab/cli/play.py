"""`play`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cudalab.catalog import find_lab, lab_or_none
from cudalab.catalog.languages import LanguageName
from cudalab.classroom.workspace import open_workspace
from cudalab.cli import options
from cudalab.cli.printing import notify
from cudalab.errors import BadInput

if TYPE_CHECKING:
    from cudalab.record.journal.job import ProfileName


@click.command()
@click.argument("program", metavar="LAB | SCRIPT")
@click.argument("arguments", nargs=-1, metavar="[-- ARGS]")
@click.option("--variant", metavar="NAME", help="Begin with this variant of the lab, such as fixed.")
@options.language()
@options.profile
@options.save
def play(
    program: str,
    arguments: tuple[str, ...],
    variant: str | None,
    language: LanguageName,
    profile: "ProfileName | None",
    save: Path | None,
) -> None:
    """Choose what goes next, the host or a stream, and try to break a program in the simulator.

    --save keeps the last game that reached its end. `cudalab trace SCRIPT --schedule FILE` plays it again.
    """
    from cudalab.model.file import save_runs
    from cudalab.runner.game import Game
    from cudalab.tui.play_page import PlayApp

    open_workspace()
    path, profile = Path(program), profile or "h100"
    if lab_or_none(program) is None and (path.exists() or path.suffix or len(path.parts) > 1):
        if variant:
            raise click.UsageError("Only a lab has variants.")
        title, games = program, {path.name: Game.of_script(program, arguments, profile)}
    else:
        lab = find_lab(program, language)
        if arguments:
            raise click.UsageError("A lab takes no arguments. Choose its program with --variant.")
        variants = [lab.variant(name) for name in (variant or "broken", "fixed", "broken")]
        title = f"{lab.id}  {lab.manifest.title}"
        games = {each.name: Game.of_variant(each, profile) for each in variants}
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise BadInput(
            "`cudalab play` needs a terminal. `cudalab trace --witness` looks for an order itself."
        )
    app = PlayApp(title, games)
    app.run()
    if save and app.page.last_result:
        save_runs(save, [app.page.last_result.saved()])
    elif save:
        notify(f"No game reached its end, so {save} was not written.")
