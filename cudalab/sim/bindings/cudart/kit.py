"""What <cudalab/kit.h> and <cudalab/exercise.h> ask for, and the skipping of an exercise's launches."""

import time

from cudalab.ptx.symbols import short_name
from cudalab.record.journal.records import Raised, SolveCalled, SolveReturned
from cudalab.record.journal.skipping import Skipper
from cudalab.sim.bindings.cudart.process import Process, RuntimeCall, answers
from cudalab.sim.bindings.cudart.words import text_at


class Exercise:
    def __init__(self, process: Process) -> None:
        self.skipper = process.solve and Skipper(process.solve)

    def skips(self, symbol: str) -> bool:
        return bool(self.skipper and self.skipper.skips(short_name(symbol)))


@answers("cudalab_host_work")
def host_work(call: RuntimeCall, name: int, nanoseconds: int) -> None:
    call.recorder.begin("work", text_at(name).decode(errors="replace"))
    call.recorder.call(time.sleep, (max(nanoseconds, 0) / 1e9,))


@answers("cudalab_failed")
def fail(call: RuntimeCall, message: int, line: int) -> None:
    """With a line, an expectation failed."""
    place = call.recorder.place() or (None, 0)
    call.recorder.write(Raised(text_at(message).decode(errors="replace"), bool(line), *place))


@answers("cudalab_solve_called")
def solve_called(call: RuntimeCall, _: int, number: int) -> None:
    if not number:
        call.recorder.write(SolveCalled(call.recorder.now()))
    if skipper := call.process.part(Exercise).skipper:
        skipper.begin_call(number)


@answers("cudalab_solve_returned")
def solve_returned(call: RuntimeCall, *_: int) -> None:
    call.recorder.write(SolveReturned(call.recorder.now()))
