"""Time the TUI: a repaint of 100,000 spans, and its first paint beside that of an empty Textual app.

    python benchmarks/tui.py
    python benchmarks/tui.py --gpu    # instead: from pressing r to each verdict

It needs a POSIX terminal. A repaint is the best of several, and a first paint the median.
"""

import asyncio
import os
import pty
import statistics
import subprocess
import sys
import tempfile
import time

from cudalab.catalog import find_lab
from cudalab.model.trace import Call, Device, Ending, Operation, Stream, Thread, Trace
from cudalab.runner.result import Result
from cudalab.tui.app import CudalabApp
from cudalab.tui.lab_view import LabView
from cudalab.tui.runs import Comparison
from cudalab.tui.saved import SavedApp
from cudalab.tui.timeline import TimelineView

SIZE, SPANS, STREAMS, REPEATS = (200, 50), 100_000, 8, 21
REPAINT_MS, FIRST_PAINT_RATIO, VERDICT_S = 16, 1.5, 0.4
# How long a student is taken to read before pressing r.
READING_S = 2
# The empty app shows the same two words, so that both are timed to the same sign.
SIGN = "Start here"
EMPTY_APP = f"""
from textual.app import App
from textual.widgets import Static
class Empty(App):
    def compose(self):
        yield Static({SIGN!r})
Empty().run()"""


def busy_run() -> Result:
    """Half of its spans are launches on the host's track, and half their kernels."""
    calls, operations = [], []
    for n in range(SPANS // 2):
        at, stream = n * 10_000, n % STREAMS
        calls.append(
            Call(id=n, thread=0, action="launch", name="launch", start=at, end=at + 4000, operation=n)
        )
        times = {"state": "done", "start": at + 5000, "end": at + 25_000 + n % 7 * 8000}
        operations.append(Operation(id=n, call=n, kind="kernel", stream=stream, name=f"k{n % 3}", **times))
    end = SPANS * 5000 + 100_000
    trace = Trace(
        backend="sim",
        device=Device(name="made up"),
        program="busy.py",
        threads=[Thread(id=0, name="host")],
        streams=[Stream(id=n, name=f"s{n}", kind="ordinary") for n in range(STREAMS)],
        calls=calls,
        operations=operations,
        ending=Ending(kind="exit", time=end, running_time=end),
    )
    return Result(trace=trace, variant=None, outcome="ok", reason="made up", findings=())


async def repaint_ms() -> float:
    """At the slowest zoom. Each repaint follows a pan, so nothing that was drawn before is used again."""
    app = SavedApp(Comparison.of_results([busy_run()]))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause()
        view = app.screen.query_one(TimelineView)
        rounds = [at_each_zoom(view) for _ in range(REPEATS)]
        return 1000 * max(map(min, zip(*rounds, strict=True)))


def at_each_zoom(view: TimelineView) -> list[float]:
    view.action_whole()
    times = []
    for _ in range(8):
        times.append(one_repaint(view))
        view.action_zoom(4)
    return times


def one_repaint(view: TimelineView) -> float:
    began = time.perf_counter()
    view.action_pan(0.01)
    for strip in view.render_lines(view.outer_size.region):
        strip.render(view.app.console)
    view.legend().wrapped(SIZE[0])
    return time.perf_counter() - began


def first_paint(bytecode: str, *arguments: str) -> float:
    screen, device = pty.openpty()
    environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": str(SIZE[0]), "LINES": str(SIZE[1])}
    # An installed package has its bytecode.
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    environment["PYTHONPYCACHEPREFIX"] = bytecode
    began, shown = time.perf_counter(), b""
    command = [sys.executable, *arguments]
    with subprocess.Popen(command, stdin=device, stdout=device, stderr=device, env=environment) as app:
        os.close(device)
        while SIGN.encode() not in shown:
            shown += os.read(screen, 1 << 16)
        took = time.perf_counter() - began
        app.kill()
    os.close(screen)
    return took


async def verdict_delays(app: CudalabApp, lab: str) -> list[float]:
    """The two programs take turns, so the second's wait is counted from the first's verdict."""
    app.session.skipped.add(find_lab(lab).id)
    app.screen.go_to(lab)
    await asyncio.sleep(READING_S)
    view, since, delays = app.screen.query_one(LabView), time.perf_counter(), {}
    app.simulate_key("r")
    while len(delays) < 2:
        await asyncio.sleep(0.005)
        if failure := max((run.failure for run in view.comparison.runs), default=""):
            sys.exit(failure)
        for run in (run for run in view.comparison.finished if run.name not in delays):
            took, own = time.perf_counter() - since, run.trace.ending.time / 1e9
            since, delays[run.name] = since + took, took - own
            print(
                f"{lab} {run.name}: {took:.2f} s, less the program's {own:.2f} s (of which context and "
                f"compiling {own - run.trace.ending.running_time / 1e9:.2f} s), leaves {took - own:.2f} s"
            )
    return list(delays.values())


async def on_gpu() -> bool:
    app = CudalabApp("gpu")
    async with app.run_test(size=SIZE):
        delays = [delay for lab in ("lab3", "lab2") for delay in await verdict_delays(app, lab)]
    print(f"key press to verdict, beyond the program's own time: {max(delays):.2f} s (target {VERDICT_S} s)")
    return max(delays) <= VERDICT_S


def without_gpu() -> bool:
    with tempfile.TemporaryDirectory() as cache:
        pairs = [
            (first_paint(cache, "-m", "cudalab"), first_paint(cache, "-c", EMPTY_APP)) for _ in range(REPEATS)
        ]
    ours, empty = map(statistics.median, zip(*pairs, strict=True))
    print(
        f"first paint: {ours:.3f} s against {empty:.3f} s, {ours / empty:.2f}× (target {FIRST_PAINT_RATIO}×)"
    )
    repaint = asyncio.run(repaint_ms())
    print(f"repaint of {SPANS:,} spans: {repaint:.1f} ms (target {REPAINT_MS} ms)")
    return ours / empty <= FIRST_PAINT_RATIO and repaint <= REPAINT_MS


if __name__ == "__main__":
    sys.exit(0 if (asyncio.run(on_gpu()) if "--gpu" in sys.argv else without_gpu()) else 1)
