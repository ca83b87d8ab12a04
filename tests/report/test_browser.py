"""The HTML report and the grading pages in headless Chromium, with a mouse, touch and keys alone."""

import dataclasses
import re
import shutil
from pathlib import Path

import pytest
from browsing import (
    KEEP_CANVAS_TEXT,
    SCREENS,
    Label,
    collisions,
    is_in_view,
    label,
    labels,
    layout_faults,
    line_in_view,
    next_frames,
    ruler,
    tab_to,
    touch,
)
from classes import grade, solution, starter, write_tree
from report_samples import (
    MS,
    US,
    Sketch,
    handover,
    hoisted_poll,
    hostile_result,
    many_kernels,
    replayed,
    result_of,
    stuck_flag,
    wait_cycle,
)

from cudalab.catalog import all_labs
from cudalab.model.trace import Site, Source
from cudalab.report.export import to_html, to_html_fragment, to_svg
from cudalab.report.timeline import lay_out

playwright = pytest.importorskip("playwright.sync_api", reason="needs the playwright package")
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on the PATH")

QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# Each of these shows lab2's hang first. The grading pages need a class to be graded.
REPORTS = ["single", "comparison", pytest.param("student", marks=pytest.mark.slow)]
PAGES = [*REPORTS, pytest.param("summary", marks=pytest.mark.slow)]


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.fixture(scope="module")
def grades(tmp_path_factory):
    files = {
        "stuck_1_11_a.py": starter("lab2"),
        "stuck_1_12_b.py": starter("lab3"),
        f"{'long' * 12}_LATE_2_21_a.py": solution("lab2"),
        "stuck_1_13_scratch.py": b"print(1)\n",
        "typo_3_31_a.py": starter("lab3") + b"def f(:\n",
        "lacks_4_41_a.py": starter("lab3") + b"import pycuda.gl\npycuda.gl.init()\n",
    }
    folder = tmp_path_factory.mktemp("class")
    grade(write_tree(folder / "download", files), folder / "grades", "--labs", "lab2,lab3")
    return folder / "grades"


@pytest.fixture(scope="module")
def tabs(browser):
    """One tab for each set of options, since opening one costs more than most tests do."""
    opened, trouble = {}, []

    def tab(screen, **options):
        key = screen, *options.items()
        if key not in opened:
            page = opened[key] = browser.new_page(**SCREENS[screen], **options)
            page.add_init_script(KEEP_CANVAS_TEXT)
            page.on("pageerror", trouble.append)
            page.on("console", lambda message: trouble.append(message.text))
            page.on("request", lambda asked: asked.is_navigation_request() or trouble.append(asked.url))
        return opened[key]

    return tab, trouble


@pytest.fixture
def show(tabs, tmp_path, request):
    """Opens results, a document, a file or one of PAGES. Fails the test if it raises or fetches anything."""
    tab, trouble = tabs
    trouble.clear()
    pages = {
        "single": lambda: replayed("lab2", "broken"),
        "comparison": lambda: replayed("lab2", "broken", "fixed"),
        "student": lambda: request.getfixturevalue("grades") / "students/stuck-1.html",
        "summary": lambda: request.getfixturevalue("grades") / "index.html",
    }

    def open_page(what, screen="desktop", **options):
        path = what = pages[what]() if isinstance(what, str) and what in pages else what
        if not isinstance(what, Path):
            path = tmp_path / f"{len(list(tmp_path.iterdir()))}.html"
            path.write_text(what if isinstance(what, str) else to_html(what), encoding="utf-8")
        page = tab(screen, **options)
        page.mouse.move(0, 0)
        if page.url.startswith(path.as_uri()):
            page.goto("about:blank")
        page.goto(path.as_uri())
        return page

    yield open_page
    assert trouble == []


def first_canvas(page):
    return page.locator("canvas").first


def pixels(page):
    return page.evaluate("[...document.querySelectorAll('canvas')].map(canvas => canvas.toDataURL())")


def tooltip_at(page, position):
    first_canvas(page).hover(position=position)
    return page.inner_text("#tooltip") if page.is_visible("#tooltip") else ""


def selection(page):
    return page.locator(".selection table").first


def press(locator, screen, **options):
    (locator.tap if screen == "phone" else locator.click)(**options)


def number_in(link):
    return int(re.search(r"\d+$", link.inner_text())[0])


# From a finding to its line


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("screen", ["desktop", "phone"])
@pytest.mark.parametrize("name", REPORTS)
def test_a_finding_and_each_place_in_it_bring_the_line_into_view(show, name, screen):
    page = show(name, screen)
    finding = page.locator(".finding").first
    links = finding.locator("a").all()
    press(finding.locator(".rule"), screen)
    assert line_in_view(page)[0] == number_in(links[0]) and "_async" in line_in_view(page)[1]
    assert len(links) >= 4
    for link in links:
        press(link, screen)
        assert line_in_view(page)[0] == number_in(link)


def test_a_link_opens_another_file_and_finds_a_kernel_inside_python(show):
    trace = stuck_flag()
    trace.sources["util.py"] = Source(text="pass\n" * 299 + "far_down()\n", language="python")
    trace.sites.append(Site("util.py", 300))
    inside = hoisted_poll(trace, within=Site("util.py", 100))
    told = wait_cycle(stuck_flag(), fix="move line 300 of util.py, and not kernel line 2 or line 99.")
    page = show([result_of(trace, inside, told)])
    page.click("text=util.py:101")
    assert line_in_view(page)[0] == 101
    page.click("summary:text('util.py')")
    (link,) = page.locator("p:has-text('move line') a").all()
    link.click()
    assert line_in_view(page) == (300, "far_down()")


def test_a_finding_lights_its_spans_and_lines_in_its_own_run(show):
    trace = stuck_flag()
    page = show([result_of(trace, wait_cycle(trace)), result_of(handover(recorded=True))])
    before = pixels(page)
    page.click(".finding .rule")
    page.mouse.move(0, 0)
    assert [was == now for was, now in zip(before, pixels(page), strict=True)] == [False, True]
    assert page.locator("li.lit").all_inner_texts() == ["count()", "upload()", "work.synchronize()"]
    page.keyboard.press("Escape")
    assert pixels(page) == before


@pytest.mark.parametrize("name", ["single", "comparison"])
def test_the_lines_that_the_fix_changes_have_a_sign(show, name):
    page = show(name)
    signed = page.locator("li").evaluate_all(
        "lines => lines.map(line => getComputedStyle(line, '::after').content + line.textContent)"
    )
    broken = ['"▸"', '"−"running.set_async(zero, stream=work)']
    fixed = ['"+"control = cuda.Stream()', '"+"running.set_async(zero, stream=control)']
    assert [line for line in signed if line[0] == '"'] == broken + (fixed if name == "comparison" else [])
    page.locator(".diff a").last.click()
    assert "running.set_async" in line_in_view(page)[1]


# Spans


@pytest.mark.parametrize("name", REPORTS)
def test_an_operation_that_never_started_has_a_tooltip_and_a_link(show, name):
    page = show(name)
    note, cut = (label(first_canvas(page), text) for text in ("never started", "cut"))
    mark = {"x": cut.left + 4, "y": note.middle["y"] - 22}
    for position in (note.middle, mark):
        assert "time\tnever started" in tooltip_at(page, position)
    first_canvas(page).click(position=mark)
    assert "_async" in line_in_view(page)[1]


def test_tooltips_tell_apart_calls_that_are_microseconds_apart(show):
    sketch = Sketch("s")
    sketch.call("work", "work", 0, 80 * MS, name="work")
    for number in range(4):
        sketch.queue("kernel", "step", 0, at=80_101 * US + 7 * US * number)
    page = show([result_of(sketch.end(80_130 * US))])
    first_canvas(page).focus()
    for key in ("Home", "ArrowRight", *"+" * 10):
        page.keyboard.press(key)
    shown = {tooltip_at(page, {"x": x, "y": 35}) for x in range(600, 1200, 40)}
    times = sorted(re.findall(r"at (80\S+) ms", " ".join(shown)))
    assert times == ["80.101", "80.108", "80.115", "80.122"]


def test_the_mouse_zooms_and_pans_all_runs_together(show):
    page = show([result_of(handover(recorded=False)), result_of(handover(recorded=True))])
    canvas, rulers = first_canvas(page), []
    for act in (
        canvas.hover,
        lambda: page.click("text=Zoom in"),
        lambda: canvas.drag_to(canvas, target_position={"x": 200, "y": 65}),
        lambda: (page.keyboard.down("Control"), page.mouse.wheel(0, -50), page.keyboard.up("Control")),
        lambda: page.click("text=Show all"),
    ):
        act()
        next_frames(page)
        (both,) = {tuple(ruler(each)) for each in page.locator("canvas").all()}
        rulers.append(both)
    assert len(set(rulers)) == 4 and rulers[-1] == rulers[0] and "#" not in page.url


def test_one_span_can_be_found_among_thousands(show):
    page = show([result_of(many_kernels(5000))])
    for key in "+" * 12:
        page.keyboard.press(key)
    position = label(first_canvas(page), "step").middle
    assert re.search(r"time\tat 2[45]\.\d\d1 ms, for 8 µs", tooltip_at(page, position))


# Touch


@pytest.mark.parametrize("name", REPORTS)
def test_two_fingers_zoom_the_timeline_and_one_pans_it(show, name):
    page = show(name, "phone")
    assert page.locator(".hint:visible").first.inner_text().startswith("Pinch")
    canvas = first_canvas(page)
    whole = ruler(canvas)
    touch(canvas, ((80, 50), (20, 50)), ((120, 50), (180, 50)))
    zoomed = ruler(canvas)
    assert whole[0][0] == "0" != zoomed[0][0] and page.evaluate("visualViewport.scale") == 1
    touch(canvas, ((150, 50), (130, 50)))
    text, left = zoomed[1]
    assert dict(ruler(canvas))[text] == left - 20
    touch(canvas, ((10, 50), (160, 50)), ((330, 50), (180, 50)))
    assert ruler(canvas) == whole and not page.locator(".selection:visible").count()


def test_a_swipe_over_a_timeline_scrolls_the_page(show):
    page = show("single", "phone")
    touch(first_canvas(page), ((100, 100), (100, 5)))
    page.wait_for_function("() => scrollY > 40")


@pytest.mark.parametrize("name", REPORTS)
def test_a_tap_shows_details_which_link_to_the_line(show, name):
    page = show(name, "phone")
    first_canvas(page).tap(position=label(first_canvas(page), "never started").middle)
    assert "never started" in selection(page).inner_text() and is_in_view(selection(page))
    page.locator("text=Previous").first.tap()
    assert selection(page).inner_text().startswith("kernel") and layout_faults(page) == []
    page.locator("text=Next").first.tap()
    selection(page).locator("a").tap()
    assert "_async" in line_in_view(page)[1]


# Keys alone


@pytest.mark.sampled(one_in=4)
@pytest.mark.parametrize("screen", ["desktop", "phone"])
@pytest.mark.parametrize("name", REPORTS)
def test_keys_lead_from_a_span_or_a_finding_to_its_line_and_back(show, name, screen):
    page = show(name, screen)
    tab_to(page, "canvas")
    assert page.locator(".hint:visible").first.inner_text().startswith("Arrows")
    for key in ("Home", "ArrowDown", "End"):
        page.keyboard.press(key)
    assert "never started" in selection(page).inner_text() and is_in_view(selection(page))
    page.keyboard.press("Enter")
    assert "_async" in line_in_view(page)[1]
    page.go_back()
    playwright.expect(first_canvas(page)).to_be_focused()
    assert is_in_view(selection(page))
    page.keyboard.press("Escape")
    assert not page.locator(".selection:visible").count()
    tab_to(page, ".steps a")
    number = number_in(page.locator(":focus"))
    page.keyboard.press("Enter")
    assert line_in_view(page)[0] == number


def test_keys_reach_every_span_however_the_view_is_zoomed(show):
    trace = handover(recorded=True)
    page = show([result_of(trace)])
    tab_to(page, "canvas")
    for key in ("Home", *"+" * 6):
        page.keyboard.press(key)
    for track in lay_out(trace).tracks:
        page.keyboard.press("Home")
        for item in track.items:
            assert selection(page).locator("td").first.inner_text() == item.label
            page.keyboard.press("ArrowRight")
        page.keyboard.press("ArrowDown")
    assert label(first_canvas(page), "multiply") and ruler(first_canvas(page))[0][0] != "0"


def test_keys_reach_each_line_that_queued_work_which_never_started(show):
    sketch = Sketch("s")
    names = ["a", "b", "c", "d", *["step"] * 1000]
    for at, name in enumerate(names):
        sketch.queue("kernel", name, 0, at=at * 10 * US)
    page, seen = show([result_of(sketch.cut())]), []
    first_canvas(page).focus()
    for key in ("Home", "ArrowDown", *["ArrowRight"] * 4):
        page.keyboard.press(key)
        seen.append(selection(page).locator("td").first.inner_text())
    assert seen[1:] == names[:5] and "1,000 times" in selection(page).inner_text()


@pytest.mark.slow
def test_each_timeline_on_a_students_page_zooms_by_itself(show):
    page = show("student")
    before = pixels(page)
    page.locator("canvas").last.focus()
    page.keyboard.press("+")
    assert [was == now for was, now in zip(before, pixels(page), strict=True)] == [True, False]


@pytest.mark.slow
def test_keys_lead_from_the_summary_to_the_mark_behind_a_mistake(show):
    page = show("summary", "phone")
    tab_to(page, "td a[href$='stuck-1.html#lab3']")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert is_in_view(page.locator("#lab3"))


# Layout


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("screen", SCREENS)
@pytest.mark.parametrize("name", PAGES)
def test_nothing_is_clipped_or_printed_over_and_no_backtick_shows(show, name, screen):
    page = show(name, screen)
    assert layout_faults(page) == []
    prose = page.locator("body :is(h2, p, td, li):not(.source *), .steps").all_inner_texts()
    assert [text for text in prose if "`" in text] == [] and page.locator("code").count()


@pytest.mark.slow
@pytest.mark.parametrize("lab", [lab for lab in all_labs() if lab.variants], ids=lambda lab: lab.id)
def test_every_labs_variants_fit_narrow_screens(show, lab):
    results = replayed(lab.id, *lab.variants)
    html = to_html(results)
    for screen in ("phone", "sliver"):
        page = show(html, screen)
        assert layout_faults(page) == []
        for key in "++":
            page.keyboard.press(key)
        assert layout_faults(page) == []
    assert "`" not in "".join(page.locator("h2, p, .steps").all_inner_texts())
    boxes = (
        show(to_svg(results))
        .locator("text")
        .evaluate_all("""texts => texts.map(text => {
      const { left, right, top, bottom } = text.getBoundingClientRect();
      return [text.textContent, left, top + 2, right, bottom - 2];
    })""")
    )
    assert collisions([Label(*box) for box in boxes]) == []


@pytest.mark.slow
def test_a_window_of_any_width_is_drawn_afresh(browser, tmp_path):
    (path := tmp_path / "report.html").write_text(to_html(replayed("lab2", "broken")), encoding="utf-8")
    with browser.new_page() as page:
        page.add_init_script(KEEP_CANVAS_TEXT)
        page.goto(path.as_uri())
        for width in (20, 60, 154, 210, 560, 900):
            page.set_viewport_size({"width": width, "height": 600})
            next_frames(page)
            drawn = labels(first_canvas(page))
            assert collisions(drawn) == [] and all(each.right <= width for each in drawn)
        assert label(first_canvas(page), "never started").right > 800


@pytest.mark.parametrize("name", PAGES)
def test_text_stands_out_in_light_and_dark(show, name):
    page = show(name)
    for scheme, is_dark in (("dark", True), ("light", False)):
        page.emulate_media(color_scheme=scheme)
        paper, *inks = (
            sum(map(int, re.findall(r"\d+", colour)[:3])) / 3
            for colour in page.locator("body :not(svg, svg *)").evaluate_all("""all => [
              getComputedStyle(document.body).backgroundColor,
              ...all.map(each => getComputedStyle(each).color),
            ]""")
        )
        assert (paper < 128) == is_dark and min(abs(ink - paper) for ink in inks) > 90


@pytest.mark.sampled(one_in=2)
@pytest.mark.parametrize("name", REPORTS)
def test_without_scripts_a_phone_gets_a_readable_picture_and_links(show, name):
    page = show(name, "phone", java_script_enabled=False)
    assert page.locator("svg text:text('never started')").first.bounding_box()["height"] >= 12
    assert not page.locator("button:visible").count()
    page.locator("svg a:has(title:text('never started'))").first.press("Enter")
    assert "_async" in line_in_view(page)[1]


def test_a_stored_scene_of_another_format_stays_a_picture(show):
    page = show(to_html(replayed("lab2", "broken")).replace('{"format":1,', '{"format":0,'))
    assert page.is_visible(".still svg") and not page.locator("canvas").count()
    page.locator(".steps a").last.click()
    assert "_async" in line_in_view(page)[1]


def test_a_notebooks_fragment_is_readable_on_a_phone(show):
    viewport = '<!doctype html><meta charset="utf-8"><meta name="viewport" content="width=device-width">'
    page = show(viewport + to_html_fragment(replayed("lab1", "broken", "fixed")), "phone")
    assert layout_faults(page) == []
    assert page.locator("svg text:text('cut')").last.bounding_box()["height"] >= 11


# Odd runs


def test_a_syntax_error_has_a_link_and_no_timeline(show):
    site = Site("demo.py", 2, "def f(:")
    trace = Sketch().end(0, "exception", message="SyntaxError: invalid syntax", site=site)
    trace.sources["demo.py"] = Source(text="import numpy\ndef f(:\n", language="python")
    failed = dataclasses.replace(result_of(trace), outcome="error", reason=trace.ending.message)
    page = show([failed])
    check_syntax_error(page)
    # Beside a run that has a timeline, that one is the only one.
    assert show([failed, result_of(stuck_flag())]).locator("canvas").count() == 1


@pytest.mark.slow
def test_a_students_syntax_error_has_a_link_and_no_timeline(show, grades):
    check_syntax_error(show(grades / "students/typo-3.html", "phone"))


def check_syntax_error(page):
    text = page.inner_text("body")
    assert "ERROR: SyntaxError" in text and "there is no timeline" in text
    assert not re.search("0 ns|No findings|passed:", text) and not page.locator("canvas, svg, button").count()
    page.click("p:has-text('raised at') a")
    assert line_in_view(page)[1] == "def f(:"


@pytest.mark.parametrize("screen", ["desktop", "sliver"])
def test_a_users_text_stays_text(show, screen):
    page = show([hostile_result()], screen)
    assert "</script><img src=x" in tooltip_at(page, {"x": 160 if screen == "desktop" else 60, "y": 45})
    first_canvas(page).press("Home")
    assert "</script><img src=x" in selection(page).inner_text()
    assert page.locator("img").count() == 0 and layout_faults(page) == []
