"""One lab: read, predict, run, step, compare, explain, exercise."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from rich.console import RenderableType
from textual import events, on, work
from textual.binding import Binding, BindingType

from cudalab.catalog.lab import Lab, Variant
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.runner.game import Game
from cudalab.tui import lesson
from cudalab.tui.background import errors_shown
from cudalab.tui.diff_page import DiffPage, Program
from cudalab.tui.exercise_page import ExercisePage
from cudalab.tui.live_runs import LiveRuns, with_recordings
from cudalab.tui.pages import Page, Pages
from cudalab.tui.play_page import PlayPage
from cudalab.tui.prediction import SKIPPED, PredictionScreen, prediction_text
from cudalab.tui.run_page import RunPage
from cudalab.tui.runs import Comparison, FinishedRun
from cudalab.tui.session import BackendChanged, ProgressChanged, Session
from cudalab.tui.step_page import StepPage
from cudalab.tui.widgets import Picker

_SPOILERS = ("Diff", "Explain", "Play")


class LabView(Pages):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("r", "run", "Run", id="run", tooltip="Run both programs, and draw them on one time axis"),
        Binding("escape", "cancel", "Cancel", priority=True, id="cancel", tooltip="Stop the run"),
        Binding("v", "variants", "Variants", id="variants", tooltip="Choose the two programs to compare"),
        Binding("g", "recordings", "Real GPU", id="recordings", tooltip="Show a real GPU's recording too"),
    ]

    def __init__(self, lab: Lab, session: Session, tab: str = "") -> None:
        self._lab, self._session, self._state = lab, session, session.lab_states[lab]
        makers: dict[str, Callable[[], Page]] = {
            "Read": partial(lesson.LessonPage, partial(lesson.before_running, lab)),
            "Run": partial(RunPage, self._prediction_result),
            "Step": StepPage,
            "Diff": partial(DiffPage, self._programs),
            "Explain": partial(lesson.LessonPage, partial(lesson.after_running, lab)),
        }
        self._exercise = session.exercise_in(lab)
        if self._exercise:
            makers["Exercise"] = partial(ExercisePage, self._exercise, session)
        if playable := _playable(lab):
            games = {name: Game.of_variant(playable.variant(name)) for name in ("broken", "fixed")}
            makers["Play"] = partial(PlayPage, games)
        tab = "Read" if tab in _SPOILERS and session.must_predict(lab) else tab
        super().__init__(makers, self._state.comparison or Comparison(), tab)
        self._live_runs = LiveRuns(self._variants)

    def remark_on(self, tab: str) -> str:
        lab, chosen = self._lab, self._session.language
        if (
            tab == "Exercise"
            and self._exercise
            and self._exercise is not (lab.exercise or lab.original.exercise)
        ):
            return f"Your assignment wants this exercise in {LANGUAGES[self._exercise.lab.language].title}."
        if lab.language != chosen:
            return _other_language(lab, lab.id, chosen)
        if tab == "Exercise" and not lab.exercise:
            return _other_language(lab.original, "The exercise", chosen)
        if tab == "Play" and _playable(lab) is not lab:
            return _other_language(lab.original, "The game", chosen)
        return ""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "cancel":
            return self._live_runs.begun
        if action == "recordings":
            simulated = any(run.trace.backend == "sim" for run in self.comparison.finished)
            return simulated and self.tab == "Run" and self._state.comparison is not None
        return action not in ("run", "variants") or not (
            self._live_runs.begun or self.tab in ("Exercise", "Play")
        )

    async def action_open_tab(self, number: int) -> None:
        if self._session.must_predict(self._lab) and self.tab_numbered(number) in _SPOILERS:
            self._open_tab_after_predicting(number)
        else:
            await super().action_open_tab(number)

    @work(group="asking", exclusive=True)
    async def _open_tab_after_predicting(self, number: int) -> None:
        if await self._predicted():
            await super().action_open_tab(number)

    @work(group="asking", exclusive=True)
    async def action_run(self) -> None:
        if await self._predicted():
            await self._begin()

    @work(group="asking", exclusive=True)
    async def action_variants(self) -> None:
        if not await self._predicted():
            return
        summaries = {name: f"`{name}`  {each.declared.summary}" for name, each in self._lab.variants.items()}
        chosen = []
        for place, current in zip(("upper", "lower"), self._state.variants, strict=True):
            picker = Picker("Variants", f"Which program takes the {place} place?", summaries, current)
            if (name := await self.app.push_screen_wait(picker)) is None:
                return
            chosen.append(name)
        self._state.variants = tuple(chosen)
        self._prepare_runs()
        await self._begin()

    def action_cancel(self) -> None:
        self._prepare_runs()

    @work(group="recordings", exclusive=True)
    async def action_recordings(self) -> None:
        own, replay = self._state.comparison, self._session.runner("replay")
        assert own
        if self.comparison is own:
            self.show(await asyncio.to_thread(with_recordings, own, self._variants, replay))
        else:
            self.show(own)

    @on(events.Mount)
    @on(BackendChanged)
    def _prepare_runs(self) -> None:
        """Drops the workers that there are, and whatever they were running, for fresh ones."""
        self._live_runs = LiveRuns(self._variants)
        self._follow(self._live_runs)
        if self.comparison.in_progress:
            cancelled = partial(dataclasses.replace, failure="cancelled. Press r to run it again.")
            runs = (run if isinstance(run, FinishedRun) else cancelled(run) for run in self.comparison.runs)
            self.show(Comparison(tuple(runs), self.comparison.axis))
        self.refresh_bindings()

    async def _begin(self) -> None:
        self.workers.cancel_group(self, "recordings")
        self._state.comparison = None
        self._live_runs.begin()
        await self.open_tab("Run")

    @work(group="live_runs", exclusive=True)
    async def _follow(self, live_runs: LiveRuns) -> None:
        runner = await asyncio.to_thread(self._session.runner, self._session.choice_for(self._lab.language))
        async with contextlib.aclosing(live_runs.frames(runner)) as frames:
            async for comparison in frames:
                self.show(comparison)
        self._state.comparison = self.comparison
        self.post_message(ProgressChanged())
        self._prepare_runs()

    async def _predicted(self) -> bool:
        """Asks if need be. False if the student went back without an answer."""
        if self._session.must_predict(self._lab):
            if (answer := await self.app.push_screen_wait(PredictionScreen(self._lab))) is None:
                return False
            if answer == SKIPPED:
                self._session.skipped.add(self._lab.id)
            else:
                with errors_shown(self):
                    await asyncio.to_thread(self._session.record_answer, self._lab, answer)
                self.post_message(ProgressChanged())
        return True

    def _prediction_result(self) -> RenderableType | None:
        question, answer = self._lab.manifest.prediction, self._session.answer_in(self._lab)
        if question and answer and any(run.name == "broken" for run in self.comparison.finished):
            return prediction_text(question, answer)
        return None

    def _programs(self) -> list[Program]:
        return [Program(each.name, each.sources(), each.declared.environment) for each in self._variants]

    @property
    def _variants(self) -> list[Variant]:
        return [self._lab.variant(name) for name in self._state.variants]


class TaskView(Pages):
    """A mystery or a capstone, which has no programs to compare."""

    def __init__(self, lab: Lab, session: Session, tab: str = "") -> None:
        self._lab, self._session = lab, session
        makers: dict[str, Callable[[], Page]] = {
            "Read": partial(lesson.LessonPage, partial(lesson.task, lab)),
            "Exercise": partial(ExercisePage, lab.require_exercise(), session),
        }
        super().__init__(makers, Comparison(), tab)

    def remark_on(self, tab: str) -> str:
        lab, chosen = self._lab, self._session.language
        return "" if lab.language == chosen else _other_language(lab, lab.id, chosen)


def _playable(lab: Lab) -> Lab | None:
    """In this language, or else in its own. Games take the simulator, which doesn't run PyTorch."""
    return next(
        (each for each in (lab, lab.original) if each.manifest.play and each.language != "torch"), None
    )


def _other_language(shown: Lab, subject: str, chosen: LanguageName) -> str:
    return (
        f"{subject} has no {LANGUAGES[chosen].title} version, so this is {LANGUAGES[shown.language].title}."
    )
