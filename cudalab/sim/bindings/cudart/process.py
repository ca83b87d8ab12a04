"""The program that is running: its library, its context, and the way from a call's name to its function."""

import ctypes
import os
import threading
import time
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn, TypeVar

from cudalab.cpp.build import Program
from cudalab.model.status import Status, text_of
from cudalab.record.journal import records as r
from cudalab.record.journal.job import Solve
from cudalab.record.journal.writer import Journal
from cudalab.record.native import load_library
from cudalab.record.python.backend import Backend
from cudalab.record.python.recorder import Recorder, Result
from cudalab.sim.bindings.cudart.words import CallRefused, require
from cudalab.sim.simulation import Simulation

_WORD = ctypes.c_longlong
_SIMULATOR = ctypes.CFUNCTYPE(_WORD, ctypes.c_char_p, ctypes.POINTER(_WORD), ctypes.c_int, ctypes.c_int)
_LEGACY_STREAM, _PER_THREAD_STREAM = 1, 2
_NOT_PERMITTED = 800

_Output = TypeVar("_Output")
_Function = TypeVar("_Function", bound=Callable[..., int | None])
_FUNCTIONS: dict[bytes, Callable[..., int | None]] = {}


def answers(*names: str) -> Callable[[_Function], _Function]:
    """The function gets a RuntimeCall and the program's arguments. It raises CallRefused to fail."""

    def register(function: _Function) -> _Function:
        _FUNCTIONS.update(dict.fromkeys(map(str.encode, names), function))
        return function

    return register


class _ThisThread(threading.local):
    # As in cudalab.cpp.instrument.
    site = 0
    last_error = 0
    context: int | None = None
    own_stream = 0
    in_callback = False
    # Its pthread_t.
    pthread = 1

    def __init__(self) -> None:
        # A site and an address.
        self.lately_written: deque[tuple[int, int]] = deque(maxlen=16)


class LineRecorder(Recorder):
    """Its sites are the lines that the host code says it is at."""

    def __init__(self, backend: Backend, journal: Journal, control: memoryview, program: Program) -> None:
        self.native = _ThisThread()
        self._places, self._written = program.places, set[int]()
        super().__init__(backend, journal, control)

    def site(self, frame: FrameType | None = None) -> int | None:
        return self.site_of(self.native.site)

    def site_of(self, site: int) -> int | None:
        if not (place := self._places[index := site // 2]):
            return None
        if index not in self._written:
            self._written.add(index)
            self.write(r.SiteSeen(index, *place, (None, None, None)))
        return index

    def place(self) -> tuple[str, int] | None:
        return self._places[self.native.site // 2]


class Process:
    def __init__(
        self, program: Program, recorder: LineRecorder, finish: Callable[[], None], solve: Solve | None
    ) -> None:
        self.program, self.recorder, self.finish, self.solve = program, recorder, finish, solve
        self.simulation = Simulation.current
        self.driver, self.this = self.simulation.driver, recorder.native
        # The primary context's handle, while there is one, and how many there have been before it.
        self.context, self.resets = 0, 0
        # Each is called once the context has been made, or destroyed.
        self.on_start: list[Callable[[RuntimeCall], None]] = []
        self.on_reset: list[Callable[[], None]] = []
        # Set by the library as it loads.
        self.watch: Callable[[int, int], object]
        self.is_threaded: ctypes.c_int
        self.began = time.monotonic_ns()
        self._parts: dict[type, Any] = {}
        self._entry = _SIMULATOR(self._answer)
        self.simulation.polling.in_while_loop = lambda: bool(self.this.site % 2)

    def run(self, library: Path, arguments: Sequence[str]) -> None:
        """The program's exit ends the worker."""
        os.environ["CUDALAB_SIMULATOR"] = str(ctypes.cast(self._entry, ctypes.c_void_p).value)
        self._library = load_library(library, ctypes.CDLL)
        self._library.cudalab_run.argtypes, self._library.cudalab_run.restype = [_WORD] * 4, _WORD
        texts = [ctypes.create_string_buffer(os.fsencode(each)) for each in arguments]
        listed = (ctypes.c_void_p * (len(texts) + 1))(*map(ctypes.addressof, texts))
        main = ctypes.cast(self._library.cudalab_main, ctypes.c_void_p).value or 0
        self.call_program(main, len(texts), ctypes.addressof(listed))

    def call_program(self, function: int, first: int, second: int = 0, third: int = 0) -> int:
        return int(self._library.cudalab_run(function, first, second, third))

    def part(self, kind: type[_Output]) -> _Output:
        """What one file of this package keeps for the process. It is made when first needed."""
        if kind not in self._parts:
            self._parts[kind] = kind(self)  # type: ignore[call-arg]
        return self._parts[kind]  # type: ignore[no-any-return]

    def become_threaded(self) -> None:
        self.recorder.threaded, self.is_threaded.value = True, 1

    def _answer(self, name: bytes, words: Any, count: int, site: int) -> int:
        self.this.site = site
        call = RuntimeCall(self, name.decode())
        try:
            return _FUNCTIONS[name](call, *words[:count]) or 0
        except CallRefused as refusal:
            if not call.has_failed:
                self.recorder.begin("other", call.name)
                call.end(refusal.status)
            if refusal.status != Status.NOT_READY:
                self.this.last_error = refusal.status
            return int(refusal.status)
        except BaseException:
            # It can't pass through C, and the program must not go on as if the call had worked.
            self.simulation.limits.refuse(f"The simulator failed in {call.name}.\n{traceback.format_exc()}")


class RuntimeCall:
    """One call in progress."""

    def __init__(self, process: Process, name: str) -> None:
        self.process, self.name = process, name
        self.driver, self.recorder = process.driver, process.recorder
        self.has_failed = False

    @property
    def in_driver(self) -> str:
        """The driver's function of the same name."""
        return self.name.replace("cuda", "cu", 1)

    def where(self) -> tuple[int, int | None, int]:
        return self.recorder.thread(), self.recorder.site(), self.recorder.now()

    def ask(self, function: str, *arguments: object) -> Any:
        """Call a function of the driver that no rule cares about unless it fails."""
        self.enter_context()
        status, output = getattr(self.driver, function)(*arguments)
        if status:
            self.recorder.enter(function, self.name)
            self.fail(status)
        return output

    def traced(
        self, function: str, *arguments: object, describe: Callable[[Any], Result] | None = None,
        stream: int | None = None, event: int | None = None, subject: int | None = None,
    ) -> Any:  # fmt: skip
        """Call a function of the driver, and write that down. `describe` says what its output is."""
        self.enter_context()
        self.recorder.enter(function, self.name, stream=stream, event=event, subject=subject)
        return self.finish(getattr(self.driver, function)(*arguments), describe)

    def finish(self, answer: tuple[Status, Any], describe: Callable[[Any], Result] | None = None) -> Any:
        """End the call that was last written down, with the driver's answer."""
        status, output = answer
        if status == Status.NOT_READY and self.name.endswith("Query"):
            self.has_failed = True
            self.recorder.end(False)
            raise CallRefused(status)
        if status:
            self.fail(status)
        self.recorder.end(describe(output) if describe else None)
        return output

    def fail(self, status: int) -> NoReturn:
        self.end(status)
        raise CallRefused(status)

    def end(self, status: int) -> None:
        self.has_failed, error = True, f"{self.name} failed: {text_of(status)}"
        self.recorder.write(r.ApiExit(self.recorder.thread(), self.recorder.now(), None, error, int(status)))
        self.recorder.between_calls()

    def stream(self, handle: int) -> int:
        """The driver's handle for one of the runtime's, which is its key in the journal too."""
        self.enter_context()
        process, this = self.process, self.process.this
        if handle != _PER_THREAD_STREAM and (handle or not process.program.per_thread_default_stream):
            return 0 if handle == _LEGACY_STREAM else handle
        if not this.own_stream:
            this.own_stream = self.ask("cuStreamCreate")
            self.recorder.write(r.StreamSeen(this.own_stream, 0, process.resets, "per-thread default"))
        return this.own_stream

    def enter_context(self) -> None:
        """The first call starts the driver, and each thread's first makes the primary context current."""
        process, this, driver = self.process, self.process.this, self.driver
        require(not this.in_callback, _NOT_PERMITTED)
        if this.context == process.context:
            return
        if is_first := not process.context:
            driver.cuInit()
            process.context = driver.cuDevicePrimaryCtxRetain(0)[1] or 0
        this.context, this.own_stream = process.context, 0
        driver.cuCtxPushCurrent(process.context)
        self.recorder.write(r.ContextSwitched(self.recorder.thread(), process.resets))
        for action in process.on_start if is_first else ():
            action(self)
