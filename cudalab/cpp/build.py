"""Compiles, instruments and links a program, and keeps the result until one of its files changes."""

import functools
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from cudalab.cache import cached_file
from cudalab.cpp.instrument import Instrumenter, external_names, plain_name
from cudalab.cpp.makefile import paths_in_rules
from cudalab.cpp.options import BuildOptions, read_options
from cudalab.cpp.places import Place
from cudalab.cpp.toolchain import RUNTIME, Toolchain, ToolFailed
from cudalab.cpp.unsupported import refuse_real_time
from cudalab.ptx import graph
from cudalab.ptx.clang import CUDA_FLAGS, DEVICE_FLAGS, failure_in
from cudalab.ptx.parse import USER_FILE

# The host's code means what it does under nvcc, which by default doesn't optimise it.
_HOST_FLAGS = """-O0 -Xclang -disable-O0-optnone -fPIC -gline-tables-only -fvisibility=hidden -fwrapv
    -fno-finite-loops -fno-delete-null-pointer-checks -fno-strict-return -ffp-contract=off
    -fno-threadsafe-statics -fno-stack-protector -Wno-unused-result"""
# Older than CUDA 10, clang would launch in another way.
_NEW_LAUNCHES = ("-Xclang", "-target-sdk-version=12.0")
_INCLUDES_LIBCXX = re.compile(rb"^[ \t]*#[ \t]*include[ \t]*<([a-z_]+)>", re.MULTILINE)
# They take seconds to parse, and no macro of a program's changes them.
_PRECOMPILED = """algorithm array atomic chrono complex condition_variable deque fstream functional future
    iomanip iostream list map memory mutex numeric queue random set sstream stdexcept string thread
    unordered_map vector"""


class Module(msgspec.Struct):
    ptx: str
    source: str


class Program(msgspec.Struct):
    library: bytes
    modules: list[Module]
    # By half of a site's number.
    places: list[Place | None]
    per_thread_default_stream: bool
    warnings: str
    # Of each file that went into it.
    digests: dict[str, str]


def build(source: Path, nvcc_options: Sequence[str], tools: Toolchain, *, steps: bool = False) -> Program:
    """Raises CompileFailed, or CannotRun for valid CUDA that is unsupported."""
    options = read_options(source.absolute(), nvcc_options)
    inputs: list[object] = [options, steps, Path.cwd(), _digests(map(str, options.sources))]
    while True:
        make = functools.partial(_build, options, tools, steps)
        saved = cached_file([tools.identity, ascii(inputs).encode()], make)
        program = msgspec.msgpack.decode(saved.read_bytes(), type=Program)
        # Only a build tells which headers there are. If one has changed, the key grows by how they are now.
        if (digests := _digests(program.digests)) == program.digests:
            return program
        inputs.append(digests)


def may_need_libcxx(source: Path, nvcc_options: Sequence[str] = ()) -> bool:
    """Whether any of the program's own files includes a header of C++'s."""
    options = read_options(source, nvcc_options)
    folders = [Path(flag[2:]) for flag in options.flags if flag.startswith("-I")]

    def included_by(file: Path) -> list[Path]:
        names = map(os.fsdecode, re.findall(rb'#\s*include\s*["<](.{1,200}?)[">]', _text(file)))
        paths = (folder / name for name in names for folder in (file.parent, *folders))
        return [path.resolve() for path in paths if path.is_file()]

    return any(names_libcxx(_text(file)) for file in graph.reach(options.sources, included_by))


def names_libcxx(text: bytes) -> bool:
    return bool(_slow_headers(text))


def build_libraries(tools: Toolchain, *, with_libcxx: bool) -> None:
    """By building a program that needs them."""
    text = "#include <iostream>\nint main() { std::cout << 1; }\n" if with_libcxx else "int main() {}\n"
    with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
        source = Path(folder, "first.cu")
        source.write_text(text, encoding="utf-8")
        _build(read_options(source, ()), tools, steps=False)


def _digests(paths: Iterable[str]) -> dict[str, str]:
    return {
        path: hashlib.sha256(Path(path).read_bytes()).hexdigest() if os.access(path, os.R_OK) else ""
        for path in paths
    }


def _text(source: Path) -> bytes:
    return source.read_bytes().removeprefix(b"\xef\xbb\xbf") if os.access(source, os.R_OK) else b""


def _slow_headers(text: bytes) -> list[str]:
    return sorted(
        {name.decode() for name in _INCLUDES_LIBCXX.findall(text)}.intersection(_PRECOMPILED.split())
    )


def _build(options: BuildOptions, tools: Toolchain, steps: bool) -> bytes:
    with tempfile.TemporaryDirectory(prefix="cudalab-") as name, ThreadPoolExecutor() as pool:
        try:
            return msgspec.msgpack.encode(_Build(options, tools, Path(name)).run(pool, steps))
        except ToolFailed as failed:
            log = failed.log.replace("cudalab_program_main", "main")
            raise failure_in(log, failed.exit_code, has_host_code=True) from None


class _Build:
    def __init__(self, options: BuildOptions, tools: Toolchain, folder: Path) -> None:
        self._options, self._tools, self._folder = options, tools, folder
        self._cuda = [source for source in options.sources if options.language_of(source) == "cuda"]
        self._warnings: dict[Path, str] = {}
        tools.flags  # noqa: B018  # once, before the threads want it

    def run(self, pool: ThreadPoolExecutor, steps: bool) -> Program:
        tools, sources = self._tools, self._options.sources
        modules, hosts = pool.map(self._device_pass, self._cuda), pool.map(self._host_pass, sources)
        instrumenter = Instrumenter(lambda path: not tools.is_ours(path), steps=steps)
        rewritten = [instrumenter.rewrite(ir) for ir in hosts]
        refuse_real_time(tools.target, missing := _undefined(rewritten))
        objects, compiled = list(pool.map(self._object, sources, rewritten)), list(modules)
        library = self._folder / f"program{tools.suffix}"
        tools.link(objects, library, with_libcxx=_needs_libcxx(missing))
        return Program(
            library=library.read_bytes(),
            modules=compiled,
            places=instrumenter.places,
            per_thread_default_stream=self._options.per_thread_default_stream,
            warnings="".join(self._warnings[source] for source in sources),
            digests=_digests(self._dependencies()),
        )

    def _device_pass(self, source: Path) -> Module:
        made, flags = self._file(source, "ptx"), [*CUDA_FLAGS, *DEVICE_FLAGS, *self._options.flags]
        naming = "-fdebug-compilation-dir=.", f"-fdebug-prefix-map={source}={USER_FILE}"
        self._tools.clang([*self._with_prelude(source, flags), *naming, "-w", *self._files(source, made)])
        return Module(made.read_text(encoding="utf-8", errors="replace"), str(source))

    def _host_pass(self, source: Path) -> str:
        made, language = self._file(source, "ll"), self._options.language_of(source)
        flags = [flag for flag in self._options.flags if not re.match("-.__CUDA_ARCH__|-f", flag)]
        if language == "cuda":
            image = self._file(source, "image")
            image.write_text(f"{self._cuda.index(source)} ", encoding="utf-8")
            flags = self._with_prelude(
                source, [*CUDA_FLAGS, "--cuda-host-only", *_HOST_FLAGS.split(), *flags]
            )
            flags += "-Xclang", "-fcuda-include-gpubinary", "-Xclang", str(image)
        elif language == "c++":
            flags = ["-x", language, "-std=c++17", *_HOST_FLAGS.split(), *flags]
        else:
            flags = ["-x", language, *_HOST_FLAGS.split(), *(f for f in flags if not f.startswith("-std="))]
        quiet = "-Wno-unused-command-line-argument"
        self._warnings[source] = self._tools.clang([*flags, quiet, "-emit-llvm", *self._files(source, made)])
        return made.read_text(encoding="utf-8", errors="replace")

    def _with_prelude(self, source: Path, flags: list[str]) -> list[str]:
        """Precompiled, with the standard headers that the source names."""
        flags = [*flags, *_NEW_LAUNCHES]
        text = "".join(
            f"#include <{name}>\n" for name in ("cudalab/program.h", *_slow_headers(_text(source)))
        )
        # A program's own folders and forced includes come after the prelude.
        general = [flag for flag in flags if not flag.startswith(("-I", "--include"))]

        def precompile() -> bytes:
            with tempfile.TemporaryDirectory(prefix="cudalab-") as folder:
                header, made = Path(folder, "prelude.cu"), Path(folder, "prelude.pch")
                header.write_text(text, encoding="utf-8")
                action = (
                    "-Xclang -emit-pch -Xclang -fmodules-embed-all-files -fpch-instantiate-templates -S -w"
                )
                self._tools.clang([*general, *action.split(), "-fno-temp-file", header, "-o", made])
                return made.read_bytes()

        saved = cached_file([self._tools.identity, ascii((text, general)).encode()], precompile)
        return [*flags, "-Xclang", "-include-pch", "-Xclang", str(saved), "-Xclang", "-fno-validate-pch"]

    def _object(self, source: Path, ir: str) -> Path:
        rewritten, made = self._file(source, "rewritten.ll"), self._file(source, "o")
        rewritten.write_text(ir, encoding="utf-8")
        self._tools.clang(["-O1", "-fPIC", "-w", "-c", rewritten, "-o", made])
        return made

    def _files(self, source: Path, made: Path) -> list[str | Path]:
        return ["-S", "-MMD", "-MT", "made", "-MF", f"{made}.d", source, "-o", made]

    def _file(self, source: Path, suffix: str) -> Path:
        return self._folder / f"{self._options.sources.index(source)}.{suffix}"

    def _dependencies(self) -> Iterable[str]:
        for rule in self._folder.glob("*.d"):
            for path in map(Path.absolute, map(Path, paths_in_rules(rule.read_bytes()))):
                if path.is_file() and not path.is_relative_to(self._folder):
                    yield str(path)


def _undefined(rewritten: list[str]) -> set[str]:
    defined, used = (set().union(*names) for names in zip(*map(external_names, rewritten), strict=True))
    return {plain_name(name) for name in used.difference(defined)}


def _needs_libcxx(undefined: set[str]) -> bool:
    ours = re.findall(r"REPLACES void \*?(\w+)", (RUNTIME / "language.h").read_text(encoding="utf-8"))
    return any(name.startswith(("_Z", "__cxa_", "__dynamic_cast")) for name in undefined.difference(ours))
