"""Takes in a worker's records as they come, in bounded memory."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

from cudalab.model.memory import Extent
from cudalab.model.status import text_of
from cudalab.model.trace import ERROR_CHECK, HOST_ONLY, WORK_ACTIONS
from cudalab.record.assemble.backlog import Backlog
from cudalab.record.assemble.driver_calls import DriverCalls
from cudalab.record.assemble.entries import Entry, Window
from cudalab.record.assemble.graphs import Graphs, SimulatedGraphs
from cudalab.record.assemble.pace import Pace
from cudalab.record.assemble.ranges import Ranges
from cudalab.record.journal import records as r

# Of one operator's calls, this many are remembered until it says that they were its own.
_MOST_IN_OPERATOR = 4096
_APPROXIMATE = (
    "The GPU's times are approximate: they come from events, for want of CUPTI ({}). "
    "The events make a queue fill at about 900 launches, and other libraries' work goes unseen."
)


class Log:
    def __init__(self, window: Window | None = None) -> None:
        self.window = window or Window()
        self.pace = Pace()
        self.backlog = Backlog()
        self.sites: dict[int, r.SiteSeen] = {}
        self.threads: dict[int, r.ThreadSeen] = {}
        self.frames: dict[int, r.FramesSeen] = {}
        self.ranges = Ranges(self.window.size)
        # The wrapper's numbers for them, by handle.
        self.contexts: dict[int, int] = {}
        self.libraries: list[str] = []
        self.recorder: r.RecorderStarted | None = None
        self.ran: deque[r.DeviceActivity] = deque(maxlen=self.window.size)
        self.blown: dict[int | None, tuple[int, ...]] = {}
        self.checksums: dict[int, int] = {}
        self.values: deque[r.ValuesSeen] = deque(maxlen=self.window.size)
        self.paused: r.Paused | None = None
        self.failed_children: dict[int, r.ChildFailed] = {}
        self.unseen: dict[str, None] = {}
        # As the wrapper saw it, and as the recorder did.
        self.device: r.DeviceSeen | None = None
        self.found_device: r.DeviceFound | None = None
        self.started: r.Started | None = None
        self.solve_called: r.SolveCalled | None = None
        self.solve_returned: r.SolveReturned | None = None
        self.raised: r.Raised | None = None
        self.rejected: r.Rejected | None = None
        self.cut: r.Cut | None = None
        self.finished: r.Finished | None = None
        self.refused: r.Refused | None = None
        self.skipped: deque[r.Refused] = deque(maxlen=self.window.size)
        self.slow_kernel: r.SlowKernel | None = None
        self.spans_complete = False
        self.approximate = False
        # Each thread's calls that have not returned. They nest when the garbage collector frees something.
        self.open_calls: defaultdict[int, list[Entry]] = defaultdict(list)
        self._contexts: dict[int, int | None] = {}
        self._driver = DriverCalls(self.window.append)
        self._graphs, self._simulated = Graphs(), SimulatedGraphs()
        # By thread: the recorder's call that it is in, and whether that has an entry of its own.
        self._in_driver: dict[int, tuple[r.DriverEnter, bool]] = {}
        self._unclaimed: defaultdict[int, deque[Entry]] = defaultdict(lambda: deque(maxlen=_MOST_IN_OPERATOR))
        self._numbers: dict[int, int] = {}
        self._modules: dict[int, r.ModuleSeen] = {}
        # Each thread's polls and accesses since it last did anything else, by where and what.
        self._repeatable: defaultdict[int, dict[Hashable, Entry]] = defaultdict(dict)

    def extend(self, records: Iterable[r.Record]) -> None:
        for record in records:
            match record:
                case r.DriverEnter():
                    self._enter_driver(record)
                case r.DriverExit():
                    self._exit_driver(record)
                case r.DeviceActivity():
                    self.ran.append(record)
                case r.LaunchEnter() | r.ApiEnter() | r.TransferEnter():
                    self._begin(Entry.of(record, self._contexts.get(record.thread)))
                case r.ApiExit():
                    self._end(record)
                case r.Correlated():
                    self._correlate(self._numbers.get(record.ident, 0), record.correlation)
                case r.OperatorRan():
                    self._claim(record)
                case r.HostAccess() | r.Instant():
                    self._instant(Entry.of(record, self._contexts.get(record.thread), record.time))
                case _:
                    self._note(record)

    def site_of(self, correlation: int | None) -> int | None:
        """That of the call which queued this work, if it is still in the window."""
        entries = (item for item in reversed(self.window.recent) if isinstance(item, Entry))
        return next((entry.record.site for entry in entries if correlation in entry.correlations), None)

    def _enter_driver(self, call: r.DriverEnter) -> None:
        is_own = not self._correlate(call.thread, call.correlation) and self.started is not None
        self._in_driver[call.thread] = call, is_own
        if is_own:
            entry = Entry.of(self._driver.enter(call), call.context or None)
            entry.recorded, entry.correlations = True, (call.correlation,)
            self._begin(entry)
            if entry.action in WORK_ACTIONS:
                self._unclaimed[call.thread].append(entry)

    def _exit_driver(self, returned: r.DriverExit) -> None:
        call, is_own = self._in_driver.pop(returned.thread)
        if is_own:
            self._end(self._driver.exit(call, returned))
        else:
            self._driver.exit_hidden(call, returned)

    def _correlate(self, thread: int, correlation: int) -> bool:
        """Gives the work to the call that the thread is in. Returns whether there is one."""
        calls = self.open_calls[thread]
        if not calls or calls[-1].action in HOST_ONLY:
            return False
        calls[-1].correlations += (correlation,)
        return True

    def _claim(self, operator: r.OperatorRan) -> None:
        unclaimed, own = self._unclaimed[operator.thread], []
        while unclaimed and unclaimed[-1].record.time >= operator.began:
            own.append(unclaimed.pop())
            own[-1].operator = operator
        # A copy's bytes are known exactly, so an operator that only copies adds nothing.
        if last := next((entry for entry in own if entry.action == "launch"), None):
            last.ends_operator = True

    def _begin(self, entry: Entry) -> None:
        self.open_calls[entry.record.thread].append(entry)
        self._graphs.began(entry)
        self.window.append(entry)
        self.pace.began(entry)
        self.backlog.began(entry)

    def _end(self, record: r.ApiExit) -> None:
        entry = self.open_calls[record.thread].pop()
        entry.end, entry.result, entry.error, entry.status = (
            record.time,
            record.result,
            record.error,
            record.status,
        )
        if isinstance(made := record.result, r.Made) and (
            hidden := self._driver.hidden_streams.pop(made.key, None)
        ):
            # An adapter tells of a stream from a library's pool.
            entry.context, made.flags = hidden.context, hidden.flags
        self._graphs.ended(entry)
        self.pace.ended(entry)
        self.backlog.ended(entry)
        call = entry.record
        if isinstance(call, r.ApiEnter) and entry.action == "query" and entry.result is False:
            last = self.window.recent[-1] is entry
            if last and self._merge(entry, (call.site, call.stream, call.event)):
                self.window.recent.pop()
        else:
            self._repeatable.pop(record.thread, None)

    def _instant(self, entry: Entry) -> None:
        record = entry.record
        self.pace.ended(entry)
        if isinstance(record, r.HostAccess):
            merged = self._merge(entry, (record.site, record.writes, record.exact))
        elif entry.action == "clock":
            merged = self._merge(entry, record.site)
        else:
            merged = False
            self._repeatable.pop(record.thread, None)
        if not merged:
            self.window.append(entry)

    def _merge(self, entry: Entry, key: Hashable) -> bool:
        repeatable = self._repeatable[entry.record.thread]
        earlier = repeatable.get(key)
        if earlier is None or not _absorb(earlier.record, entry.record):
            repeatable[key] = entry
            return False
        earlier.end = entry.end
        earlier.repeats += not (isinstance(entry.record, r.HostAccess) and entry.record.continues)
        return True

    def _guard_fault(self, fault: r.GuardFault) -> None:
        access = r.HostAccess(
            fault.thread, fault.site, fault.time, fault.writes, fault.address, Extent(0, fault.size), True
        )
        entry = Entry.of(access, None, fault.time)
        entry.recorded = True
        self._instant(entry)

    def _runtime_status(self, status: r.RuntimeStatus) -> None:
        name = status.name.partition("_")[0]
        record = r.ApiEnter(
            status.thread, status.site, status.time, "", ERROR_CHECK if status.is_look else name
        )
        entry = Entry.of(record, 0, status.time)
        entry.recorded, entry.status = True, status.status
        entry.error = None if status.is_look else f"{name} failed: {text_of(status.status)}"
        self._instant(entry)

    def _note_graph(self, record: r.NodeDescribed | r.NodeMade | r.GraphLaunched) -> None:
        thread = record.thread if isinstance(record, r.NodeDescribed) else self._numbers.get(record.ident, 0)
        match self.open_calls[thread][-1:], record:
            case [call], r.NodeDescribed():
                self._simulated.describe(record, call)
            case [call], r.NodeMade():
                self._simulated.make_node(record.node, call)
            case [call], r.GraphLaunched():
                call.follows_earlier_launch = record.follows_earlier
                self.window.set_graph(call, self._simulated.planned[record.graph])

    def _note(self, record: r.Record) -> None:
        match record:
            case r.NodeDescribed() | r.NodeMade() | r.GraphLaunched():
                self._note_graph(record)
            case r.GraphPlanned():
                self._simulated.plan(record)
            case r.SiteSeen():
                self.sites[record.site] = record
            case r.ThreadSeen():
                self.threads[record.thread], self._numbers[record.ident] = record, record.thread
            case r.ContextSwitched():
                self._contexts[record.thread] = record.context
            case r.GlobalSeen() | r.SymbolSeen() | r.Lent() | r.HandleTaken(handle=None):
                self.window.append(record)
            case r.ModuleSeen():
                self.window.append(record)
                if record.ptx is None:
                    self._modules[record.module] = record
            case r.PtxCompiled() if record.module in self._modules:
                self._modules.pop(record.module).ptx = record.ptx
            case r.HandleTaken(handle=int(handle)):
                (self._driver.keys if record.kind == "stream" else self.contexts)[handle] = record.key
            case r.NextEvent():
                self._driver.next_events[record.thread] = record.key
            case r.RangeBegan():
                self.ranges.began(record)
            case r.RangeEnded():
                self.ranges.ended(record)
            case r.GuardFault():
                self._guard_fault(record)
            case r.RuntimeStatus():
                self._runtime_status(record)
            case r.FramesSeen():
                self.frames[record.site] = record
            case r.LibraryImported():
                self.libraries.append(record.name)
            case r.RecorderStarted():
                self.recorder = record
            case r.DeviceFound():
                self.found_device = self.found_device or record
            case r.DeviceSeen():
                self.device = self.device or record
            case r.ChildFailed():
                self.failed_children[record.fork] = record
            case r.Blown():
                self.blown[record.module] = record.slots
            case r.Checksum():
                self.checksums[record.address] = record.value
            case r.ValuesSeen():
                self.values.append(record)
            case r.Paused():
                self.paused = record
            case r.Unseen():
                self.unseen[record.text] = None
            case r.Started():
                self.started = record
                self.pace.start(record.time)
            case r.SolveCalled():
                self.solve_called = record
            case r.SolveReturned():
                self.solve_returned = record
            case r.Raised():
                self.raised = record
            case r.Rejected():
                self.rejected = record
            case r.Cut():
                self.cut = record
            case r.Finished():
                self.finished = record
            case r.SpansComplete():
                self.spans_complete = True
            case r.SpansFromEvents():
                self.approximate = True
                self.unseen[_APPROXIMATE.format(record.why_no_cupti)] = None
            case r.Refused():
                self.refused = record
            case r.TestSkipped():
                self.skipped.append(record.refused)
            case r.SlowKernel():
                self.slow_kernel = record


def _absorb(earlier: r.CallRecord, later: r.CallRecord) -> bool:
    """Grow `earlier` to cover `later`, if that touches the same bytes or the next ones."""
    if not (isinstance(earlier, r.HostAccess) and isinstance(later, r.HostAccess)):
        return True
    if (earlier.address, earlier.extent) == (later.address, later.extent):
        return True
    first, second = earlier.extent, later.extent
    if not first.count == second.count == 1:
        return False
    start = later.address - earlier.address + second.start
    stop = start + second.size
    # The parts of one access may overlap, and so may its repeats.
    in_parts = earlier.continues or later.continues
    if not (first.start <= stop and start <= first.stop if in_parts else start == first.stop):
        return False
    start, stop = min(start, first.start), max(stop, first.stop)
    earlier.extent, earlier.continues = Extent(start, stop - start), in_parts
    return True
