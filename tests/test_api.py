import runpy
from pathlib import Path

import pytest
from running import PRELUDE, write_program

import cudalab
from cudalab.catalog import find_lab
from cudalab.classroom.workspace import Workspace

nbformat, nbclient = map(pytest.importorskip, ("nbformat", "nbclient"))
NOTEBOOKS = Path(__file__).parents[1] / "notebooks"


def test_run_gives_a_result_that_draws_itself():
    report = cudalab.run("lab3", "fixed", backend="replay")
    assert (report.outcome, report.passed, report.findings) == ("ok", True, [])
    assert "<svg" in report._repr_html_() and "recording of" in report._repr_html_()
    assert "recording of" in repr(report)
    assert [run["outcome"] for run in cudalab.run(3, backend="replay").runs] == ["wrong", "ok"]


def test_trace_is_callable_although_it_is_a_package_too(tmp_path):
    import cudalab.model.trace

    script = write_program(
        tmp_path, "print('<script>')\nstream = cuda.Stream()\nhold(stream)\nstream.synchronize()"
    )
    report = cudalab.trace(script, backend="sim")
    assert (report.outcome, report.findings[0]["rule"]) == ("hang", "never-released")
    assert "&lt;script&gt;" in report._repr_html_() and "<script>" not in report._repr_html_()


@pytest.mark.parametrize(
    "options", [{"backend": "cpu"}, {"timeout": 0}, {"timeout": "2"}, {"variant": "nope"}]
)
def test_bad_arguments(options):
    with pytest.raises(cudalab.CudalabError):
        cudalab.run("lab3", **options)


def test_the_notebook_is_current():
    built = runpy.run_path(str(NOTEBOOKS / "build.py"))["build"]()
    assert nbformat.read(NOTEBOOKS / "core-track.ipynb", 4) == built, "run python notebooks/build.py"


@pytest.mark.slow
def test_the_notebook_executes_and_saves_a_students_work(tmp_path):
    notebook, exercise = nbformat.read(NOTEBOOKS / "core-track.ipynb", 4), find_lab("8").exercise
    more = (
        "%cudalab hint lab8",
        f"%%cudalab check lab8\n{exercise.solution_text()}",
        f"%%cudalab trace\n{PRELUDE}print(42)",
    )
    notebook.cells += map(nbformat.v4.new_code_cell, more)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    assert not [output for output in outputs if "Error:" in output.get("text", "")]
    assert sum("<svg" in output.get("data", {}).get("text/html", "") for output in outputs) >= 17
    hint, passed, traced = (cell.outputs[-1] for cell in notebook.cells[-3:])
    assert exercise.declared.hints[0] in hint.text
    assert "passed" in passed.data["text/html"].lower() and "42" in traced.data["text/html"]
    workspace = Workspace(tmp_path / "cudalab-exercises")
    assert workspace.progress_of(exercise).passed
    assert workspace.file_of(exercise).read_text().endswith(exercise.solution_text())


def test_a_scripts_arguments_are_a_list_of_anything_that_prints(tmp_path):
    script = write_program(tmp_path, "import sys; print(sys.argv[1:])")
    report = cudalab.trace(script, ["--n", 5, Path("a")], backend="sim")
    assert report.stdout == "['--n', '5', 'a']\n"
    with pytest.raises(cudalab.CudalabError, match="as a list"):
        cudalab.trace(script, "--n 5", backend="sim")
    with pytest.raises(cudalab.CudalabError, match="Can't write"):
        report.save(".")


def test_a_cell_is_not_saved_over_an_exercise_in_cpp(tmp_path, monkeypatch, capsys):
    from cudalab.magics import magic

    monkeypatch.chdir(tmp_path)
    assert magic("check lab21", "def solve(inputs): pass") is None
    (file,) = tmp_path.glob("*/*lab21*")
    assert f"is in C++. Edit {file}" in capsys.readouterr().err
    assert "void solve" in file.read_text()
