"""Put the figures into labs/closing.md, from the real output that is kept beside this file.

capture.py wrote broken.* and fixed.txt. cudalab.json.gz is a recording of the same broken program.
"""

import gzip
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console

from cudalab.report.export import to_perfetto
from cudalab.report.text import timelines_report
from cudalab.runner.saved import open_results

HERE = Path(__file__).parent
PAGE = HERE.parents[1] / "labs" / "closing.md"
WIDTH = 76
COLUMNS = ("Name", "Self CPU %", "Self CPU", "Self CUDA", "# of Calls")
# Of a Chrome trace, this many microseconds are drawn: two steps.
SHOWN = 146_000
NAME_WIDTH = 16
FIGURE = re.compile(r"(?<=```text\n).*?(?=\n```)", re.DOTALL)


def timeline() -> str:
    console = Console(file=(text := io.StringIO()), width=WIDTH, color_system=None)
    console.print(timelines_report(open_results(HERE / "cudalab.json.gz")))
    return text.getvalue().rstrip()


def table(variant: str, rows: int) -> str:
    """The first rows of torch.profiler's table, in the columns that fit, and its totals."""
    lines = (HERE / f"{variant}.txt").read_text().splitlines()
    cells = [re.split(" {2,}", line.strip()) for line in (lines[1], *lines[3 : 3 + rows])]
    kept = [[row[cells[0].index(column)] for column in COLUMNS] for row in cells]
    drawn = [f"{name:<24}" + "".join(f"{cell:>12}" for cell in rest) for name, *rest in kept]
    return "\n".join([*drawn, "…", *lines[-2:]])


def tracks(trace: dict) -> str:
    """A Chrome trace's first slices: a row for each thread and each depth at which a slice is wide enough."""
    events = trace["traceEvents"]
    names = {(e["pid"], e["tid"]): e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["ts"], -e["dur"]))
    by_thread = defaultdict(list)
    for each in slices:
        if (each["pid"], each["tid"]) in names:
            by_thread[each["pid"], each["tid"]].append(each)
    ticks = range(0, SHOWN - 20_000, 40_000)
    ruler = " " * NAME_WIDTH
    for tick in ticks:
        ruler = ruler.ljust(NAME_WIDTH + column(tick)) + (f"╷{tick // 1000} ms" if tick else "╷0")
    lines = [ruler]
    for thread in sorted(by_thread, key=lambda key: names[key].startswith(("stream", "GPU"))):
        # The system's name for a thread follows in brackets.
        name = names[thread].partition(" (")[0]
        for depth, row in enumerate(rows(by_thread[thread], slices[0]["ts"])):
            lines.append(f"{'' if depth else name:<{NAME_WIDTH}}{row}".rstrip())
    return "\n".join(lines)


def column(microseconds: float) -> int:
    return int(microseconds / SHOWN * (WIDTH - NAME_WIDTH))


def rows(slices: list[dict], zero: float) -> Iterator[str]:
    cells = defaultdict(lambda: [" "] * (WIDTH - NAME_WIDTH))
    ends: list[float] = []
    for each in slices:
        start, end = each["ts"] - zero, each["ts"] + each["dur"] - zero
        if end > SHOWN:
            break
        ends = [*(outer for outer in ends if outer > start), end]
        first, room = column(start), column(end) - column(start) - 2
        if room > 2:
            name = each["name"].replace("at::cuda::(anonymous namespace)::", "")
            label = name if len(name) <= room else name[: room - 1] + "…"
            cells[len(ends)][first : first + room + 2] = f"[{label:<{room}}]"
        elif len(ends) == 1:
            cells[1][first] = "│"
    return ("".join(cells[depth]) for depth in sorted(cells))


def figures() -> list[str]:
    """In the page's order."""
    theirs = json.loads(gzip.decompress((HERE / "broken.json.gz").read_bytes()))
    ours = json.loads(to_perfetto(open_results(HERE / "cudalab.json.gz")))
    return [timeline(), table("broken", 4), table("fixed", 1), tracks(theirs), tracks(ours)]


def with_figures(page: str) -> str:
    remaining = figures()
    return FIGURE.sub(lambda _: remaining.pop(0), page)


if __name__ == "__main__":
    PAGE.write_text(with_figures(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
