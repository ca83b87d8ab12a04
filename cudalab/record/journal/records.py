"""The journal's records.

Streams, events, functions, modules and contexts go by a key, which a later object may reuse; stream 0 is
the default stream. Memory goes by address. Times are nanoseconds on the backend's clock.
"""

from typing import Any, Literal

from msgspec import Struct

from cudalab.model.memory import Access, Extent, Values
from cudalab.model.schedule import Move, Obstacle
from cudalab.model.trace import Action, Device, Direction

Cause = Literal["argument", "dropped", "exit"] | None


class _Record(Struct, array_like=True, tag=True, gc=False):
    pass


# Definitions, each written before its first use.


class SiteSeen(_Record):
    site: int
    path: str
    line: int
    # The expression's last line, first column and last column.
    span: tuple[int | None, int | None, int | None]


class ThreadSeen(_Record):
    thread: int
    ident: int
    name: str
    callbacks: bool


class DeviceSeen(_Record):
    device: Device
    environment: dict[str, str]


class CudaSource(Struct, array_like=True):
    text: str
    # The file that it was read from, if cudalab.kit read it.
    file: str | None
    # How many lines the compiler saw before its first.
    line_offset: int


class ModuleSeen(_Record):
    module: int
    # None for a ready-made cubin.
    ptx: str | None
    source: CudaSource | None
    # Its key is none that a call gives, so its kernels and variables are found by their names.
    by_name: bool = False


class PtxCompiled(_Record):
    """For the last ModuleSeen with this key, which had none yet."""

    module: int
    ptx: str


class Rejected(_Record):
    """This source did not compile."""

    source: CudaSource


class ContextSwitched(_Record):
    thread: int
    context: int | None


class HandleTaken(_Record):
    """Another library may now use this object, and knows it by `handle`."""

    kind: Literal["stream", "context"]
    key: int
    # None if there is no recorder to see that use.
    handle: int | None


class StreamSeen(_Record):
    """A stream that no call in the journal made."""

    stream: int
    flags: int
    context: int
    name: str = ""


class NextEvent(_Record):
    """The next event that this thread has the driver make is the one with this key."""

    thread: int
    key: int


class SymbolSeen(_Record):
    function: int
    symbol: str


class LibraryImported(_Record):
    # Its dialect.
    name: str


class GlobalSeen(_Record):
    module: int
    name: str
    address: int
    size: int
    # The host has it at the same address.
    managed: bool = False


# Calls. Each is written before it is made and, unless it is Instant or HostAccess, followed by ApiExit.


class ApiEnter(_Record):
    thread: int
    site: int | None
    time: int
    # The driver's name for it, a key of cudalab.model.calls.FUNCTIONS. Empty if it doesn't reach the driver.
    function: str
    # The library's name for it.
    name: str
    # What it does, if the table of calls doesn't say.
    action: Action = "other"
    stream: int | None = None
    event: int | None = None
    # The address freed, the module searched, the context detached, the token awaited, the graph used, or
    # a callback's or a fork's ticket. For a record or a wait, true if it reaches outside a capture.
    subject: int | None = None
    cause: Cause = None
    # The context that owns what it frees.
    target_context: int | None = None


class LaunchEnter(_Record):
    thread: int
    site: int | None
    time: int
    kernel: int
    stream: int
    # Whatever the program passed, which PyCUDA may be about to refuse.
    grid: Any
    block: Any
    arguments: bytes


class TransferEnter(_Record):
    thread: int
    site: int | None
    time: int
    function: str
    name: str
    stream: int
    # None for a memset, which has no source either.
    direction: Direction | None
    target: int
    source: int | None
    extent: Extent
    cause: Cause = None
    # For a pitched copy, the source's bytes and the target's. Then `extent` gives only their number.
    rows: tuple[tuple[Extent, ...], tuple[Extent, ...]] | None = None


class Instant(_Record):
    thread: int
    site: int | None
    time: int
    action: Action
    name: str
    subject: int | None = None


class HostAccess(_Record):
    """The host read or wrote pinned memory."""

    thread: int
    site: int | None
    time: int
    writes: bool
    address: int
    extent: Extent
    exact: bool
    # It is a further part of the access before it, and no repeat of it.
    continues: bool = False


class Allocated(_Record):
    space: Literal["device", "pinned"]
    address: int
    size: int
    pool: int | None = None


class Made(_Record):
    kind: Literal["stream", "event", "function", "context", "graph"]
    key: int
    flags: int = 0
    name: str = ""


class ApiExit(_Record, omit_defaults=True):
    thread: int
    time: int
    result: Allocated | Made | bool | None = None
    error: str | None = None
    # The driver's code, unless the error's text must give it.
    status: int = 0


class ChildFailed(_Record):
    """The first call that the driver refused in a forked child."""

    fork: int
    site: int | None
    error: str


# What the recorder writes. cudalab.record.assemble.driver_calls turns these into the records above.


class DriverEnter(_Record):
    thread: int
    site: int | None
    time: int
    # An index into cudalab.record.journal.intercepted.INTERCEPTED, whose fields `values` has.
    function: int
    correlation: int
    context: int
    # A handle, 0 for the legacy default stream, or for a thread's default stream one more than its number.
    stream: int
    values: tuple[int, ...]
    # The runtime's function that it is part of, in C++.
    caller: str
    # The name that it looks up, or a launch's arguments.
    text: bytes = b""


class DriverExit(_Record):
    thread: int
    time: int
    status: int
    values: tuple[int, ...]


class RuntimeStatus(_Record):
    """The runtime refused a call by itself, or the program looked at an error."""

    thread: int
    site: int | None
    time: int
    name: str
    status: int
    is_look: bool


class GuardFault(_Record):
    """The host read or wrote these bytes of pinned memory, and perhaps more."""

    thread: int
    site: int | None
    time: int
    writes: bool
    address: int
    size: int


class DeviceFound(_Record):
    name: str
    multiprocessors: int
    threads_per_multiprocessor: int
    # Of cudalab.model.calls.VARIABLES.
    variables: tuple[str | None, ...]


class FramesSeen(_Record):
    """A site in C++: addresses in the executable, innermost first."""

    site: int
    addresses: tuple[int, ...]


# What a library's adapter adds.

# An address and a size in bytes, or an address, an element's size, a shape, and strides in elements.
ArrayBytes = tuple[Any, ...]


class OperatorRan(_Record):
    """The work that this thread queued since `began` was all for one operator."""

    thread: int
    began: int
    name: str
    reads: list[ArrayBytes]
    writes: list[ArrayBytes]
    # The addresses of the arrays of which it may touch only some elements.
    in_part: list[int]
    # The blocks that it took from a caching allocator, as an address and a size.
    borrowed: list[tuple[int, int]]


class Lent(_Record):
    """A caching allocator gave out a block, and so has taken back any that lay there."""

    site: int | None
    address: int
    size: int


class RangeBegan(_Record):
    thread: int
    site: None
    time: int
    # Negative for one that any thread may end. Those with another key nest, thread by thread.
    key: int
    name: bytes


class RangeEnded(_Record):
    thread: int
    site: None
    time: int
    key: int


# The keys of NVTX's pushed ranges, and of those that are pytest's tests.
PUSHED_RANGE, TEST_RANGE = 0, 1

# What the device did.


class Correlated(_Record):
    """The call that this thread is in queued the work whose DeviceActivity has this `correlation`."""

    ident: int
    correlation: int


class DeviceActivity(_Record):
    """A kernel, copy or memset. `start` is None if it isn't known to have started, and likewise `end`."""

    correlation: int
    # Only the simulator times a wait on a value.
    kind: Literal["kernel", "copy", "memset", "wait"]
    stream_id: int
    start: int | None
    end: int | None
    name: str = ""
    # Its place among the nodes of its graph.
    node: int = 0
    # Only the simulator knows these two. An access's `buffer` is the address from which its extents count.
    accesses: tuple[Access, ...] | None = None
    stuck_in: tuple[int, ...] = ()
    # For a wait: since when memory had held a value that ends it.
    met_since: int | None = None


class NodeDescribed(_Record):
    """The call that this thread is in gives a graph's node the work that this other call would queue."""

    thread: int
    call: ApiEnter | LaunchEnter | TransferEnter


class NodeMade(_Record):
    """The simulator has a node that does what this thread's call described, or would itself have queued."""

    ident: int
    node: int


class PlannedStep(Struct, array_like=True):
    """One operation of a launch: a node's, a wait for an earlier step, or else the mark of the start."""

    # 0 is the stream of the launch.
    branch: int
    node: int
    awaited: int | None


class GraphPlanned(_Record):
    """What the simulator queues for each launch of this executable graph, from now on."""

    graph: int
    steps: tuple[PlannedStep, ...]
    # The nodes that allocate, each after the number of steps that come before it.
    allocations: tuple[tuple[int, int], ...]


class GraphLaunched(_Record):
    """By the call that this thread is in."""

    ident: int
    graph: int
    # It begins with a wait for its last launch, which was on another stream.
    follows_earlier: bool


class Checksum(_Record):
    """Of the bytes of an allocation that is being freed, or is left at the end."""

    address: int
    value: int


class ValuesSeen(_Record):
    address: int
    values: Values


class Blown(_Record):
    """These fuses of a module blew. None stands for all the modules of a C++ program."""

    module: int | None
    slots: tuple[int, ...]


# The run as a whole.


class Started(_Record):
    time: int
    # The program's file.
    path: str


class RecorderStarted(_Record):
    # For Device.driver.
    driver: str
    # What was run in the worker's place, if the program is not Python.
    executable: str | None = None


class SolveCalled(_Record):
    """An exercise has been imported, and its `solve` is next."""

    time: int


class SolveReturned(_Record):
    """Its variables are still alive."""

    time: int


class Raised(_Record):
    """The program ended with an uncaught exception."""

    message: str
    assertion: bool
    path: str | None
    line: int


class Cut(_Record):
    """The worker cut the run itself: the simulator met a limit, or the fuse was ahead of the parent."""

    time: int
    # None: whichever limit the parent was about to apply.
    by: Literal["timeout", "stall", "deadlock"] | None
    # For a cut in real time: what the simulator was computing. Then nothing is known to be stuck.
    computing: "SlowKernel | None" = None


class ThreadPaused(Struct, array_like=True):
    move: Move
    obstacle: Obstacle | None
    begun: bool
    ident: int
    # A file and a line.
    place: tuple[str, int] | None


class StreamPaused(Struct, array_like=True):
    move: Move
    obstacle: Obstacle | None
    # When the operation at its head was queued, and began.
    issued: int
    start: int | None
    length: int
    # Among the operations that its call queued.
    place: int = 0


class Paused(_Record):
    """Where a game stands."""

    time: int
    threads: tuple[ThreadPaused, ...]
    streams: tuple[StreamPaused, ...]
    # The worker waits for moves. Otherwise the run is over.
    asks: bool = False


class Finished(_Record):
    time: int


class SpansComplete(_Record):
    """Every operation that ran has its DeviceActivity by now."""


class SpansFromEvents(_Record):
    why_no_cupti: str


class Unseen(_Record):
    """For Trace.blind_spots."""

    text: str


class Refused(_Record):
    """cudalab can't run this program, or, if it comes before Started, can't use this backend."""

    message: str
    # Set if the journal is whole up to this time, so that the run so far can be diagnosed.
    time: int | None = None
    site: int | None = None
    # If a kernel is refused: its launch's, whose site is the one to name.
    correlation: int | None = None


class TestSkipped(_Record):
    """The refusal ended only one of pytest's tests."""

    refused: Refused


class SlowKernel(_Record):
    """The simulator has been computing this kernel for some real time, and still is."""

    name: str
    correlation: int
    # Shares of 1: of its work, if that can be told, and of the budget for one launch.
    done: float | None
    budget_used: float


CallRecord = ApiEnter | LaunchEnter | TransferEnter | Instant | HostAccess
Record = (
    SiteSeen | ThreadSeen | DeviceSeen | ModuleSeen | PtxCompiled | ContextSwitched | HandleTaken | GlobalSeen
    | StreamSeen | NextEvent | SymbolSeen | LibraryImported | CallRecord | ApiExit | ChildFailed
    | DriverEnter | DriverExit | RuntimeStatus | GuardFault | DeviceFound | FramesSeen
    | OperatorRan | Lent | RangeBegan | RangeEnded | Correlated | DeviceActivity | Checksum | ValuesSeen
    | Blown | Paused | Started | RecorderStarted | Rejected | Raised | Cut | Finished | SpansComplete
    | SpansFromEvents | Unseen | Refused | SolveCalled | NodeDescribed | NodeMade | GraphPlanned
    | GraphLaunched | TestSkipped | SlowKernel | SolveReturned
)  # fmt: skip


def describe_exception(error: BaseException) -> str:
    text = f"{type(error).__name__}: {error}".removesuffix(": ")
    return text.encode(errors="backslashreplace").decode()
