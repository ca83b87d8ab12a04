import os
import subprocess

import pytest
from running import COMMAND, cudalab, cudalab_json

from cudalab.catalog import find_lab
from cudalab.catalog.course import course_order
from cudalab.classroom.workspace import Workspace
from cudalab.errors import BadInput

FIRST, SECOND = find_lab("7").exercise, find_lab("8").exercise
SIM = ("--backend", "sim")


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path / "mes exercices é")
    workspace.fill()
    return workspace


def test_init_follows_the_courses_order_and_never_overwrites(tmp_path):
    assert cudalab("init", cwd=tmp_path).returncode == 0
    files = sorted((tmp_path / "cudalab-exercises").glob("*_lab*"))
    assert [path.name.split("_")[1] for path in files] == [lab.id for lab in course_order()]
    files[0].write_text("my work")
    renamed = files[1].rename(files[1].with_name("Mine.PY"))
    files[2].unlink()
    assert cudalab("init", cwd=files[0].parent).returncode == 0
    assert (files[0].read_text(), files[1].exists(), files[2].exists()) == ("my work", False, True)
    assert Workspace(renamed.parent).file_of(SECOND) == renamed


def test_files_keep_their_names_when_the_order_changes(workspace):
    earlier = workspace.file_of(FIRST).rename(workspace.folder / "17_lab7_timing.py")
    assert (workspace.fill(), workspace.file_of(FIRST)) == ([], earlier)


def test_a_check_is_remembered(workspace):
    assert cudalab("check", "lab7", *SIM, cwd=workspace.folder).returncode == 1
    workspace.file_of(FIRST).write_text(cudalab("solution", "7").stdout)
    code, report = cudalab_json("check", workspace.file_of(FIRST), *SIM)
    assert (code, report["runs"][0]["lab"], report["runs"][0]["passed"]) == (0, "lab7", True)
    assert workspace.next_exercise() is SECOND


def test_checking_all_goes_on_past_a_missing_file(workspace):
    for path in workspace.folder.glob("*_lab*"):
        if path not in (workspace.file_of(FIRST), workspace.file_of(SECOND)):
            path.unlink()
    workspace.file_of(SECOND).write_text(SECOND.solution_text())
    code, report = cudalab_json("check", *SIM, cwd=workspace.folder)
    assert (code, [(run["lab"], run["passed"]) for run in report["runs"]]) == (
        1,
        [("lab7", False), ("lab8", True)],
    )


@pytest.mark.slow
def test_hints_come_one_at_a_time_and_stay_in_later_checks(workspace):
    def printed(*command):
        return " ".join(cudalab(*command, *SIM, cwd=workspace.folder).stdout.split())

    assert "[unsynced-timer]" not in printed("check", "7")
    hints = [printed("hint") for _ in range(3)]
    assert [(each.count("lab7, hint"), "[unsynced-timer]" in each) for each in hints] == [
        (1, False),
        (2, False),
        (3, True),
    ]
    later = printed("check", "7")
    assert FIRST.declared.hints[0] in later and "[unsynced-timer]" in later and "fix:" not in later
    assert "fix:" in printed("check", "7", "--findings")


def test_a_missing_file_still_gets_the_authored_hints(workspace):
    workspace.file_of(FIRST).unlink()
    done = cudalab("hint", *SIM, cwd=workspace.folder)
    assert done.returncode == 0 and "hint 1 of 3" in done.stdout and "is missing" in done.stderr


def test_reset_keeps_every_backup(workspace):
    for attempt in ("one", "two"):
        workspace.file_of(FIRST).write_text(attempt)
        assert cudalab("reset", "7", cwd=workspace.folder).returncode == 0
    assert workspace.file_of(FIRST).read_bytes() == FIRST.starter.read_bytes()
    assert sorted(path.read_text() for path in (workspace.folder / "backups").iterdir()) == ["one", "two"]


def test_progress_survives_a_write_that_never_finishes(workspace, monkeypatch):
    workspace.record_check(FIRST, passed=True)

    def killed(descriptor):
        raise SystemExit

    monkeypatch.setattr(os, "fsync", killed)
    with pytest.raises(SystemExit):
        workspace.record_check(FIRST, passed=False)
    assert workspace.progress_of(FIRST).passed


def test_damaged_progress_is_named_and_left_alone(workspace):
    (path := workspace.folder / ".cudalab/progress.json").write_text('{"format": 1, "exer')
    with pytest.raises(BadInput, match=r"progress\.json"):
        workspace.record_check(FIRST, passed=True)
    assert path.read_text() == '{"format": 1, "exer'


@pytest.mark.parametrize("arguments", [["check"], ["check", "3"], ["hint"], ["reset", "3"]])
def test_outside_a_workspace(tmp_path, arguments):
    done = cudalab(*arguments, cwd=tmp_path)
    assert done.returncode == 2 and "cudalab init" in done.stderr


@pytest.mark.slow
def test_watch_checks_on_save_and_moves_on(workspace):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen([*COMMAND, "check", "--watch", *SIM], cwd=workspace.folder, **pipes) as watch:
        assert "lab7" in next(line for line in watch.stdout if line.startswith("Watching"))
        workspace.file_of(FIRST).write_text(FIRST.solution_text())
        assert "lab8" in next(line for line in watch.stdout if line.startswith("Watching"))
        assert "lab8, hint 1 of 5" in watch.communicate("h\nq\n")[0]
    assert workspace.progress_of(FIRST).passed


@pytest.mark.slow
def test_at_a_keyboard_watch_waits_after_a_pass(workspace):
    workspace.file_of(FIRST).write_text(FIRST.solution_text())
    keyboard, terminal = os.openpty()
    pipes = {"stdin": terminal, "stdout": subprocess.PIPE, "encoding": "utf-8"}

    def after_the_pass(typed):
        command = [*COMMAND, "check", "7", "--watch", *SIM]
        with subprocess.Popen(command, cwd=workspace.folder, **pipes) as watch:
            assert any(line.startswith("Press Enter") for line in watch.stdout)
            os.write(keyboard, typed)
            return watch.stdout.read(), watch.wait()

    assert after_the_pass(b"q\n") == ("", 0)
    printed, code = after_the_pass(b"\nq\n")
    assert "not yet  lab8" in printed and code == 1
    os.close(keyboard)
    os.close(terminal)


def test_a_verdict_is_given_although_progress_cannot_be_kept(workspace):
    (workspace.folder / ".cudalab/progress.json").write_text("{")
    done = cudalab("check", FIRST.lab.id, "--backend", "sim", cwd=workspace.folder)
    assert done.returncode == 1 and "not yet" in done.stdout and "not remembered" in done.stderr


def test_from_a_deleted_folder(tmp_path):
    (gone := tmp_path / "gone").mkdir()
    command = ["sh", "-c", 'rmdir "$PWD" && exec "$@"', "sh", *COMMAND, "init"]
    assert (
        "folder has been deleted" in subprocess.run(command, cwd=gone, capture_output=True, text=True).stderr
    )
