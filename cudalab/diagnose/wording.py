"""The words for the things in a trace, as its author would name them."""

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import groupby
from typing import TypedDict

from cudalab.diagnose.advice.edits import Advice, Edit, Enclose, Insert, Lines, MoveLines, Replace, Side
from cudalab.diagnose.dialects import DIALECTS, PYCUDA
from cudalab.diagnose.finding import Step
from cudalab.diagnose.nodes import MILLISECOND, Node, call_of
from cudalab.model.trace import Call, Operation, Site, Trace
from cudalab.python_syntax import called_name

# The names of its two reads of the clock, which share the user's one line.
TIMEIT = ("timeit's start", "timeit's stop")

_LONGEST_WHAT = 28


class Lights(TypedDict):
    calls: tuple[int, ...]
    operations: tuple[int, ...]


def lights(nodes: Iterable[Node]) -> Lights:
    """A Finding's `calls` and `operations`."""
    listed = list(nodes)
    return Lights(
        calls=tuple(sorted({node.id for node in listed if isinstance(node, Call)})),
        operations=tuple(sorted({node.id for node in listed if isinstance(node, Operation)})),
    )


def milliseconds(nanoseconds: int) -> str:
    value = nanoseconds / MILLISECOND
    if value < 0.1:
        return f"{nanoseconds / 1000:.0f} µs"
    return f"{value:,.0f} ms" if value >= 10 else f"{value:.2g} ms"


def sentence(clause: str) -> str:
    return clause[:1].upper() + clause[1:]


def listing(names: Iterable[str], conjunction: str = "and") -> str:
    *others, last = dict.fromkeys(names)
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def spelled(edits: Sequence[Edit], program: str) -> Advice:
    """Line numbers are those before any of the edits. Lines of `program` go without their file."""

    def lines(at: Lines, side: Side | None = None) -> str:
        first, last = at.last if side == "after" else at.first, at.first if side == "before" else at.last
        text = f"line {first}" if first == last else f"lines {first} to {last}"
        return f"{side or ''} {text}".lstrip() + ("" if at.file == program else f" of {at.file}")

    def clause(edit: Edit) -> tuple[str, str]:
        match edit:
            case Insert(code, side, at):
                return "add", f"`{code}` {lines(at, side)}"
            case MoveLines(moved, side, at):
                return "move", f"{lines(moved)} to just {lines(at, side)}"
            case Replace(old, new, at):
                return "change", f"`{old}` on {lines(at)} to `{new}`"
            case Enclose(header, at):
                return "put", f"{lines(at)} under `{header}`"

    by_verb = groupby(map(clause, edits), key=lambda pair: pair[0])
    text = " ".join(sentence(f"{verb} {listing(rest for _, rest in alike)}.") for verb, alike in by_verb)
    return Advice(text, tuple(edits))


class Words:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self.dialect = DIALECTS.get(trace.dialect, PYCUDA)

    def site(self, node: Node) -> Site | None:
        number = call_of(node, self._trace).site
        return None if number is None else self._trace.sites[number]

    def captured_site(self, node: Node) -> Site | None:
        """For a node of a graph, the line that was captured and not the one that launched it."""
        is_node = isinstance(node, Operation) and node.site is not None
        return self._trace.sites[node.site or 0] if is_node else self.site(node)

    def source_line(self, node: Node) -> str:
        site = self.site(node)
        lines = self._lines.get(site.file, []) if site else []
        return lines[site.line - 1].strip() if site and 0 < site.line <= len(lines) else ""

    def times_one_stretch(self, start: Call, stop: Call) -> bool:
        """Whether the program takes the first of these reads of a clock from the second."""
        if {start.name, stop.name} & set(TIMEIT):
            return (start.name, stop.name) == TIMEIT
        site, line = self.site(stop), self.source_line
        source = self._trace.sources.get(site.file) if site else None
        return source is not None and self.dialect.clocks.subtracts(line(start), line(stop), source.text)

    def line(self, node: Node, *, captured: bool = False) -> str:
        """For a sentence: "line 12", with the file if it is not the program itself."""
        site = self.captured_site(node) if captured else self.site(node)
        if site is None:
            return f"the call to {call_of(node, self._trace).name}"
        return f"line {site.line}" + ("" if site.file == self._trace.program else f" of {site.file}")

    def step(self, node: Node, why: str, *, captured: bool = False) -> Step:
        site = self.captured_site(node) if captured else self.site(node)
        return Step(who=self.who(node), site=site, what=self.what(node), why=why)

    def who(self, node: Node) -> str:
        if isinstance(node, Call):
            return self._trace.threads[node.thread].name
        return self._trace.streams[node.stream].name

    def what(self, node: Node) -> str:
        """A kernel's name, or else the expression, without its arguments if it is long."""
        call, site = call_of(node, self._trace), self.site(node)
        if call.cause == "exit" or (call.action == "switch" and site is None):
            return "the program's end"
        if isinstance(node, Operation) and (node.kind in ("kernel", "callback") or node.opaque):
            return node.name
        if call.cause == "dropped":
            return f"free {self._variable(call.buffer)}".strip() if call.action == "free" else "unload"
        if site is None or not site.text:
            return call.name
        if (source := self._trace.sources.get(site.file)) and source.language == "cuda":
            # A site is a whole line there.
            if call.action in ("read", "write"):
                return site.text if len(site.text) <= _LONGEST_WHAT else site.text[: _LONGEST_WHAT - 1] + "…"
            if call.name in site.text[1:]:
                return call.name
        text = self.dialect.module_prefix.sub("", site.text)
        head = text.partition("(")[0]
        if text.endswith("()") and text.count("(") > 1:
            head = text.rpartition(".")[2]
        elif (method := called_name(text)) and not head.endswith(method):
            # It is a method of what another call or a bracket gives.
            head = f"{method}(…)"
        if len(text) <= _LONGEST_WHAT:
            return text
        return head if 0 < len(head) <= _LONGEST_WHAT and head != text else text[: _LONGEST_WHAT - 1] + "…"

    def actor(self, node: Node) -> str:
        """For a sentence: "the host", "stream `work`"."""
        return self.thread(node.thread) if isinstance(node, Call) else self.stream(node.stream)

    def thread(self, number: int) -> str:
        thread = self._trace.threads[number]
        if number == 0:
            return "the host"
        if thread.callbacks:
            return "a callback"
        if thread.forked_by is not None:
            return "a child process"
        return thread.name if thread.name.startswith("thread ") else f"thread `{thread.name}`"

    def stream(self, number: int) -> str:
        stream = self._trace.streams[number]
        if stream.kind == "default":
            return "the default stream"
        if not self._is_variable(stream.name):
            return stream.name
        return f"`{stream.name}`" if "stream" in stream.name.lower() else f"stream `{stream.name}`"

    def is_named(self, stream: int) -> bool:
        """Whether the program has a variable for it."""
        return self._trace.streams[stream].kind != "default" and self._is_variable(
            self._trace.streams[stream].name
        )

    def event(self, number: int | None) -> str:
        """For a sentence: "`ready`", or "an event" if it has no variable of its own."""
        name = "" if number is None else self._trace.events[number].name
        return f"`{name}`" if self._is_variable(name) else "an event"

    def event_code(self, number: int | None) -> str:
        return self.event(number).removeprefix("an ").strip("`")

    def operation(self, operation: Operation) -> str:
        """For a sentence: "`tick`", "the upload"."""
        if operation.kind in ("kernel", "callback") or operation.opaque:
            return f"`{operation.name}`"
        return f"the {operation.name if operation.kind in ('copy', 'memset') else operation.kind}"

    def buffer(self, number: int) -> str:
        buffer = self._trace.buffers[number]
        if buffer.name:
            return f"`{buffer.name}`"
        if buffer.site is None:
            return "a buffer"
        return f"the buffer from line {self._trace.sites[buffer.site].line}"

    def _variable(self, buffer: int | None) -> str:
        return "" if buffer is None else self._trace.buffers[buffer].name

    @staticmethod
    def _is_variable(name: str) -> bool:
        return bool(name) and " " not in name

    @cached_property
    def _lines(self) -> dict[str, list[str]]:
        return {key: source.text.split("\n") for key, source in self._trace.sources.items()}
