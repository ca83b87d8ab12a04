"""Adds a download to the ledger, and grades whatever in the ledger is new, changed or set aside."""

import hashlib
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
from msgspec.structs import replace

from cudalab import __version__
from cudalab.classroom.assignment import Assignment
from cudalab.classroom.grading.download import Download, Submission, read_download
from cudalab.classroom.grading.grades import Mark, Student, name_of
from cudalab.classroom.grading.ledger import ExerciseRecord, Ledger, StudentRecord, settings_of
from cudalab.classroom.grading.marking import missing, set_aside
from cudalab.classroom.grading.supervisor import GradingOptions, Supervisor
from cudalab.classroom.grading.uploads import compare_times
from cudalab.classroom.grading.work import Answer, find_work
from cudalab.runner.backends import Backend

# The students to grade, by their keys in the ledger. None for one who isn't in the download.
Roll = Mapping[str, Submission | None]


@dataclass(frozen=True)
class GradingRun:
    """Enough for another machine to do its share. The paths are absolute."""

    # None to go over what the folder already holds.
    source: Path | None
    out: Path
    assignment: Assignment
    backend: Backend
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.out)

    def download(self) -> Download:
        return read_download(self.source, left_out=self.out) if self.source else Download([], [])


def grade_each(run: GradingRun, roll: Roll, jobs: int) -> Iterator[str]:
    """Yields each key once its record is in the ledger."""
    hidden = tuple(filter(None, (run.source, run.out)))
    supervisor = Supervisor(GradingOptions(run.assignment, run.backend, hidden))
    supervisor.self_test()
    pool = ThreadPoolExecutor(jobs)
    try:
        graded = {pool.submit(_grade, run, supervisor, key, each): key for key, each in roll.items()}
        for future in as_completed(graded):
            future.result()
            yield graded[future]
    finally:
        supervisor.stop()
        pool.shutdown(cancel_futures=True)


def current_mark(record: StudentRecord, assignment: Assignment, lab: str) -> Mark:
    """For a record that this run has graded. A mark that couldn't be brought up to date is set aside."""
    exercise, out_of = record.exercises.get(lab), assignment.labs[lab]
    if not record.exercises:
        return missing(assignment, lab)
    if not exercise:
        reason = f"Their download was graded before {lab} was in the assignment. Grade it again."
        return set_aside(assignment, lab, reason)
    mark = exercise.mark
    if exercise.answer is not None:
        return mark
    if exercise.fingerprint not in ("", settings_of(assignment)) and mark.status != "missing":
        reason = f"It was {mark.status} with {exercise.fingerprint}. Grade their download again."
        return replace(set_aside(assignment, lab, reason), file=mark.file)
    share = {"passed": 1.0, "partial": assignment.partial_credit}.get(mark.status, 0.0)
    if mark.score and mark.points:
        share = mark.points / mark.out_of
    points = mark.points if mark.points is None or mark.out_of == out_of else round(out_of * share, 2)
    return replace(mark, points=points, out_of=out_of)


def _grade(run: GradingRun, supervisor: Supervisor, key: str, submission: Submission | None) -> None:
    if submission:
        record = _with_submission(run, run.ledger.read(key), submission)
    else:
        record = replace(run.ledger.require(key), notices=())
    exercises, due = dict(record.exercises), {}
    for lab, exercise in record.exercises.items():
        if lab in run.assignment.labs and exercise.answer is not None:
            fingerprint = _fingerprint(run, lab, exercise.answer)
            # What was set aside is tried again, since the cause may have been this machine's.
            if fingerprint != exercise.fingerprint or exercise.mark.points is None:
                due[lab], exercises[lab] = exercise.answer, replace(exercise, fingerprint=fingerprint)
    for lab, verdict in supervisor.verdicts_on(due).items():
        exercises[lab] = replace(exercises[lab], mark=verdict.mark, evidence=verdict.evidence)
    warning = supervisor.isolation.warning if due else ""
    run.ledger.write(key, replace(record, exercises=exercises, run=run.id, warning=warning))


def _with_submission(run: GradingRun, record: StudentRecord | None, submission: Submission) -> StudentRecord:
    """Each answer in the submission takes the place of the one in the record, unless it is older."""
    student, download = submission.student, str(run.source)
    record = record or StudentRecord(student=student)
    work = find_work(submission.uploads, run.assignment)
    exercises, notices, any_taken = dict(record.exercises), [], False
    for lab, answer in work.answers.items():
        stored = exercises.get(lab) or ExerciseRecord(mark=missing(run.assignment, lab), answer=Answer())
        offer = _digest(download, answer.versions, answer.doubt)
        # A whole workspace, handed in for one exercise, brings the starters of the others.
        was_attempted = stored.answer.is_attempt_at(lab) if stored.answer else bool(stored.mark.points)
        if was_attempted and not answer.is_attempt_at(lab):
            answer = replace(answer, versions=())
        if not answer.versions and not answer.doubt:
            exercises[lab] = _without_settled_doubt(stored, submission, download)
            if stored.mark.file:
                notices.append(f"{lab} is not in this download, so {stored.mark.file} still counts")
        elif _is_older(answer, offer, download, stored):
            if stored.answer and (stored.answer.digest, stored.answer.doubt) != (answer.digest, answer.doubt):
                notices.append(f"this download's {lab} is older than what came in {stored.download}")
        else:
            any_taken = True
            exercises[lab] = replace(
                stored,
                answer=replace(answer, versions=answer.versions or (stored.answer or answer).versions),
                late=student.late,
                download=download,
                offered=tuple(dict.fromkeys((*stored.offered, offer))),
            )
    handed_in = [each.late for each in exercises.values() if each.download or each.mark.file]
    known = student if student.id or not record.student.id else record.student
    return replace(
        record,
        student=Student(known.name, known.id, any(handed_in) if handed_in else student.late),
        exercises=exercises,
        not_graded=tuple(work.not_graded) if any_taken or work.not_graded else record.not_graded,
        notices=tuple(f"Kept: {name_of(known)}: {notice}." for notice in notices),
    )


def _without_settled_doubt(stored: ExerciseRecord, submission: Submission, download: str) -> ExerciseRecord:
    """The file that couldn't be read may have been taken out of its download, or mended in a copy of it."""
    answer = stored.answer
    is_mended = answer and answer.doubt.startswith(tuple(upload.origin for upload in submission.uploads))
    if answer and (is_mended or stored.download == download):
        return replace(stored, answer=replace(answer, doubt="", doubt_is_specific=False))
    return stored


def _is_older(answer: Answer, offer: str, download: str, stored: ExerciseRecord) -> bool:
    """Whether a download offers something from before the stored answer. With no sign, it doesn't."""
    if not stored.answer or not stored.download:
        return False
    ours, theirs = answer.age, stored.answer.age
    if ours.order and theirs.order and ours.order != theirs.order:
        return ours.order < theirs.order
    # The instructor may have mended a file in it, or taken one out.
    if stored.download == download:
        return False
    return offer in stored.offered or compare_times(ours.stamps[0], theirs.stamps[0]) < 0


def _fingerprint(run: GradingRun, lab: str, answer: Answer) -> str:
    assignment = run.assignment
    check = [(each.lab.manifest, each.checker.read_bytes()) for each in assignment.exercises_for(lab)]
    settings = settings_of(assignment), assignment.labs[lab], run.backend
    return _digest(__version__, settings, check, answer.versions, answer.doubt, answer.doubt_is_specific)


def _digest(*grounds: object) -> str:
    return hashlib.sha256(msgspec.json.encode(grounds)).hexdigest()[:32]
