"""The Python API: `cudalab.run` and `cudalab.trace`. Nothing else in the package is public."""

import io
import math
import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal

from rich.console import Console

from cudalab.catalog import find_lab
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.classroom.standalone import solve_if_exercise
from cudalab.errors import BadInput
from cudalab.model.file import save_runs
from cudalab.report.check import check_report
from cudalab.report.json import run_object
from cudalab.report.text import run_report, script_report
from cudalab.runner.labs import LabBackend, LabRunner
from cudalab.runner.result import Result
from cudalab.runner.scripts import trace_script


class Report:
    """One run, or a lab's broken and fixed pair. It draws itself in a notebook, and prints as text."""

    def __init__(self, results: Sequence[Result]) -> None:
        self._results = list(results)
        # Each as `--json` prints it.
        self.runs: list[dict[str, Any]] = [run_object(result) for result in results]

    @property
    def passed(self) -> bool:
        """Whether the command would exit with 0."""
        return all(result.passed for result in self._results)

    @property
    def outcome(self) -> str:
        """Of the first run, as are `findings` and `stdout`."""
        return self._results[0].outcome

    @property
    def findings(self) -> list[dict[str, Any]]:
        return list(self.runs[0]["findings"])

    @property
    def stdout(self) -> str:
        return self._results[0].trace.stdout

    def save(self, path: str | os.PathLike[str]) -> None:
        """For `cudalab open` and `cudalab export`."""
        save_runs(Path(path), [result.saved() for result in self._results])

    def __repr__(self) -> str:
        first, page = self._results[0], io.StringIO()
        report = (
            run_report(self._results) if first.variant else check_report(first) if first.exercise else None
        )
        Console(file=page, width=80, color_system=None, force_jupyter=False).print(
            report or script_report(first)
        )
        return page.getvalue()

    def _repr_html_(self) -> str:
        from cudalab.report.export import to_html_fragment

        return to_html_fragment(self._results)


def run(
    lab: str | int,
    variant: str | None = None,
    *,
    backend: LabBackend = "auto",
    timeout: float | None = None,
    lang: LanguageName = "pycuda",
) -> Report:
    """Run one variant of a lab, or with none named, broken and fixed."""
    _require_valid(backend, ("auto", "gpu", "sim", "replay"), timeout)
    if lang not in LANGUAGES:
        raise BadInput(f"There is no language {lang!r}. Use one of: {', '.join(LANGUAGES)}.")
    variants = [
        find_lab(str(lab), lang).variant(name)
        for name in (("broken", "fixed") if variant is None else (variant,))
    ]
    runner = LabRunner(backend, print)
    return Report(list(runner.each(partial(runner.run, each, timeout) for each in variants)))


def trace(
    path: str | os.PathLike[str],
    arguments: Sequence[str] = (),
    *,
    backend: Literal["auto", "gpu", "sim"] = "auto",
    timeout: float | None = None,
    stall: float | None = None,
    wall_timeout: float | None = None,
) -> Report:
    """Run and diagnose a Python script, a .cu file or a program that is already built."""
    _require_valid(backend, ("auto", "gpu", "sim"), timeout, stall, wall_timeout)
    if isinstance(arguments, str):
        raise BadInput(f"Give the arguments as a list, such as {arguments.split()!r}.")
    words = [str(each) for each in arguments]
    with solve_if_exercise(Path(path), print) as solve:
        result = trace_script(
            os.fspath(path),
            words,
            solve=solve,
            backend=backend,
            timeout=timeout,
            stall=stall,
            wall_timeout=wall_timeout,
            notify=print,
        )
    return Report([result])


def _require_valid(backend: str, backends: tuple[str, ...], *limits: float | None) -> None:
    if backend not in backends:
        raise BadInput(f"There is no backend {backend!r}. Use one of: {', '.join(backends)}.")
    if not all(
        limit is None or (isinstance(limit, int | float) and 0 < limit < math.inf) for limit in limits
    ):
        raise BadInput("A time limit must be a number of seconds above 0.")
