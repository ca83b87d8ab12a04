import io
import shutil
import sys
from pathlib import Path

import pytest
from rich.console import Console

from cudalab.catalog import LABS_VARIABLE
from cudalab.classroom.workspace import Workspace, find_workspace
from cudalab.errors import BadInput
from cudalab.tui.editing import editor_command
from cudalab.tui.exercise_text import task
from cudalab.tui.pages import StepFrom


@pytest.fixture
def workspace(toy):
    made = Workspace(Path.cwd())
    made.fill()
    return made


@pytest.mark.slow
async def test_from_no_workspace_to_the_solution(course, toy):
    async with course("replay") as user:
        await user.opens("lab901")
        await user.press("6")
        await user.sees("No workspace yet")
        assert "Return the number doubled." in user.screen
        assert not list(Path.cwd().iterdir())
        await user.press("enter")
        await user.sees("✗ Not yet")
        workspace = find_workspace(Path.cwd())
        await user.press("h")
        await user.sees("Hint 1 of 2: A nudge.")
        await user.press("s")
        assert "A shove." not in user.screen
        assert not user.find("ExercisePage").has_class("-solution")

        workspace.file_of(toy.exercise).write_text(toy.exercise.solution_text() + "# mine\n")
        await user.sees("✓ Passed")
        assert workspace.progress_of(toy.exercise).passed
        await user.press("s")
        await user.sees("solution.py")
        await user.press("i")
        await user.sees("1 Run")
        await user.press("escape", "l")
        await user.sees("✓ lab901")


async def test_with_no_editor_set_ours_saves_and_the_save_is_checked(course, toy, workspace):
    async with course("replay") as user:
        await user.opens("lab901")
        await user.press("6")
        await user.sees("✗ Not yet")
        await user.press("e")
        await user.sees("Save and check")
        user.find("TextArea").move_cursor((5, 99))
        await user.press("asterisk", "2", "ctrl+c", "escape")
        await user.sees("✓ Passed")
        assert workspace.file_of(toy.exercise).read_text().endswith('inputs["number"]*2\n')


async def test_a_missing_file_is_reported_and_written_again_on_request(course, toy, workspace):
    workspace.file_of(toy.exercise).unlink()
    async with course("replay") as user:
        await user.opens("lab901")
        await user.press("6")
        await user.sees("Not in your workspace yet")
        await user.press("enter")
        await user.until(workspace.file_of(toy.exercise).exists)


async def test_a_check_can_be_cancelled_and_asked_for_again(course, toy, workspace):
    workspace.file_of(toy.exercise).write_text("open('began', 'w').close()\nwhile True: pass\n")
    async with course("replay") as user:
        await user.opens("lab901")
        await user.press("6")
        await user.until(lambda: user.find("LabView").tab == "Exercise" and user.workers)
        await user.press("escape")
        await user.until(lambda: not user.workers)
        await user.press("c")
        await user.until(lambda: user.workers)
    await user.until(lambda: not user.workers)


def test_visual_comes_before_editor_and_may_have_arguments(monkeypatch):
    assert editor_command() == []
    monkeypatch.setenv("EDITOR", "not-this-one")
    monkeypatch.setenv("VISUAL", f'"{sys.executable}" --wait')
    assert editor_command() == [sys.executable, "--wait"]


@pytest.mark.parametrize(
    ("setting", "cause"), [("no-such-editor -w", "isn't installed"), ('"vi', "not a command")]
)
def test_an_editor_that_cannot_start_is_named(monkeypatch, setting, cause):
    monkeypatch.setenv("EDITOR", setting)
    with pytest.raises(BadInput, match=cause):
        editor_command()


@pytest.mark.slow
async def test_the_finding_and_its_fix_are_hints_and_nothing_gives_them_away_before(course, workspace):
    async with course(size=(200, 70)) as user:
        await user.opens("lab3")
        await user.press("6")
        await user.sees("gives a hint")
        await user.sees("def solve(")
        await user.sees("█ kernel")
        assert "cudalab exercise" not in user.screen
        (finding, *_) = user.find("ExercisePage")._whole_result.findings
        name, fix = f"[{finding.rule}]", finding.fix[:40]
        assert "unrecorded event" not in user.screen
        await user.press("i")
        await user.sees("the hints tell what was found")
        assert not any(clue in user.screen for clue in (name, "»", "unrecorded event"))
        page = user.find("RunPage")
        (run,) = page.comparison.runs
        wait = next(each for each in run.trace.operations if each.waits_for_nothing)
        page.post_message(StepFrom(run, wait.call))
        await user.sees("not recorded")
        assert "for nothing" not in user.screen
        await user.press("escape")
        for number in range(1, 5):
            await user.sees("h Hint")
            assert (name in user.screen, fix in user.screen) == (number > 3, False)
            await user.press("h")
            await user.sees(f"Hint {number} of 5")
        await user.sees(fix)


async def test_a_mystery_has_only_its_task_and_its_exercise(course, toy, tmp_path, monkeypatch):
    folder = shutil.copytree(toy.folder / "exercise", tmp_path / "more" / "riddle" / "exercise").parent
    (folder / "lesson.md").write_text("## The task\n\nFind them all.\n")
    (folder / "lab.toml").write_text(
        'format = 1\nnumber = 902\nname = "riddle"\ntitle = "A riddle"\nkind = "mystery"\n'
        '[exercise]\nhints = ["Look."]\noutcome = "wrong"\n'
    )
    monkeypatch.setenv(LABS_VARIABLE, str(folder.parent))
    async with course("replay") as user:
        await user.opens("lab902")
        await user.sees("Find them all.")
        await user.until(lambda: user.screen.splitlines()[1].split() == ["1", "Read", "2", "Exercise"])
        await user.press("r", "v", "2")
        await user.sees("No workspace yet")


def test_a_task_is_read_from_the_comment_of_a_cpp_file_and_keeps_its_list():
    starter = (
        "// cudalab exercise: lab3\n// Mend\n// it.\n//\n// - Be\n//   right.\n// - Be quick.\nint a; // no\n"
    )
    console = Console(width=40, record=True, file=io.StringIO())
    console.print(task(starter, "cuda"))
    assert console.export_text().splitlines() == ["Mend it.", "- Be right.", "- Be quick."]
