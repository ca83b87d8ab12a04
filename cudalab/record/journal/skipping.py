"""Counts an exercise's launches, and says which a check wants skipped."""

import time
from collections import Counter

from cudalab.record.journal.job import Skips, Solve

# Or a loop that launches for a set time would make endless passes.
_SKIPPED_LAUNCH_S = 1e-4


class Skipper:
    def __init__(self, solve: Solve) -> None:
        self._calls = solve.calls
        self._skips: Skips = {kernel: None for kernel, count in solve.calls[0].items() if count is None}
        self._launched: Counter[str] = Counter()

    def begin_call(self, number: int) -> None:
        self._skips, self._launched = self._calls[number % len(self._calls)], Counter()

    def skips(self, kernel: str) -> bool:
        """Asked once for each launch. A skipped one takes a little time."""
        self._launched[kernel] += 1
        if (count := self._skips.get(kernel, 0)) is not None and self._launched[kernel] > count:
            return False
        time.sleep(_SKIPPED_LAUNCH_S)
        return True
