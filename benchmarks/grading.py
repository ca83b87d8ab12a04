"""Grade made-up classes of 20 and 200 students, with six exercises each, and compare time and memory.

    python benchmarks/grading.py [SMALL LARGE]

Every file differs from every other, in its Python and in its CUDA source, so no compilation can be shared.
Seven in ten are right answers, which cost most: those are run three times. The small class is graded a second
time, to show that the grades repeat. Needs psutil.
"""

import compileall
import json
import random
import sys
import tempfile
import time
import zipfile
from pathlib import Path
from typing import NamedTuple

import psutil

import cudalab
from cudalab.catalog.course import course_order

EXERCISES = [lab.exercise for lab in course_order()[:6]]
OTHER_ANSWERS = Path(__file__).parents[1] / "tests" / "classroom" / "programs"
RIGHT_SHARE = 0.7
JOBS = 2
# For each student, the large class against the small one.
MOST_GROWTH = 1.25


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    files: dict[str, bytes]


def made_up_file(exercise, student):
    """Its text, and whether it should pass."""
    lab = exercise.lab.id
    chance = random.Random(f"{student} {lab}")
    right = chance.random() < RIGHT_SHARE
    others = sorted((OTHER_ANSWERS / lab).glob("pass_*" if right else "fail_*"))
    text = chance.choice([exercise.solution if right else exercise.starter, *others]).read_text()
    assert "__global__" in text
    own = text.replace("__global__", f"/* student {student} */ __global__", 1)
    return f"{own}\nSTUDENT = {student}\n", right


def write_download(path, students):
    """A zip as Canvas makes it. Returns who should pass what."""
    expected = {}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for student in range(students):
            for number, exercise in enumerate(EXERCISES):
                text, expected[str(student), exercise.lab.id] = made_up_file(exercise, student)
                archive.writestr(f"student{student:03}_{student}_{number}_{exercise.lab.id}.py", text)
    return expected


def memory_of(process):
    """Of it and all that it started. A shared page counts once for each process."""
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def measure(students):
    with tempfile.TemporaryDirectory() as name:
        download, out = Path(name, "submissions.zip"), Path(name, "grades")
        expected = write_download(download, students)
        labs = ",".join(exercise.lab.id for exercise in EXERCISES)
        options = "--out", out, "--labs", labs, "--jobs", str(JOBS)
        start, peak = time.perf_counter(), 0
        grading = psutil.Popen([sys.executable, "-P", "-m", "cudalab", "grade", download, *options])
        while grading.poll() is None:
            peak = max(peak, memory_of(grading))
            time.sleep(0.25)
        seconds = time.perf_counter() - start
        files = {
            str(path.relative_to(out)): path.read_bytes() for path in out.glob("[!.]*") if path.is_file()
        }
        files |= {path.name: path.read_bytes() for path in out.glob("students/*")}
    grades = json.loads(files["results.json"])["grades"]
    statuses = {
        (each["student"]["id"], mark["lab"]): mark["status"] for each in grades for mark in each["marks"]
    }
    assert statuses == {key: "passed" if right else "failed" for key, right in expected.items()}
    print(
        f"{students} students: {seconds:.0f} s, {seconds / students:.2f} s each, {peak / 1e6:.0f} MB at most"
    )
    return Measured(seconds, peak / 1e6, files)


def main(few=20, many=200):
    # As pip does when it installs. A sandbox can't write the compiled files itself.
    compileall.compile_dir(Path(cudalab.__file__).parent, quiet=1)
    small, again, large = measure(few), measure(few), measure(many)
    slower = (large.seconds / many) / ((small.seconds + again.seconds) / 2 / few)
    larger = large.megabytes / max(small.megabytes, again.megabytes)
    same = small.files == again.files
    print(
        f"Time for each student: {slower:.2f}×. Memory: {larger:.2f}×. Two runs gave the same bytes: {same}."
    )
    return slower <= MOST_GROWTH and larger <= MOST_GROWTH and same


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
