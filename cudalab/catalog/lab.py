"""A lab, its ports, its variants and its exercise: where their files are, and how they differ."""

import difflib
import hashlib
import itertools
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cudalab.catalog.files import read
from cudalab.catalog.languages import LANGUAGES, LanguageName
from cudalab.catalog.manifest import ExerciseTable, Manifest, VariantTable, read_port
from cudalab.errors import BadInput

_KERNEL_FILE = re.compile(r"""kernel_source\(\s*["']([^"']+)["']""")
_SECTION = re.compile(r"^(?=## )", re.MULTILINE)


@dataclass(frozen=True, eq=False)
class Lab:
    """A lab in one language. A port has the id of the lab that it is a port of."""

    folder: Path
    manifest: Manifest
    port_of: "Lab | None" = None

    @property
    def id(self) -> str:
        return f"lab{self.manifest.number}"

    @property
    def name(self) -> str:
        return self.manifest.name

    @property
    def language(self) -> LanguageName:
        return self.manifest.language

    @property
    def spelling(self) -> str:
        """How a command names it: "lab3", or "lab3 --lang cuda" for a port."""
        return f"{self.id} --lang {self.language}" if self.port_of else self.id

    @property
    def original(self) -> "Lab":
        return self.port_of or self

    @property
    def languages(self) -> tuple[LanguageName, ...]:
        """The lab's own comes first."""
        return self.original.language, *self.original._port_files

    def in_language(self, language: LanguageName) -> "Lab | None":
        lab = self.original
        if language in lab._port_files and language not in lab._ports:
            path = lab._port_files[language]
            port = Lab(path.parent, read_port(path, lab.manifest_file, language), lab)
            lab._ports.setdefault(language, port)
        return lab if language == lab.language else lab._ports.get(language)

    def require_language(self, language: LanguageName) -> "Lab":
        """PyCUDA is the default, so it also stands for the language of a lab that has no PyCUDA."""
        if lab := self.in_language(language) or (self.original if language == "pycuda" else None):
            return lab
        offered = " and ".join(LANGUAGES[each].title for each in self.languages)
        raise BadInput(
            f"{self.id} is only in {offered}. "
            f"`cudalab list --lang {language}` shows the labs in {LANGUAGES[language].title}."
        )

    def in_every_language(self) -> list["Lab"]:
        return list(filter(None, map(self.in_language, self.languages)))

    @cached_property
    def _port_files(self) -> dict[LanguageName, Path]:
        paths = {name: self.folder / each.folder / "port.toml" for name, each in LANGUAGES.items()}
        return {name: path for name, path in paths.items() if name != self.language and path.is_file()}

    @cached_property
    def _ports(self) -> dict[LanguageName, "Lab"]:
        """Those that have been read."""
        return {}

    @property
    def manifest_file(self) -> Path:
        if self.port_of:
            return self.folder / "port.toml"
        return next(path for path in sorted(self.folder.iterdir()) if path.name.lower() == "lab.toml")

    @property
    def lesson(self) -> str:
        """Markdown. A port's sections replace the lab's of the same heading, and an empty one removes it."""
        if self.port_of is None:
            return read(self.folder / "lesson.md")
        sections = _sections(self.port_of.lesson)
        if (path := self.folder / "lesson.md").exists():
            own = _sections(read(path))
            if stray := own.keys() - sections.keys():
                raise BadInput(f"{path}: the lab's own lesson has no section `{min(stray)}` to replace.")
            sections |= own
        return "\n\n".join(text for heading, text in sections.items() if text != heading) + "\n"

    @cached_property
    def variants(self) -> dict[str, "Variant"]:
        return {name: Variant(self, name, table) for name, table in self.manifest.variants.items()}

    @cached_property
    def exercise(self) -> "Exercise | None":
        return Exercise(self, self.manifest.exercise) if self.manifest.exercise else None

    def require_exercise(self) -> "Exercise":
        if self.exercise is None:
            raise BadInput(
                f"{self.id} has no exercise{f' in {LANGUAGES[self.language].title}' * bool(self.port_of)}."
            )
        return self.exercise

    def public_files(self) -> dict[str, bytes]:
        """What the lab needs in this language, but for its manifest and solution, by path within the lab."""
        paths = [self.folder / "lesson.md", *(variant.recording for variant in self.variants.values())]
        paths += [self.exercise.starter, self.exercise.checker] if self.exercise else []
        files = {self.path_of(path): path.read_bytes() for path in paths if path.exists()}
        for variant in self.variants.values():
            files |= {
                self.path_of(self.folder / name): text.encode() for name, text in variant.sources().items()
            }
        return files

    def path_of(self, file: Path) -> str:
        return file.relative_to(self.original.folder).as_posix()

    def cares_about(self, rule: str, severity: str) -> bool:
        """Whether such a finding counts in this lab: any error, and its own rules even as warnings."""
        return severity == "error" or any(
            subject.partition("/")[0] == rule for subject in self.manifest.teaches
        )

    def variant(self, name: str) -> "Variant":
        try:
            return self.variants[name.strip().lower().replace("_", "-")]
        except KeyError:
            if not self.variants:
                raise BadInput(
                    f"{self.id} is a {self.manifest.kind}, with no broken and fixed programs. "
                    f"`cudalab show {self.id}` has its task, and `cudalab check {self.id}` runs your file."
                ) from None
            where = f" in {LANGUAGES[self.language].title}" if self.port_of else ""
            raise BadInput(
                f"{self.id} has no variant {name!r}{where}. It has: {', '.join(self.variants)}."
            ) from None


@dataclass(frozen=True, eq=False)
class Variant:
    """One of a lab's programs: the broken one, the fixed one, or another attempt at a fix."""

    lab: Lab
    name: str
    declared: VariantTable

    @property
    def program(self) -> Path:
        usual = self.name.replace("-", "_") + LANGUAGES[self.lab.language].suffix
        return self.lab.folder / (self.declared.program or usual)

    @property
    def recording(self) -> Path:
        return self.lab.folder / "recordings" / f"{self.name}.json.gz"

    def sources(self) -> dict[str, str]:
        """The program, then the kernel files that it names, by file name."""
        from cudalab.kit import kernel_path

        text = read(self.program)
        kernels = {name: read(kernel_path(name, self.lab.folder)) for name in _KERNEL_FILE.findall(text)}
        return {self.program.name: text, **kernels}

    def source_hash(self) -> str:
        """Covers all that decides how it runs, and nothing of what the lab says about it."""
        inputs = self.sources(), sorted(self.declared.environment.items()), self.lab.manifest.timeout
        return hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class Exercise:
    """A starter for the student to mend, its solution, and the script that checks an answer."""

    lab: Lab
    declared: ExerciseTable

    @property
    def starter(self) -> Path:
        return self.lab.folder / "exercise" / f"starter{LANGUAGES[self.lab.language].suffix}"

    @property
    def solution(self) -> Path:
        return self.lab.folder / "exercise" / f"solution{LANGUAGES[self.lab.language].suffix}"

    @property
    def checker(self) -> Path:
        """Defines make_inputs(rng), expected(inputs) and perhaps review(inputs, answer, trace[, work])."""
        own = self.lab.folder / "exercise" / "check.py"
        return own if own.exists() else self.lab.original.folder / "exercise" / "check.py"

    def solution_text(self) -> str:
        if not self.solution.exists():
            raise BadInput(f"{self.lab.id} comes without its solution.")
        return read(self.solution)

    def solution_diff(self) -> str:
        return "\n".join(_diff(("starter", read(self.starter)), ("solution", self.solution_text())))


def _sections(lesson: str) -> dict[str, str]:
    """Each with its heading, by that heading."""
    texts = filter(None, map(str.strip, _SECTION.split(lesson)))
    return {text.partition("\n")[0].strip(): text for text in texts}


def diff_variants(before: Variant, after: Variant) -> str:
    """A unified diff of the programs, then of their kernel files, pair by pair."""
    pairs = itertools.zip_longest(before.sources().items(), after.sources().items(), fillvalue=("", ""))
    return "\n".join(line for old, new in pairs for line in _diff(old, new))


def _diff(before: tuple[str, str], after: tuple[str, str]) -> list[str]:
    """Each side is a name and a text."""
    (old_name, old), (new_name, new) = before, after
    return list(
        difflib.unified_diff(old.splitlines(), new.splitlines(), old_name, new_name, n=2, lineterm="")
    )
