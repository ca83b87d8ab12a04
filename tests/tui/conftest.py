"""The tests use a lab of their own, so that they rest on no lesson's wording and on no real recording."""

import asyncio
import contextlib
import shutil
import time
from pathlib import Path

import psutil
import pytest
from running import is_gone

from cudalab.catalog import LABS_VARIABLE, find_lab
from cudalab.tui.app import CudalabApp
from cudalab.tui.pages import Pages
from cudalab.tui.play_page import PlayApp
from cudalab.tui.runs import Comparison
from cudalab.tui.saved import SavedApp


class User:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    async def press(self, *keys):
        await self.pilot.press(*keys)

    async def until(self, condition):
        give_up = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < give_up, f"it never happened:\n{self.screen}"
            await asyncio.sleep(0.02)

    async def sees(self, text):
        await self.until(lambda: text in self.screen)

    async def opens(self, page):
        self.app.screen.go_to(page)
        await self.until(lambda: self.app.screen.page == page and self.app.screen.has_class("-entered"))

    async def answers(self, key):
        await self.sees("esc goes back")
        await self.press(key)

    async def predicts(self, key):
        await self.sees("Skip the question")
        await self.press(key)

    async def gets_results(self):
        await self.until(lambda: self.lab.comparison.runs and not self.lab.comparison.in_progress)
        return self.lab.comparison

    def find(self, selector):
        return self.app.screen.query_one(selector)

    @property
    def lab(self):
        return self.app.screen_stack[0].query_one(Pages)

    @property
    def screen(self):
        return "\n".join(strip.text.rstrip() for strip in self.app.screen._compositor.render_strips())

    def words_in(self, **style):
        """The runs of text on the screen that have this style."""
        strips = self.app.screen._compositor.render_strips()
        return [
            segment.text.strip()
            for strip in strips
            for segment in strip.simplify()
            if segment.text.strip() and all(getattr(segment.style, key) == style[key] for key in style)
        ]

    @property
    def workers(self):
        """The process ids of this process's cudalab workers."""
        found = set()
        for child in psutil.Process().children():
            with contextlib.suppress(psutil.NoSuchProcess):
                if not is_gone(child) and "cudalab.worker" in child.cmdline():
                    found.add(child.pid)
        return found


@contextlib.asynccontextmanager
async def _using(app, size):
    async with app.run_test(size=size, notifications=True) as pilot:
        yield User(pilot)


@pytest.fixture(autouse=True)
def toy(tmp_path, monkeypatch):
    labs, home = tmp_path / "labs", tmp_path / "home"
    shutil.copytree(Path(__file__).parent / "programs", labs)
    home.mkdir()
    monkeypatch.chdir(home)
    monkeypatch.setenv(LABS_VARIABLE, str(labs))
    for variable in ("VISUAL", "EDITOR", "NO_COLOR"):
        monkeypatch.delenv(variable, raising=False)
    return find_lab("toy")


@pytest.fixture
def course():
    return lambda backend="sim", size=(80, 24): _using(CudalabApp(backend), size)


@pytest.fixture
def saved():
    return lambda *results, size=(80, 24): _using(SavedApp(Comparison.of_results(results)), size)


@pytest.fixture
def play():
    return lambda game: _using(PlayApp("a game", {"program": game}), (80, 24))
