import itertools
import os
import time
import unicodedata
import zipfile
from pathlib import Path

import pytest
from classes import check_cell, notebook_of, solution, solution_after, starter, write_tree, zip_of

from cudalab.classroom.assignment import assignment_of
from cudalab.classroom.grading.download import read_download
from cudalab.classroom.grading.grades import Student
from cudalab.classroom.grading.ledger import keys_for, new_keys
from cudalab.classroom.grading.work import find_work
from cudalab.errors import BadInput

THREE, FIVE = solution("lab3"), solution("lab5")
CANVAS = {
    "aone_101_9001_03_lab3_unrecorded_event.py": THREE,
    "aone_101_9002_Anything.PY": FIVE,
    "btwo_LATE_102_9003_work.zip": zip_of({"deep/er/x.py": THREE, "__MACOSX/deep/er/._x.py": THREE}),
    "cthree_103_text.html": b"<p>Sorry",
    "notes.txt": b"",
}
MOODLE = {
    "Zoë Ñ_7_assignsubmission_file_/a.py": THREE,
    "Zoë Ñ_7_assignsubmission_onlinetext_/onlinetext.html": b"",
    "B_Two_8_assignsubmission_file/inner/b.py": FIVE,
    "C Three_9_assignsubmission_file_c.py": THREE,
}
PLAIN = {"a/hw_1_2_final.py": THREE, "b.ZIP": zip_of({"x.zip": zip_of({"b.py": FIVE})}), "stray.py": THREE}


@pytest.fixture(params=["folder", "zip", "wrapped folder", "wrapped zip"])
def download(request, tmp_path):
    def read(files):
        if "wrapped" in request.param:
            files = {f"Course/Homework 2/{name}": content for name, content in files.items()}
            files["__MACOSX/Course/._Homework 2"] = b""
        if "folder" in request.param:
            return read_download(write_tree(tmp_path, files))
        return read_download(write_tree(tmp_path, {"all.zip": zip_of(files)}) / "all.zip")

    return read


def work_of(submission):
    return find_work(submission.uploads, assignment_of("3,5"))


def labs_in(work):
    return sorted(lab for lab, answer in work.answers.items() if answer.versions)


def origins_of(work, lab="lab3"):
    return [version.origin for version in work.answers[lab].versions]


def labs_by_student(download):
    return {each.student: labs_in(work_of(each)) for each in download.submissions}


def only_work(tmp_path, files):
    (submission,) = read_download(write_tree(tmp_path, files)).submissions
    return work_of(submission)


def test_canvas(download):
    read = download(CANVAS)
    assert labs_by_student(read) == {
        Student("aone", "101"): ["lab3", "lab5"],
        Student("btwo", "102", late=True): ["lab3"],
        Student("cthree", "103"): [],
    }
    assert read.unplaced == ["notes.txt"]
    assert work_of(read.submissions[1]).not_graded == []


def test_canvas_with_anonymous_grading(download):
    names = [
        "anon_aB3dE_1_x.py",
        "LATE_anon_Ab3de_2_hw_1_2_x.py",
        "LATE_anon_12345_3_x.py",
        "anon_LATE_7_4_x.py",
        "LATE_anon_4321_5_x.py",
    ]
    read = download({**dict.fromkeys(names, THREE), "anon_zzzzz_text.html": b""})
    assert labs_by_student(read) == {
        Student("anon", "aB3dE"): ["lab3"],
        Student("anon", "Ab3de", late=True): ["lab3"],
        Student("anon", "12345", late=True): ["lab3"],
        Student("anon", "7", late=True): ["lab3"],
        Student("anon", "4321", late=True): ["lab3"],
        Student("anon", "zzzzz"): [],
    }
    keys = list(new_keys([each.student for each in read.submissions], ()))
    assert len(set(map(str.casefold, keys))) == 6


def test_moodle_with_accents_as_a_mac_writes_them(download):
    read = download({unicodedata.normalize("NFD", name): content for name, content in MOODLE.items()})
    assert labs_by_student(read) == {
        Student("B_Two", "8"): ["lab5"],
        Student("C Three", "9"): ["lab3"],
        Student("Zoë Ñ", "7"): ["lab3"],
    }


def test_a_folder_or_zip_for_each_student(download):
    read = download(PLAIN)
    assert labs_by_student(read) == {Student("a"): ["lab3"], Student("b"): ["lab5"]}
    assert read.unplaced == ["stray.py"]


def test_a_folder_that_holds_only_the_download(tmp_path):
    read = read_download(write_tree(tmp_path, {"submissions.zip": zip_of(CANVAS), "assignment.toml": b""}))
    assert [each.student.id for each in read.submissions] == ["101", "102", "103"]


def test_a_class_of_one_is_not_taken_for_a_wrapper(tmp_path):
    read = read_download(write_tree(tmp_path, {"a/cudalab-exercises/x.py": THREE}))
    assert labs_by_student(read) == {Student("a"): ["lab3"]}


@pytest.mark.parametrize("encoding", ["utf-8", "cp437"])
def test_a_zip_that_does_not_say_how_its_names_are_written(tmp_path, encoding):
    name = "Zoë".encode(encoding)
    packed = zip_of({f"{'Q' * len(name)}/a.py": b""}).replace(b"Q" * len(name), name)
    read = read_download(write_tree(tmp_path, {"all.zip": packed}) / "all.zip")
    assert read.submissions[0].student.name == "Zoë"


@pytest.mark.parametrize(
    ("earlier", "later"),
    [("a_1_99_x.py", "a_1_100_x-1.py"), ("a_1_5_x-9.py", "a_1_5_x-10.py"), ("a/x.py", "a/x (1).py")],
)
def test_the_later_of_two_versions_is_graded(tmp_path, earlier, later):
    work = only_work(tmp_path, {later: THREE + b"# 2", earlier: THREE})
    assert origins_of(work) == [later]
    assert work.not_graded == [f"{earlier}: {later} was graded as lab3 instead"]


OLD, NEW = THREE + b"# old", THREE + b"# new"
UNDATED = (1980, 1, 1, 0, 0, 0)


def dated_work(tmp_path, *oldest_first, apart=3600):
    """One student's, from Moodle's zip and from the same unpacked, which must agree."""
    files = {f"A_7_assignsubmission_file/{name}": content for name, content in oldest_first}
    times = {name: 1_700_000_000 + apart * number for number, name in enumerate(files)}
    write_tree(tmp_path / "unpacked", files)
    for name, seconds in times.items():
        os.utime(tmp_path / "unpacked" / name, (seconds, seconds))
    write_tree(
        tmp_path, {"all.zip": zip_of(files, dates={n: time.localtime(s)[:6] for n, s in times.items()})}
    )
    one, other = (work_of(read_download(tmp_path / name).submissions[0]) for name in ("unpacked", "all.zip"))
    assert one == other
    return one


def undated_zip(content):
    return zip_of({"x.py": content}, dates={"x.py": UNDATED})


def contents_of(work):
    return [version.files[version.name] for version in work.answers["lab3"].versions]


FORMS = {
    "x.py": lambda content: content,
    "no extension": lambda content: content,
    "x.py.txt": lambda content: content,
    "submission.zip": undated_zip,
    "dated.zip": lambda content: zip_of({"x.py": content}),
    "zip with no extension": undated_zip,
    "x.ipynb": lambda content: notebook_of(check_cell(content)),
    "x.ipynb.json": lambda content: notebook_of(check_cell(content)),
}


@pytest.mark.parametrize(("earlier", "later"), list(itertools.permutations(FORMS, 2)))
def test_the_later_upload_is_graded_whatever_form_each_has(tmp_path, earlier, later):
    work = dated_work(tmp_path, (earlier, FORMS[earlier](OLD)), (later, FORMS[later](NEW)))
    assert contents_of(work) == [NEW]
    assert not work.answers["lab3"].doubt and len(work.not_graded) == 1


@pytest.mark.parametrize("apart", [0, 3600])
def test_a_zips_copy_number_counts(tmp_path, apart):
    zips = ("submission.zip", undated_zip(OLD)), ("submission (1).zip", undated_zip(NEW))
    assert contents_of(dated_work(tmp_path, *zips, apart=apart)) == [NEW]


@pytest.mark.parametrize(
    ("files", "apart"),
    [
        ([("x.py", OLD), ("submission.zip", undated_zip(NEW))], 0),
        ([("x (1).py", OLD), ("x.py", NEW)], 3600),
    ],
    ids=["no sign", "signs that disagree"],
)
def test_where_nothing_tells_which_is_later_both_are_kept(tmp_path, files, apart):
    assert sorted(contents_of(dated_work(tmp_path, *files, apart=apart))) == [NEW, OLD]


@pytest.mark.parametrize(
    ("name", "content", "specific"),
    [
        ("y.py", NEW.decode().encode("utf-16"), True),
        ("Lab 3 final.ipynb", b"{", True),
        ("x (1).zip", b"cut short", True),
        ("y.7z", b"", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cant_be_read_casts_doubt_only_on_an_earlier_one(tmp_path, name, content, specific):
    answer = dated_work(tmp_path / "later", ("x.py", OLD), (name, content)).answers["lab3"]
    assert name in answer.doubt and answer.doubt_is_specific == specific
    assert (
        not dated_work(tmp_path / "earlier", (name.replace(" (1)", ""), content), ("x.py", OLD))
        .answers["lab3"]
        .doubt
    )


def test_other_files_cast_no_doubt(tmp_path):
    others = {
        "notes.txt": b"Sorry",
        "report.pdf": b"%PDF",
        "x.py.1.bak": NEW,
        "y.py": FIVE.decode().encode("utf-16"),
    }
    work = dated_work(tmp_path, ("x.py", OLD), *others.items())
    assert contents_of(work) == [OLD] and not work.answers["lab3"].doubt
    assert len(work.not_graded) == len(others)


@pytest.mark.parametrize(
    ("name", "content", "in_doubt"),
    [
        ("link.html", b'<a href="https://example.edu/notebook">', True),
        ("work.docx", zip_of({"word/document.xml": THREE}), True),
        ("work.pdf", b"%PDF-1.4", True),
        ("screen.png", b"\x89PNG\r\n\x1a\n\0\0\0", True),
        ("text.html", b"<p>Sorry, I ran out of time", False),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_document_or_a_link_is_a_doubt_where_no_exercise_came_with_it(tmp_path, name, content, in_doubt):
    alone = only_work(tmp_path / "alone", {f"a/{name}": content})
    assert [name in answer.doubt for answer in alone.answers.values()] == [in_doubt] * 2
    beside = only_work(tmp_path / "beside", {f"a/{name}": content, "a/five.py": FIVE})
    assert not beside.answers["lab3"].doubt


def test_what_an_exercise_imports_or_names_goes_with_it_and_is_not_listed(tmp_path):
    main = solution_after("from lib import util\nimport helper, five\nopen(here / 'gains.json')")
    used = {
        "x.py": main,
        "five.py": FIVE,
        "lib/__init__.py": b"",
        "lib/util.py": b"KERNEL = 'kernels/mix.cu'",
        "kernels/mix.cu": b'#include "mix.cuh"',
        "kernels/mix.cuh": b"",
        "gains.json": b"[]",
    }
    others = {"helper.py": b"# old", "helper (1).py": THREE[:25], "old/try.py": b""}
    work = dated_work(tmp_path, *used.items(), *others.items())
    assert work.answers["lab3"].versions[0].files == {**used, "helper.py": THREE[:25]}
    assert [each.partition(":")[0].partition("/")[2] for each in work.not_graded] == [
        "helper.py",
        "old/try.py",
    ]


@pytest.mark.parametrize(
    "magic",
    [
        "%%cudalab check lab3",
        "\n %%cudalab  check 3 --timeout 5\r",
        "%%cudalab check --backend sim unrecorded-event",
    ],
)
def test_a_notebooks_cell_is_graded_as_the_magic_would_save_it(tmp_path, magic):
    body = solution_after("import helper").decode().partition("\n")[2]
    cells = (
        "%load_ext cudalab",
        "%%writefile helper.py\nGAIN = 1",
        f"{magic}\n{body}",
        check_cell(starter("lab8")),
    )
    work = only_work(tmp_path, {"a_1_2_hw.ipynb": b"\xef\xbb\xbf" + notebook_of(*cells)})
    (version,) = work.answers["lab3"].versions
    assert version.origin == "a_1_2_hw.ipynb, cell 3"
    assert version.files[version.name].decode().partition("\n")[2] == body
    assert version.files["helper.py"] == b"GAIN = 1"
    assert work.not_graded == [] and labs_in(work) == ["lab3"]


@pytest.mark.parametrize(
    ("counts", "graded"), [((None, None, None), [NEW]), ((1, 2, 3), [NEW]), ((9, 2, 3), [NEW, OLD])]
)
def test_of_several_cells_for_a_lab_the_last_counts_unless_another_ran_later(tmp_path, counts, graded):
    notebook = notebook_of(*map(check_cell, (OLD, NEW, starter("lab3"))), counts=counts)
    assert contents_of(only_work(tmp_path, {"a/x.ipynb": notebook})) == graded


def test_the_core_tracks_own_notebook_is_read(tmp_path):
    notebook = (Path(__file__).parents[3] / "notebooks/core-track.ipynb").read_bytes()
    work = only_work(tmp_path, {"a/x.ipynb": notebook})
    assert contents_of(work) == [starter("lab3").rstrip()]
    assert labs_in(work) == ["lab3", "lab5"] and work.not_graded == []


def test_a_starter_does_not_displace_an_answer(tmp_path):
    work = only_work(tmp_path, {"a/x.py": THREE, "a/x (1).py": starter("lab3").replace(b"\n", b"\r\n")})
    assert origins_of(work) == ["a/x.py"]


def test_files_beside_an_exercise_go_with_it_under_their_own_names(tmp_path):
    work = only_work(tmp_path, {"a_1_2_x.py": THREE, "a_1_3_mix-1.cu": b"//", "a_1_4_y.py": FIVE})
    assert work.answers["lab3"].versions[0].files == {"x.py": THREE, "mix.cu": b"//"}


def test_a_name_in_a_zip_leads_nowhere(tmp_path):
    work = only_work(tmp_path, {"a.zip": zip_of({"../../..\\x.py": THREE})})
    assert list(work.answers["lab3"].versions[0].files) == ["x.py"]


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("x.zip", zip_of({"x.py": THREE})[:-30], "not a zip that can be read"),
        ("x.zip", zip_of({"x.py": THREE}, zipfile.ZIP_BZIP2), "other than deflate"),
        ("x.zip", zip_of({"x.py": THREE + b"#" * (50 << 20)}), "over 1 MB"),
        ("x.zip", zip_of({f"{n}.h": b"/" * (1 << 20) for n in range(40)}), "cap of 32 MB"),
        ("x.zip", zip_of({f"{n}.h": b"" for n in range(2100)}), "cap of 2,000 files"),
        ("x.zip", zip_of({"2.zip": zip_of({"3.zip": zip_of({"4.zip": b""})})}), "within 3 other zips"),
        ("x.py", THREE.decode().encode("utf-16"), "not UTF-8"),
        ("x.py", THREE.partition(b"\n")[2], "no line like"),
        ("x.py", THREE.replace(b"lab3", b"lab333"), "no such lab"),
        ("x.ipynb", b"{}", "not a notebook that can be read"),
        ("x.ipynb", notebook_of("print(1)"), "no cell that starts with"),
        ("x.ipynb", notebook_of(THREE.decode()), "doesn't start with a line like"),
        ("x.rar", b"Rar!", "only a zip"),
        ("x.rtf", b"{\\rtf1 " + THREE, "not a .py or .cu file"),
        ("answer", THREE.partition(b"\n")[2], "not a .py or .cu file"),
        ("answer", THREE.decode().encode("utf-16"), "not"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_may_hide_an_exercise_is_a_doubt_and_the_rest_is_still_found(tmp_path, name, content, said):
    work = only_work(tmp_path, {"a/five.py": FIVE, f"a/{name}": content})
    assert labs_in(work) == ["lab5"]
    assert said in work.answers["lab3"].doubt


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs links and pipes")
def test_links_and_pipes_are_not_read(tmp_path):
    write_tree(tmp_path, {"secret.py": THREE, "class/a/five.py": FIVE})
    (tmp_path / "class/a/link.py").symlink_to(tmp_path / "secret.py")
    os.mkfifo(tmp_path / "class/a/pipe.py")
    work = work_of(read_download(tmp_path / "class").submissions[0])
    assert labs_in(work) == ["lab5"]
    assert len(work.not_graded) == 2 and "a link or a device" in work.answers["lab3"].doubt


@pytest.mark.parametrize(
    "content", [b"", b"text", zip_of({"x.py": THREE})], ids=["empty", "text", "no class"]
)
def test_what_is_no_download_is_refused(tmp_path, content):
    with pytest.raises(BadInput, match=r"all\.zip"):
        read_download(write_tree(tmp_path, {"all.zip": content}) / "all.zip")


def test_each_student_gets_a_page_of_their_own():
    students = [Student("A B"), Student("a-b"), Student("../.."), Student("Zoë", "7")]
    assert list(new_keys(students, ())) == ["a-b", "a-b-2", "student-2", "zoë-7"]


def test_a_student_keeps_their_key_from_one_download_to_the_next():
    known = {
        "a-b": Student("A B"),
        "old-7": Student("old", "7"),
        "c-8": Student("C", "8"),
        "d-9": Student("D", "9"),
    }
    students = [Student("a-b"), Student("renamed", "7", late=True), Student("c"), Student("D", "10")]
    assert keys_for(students, known, lambda student: student.id) == ["a-b-2", "old-7", "c-8", "d-10"]
