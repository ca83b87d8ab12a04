import json

import pytest
from running import cudalab, cudalab_json

from cudalab.runner.saved import open_results


def test_without_a_terminal_it_lists_the_labs():
    done = cudalab()
    assert done.returncode == 0 and "unrecorded-event" in done.stdout and "cudalab show" in done.stdout


def test_list_as_json():
    _, listing = cudalab_json("list")
    assert listing["format"] == 1
    numbers = [int(lab["id"].removeprefix("lab")) for lab in listing["labs"]]
    assert numbers == sorted(numbers) and numbers[:18] == list(range(1, 19))
    assert listing["labs"][2]["variants"] == ["broken", "fixed", "re-recorded"]


@pytest.mark.parametrize(("subject", "words"), [("3", "+ready.record(producer)"), ("Primer", "stream")])
def test_show(subject, words):
    done = cudalab("show", subject, "--all")
    assert done.returncode == 0 and words in done.stdout and "<!--" not in done.stdout


def test_run_gives_both_variants_as_json_and_saves_them(tmp_path, backend):
    saved = tmp_path / "mes données.json"
    code, report = cudalab_json("run", "lab3", "--backend", backend, "--save", saved)
    broken, fixed = report["runs"]
    assert (code, broken["lab"], broken["variant"], broken["backend"]) == (0, "lab3", "broken", backend)
    assert (broken["outcome"], broken["passed"], fixed["outcome"], fixed["findings"]) == (
        "wrong",
        True,
        "ok",
        [],
    )
    (finding,) = broken["findings"]
    assert (finding["rule"], finding["severity"], finding["file"]) == (
        "unrecorded-event",
        "error",
        "broken.py",
    )
    assert "[20 22 24 26]" in fixed["stdout"] and "AssertionError" in broken["stderr"]
    assert [result.outcome for result in open_results(saved)] == ["wrong", "ok"]


@pytest.mark.parametrize(("choice", "label"), [("replay", "recording of NVIDIA"), ("sim", "simulation")])
def test_a_report_is_labelled_and_fits_a_pipe(choice, label):
    done = cudalab("run", "2", "--backend", choice)
    assert done.returncode == 0 and label in done.stdout and "\x1b" not in done.stdout
    assert max(map(len, done.stdout.splitlines())) <= 80


def test_a_variant_that_surprises_exits_1():
    code, report = cudalab_json("run", "3", "--fixed", "--backend", "sim", "--timeout", "0.01")
    assert (code, report["runs"][0]["outcome"], report["runs"][0]["findings"]) == (1, "hang", [])


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize(
    ("arguments", "way_out"),
    [
        (["run", "lab99"], "cudalab list"),
        (["run", "stale-pol"], "Did you mean stale-poll"),
        (["run", "3", "--variant", "nope"], "broken, fixed, re-recorded"),
        (["run", "3", "--variant", ""], "broken, fixed, re-recorded"),
        (["run", "3", "--broken", "--fixed"], "Give one of"),
        *((["run", "3", "--timeout", bad], "number of seconds") for bad in ("0", "-1", "nan", "inf", "soon")),
        (["run", "3", "--save", "run.html"], "cudalab export"),
        (["run", "3", "--save", "no/such/folder/run.json"], "no folder"),
        (["verify", "--record", "--backend", "sim"], "real GPU"),
        (["trace", "no-such-script.py"], "doesn't exist"),
        (["trace"], "Name a script"),
    ],
)
def test_bad_usage_exits_2_with_the_way_out(arguments, way_out):
    done = cudalab(*arguments)
    assert done.returncode == 2 and way_out in done.stderr and "Traceback" not in done.stderr
    as_json = json.loads(cudalab(*arguments, "--json").stdout)
    assert as_json.keys() == {"format", "error"} and way_out in as_json["error"]


@pytest.mark.slow
def test_verify_covers_variants_starter_and_solution():
    code, report = cudalab_json("verify", "3", "--backend", "sim")
    assert code == 0
    assert [run["variant"] for run in report["runs"]] == [
        "broken",
        "fixed",
        "re-recorded",
        "starter",
        "solution",
    ]
