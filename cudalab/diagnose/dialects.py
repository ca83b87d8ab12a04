"""What the rules may know of a library: how a fix is spelled in it, and how its programs read a clock."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace


@dataclass(frozen=True, kw_only=True)
class ClockSyntax:
    """Tells from its line of source what a read of a clock is for. No pattern looks at what a name means."""

    # `clock() - start` ends a measurement, and starts none.
    stop: re.Pattern[str]
    # A deadline, or a test of one.
    deadline: re.Pattern[str]
    # The reading is only printed or logged.
    timestamp: re.Pattern[str]
    # Its first group is where the reading is stored.
    assignment: re.Pattern[str]

    def subtracts(self, start_line: str, stop_line: str, source: str) -> bool:
        """Whether the program takes the first reading from the second."""
        if (start := self.assignment.match(start_line)) is None:
            return False
        minus_start = rf"\s*-\s*{re.escape(start[1])}(?![\w.\[])"
        if stop := self.assignment.match(stop_line):
            return bool(re.search(rf"(?<![\w.]){re.escape(stop[1])}{minus_start}", source))
        return bool(re.search(rf"\(\)[^-]*{minus_start}", stop_line))


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Code is given without backticks, and advice as whole sentences. Both may have fields to fill in."""

    # Code. An empty {stream} is the default stream.
    sync_context: str
    new_event: str
    new_lock: str
    sync_stream: str
    sync_event: str
    record_event: str
    wait_for_event: str
    pop_context: str
    # Makes {stream} wait for all that {other} has so far. Empty where that takes an event of its own.
    wait_for_stream: str = ""
    default_stream: str = ""
    # Empty for a library that raises its errors.
    check_launch: str = ""
    # The modules that make a `context` as they are imported.
    context_modules: tuple[str, ...]
    # The fields in code that a program's imports decide, each with its full name.
    members: Mapping[str, str]
    # For "stream" and "event": which argument it is, by function. 0 is a method's object.
    positions: Mapping[str, Mapping[str, int]]
    # Makes the name of a copy's or a memset's async form.
    async_name: str
    # Completes "Give the copy …" and "Queue it with …".
    async_form: str
    # Advice. What is empty doesn't apply to the library.
    load_kernels: str
    avoid_frees: str
    # For an {array} that {line} uses on a {stream} other than the one whose pool it came from.
    keep_for_stream: str = ""
    # For a blocking download in a loop.
    keep_on_device: str = ""
    pin_memory: str
    pass_pinned_memory: str
    hidden_modules: str
    make_context: str
    share_context: str
    keep_to_one_context: str
    use_primary_context: str
    leave_context_to_library: str
    spawn_children: str
    # The arguments for which the library itself allocates, copies and frees, as in "a launch with …".
    staged_arguments: str
    # Matches a download that makes its own destination.
    makes_pageable: re.Pattern[str]
    # The actions in which the library keeps Python's GIL, and so keeps callbacks from running.
    holds_gil: frozenset[str]
    # Matches what is left off the front of an expression, to make it short.
    module_prefix: re.Pattern[str]
    clocks: ClockSyntax


_PYTHON_CLOCKS = ClockSyntax(
    stop=re.compile(r"\(\)\s*-"),
    deadline=re.compile(r"^(while|if|elif)\b|\(\)\s*[+<>]"),
    timestamp=re.compile(r"""print\(|[\w.]+\(\s*f?["']"""),
    assignment=re.compile(r"""([\w.\[\]"']+)\s*(?::[^=]+)?=[^-#]*\(\)[^-#]*(?:#.*)?$"""),
)

PYCUDA = Dialect(
    sync_context="{Context}.synchronize()",
    new_event="{Event}()",
    new_lock="{Lock}()",
    sync_stream="{stream}.synchronize()",
    sync_event="{event}.synchronize()",
    record_event="{event}.record({stream})",
    wait_for_event="{stream}.wait_for_event({event})",
    pop_context="{Context}.pop()",
    load_kernels="Call `get_function` for every kernel",
    avoid_frees="Allocate before the work starts, a buffer for each stream, "
    "and keep them until it has ended.",
    context_modules=("pycuda.autoinit", "pycuda.autoprimaryctx"),
    members={"Context": "pycuda.driver.Context", "Event": "pycuda.driver.Event", "Lock": "threading.Lock"},
    positions={
        "stream": {
            **dict.fromkeys(("record", "add_callback", "get_async", "Memcpy2D", "Memcpy3D"), 1),
            "set_async": 2,
            **dict.fromkeys(("memcpy_htod_async", "memcpy_dtoh_async", "prepared_async_call"), 3),
            **dict.fromkeys(("memcpy_dtod_async", *(f"memset_d{bits}_async" for bits in (8, 16, 32))), 4),
            **{f"memset_d2d{bits}_async": 6 for bits in (8, 16, 32)},
        },
        "event": {"record": 0, "synchronize": 0, "query": 0, "wait_for_event": 1},
    },
    async_name="{}_async",
    async_form="the call's `_async` form",
    pin_memory="Make the {side} with `pagelocked_empty`, and keep that array: "
    "`a[:] = …` fills it, but `a = …` swaps it for a pageable one.",
    pass_pinned_memory="With no `ary=`, `get_async` makes a pageable array. Pass it one from "
    "`pagelocked_empty`: one for each result that you keep, all made before the work starts.",
    hidden_modules="gpuarray makes one the first time that each operation is used.",
    make_context="Import pycuda.autoinit, or make a context and keep it pushed, before the first CUDA call.",
    share_context="Let the thread use the program's one context: call `{context}.push()` before the "
    "thread's work, and `{Context}.pop()` in a `finally` once that function has returned.",
    keep_to_one_context="Remove the `make_context` on {line}: the thread already has a context, "
    "which is `Context.get_current()`.",
    use_primary_context="Use the primary context throughout, as other libraries do: import "
    "pycuda.autoprimaryctx in place of pycuda.autoinit, or call `retain_primary_context()` and push it "
    "in place of `make_context()`.",
    leave_context_to_library="Remove {line}: pycuda.autoinit pops its own context when the program ends.",
    spawn_children='Start children with `multiprocessing.get_context("spawn")`, '
    "or fork before the first CUDA call. Importing pycuda.autoinit is one.",
    staged_arguments="In, Out or InOut arguments",
    makes_pageable=re.compile(r"\.get_async\((stream=)?[^,=]*\)$"),
    holds_gil=frozenset({"free", "load", "unload", "launch", "record"}),
    module_prefix=re.compile(r"^(?:pycuda\.)?(?:cuda|drv|driver|cu|kit)\."),
    clocks=_PYTHON_CLOCKS,
)

# What the other libraries have in common. None of them takes its contexts or its GIL as PyCUDA does.
_LIBRARY = replace(
    PYCUDA,
    load_kernels="Launch every kernel once",
    context_modules=(),
    positions={
        "stream": {},
        "event": {"record": 0, "synchronize": 0, "query": 0, "wait": 0, "wait_event": 1},
    },
    hidden_modules="A kernel's module is loaded at its first use, so run each once beforehand.",
    make_context="",
    makes_pageable=re.compile(r"(?!)"),
    holds_gil=frozenset(),
    module_prefix=re.compile(r"^(?:torch|cupy|cp|numba)\.(?:cuda\.)?"),
)

TORCH = replace(
    _LIBRARY,
    sync_context="{torch}.cuda.synchronize()",
    wait_for_stream="{stream}.wait_stream({other})",
    default_stream="{torch}.cuda.default_stream()",
    members={"torch": "torch", "Lock": "threading.Lock"},
    async_form="`non_blocking=True`",
    avoid_frees="Leave `empty_cache` out of the loop: the allocator uses its blocks again by itself.",
    keep_for_stream="Call `{array}.record_stream({stream})` before {line}, so that the allocator keeps its "
    "memory until that stream is done with it. "
    "Or keep the tensor until its own stream has waited for that one.",
    keep_on_device="`.item()`, `.cpu()`, `.tolist()` and printing a tensor all wait for the GPU. Keep the "
    "values there, as in `total += loss.detach()`, and fetch them once, after the loop.",
    pin_memory="`non_blocking=True` needs pinned memory. Make the {side} with `pin_memory=True`, as a "
    "DataLoader can. Or replace it, once and before the loop, with the copy that `.pin_memory()` returns.",
)

CUPY = replace(
    _LIBRARY,
    sync_context="{cupy}.cuda.Device().synchronize()",
    wait_for_stream="{stream}.wait_event({other}.record())",
    default_stream="{cupy}.cuda.Stream.null",
    members={"cupy": "cupy", "Lock": "threading.Lock"},
    async_form="a `stream=`",
    avoid_frees="Leave `free_all_blocks` out of the loop: the pool uses its blocks again by itself.",
    keep_for_stream="CuPy's pool knows only the stream on which an array was made. Keep a reference to "
    "`{array}` until `{stream}` has finished the work on {line}, or make the array on that stream.",
    keep_on_device="`.get()`, `.item()`, `float()` and printing an array all wait for the GPU. "
    "Keep the values in a CuPy array, and fetch them once, after the loop.",
    pin_memory="Make the {side} with `cupyx.empty_pinned`, once, and keep that array.",
)

NUMBA = replace(
    _LIBRARY,
    sync_context="{cuda}.synchronize()",
    wait_for_stream="{event} = {cuda}.event(); {event}.record({other}); {event}.wait({stream})",
    default_stream="{cuda}.default_stream()",
    members={"cuda": "numba.cuda", "Lock": "threading.Lock"},
    async_form="a `stream=`",
    avoid_frees="Allocate before the work starts, or put the loop under `cuda.defer_cleanup()`.",
    pin_memory="Make the {side} with `cuda.pinned_array`, once, and keep that array.",
    module_prefix=re.compile(r"^cuda\."),
)

JAX = replace(
    _LIBRARY,
    sync_context="{jax}.block_until_ready(result)",
    members={"jax": "jax", "Lock": "threading.Lock"},
    pin_memory="Keep the {side} on the GPU, or move it with `jax.device_put` ahead of its use.",
)

CUDA = replace(
    _LIBRARY,
    sync_context="cudaDeviceSynchronize()",
    sync_stream="cudaStreamSynchronize({stream})",
    sync_event="cudaEventSynchronize({event})",
    wait_for_stream="cudaEventRecord({event}, {other}); cudaStreamWaitEvent({stream}, {event})",
    default_stream="0",
    check_launch="cudaGetLastError()",
    members={},
    async_form="the call's `Async` form",
    avoid_frees="Allocate before the work starts and free after it, "
    "or use `cudaMallocAsync` and `cudaFreeAsync`.",
    pin_memory="Allocate the {side} with `cudaMallocHost`, or pin it once with `cudaHostRegister`.",
    make_context="Call `cudaSetDevice`, or make a context current with `cuCtxSetCurrent`, "
    "before the first call.",
    share_context="Make the program's context current in the thread first, with `cuCtxSetCurrent`.",
    keep_to_one_context="Remove the `cuCtxCreate` on {line}: the thread already has a context.",
    use_primary_context="Use `cuDevicePrimaryCtxRetain` in place of `cuCtxCreate`, as the runtime does.",
    module_prefix=re.compile(r"^std::(?:chrono::)?"),
    clocks=ClockSyntax(
        stop=_PYTHON_CLOCKS.stop,
        deadline=re.compile(r"^\}?\s*(while|for|if)\b|\(\)\s*[+<>]"),
        timestamp=re.compile(r"(std::)?(f?printf|cout|cerr)\b"),
        assignment=re.compile(r"(?:[\w:<>]+\s+)*([\w.]+)\s*=[^-]*\(\)[^-]*$"),
    ),
)

# By Trace.dialect.
DIALECTS: Mapping[str, Dialect] = {
    "pycuda": PYCUDA,
    "torch": TORCH,
    "cupy": CUPY,
    "numba": NUMBA,
    "jax": JAX,
    "cuda": CUDA,
}
