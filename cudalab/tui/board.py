"""One moment of a run in words: each thread, each stream's queue, each event."""

from collections.abc import Iterator, Sequence

from rich.console import Group
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from cudalab.model.stepping import EventState, Snapshot, ThreadState
from cudalab.model.trace import Call, Trace
from cudalab.report.places import operation_site, short_place
from cudalab.report.timeline.symbols import QUEUED, SYMBOLS, UNKNOWN, CellSymbol
from cudalab.report.words import duration, one_line, shortened
from cudalab.tui.details import operation_name, operations_named, site_of
from cudalab.tui.runs import FinishedRun

_MOST_OWNERS = 16
_MOST_QUEUED = 5
_NOT_WAITING = {
    "work": (SYMBOLS["work"], "working"),
    "sleep": (SYMBOLS["sleep"], "asleep, which orders nothing"),
    "await": (SYMBOLS["join"], "waiting for another thread"),
    "query": (SYMBOLS["poll"], "polling"),
    "read": (SYMBOLS["poll"], "reading pinned memory"),
    "write": (SYMBOLS["write"], "writing pinned memory"),
}
_CAUSES = {"argument": "for an In or Out", "dropped": "its last reference went", "exit": "at exit"}
_EVENT_STATES = {
    "unrecorded": (SYMBOLS["empty-wait"], "not recorded", "a wait on it now would wait for nothing"),
    "pending": (QUEUED, "pending", "its record is still queued on {}"),
    "complete": (SYMBOLS["record"], "complete", "{} has reached its record"),
    "unknown": (UNKNOWN, "unknown", "recorded on {}"),
}

# What it is, and a remark on it.
_Entry = tuple[Text, Text]


class Board:
    def __init__(self, run: FinishedRun, moment: Snapshot) -> None:
        self._run, self._trace, self._moment = run, run.trace, moment

    def caption(self) -> Text:
        """What happens at this step."""
        step, call = self._moment.step, self._trace.calls[self._moment.step.call]
        if step.phase == "end":
            return Text.assemble(("The end: ", "bold"), one_line(self._run.result.reason))
        took = duration(step.time - call.start)
        if step.phase == "inside":
            sequel = " is called"
        elif call.error:
            sequel = f" gave the error: {one_line(call.error)}"
        elif call.action == "query":
            sequel = f" answered {'done' if call.ready else 'not done'}"
        elif is_empty_wait(call, self._trace) and not self._run.timeline.discreet:
            sequel = " finds no record of the event, so the stream waits for nothing"
        else:
            sequel = f" returned after {took}" if step.time > call.start else ""
        return Text.assemble((words_for(call, self._trace), "bold"), sequel)

    def table(self) -> Table:
        table = Table.grid(padding=(0, 1))
        table.add_column(no_wrap=True, max_width=20)
        table.add_column(overflow="fold", max_width=30)
        table.add_column(overflow="fold")
        for title, entries in self._owners():
            for index, entry in enumerate(entries):
                table.add_row("" if index else title, *entry)
        return table

    def boxes(self) -> Group:
        """The same as `table`, large enough for the back of a lecture hall."""
        panels = []
        for title, entries in self._owners():
            rows = Table.grid(padding=(0, 2), expand=True)
            rows.add_column(overflow="fold", ratio=2)
            rows.add_column(overflow="fold", ratio=3)
            for entry in entries:
                rows.add_row(*entry)
            panels.append(Panel(rows, title=title, title_align="left", border_style="bright_black"))
        return Group(*panels)

    def _owners(self) -> Iterator[tuple[Text, list[_Entry]]]:
        """Of too many, the streams that have work are the ones shown."""
        trace, moment = self._trace, self._moment
        queues = list(moment.queues.items())
        if len(queues) > _MOST_OWNERS:
            queues.sort(key=lambda pair: not pair[1])
        for thread in moment.threads[:_MOST_OWNERS]:
            yield _title("thread", trace.threads[thread.thread].name), [self._thread(thread)]
        for stream, queue in queues[:_MOST_OWNERS]:
            yield _title("stream", trace.streams[stream].name), self._queue(queue)
        for event in moment.events[-_MOST_OWNERS:]:
            state, remark = event_entry(event, trace)
            entry = state, Text() if self._run.timeline.discreet else remark
            yield _title("event", trace.events[event.event].name), [entry]
        if more := sum(len(each[_MOST_OWNERS:]) for each in (moment.threads, queues, moment.events)):
            yield Text("…"), [(Text(f"{more:,} more, not shown", "dim"), Text())]

    def _thread(self, state: ThreadState) -> _Entry:
        if state.call is None:
            return Text("  not waiting", "dim"), Text()
        call = self._trace.calls[state.call]
        if call.action in _NOT_WAITING:
            symbol, doing = _NOT_WAITING[call.action]
            return _marked(symbol, words_for(call, self._trace)), Text(doing)
        if state.waits_for:
            why = f"blocked: waits for {operations_named(state.waits_for, self._trace)}"
        else:
            why = "has nothing to wait for" if call.action == "sync" else f"blocked: {self._diagnosis(call)}"
        return _marked(SYMBOLS["blocked"], words_for(call, self._trace)), Text(why, "red")

    def _diagnosis(self, call: Call) -> str:
        """A wait that the call didn't ask for can be explained only by a rule."""
        place = self._trace.threads[call.thread].name, site_of(call.id, self._trace)
        steps = (step for each in self._run.result.findings if call.id in each.calls for step in each.steps)
        return next((one_line(s.why) for s in steps if (s.who, s.site) == place), "the call hasn't returned")

    def _queue(self, queue: Sequence[int]) -> list[_Entry]:
        if not queue:
            return [(Text("  empty", "dim"), Text())]
        if len(queue) <= _MOST_QUEUED:
            return [self._operation(each) for each in queue]
        between = Text(f"  … {len(queue) - 3:,} more"), Text(f"{len(queue):,} in this queue", "bold")
        return [*map(self._operation, queue[:2]), between, self._operation(queue[-1])]

    def _operation(self, operation: int) -> _Entry:
        stepper, step, trace = self._run.stepper, self._moment.step, self._trace
        found, state = trace.operations[operation], stepper.state_of(operation, step)
        place = short_place(operation_site(found, trace), trace, trace.program)
        symbol = {"running": SYMBOLS["wait" if found.kind == "wait" else "kernel"], "queued": QUEUED}
        what = _marked(symbol.get(state, UNKNOWN), operation_name(operation, trace)) + Text(
            f"  {place}", "dim"
        )
        new = Text("  ◀ new", "bold") if found.call == step.call and step.phase != "end" else Text()
        if blockers := stepper.blockers(operation, step):
            return what, Text.assemble((held_by(operation, blockers, trace), "yellow"), new)
        doing = {"running": ("running", "green"), "queued": ("not started yet", "")}
        return what, Text.assemble(doing.get(state, ("no evidence of its state", "dim")), new)


def held_by(operation: int, blockers: list[int], trace: Trace) -> str:
    found = trace.operations[operation]
    ahead = [each for each in blockers if trace.operations[each].stream == found.stream]
    if ahead:
        return f"queued behind {operation_name(ahead[0], trace)}"
    if blockers == [found.awaited]:
        return f"holds the stream until {operations_named(blockers, trace)}"
    return f"by the default stream's rule, waits for {operations_named(blockers, trace)}"


def event_entry(state: EventState, trace: Trace) -> _Entry:
    symbol, word, remark = _EVENT_STATES[state.state]
    stream = "" if state.record is None else trace.streams[trace.operations[state.record].stream].name
    return _marked(symbol, word), Text(remark.format(one_line(stream)), "dim")


def is_empty_wait(call: Call, trace: Trace) -> bool:
    if call.action != "wait" or call.operation is None:
        return False
    wait = trace.operations[call.operation]
    return wait.waits_for_nothing


def words_for(call: Call, trace: Trace) -> str:
    site = site_of(call.id, trace)
    if call.cause:
        return f"{one_line(call.name)} ({_CAUSES[call.cause]})"
    quoted = site.text if site and call.action != "work" else ""
    return shortened(one_line(quoted or call.name), 70)


def _marked(symbol: CellSymbol, words: str) -> Text:
    return Text.assemble((symbol.glyph, symbol.style), f" {words}")


def _title(kind: str, name: str) -> Text:
    return Text.assemble((f"{kind:<7}", "dim white"), (one_line(name), "bold blue"))
