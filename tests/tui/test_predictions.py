import pytest

from cudalab.catalog import find_lab
from cudalab.classroom.predictions import Predictions


@pytest.mark.slow
async def test_the_question_leaves_the_end_of_the_program_in_sight_and_scrolls_to_the_rest(course):
    lab = find_lab("lab4")
    lines = lab.variant("broken").program.read_text().splitlines()
    async with course("replay") as user:
        await user.opens("lab4")
        await user.press("r")
        await user.sees(lines[-1][:30])
        assert all(choice[:60] in user.screen for choice in lab.manifest.prediction.choices)
        await user.press("pageup", "pageup")
        await user.sees("import numpy")


@pytest.mark.slow
async def test_a_missed_prediction_is_kept_and_comes_back_until_it_is_right(course, toy):
    async with course("replay") as user:
        await user.opens("lab901")
        await user.press("5")
        await user.predicts("1")
        await user.sees("SPOILER")
    async with course("replay") as user:
        assert not user.app.session.must_predict(toy)
        await user.sees("Review  1 missed")
        await user.opens("review")
        await user.press("enter")
        await user.predicts("1")
        await user.sees("A download is only queued.")
        await user.press("enter")
        await user.predicts("2")
        await user.sees("Nothing to review")
        assert "✓ You predicted it" in user.screen
        await user.press("l")
        await user.until(lambda: "Primer" in user.screen and "1 missed" not in user.screen)
    assert Predictions().choice_in(toy) == 2


@pytest.mark.slow
async def test_an_answer_that_cannot_be_stored_is_reported_and_still_counts(course, toy, state):
    state.mkdir(parents=True, exist_ok=True)
    (state / "predictions.json").write_text("{")
    async with course("replay") as user:
        await user.sees("Can't read")
        user.app.clear_notifications()
        await user.opens("lab901")
        await user.press("5")
        await user.predicts("2")
        await user.until(lambda: user.lab.tab == "Explain")
        assert user.app.session.answer_in(toy) == 2
    assert (state / "predictions.json").read_text() == "{"
