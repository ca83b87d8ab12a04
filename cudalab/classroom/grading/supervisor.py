"""Marks each student's files in a process of their own, and replaces one that stalls or dies.

That process, the judge, reads what the student's code wrote, so it must be expendable.
"""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from cudalab.catalog.lab import Exercise
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.grading.grades import Mark, score_of
from cudalab.classroom.grading.marking import mark_file, missing, set_aside
from cudalab.classroom.grading.pages import evidence_of
from cudalab.classroom.grading.work import MOST_VERSIONS, Answer, ExerciseFiles
from cudalab.classroom.requirements import require_sound_checks
from cudalab.errors import CannotRun, CudalabError
from cudalab.record.journal.fork_server import MEMORY_BYTES
from cudalab.runner.backends import Backend
from cudalab.runner.labs import LabRunner
from cudalab.runner.sandbox.cpp_cache import cache_for
from cudalab.runner.sandbox.isolation import Isolation, find_isolation
from cudalab.runner.sandbox.sandbox import Sandbox
from cudalab.runner.sandbox.work_folder import WorkFolder, temporary_work_folder

# For one exercise, in real time. On a GPU that includes the wait for the GPU lock.
MOST_SECONDS = {"sim": 60, "gpu": 300}
MOST_DISK_BYTES = 512 << 20
_TICK = 0.25
_TIME_TO_LEAVE = 5
# What each judge would otherwise import for itself.
_IMPORTED_LATE = ("cudalab.record.assemble.build", "numpy.ma", "numpy.random")

_processes = (
    multiprocessing.get_context("forkserver")
    if sys.platform == "linux"
    else multiprocessing.get_context("spawn")
)


@dataclass(frozen=True)
class GradingOptions:
    assignment: Assignment
    backend: Backend
    # What a submission must not see, wherever it lies.
    hidden: tuple[Path, ...] = ()


class Verdict(NamedTuple):
    mark: Mark
    # HTML.
    evidence: str = ""


class _JudgeFailed(Exception):
    pass


class Supervisor:
    """Its methods may be called from several threads."""

    def __init__(self, options: GradingOptions) -> None:
        self._options = options
        self._stopping = threading.Event()
        self.isolation = find_isolation()
        # Or a student's numpy.py in the working directory would be imported by the judges.
        os.environ["PYTHONSAFEPATH"] = "1"
        if sys.platform == "linux":
            _processes.set_forkserver_preload([__name__, *_IMPORTED_LATE])

    def stop(self) -> None:
        """Makes each call of `verdicts` raise KeyboardInterrupt."""
        self._stopping.set()

    def self_test(self) -> None:
        """A machine that can't run a starter would set the whole class aside."""
        assignment = self._options.assignment
        require_sound_checks(assignment.exercises(), assignment.seed)
        for exercise in {each.lab.language: each for each in reversed(assignment.exercises())}.values():
            if (mark := self.mark_of(exercise, exercise.starter)).status == "set-aside":
                raise CannotRun(
                    f"Can't grade here: even the starter of {mark.lab} won't run. {mark.reasons[0]}"
                )

    def mark_of(self, exercise: Exercise, file: Path) -> Mark:
        """For a lab's own starter or solution."""
        files = ExerciseFiles("", file.name, {file.name: file.read_bytes()})
        return self.verdicts({exercise.lab.id: files})[exercise.lab.id].mark

    def verdicts_on(self, answers: Mapping[str, Answer]) -> dict[str, Verdict]:
        """One for each lab. Where the answer may be any of several files, each of them is judged."""
        judged: dict[str, list[Verdict]] = {lab: [] for lab in answers}
        for number in range(MOST_VERSIONS):
            files = {lab: each.versions[number] for lab, each in answers.items() if each.versions[number:]}
            for lab, verdict in self.verdicts(files).items():
                judged[lab].append(verdict._replace(mark=replace(verdict.mark, file=files[lab].origin)))
        return {lab: _settled(self._options.assignment, lab, answers[lab], judged[lab]) for lab in answers}

    def verdicts(self, pieces: Mapping[str, ExerciseFiles]) -> dict[str, Verdict]:
        verdicts: dict[str, Verdict] = {}
        while left := {lab: piece for lab, piece in pieces.items() if lab not in verdicts}:
            verdicts.update((verdict.mark.lab, verdict) for verdict in self._from_one_judge(left))
        return verdicts

    def _from_one_judge(self, pieces: Mapping[str, ExerciseFiles]) -> Iterator[Verdict]:
        with temporary_work_folder() as work_folder, self._start_judge(work_folder, pieces) as answers:
            for lab in pieces:
                try:
                    verdict = self._next(answers, work_folder)
                except _JudgeFailed as failure:
                    verdict = Verdict(set_aside(self._options.assignment, lab, str(failure)))
                yield verdict
                if verdict.mark.status == "set-aside":
                    return
            # It closes the pipe as it ends, after its sandbox has.
            answers.poll(_TIME_TO_LEAVE)

    @contextmanager
    def _start_judge(
        self, work_folder: WorkFolder, pieces: Mapping[str, ExerciseFiles]
    ) -> Iterator[Connection]:
        # Before any limit begins. On a GPU, a machine may lack the simulator.
        cpp = [text for piece in pieces.values() if piece.is_cpp for text in piece.files.values()]
        cache = cache_for(cpp) if cpp and find_spec("ziglang") else None
        answers, theirs = _processes.Pipe(duplex=False)
        arguments = self._options, self.isolation, work_folder, cache, pieces, theirs
        process = _processes.Process(target=_judge, args=arguments)
        with theirs:
            process.start()
        try:
            yield answers
        finally:
            process.kill()
            process.join()
            answers.close()

    def _next(self, answers: Connection, work_folder: WorkFolder) -> Verdict:
        seconds = MOST_SECONDS[self._options.backend]
        give_up = time.monotonic() + seconds
        while True:
            ready = answers.poll(_TICK)
            if self._stopping.is_set():
                raise KeyboardInterrupt
            if work_folder.is_larger_than(MOST_DISK_BYTES):
                raise _JudgeFailed(f"It wrote over {MOST_DISK_BYTES >> 20} MB of files, and was stopped.")
            if ready:
                return _received(answers)
            if time.monotonic() > give_up:
                raise _JudgeFailed(f"Its check took over {seconds} s, and was stopped.")


def _settled(assignment: Assignment, lab: str, answer: Answer, verdicts: list[Verdict]) -> Verdict:
    """The verdict on the likeliest file, unless another file could change the mark."""
    if not verdicts:
        reason = f"It wasn't found, but may be in {answer.doubt}."
        return Verdict(set_aside(assignment, lab, reason) if answer.doubt else missing(assignment, lab))
    mark = verdicts[0].mark
    if len(answer.versions) > len(verdicts) or len({each.mark.status for each in verdicts}) > 1:
        each = "; ".join(f"{each.mark.file} ({each.mark.status.replace('-', ' ')})" for each in verdicts)
        reason = f"Nothing tells which of these files is the latest: {each}."
    elif answer.doubt and (answer.doubt_is_specific or mark.status not in ("passed", "set-aside")):
        reason = f"A later answer may be in {answer.doubt}. As it is, {mark.file} earns {score_of(mark)}."
    else:
        return verdicts[0]
    return verdicts[0]._replace(mark=replace(set_aside(assignment, lab, reason), file=mark.file))


def _received(answers: Connection) -> Verdict:
    try:
        verdict: Verdict = answers.recv()
    except (EOFError, OSError):
        raise _JudgeFailed("The process that was judging it died.") from None
    return verdict


def _judge(
    options: GradingOptions,
    isolation: Isolation,
    work_folder: WorkFolder,
    cache: Path | None,
    pieces: Mapping[str, ExerciseFiles],
    answers: Connection,
) -> None:
    """Sends a Verdict for each piece. Stops after one that is set aside: the sandbox may be spoilt."""
    _live_only_with_parent()
    # So that all of it goes with the work folder, even if this process is killed.
    tempfile.tempdir = str(work_folder.top)
    with contextlib.closing(
        Sandbox(work_folder, isolation, options.backend, options.hidden, cache)
    ) as sandbox:
        _cap_own_memory()
        runner = LabRunner(options.backend, options=sandbox.run_options)
        for lab, piece in pieces.items():
            verdict = _verdict(options.assignment, lab, piece, work_folder, runner)
            answers.send(verdict)
            if verdict.mark.status == "set-aside":
                return


def _verdict(
    assignment: Assignment, lab: str, piece: ExerciseFiles, work_folder: WorkFolder, runner: LabRunner
) -> Verdict:
    try:
        mark, result = mark_file(
            assignment, lab, work_folder.add_files(lab, piece.files) / piece.name, runner
        )
        return Verdict(mark, evidence_of(result))
    except CudalabError as error:
        reason = str(error)
    except Exception as error:
        # Only its kind: the message may quote the lab's check.py or a file of this machine's.
        reason = f"The record of its run can't be judged ({type(error).__name__}). Try `cudalab check` on it."
    return Verdict(set_aside(assignment, lab, reason))


def _live_only_with_parent() -> None:
    def follow() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    # Ctrl-C is the parent's to act on. Not SIG_IGN, which workers would inherit.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=follow, daemon=True).start()


def _cap_own_memory() -> None:
    if sys.platform == "linux":
        import resource

        # Refused only if the system's own cap is lower.
        with contextlib.suppress(ValueError):
            resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
