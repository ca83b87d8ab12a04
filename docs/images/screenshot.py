"""Write the pictures of the TUI. Run it again after changing the TUI, or recording lab2 again."""

import asyncio
import contextlib
import os
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

from textual.pilot import Pilot

from cudalab.catalog import find_lab
from cudalab.runner.game import Game
from cudalab.tui.app import CudalabApp
from cudalab.tui.lab_view import LabView
from cudalab.tui.play_page import PlayApp

FONTS = '"DejaVu Sans Mono", Menlo, Consolas'


async def recordings() -> str:
    app = CudalabApp("replay")
    app.session.skipped.add("lab2")
    async with app.run_test(size=(172, 38)) as pilot:
        app.screen.go_to("lab2")
        await until(pilot, lambda: app.screen.has_class("-entered"))
        await pilot.press("r")
        view = app.screen.query_one(LabView)
        await until(pilot, lambda: len(view.comparison.finished) == 2)
        assert all(run.result.passed for run in view.comparison.finished), "they don't do as the lab says"
        return app.export_screenshot(simplify=True)


async def game() -> str:
    """What `cudalab play lab3` shows when the consumer has gone ahead of the producer's kernel."""
    lab = find_lab("lab3")
    games = {name: Game.of_variant(lab.variant(name)) for name in ("broken", "fixed")}
    app = PlayApp(f"{lab.id}  {lab.manifest.title}", games)
    async with app.run_test(size=(112, 26)) as pilot:
        await until(pilot, lambda: app.page.boards)
        await pilot.press("f", "down", "enter", "down", "enter")
        await until(pilot, lambda: len(app.page.boards) == 4)
        # Back up the source, to the wait and its record.
        await pilot.press("shift+tab", "up", "up", "up", "tab")
        await pilot.pause(2)
        return app.export_screenshot(title="cudalab play lab3", simplify=True)


async def until(pilot: Pilot[None], condition: Callable[[], object]) -> None:
    """And then until that has been drawn."""
    async with asyncio.timeout(120):
        while not condition():
            await pilot.pause(0.1)
    await pilot.pause(2)


def self_contained(svg: str) -> str:
    """Rich's SVG fetches its font, and names its makers' site in a comment."""
    return re.sub(r"@font-face \{.*?\}|<!--.*?-->", "", svg, flags=re.DOTALL).replace("Fira Code", FONTS)


if __name__ == "__main__":
    images = Path(__file__).absolute().parent
    # Elsewhere, so that nobody's progress is in the pictures.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["CUDALAB_STATE"] = folder
        for name, draw in (("tui.svg", recordings), ("play.svg", game)):
            (images / name).write_text(self_contained(asyncio.run(draw())), encoding="utf-8")
