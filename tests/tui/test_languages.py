from pathlib import Path

import pytest
from report_samples import handover

from cudalab.catalog import find_lab
from cudalab.classroom.workspace import Workspace, find_workspace
from cudalab.runner.saved import save_recording


@pytest.mark.slow
async def test_a_lab_that_lacks_the_language_says_so_and_pytorch_shows_its_recordings(course, toy):
    for variant in toy.in_language("torch").variants.values():
        save_recording(variant, handover(recorded=variant.name == "fixed"))
    async with course("sim") as user:
        user.app.session.skipped.add(toy.id)
        await user.opens("lab901")
        await user.sees("[PyCUDA] PyTorch")
        await user.press("4", "p")
        await user.sees("lab901 has no CUDA C++ version, so this is PyCUDA.")
        await user.press("p")
        await user.sees("torch.cuda.synchronize()")
        assert user.lab.tab == "Diff"
        await user.sees("PyCUDA [PyTorch]  recordings")
        await user.press("r")
        assert all(run.trace.recording for run in (await user.gets_results()).runs)
        await user.sees("recording of Test GPU")
        await user.press("6")
        await user.sees("The exercise has no PyTorch version, so this is PyCUDA.")


@pytest.mark.slow
async def test_quick_changes_of_language_keep_the_tab_and_the_focus(course, toy):
    async with course("replay", size=(160, 40)) as user:
        await user.opens("lab901")
        await user.press("3")
        await user.sees("Press r to run, then step")
        before = user.lab
        for _ in range(3):
            user.app.screen.action_language()
        await user.until(lambda: all(each.group != "language" for each in user.app.workers))
        await user.until(lambda: user.find("StepPage").has_focus_within)
        assert user.lab is not before and user.app.session.language == "pycuda"


@pytest.mark.slow
async def test_an_exercise_is_shown_in_the_language_that_the_assignment_wants(course):
    Path("set.toml").write_text('format = 1\nlanguage = "cuda"\n[labs]\nlab3 = 1\n')
    Workspace(Path.cwd()).set_assignment(Path("set.toml"))
    async with course("replay") as user:
        await user.opens("lab3")
        await user.press("6")
        await user.sees("Your assignment wants this exercise in CUDA C++.")
        await user.sees("Not in your workspace")
        await user.press("f")
        await user.sees("starter.cu")
        await user.press("f")
        await user.press("tab")
        assert user.find("#task").has_focus


async def test_a_port_that_is_damaged_is_reported_and_the_lab_is_shown(course, toy):
    (toy.folder / "pytorch" / "port.toml").write_text("format = 1\ncolour = 2\n")
    async with course("replay") as user:
        await user.press("p", "p")
        await user.opens("lab901")
        await user.sees("colour")
        await user.sees("A stale value.")


@pytest.mark.slow
async def test_cpp_runs_plays_and_is_checked_in_a_workspace_of_its_own(course):
    exercise = find_lab("lab3", "cuda").exercise
    async with course() as user:
        user.app.session.skipped.add("lab3")
        await user.press("p")
        await user.opens("lab3")
        await user.press("r")
        runs = (await user.gets_results()).runs
        assert [(run.trace.program, run.result.outcome) for run in runs] == [
            ("broken.cu", "wrong"),
            ("fixed.cu", "ok"),
        ]
        await user.press("7")
        await user.sees("Who goes next?")
        await user.sees("broken.cu")
        await user.press("6")
        await user.sees("Two streams each turn up one track")
        await user.press("f")
        await user.sees("void solve(")
        assert "#include" not in user.screen
        await user.press("f", "enter")
        await user.sees("✗ Not yet")
        workspace = find_workspace(Path.cwd())
        assert workspace.language == "cuda"
        workspace.file_of(exercise).write_text(exercise.solution_text())
        await user.sees("✓ Passed")
    async with course() as user:
        await user.sees("[CUDA C++]")


@pytest.mark.slow
async def test_a_look_at_another_languages_starter_leaves_a_pass_alone(course):
    workspace, port = Workspace(Path.cwd()), find_lab("lab3", "cuda").exercise
    workspace.fill()
    workspace.file_of(port).write_text(port.solution_text())
    workspace.record_check(port, passed=True)
    async with course() as user:
        await user.opens("lab3")
        await user.press("6")
        await user.sees("✗ Not yet")
    assert "lab3" in workspace.passed()
