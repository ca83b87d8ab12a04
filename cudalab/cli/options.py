"""The options that several commands share."""

import math
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cudalab.catalog import LABS_VARIABLE
from cudalab.catalog.languages import LANGUAGES

_LONGEST = 7 * 24 * 3600


class Seconds(click.ParamType[float]):
    name = "seconds"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            seconds = float(value)
        except ValueError:
            seconds = math.nan
        if not 0 < seconds <= _LONGEST:
            self.fail(
                f"{value!r} won't do. Give a number of seconds above 0 and up to a week, such as 2 or 0.5."
            )
        return seconds


def backend(*more: str) -> Callable[[Callable[..., Any]], Any]:
    choices = click.Choice(["auto", "gpu", "sim", *more], case_sensitive=False)
    about = "auto is the GPU if it works, else the simulator."
    return click.option("--backend", type=choices, default="auto", help=about)


def language(*more: str, default: str | None = "pycuda") -> Callable[[Callable[..., Any]], Any]:
    choices = click.Choice([*LANGUAGES, *more], case_sensitive=False)
    about = "PyCUDA, CUDA C++ or PyTorch. A lab that is only in C++ needs no --lang."
    return click.option("--lang", "language", type=choices, default=default, help=about)


def _in_existing_folder(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    # Checked first, so that a long run is not lost to a typing mistake.
    if path and not path.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(path.parent)!r}.")
    if path and path.suffix.lower() in (".py", ".cu", ".cpp", ".c"):
        raise click.BadParameter(f"{str(path)!r} looks like a program. Name a file such as run.json.")
    if path and path.suffix.lower() in (".html", ".svg"):
        raise click.BadParameter(f"save it as run.json; then `cudalab export` makes {str(path)!r} from that.")
    return path


timeout = click.option(
    "--timeout", type=Seconds(), help="Cut a run after this long, start-up and compiling apart."
)
profile = click.option(
    "--profile",
    type=click.Choice(["h100", "small"], case_sensitive=False),
    help="Simulate this device. small has 4 multiprocessors, where h100 has 132.",
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object and nothing else.")
save = click.option(
    "--save",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    callback=_in_existing_folder,
    help="Also write the trace to this file.",
)


def _add_labs(context: click.Context, parameter: click.Parameter, folders: tuple[str, ...]) -> None:
    # In the environment, so that the processes which this one starts load them too.
    if folders:
        named = [*map(os.path.abspath, folders), os.environ.get(LABS_VARIABLE, "")]
        os.environ[LABS_VARIABLE] = os.pathsep.join(filter(None, named))


labs_dir = click.option(
    "--labs-dir",
    metavar="DIR",
    multiple=True,
    expose_value=False,
    is_eager=True,
    callback=_add_labs,
    help=f"Load this folder of labs beside the bundled ones, as {LABS_VARIABLE} does.",
)
