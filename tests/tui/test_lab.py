import dataclasses
from pathlib import Path

import pytest
from report_samples import handover, result_of

from cudalab.catalog import all_labs, find_lab
from cudalab.report.timeline import lay_out_runs
from cudalab.runner.labs import LabRunner
from cudalab.runner.saved import save_recording
from cudalab.tui.runs import Comparison, FinishedRun


async def test_predict_run_and_read_the_explanation(course):
    async with course() as user:
        await user.opens("lab901")
        await user.sees("A stale value.")
        assert not any("SPOILER" in each.source for each in user.lab.query("Markdown"))
        await user.press("r")
        await user.predicts("1")
        comparison = await user.gets_results()
        assert [(run.name, run.result.outcome) for run in comparison.runs] == [
            ("broken", "wrong"),
            ("fixed", "ok"),
        ]
        await user.sees("✗ You predicted: The new value. A download is only queued.")
        assert "The answer: The old value. Nothing waits" in user.screen
        assert user.screen.count("simulation") == 2
        await user.press("4")
        await user.sees("stream.synchronize()")
        await user.press("5")
        await user.sees("SPOILER")
        await user.press("l")
        await user.sees("◐ lab901")


async def test_the_answer_stays_hidden_until_the_question_is_answered_or_skipped(course):
    async with course("replay") as user:
        await user.opens("lab901")
        for spoiler in "45":
            await user.press(spoiler)
            await user.predicts("escape")
            assert user.lab.tab == "Read"
        await user.press("5")
        await user.predicts("s")
        await user.sees("SPOILER")
        assert user.app.session.answer_in(user.lab._lab) is None


@pytest.mark.slow
async def test_any_variant_takes_either_place_and_esc_cancels_its_run(course):
    async with course() as user:
        await user.opens("lab901")
        await user.press("v")
        await user.predicts("2")
        for place, choice in (("upper", "3"), ("lower", "2")):
            await user.sees(place)
            await user.press(choice)
        await user.until(Path("began").exists)
        for live in ("warm up", "watchdog", "s left", "ran to its end"):
            await user.sees(live)
        running = user.workers
        await user.press("escape")
        endless, fixed = (await user.gets_results()).runs
        assert "cancelled" in endless.failure
        assert fixed.result.outcome == "ok"
        await user.until(lambda: not running & user.workers)
        assert running


@pytest.mark.slow
async def test_workers_stand_by_and_are_dropped_with_their_backend_or_lab(course):
    async with course() as user:
        await user.opens("lab901")
        await user.until(lambda: len(user.workers) == 2)
        await user.press("b")
        await user.answers("4")
        await user.until(lambda: user.screen.splitlines()[0].endswith("recordings"))
        await user.until(lambda: not user.workers)
        await user.press("b")
        await user.answers("3")
        await user.until(lambda: len(user.workers) == 2)
        await user.opens("welcome")
        await user.until(lambda: not user.workers)


@pytest.mark.slow
async def test_a_recording_goes_beside_its_simulation_and_a_missing_one_is_explained(course, toy):
    save_recording(toy.variant("fixed"), handover(recorded=True))
    async with course(size=(200, 50)) as user:
        await user.opens("lab901")
        await user.press("r")
        await user.predicts("2")
        await user.sees("✓ You predicted it")
        await user.press("g")
        await user.sees("recording of Test GPU")
        names = [run.name for run in user.lab.comparison.runs]
        assert names == ["broken", "broken, recorded", "fixed", "fixed, recorded"]
        assert "NO RESULT: lab901 broken has no recording" in user.screen
        await user.press("g")
        await user.until(lambda: len(user.lab.comparison.runs) == 2)


async def test_a_lesson_that_cannot_be_read_is_reported(course, toy):
    (toy.folder / "lesson.md").unlink()
    async with course("replay") as user:
        await user.opens("lab901")
        await user.sees("Can't read")


@pytest.mark.parametrize("lab", [lab for lab in all_labs() if lab.variants], ids=lambda lab: lab.id)
def test_a_comparison_holds_what_the_command_draws(lab):
    results = [LabRunner("replay").run(lab.variant(name)) for name in ("broken", "fixed")]
    for comparison in Comparison.of_results(results), Comparison.of(list(map(FinishedRun.of, results))):
        for run, drawn in zip(comparison.runs, lay_out_runs(results), strict=True):
            assert [track.items for track in run.timeline.tracks] == [track.items for track in drawn.tracks]


@pytest.mark.slow
async def test_x_shows_a_schedule_that_makes_a_lucky_race_go_wrong(saved):
    lucky, fixed = (LabRunner("replay").run(find_lab("lab8").variant(name)) for name in ("sleep", "fixed"))
    async with saved(lucky) as user:
        await user.press("x")
        await user.sees("witness: WRONG")
        assert "usual schedule: BUG" in user.screen
        assert "simulation" in user.screen.splitlines()[0]
        await user.press("escape")
        await user.sees("Finding 1 of 1")
    async with saved(fixed) as user:
        await user.sees("No findings")
        assert "Witness" not in user.screen


async def test_a_verdict_that_is_too_long_for_its_line_is_wrapped(saved):
    result = dataclasses.replace(result_of(handover(recorded=True)), reason="so " * 30 + "(the goal is 88%)")
    async with saved(result) as user:
        await user.sees("(the goal is 88%)")


async def test_explain_draws_in_colour_at_full_width(course, toy):
    for name in ("broken", "fixed"):
        save_recording(toy.variant(name), handover(recorded=name == "fixed"))
    async with course("replay", size=(200, 60)) as user:
        user.app.session.skipped.add(toy.id)
        await user.opens("lab901")
        await user.press("5")
        await user.sees("recording of Test GPU")
        picture = user.find(".picture")
        strips = picture.render_lines(picture.size.region)
        assert max(len(strip.text.rstrip()) for strip in strips) > 140
        assert len({each.style.color for strip in strips for each in strip if each.text.strip()}) > 3
