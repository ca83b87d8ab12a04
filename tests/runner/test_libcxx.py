import threading

import psutil
import pytest
from running import is_gone, wait_until

from cudalab.cpp.toolchain import Toolchain
from cudalab.errors import CannotRun
from cudalab.runner import libcxx


@pytest.fixture(autouse=True)
def not_built(monkeypatch):
    monkeypatch.setattr(Toolchain, "has_libcxx", False)


def test_an_interrupt_stops_the_build(monkeypatch, tmp_path):
    began, interrupt, notices, builders = tmp_path / "began", threading.Event(), [], []
    script = f"import os, time; open({str(began)!r}, 'w').write(str(os.getpid())); time.sleep(60)"
    monkeypatch.setattr(libcxx, "_BUILD", script)

    def interrupt_it():
        wait_until(lambda: began.exists() and began.read_text())
        builders.append(psutil.Process(int(began.read_text())))
        interrupt.set()

    threading.Thread(target=interrupt_it).start()
    with pytest.raises(KeyboardInterrupt):
        libcxx.ensure_libcxx(notices.append, interrupt)
    assert is_gone(builders[0])
    assert "takes a few minutes" in notices[0]


def test_a_build_that_fails_says_why(monkeypatch):
    monkeypatch.setattr(libcxx, "_BUILD", "raise OSError('No space left')")
    with pytest.raises(CannotRun, match="No space left"):
        libcxx.ensure_libcxx(len)
