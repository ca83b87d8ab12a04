"""The real command, in a real terminal."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest
from report_samples import stuck_flag
from running import COMMAND, cudalab, is_gone, wait_until

from cudalab.classroom.workspace import Workspace
from cudalab.model.file import SavedRun, save_runs

pty = pytest.importorskip("pty", reason="needs a POSIX terminal")
# End, and up from the closing page.
LAST_LAB = "\x1b[F\x1b[A"
LEAVES_THE_SCREEN = b"\x1b[?1049l"


class Terminal:
    def __init__(self, *arguments):
        self._keyboard, device = pty.openpty()
        self.output = b""
        environment = {**os.environ, "TERM": "xterm-256color", "COLUMNS": "100", "LINES": "30"}
        self.process = subprocess.Popen(
            [*COMMAND, *arguments], stdin=device, stdout=device, stderr=device, env=environment
        )
        os.close(device)
        self._reader = threading.Thread(target=self._read)
        self._reader.start()

    def on_seeing(self, text, keys=""):
        wait_until(lambda: text.encode() in self.output)
        self.output = b""
        os.write(self._keyboard, keys.encode())

    def exit_code(self):
        code = self.process.wait(30)
        self._reader.join()
        return code

    def close(self):
        self.process.kill()
        self.exit_code()
        os.close(self._keyboard)

    def _read(self):
        # Linux ends a terminal's output with an error.
        with contextlib.suppress(OSError):
            while data := os.read(self._keyboard, 65536):
                self.output += data


@pytest.mark.slow
@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("way", ["q", "\x03", signal.SIGTERM], ids=["q", "ctrl-c", "sigterm"])
def test_leaving_during_a_run_ends_every_process_and_restores_the_terminal(toy, way):
    toy.variant("broken").program.write_text(toy.variant("endless").program.read_text())
    with contextlib.closing(Terminal()) as terminal:
        terminal.on_seeing("Start here", LAST_LAB + "r")
        terminal.on_seeing("Skip the question", "s")
        wait_until(Path("began").exists)
        family = psutil.Process(terminal.process.pid).children(recursive=True)
        if way is signal.SIGTERM:
            terminal.process.send_signal(way)
        else:
            terminal.on_seeing("watchdog", way)
        assert terminal.exit_code() == 0
        assert family
        assert all(map(is_gone, family))
        assert LEAVES_THE_SCREEN in terminal.output
        assert b"Traceback" not in terminal.output, terminal.output.decode().rpartition("?1049l")[2]


@pytest.mark.slow
def test_the_students_editor_gets_the_terminal_and_its_save_is_checked(toy, monkeypatch):
    Workspace(Path.cwd()).fill()
    editor = "import shutil, sys; input('editing' + '>'); shutil.copyfile(*sys.argv[1:])"
    monkeypatch.setenv("EDITOR", f'"{sys.executable}" -c "{editor}" "{toy.exercise.solution}"')
    with contextlib.closing(Terminal()) as terminal:
        terminal.on_seeing("Start here", LAST_LAB + "6")
        terminal.on_seeing("Not yet", "e")
        terminal.on_seeing("editing>", "\n")
        terminal.on_seeing("Passed", "q")
        assert terminal.exit_code() == 0


def test_open_shows_a_saved_trace_or_prints_it_into_a_pipe():
    save_runs(Path("é run.json"), [SavedRun(trace=stuck_flag())])
    with contextlib.closing(Terminal("open", "é run.json")) as terminal:
        terminal.on_seeing("never started", "q")
        assert terminal.exit_code() == 0
    assert "never started: upload" in cudalab("open", "é run.json").stdout


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "Can't read"), ("{", "damaged"), ('{"format": 1, "runs": []}', "damaged")]
)
def test_open_refuses_a_bad_file(content, cause):
    if content:
        Path("run.json").write_text(content)
    done = cudalab("open", "run.json")
    assert done.returncode == 2
    assert cause in done.stderr
