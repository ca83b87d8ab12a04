"""`check --watch`: checks an exercise at each save, and moves on to the next when it passes."""

import contextlib
import queue
import sys
import threading

from cudalab.classroom.checker import Attempt, Checker, attempts_at
from cudalab.classroom.files import SaveWatcher
from cudalab.classroom.hints import feedback_on, reveal_hint
from cudalab.classroom.workspace import require_workspace
from cudalab.cli.printing import console, notify, say
from cudalab.errors import CudalabError
from cudalab.report.check import check_report, feedback_report, hints_report
from cudalab.runner.result import Result

_POLL_SECONDS = 0.15


def watch_exercises(checker: Checker, target: str | None, *, findings: bool) -> None:
    attempt = attempts_at(target)[0] if target else Attempt.next_in(require_workspace())
    if attempt is None:
        say("You have passed every exercise.")
    keyboard = _Keyboard()
    while attempt:
        # From before the check, so that a save made during it isn't missed.
        watcher = SaveWatcher(attempt.path)
        result = _check(checker, attempt, findings)
        if result is None or not result.passed:
            _wait_for_save(attempt, result, watcher, keyboard)
            console().clear()
        elif attempt.workspace is None:
            return
        elif (following := Attempt.next_in(attempt.workspace)) is None:
            say("\nYou have passed every exercise.")
            return
        elif _goes_on_to(following, watcher, keyboard):
            attempt = following


def _check(checker: Checker, attempt: Attempt, findings: bool) -> Result | None:
    try:
        (result,) = checker.check_all([attempt])
    except CudalabError as error:
        notify(f"Error: {error}")
        return None
    if findings:
        console().print(check_report(result))
    else:
        way = "Type h and Enter for" if attempt.workspace else None
        console().print(feedback_report(attempt.feedback_on(result), way))
    return result


def _wait_for_save(
    attempt: Attempt, result: Result | None, watcher: SaveWatcher, keyboard: "_Keyboard"
) -> None:
    say(f"\nWatching {attempt.path.name}. Save it to check again.")
    say("Enter checks now. Type q and Enter to quit.")
    while (line := keyboard.line_unless_saved(watcher)) == "h" and attempt.workspace:
        try:
            known = feedback_on(attempt.exercise, result, attempt.workspace).hints if result else ()
            console().print(hints_report(reveal_hint(attempt.exercise, result, attempt.workspace), known))
        except CudalabError as error:
            notify(f"Error: {error}")
    if line == "q":
        sys.exit(1)


def _goes_on_to(following: Attempt, watcher: SaveWatcher, keyboard: "_Keyboard") -> bool:
    """Leaves "passed" on the screen until the student is ready. False if they save the file again."""
    lab = following.exercise.lab
    say(f"\nNext: {lab.id} {lab.name}. Read `cudalab show {lab.spelling}` first.")
    if not sys.stdin.isatty():
        return True
    # What was typed during the check was not an answer to this.
    keyboard.forget()
    say("Press Enter to go on to it, or type q and Enter to quit.")
    line = keyboard.line_unless_saved(watcher)
    if line == "q":
        sys.exit(0)
    console().clear()
    return line is not None


class _Keyboard:
    def __init__(self) -> None:
        self._lines: queue.Queue[str] = queue.Queue()
        threading.Thread(target=self._read, daemon=True).start()

    def line_unless_saved(self, watcher: SaveWatcher) -> str | None:
        """Waits for a typed line, or for a save, which gives None."""
        while not watcher.saved():
            with contextlib.suppress(queue.Empty):
                return self._lines.get(timeout=_POLL_SECONDS).strip().lower()
        return None

    def forget(self) -> None:
        while not self._lines.empty():
            self._lines.get()

    def _read(self) -> None:
        # Unbuffered: Python aborts at exit if a daemon thread is inside a buffered read.
        with open(0, "rb", buffering=0, closefd=False) as keyboard:
            for line in keyboard:
                self._lines.put(line.decode(errors="replace"))
