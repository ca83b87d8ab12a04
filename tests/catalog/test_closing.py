"""The closing page quotes only the real output that is kept in docs/profiles."""

import gzip
import json
import runpy
from pathlib import Path

import pytest
from running import cudalab

from cudalab.catalog import find_lab, page
from cudalab.model.file import load_runs

PROFILES = Path(__file__).parents[2] / "docs" / "profiles"
PROSE = " ".join(page("closing").split())


def profile_of(variant):
    return json.loads(gzip.decompress((PROFILES / f"{variant}.json.gz").read_bytes()))


def test_its_figures_are_drawn_from_the_kept_output():
    with_figures = runpy.run_path(str(PROFILES / "figures.py"))["with_figures"]
    assert with_figures(page("closing")) == page("closing"), "run docs/profiles/figures.py"


def test_the_kept_run_is_of_the_program_that_the_lab_has_now():
    trace = load_runs(PROFILES / "cudalab.json.gz")[0].trace
    assert trace.recording.source_hash == find_lab("lab4", "torch").variant("broken").source_hash()


@pytest.mark.parametrize(
    ("variant", "words"), [("broken", "The loop took"), ("fixed", "The fixed loop took")]
)
def test_the_times_in_its_prose_are_the_profilers(variant, words):
    profile = profile_of(variant)
    (whole,) = (event for event in profile["traceEvents"] if event.get("cat") == "Trace")
    assert f"{words} {whole['dur'] / 1000:.0f} ms" in PROSE
    assert profile["deviceProperties"][0]["name"] == "NVIDIA H200" and "host_name" not in profile


@pytest.mark.parametrize("name", ["aten::item", "Memcpy HtoD (Pinned -> Device)", "pt_autograd_0", "python3"])
def test_the_names_that_it_says_to_look_for_are_in_the_trace(name):
    assert f"`{name}`" in PROSE and name in json.dumps(profile_of("broken"))


def test_it_is_shown_in_80_columns_with_its_figures_whole():
    done = cudalab("show", "closing")
    assert done.returncode == 0 and max(map(len, done.stdout.splitlines())) <= 80
    figures = runpy.run_path(str(PROFILES / "figures.py"))["figures"]()
    assert all(line in done.stdout for figure in figures for line in figure.splitlines())
