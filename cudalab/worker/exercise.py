"""Calls an exercise's `solve`, perhaps with launches skipped, and leaves its answers for the parent."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from types import FrameType, ModuleType
from typing import Any

from cudalab.record.journal.job import SOLE_ANSWER, Solve
from cudalab.record.journal.skipping import Skipper


class Solver:
    """Made before the exercise is imported, since that is when it looks its kernels up."""

    def __init__(self, solve: Solve, on_return: Callable[[], object]) -> None:
        self._solve, self._skipper, self._on_return = solve, Skipper(solve), on_return
        if any(solve.calls):
            self._skip_launches()

    def call(self, exercise: ModuleType) -> None:
        # Not at the top, so that on a GPU it is imported while the driver starts.
        import numpy as np

        function = vars(exercise).get("solve")
        if not callable(function):
            raise NameError("the file must define solve(inputs)")
        answers: dict[str, Any] = {}
        for number, skips in enumerate(self._solve.calls):
            self._skipper.begin_call(number)
            with np.load(self._solve.inputs) as stored:
                inputs = dict(stored)
            # A program may well notice that its kernel did nothing.
            with contextlib.suppress(*[Exception] if skips else []):
                answers |= {f"{number}/{name}": each for name, each in self._answer(function, inputs).items()}
                np.savez(self._solve.answer, **answers)

    def _answer(self, function: Callable[[object], object], inputs: object) -> dict[str, Any]:
        import numpy as np

        with _keeping_locals():
            answer = function(inputs)
            self._on_return()
            parts = answer if isinstance(answer, dict) else {SOLE_ANSWER: answer}
            arrays = {str(name): np.asarray(part).copy() for name, part in parts.items()}
        if any(array.dtype.hasobject for array in arrays.values()):
            raise TypeError(f"solve must return host arrays or numbers, not {type(answer).__name__}")
        if self._solve.prints:
            with np.printoptions(threshold=64, edgeitems=6):
                for name, array in arrays.items():
                    print("solve returned" + (f" {name!r}:" if isinstance(answer, dict) else ":"), array)
        return arrays

    def _skip_launches(self) -> None:
        import pycuda.driver

        from cudalab.record.python.patching import Function, around

        @around(pycuda.driver.Module, "get_function")
        def get_function(original: Function, module: object, name: str) -> Any:
            function = original(module, name)
            function._cudalab_kernel = name
            return function

        @around(pycuda.driver.Function, "_launch_kernel")
        def launch(original: Function, function: object, *arguments: object) -> None:
            if not self._skipper.skips(getattr(function, "_cudalab_kernel", "")):
                original(function, *arguments)


@contextlib.contextmanager
def _keeping_locals() -> Iterator[None]:
    """Keeps the variables of the next function to be called alive, after it has returned.

    Freeing its buffers waits for the GPU, which would fill in an answer that it never waited for.
    """
    frames: list[FrameType] = []

    def keep(frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            frames.append(frame)
            sys.setprofile(None)

    # The program's own profiler couldn't be put back.
    if sys.getprofile() is None:
        sys.setprofile(keep)
    try:
        yield
    finally:
        frames.clear()
