"""Writes core-track.ipynb from the labs: python notebooks/build.py"""

from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from cudalab.catalog.course import course_order

NOTEBOOK = Path(__file__).with_name("core-track.ipynb")

OPENING = """# cudalab: the core track

The core labs on CUDA's asynchrony. For each, read the lesson, predict, run it, and then mend the exercise.

If cudalab isn't installed here, as on Colab, upload its wheel (`cudalab-….whl`) beside this notebook first.
With a GPU runtime the labs run on the GPU; without one they run in the simulator."""

INSTALL = """import glob
import importlib.util
import subprocess

if not importlib.util.find_spec("cudalab"):
    (wheel,) = glob.glob("cudalab-*.whl")
    toolkit = subprocess.getoutput("nvidia-smi -L && nvcc --version")
    extra = next((f"[gpu-cu{major}]" for major in (12, 13) if f"release {major}." in toolkit), "")
    target = wheel + extra
    %pip install --quiet "{target}"

%load_ext cudalab"""

CLOSING = """## Handing in

Each checked cell is saved in `cudalab-exercises`. To pack them into one file to download, run
`!cd cudalab-exercises && cudalab submit` in a new cell.

To diagnose a program of your own, put `%%cudalab trace` above it in a cell."""


def build():
    cells = [new_markdown_cell(OPENING), new_code_cell(INSTALL), new_code_cell("%cudalab show primer")]
    for lab in (lab for lab in course_order() if lab.manifest.core):
        starter = lab.exercise.starter.read_text(encoding="utf-8").partition("\n")[2].rstrip()
        task = f"### Exercise\n\nMend this cell until it passes. `%cudalab hint {lab.id}` gives a hint."
        cells += [
            new_markdown_cell(f"## {lab.id}: {lab.manifest.title}"),
            new_code_cell(f"%cudalab show {lab.id}"),
            new_code_cell(f"%cudalab predict {lab.id}"),
            new_code_cell(f"%cudalab run {lab.id}"),
            new_markdown_cell(task),
            new_code_cell(f"%%cudalab check {lab.id}\n{starter}"),
        ]
    cells.append(new_markdown_cell(CLOSING))
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return new_notebook(cells=cells, metadata={"kernelspec": kernel})


if __name__ == "__main__":
    nbformat.write(build(), NOTEBOOK)
