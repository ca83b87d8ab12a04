"""CUDA's runtime API over the simulator's driver, and what else a C++ program's host code calls.

cudalab/cpp has the other side: headers whose functions hand over their names and arguments. Each function
here writes its calls to the journal as it makes them.
"""

from cudalab.sim.bindings.cudart import (
    devices,
    graphs,
    host,
    kit,
    launches,
    memory,
    nodes,
    pools,
    streams,
    threads,
    transfers,
)
from cudalab.sim.bindings.cudart.process import LineRecorder, Process

__all__ = [
    "LineRecorder",
    "Process",
    "devices",
    "graphs",
    "host",
    "kit",
    "launches",
    "memory",
    "nodes",
    "pools",
    "streams",
    "threads",
    "transfers",
]
