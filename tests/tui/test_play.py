import pytest
from running import cudalab, write_program

from cudalab.runner.game import Game


@pytest.mark.slow
async def test_a_student_breaks_the_broken_program_takes_it_back_and_tries_the_fixed_one(course):
    async with course("replay") as user:
        user.app.session.skipped.add("lab8")
        await user.opens("lab8")
        await user.press("7")
        await user.sees("not written yet")
        assert "broken  simulation" in user.screen
        await user.press("f", "enter")
        await user.sees("host can't go: blocked: waits for download on stream")
        assert "result: [0, 0, 0, 0]" in user.screen
        await user.press("down", "enter", "enter")
        await user.sees("*data    10 11 12 13")
        await user.press("e")
        await user.sees("You broke it. The result is wrong")
        await user.press("i")
        await user.sees("host-race")
        await user.press("escape", "escape", "u")
        await user.sees("Who goes next? · 3 moves")
        await user.press("a")
        await user.sees("· 0 moves")
        assert "result: [" not in user.screen
        await user.press("o", "f", "down", "f", "e")
        await user.sees("Not broken. It ran to its end")
        playing = user.workers
        await user.opens("primer")
        await user.until(lambda: not playing & user.workers)


@pytest.mark.slow
async def test_a_script_with_no_assertion_is_broken_when_its_output_changes(play, tmp_path):
    body = """
        cuda.memset_d32(data, 7, 1); cuda.memcpy_dtoh_async(flag, data)
        time.sleep(0.1)
        print("[bold]", flag[0])
    """
    async with play(Game.of_script(str(write_program(tmp_path, body)))) as user:
        await user.sees("Who goes next?")
        await user.press("f", "e")
        await user.sees("You changed its output. With nothing held back, it prints “[bold] 7”")
        assert "[bold] 1" in user.screen
    await user.until(lambda: not user.workers)


@pytest.mark.slow
async def test_the_step_page_shows_the_values_of_a_simulated_run(course):
    async with course() as user:
        user.app.session.skipped.add("lab8")
        await user.opens("lab8")
        await user.press("r")
        await user.gets_results()
        await user.press("3", "end")
        await user.sees("result  10 11 12 13")


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["lab3"], "needs a terminal"),
        (["lab99"], "lab99"),
        (["nothing.py"], "nothing.py doesn't exist"),
        (["lab3", "--variant", "other"], "has no variant"),
    ],
)
def test_the_command_says_what_is_wrong(arguments, complaint):
    done = cudalab("play", *arguments)
    assert (done.returncode, complaint in done.stderr, "Traceback" in done.stderr) == (2, True, False)
