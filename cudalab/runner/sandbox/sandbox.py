"""One student's sandbox: it starts isolated workers, and trusts nothing that they write."""

import contextlib
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from cudalab.record.journal.control import open_control
from cudalab.record.journal.job import STACKS_FILE, Job, write_job
from cudalab.record.journal.records import ModuleSeen, Raised, Record, RecorderStarted, SiteSeen, Started
from cudalab.runner.backends import Backend
from cudalab.runner.process import OutputCapture, RunOptions, WorkerProcess
from cudalab.runner.sandbox import mounts
from cudalab.runner.sandbox.fork_server import ForkedWorker, ForkServer
from cudalab.runner.sandbox.isolation import Isolation
from cudalab.runner.sandbox.work_folder import RegularFilePath, WorkFolder
from cudalab.runner.spawning import HOLDS_GPU_LOCK

# How long a simulated program may call nothing. Long, so that a busy machine gives the same grade.
_GRACE_SECONDS = 10
_ANSWER_FILE = "answer.npz"
_ELSEWHERE = "<outside the submission>"
_FRAME = re.compile(r'File "(.*)", line')


class Sandbox:
    """Gives a LabRunner the RunOptions that isolate programs. They must lie in the work folder."""

    def __init__(
        self,
        work_folder: WorkFolder,
        isolation: Isolation,
        backend: Backend,
        hidden: Sequence[Path] = (),
        cache: Path | None = None,
    ) -> None:
        self.work_folder = work_folder
        self.user = isolation.user()
        self.work_folder.create(self.user, cache)
        # The same paths for every student and every run, since they turn up in error messages.
        self._inside = WorkFolder(Path("/submission")) if isolation.bubblewrap else self.work_folder
        environment = self._environment(gpu=backend == "gpu")
        self._submitted: dict[str, str] = {}
        self._fork_server = None
        if sys.platform == "linux":
            prefix = isolation.command_prefix(self._binds(), hidden, gpu=backend == "gpu")
            self._fork_server = ForkServer(
                prefix,
                environment,
                self.work_folder.home,
                backend=backend,
                folder=self._inside.run,
                user=self.user,
            )
        self.run_options = RunOptions(
            folder=self.work_folder.home,
            environment=environment,
            grace_period=_GRACE_SECONDS,
            launcher=self._start if self._fork_server else None,
        )

    def close(self) -> None:
        if self._fork_server:
            self._fork_server.close()

    def host_path(self, path: str) -> str:
        """Translates a path that a worker reports. Only submitted files translate, so no other is opened."""
        return self._submitted.get(path, _ELSEWHERE)

    def _sandbox_path(self, file: Path) -> Path:
        return self._inside.submission / file.relative_to(self.work_folder.submission)

    def _environment(self, *, gpu: bool) -> dict[str, str]:
        homes = dict.fromkeys(("HOME", "USERPROFILE", "TMPDIR", "CUDALAB_CACHE"), str(self._inside.home))
        return {**mounts.environment(gpu=gpu), **homes, "USER": "student", HOLDS_GPU_LOCK: "1"}

    def _binds(self) -> list[str]:
        host, inside = self.work_folder, self._inside
        options = (
            *("--dir", inside.top, "--ro-bind", host.submission, inside.submission),
            *("--bind", host.run, inside.run, "--bind", host.home, inside.home),
            *("--bind", host.home, "/dev/shm", "--chdir", inside.home),
        )
        return list(map(str, options))

    @contextlib.contextmanager
    def _start(self, job: Job) -> Iterator[WorkerProcess]:
        assert self._fork_server
        self._submitted = {
            str(self._sandbox_path(file)): str(file) for file in self.work_folder.submission.rglob("*")
        }
        worker = _SandboxedWorker(self, job, self._prepare_run(job), ForkedWorker(self._fork_server))
        try:
            yield worker
        finally:
            worker.kill()
        if job.solve:
            Path(job.solve.answer).write_bytes(self.work_folder.read_from_run(_ANSWER_FILE))

    def _prepare_run(self, job: Job) -> memoryview:
        """Fill the run's folder, and return the run's control."""
        self.work_folder.clear_run()
        with tempfile.TemporaryDirectory(dir=self.work_folder.top) as name:
            folder, run = Path(name), self._inside.run
            if solve := job.solve:
                inputs = Path(shutil.copy(solve.inputs, folder)).name
                solve = replace(solve, inputs=str(run / inputs), answer=str(run / _ANSWER_FILE))
            write_job(folder, replace(job, program=str(self._sandbox_path(Path(job.program))), solve=solve))
            control = open_control(folder, create=True)
            for file in folder.iterdir():
                self.work_folder.move_into_run(file, self.user)
        return control


class _SandboxedWorker(WorkerProcess):
    """A worker whose journal and stack dumps may be forged, so each path in them is checked."""

    def __init__(self, sandbox: Sandbox, job: Job, control: memoryview, process: ForkedWorker) -> None:
        outputs = OutputCapture(process.stdout, None), OutputCapture(process.stderr, None)
        super().__init__(RegularFilePath(sandbox.work_folder.run), control, process, *outputs)
        self._sandbox, self._is_cpp = sandbox, job.language != "python"

    def sanitized(self, record: Record) -> Record:
        if isinstance(record, SiteSeen | Started | Raised) and record.path is not None:
            record.path = self._sandbox.host_path(record.path)
        if isinstance(record, RecorderStarted):
            # addr2line would read it, outside the sandbox.
            record.executable = None
        # For C++ it is a path, and otherwise the bare name of one of our kernels.
        if isinstance(record, ModuleSeen) and record.source and self._is_cpp:
            record.source.file = self._sandbox.host_path(record.source.file or "")
        return record

    def stacks(self) -> str:
        text = self._sandbox.work_folder.read_from_run(STACKS_FILE).decode(errors="replace")
        return _FRAME.sub(lambda frame: f'File "{self._frame_path(frame[1])}", line', text)

    def _frame_path(self, escaped: str) -> str:
        path = self._sandbox.host_path(escaped.encode().decode("unicode_escape", errors="replace"))
        return path.encode("unicode_escape").decode()
