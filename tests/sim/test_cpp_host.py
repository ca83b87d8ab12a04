"""C++ host code in the simulator: its errors, its memory accesses, its clocks, and its build."""

import textwrap
from pathlib import Path

import pytest
from games import at_random, played_out

from cudalab.cpp.build import may_need_libcxx
from cudalab.errors import CannotRun
from cudalab.model.integrity import first_flaw
from cudalab.runner.game import Game
from cudalab.runner.scripts import trace_script

# A body begins on line 10.
PRELUDE = """#include <unistd.h>
__global__ void fill(int *data, int ms) {
    for (long long start = clock64(); clock64() - start < ms * 1500000LL;);
    data[threadIdx.x] = 7;
}
int main(int count, char **arguments) {
    int *device, *host, plain[1024] = {};
    cudaMalloc(&device, 4096), cudaMallocHost(&host, 4096);
    cudaStream_t stream; cudaStreamCreate(&stream);
"""
# It takes lines 10 and 11, and writes the first 64 of `host`.
DOWNLOAD = """fill<<<1, 64, 0, stream>>>(device, 5);
cudaMemcpyAsync(host, device, 256, cudaMemcpyDeviceToHost, stream);
"""


@pytest.fixture
def write(tmp_path):
    def program(body, name="program.cu"):
        (tmp_path / name).write_text(PRELUDE + textwrap.dedent(body) + "\n}\n")
        return str(tmp_path / name)

    return program


def traced(program, *arguments, **options):
    result = trace_script(str(program), arguments, backend="sim", wall_timeout=60, **options)
    assert first_flaw(result.trace) is None
    return result


def found(result):
    return [(finding.rule, finding.site.line) for finding in result.findings]


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("access", "races"),
    [
        ("memcpy(plain, host + 60, 16);", True),
        ("memset(host, 0, 4);", True),
        ("fwrite(host, 4, 2, tmpfile());", True),
        ("struct Four { int all[4]; } four = *(Four *)host;", True),
        ("for (int k = 1023; k >= 0; k--) plain[k] = host[k];", True),
        ("for (int k = 0; k < 1024; k += 32) host[k] = 1;", True),
        ("memcpy(plain, host + 64, 16);", False),
        ("for (int k = 64; k < 1024; k += 3) host[k] += host[1023];", False),
        ("for (int k = 0; k < 99999; k++) host[64 + rand() % 960]++;", False),
    ],
)
def test_a_host_access_races_only_if_it_touches_the_copys_bytes(write, access, races):
    result = traced(write(DOWNLOAD + access + "\ncudaStreamSynchronize(stream);"))
    assert found(result) == [("host-race", 12)] * races


def test_the_host_races_with_a_kernel_on_managed_memory(write):
    body = 'cudaMallocManaged(&host, 256);\nfill<<<1, 64>>>(host, 5);\nprintf("%d", host[3]);'
    assert found(traced(write(body))) == [("host-race", 12)]


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    "wait",
    ["while (!*host);", "while (cudaStreamQuery(stream));", "do usleep(10); while (!*(volatile int *)host);"],
)
def test_a_poll_lets_time_pass(write, wait):
    result = traced(write(DOWNLOAD + wait + 'cudaStreamSynchronize(stream); printf("%d", *host);'))
    assert (result.outcome, result.trace.stdout) == ("ok", "7")


def test_a_poll_that_nothing_ends_is_a_hang(write):
    assert traced(write("while (!*(volatile int *)host);")).outcome == "hang"


@pytest.mark.slow
def test_a_long_loop_that_rereads_pinned_memory_is_no_poll(write):
    result = traced(write('long k = 0; *host = 300000000; while (k < *host) k++; printf("%ld", k);'))
    assert (result.outcome, result.trace.stdout) == ("ok", "300000000")


def test_clocks_and_sleeps_are_virtual(write):
    body = """
    timespec first, last;
    clock_t ticks = clock(); time_t seconds = time(0); clock_gettime(CLOCK_MONOTONIC, &first);
    sleep(3600);
    clock_gettime(CLOCK_MONOTONIC, &last);
    printf("%ld %ld %ld", last.tv_sec - first.tv_sec, time(0) - seconds, (clock() - ticks) / CLOCKS_PER_SEC);
    """
    assert traced(write(body)).trace.stdout == "3600 3600 3600"


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize(
    ("crash", "message"),
    [
        ('printf("%d", *device);', "SIGSEGV"),
        ("*(int *)0 = 1;", "SIGSEGV"),
        (
            "struct A { static int f() { volatile int x[99]; return f() + *x; } }; A::f();",
            "SIGSEGV",
        ),
        ("assert(count == 9);", "`count == 9` failed"),
        ("abort();", "SIGABRT"),
    ],
)
def test_a_crash_has_its_line_and_the_trace_so_far(write, crash, message):
    result = traced(write(DOWNLOAD + f'printf("so far"); {crash}'))
    ending = result.trace.ending
    assert (result.outcome, ending.site.line, result.trace.stdout) == ("error", 12, "so far")
    assert message in ending.message and len(result.trace.operations) == 2


def test_exit_runs_the_handlers_and_gives_its_code(write):
    result = traced(write('atexit([] { puts("last"); }); puts(arguments[1]); exit(4);'), "née à")
    assert (result.trace.ending.exit_code, result.trace.stdout) == (4, "née à\nlast\n")


def test_a_compile_error_has_its_file_and_line(write, tmp_path):
    (tmp_path / "own.h").write_text("\n\nint broken = ;\n")
    ending = traced(write('#include "own.h"')).trace.ending
    assert (ending.site.file, ending.site.line) == ("own.h", 3) and ending.message.startswith("CompileError")


@pytest.mark.slow  # a missing C++ name may be libc++'s, so that is built first
def test_a_function_that_is_never_defined_is_named(write):
    result = traced(write("void missing(); missing();"))
    assert result.outcome == "error" and "missing" in result.trace.ending.message


def test_a_library_that_the_simulator_lacks_is_refused(write):
    with pytest.raises(CannotRun, match="cublas"):
        traced(write(""), nvcc_options=["-lcublas"])


def test_a_fork_is_refused_at_its_line(write):
    with pytest.raises(CannotRun, match=r"(?s)fork.*10|10.*fork"):
        traced(write("fork();"))


def test_an_exit_that_abandons_work_is_noted(write):
    def notes(body):
        return " ".join(traced(write(DOWNLOAD + body)).trace.blind_spots)

    assert "exited before" in notes("") and not notes("cudaDeviceSynchronize();")


def test_the_standard_library_is_foreseen_through_the_programs_own_headers(write, tmp_path):
    (common := tmp_path / "common").mkdir()
    (common / "outer.h").write_text('#include "inner.h"')
    (common / "inner.h").write_text("#include <outer.h>\n#include <fstream>")
    program = Path(write("#include <outer.h>"))
    assert may_need_libcxx(program, ["-I", str(common)]) and not may_need_libcxx(program)


def test_a_changed_header_is_built_again(write, tmp_path):
    program = write('#include "own.h"')
    for word in ("first", "second", "first"):
        (tmp_path / "own.h").write_text(f'printf("{word}");')
        assert traced(program).trace.stdout == word


def test_a_file_as_people_save_it(tmp_path):
    folder = tmp_path / "mes devoirs #1"
    folder.mkdir()
    text = PRELUDE + DOWNLOAD + 'printf("%d", *host);\ncudaStreamSynchronize(stream);\n}\n'
    (folder / "Été.CU").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    (finding,) = traced(folder / "Été.CU").findings
    assert (finding.rule, finding.site.file, finding.site.line) == ("host-race", "Été.CU", 12)


def test_the_default_stream_can_be_each_threads_own(write):
    program = write(
        "fill<<<1, 4, 0, stream>>>(device, 5);\nfill<<<1, 4>>>(device, 0);\ncudaDeviceSynchronize();"
    )
    assert "stream-race" not in dict(found(traced(program)))
    assert found(traced(program, nvcc_options=["--default-stream", "per-thread"])) == [("stream-race", 11)]


@pytest.mark.slow
def test_a_race_that_came_out_right_has_a_witness(write):
    result = traced(
        write(DOWNLOAD + 'usleep(50000);\nprintf("%d", *host);\ncudaStreamSynchronize(stream);'), witness=True
    )
    (finding,) = result.findings
    assert (result.trace.stdout, result.witnesses[finding].held.trace.stdout) == ("7", "0")


@pytest.mark.slow
def test_a_game_can_break_a_racy_program_and_not_a_sound_one(write):
    def outputs(wait):
        program = write(DOWNLOAD + wait + '\nprintf("%d", *host);\ncudaStreamSynchronize(stream);')
        return {played_out(Game.of_script(program), at_random(seed)).trace.stdout for seed in range(5)}

    assert "0" in outputs("usleep(50000);") and outputs("cudaStreamSynchronize(stream);") == {"7"}


@pytest.mark.slow
def test_the_host_and_a_kernel_share_cudas_atomics(tmp_path):
    (program := tmp_path / "atomics.cu").write_text("""#include <cuda/atomic>
#include <stdio.h>
using Shared = cuda::atomic_ref<int, cuda::thread_scope_system>;
__global__ void echo(int *question, int *answer) {
    while (!Shared(*question).load(cuda::memory_order_acquire));
    Shared(*answer).store(Shared(*question).load() + 1, cuda::memory_order_release);
}
int main() {
    int *words;
    cudaHostAlloc(&words, 8, cudaHostAllocMapped);
    words[0] = words[1] = 0;
    cuda::atomic<int> count(40);
    count.fetch_add(1);
    echo<<<1, 1>>>(words, words + 1);
    Shared(words[0]).store(count, cuda::memory_order_release);
    while (!Shared(words[1]).load(cuda::memory_order_acquire));
    cudaDeviceSynchronize();
    printf("%d\\n", words[1]);
}
""")
    result = traced(program)
    assert (result.outcome, result.trace.stdout, found(result)) == ("ok", "42\n", [])


@pytest.mark.slow
@pytest.mark.parametrize(("use", "noted"), [("", False), ("return !found.numRegs;", True)])
def test_the_note_on_registers_is_for_a_program_that_reads_them(write, use, noted):
    result = traced(write(f"cudaFuncAttributes found; cudaFuncGetAttributes(&found, fill); {use}"))
    assert result.outcome == "ok"
    assert any("registers" in note for note in result.trace.blind_spots) == noted
