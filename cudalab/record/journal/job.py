"""What the parent asks of a worker."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from cudalab.model.schedule import Move, Schedule

STACKS_FILE = "stacks"
_JOB_FILE = "job.json"
_MOVES_FILE = "moves.json"


# The name under which an answer that isn't a dict is saved.
SOLE_ANSWER = "answer"
# By kernel: how many of its first launches in a call of `solve` do nothing. None for all in the whole run.
Skips = dict[str, int | None]


class Solve(Struct, frozen=True):
    """Call the program's `solve`, in place of running it. classroom/arrays.py has the files' formats."""

    inputs: str
    # Its arrays are named "0/name", by the number of the call.
    answer: str
    # It is called once for each.
    calls: tuple[Skips, ...] = ({},)
    # Print what it returns, too.
    prints: bool = False


Language = Literal["python", "cuda", "executable"]
ProfileName = Literal["h100", "small"]


class SimOptions(Struct, frozen=True, kw_only=True):
    """What only the simulator can be told."""

    profile: ProfileName = "h100"
    schedule: Schedule | None = None
    # When the schedule's moves are used up, ask the parent for more.
    asks_for_moves: bool = False
    # Fill in Buffer.values. A game does so at each position that it shows.
    values: bool = False
    # Fill in Buffer.checksum.
    checksums: bool = False
    # The program's clocks and event timers run this much too fast, which shows what depends on them.
    clock_rate: int = 1


class Job(Struct, frozen=True, kw_only=True):
    backend: Literal["gpu", "sim"]
    # A file's path, or a module's name if `is_module`.
    program: str
    is_module: bool = False
    # "cuda" is built with nvcc and these options first.
    language: Language = "python"
    nvcc_options: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    solve: Solve | None = None
    sim: SimOptions = SimOptions()
    # In seconds.
    timeout: float | None = None
    stall: float | None = None
    # In real time from the program's start, whatever it spends that on.
    wall_timeout: float | None = None
    fuse: bool = True
    # Start the driver before the program, to find an unusable GPU before anything has run. Not for a
    # user's script, which may set CUDA's variables or fork before it starts the driver itself.
    check_backend: bool = False
    # Do that before this run has the GPU lock, since it is only standing by for a key press.
    standing_by: bool = False

    @property
    def command_line(self) -> list[str]:
        """Of a C++ program. An exercise's is read by <cudalab/exercise.h>."""
        if solve := self.solve:
            return [self.program, solve.inputs, solve.answer, str(len(solve.calls)), str(int(solve.prints))]
        return [self.program, *self.arguments]


def write_job(folder: Path, job: Job) -> None:
    (folder / _JOB_FILE).write_bytes(msgspec.json.encode(job))


def read_job(folder: Path) -> Job:
    return msgspec.json.decode((folder / _JOB_FILE).read_bytes(), type=Job)


def send_moves(folder: Path, moves: tuple[Move, ...]) -> None:
    draft = folder / f"{_MOVES_FILE}.new"
    draft.write_bytes(msgspec.json.encode(moves))
    draft.replace(folder / _MOVES_FILE)


def take_moves(folder: Path) -> tuple[Move, ...] | None:
    path = folder / _MOVES_FILE
    if not path.exists():
        return None
    moves = msgspec.json.decode(path.read_bytes(), type=tuple[Move, ...])
    path.unlink()
    return moves
