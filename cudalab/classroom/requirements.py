"""What an exercise requires: the right values, no disqualifying finding, and the work still done."""

import contextlib
import inspect
import math
import runpy
import traceback
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from cudalab.catalog import lab_or_none
from cudalab.catalog.lab import Exercise
from cudalab.catalog.languages import LANGUAGES
from cudalab.classroom.files import lab_named_in
from cudalab.diagnose.finding import Finding
from cudalab.diagnose.nodes import is_staged_upload
from cudalab.diagnose.registry import RULES
from cudalab.errors import BadInput, CudalabError
from cudalab.model.intervals import interval_of
from cudalab.model.trace import Call, Operation, Trace
from cudalab.record.journal.job import SOLE_ANSWER
from cudalab.runner.result import Result, reason_from

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]
_LONG_PAST_MS = 10


class AnswerKey:
    """The inputs and expected values from a lab's check.py, which never runs beside the student's code."""

    def __init__(self, exercise: Exercise, seed: int) -> None:
        self._exercise, self.seed = exercise, seed
        self.is_for_cpp = exercise.lab.language == "cuda"
        with self._reporting_script_errors():
            self._checker = runpy.run_path(str(exercise.checker))
            if missing := {"make_inputs", "expected"} - self._checker.keys():
                raise NameError(f"it defines no function {min(missing)}")
            # RandomState, since numpy promises that its numbers will never change.
            self.inputs: Arrays = self._checker["make_inputs"](np.random.RandomState(seed))
            if not isinstance(self.inputs, dict) or not all(isinstance(name, str) for name in self.inputs):
                raise TypeError("make_inputs must return a dict of arrays, by name")
            expected = self._checker["expected"]({name: np.copy(each) for name, each in self.inputs.items()})
        self._sole = not isinstance(expected, dict)
        self._expected = {SOLE_ANSWER: expected} if self._sole else expected

    def mismatches(self, answer: Arrays | None) -> Iterator[str]:
        if answer is None:
            yield "solve never gave an answer" if self.is_for_cpp else "solve never returned an answer"
            return
        for name, expected in self._expected.items():
            label = "the answer" if self._sole else f"the answer's {name!r}"
            if name not in answer and self._sole:
                yield (
                    "the answer should have no name"
                    if self.is_for_cpp
                    else "solve should return one value, not a dict"
                )
            elif name not in answer:
                yield f"{label} is missing"
            elif fault := _difference(answer[name], np.asarray(expected)):
                yield f"{label} {fault}"

    def shaped(self, answer: Arrays) -> Arrays:
        """Flat arrays, in the expected shapes where those fit. Any other lone value is a number."""
        shapes = {name: np.shape(value) for name, value in self._expected.items()}
        return {
            name: flat.reshape(shape) if flat.size == math.prod(shape := shapes.get(name, ())) else flat
            for name, flat in answer.items()
        }

    def agree(self, first: Arrays, second: Arrays) -> bool:
        """Whether two answers, right or wrong, have the same values where values are expected."""
        return all(
            (name in first) == (name in second)
            and (name not in first or not _difference(first[name], second[name]))
            for name in self._expected
        )

    def share_right_in_all(self, answers: list[Arrays]) -> float:
        """The share of the expected values that every one of these answers has right."""
        right = total = 0
        for name, value in self._expected.items():
            expected = np.asarray(value)
            total += expected.size
            if all(name in each and not _misfit(each[name], expected) for each in answers):
                right += int(np.all([_matches(each[name], expected) for each in answers], axis=0).sum())
        return right / max(total, 1)

    def review(self, answer: Arrays, trace: Trace, work: object) -> list[str]:
        """The exercise's own complaints about an answer whose values are right."""
        if "review" not in self._checker:
            return []
        with self._reporting_script_errors():
            values = answer[SOLE_ANSWER] if self._sole else answer
            review = self._checker["review"]
            extra = {"work": work} if "work" in inspect.signature(review).parameters else {}
            return list(map(str, review(self.inputs, values, trace, **extra) or ()))

    @contextlib.contextmanager
    def _reporting_script_errors(self) -> Iterator[None]:
        try:
            yield
        except CudalabError:
            raise
        except Exception as error:
            path = str(self._exercise.checker)
            lines = [
                each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == path
            ]
            place = f", line {lines[-1]}" if lines else ""
            fault = f"{type(error).__name__}: {error}"
            raise BadInput(f"The check.py of {self._exercise.lab.id} has a mistake{place}. {fault}") from None


def require_sound_checks(exercises: Iterable[Exercise], seed: int = 0) -> None:
    """Raises BadInput if an exercise's check.py fails, or if its starter names another lab."""
    for exercise in exercises:
        AnswerKey(exercise, seed)
        # As after renumbering a lab. Every answer would be marked as missing.
        if (named := lab_named_in(exercise.starter)) and lab_or_none(named) is not exercise.lab.original:
            comment = LANGUAGES[exercise.lab.language].comment
            raise BadInput(
                f"{exercise.starter} says it is {named}, and its lab is {exercise.lab.id}. "
                f"Start it with `{comment} cudalab exercise: {exercise.lab.id}`."
            )


def _misfit(got: Array, expected: Array) -> str:
    if {got.dtype.kind, expected.dtype.kind} - set("biufc") and got.dtype.kind != expected.dtype.kind:
        return "should be made of numbers"
    if got.shape != expected.shape and not got.size == expected.size == 1:
        return f"has the shape {got.shape}, and should have {expected.shape}"
    return ""


def _matches(got: Array, expected: Array) -> Array:
    got = got.reshape(expected.shape)
    close = expected.dtype.kind in "fc"
    return np.asarray(np.isclose(got, expected, rtol=1e-4, atol=1e-6) if close else got == expected)


def _difference(got: Array, expected: Array) -> str:
    if misfit := _misfit(got, expected):
        return misfit
    got, right = got.reshape(expected.shape), _matches(got, expected)
    if right.all():
        return ""
    first = tuple(np.argwhere(~right)[0].tolist())
    values = f"is {got[first]}, and should be {expected[first]}"
    if expected.size == 1:
        return values
    return f"is wrong in {np.count_nonzero(~right):,} of {expected.size:,} places: {list(first)} {values}"


def disqualifying(exercise: Exercise, result: Result, *, failed: bool) -> Iterator[str]:
    """Every error, the lab's own rules and those that fail any exercise, even if the values are right.

    A warning that the lab tolerates is only given as a reason why a file has `failed` anyway.
    """
    for finding in result.findings:
        if _is_with_an_upload_long_past(finding, result.trace):
            continue
        if not failed and finding.severity == "warning" and finding.rule in exercise.declared.tolerates:
            continue
        if exercise.lab.cares_about(finding.rule, finding.severity) or RULES[finding.rule].fails_exercise:
            yield reason_from(finding)


def _is_with_an_upload_long_past(finding: Finding, trace: Trace) -> bool:
    """A blocking upload may return microseconds early. After a task's host work, that costs no marks."""

    def is_long_past(first: int, second: int) -> bool:
        work = [call for call in trace.calls[first:second] if call.action == "work"]
        staged = any(is_staged_upload(op, trace) for op in trace.queued_by(trace.calls[first]))
        return staged and _milliseconds(work, trace) >= _LONG_PAST_MS

    return bool(finding.racing) and all(is_long_past(*pair) for pair in finding.racing)


def work_left_out(exercise: Exercise, trace: Trace) -> Iterator[str]:
    """Each way in which the run did less kernel or host work than lab.toml asks for."""
    declared = exercise.declared
    kernels = [op for op in trace.operations if op.kind == "kernel" and op.state == "done"]
    runs = Counter(op.name for op in kernels)
    computes = declared.computes
    least = computes if isinstance(computes, dict) else dict.fromkeys(computes, 1)
    for name, wanted in {**least, **declared.launches}.items():
        if runs[name] < wanted:
            yield f"the work must be done on the device: {name} ran {runs[name]} of {wanted} times"
    timed = all(op.start is not None for op in kernels)
    if timed and (spent := _milliseconds(kernels, trace)) < declared.gpu_ms:
        yield f"the kernels must keep their length: they ran {spent:.0f} ms, under {declared.gpu_ms:g}"
    work = [call for call in trace.calls if call.action == "work"]
    if (spent := _milliseconds(work, trace)) < declared.host_work_ms:
        yield f"the host's work must stay: it took {spent:.0f} ms, under {declared.host_work_ms:g}"


def _milliseconds(things: list[Call] | list[Operation], trace: Trace) -> float:
    return sum(end - start for start, end in (interval_of(thing, trace) for thing in things)) / 1e6
