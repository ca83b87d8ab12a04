from msgspec.structs import replace
from report_samples import Sketch, handover, hoisted_poll, result_of, stuck_flag, wait_cycle


async def test_stepping_shows_the_copy_stuck_behind_the_kernel(saved):
    async with saved(result_of(stuck_flag())) as user:
        await user.press("2", "end", "left", "left")
        await user.sees("queued behind count")
        await user.until(lambda: user.find("StepPage SourceView").marked == 3)
        assert "blocked" not in user.screen
        await user.press("right")
        await user.sees("blocked: waits for upload on work")
        await user.press("home", "left")
        assert user.find("StepPage").index == 0
        assert "queued behind" not in user.screen


async def test_enter_steps_from_the_selected_span_and_o_goes_to_the_other_run(saved):
    async with saved(result_of(handover(recorded=False)), result_of(handover(recorded=True))) as user:
        await user.press("down", "down", "down", "enter")
        await user.sees("finds no record of the event")
        await user.press("o", "right", "right", "right")
        await user.sees("holds the stream until record of")


async def test_a_wait_that_the_host_did_not_ask_for_is_explained_by_its_finding(saved):
    trace = stuck_flag()
    trace.calls[-1].action, trace.calls[-1].function = "other", ""
    async with saved(result_of(trace, wait_cycle(trace))) as user:
        await user.press("2", "end")
        await user.sees("blocked: waits for work")


async def test_a_run_with_no_calls_can_be_opened(saved):
    async with saved(result_of(Sketch().end(0))) as user:
        await user.press("down", "z", "w", "enter", "2", "right")
        await user.sees("These runs made no calls.")


async def test_the_diff_has_the_cuda_and_both_compiled_loops(saved):
    before, after = stuck_flag(program="a.py"), stuck_flag(program="b.py")
    for trace in (before, after):
        hoisted_poll(trace)
    kernel, source = after.kernels[0], after.sources["poll.cu"]
    kernel.loops = (replace(kernel.loops[0], kind="poll", load="volatile"),)
    source.text = source.text.replace("int *", "volatile int *")
    async with saved(result_of(before), result_of(after), size=(200, 50)) as user:
        await user.press("3")
        await user.sees("a.py and b.py: no difference")
        lines = user.screen.splitlines()
        assert any("count(int *flag)" in line and "count(volatile int *flag)" in line for line in lines)
        assert "volatile" in user.words_in(reverse=True)
        assert any(line.count("the load") == 2 and "outside the loop" in line for line in lines)
