"""The keys of lab.toml, the file in which a lab describes itself, and of a port's port.toml."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from cudalab.catalog.files import as_struct, read_table, read_toml
from cudalab.catalog.languages import LanguageName
from cudalab.errors import BadInput
from cudalab.formats import Format

FORMAT = Format("lab")
PORT_FORMAT = Format("port")
# What a port may say for itself.
_PORT_KEYS = ("format", "variants", "exercise", "timeout", "teaches", "play", "goal", "prediction")
Outcome = Literal["hang", "error", "wrong", "slow", "ok"]
NAME_PATTERN = r"^[a-z0-9][a-z0-9-]*\Z"
_Name = Annotated[str, Meta(pattern=NAME_PATTERN)]


class _Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, rename="kebab"):
    pass


class Stage(_Table, frozen=True, kw_only=True):
    """A step that each item of a job goes through: a kernel, or host work of that name."""

    name: str
    on: Literal["host", "gpu"]
    ms: Annotated[float, Meta(ge=2, le=60_000)]
    # How many items it may have at a time.
    at_once: Annotated[int, Meta(ge=1)] = 1


class Goal(_Table, frozen=True, kw_only=True):
    """A run whose `measure`, a share between 0 and 1, is under `at_least` is slow."""

    measure: Literal[
        "streams-busy",
        "work-overlapped",
        "kernels-overlapped",
        "launches-unblocked",
        "copies-overlapped",
        "launches-saved",
        "kernels-overtaking",
        "ideal-time",
    ]
    at_least: Annotated[float, Meta(gt=0, le=1)]
    # For "ideal-time", the job: so many items, of which at most `in_flight` are begun and unfinished.
    stages: tuple[Stage, ...] = ()
    items: Annotated[int, Meta(ge=1, le=10_000)] = 1
    in_flight: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        if self.measure == "ideal-time" and not self.stages:
            raise ValueError("the measure ideal-time needs `stages`")
        if self.measure != "ideal-time" and (self.stages or self.items > 1 or self.in_flight):
            raise ValueError("`stages`, `items` and `in-flight` are only for the measure ideal-time")
        if len({stage.name for stage in self.stages}) < len(self.stages):
            raise ValueError("each of the `stages` needs a name of its own")


class VariantTable(_Table, frozen=True, kw_only=True):
    summary: str
    outcome: Outcome
    # The rules that must report on it. No other may report an error.
    findings: tuple[str, ...] = ()
    # By default the variant's name, with underscores and ".py".
    program: str | None = None
    environment: dict[str, str] = {}


class Prediction(_Table, frozen=True, kw_only=True):
    """Asked before the broken program is run."""

    question: str
    choices: Annotated[tuple[str, ...], Meta(min_length=2, max_length=5)]
    # Counted from 1.
    answer: int
    because: str
    # For a wrong choice, by its number: why it is wrong.
    why_not: dict[str, str] = {}

    def __post_init__(self) -> None:
        if not 1 <= self.answer <= len(self.choices):
            raise ValueError(f"`answer` must be from 1 to {len(self.choices)}")
        wrong = {str(number) for number in range(1, len(self.choices) + 1) if number != self.answer}
        if stray := self.why_not.keys() - wrong:
            raise ValueError(f"`why-not.{min(stray)}` is not the number of a wrong choice")


class ExerciseTable(_Table, frozen=True, kw_only=True):
    # From a nudge to nearly the answer.
    hints: tuple[str, ...]
    # How the starter fails.
    outcome: Outcome
    findings: tuple[str, ...] = ()
    # The kernels without which the answer must not come out right. As a table: how many launches of each
    # must change the answer. Only those then count towards what follows, so that a warm-up does no harm.
    computes: tuple[str, ...] | dict[str, Annotated[int, Meta(ge=1)]] = ()
    # The share of the answer's values, at least, that must go wrong when those kernels are skipped.
    device_share: Annotated[float, Meta(ge=0, le=1)] = 0
    # The parts of the answer that are readings of a timer, each with the kernel that it times.
    times: dict[str, str] = {}
    # It must also be right on the simulator's small GPU.
    any_gpu: bool = False
    # The lab's own rules whose warnings don't fail an answer that is otherwise right.
    tolerates: tuple[str, ...] = ()
    # What a solution must still do, at least.
    launches: dict[str, int] = {}
    gpu_ms: float = 0
    host_work_ms: float = 0
    goal: Goal | None = None


class Manifest(_Table, frozen=True, kw_only=True):
    format: int
    number: Annotated[int, Meta(ge=1)]
    name: _Name
    title: str
    # A mystery or a capstone is only a task and its exercise.
    kind: Literal["lab", "mystery", "capstone"] = "lab"
    language: LanguageName = "pycuda"
    chapter: str = "More labs"
    # For the lesson and the exercise.
    minutes: int = 15
    # Its place in the beginners' track, if it has one.
    core: int | None = None
    prediction: Prediction | None = None
    # Each a rule, or "rule/topic". Findings send the reader to the lab that teaches them.
    teaches: tuple[str, ...] = ()
    timeout: Annotated[float, Meta(gt=0)] = 1.0
    goal: Goal | None = None
    # It has a Play page: some order of moves breaks the broken program, and none breaks the fixed one.
    play: bool = False
    variants: dict[_Name, VariantTable] = {}
    exercise: ExerciseTable | None = None


def read_manifest(path: Path) -> Manifest:
    return _complete(read_table(path, Manifest, FORMAT), path)


def read_port(path: Path, original: Path, language: LanguageName) -> Manifest:
    """Laid over the lab's own. It has only the variants that it lists, and an exercise only if it says so."""
    port, lab = read_toml(path, PORT_FORMAT), read_toml(original, FORMAT)
    if stray := port.keys() - set(_PORT_KEYS):
        raise BadInput(f"{path}: `{min(stray)}` is not a port's key. Use one of: {', '.join(_PORT_KEYS)}.")
    variants, exercise = lab.pop("variants", {}), lab.pop("exercise", {})
    if isinstance(listed := port.get("variants"), dict):
        port["variants"] = {name: _over(variants.get(name, {}), table) for name, table in listed.items()}
    if "exercise" in port:
        port["exercise"] = _over(exercise, port["exercise"])
    return _complete(as_struct({**lab, **port, "language": language}, Manifest, path), path)


def _over(inherited: dict[str, Any], table: object) -> object:
    if not isinstance(table, dict):
        return table
    # Its suffix is the lab's language's.
    return {key: value for key, value in inherited.items() if key != "program"} | table


def _complete(manifest: Manifest, path: Path) -> Manifest:
    if manifest.kind == "lab" and (missing := {"broken", "fixed"} - manifest.variants.keys()):
        raise BadInput(f"{path}: every lab needs a [variants.{min(missing)}] table.")
    if manifest.kind != "lab" and (manifest.variants or not manifest.exercise):
        raise BadInput(f"{path}: a {manifest.kind} has an [exercise] table, and no variants.")
    if manifest.language == "torch" and manifest.exercise:
        raise BadInput(f"{path}: an exercise can't be in PyTorch, since checking it takes the simulator.")
    return manifest
