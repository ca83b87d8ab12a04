"""Turns the recorder's raw calls into the records that the PyCUDA wrapper writes."""

from collections.abc import Callable

from cudalab.model.calls import FUNCTIONS
from cudalab.model.extents import pitched
from cudalab.model.memory import Extent
from cudalab.model.status import Status, text_of
from cudalab.model.trace import Direction
from cudalab.record.assemble.entries import Fact
from cudalab.record.journal import records as r
from cudalab.record.journal.intercepted import INTERCEPTED

Values = dict[str, int]

# No handle is this small, so such a key is a number of ours.
SMALLEST_HANDLE = 1 << 16
_GIVEN = [row.listed(results=False) for row in INTERCEPTED]
_RESULTS = [row.listed(results=True) for row in INTERCEPTED]
_DIRECTIONS: dict[str, Direction] = {"HtoD": "upload", "DtoH": "download"}
_PINNING = ("cuMemHostAlloc", "cuMemHostRegister")
_HAS_STREAM = [any(field.name == "stream" for field in row.fields) for row in INTERCEPTED]
# CUmemorytype
_HOST, _ARRAY = 1, 3
_EXTERNAL = 1


class DriverCalls:
    """`learn` is given each fact before the first call that needs it."""

    def __init__(self, learn: Callable[[Fact], None]) -> None:
        self._learn = learn
        # By handle: the key of each stream and event that has one in Python.
        self.keys: dict[int, int] = {}
        # By thread: the key for the next event that it makes.
        self.next_events: dict[int, int] = {}
        # Those that were made inside another library's call, and have not been used.
        self.hidden_streams: dict[int, r.StreamSeen] = {}
        self._per_thread: set[int] = set()

    def enter(self, call: r.DriverEnter) -> r.CallRecord:
        row, given = INTERCEPTED[call.function], dict(zip(_GIVEN[call.function], call.values, strict=True))
        function, stream, where = row.function, self._stream(call), (call.thread, call.site, call.time)
        name = call.caller.partition("_")[0] or row.name
        if function == "cuLaunchKernel":
            _, *sizes = call.values if row.name != "cuLaunchKernelEx" else call.values[-1:] + call.values[:-1]
            return r.LaunchEnter(*where, given["function"], stream, sizes[:3], sizes[3:], call.text)
        is_transfer = function and FUNCTIONS[function].queues in ("copy", "memset")
        if is_transfer and (shape := _shape(function, given)):
            direction, target, source, extent, rows = shape
            return r.TransferEnter(
                *where, function, name, stream, direction, target, source, extent, rows=rows
            )
        record = r.ApiEnter(*where, "" if is_transfer else function, name, "foreign")
        record.stream = stream if _HAS_STREAM[call.function] or is_transfer else None
        record.subject = given.get("subject") or given.get("address")
        if "event" in given:
            record.event = self.keys.get(given["event"], given["event"])
            other = given.get("other_event")
            record.subject = self.keys.get(other, other) if other else given.get("flags", 0) & _EXTERNAL
        return record

    def exit(self, call: r.DriverEnter, returned: r.DriverExit) -> r.ApiExit:
        row, ended = INTERCEPTED[call.function], r.ApiExit(returned.thread, returned.time)
        is_query = row.function and FUNCTIONS[row.function].action == "query"
        if is_query and returned.status in (Status.SUCCESS, Status.NOT_READY):
            ended.result = not returned.status
        elif returned.status:
            ended.status = returned.status
            ended.error = f"{call.caller.partition('_')[0] or row.name} failed: {text_of(returned.status)}"
        elif returned.values or row.function in ("cuMemHostRegister", "cuGraphInstantiate"):
            ended.result = self._result(call, row.function, _all_values(call, returned))
        return ended

    def exit_hidden(self, call: r.DriverEnter, returned: r.DriverExit) -> None:
        """For a call inside one that is in the journal already."""
        if INTERCEPTED[call.function].function == "cuStreamCreate" and not returned.status:
            values = _all_values(call, returned)
            self.hidden_streams[values["made"]] = r.StreamSeen(values["made"], values["flags"], call.context)

    def _stream(self, call: r.DriverEnter) -> int:
        handle = call.stream
        if handle in self.keys:
            return self.keys[handle]
        if handle in self.hidden_streams:
            self._learn(self.hidden_streams.pop(handle))
        elif 0 < handle < SMALLEST_HANDLE and handle not in self._per_thread:
            self._per_thread.add(handle)
            self._learn(r.StreamSeen(handle, 0, call.context, "per-thread default"))
        return handle

    def _result(self, call: r.DriverEnter, function: str, values: Values) -> r.Allocated | r.Made | None:
        made, name = values.get("made", 0), call.text.decode(errors="replace")
        if FUNCTIONS[function].action == "alloc":
            # An allocation of no bytes may succeed, and give a null pointer.
            address, size = made or values.get("address"), values["size"] * values.get("height", 1)
            return (
                r.Allocated("pinned" if function in _PINNING else "device", address, size)
                if address
                else None
            )
        self.keys.pop(made, None)
        self.hidden_streams.pop(made, None)
        match function:
            case "cuStreamCreate":
                return r.Made("stream", made, values["flags"])
            case "cuEventCreate" if call.thread in self.next_events:
                self.keys[made] = self.next_events.pop(call.thread)
            case "cuEventCreate":
                return r.Made("event", made, values["flags"])
            case "cuModuleGetFunction":
                return r.Made("function", made, 0, name)
            case "cuModuleGetGlobal":
                self._learn(r.GlobalSeen(values["subject"], name, made, values["size"]))
            case _:
                return r.Made("graph", made)
        return None


def _all_values(call: r.DriverEnter, returned: r.DriverExit) -> Values:
    names = _GIVEN[call.function] + _RESULTS[call.function]
    return dict(zip(names, call.values + returned.values, strict=True))


_Rows = tuple[tuple[Extent, ...], tuple[Extent, ...]] | None


def _shape(function: str, given: Values) -> tuple[Direction | None, int, int | None, Extent, _Rows] | None:
    """As in a TransferEnter. None for a copy to or from an array."""
    if "size" in given:
        direction = _DIRECTIONS.get(function.removeprefix("cuMemcpy")[:4], "within")
        return direction, given["target"], given["source"], Extent(0, given["size"]), None
    width, height, depth = given["width"], given.get("height", 1), given.get("depth", 1)
    if "target" in given:
        width *= int(function.removesuffix("Async").rpartition("D")[2]) // 8
        rows = pitched((width, height, 1), pitch=given.get("target_pitch", 0))
        return None, given["target"], None, rows[0] if rows else Extent(0, 0), None
    types = given["source_type"], given["target_type"]
    if _ARRAY in types:
        return None
    (source, read), (target, written) = (
        _side(side, given, (width, height, depth)) for side in ("source", "target")
    )
    on_host = [each == _HOST for each in types]
    direction = "within" if on_host[0] == on_host[1] else "upload" if on_host[0] else "download"
    return direction, target, source, Extent(0, width * height * depth), (read, written)


def _side(side: str, given: Values, size: tuple[int, int, int]) -> tuple[int, tuple[Extent, ...]]:
    x, y, z, pitch, height = (given.get(f"{side}_{name}", 0) for name in ("x", "y", "z", "pitch", "height"))
    address = given[f"{side}_host" if given[f"{side}_type"] == _HOST else f"{side}_device"]
    return address, pitched(size, (x, y, z), pitch, height)
