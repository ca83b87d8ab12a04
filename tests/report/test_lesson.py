import io
import re
import shutil

import pytest
from msgspec.structs import replace
from report_samples import shown
from rich.console import Console
from rich.text import Text

from cudalab.catalog import all_labs, find_lab
from cudalab.catalog.authoring import new_lab
from cudalab.catalog.course import course_order, course_sections
from cudalab.catalog.lab import Lab
from cudalab.errors import BadInput
from cudalab.report.labs import Standing, lab_list
from cudalab.report.lesson import lesson_markdown
from cudalab.report.markdown import markdown_page


@pytest.fixture
def with_lesson(tmp_path):
    original = find_lab("same-stream")
    folder = shutil.copytree(original.folder, tmp_path / "lab")

    def lab(lesson):
        (folder / "lesson.md").write_bytes(lesson.encode())
        return Lab(folder, original.manifest)

    return lab


def test_the_program_comes_with_its_kernel_files(with_lesson):
    text = lesson_markdown(with_lesson("\ufeff<!-- program -->\r\nAfter\r\n"))
    assert re.findall(r"`(\S+)`\n\n```(\w+)", text) == [
        ("broken.py", "python"),
        ("count_volatile.cu", "cuda"),
    ]
    assert text.endswith("```\nAfter\n")


@pytest.mark.parametrize(
    ("names", "before", "after"),
    [
        ("", "broken", "fixed"),
        ("two-bugs", "broken", "two_bugs"),
        ("fixed plain-flag", "fixed", "plain_flag"),
    ],
)
def test_diffs(with_lesson, names, before, after):
    assert lesson_markdown(with_lesson(f"<!-- diff {names} -->")).startswith(
        f"```diff\n--- {before}.py\n+++ {after}.py"
    )


@pytest.mark.parametrize("names", ["nonesuch", "broken fixed two-bugs"])
def test_a_bad_diff_is_the_authors_to_mend(with_lesson, names):
    with pytest.raises(BadInput, match="variant"):
        lesson_markdown(with_lesson(f"<!-- diff {names} -->"))


def test_the_prediction_keeps_its_answer(with_lesson):
    lab = with_lesson("<!-- prediction -->")
    text, prediction = lesson_markdown(lab), lab.manifest.prediction
    assert text.startswith(prediction.question) and f"(2) {prediction.choices[1]}" in text
    assert prediction.because not in text


def test_timelines_are_labelled_and_vanish_when_the_lab_has_changed(with_lesson):
    lab = with_lesson("<!-- timeline -->")
    text = lesson_markdown(lab)
    assert text.startswith("```text\n[recording of") and "never started: upload" in text
    lab.variant("fixed").program.write_text("pass\n")
    assert lesson_markdown(lab) == ""


def test_a_program_cannot_close_its_own_fence(with_lesson):
    lab = with_lesson("<!-- program -->")
    lab.variant("broken").program.write_text('"""\n```\n"""\n')
    assert '````python\n"""\n```\n"""\n````' in lesson_markdown(lab)


def test_a_pipe_keeps_links_and_code_marks():
    text = shown(markdown_page("Call `set` as [the guide](https://example.org/a) says.\x1b[2J"))
    assert text == "Call `set` as the guide (https://example.org/a) says.\\x1b[2J\n"


def test_every_lesson_is_filled_in():
    assert [lab.id for lab in all_labs() if "<!--" in lesson_markdown(lab)] == []


@pytest.mark.parametrize("color_system", [None, "standard"])
def test_code_is_neither_wrapped_nor_indented(color_system):
    code = f"def f():\n\n    return {' + '.join(['100'] * 30)}"
    console = Console(file=io.StringIO(), width=40, color_system=color_system)
    console.print(markdown_page(f"```python\n{code}\n```\n\n- In a list:\n\n      {'x ' * 40}y"), crop=False)
    text = Text.from_ansi(console.file.getvalue()).plain
    assert f"\n{code}\n" in f"\n{text}" and f"{'x ' * 40}y" in text


def test_the_list_is_in_the_courses_order_with_each_labs_languages():
    lines = shown(lab_list(all_labs(), Standing())).splitlines()
    rows = {row[0]: row[2] for row in map(str.split, lines) if row and re.fullmatch(r"lab\d+", row[0])}
    assert list(rows) == [lab.id for lab in course_order()]
    assert (lines[0], rows["lab3"], rows["lab6"]) == ("Core track", "PCT", "PC·")


def test_the_courses_order():
    def lab(number, chapter="A", **more):
        bundled = find_lab("3")
        return Lab(
            bundled.folder, replace(bundled.manifest, number=number, chapter=chapter, **{"core": None} | more)
        )

    labs = [lab(1, "C", kind="capstone"), lab(2, "M", kind="mystery"), lab(3), lab(4, "B"), lab(5)]
    labs += [lab(6, core=2), lab(7, "B", core=1)]
    sections = [
        (title, [each.manifest.number for each in members]) for title, members in course_sections(labs)
    ]
    assert sections == [("Core track", [7, 6]), ("A", [3, 5]), ("B", [4]), ("M", [2]), ("C", [1])]


def test_private_labs_come_last(tmp_path, monkeypatch):
    new_lab("mine", find_lab("6"), tmp_path, 101)
    monkeypatch.setenv("CUDALAB_LABS", str(tmp_path))
    assert course_order()[-1].id == "lab101"
