"""Runs some variants side by side, and follows them."""

import asyncio
import contextlib
import threading
import time
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import replace

from cudalab.catalog.lab import Variant
from cudalab.errors import CudalabError
from cudalab.model.trace import Trace
from cudalab.report.timeline import lay_out
from cudalab.runner.execute import Watcher
from cudalab.runner.labs import LabRunner
from cudalab.tui.background import interruptible
from cudalab.tui.runs import Comparison, FinishedRun, Run

# Workers aren't started for a lab that the student only passes through.
_START_DELAY = 0.5
_FRAME = 0.1
# Snapshots are made on the watchdog's thread, so they may have only a small part of its time.
_SNAPSHOT_SHARE = 0.1


class LiveRuns:
    """Its workers do their imports while the student reads, and their programs start at `begin`."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        self._go = threading.Event()
        self._begun = asyncio.Event()
        self._runs = [_LiveRun(variant, self._go) for variant in variants]

    @property
    def begun(self) -> bool:
        return self._go.is_set()

    def begin(self) -> None:
        self._go.set()
        self._begun.set()

    async def frames(self, runner: LabRunner) -> AsyncGenerator[Comparison, None]:
        """From `begin` until every run has ended. Cancelling or closing it kills the workers."""
        # Only PyCUDA's workers stand by. C++'s might begin a build of minutes.
        stands_by = all(run.variant.lab.language == "pycuda" for run in self._runs)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._begun.wait(), _START_DELAY if stands_by else None)
        tasks = {asyncio.create_task(run.finish(runner)) for run in self._runs}
        try:
            await self._begun.wait()
            while tasks:
                yield await asyncio.to_thread(self._so_far)
                done, tasks = await asyncio.wait(tasks, timeout=_FRAME, return_when=asyncio.FIRST_COMPLETED)
                await asyncio.gather(*done)
            yield await asyncio.to_thread(self._so_far)
        finally:
            for task in tasks:
                task.cancel()

    def _so_far(self) -> Comparison:
        return Comparison.of([run.so_far() for run in self._runs])


class _LiveRun:
    def __init__(self, variant: Variant, go: threading.Event) -> None:
        self.variant, self._go = variant, go
        self._snapshot: Trace | None = None
        self._next_snapshot = 0.0
        self._outcome: Run | None = None

    async def finish(self, runner: LabRunner) -> None:
        self._outcome = await interruptible(
            lambda interrupt: run_of(
                self.variant, runner, interrupt=interrupt, watcher=self._watch, go=self._go
            )
        )

    def so_far(self) -> Run:
        if self._outcome:
            return self._outcome
        timeline = lay_out(self._snapshot) if self._snapshot else None
        lab = self.variant.lab
        return Run(self.variant.name, timeline, lab.manifest.timeout, is_built=lab.language == "cuda")

    def _watch(self, snapshot: Callable[[], Trace]) -> None:
        if (began := time.monotonic()) >= self._next_snapshot:
            self._snapshot = snapshot()
            self._next_snapshot = began + max(_FRAME, (time.monotonic() - began) / _SNAPSHOT_SHARE)


def run_of(
    variant: Variant,
    runner: LabRunner,
    *,
    interrupt: threading.Event | None = None,
    watcher: Watcher | None = None,
    go: threading.Event | None = None,
) -> Run:
    """Blocks. A failure takes the run's place, so that the other run is still shown."""
    try:
        return FinishedRun.of(runner.run(variant, interrupt=interrupt, watcher=watcher, go=go))
    except CudalabError as error:
        return Run(variant.name, failure=str(error))


def with_recordings(comparison: Comparison, variants: Sequence[Variant], replay: LabRunner) -> Comparison:
    """Each run, and under it the same variant as a real GPU ran it."""
    recorded = [replace(run_of(variant, replay), name=f"{variant.name}, recorded") for variant in variants]
    return Comparison.of([run for pair in zip(comparison.runs, recorded, strict=True) for run in pair])
