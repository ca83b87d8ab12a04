import contextlib
import itertools
import math
import os

import psutil
import pytest
from games import Player, at_random, played_out, playing
from msgspec.structs import replace
from running import cudalab, cudalab_json, is_gone, wait_until, write_program

from cudalab.catalog import all_labs, find_lab
from cudalab.errors import CannotRun
from cudalab.model.file import load_runs, save_runs
from cudalab.model.schedule import Move, Schedule
from cudalab.record.journal.job import SimOptions
from cudalab.runner.game import Abandoned, Game
from cudalab.runner.labs import LabRunner

PLAYED = [
    f"{each.id}:{each.language}"
    for lab in all_labs()
    for each in lab.in_every_language()
    if each.manifest.play and each.language != "torch"
]
SEEDS = range(int(os.environ.get("CUDALAB_FUZZ_ROUNDS", "2")))


def threads_first(legal):
    """Then the operation that was queued last."""
    return max(legal, key=lambda choice: math.inf if choice.operation is None else choice.operation)


def streams_first(legal):
    return legal[-1]


def streams_in_turn():
    turns = itertools.count()
    return lambda legal: legal[0 if legal[0].operation is None else next(turns) % len(legal)]


def game_of(lab, variant):
    return Game.of_variant(find_lab(*lab.split(":")).variant(variant))


def workers():
    found = []
    for child in psutil.Process().children():
        with contextlib.suppress(psutil.NoSuchProcess):
            found += [child] if not is_gone(child) and "cudalab.worker" in child.cmdline() else []
    return found


@pytest.mark.sampled(one_in=10)
@pytest.mark.parametrize("lab", PLAYED)
def test_some_moves_break_the_broken_program_as_its_lab_says(lab):
    strategies = threads_first, streams_first, streams_in_turn()
    endings = (played_out(game_of(lab, "broken"), choose).result for choose in strategies)
    broken = next(result for result in endings if result.outcome != "ok")
    declared = find_lab(*lab.split(":")).variant("broken").declared
    assert broken.outcome == declared.outcome
    assert set(declared.findings) <= {finding.rule for finding in broken.findings}


@pytest.mark.slow
@pytest.mark.parametrize("lab", PLAYED)
def test_no_moves_break_the_fixed_program(lab):
    for choose in (threads_first, *map(at_random, SEEDS)):
        result = played_out(game_of(lab, "fixed"), choose).result
        assert (result.outcome, result.findings) == ("ok", ()), result.trace.schedule


@pytest.mark.sampled(one_in=3)
@pytest.mark.parametrize("lab", ["lab3", "lab15", "lab17"])
def test_a_saved_game_replays_exactly(lab, tmp_path):
    variant = find_lab(lab).variant("broken" if lab == "lab3" else "fixed")
    played = played_out(Game.of_variant(variant), at_random(1)).result
    save_runs(tmp_path / "game.json", [played.saved()])
    schedule = load_runs(tmp_path / "game.json")[0].trace.schedule
    assert len(schedule.moves) > 5
    again = LabRunner(sim=SimOptions(schedule=schedule)).run(variant).trace
    for part in ("calls", "operations", "ending", "stdout", "schedule"):
        assert getattr(again, part) == getattr(played.trace, part)


def test_a_copy_can_go_before_or_after_the_hosts_read_and_undo_needs_no_worker():
    with contextlib.closing(game_of("lab8", "broken")) as game:
        player = Player(game)
        player.move("host", "host", "stream", "stream")
        fork = player.board
        assert player.values["data"].runs[0] == ("10", 1)
        assert player.values["result"].runs == (("0", 256),)
        player.move("host")
        player.end()
        assert (player.result.outcome, player.result.trace.stdout) == ("wrong", "result: [0, 0, 0, 0]\n")
        assert game.position(fork.position.moves).done()
        player.board = fork
        player.move("stream", "host", "host")
        assert player.board.trace.stdout == "result: [10, 11, 12, 13]\n"
        player.end()
        assert player.result.outcome == "ok"
        assert "Not broken this time" in player.board.verdict(None).plain
    wait_until(lambda: not workers())


def test_each_rule_of_order_is_given_as_the_reason(tmp_path):
    body = """
        a, b, c, ready = cuda.Stream(), cuda.Stream(1), cuda.Stream(1), cuda.Event()
        busy(1, a)
        ready.record(a)
        b.wait_for_event(ready)
        cuda.memset_d32(
            data, 0, 1
        )
        c.wait_for_event(cuda.Event())
        b.synchronize()
    """
    with playing(tmp_path, body) as player:
        player.move(*["host"] * 3)
        before = player.board
        player.move("host")
        assert "waits for nothing" in player.board.news(before).plain
        player.move("host")
        assert player["host"].reason == "blocked: waits for wait for ready on b (line 5)"
        assert player["b"].reason == "holds the stream until record of ready on a (line 4)"
        assert player["default"].reason.startswith("by the default stream's rule, waits for record of ready")
        assert "pending" in player.board.events().plain
        player.move("a")
        assert player["default"].move


@pytest.mark.slow
@pytest.mark.parametrize(
    ("lab", "order", "stuck", "reason"),
    [
        ("lab1", ["stream", "host"], "stream", "spins in a loop"),
        ("lab6", ["stream", "host"], "host", "the launch queue is full"),
        ("lab16", ["host", "listener"], "sender", "a kernel was loaded after work was queued"),
        ("lab17", ["host", "stream"], "stream", "needs Python's GIL"),
        ("lab18", ["default", "host"], "default", "no room on the GPU for the rest"),
    ],
)
def test_a_hang_says_why_nothing_can_move(lab, order, stuck, reason):
    with contextlib.closing(game_of(lab, "broken")) as game:
        player = Player(game)
        player.move(*order, far=True)
    assert "You broke it. It hangs: nothing can ever move again" in player.board.verdict(None).plain
    assert reason in player[stuck].reason
    assert lab != "lab6" or player["stream"].next.plain.endswith("1,021 × step")


@pytest.mark.slow
def test_a_blocking_upload_of_pageable_memory_returns_before_its_bytes_arrive(tmp_path):
    body = """
        large, source = cuda.mem_alloc(1 << 20), np.ones(1 << 18, np.int32)
        cuda.memcpy_htod(large, source)
        source[:] = 2
        cuda.Context.synchronize()
    """
    with playing(tmp_path, body) as player:
        player.move("host")
        assert player.values["large"].runs[0][0] == "0"
        player.move("default")
        assert player.values["large"].runs[0][0] == "1"


@pytest.mark.slow
def test_a_kernel_that_fills_the_gpu_keeps_another_out_until_its_flag_falls(tmp_path):
    body = """
        a, b = cuda.Stream(), cuda.Stream()
        gate(np.intp(flag.base.get_device_pointer()), block=(1024, 1, 1), grid=(4, 1), stream=a)
        busy(1, b)
        flag[0] = 0
        cuda.Context.synchronize()
    """
    with playing(tmp_path, body, profile="small") as player:
        player.move("a", "host", "host")
        assert player["b"].reason.startswith("no room on the GPU")
        player.move("host")
        assert player["a"].next.plain == "empty"
        player.move("b", "host")
        assert player.result.outcome == "ok"


@pytest.mark.slow
def test_threads_and_callbacks_move_line_by_line_and_a_time_limit_runs_out_only_if_chosen(tmp_path):
    body = """
        import threading
        total, done, stream = [0], threading.Event(), cuda.Stream()
        def count():
            seen = total[0]
            total[0] = seen + 1
            done.set()
        kit.add_callback(stream, count)
        thread = threading.Thread(target=count)
        thread.start()
        print(done.wait(timeout=5))
        thread.join()
        stream.synchronize()
        assert total[0] == 2
    """
    with playing(tmp_path, body) as player:
        player.move("host", "host", "host", "stream", "callbacks", "thread 2")
        assert player["stream"].reason == "the stream waits until its callback has returned"
        assert player.board.trace.stdout == ""
        player.move("host", "host")
        assert player.board.trace.stdout == "False\n"
        assert player["host"].reason == "waits for another thread"
        player.move("thread 2", "callbacks", "host", far=True)
        assert player.result.outcome == "wrong"


@pytest.mark.slow
def test_a_polling_host_moves_one_pass_at_a_time_and_holds_count_towards_no_limit(tmp_path):
    body = """
        stream = cuda.Stream()
        busy(1, stream)
        time.sleep(60)
        while not stream.is_done(): pass
        print("done")
    """
    with playing(tmp_path, body) as player:
        player.move("host", "host", "host")
        assert player["host"].site.line == 5
        player.move("host", far=True)
        assert player["host"].site.line == 5
        player.move("stream", "host", "host")
        assert (player.result.outcome, player.result.trace.stdout) == ("ok", "done\n")


@pytest.mark.slow
def test_a_move_that_never_ends_can_be_given_up(tmp_path):
    with playing(tmp_path, "busy(1)\nwhile True: time.sleep(1)") as player:
        endless = player.game.position((Move("all"),))
        player.move("default")
        with pytest.raises(Abandoned):
            endless.result()
    wait_until(lambda: not workers())


@pytest.mark.slow
def test_programs_that_fail_or_are_refused(tmp_path):
    with playing(tmp_path, "SourceModule('__global__ void k() { oops; }')") as player:
        assert "no choice to make. It failed: CompileError" in player.board.verdict(None).plain
    with playing(tmp_path, "pycuda.autoinit.context.push()") as player:
        assert player.result.reason == "the process died of SIGABRT"
    with playing(tmp_path, "busy(1)\nimport ctypes; ctypes.CDLL('libcuda.so.1')") as player:
        with pytest.raises(CannotRun, match="doesn't support"):
            player.move("host")
        player.move("default")


@pytest.mark.slow
def test_trace_replays_a_game_and_refuses_moves_that_do_not_fit(tmp_path):
    body = "busy(1)\nprint(cuda.Event().record().query())"
    with playing(tmp_path, body) as player:
        player.move("default", "host")
    saved, program = player.result.saved(), write_program(tmp_path, body)
    save_runs(tmp_path / "game.json", [saved])
    _, report = cudalab_json("trace", program, "--schedule", tmp_path / "game.json")
    assert report["runs"][0]["stdout"] == saved.trace.stdout
    wrong = replace(saved.trace, schedule=Schedule(moves=(Move("stream", 99),)))
    save_runs(tmp_path / "game.json", [replace(saved, trace=wrong)])
    done = cudalab("trace", program, "--schedule", tmp_path / "game.json")
    assert "These moves can't be made again" in done.stderr
