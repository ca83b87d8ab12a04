"""Runs a lab's variants: on the GPU, in the simulator, or from their recordings."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from cudalab.catalog.lab import Variant
from cudalab.catalog.languages import LanguageName, language_of_exercise
from cudalab.errors import BackendMissing, CannotRun
from cudalab.model.trace import Trace
from cudalab.record.journal.job import Job, SimOptions, Solve
from cudalab.runner.backends import explain_missing_gpu, fall_back, first_choice, simulator_if, why_no_gpu
from cudalab.runner.execute import Watcher, execute
from cudalab.runner.process import RunOptions
from cudalab.runner.saved import load_recording
from cudalab.runner.spawning import lab_environment
from cudalab.runner.stderr import without_installation

if TYPE_CHECKING:
    from cudalab.runner.result import Result

LabBackend = Literal["auto", "gpu", "sim", "replay"]
Chosen = Literal["gpu", "sim", "replay"]

_NO_SIMULATED_TORCH = (
    "The simulator doesn't run PyTorch. `--backend replay` shows a lab's recording from a real GPU."
)


class LabTask(Protocol):
    def __call__(self, *, interrupt: threading.Event) -> "Result": ...


class LabRunner:
    """`notify` gets a line when `auto` passes over a GPU, and when a run waits for the GPU lock.

    The modules in `preload` are imported while the first worker starts, as the rules are. `sim`, here or
    for one run, implies the simulator. With `values`, a simulated run notes what its buffers hold.
    """

    def __init__(
        self,
        backend: LabBackend = "auto",
        notify: Callable[[str], object] = len,
        options: RunOptions | None = None,
        preload: tuple[str, ...] = (),
        sim: SimOptions | None = None,
        values: bool = False,
    ) -> None:
        backend = simulator_if(sim, backend)
        self._sim = sim or SimOptions(values=values)
        self._asked = backend
        self._notify = notify
        self._options = options
        self._preload = ("cudalab.runner.judge", *preload)
        self._choosing = threading.Lock()
        self._chosen: dict[LanguageName, Chosen] = {}

    @property
    def backend(self) -> Chosen:
        return self.backend_for("pycuda")

    def backend_for(self, language: LanguageName) -> Chosen:
        """What the next run in this language will use."""
        with self._choosing:
            if language not in self._chosen:
                self._chosen[language] = self._choose(language)
            return self._chosen[language]

    @property
    def allows_several(self) -> bool:
        """Whether simulations may run side by side. A sandbox holds one at a time."""
        return self._options is None

    def run(
        self,
        variant: Variant,
        timeout: float | None = None,
        *,
        interrupt: threading.Event | None = None,
        watcher: Watcher | None = None,
        go: threading.Event | None = None,
    ) -> "Result":
        """As for execute, but an interrupted run raises KeyboardInterrupt once its worker has gone."""
        language = variant.lab.language
        if self.backend_for(language) == "replay":
            trace = load_recording(variant)
        else:
            limit, variables = timeout or variant.lab.manifest.timeout, variant.declared.environment
            trace = self.trace(
                variant.program,
                limit,
                variables,
                language=language,
                interrupt=interrupt,
                watcher=watcher,
                go=go,
            )
        from cudalab.runner.judge import judge

        return judge(trace, variant)

    def find_witnesses(self, result: "Result", *, interrupt: threading.Event | None = None) -> "Result":
        """For a run of a lab's variant, on any backend."""
        from cudalab.runner.judge import judge
        from cudalab.runner.witness import with_witnesses

        variant = result.variant
        assert variant
        if variant.lab.language == "torch":
            raise CannotRun(_NO_SIMULATED_TORCH)

        def rerun(sim: SimOptions) -> "Result":
            limit, variables = variant.lab.manifest.timeout, variant.declared.environment
            return judge(self.trace(variant.program, limit, variables, sim=sim, interrupt=interrupt))

        return with_witnesses(result, rerun, self._sim.profile)

    def trace(
        self,
        program: Path,
        timeout: float,
        variables: Mapping[str, str],
        solve: Solve | None = None,
        *,
        language: LanguageName | None = None,
        sim: SimOptions | None = None,
        interrupt: threading.Event | None = None,
        watcher: Watcher | None = None,
        go: threading.Event | None = None,
    ) -> Trace:
        """Run a program as labs are run, whatever the user's own CUDA variables."""
        language = language or language_of_exercise(program)
        backend = "sim" if sim else self.backend_for(language)
        if (backend, language) == ("sim", "torch"):
            raise CannotRun(_NO_SIMULATED_TORCH)
        if backend == "replay":
            raise CannotRun("Only a lab's own variants have recordings. Use another --backend.")
        job = Job(
            backend=backend,
            sim=sim or self._sim,
            program=str(program),
            language="cuda" if language == "cuda" else "python",
            solve=solve,
            timeout=timeout,
            check_backend=language != "torch",
            standing_by=go is not None,
        )
        # A sandbox has a cache of its own.
        if (backend, language) == ("sim", "cuda") and not self._options:
            # Slow to import.
            from cudalab.runner.libcxx import prepare_for

            prepare_for(program, (), self._notify, interrupt)
        options = self._options or RunOptions(environment=lab_environment(variables), preload=self._preload)
        try:
            trace = execute(job, options, interrupt=interrupt, watcher=watcher, go=go, notify=self._notify)
        except BackendMissing as reason:
            self._give_up_on(job.backend, language, reason)
            return self.trace(program, timeout, variables, solve, interrupt=interrupt, watcher=watcher, go=go)
        if trace.ending.cut_by == "interrupt":
            raise KeyboardInterrupt
        trace.stderr = without_installation(trace.stderr)
        return trace

    def each(self, tasks: Iterable[LabTask]) -> Iterator["Result"]:
        """The tasks' results, in order. Simulations run side by side; GPU runs start up while one is on."""
        interrupt = threading.Event()
        pool = ThreadPoolExecutor(max(2, min(os.cpu_count() or 1, 4)))
        try:
            yield from pool.map(lambda task: task(interrupt=interrupt), tasks)
        finally:
            interrupt.set()
            pool.shutdown(cancel_futures=True)

    def _choose(self, language: LanguageName) -> Chosen:
        if self._asked in ("sim", "replay"):
            return self._asked
        if language == "pycuda":
            return first_choice(self._notify) if self._asked == "auto" else "gpu"
        if (reason := why_no_gpu(language)) is None:
            return "gpu"
        if self._asked == "gpu":
            raise explain_missing_gpu(reason, "replay" if language == "torch" else "sim")
        if language == "cuda":
            return fall_back(reason, self._notify)
        fall_back(reason, self._notify, to="recordings")
        return "replay"

    def _give_up_on(self, backend: str, language: LanguageName, reason: BackendMissing) -> None:
        if backend == "sim":
            raise reason
        if self._asked != "auto" or language == "torch":
            raise explain_missing_gpu(reason, "replay" if language == "torch" else "sim") from None
        with self._choosing:
            if self._chosen[language] == "gpu":
                self._chosen[language] = fall_back(reason, self._notify)
