"""The commands. Each imports what is slow only when it runs."""

import gc
import sys

import click

from cudalab import __version__
from cudalab.cli import (
    authoring,
    doctor,
    exercises,
    grade,
    labs,
    options,
    play,
    predictions,
    saved,
    submit,
    trace,
)
from cudalab.cli.failures import ErrorReportingGroup


@click.group(
    cls=ErrorReportingGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="cudalab")
@options.labs_dir
@click.pass_context
def main(context: click.Context) -> None:
    """Learn CUDA's asynchrony, and find out why a CUDA program hangs or lies.

    With no command, opens the labs in a terminal application.
    """
    if context.invoked_subcommand:
        return
    if sys.stdin.isatty() and sys.stdout.isatty():
        # Until the first paint, which it would only delay.
        gc.disable()
        from cudalab.tui.app import CudalabApp

        CudalabApp().run()
    else:
        context.invoke(labs.list_labs)


for _command in (
    labs.list_labs,
    labs.show,
    predictions.predict,
    predictions.review,
    labs.run,
    trace.trace,
    play.play,
    exercises.check,
    exercises.init,
    exercises.hint,
    exercises.solution,
    exercises.reset,
    submit.submit,
    saved.open_file,
    saved.export,
    grade.grade,
    authoring.gradescope,
    authoring.verify,
    authoring.new,
    authoring.pack,
    doctor.doctor,
):
    main.add_command(options.labs_dir(_command))
