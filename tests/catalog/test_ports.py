"""Labs in other languages: how a port is laid over its lab, and private ones."""

import shutil

import pytest
from running import cudalab, cudalab_json

from cudalab.catalog import LABS_VARIABLE, all_labs, find_lab
from cudalab.catalog.authoring import new_lab
from cudalab.catalog.lab import Lab
from cudalab.catalog.manifest import read_manifest
from cudalab.catalog.pack import pack_labs
from cudalab.errors import BadInput
from cudalab.report.lesson import lesson_markdown
from cudalab.runner.saved import open_results

SIM = ("--backend", "sim")
BOTH = "format = 1\n[variants.broken]\n[variants.fixed]\n"


@pytest.fixture
def port(tmp_path):
    """Makes lab3's port to C++ afresh, from a port.toml and a lesson."""
    folder = shutil.copytree(find_lab("3").folder, tmp_path / "été lab")

    def written(manifest=BOTH, lesson=""):
        (folder / "cpp/port.toml").write_bytes(b"\xef\xbb\xbf" + manifest.replace("\n", "\r\n").encode())
        (folder / "cpp/lesson.md").write_bytes(lesson.replace("\n", "\r\n").encode())
        return Lab(folder, read_manifest(folder / "lab.toml")).in_language("cuda")

    return written


def test_a_port_has_what_it_lists_and_inherits_the_rest(port):
    lab, original = port(f'{BOTH}summary = "Mine."'), find_lab("3")
    assert (lab.id, list(lab.variants), lab.exercise) == ("lab3", ["broken", "fixed"], None)
    assert lab.variant("broken").declared == original.variant("broken").declared
    assert (lab.variant("fixed").declared.summary, lab.variant("fixed").program.name) == ("Mine.", "fixed.cu")
    exercise = port(f'{BOTH}[exercise]\nhints = ["Look."]').exercise
    assert (exercise.declared.hints, exercise.declared.goal) == (("Look.",), original.exercise.declared.goal)
    assert exercise.checker == exercise.lab.original.exercise.checker


def test_a_ports_lesson_replaces_or_removes_sections(port):
    text = lesson_markdown(port(lesson="## The fix\n\nMine.\n\n## Elsewhere\n"))
    assert "## The fix\n\nMine.\n\n## Fixes that" in text
    assert "## Elsewhere" not in text and "## The rule" in text
    assert "cudaStreamWaitEvent(consumer" in text


def test_a_variant_that_the_port_lacks_is_shown_in_the_labs_language(port):
    text = lesson_markdown(port())
    assert "`cudalab run lab3 --variant re-recorded`" in text and "In PyCUDA:\n\n```diff" in text
    text = lesson_markdown(port(f"{BOTH}[variants.re-recorded]"))
    assert "--variant re-recorded --lang cuda`" in text and "In PyCUDA:" not in text


@pytest.mark.parametrize(
    ("manifest", "lesson", "message"),
    [
        (f"number = 5\n{BOTH}", "", "`number` is not a port's key"),
        ("format = 1\n[variants.broken]", "", r"needs a \[variants.fixed\]"),
        ("format = 1\nvariants = 3", "", "`variants` is 3"),
        (f"{BOTH}[variants.other]", "", "`variants.other.summary` is missing"),
        (BOTH.replace("1", "2"), "", "Upgrade cudalab"),
        (BOTH, "## The fixx\n", "no section `## The fixx`"),
    ],
)
def test_a_mistake_in_a_port_is_named(port, manifest, lesson, message):
    with pytest.raises(BadInput, match=message):
        lesson_markdown(port(manifest, lesson))


def test_the_default_language_stands_for_a_labs_own():
    assert find_lab("priority").language == find_lab("priority", "cuda").language == "cuda"
    with pytest.raises(BadInput, match="lab12 is only in PyCUDA"):
        find_lab("12", "cuda")


def test_list_has_only_the_labs_in_the_language():
    labs = cudalab_json("list", "--lang", "torch")[1]["labs"]
    assert [lab["id"] for lab in labs] == [f"lab{number}" for number in (3, 4, 5, 7, 8, 9, 13, 14)]


@pytest.mark.parametrize("language", ["pycuda", "cuda", "torch"])
def test_a_saved_run_opens_in_its_language(language):
    variant = find_lab("8", language).variant("broken")
    assert open_results(variant.recording)[0].variant is variant


@pytest.mark.slow
def test_a_new_lab_in_cpp_verifies_and_is_packed_without_its_solution(tmp_path):
    mine, pack = tmp_path / "mes labos", tmp_path / "pack"
    assert cudalab("new", "late-copy", "--lang", "cuda", "--labs-dir", mine).returncode == 0
    code, report = cudalab_json("verify", "late-copy", *SIM, "--labs-dir", mine)
    assert (code, {(run["lab"], run["dialect"]) for run in report["runs"]}) == (0, {("lab101", "cuda")})
    assert [run["variant"] for run in report["runs"]][-2:] == ["starter", "solution"]
    assert cudalab("pack", "--out", pack, "--labs-dir", mine).returncode == 0
    assert sorted(path.name for path in (pack / "late-copy/exercise").iterdir()) == ["check.py", "starter.cu"]


def test_a_new_lab_has_one_language(tmp_path):
    assert new_lab("mine", find_lab("3"), tmp_path).languages == ("pycuda",)


def test_a_pack_has_the_ports_without_their_solutions_or_last_hints(port, tmp_path):
    pack_labs([port(f'{BOTH}[exercise]\nhints = ["Look.", "Secret."]').original], tmp_path / "pack")
    folder = tmp_path / "pack/unrecorded-event"
    exercise = Lab(folder, read_manifest(folder / "lab.toml")).in_language("cuda").exercise
    assert (exercise.declared.hints, exercise.starter.exists()) == (("Look.",), True)
    assert not list(folder.rglob("solution*"))


@pytest.mark.parametrize(("number", "name"), [(101, "priority"), (25, "mine")])
def test_a_private_lab_keeps_a_name_or_number_that_a_later_release_took(tmp_path, monkeypatch, number, name):
    manifest = new_lab("draft", find_lab("9"), tmp_path, 101).manifest_file
    manifest.write_text(manifest.read_text().replace("101", str(number)).replace("draft", name))
    bundled = len(all_labs())
    monkeypatch.setenv(LABS_VARIABLE, str(tmp_path))
    assert find_lab(name) is find_lab(str(number))
    assert (find_lab(name).folder.parent, len(all_labs())) == (tmp_path.resolve(), bundled)
