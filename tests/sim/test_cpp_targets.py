"""C++ is built for Windows and macOS, from any system. Nothing here is run."""

import re
import struct
import subprocess
from pathlib import Path

import pytest

from cudalab.cpp.build import build
from cudalab.cpp.toolchain import Toolchain
from cudalab.cpp.unsupported import refuse_real_time
from cudalab.errors import CannotRun
from cudalab.ptx import symbols
from cudalab.ptx.clang import zig_folder

CASES = Path(__file__).parents[1] / "cases" / "cuda"
WINDOWS, MACOS = "x86_64-windows-gnu", "aarch64-macos.13.0"
# How an object begins: COFF's number for x86-64, and Mach-O's magic with its number for arm64.
HEADS = {WINDOWS: b"\x64\x86", MACOS: b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01"}


class WithoutLibraries(Toolchain):
    """zig takes minutes to build libc++, and C's library for Windows. This only keeps the objects."""

    objects: list[bytes]

    def link(self, objects, library, *, with_libcxx):
        self.objects = [path.read_bytes() for path in (self._runtime(with_libcxx), *objects)]
        self.with_libcxx = with_libcxx
        library.touch()


def compiled(name, target, folder, monkeypatch):
    # A build that was cached would not link, and this one must not be found by others.
    monkeypatch.setenv("CUDALAB_CACHE", str(folder / "cache"))
    program = build(CASES / name, [], tools := WithoutLibraries(target))
    assert ".entry" in program.modules[0].ptx
    assert all(each.startswith(HEADS[target]) for each in tools.objects)
    return tools


def mach_o_imports(library):
    # The load commands follow the header, and that of kind 2 gives the symbol table.
    at = 32
    while (command := struct.unpack_from("6I", library, at))[0] != 2:
        at += command[1]
    _, _, table, count, names, _ = command
    entries = struct.iter_unpack("IB11x", library[table : table + 16 * count])
    return {library[names + name :].partition(b"\0")[0].decode() for name, kind in entries if kind == 1}


@pytest.mark.slow
def test_a_program_with_c_headers_links_for_macos():
    program = build(CASES / "read_before_download_ends.cu", [], Toolchain(MACOS))
    assert program.library.startswith(HEADS[MACOS])
    assert b"cudalab_run" in program.library
    imports = mach_o_imports(program.library)
    assert "_malloc" in imports
    assert not imports & {"_pthread_create", "_pthread_mutex_lock", "_clock_gettime", "_nanosleep", "_time"}


@pytest.mark.slow
def test_a_program_with_c_headers_links_for_windows_but_for_the_systems_functions(tmp_path, monkeypatch):
    tools = compiled("read_before_download_ends.cu", WINDOWS, tmp_path, monkeypatch)
    for name, content in zip(names := ("runtime.o", "program.o"), tools.objects, strict=True):
        (tmp_path / name).write_bytes(content)
    options = "-lldmingw", "-dll", "-noentry", "-force:unresolved", "-errorlimit:0", "-out:program.dll"
    command = [zig_folder() / "zig", "lld-link", *options, *names]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    missing = set(re.findall(r"undefined symbol: (?:__declspec\(dllimport\) )?(.*)", log))
    assert {"malloc", "AddVectoredExceptionHandler"} <= missing
    assert not [name for name in missing if re.search("cuda|thread_|sem_|clock|time|[Ss]leep|::", name)]
    assert not tools.with_libcxx
    assert b"cudalab_run" in (tmp_path / "program.dll").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("target", HEADS)
def test_the_runtime_has_the_thread_functions_that_libcxx_headers_call(target, tmp_path, monkeypatch):
    tools = compiled("mapped_poll_volatile.cu", target, tmp_path, monkeypatch)
    pattern = rb"_ZNSt3__1\d+__libcpp_thread_\w+" if target == WINDOWS else rb"_pthread_create\b"
    defined, used = (set(re.findall(pattern, each)) for each in tools.objects)
    assert tools.with_libcxx
    assert used
    assert used <= defined


@pytest.mark.parametrize(
    ("target", "name", "words"),
    [
        (WINDOWS, "CreateThread", "CreateThread on Windows"),
        (WINDOWS, "EnterCriticalSection", "EnterCriticalSection on Windows"),
        (WINDOWS, "pthread_rwlock_rdlock", "pthread_rwlock_rdlock on Windows"),
        (MACOS, "dispatch_semaphore_wait", "dispatch_semaphore_wait on macOS"),
        (MACOS, "_ZNSt3__120__libcpp_atomic_waitEPVKvx", "std::atomic's wait"),
    ],
)
def test_only_what_would_run_in_real_time_is_refused(target, name, words):
    replaced = ["Sleep", "pthread_create", "pthread_cond_timedwait64", "mach_absolute_time"]
    refuse_real_time(target, replaced)
    with pytest.raises(CannotRun, match=words):
        refuse_real_time(target, [*replaced, name])


@pytest.mark.parametrize("symbol", ["_Z4fillPi", "_ZL4fill5Point", "_ZN4demo4fillIfEEvT_", "_Z4fill5Point"])
def test_a_kernel_is_named_where_no_library_demangles(symbol, monkeypatch):
    def missing(name):
        raise OSError(name)

    monkeypatch.setattr(symbols.ctypes, "CDLL", missing)
    assert symbols.short_name.__wrapped__(symbol) == "fill"
