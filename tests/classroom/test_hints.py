import dataclasses
import io

import pytest
from msgspec.structs import replace
from mysteries import BUGS, mended
from rich.console import Console

from cudalab.catalog import all_labs, find_lab
from cudalab.catalog.lab import Lab
from cudalab.classroom.check import check_file
from cudalab.classroom.hints import feedback_on, reveal_hint
from cudalab.classroom.workspace import Workspace
from cudalab.diagnose.registry import RULES
from cudalab.report.check import check_line, feedback_report
from cudalab.report.export import to_html_fragment
from cudalab.report.text import script_report
from cudalab.runner.labs import LabRunner
from cudalab.runner.result import reason_from

EXERCISE = find_lab("8").exercise
MYSTERY = Lab(EXERCISE.lab.folder, replace(EXERCISE.lab.manifest, kind="mystery")).exercise


@pytest.fixture
def workspace(tmp_path):
    workspace = Workspace(tmp_path)
    workspace.reset(EXERCISE)
    return workspace


@pytest.fixture(scope="module")
def failed():
    return check_file(EXERCISE, EXERCISE.starter, LabRunner("sim"))


def shown(renderable):
    page = io.StringIO()
    Console(file=page, width=80, color_system=None).print(renderable)
    return " ".join(page.getvalue().split())


def after_hints(count, exercise, result, workspace):
    return [reveal_hint(exercise, result, workspace) for _ in range(count)][-1]


def kinds(feedback):
    return [hint.kind for hint in feedback.hints]


def with_findings(result, *findings, **changes):
    return dataclasses.replace(
        result, findings=findings, surprises=tuple(map(reason_from, findings)), **changes
    )


def moved(finding, lines=0, text=""):
    def edited(site):
        return site and replace(site, line=site.line + lines, text=site.text + text)

    steps = tuple(replace(step, site=edited(step.site)) for step in finding.steps)
    return replace(finding, site=edited(finding.site), steps=steps)


def test_the_finding_and_then_its_fix_come_before_the_last_authored_hint(failed, workspace):
    (finding,) = failed.findings
    steps = [feedback_on(EXERCISE, failed, workspace)]
    steps += [reveal_hint(EXERCISE, failed, workspace) for _ in range(6)]
    assert kinds(steps[-1]) == ["authored", "authored", "finding", "fix", "authored"]
    assert [(len(each.hints), each.total) for each in steps] == [(n, 5) for n in (0, 1, 2, 3, 4, 5, 5)]
    fixes = [[each.fix for each in step.result.findings] for step in steps[:5]]
    assert fixes == [[], [], [], [""], [finding.fix]]
    assert all(step.result.surprises == (failed.reason,) for step in steps)
    for page in (shown(script_report(steps[3].result)), to_html_fragment([steps[3].result])):
        assert finding.rule in page and "fix:" not in page and "See lab" not in page


def test_in_a_lab_the_hint_follows_the_present_file(failed, workspace):
    after_hints(4, EXERCISE, failed, workspace)
    other = replace(moved(failed.findings[0], 3, "[0]"), rule="stream-race")
    assert feedback_on(EXERCISE, with_findings(failed, other), workspace).result.findings == (other,)


def test_a_mystery_gives_away_one_finding_at_a_time(failed, workspace):
    first, second = failed.findings[0], moved(failed.findings[0], 3, "[0]")
    feedback = after_hints(9, MYSTERY, with_findings(failed, first, second), workspace)
    assert (kinds(feedback)[2:], feedback.total) == (["authored", "finding", "fix"], 5)
    assert feedback.result.findings == (first,)
    shifted = moved(first, 10)
    assert feedback_on(MYSTERY, with_findings(failed, shifted), workspace).result.findings == (shifted,)

    mended = with_findings(failed, second)
    feedback = feedback_on(MYSTERY, mended, workspace)
    assert (kinds(feedback), feedback.total, feedback.result.findings) == (["authored"] * 3, 5, ())
    assert [each.fix for each in reveal_hint(MYSTERY, mended, workspace).result.findings] == [""]


@pytest.mark.parametrize(
    "changes, symptom",
    [
        ({}, "nothing guarantees it"),
        ({"severity": "warning"}, "nothing guarantees it"),
        ({"severity": "warning", "rule": "idle-gpu", "racing": ()}, "still shows a mistake"),
    ],
)
def test_right_values_with_a_finding_are_never_shown_as_clean(failed, changes, symptom):
    finding = replace(failed.findings[0], **changes)
    lucky = with_findings(failed, finding, outcome="ok", reason="the values are right")
    result = feedback_on(EXERCISE, lucky, None).result
    assert not result.passed and symptom in result.surprises[0]
    page = shown(script_report(result))
    assert "No findings" not in page and finding.rule not in page
    assert ("BUG" in page) == (finding.severity == "error")


def test_a_pass_withholds_nothing(failed):
    passed = dataclasses.replace(failed, surprises=())
    assert feedback_on(EXERCISE, passed, None).result is passed


def test_a_capstone_that_passes_shows_its_score(failed):
    capstone = Lab(EXERCISE.lab.folder, replace(EXERCISE.lab.manifest, kind="capstone")).exercise
    passed = with_findings(failed, exercise=capstone, outcome="ok", reason="it scores 98%")
    assert shown(check_line(passed)).endswith("it scores 98%")
    assert shown(feedback_report(feedback_on(capstone, passed, None), None)).endswith("- it scores 98%")


def test_hints_revealed_by_an_earlier_release_stay_revealed(failed, workspace):
    progress = '{"format": 1, "exercises": {"lab8": {"hints": 3}}}'
    (workspace.folder / ".cudalab/progress.json").write_text(progress)
    feedback = feedback_on(EXERCISE, failed, workspace)
    assert tuple(hint.text for hint in feedback.hints) == EXERCISE.declared.hints
    assert kinds(reveal_hint(EXERCISE, failed, workspace)) == ["authored", "authored", "finding", "authored"]


def test_the_timeline_marks_an_empty_wait_only_once_that_is_revealed(workspace):
    exercise = find_lab("3").exercise
    result = check_file(exercise, exercise.starter, LabRunner("sim"))
    first = shown(script_report(feedback_on(exercise, result, workspace).result))
    assert "wait for finished[0]" in first
    assert [words for words in ("Ø", "unrecorded", "not recorded", "for nothing") if words in first] == []
    assert "Ø" in shown(script_report(after_hints(3, exercise, result, workspace).result))


@pytest.mark.slow
@pytest.mark.parametrize(
    "lab", [lab for lab in all_labs() if lab.language == "pycuda"], ids=lambda lab: lab.id
)
def test_no_first_check_names_a_rule_or_a_lab_to_read(lab, workspace):
    result = check_file(lab.exercise, lab.exercise.starter, LabRunner("sim"))
    feedback = feedback_on(lab.exercise, result, workspace)
    page = shown(feedback_report(feedback, "Ask for")) + shown(check_line(feedback.result))
    assert "not yet" in page and feedback.result.surprises
    spoilers = [*RULES, "See lab", "No findings", *(finding.message for finding in result.findings)]
    assert [each for each in spoilers if each in page.replace(lab.name, "")] == []


@pytest.mark.slow
@pytest.mark.parametrize("lab", BUGS)
def test_each_bug_of_a_real_mystery_takes_a_hint_of_its_own(lab, workspace):
    exercise, path = find_lab(lab).exercise, workspace.folder / "attempt.py"
    for count, bug in enumerate(BUGS[lab]):
        path.write_text(mended(lab, BUGS[lab][:count]))
        result = check_file(exercise, path, LabRunner("sim"))
        assert feedback_on(exercise, result, workspace).result.findings == ()
        shown_then = after_hints(9, exercise, result, workspace).result.findings
        assert {finding.rule for finding in shown_then} == {bug.finding.partition("/")[0]}
