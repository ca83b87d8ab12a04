import shutil

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from cudalab.catalog import find_lab
from cudalab.catalog.lab import Lab
from cudalab.catalog.manifest import Prediction
from cudalab.classroom.predictions import Predictions
from cudalab.classroom.workspace import Workspace
from cudalab.cli import main
from cudalab.report.predictions import answer_key_markdown, verdict_markdown

LAB = find_lab("3")
ASKED = LAB.manifest.prediction


@pytest.fixture
def cudalab(tmp_path, monkeypatch):
    """In a folder with no workspace. Its output comes back as one line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDALAB_LABS", "")

    def run(*arguments, typed="", code=0):
        done = CliRunner().invoke(main, list(map(str, arguments)), input=typed)
        assert done.exit_code == code, (done.output, done.exception)
        return " ".join(done.output.split())

    return run


def wrong(lab):
    return 2 if lab.manifest.prediction.answer == 1 else 1


def test_a_lesson_stops_at_its_question_until_that_is_answered(cudalab):
    before, whole = cudalab("show", 3), cudalab("show", 3, "--all")
    assert ASKED.question in before and "cudalab predict lab3" in before
    for spoiler in (ASKED.because, "What the timeline shows", "The fix"):
        assert spoiler not in before and spoiler in whole
    assert ASKED.because in cudalab("predict", 3, wrong(LAB))
    assert cudalab("show", 3) == whole


def test_only_the_chosen_wrong_answer_is_explained():
    asked = Prediction(question="?", choices=("a", "b", "c", "d"), answer=1, because="Since.")
    asked = replace(asked, why_not={"2": "Not b.", "3": "Not c."})
    said = [[why in verdict_markdown(asked, n) for why in ("Since.", "Not b.", "Not c.")] for n in (1, 2, 4)]
    assert said == [[True, False, False], [True, True, False], [True, False, False]]
    assert "Not b." in answer_key_markdown(asked) and "Not c." in answer_key_markdown(asked)


def test_a_review_brings_back_what_was_missed_until_it_is_right(cudalab):
    first, known = find_lab("7"), find_lab("8")
    for lab in (LAB, first):
        cudalab("predict", lab.name, typed=f"x\n9\n{wrong(lab)}\n")
    cudalab("predict", known.id, known.manifest.prediction.answer)
    assert Predictions().missed() == [first, LAB] and "2 questions" in cudalab("list")
    assert cudalab("review").endswith("Still to get right: lab7, lab3.")
    assert cudalab("review", typed=f"{wrong(first)}\n{ASKED.answer}\n").endswith("right: lab7.")
    assert cudalab("review", typed=f"{first.manifest.prediction.answer}\n").endswith("all right.")
    assert "Nothing to review" in cudalab("review")


@pytest.mark.parametrize("arguments", [(3, 0), (3, 9), (3, "b"), ("nope", 1), ("primer", 1)])
def test_a_bad_answer_is_refused_and_not_stored(cudalab, state, arguments):
    assert "Error" in cudalab("predict", *arguments, code=2) and not state.exists()


def test_a_port_shares_the_answer_unless_it_asks_its_own_question(cudalab, tmp_path):
    folder = shutil.copytree(LAB.folder, tmp_path / "labs/mine")
    text = (folder / "lab.toml").read_text().replace("number = 3", "number = 101")
    (folder / "lab.toml").write_text(text.replace(f'name = "{LAB.name}"', 'name = "mine"'))
    own = '[prediction]\nquestion = "Is it?"\nchoices = ["Yes", "No"]\nanswer = 2\nbecause = "So."'
    (folder / "cpp/port.toml").write_text(f"format = 1\n[variants.broken]\n[variants.fixed]\n{own}")
    cudalab("predict", 101, 1, "--lang", "cuda", "--labs-dir", folder.parent)
    assert Predictions().choice_in(find_lab("101")) is None
    assert Predictions().missed() == [find_lab("101", "cuda")]
    assert cudalab("review").endswith("right: lab101 --lang cuda.")

    Predictions().record(Lab(LAB.folder, replace(LAB.manifest, language="cuda"), LAB), 2)
    assert Predictions().choice_in(LAB) == 2


def test_an_answer_follows_its_words_when_the_lab_is_edited():
    def edited(**changes):
        return Lab(LAB.folder, replace(LAB.manifest, prediction=replace(ASKED, why_not={}, **changes)))

    Predictions().record(LAB, 1)
    assert Predictions().choice_in(edited(choices=ASKED.choices[::-1])) == len(ASKED.choices)
    assert Predictions().choice_in(edited(question="Something else?")) is None


@pytest.mark.parametrize("content", ["{", '{"format": 2, "answers": {}}'])
def test_unreadable_predictions_are_named_and_left_alone(cudalab, state, content):
    state.mkdir(parents=True)
    (path := state / "predictions.json").write_text(content)
    for command in (["show", 3], ["list"], ["predict", 3, 1]):
        assert "predictions.json" in cudalab(*command)
    assert "predictions.json" in cudalab("review", code=2) and path.read_text() == content


def test_next_follows_the_answers_and_then_the_exercises(cudalab, tmp_path):
    assert "> Next: lab7 " in cudalab("list")
    cudalab("predict", 7, 1)
    assert "> Next: lab8 " in cudalab("list")
    cudalab("init", ".")
    assert "> Next: lab7 " in cudalab("list")
    Workspace(tmp_path).record_check(find_lab("7").exercise, passed=True)
    listed = cudalab("list")
    assert "✓ lab7 " in listed and "> lab8 " in listed and "> Next: lab8 " in listed
    cudalab("init", "--lang", "cuda")
    assert "`cudalab show lab8 --lang cuda`" in cudalab("list")
