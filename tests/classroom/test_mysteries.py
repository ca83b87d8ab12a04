"""Each mystery gives up its bugs one at a time, and needs every one of them mended."""

import functools
import itertools
import re

import pytest
from mysteries import BUGS, mended

from cudalab.catalog import all_labs, find_lab
from cudalab.classroom.check import check_file
from cudalab.runner.labs import LabRunner

every_mystery = pytest.mark.parametrize("lab", BUGS)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    @functools.cache
    def check(backend, lab, *fixed):
        (path := tmp_path_factory.mktemp(lab) / "attempt.py").write_text(mended(lab, fixed))
        return check_file(find_lab(lab).exercise, path, LabRunner(backend))

    return check


def subjects(result):
    return {subject for each in result.findings for subject in (each.rule, f"{each.rule}/{each.topic}")}


@pytest.mark.sampled(one_in=6)
@every_mystery
def test_mending_one_bug_uncovers_the_next(lab, backend, check):
    bugs, seen = BUGS[lab], set()
    for count, bug in enumerate(bugs):
        result = check(backend, lab, *bugs[:count])
        assert (result.passed, result.outcome) == (False, bug.outcome), bug.lab
        assert bug.finding in subjects(result) - seen
        assert not subjects(result) & {each.finding for each in bugs[:count]}
        seen |= subjects(result)


@pytest.mark.slow
@every_mystery
def test_the_solution_passes_with_no_finding(lab, backend, check):
    result = check(backend, lab, *BUGS[lab])
    assert (result.surprises, result.findings) == ((), ())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lab", "bug"),
    [pytest.param(lab, bug, id=f"{lab}-{bug.lab}") for lab, bugs in BUGS.items() for bug in bugs],
)
def test_the_solution_fails_with_any_one_bug_put_back(lab, bug, check):
    result = check("sim", lab, *(each for each in BUGS[lab] if each != bug))
    assert (result.passed, result.outcome) == (False, bug.outcome)
    assert bug.finding in subjects(result)


@every_mystery
def test_the_solution_is_the_starter_with_its_bugs_mended(lab):
    exercise, first = find_lab(lab).exercise, BUGS[lab][0]
    assert exercise.solution.read_text() == mended(lab, BUGS[lab])
    assert exercise.declared.outcome == first.outcome
    assert exercise.declared.findings == (first.finding.partition("/")[0],)


@every_mystery
def test_it_is_of_a_real_program_s_length(lab):
    exercise = find_lab(lab).exercise
    for program in (exercise.starter, exercise.solution):
        lines = program.read_text().splitlines()
        assert 80 <= len(lines) <= 150
        assert max(map(len, lines)) <= 100


@every_mystery
def test_only_the_last_hint_names_its_labs(lab):
    mystery, labs = find_lab(lab), [bug.lab for bug in BUGS[lab]]
    *early, last = mystery.exercise.declared.hints
    assert re.findall(r"lab\d+", last) == labs
    assert len(set(labs)) == len(labs) in (2, 3)
    programs = (mystery.exercise.starter, mystery.exercise.checker)
    public = [mystery.lesson, *early, *(path.read_text() for path in programs)]
    assert set(re.findall(r"lab\d+", " ".join(public))) == {lab}
    assert not mystery.manifest.teaches


def test_every_mystery_is_here_and_they_cover_most_of_the_first_labs():
    assert list(BUGS) == [lab.id for lab in all_labs() if lab.manifest.kind == "mystery"]
    bugs = list(itertools.chain(*BUGS.values()))
    assert all(bug.finding in find_lab(bug.lab).manifest.teaches for bug in bugs)
    assert {f"lab{number}" for number in range(1, 19)} - {bug.lab for bug in bugs} == {"lab6", "lab16"}
