"""Run lab4's PyTorch programs under torch.profiler, and keep its tables and traces. Needs a GPU.

python docs/profiles/capture.py [FOLDER]
"""

import gzip
import json
import sys
import tempfile
from pathlib import Path

from torch.profiler import ProfilerActivity, profile

from cudalab.catalog import find_lab

END_OF_WARM_UP = "torch.cuda.synchronize()\n"
# These name the machine and its folders.
PRIVATE_KEYS = ("host_name", "traceName")


def capture(variant: str, folder: Path) -> None:
    source = find_lab("lab4", "torch").variant(variant).program.read_text()
    warm_up, sync, loop = source.partition(END_OF_WARM_UP)
    names: dict[str, object] = {}
    exec(warm_up + sync, names)
    with profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA]) as run:
        exec(loop, names)

    table = run.key_averages().table(sort_by="self_cpu_time_total", row_limit=8)
    (folder / f"{variant}.txt").write_text(table)
    with tempfile.TemporaryDirectory() as scratch:
        run.export_chrome_trace(f"{scratch}/trace.json")
        trace = json.loads(Path(scratch, "trace.json").read_text())
    kept = {key: value for key, value in trace.items() if key not in PRIVATE_KEYS}
    (folder / f"{variant}.json.gz").write_bytes(gzip.compress(json.dumps(kept).encode(), mtime=0))


if __name__ == "__main__":
    for name in ("broken", "fixed"):
        capture(name, Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
