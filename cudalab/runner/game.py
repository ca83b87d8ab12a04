"""A game: a program in the simulator, in which a player chooses what goes next.

A worker can only go forwards. So positions are kept once seen, and a spare worker waits at the opening, to
replay the moves when the player leaves the line that the first has taken.
"""

import queue
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from cudalab.catalog.lab import Variant
from cudalab.errors import BadInput
from cudalab.model.schedule import Move, Schedule
from cudalab.model.trace import Choice, Trace
from cudalab.record.journal.job import Job, ProfileName, SimOptions
from cudalab.runner.execute import execute
from cudalab.runner.judge import judge
from cudalab.runner.process import RunOptions
from cudalab.runner.programs import language_of
from cudalab.runner.result import Result
from cudalab.runner.scripts import STALL, prepare_simulator
from cudalab.runner.spawning import lab_environment

Moves = tuple[Move, ...]

# Of the positions that are kept, together.
_MOST_CALLS = 500_000


@dataclass(frozen=True)
class GamePosition:
    moves: Moves
    trace: Trace
    # Set once the program has ended, or hung.
    result: Result | None = None

    @property
    def legal(self) -> list[Choice]:
        return [] if self.result else [each for each in self.trace.ending.choices if not each.obstacle]


_Request = tuple[Moves, Future[GamePosition]]


class Abandoned(Exception):
    """Its worker was stopped before it reached this position."""


class Game:
    """For use from one thread. It starts no process until it is asked for a position."""

    def __init__(self, job: Job, options: RunOptions, variant: Variant | None = None) -> None:
        self.variant, self.language = variant, job.language
        self._job = replace(job, sim=replace(job.sim, schedule=Schedule(moves=()), asks_for_moves=True))
        self._options = options
        self._workers: list[_Worker] = []
        self._positions: dict[Moves, Future[GamePosition]] = {}

    @classmethod
    def of_variant(cls, variant: Variant, profile: ProfileName = "h100") -> Self:
        limit, sim = variant.lab.manifest.timeout, SimOptions(profile=profile)
        if variant.lab.language == "torch":
            raise BadInput("A game is played in the simulator, which doesn't run PyTorch.")
        language = language_of(variant.program)
        job = Job(backend="sim", program=str(variant.program), language=language, timeout=limit, sim=sim)
        return cls(job, RunOptions(environment=lab_environment(variant.declared.environment)), variant)

    @classmethod
    def of_script(cls, script: str, arguments: Sequence[str] = (), profile: ProfileName = "h100") -> Self:
        if (language := language_of(Path(script))) == "executable":
            raise BadInput(f"{script} is already built. Name its .cu file.")
        sim = SimOptions(profile=profile)
        job = Job(
            backend="sim", program=script, language=language, arguments=tuple(arguments), stall=STALL, sim=sim
        )
        return cls(job, RunOptions())

    def build(self, notify: Callable[[str], object], interrupt: threading.Event | None = None) -> None:
        """Does, with word of its progress, what would hold the first position up for minutes."""
        prepare_simulator(self._job, notify, interrupt)

    def position(self, moves: Moves) -> Future[GamePosition]:
        """It fails with a CudalabError if the simulator refuses the program, or the moves."""
        future = self._positions.pop(moves, None)
        if future is None or not future.done() or future.exception():
            future = self._worker_at(moves).reached
        self._positions[moves] = future
        self._forget_the_oldest()
        return future

    def prepare(self, moves: Moves) -> None:
        """Has a worker go to this position, so that the next move from it is quick."""
        self._worker_at(moves)
        self._keep_a_spare()

    def close(self) -> None:
        """Stops the workers, without waiting for them. Asking for a new position starts one again."""
        while self._workers:
            self._workers.pop().stop()

    def _worker_at(self, moves: Moves) -> "_Worker":
        for astray in [each for each in self._workers if each.moves != moves[: len(each.moves)]]:
            self._workers.remove(astray)
            astray.stop()
        if not self._workers:
            self._workers.append(_Worker(self._job, self._options))
        worker = self._workers[0]
        worker.go_to(moves)
        if moves:
            self._keep_a_spare()
        return worker

    def _keep_a_spare(self) -> None:
        if len(self._workers) < 2:
            self._workers.append(_Worker(self._job, self._options))

    def _forget_the_oldest(self) -> None:
        reached = {key: each for key, each in self._positions.items() if each.done() and not each.exception()}
        calls = sum(len(each.result().trace.calls) for each in reached.values())
        for key, each in reached.items():
            if calls <= _MOST_CALLS:
                break
            calls -= len(each.result().trace.calls)
            del self._positions[key]


class _Worker:
    """A worker's process, and the thread that follows it."""

    def __init__(self, job: Job, options: RunOptions) -> None:
        # All that it has been given, and the position after them.
        self.moves: Moves = ()
        self.reached = _promise()
        self._heading_for: _Request = self.moves, self.reached
        self._requests: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._interrupt = threading.Event()
        threading.Thread(target=self._follow, args=(job, options), daemon=True).start()

    def go_to(self, moves: Moves) -> None:
        if moves != self.moves:
            self.moves, self.reached = moves, _promise()
            self._requests.put((moves, self.reached))

    def stop(self) -> None:
        self._interrupt.set()
        self._requests.put(None)

    def _follow(self, job: Job, options: RunOptions) -> None:
        ending: GamePosition | BaseException
        try:
            trace = execute(job, options, interrupt=self._interrupt, player=self._answer)
            moves = self._heading_for[0]
            trace.schedule = Schedule(moves=moves)
            ending = Abandoned() if self._interrupt.is_set() else GamePosition(moves, trace, judge(trace))
        except KeyboardInterrupt:
            ending = Abandoned()
        except Exception as error:
            ending = error
        # A program that doesn't repeat itself may have ended with moves still to come.
        request: _Request | None = self._heading_for
        while request:
            if not request[1].done():
                _settle(request[1], ending)
            request = None if self._interrupt.is_set() and self._requests.empty() else self._requests.get()

    def _answer(self, trace: Trace) -> Moves:
        if trace.ending.message:
            # The program has raised. What it left in the queues can change nothing.
            return (Move("all"),)
        made, reached = self._heading_for
        trace.schedule = Schedule(moves=made)
        reached.set_result(GamePosition(made, trace))
        if (request := self._requests.get()) is None:
            raise KeyboardInterrupt
        self._heading_for = request
        return request[0][len(made) :]


def _promise() -> Future[GamePosition]:
    """One that can't be cancelled, since others may be waiting for it too."""
    future: Future[GamePosition] = Future()
    future.set_running_or_notify_cancel()
    return future


def _settle(future: Future[GamePosition], ending: GamePosition | BaseException) -> None:
    if isinstance(ending, GamePosition):
        future.set_result(ending)
    else:
        future.set_exception(ending)
