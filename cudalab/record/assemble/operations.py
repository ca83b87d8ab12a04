"""Builds the operations that calls queue, those of a graph included."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from cudalab.model.calls import FUNCTIONS
from cudalab.model.kernel import Kernel
from cudalab.model.memory import Access, Buffer, Extent
from cudalab.model.trace import WORK, Call, Direction, Operation, OperationKind, Stream
from cudalab.ptx.symbols import short_name
from cudalab.record.assemble.addresses import Addresses
from cudalab.record.assemble.entries import Entry, Graph
from cudalab.record.assemble.kernels import Kernels
from cudalab.record.assemble.launches import LaunchAccesses, LaunchFences
from cudalab.record.assemble.objects import Objects
from cudalab.record.assemble.operators import accesses_of
from cudalab.record.assemble.places import Places
from cudalab.record.journal import records as r

Spans = Sequence[r.DeviceActivity]

_ON_VALUES = ("cuStreamWaitValue", "cuStreamWriteValue")


class OperationBuilder:
    """Times count from `origin`. With `order_only`, nothing is said of what other libraries' work touches."""

    def __init__(
        self, objects: Objects, addresses: Addresses, kernels: Kernels, places: Places, origin: int,
        order_only: bool,
    ) -> None:  # fmt: skip
        self.operations: list[Operation] = []
        # By operation. Each is the whole of the operation's spans, in the Trace's time.
        self.spans: dict[int, r.DeviceActivity] = {}
        self.launches = LaunchAccesses(kernels, addresses)
        self.fences = LaunchFences(kernels, addresses)
        # The latest buffer of each call that allocates in stream order, which a graph does again and again.
        self.stream_ordered: dict[Entry, Buffer] = {}
        # By event.
        self.last_record: dict[int, int] = {}
        # By the ticket that their bodies will show. Each launch of a graph has the same.
        self.callbacks: defaultdict[int | None, deque[Operation]] = defaultdict(deque)
        self._objects, self._addresses, self._kernels, self._places = objects, addresses, kernels, places
        self._origin, self._order_only = origin, order_only
        self._branches: defaultdict[int, list[Stream]] = defaultdict(list)
        # By executable graph.
        self._launch_ends: dict[int, Operation] = {}

    def queue(self, call: Call, entry: Entry, spans: Spans) -> Operation | None:
        """Returns the operation, unless it queued none or a graph's."""
        stream = self._objects.stream(entry.stream, call.context)
        call.stream = stream.id
        if call.error or entry.captured:
            return None
        if entry.function != "cuGraphLaunch":
            return self._add(call, entry, stream, spans, self.last_record)
        if entry.graph and entry.graph.plan:
            self._follow_plan(call, entry, stream, spans)
            return None
        by_node = _spans_by_node(entry.graph, spans) if entry.graph else None
        if entry.graph and by_node is not None:
            self._replay(call, entry.graph, stream, by_node)
        else:
            self.queue_opaque(call, spans, stream)
        return None

    def queue_opaque(self, call: Call, spans: Spans, stream: Stream | None) -> None:
        for span in sorted(spans, key=lambda each: (each.start is None, each.start)):
            on = stream or self._objects.stream_on(span.stream_id)
            self._new(call, [span], span.kind, on, short_name(span.name) or span.kind).opaque = True
            call.stream = on.id if call.stream is None else call.stream

    def _follow_plan(self, call: Call, launch: Entry, stream: Stream, spans: Spans) -> None:
        """One operation for each that the simulator queued, in the same order."""
        assert launch.graph and launch.graph.plan
        plan, nodes, branches = launch.graph.plan, iter(launch.graph.nodes), self._branches[stream.id]
        by_place, start = {span.node: span for span in spans}, len(self.operations)
        if launch.follows_earlier_launch:
            wait = self._new(call, (), "wait", stream, "the graph's last launch")
            earlier = self._launch_ends.get(plan.graph)
            wait.awaited, wait.opaque = earlier.id if earlier else None, earlier is None
        first = len(self.operations)
        for place, step in enumerate(plan.steps):
            self._allocate(launch.graph.allocations.get(place, ()))
            if step.branch > len(branches):
                branches.append(self._objects.graph_branch(stream))
            on = branches[step.branch - 1] if step.branch else stream
            if step.node:
                node, span = next(nodes), by_place.get(len(self.operations) - start)
                operation = self._add(call, node, on, [span] if span else [], self.last_record)
                assert operation, "the simulator has no node that does nothing"
                operation.site = self._places.site(node.record.site)
            elif step.awaited is None:
                self._new(call, (), "record", on, "the graph's start")
            else:
                awaited = self.operations[first + step.awaited]
                self._new(call, (), "wait", on, awaited.name).awaited = awaited.id
        self._allocate(launch.graph.allocations.get(len(plan.steps), ()))
        if plan.steps:
            self._launch_ends[plan.graph] = self.operations[-1]

    def _allocate(self, nodes: Iterable[Entry]) -> None:
        for node in nodes:
            if isinstance(made := node.result, r.Allocated):
                # A long run may have dropped the call that made it.
                buffer = self.stream_ordered.get(node) or self._addresses.add(made, "", None)
                self.stream_ordered[node] = self._addresses.renew(buffer, made.address)

    def _replay(self, call: Call, graph: Graph, stream: Stream, spans: dict[Entry, r.DeviceActivity]) -> None:
        """As the calls were made, with a stream of the graph's own for each that joined the capture."""
        lanes, branches = {graph.origin: stream}, self._branches[stream.id]
        own_records: dict[int, int] = {}
        for node in graph.nodes:
            if node.error or node.action == "free":
                continue
            if node.stream not in lanes:
                if len(lanes) > len(branches):
                    branches.append(self._objects.graph_branch(stream))
                lanes[node.stream] = branches[len(lanes) - 1]
            is_external = isinstance(node.record, r.ApiEnter) and node.record.subject
            records = self.last_record if is_external else own_records
            # The driver may run a copy or a memset as a kernel.
            own = [_as_kind(spans[node], node)] if node in spans else []
            if operation := self._add(call, node, lanes[node.stream], own, records):
                operation.site = self._places.site(node.record.site)

    def _add(
        self, call: Call, entry: Entry, stream: Stream, spans: Spans, records: dict[int, int]
    ) -> Operation | None:
        operation: Operation | None
        match record := entry.record:
            case r.LaunchEnter():
                operation = self._launch(call, entry, record, stream, spans)
            case r.TransferEnter():
                operation = self._transfer(call, entry, record, stream, spans)
            case r.ApiEnter() if entry.function.startswith(_ON_VALUES):
                operation = self._on_value(call, entry, stream, spans)
            case r.ApiEnter():
                operation = self._marker(call, entry, record, stream, records)
        if operation and entry.operator and operation.kind == "kernel":
            operation.name, operation.opaque = entry.operator.name or operation.name, False
        if operation and entry.operator and entry.ends_operator and not self._order_only:
            operation.accesses += self._addresses.resolve(accesses_of(entry.operator))
        return operation

    def _launch(
        self, call: Call, entry: Entry, record: r.LaunchEnter, stream: Stream, spans: Spans
    ) -> Operation:
        kernel: Kernel = self._kernels.launched(record.kernel)
        name = short_name(kernel.name) if entry.recorded or self._places.language == "cuda" else kernel.name
        operation = self._new(call, spans, "kernel", stream, name)
        operation.kernel = kernel.id
        operation.grid, operation.block = _three(record.grid), _three(record.block)
        # The recorder under the driver may have kept only some of the arguments.
        if not entry.recorded:
            operation.short_arguments = self._kernels.short_arguments(kernel, record.arguments)
        span = self.spans.get(operation.id)
        if span and span.start is not None and span.accesses is not None:
            operation.accesses = self._addresses.resolve(span.accesses, even_freed=True)
        elif entry.recorded and not self._kernels.can_read(kernel, record.arguments):
            operation.opaque = True
            return operation
        else:
            operation.accesses = self.launches.of(kernel, operation, record.arguments)
        self.fences.add(kernel, operation, record.arguments)
        return operation

    def _transfer(
        self, call: Call, entry: Entry, record: r.TransferEnter, stream: Stream, spans: Spans
    ) -> Operation | None:
        if not (nbytes := record.extent.size * record.extent.count):
            # The driver queues nothing for it, and so waits for nothing.
            return None
        direction = (
            self._unified(record) if entry.function.removesuffix("Async") == "cuMemcpy" else record.direction
        )
        kind: OperationKind = "copy" if direction else "memset"
        name = kind if direction in (None, "within") else str(direction)
        operation = self._new(call, spans, kind, stream, name)
        read, written = record.rows or ((record.extent,), (record.extent,))
        sides = (record.source, False, read), (record.target, True, written)
        if not (self._order_only and entry.recorded):
            operation.accesses = self._addresses.resolve(
                Access(buffer=address, writes=writes, extents=extents)
                for address, writes, extents in sides
                if address
            )
        operation.direction, operation.nbytes = direction, nbytes
        host = {"upload": record.source, "download": record.target}.get(name)
        operation.pageable = host is not None and not self._addresses.find(host)
        return operation

    def _unified(self, record: r.TransferEnter) -> Direction:
        """For a copy that leaves the driver to tell where its two sides lie."""
        source, target = (
            bool((found := self._addresses.find(address or 0)) and found[0].space == "device")
            for address in (record.source, record.target)
        )
        return "within" if source == target else "download" if source else "upload"

    def _on_value(self, call: Call, entry: Entry, stream: Stream, spans: Spans) -> Operation:
        """Only the simulator tells of these, and its span says which word it was."""
        kind = FUNCTIONS[entry.function].queues
        assert kind
        operation = self._new(call, spans, kind, stream, "a value" if kind == "wait" else "write")
        operation.accesses = self._addresses.resolve(each for span in spans for each in span.accesses or ())
        operation.opaque = not operation.accesses
        for access in operation.accesses:
            if kind == "wait":
                operation.name = self._addresses.buffers[access.buffer].name or operation.name
            else:
                operation.nbytes = access.extents[0].size
        return operation

    def _marker(
        self, call: Call, entry: Entry, record: r.ApiEnter, stream: Stream, records: dict[int, int]
    ) -> Operation:
        kind = FUNCTIONS[entry.function].queues
        assert kind
        event = None if record.event is None else self._objects.event(record.event)
        operation = self._new(call, (), kind, stream, event.name if event else record.name)
        if event:
            operation.event = event.id
            if kind == "record":
                records[event.id] = operation.id
            else:
                operation.awaited = records.get(event.id)
        elif kind == "free":
            operation.name = kind
            if found := self._addresses.find_allocation(record.subject or 0):
                buffer = found[0]
                operation.accesses = (
                    Access(buffer=buffer.id, writes=True, extents=(Extent(0, buffer.size),)),
                )
                self._addresses.freed.add(buffer.id)
        elif entry.recorded:
            operation.opaque = True
        else:
            self.callbacks[record.subject].append(operation)
        return operation

    def _new(self, call: Call, spans: Spans, kind: OperationKind, stream: Stream, name: str) -> Operation:
        number = len(self.operations)
        if call.operation is None:
            call.operation = number
        operation = Operation(
            id=number, call=call.id, kind=kind, stream=stream.id, name=name, state="unknown"
        )
        self.operations.append(operation)
        # The driver may add set-up work of other kinds, or split a copy.
        if own := [span for span in spans if span.kind == kind]:
            self.spans[number] = _whole(own, self._origin)
            self._objects.by_stream_id.setdefault(own[-1].stream_id, stream)
        return operation


def _spans_by_node(graph: Graph, spans: Spans) -> dict[Entry, r.DeviceActivity] | None:
    """None if they don't fit. Nodes are numbered as they were captured, and events are no nodes."""
    work = [node for node in graph.nodes if _is_work(node)]
    if len(spans) == len(work):
        return dict(zip(work, sorted(spans, key=lambda span: span.node), strict=True))
    nodes = dict(enumerate(node for node in graph.nodes if node.action not in ("record", "wait")))
    found = {nodes[span.node]: span for span in spans if span.node in nodes and _is_work(nodes[span.node])}
    return found if len(found) == len(spans) else None


def _is_work(node: Entry) -> bool:
    return FUNCTIONS[node.function].queues in WORK and not node.error


def _as_kind(span: r.DeviceActivity, node: Entry) -> r.DeviceActivity:
    kind = "kernel" if node.action == "launch" else "copy" if node.action == "copy" else "memset"
    return r.DeviceActivity(span.correlation, kind, span.stream_id, span.start, span.end)  # type: ignore[arg-type]


def _whole(spans: list[r.DeviceActivity], origin: int) -> r.DeviceActivity:
    first, last = spans[0], spans[-1]
    start = None if first.start is None else first.start - origin
    end = None if last.end is None else last.end - origin
    met_since = None if last.met_since is None else last.met_since - origin
    return replace(last, start=start, end=end, met_since=met_since)


def _three(sizes: Iterable[object] | None) -> tuple[int, int, int] | None:
    if not isinstance(sizes, list) or not all(isinstance(size, int) for size in sizes):
        return None
    x, y, z, *_ = *sizes, 1, 1, 1
    return x, y, z
