"""How long `list` takes, and in the simulator each lab's pair and check: python benchmarks/commands.py"""

import statistics
import sys

from timing import CUDALAB, PYTHON, median_seconds

from cudalab.catalog import all_labs

LIST_RATIO = 2
CHECK_SECONDS = 2


def listing():
    ours, imports = median_seconds([*CUDALAB, "list"], [*PYTHON, "-c", "import click, rich.table"], rounds=15)
    print(
        f"list: {ours:.3f} s against {imports:.3f} s of imports, {ours / imports:.2f}× (target {LIST_RATIO}×)"
    )
    return ours / imports <= LIST_RATIO


def simulated_pairs():
    labs = (lab for lab in all_labs() if lab.variants)
    pairs = {lab.id: [*CUDALAB, "run", lab.id, "--backend", "sim"] for lab in labs}
    yardstick, *times = median_seconds([*PYTHON, "-c", "import numpy"], *pairs.values(), rounds=3)
    slowest = max(zip(times, pairs, strict=True))
    for name, seconds in (("median", statistics.median(times)), (f"slowest, {slowest[1]}", slowest[0])):
        print(
            f"simulated pair, {name}: {seconds:.2f} s, {seconds / yardstick:.1f}× a Python that imports numpy"
        )


def checks():
    """Of solutions, since a right answer takes the most runs."""
    commands = {lab.id: [*CUDALAB, "check", lab.exercise.solution, "--backend", "sim"] for lab in all_labs()}
    times = median_seconds(*commands.values(), rounds=3)
    slowest, lab = max(zip(times, commands, strict=True))
    median = statistics.median(times)
    print(f"check: median {median:.2f} s; slowest, {lab}, {slowest:.2f} s (target {CHECK_SECONDS} s)")
    return slowest <= CHECK_SECONDS


if __name__ == "__main__":
    met = [listing(), checks()]
    simulated_pairs()
    sys.exit(not all(met))
