"""Runs small programs, and the command itself, as users do."""

import json
import os
import subprocess
import sys
import textwrap
import time

import psutil

from cudalab.record.journal.job import Job
from cudalab.runner.execute import execute

COMMAND = [sys.executable, "-P", "-m", "cudalab"]

# One line, so that a program's line numbers are its own plus one.
PRELUDE = (
    "import time, numpy as np, pycuda.autoinit, pycuda.driver as cuda; from cudalab import kit; "
    "from pycuda.compiler import SourceModule; "
    "add = SourceModule(kit.kernel_source('timed.cu')).get_function('add'); "
    "gate = SourceModule(kit.kernel_source('gate.cu')).get_function('gate'); "
    "data = cuda.mem_alloc(1024); "
    "busy = lambda ms, stream=None: add(data, np.int32(0), np.int32(0), np.int32(ms), block=(1, 1, 1), "
    "stream=stream); "
    "flag = cuda.pagelocked_zeros(1, np.int32, mem_flags=2); flag[0] = 1; "
    "hold = lambda stream: gate(np.intp(flag.base.get_device_pointer()), block=(1, 1, 1), stream=stream)\n"
)


def write_program(folder, body, prelude=PRELUDE, name="program.py"):
    path = folder / name
    path.write_text(prelude + textwrap.dedent(body).lstrip("\n"), encoding="utf-8")
    return path


def trace_of(folder, backend, body, prelude=PRELUDE, **limits):
    limits = limits or {"timeout": 5}
    return execute(Job(backend=backend, program=str(write_program(folder, body, prelude)), **limits))


def cudalab(*arguments, env=None, **options):
    command = [*COMMAND, *map(str, arguments)]
    environment = {**os.environ, "COLUMNS": "80", **(env or {})}
    options.setdefault("input", "")
    options.setdefault("timeout", 120)
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, **options)


def cudalab_json(command, *arguments, **options):
    done = cudalab(command, "--json", *arguments, **options)
    return done.returncode, json.loads(done.stdout)


def wait_until(condition, seconds=60):
    give_up = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < give_up, "it never happened"
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
