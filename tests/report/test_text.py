import io
import re

import pytest
from report_samples import (
    MS,
    US,
    Sketch,
    handover,
    hoisted_poll,
    hostile_result,
    many_kernels,
    result_of,
    shown,
    stuck_flag,
    wait_cycle,
)
from rich.cells import cell_len
from rich.console import Console

from cudalab.catalog import all_labs, find_lab, lab_teaching
from cudalab.model.trace import Site
from cudalab.report.findings import FindingView
from cudalab.report.text import run_report, script_report
from cudalab.report.words import duration
from cudalab.runner.labs import LabRunner

RECORDED = [lab for lab in all_labs() if lab.variants and lab.variant("broken").recording.exists()]


def flowing(renderable):
    return " ".join(shown(renderable).split())


def as_variant(trace, name, **changes):
    return result_of(trace, variant=find_lab("lab4").variant(name), **changes)


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [
        (0, "0 ns"),
        (999, "999 ns"),
        (7070, "7.07 µs"),
        (999_800, "1 ms"),
        (80_381_000, "80.4 ms"),
        (36 * 10**11, "3,600 s"),
    ],
)
def test_durations(nanoseconds, text):
    assert duration(nanoseconds) == text


def test_a_finding_reads_like_a_compiler_error():
    trace = stuck_flag()
    assert shown(FindingView(wait_cycle(trace, count=3), trace)).splitlines() == [
        "error[wait-cycle]: the host and work wait for each other (3 times)",
        "  --> demo.py:4",
        "  host  line 4  work.synchronize()  waits for work",
        "  work  line 1  count()             polls `running`",
        "  work  line 3  upload()            would release it, but is queued behind it",
        f"fix: send the copy on another stream. See {lab_teaching('wait-cycle', '').id}.",
    ]


def test_reasons_go_under_their_steps_in_a_narrow_terminal():
    trace = stuck_flag()
    lines = shown(FindingView(wait_cycle(trace), trace), 60).splitlines()
    assert lines[2:4] == ["  host  line 4  work.synchronize()", "                └ waits for work"]


def test_the_compiled_loop_stands_beside_its_source_with_the_load_marked():
    trace = stuck_flag()
    assert shown(FindingView(hoisted_poll(trace), trace)).splitlines()[3:8] == [
        "  poll.cu                 compiled to (PTX)",
        "  2 │ while (*flag) {}      ld.global.u32 %r1, [%rd3];",
        "                            ^^^^^^^^^^^^^ the load, outside the loop",
        "                          $L1:",
        "                            bra.uni $L1;",
    ]


def test_cuda_in_a_python_string_is_found_by_the_python_files_line():
    trace = stuck_flag()
    text = shown(FindingView(hoisted_poll(trace, within=Site("demo.py", 10)), trace))
    assert "--> demo.py:11 (kernel line 2)" in text
    assert "11 │ while (*flag) {}" in text


def test_a_healthy_script_gets_a_short_report_without_its_output():
    trace = handover(recorded=True)
    trace.stdout = "already shown"
    text = shown(script_report(result_of(trace)))
    assert "[GPU: Test GPU]" in text and "No findings." in text and "already shown" not in text
    assert len(text.splitlines()) <= 16


def test_calls_are_listed_with_loops_folded_unless_a_finding_gives_them():
    sketch = Sketch("work")
    for number in range(1000):
        sketch.queue("kernel", "step", 0, at=number * 10 * US)
    sketch.queue("kernel", "step", 0, at=10 * MS, returns=None)
    text = flowing(script_report(result_of(sketch.cut())))
    assert "line 1 1,000 × step() 5 µs never started line 1 step() never returned never started" in text
    trace = stuck_flag()
    assert "on the host" not in flowing(script_report(result_of(trace, wait_cycle(trace))))


def test_the_speed_up_is_given_only_when_both_runs_came_to_a_correct_end():
    fixed = as_variant(many_kernels(100, length=0), "fixed")
    slow = many_kernels(250, length=0)
    claim = "fixed ran 2.5× as fast as broken: 1 ms against 2.5 ms."
    assert claim in flowing(run_report([as_variant(slow, "broken", outcome="slow"), fixed]))
    assert "as fast" not in flowing(run_report([as_variant(slow, "broken", outcome="wrong"), fixed]))
    slow.backend = "sim"
    mixed = flowing(run_report([as_variant(slow, "broken", outcome="slow"), fixed]))
    assert "as fast" not in mixed and "[broken: simulation" in mixed and "[fixed: GPU" in mixed


def test_the_speed_up_leaves_out_set_up_that_is_most_of_a_run():
    runs = [LabRunner("replay").run(find_lab("lab24").variant(name)) for name in ("broken", "fixed")]
    for run in runs:
        run.trace.ending.running_time = 200 * MS
    assert re.search(r"fixed ran [\d.]+× as fast as broken: .* ms, without set-up", flowing(run_report(runs)))


def test_surprises_advice_blind_spots_and_trimmed_output_are_told():
    trace = stuck_flag()
    trace.stdout = "".join(f"row {number}\n" for number in range(100))
    trace.blind_spots.append("A child process was not traced.")
    text = flowing(run_report([as_variant(trace, "fixed", surprises=("it hung",), advice="Raise it.")]))
    assert "unexpected: it hung" in text and "as the lab says" not in text
    assert "output: row 0 … 95 more lines row 96 row 97 row 98 row 99 note: Raise it." in text
    assert "note: Raise it. note: A child process" in text
    assert "next: `cudalab show lab4`" in text


def test_a_run_that_did_nothing_says_so():
    assert "there is no timeline" in shown(script_report(result_of(Sketch().end(0))))


@pytest.mark.parametrize("width", [20, 60, 80, 140])
def test_a_users_text_stays_text(width):
    text = shown(run_report([hostile_result()]), width, color_system="standard", force_terminal=True)
    plain = re.sub(r"\x1b\[[0-9;]*m", "", text)
    assert not re.search("[\x1b\x07\u202e]", plain)
    assert "[bold red]x[/]" in plain
    assert max(map(cell_len, plain.splitlines())) <= width


def test_wide_names_leave_the_tracks_in_line():
    lines = shown(
        script_report(result_of(stuck_flag(stream="漢字のとても長いストリーム名", kernel="数える")))
    )
    assert (
        len(
            {cell_len(line[: line.index("╳")]) for line in lines.splitlines() if "≈█" in line or "≈░" in line}
        )
        == 1
    )


def test_a_pipe_that_is_not_utf8_gets_symbols_that_it_has():
    pipe = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    trace = stuck_flag()
    Console(file=pipe, width=80).print(run_report([result_of(trace), result_of(handover(recorded=True))]))
    assert b"# count ###" in pipe.buffer.getvalue()


@pytest.mark.parametrize("lab", RECORDED, ids=lambda lab: lab.id)
def test_a_recorded_lab_fits_80_columns_and_names_its_evidence(lab):
    results = [LabRunner("replay").run(lab.variant(name)) for name in ("broken", "fixed")]
    lines = shown(run_report(results)).splitlines()
    assert lines[1].startswith("[recording of NVIDIA")
    assert all(cell_len(line) <= 80 and line == line.rstrip() for line in lines)
    first, second = (line for line in lines if "╷0" in line)
    assert first == second
