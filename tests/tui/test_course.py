import asyncio
import gc
import threading
from pathlib import Path

from textual.widget import Widget
from textual.worker import WorkerState

from cudalab.catalog import page
from cudalab.catalog.course import course_order
from cudalab.classroom.workspace import Workspace
from cudalab.tui.lesson import LessonPage


async def test_a_newcomer_is_led_to_the_primer_and_on_to_the_core_track(course):
    async with course("replay") as user:
        await user.sees("to begin with the primer")
        await user.press("n")
        await user.sees("First lab")
        assert user.app.screen.page == "primer"
        await user.press("n")
        await user.sees("1 Read")
        assert user.app.screen.page == course_order()[0].id


async def test_a_returning_student_sees_their_progress_and_goes_on_from_there(course):
    first, second = course_order()[:2]
    workspace = Workspace(Path.cwd())
    workspace.fill()
    workspace.record_check(first.exercise, passed=True)
    async with course("replay") as user:
        await user.sees(f"✓ {first.id}")
        assert any(f"▶ {second.id} " in line and "next" in line for line in user.screen.splitlines())
        await user.press("n")
        await user.until(lambda: user.app.screen.page == second.id)


async def test_the_list_is_in_the_courses_order_and_ends_with_the_closing_page(course):
    async with course("replay") as user:
        listed = [option.id for option in user.find("LabList").options if option.id]
        assert listed == ["welcome", "primer", "review", *(lab.id for lab in course_order()), "closing"]
        await user.opens(listed[-2])
        await user.press("n")
        await user.sees(page("closing").lstrip("# ")[:20])


async def test_damaged_progress_is_reported(course):
    Workspace(Path.cwd()).fill()
    Path(".cudalab/progress.json").write_text("{")
    async with course("replay") as user:
        await user.sees("Can't read")


async def test_the_palette_finds_a_lab_whose_title_stays_text(course):
    async with course("replay") as user:
        await user.press("ctrl+p", *"toys")
        await user.sees("lab901 toy · A [bold]toy[/] for the tests")
        await user.press("enter")
        await user.sees("A stale value.")
        assert "[bold]toy[/]" in user.screen.splitlines()[0]


async def test_a_narrow_screen_gives_the_lab_all_its_width_until_the_list_is_asked_for(course):
    async with course("replay") as user:
        await user.opens("lab901")
        assert not user.find("LabList").display
        await user.press("l")
        await user.until(lambda: user.find("LabList").display and user.find("LabList").has_focus)


async def test_r_runs_the_lab_that_is_chosen_in_the_list(course):
    async with course("replay") as user:
        await user.press("end", "up", "r")
        await user.sees("Skip the question")
        assert user.app.screen_stack[0].page == "lab901"


async def test_themes_and_the_list_of_keys(course):
    async with course("replay") as user:
        await user.press("t")
        assert not user.app.current_theme.dark
        await user.press("question_mark")
        await user.sees("Choose where programs run")


async def test_garbage_is_collected_again_after_the_first_paint(course):
    gc.disable()
    try:
        async with course("replay") as user:
            await user.until(gc.isenabled)
    finally:
        gc.enable()


async def test_a_lesson_that_is_ready_just_as_its_page_closes_is_dropped(course):
    ready, closed = threading.Event(), asyncio.Event()

    class SlowToClose(Widget):
        async def on_unmount(self):
            await closed.wait()

    async with course("replay") as user:
        page = LessonPage(lambda: ["# Late"] if ready.wait(30) else [])
        await user.pilot.app.screen.mount(page)
        await page.mount(SlowToClose())
        (worker,) = (each for each in page.workers if each.node is page)
        removal = page.remove()
        while len(page.children) > 1:
            await asyncio.sleep(0.01)
        ready.set()
        while not worker.is_finished:
            await asyncio.sleep(0.01)
        closed.set()
        await removal
        assert worker.state is WorkerState.CANCELLED
