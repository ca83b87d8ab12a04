"""Stored runs: traces that `--save` wrote, and the recordings from a real GPU that ship with a lab."""

import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from cudalab.catalog import all_labs
from cudalab.catalog.lab import Variant
from cudalab.errors import CannotRun
from cudalab.model.file import SavedRun, load_runs, save_runs
from cudalab.model.trace import Recording, Trace

if TYPE_CHECKING:
    from cudalab.runner.result import Result


def open_results(path: Path) -> list["Result"]:
    """Judged afresh. A run of a lab that isn't installed here is judged as any script is."""
    # Not at the top, since a lab's worker is started before the rules are imported.
    from cudalab.runner.ignoring import without_ignored
    from cudalab.runner.judge import judge

    results = [(run, judge(run.trace, _variant_of(run))) for run in load_runs(path)]
    return [result if run.lab else without_ignored(result) for run, result in results]


def _variant_of(run: SavedRun) -> Variant | None:
    """A trace's dialect tells which of the lab's languages it was."""
    labs = [each for lab in all_labs() if lab.id == run.lab for each in lab.in_every_language()]
    labs.sort(key=lambda lab: lab.language != run.trace.dialect)
    return labs[0].variants.get(run.variant or "") if labs else None


def load_recording(variant: Variant) -> Trace:
    again = f"On a GPU, `cudalab verify {variant.lab.spelling} --record` makes one."
    if not variant.recording.exists():
        raise CannotRun(f"{variant.lab.id} {variant.name} has no recording. {again}")
    trace = load_runs(variant.recording)[0].trace
    if trace.recording is None or trace.recording.source_hash != variant.source_hash():
        raise CannotRun(f"{variant.lab.id} {variant.name} has changed since it was recorded. {again}")
    return trace


def save_recording(variant: Variant, trace: Trace) -> None:
    assert trace.backend == "gpu" and trace.recording is None
    if trace.approximate:
        raise CannotRun("A recording needs CUPTI's exact times, and this run had none. See `cudalab doctor`.")
    recording = Recording(date=datetime.date.today().isoformat(), source_hash=variant.source_hash())
    run = SavedRun(
        lab=variant.lab.id, variant=variant.name, trace=msgspec.structs.replace(trace, recording=recording)
    )
    save_runs(variant.recording, [run])
