"""PyTorch: the names of its streams and events, the line of a backward pass, and its own profiler."""

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from cudalab import kit
from cudalab.record.adapters.torch_operators import OperatorTracker
from cudalab.record.driver import DriverRecorder
from cudalab.record.journal.records import Made, NextEvent, OperatorRan, Unseen
from cudalab.record.journal.usercode import is_users
from cudalab.record.python.imports import ImportHooks
from cudalab.record.python.patching import Function, around
from cudalab.record.python.recorder import Recorder

_NON_BLOCKING = 1
_PROFILER = (
    "torch.profiler needs CUPTI to itself, so cudalab gave it up when the profiler began. "
    "Nothing that the GPU did afterwards was seen. Trace the program with the profiler off."
)


def install(recorder: Recorder, driver: DriverRecorder, torch: ModuleType) -> None:
    tracker = OperatorTracker(recorder, driver, torch)
    on_first_use(torch, tracker.start)
    _trace_streams(recorder, torch, tracker)
    _trace_events(recorder, torch)
    ImportHooks().after(
        "torch._inductor.runtime.triton_heuristics",
        lambda inductor: around(inductor.CachingAutotuner, "run")(tracker.run_compiled),
    )

    @around(kit, "gpu_work")
    def gpu_work(original: Function, name: str, ms: float) -> None:
        began = recorder.now()
        original(name, ms)
        recorder.write(OperatorRan(recorder.thread(), began, str(name), [], [], [], []))

    @around(torch.autograd, "_engine_run_backward")
    def backward(original: Function, *args: Any, **kwargs: Any) -> Any:
        # Its kernels are launched by the engine's own thread.
        outer = driver.lend_site(driver.site())
        try:
            return original(*args, **kwargs)
        finally:
            driver.lend_site(outer)

    @around(torch.cuda.CUDAGraph, "capture_begin", "replay")
    def use_graph(original: Function, *args: Any, **kwargs: Any) -> Any:
        # These set the generator's state on two streams, with no wait between, and nothing comes of it.
        with tracker.ignoring():
            return original(*args, **kwargs)

    @around(torch.autograd.profiler, "_prepare_profiler")
    def prepare_profiler(
        original: Function, config: object, activities: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if torch.profiler.ProfilerActivity.CUDA in activities:
            recorder.write(Unseen(_PROFILER))
            driver.release()
            tracker.stop()
        return original(config, activities, *args, **kwargs)


def on_first_use(torch: ModuleType, action: Callable[[], None]) -> None:
    torch.cuda._lazy_call(action)


def _trace_streams(recorder: Recorder, torch: ModuleType, tracker: OperatorTracker) -> None:
    # They come from a pool, which is made all at once and then gone round.
    handles: set[int] = set()

    def describe(stream: Any) -> Made | None:
        is_new = stream.cuda_stream not in handles
        handles.add(stream.cuda_stream)
        return Made("stream", stream.cuda_stream, _NON_BLOCKING) if is_new else None

    @around(torch.cuda.Stream, "__new__")
    def create(original: Function, *args: Any, **kwargs: Any) -> Any:
        if "stream_id" in kwargs or "stream_ptr" in kwargs:
            return original(*args, **kwargs)
        torch.cuda.init()
        tracker.keep_on()
        recorder.enter("cuStreamCreate", "torch.cuda.Stream")
        return recorder.call(original, args, kwargs, describe)

    @around(torch.cuda, "_set_stream_by_id")
    def set_stream(original: Function, stream_id: int, *args: Any, **kwargs: Any) -> Any:
        if stream_id:
            tracker.keep_on()
        return original(stream_id, *args, **kwargs)


def _trace_events(recorder: Recorder, torch: ModuleType) -> None:
    """The driver hears of an event only at its first record, so a wait before that never reaches it."""

    def is_unrecorded(event: Any) -> bool:
        return "_cudalab_named" in vars(event) and not event.cuda_event

    @around(torch.cuda.Event, "__new__")
    def create(original: Function, *args: Any, **kwargs: Any) -> Any:
        if not is_users(sys._getframe(1).f_code.co_filename):
            return original(*args, **kwargs)
        recorder.enter("cuEventCreate", "torch.cuda.Event")
        event = recorder.call(original, args, kwargs, lambda made: Made("event", id(made)))
        event._cudalab_named = True
        return event

    @around(torch.cuda.Event, "record")
    def record(original: Function, event: Any, *args: Any, **kwargs: Any) -> Any:
        if is_unrecorded(event):
            recorder.write(NextEvent(recorder.thread(), id(event)))
        return original(event, *args, **kwargs)

    @around(torch.cuda.Event, "wait")
    def wait(original: Function, event: Any, stream: Any = None) -> Any:
        handle = (
            getattr(stream or torch.cuda.current_stream(), "cuda_stream", None)
            if is_unrecorded(event)
            else None
        )
        if handle is None:
            return original(event, stream)
        recorder.enter("cuStreamWaitEvent", "Event.wait", stream=handle, event=id(event))
        return recorder.call(original, (event, stream))

    @around(torch.cuda.Event, "synchronize")
    def synchronize(original: Function, event: Any) -> Any:
        if not is_unrecorded(event):
            return original(event)
        recorder.enter("cuEventSynchronize", "Event.synchronize", event=id(event))
        return recorder.call(original, (event,))
