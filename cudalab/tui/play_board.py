"""A game's position in words: who may go next, why the others may not, and how it ended."""

import itertools
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace
from rich.text import Text

from cudalab.model.schedule import Move
from cudalab.model.stepping import Contents, Snapshot, Stepper
from cudalab.model.trace import Call, Choice, Site
from cudalab.report.places import full_place, short_place
from cudalab.report.words import one_line, shortened
from cudalab.runner.game import GamePosition
from cudalab.runner.result import Result
from cudalab.tui.board import event_entry, held_by, is_empty_wait, words_for
from cudalab.tui.details import operation_name, operations_named, site_of
from cudalab.tui.widgets import with_keys

# Of more streams than this, only those with work are listed.
_MOST_IDLE = 6
_MOST_QUEUED = 6
_MOST_EVENTS = 8
_REASONS = {
    "thread": "waits for another thread",
    "gil": "needs Python's GIL, which a thread that is blocked in CUDA holds",
    "hardware-queue": "shares a hardware queue with another stream, whose work is ahead and must wait",
    "in-callback": "the stream waits until its callback has returned",
    "other-callback": "all callbacks run on one thread, which is in another",
    "no-room": "no room on the GPU: blocks that are running keep their places",
    "value": "waits for a value in memory",
    "spinning": "has started, and spins in a loop: it sees nothing that would end it",
    "spinning-without-room": "its blocks spin in a loop, and leave no room on the GPU for the rest of them",
}
_LOADING = "a kernel was loaded after work was queued, and all later work waits for that work to end"


@dataclass(frozen=True)
class Actor:
    """A thread or a stream."""

    key: str
    name: str
    # Its line, or its queue.
    next: Text
    # None if it can't move.
    move: Move | None = None
    # Why not. Empty if it has nothing to do.
    reason: str = ""
    # What a thread's move does, in the past tense.
    deed: str = ""
    site: Site | None = None
    operation: int | None = None

    def row(self, name_width: int, width: int, chosen: bool) -> Text:
        """Laid out here, since a table would take longer to draw than the move does to make."""
        mark = ("✓", "bold green") if self.move else ("✗", "bold red") if self.reason else " "
        name = Text(self.name, "bold blue")
        name.truncate(name_width, overflow="ellipsis", pad=True)
        row = Text.assemble("▶ " if chosen else "  ", mark, " ", name, " ")
        indent = " " * row.cell_len
        row.append(self.next)
        for line in textwrap.wrap(self.reason, max(width - len(indent), 20)):
            row.append(f"\n{indent}{line}", "red")
        return row


class PlayBoard:
    """Making one takes time in proportion to the trace."""

    def __init__(self, position: GamePosition) -> None:
        self.position, self.trace = position, position.trace
        self._stepper = stepper = Stepper(position.trace)
        last = len(stepper.steps) - 1
        self._moment: Snapshot | None = stepper.snapshot(last) if stepper.steps else None
        self.contents: dict[int, Contents] = stepper.contents(last) if stepper.steps else {}
        # By stream, where it has work.
        self._queues = {
            self.trace.operations[each.operation].stream: (
                each,
                self._queued_from(each.operation, each.queued),
            )
            for each in self.trace.ending.choices
            if each.operation is not None
        }
        self.actors = [*self._threads(), *self._streams()]

    def events(self) -> Text:
        events = self._moment.events[-_MOST_EVENTS:] if self._moment else []
        return Text("   ").join(
            Text.assemble(
                ("event ", "dim"),
                (one_line(self.trace.events[each.event].name), "bold blue"),
                " ",
                event_entry(each, self.trace)[0],
            )
            for each in events
        )

    def news(self, before: "PlayBoard") -> Text:
        """What the last move did."""
        move = self.position.moves[-1]
        actor = next((each for each in before.actors if each.move == replace(move, far=False)), None)
        if actor is None:
            return Text()
        deed = "ran on" if move.far else actor.deed
        if not move.far and actor.operation is not None:
            ended = self.trace.operations[actor.operation].state == "done"
            deed = f"{'ran' if ended else 'is running'} {operation_name(actor.operation, self.trace)}"
        news = Text.assemble((actor.name, "bold"), f" {deed}.")
        if any(is_empty_wait(call, self.trace) for call in self.trace.calls[len(before.trace.calls) :]):
            news.append(" The event has no record yet, so the stream waits for nothing.", "yellow")
        return news

    def verdict(self, usual: Result | None) -> Text:
        """`usual` is a script's run with nothing held."""
        result = self.position.result
        assert result
        lead, words = self._judgement(result, usual)
        return Text.assemble(lead, " ", words, " ", with_keys("<i> shows the timeline and the findings."))

    def _judgement(self, result: Result, usual: Result | None) -> tuple[Text, str]:
        reason, choices = shortened(one_line(result.reason), 150).rstrip("."), self.trace.ending.choices
        if result.outcome == "hang" and choices and all(each.obstacle for each in choices):
            reason = "nothing can ever move again"
        ended = {"hang": f"It hangs: {reason}.", "wrong": f"The result is wrong: {reason}."}
        if site := self.trace.ending.site:
            reason += f" ({full_place(site, self.trace)})"
        words = ended.get(result.outcome, f"It failed: {reason}.")
        if not self.position.moves:
            lead = Text("There was no choice to make.", "bold yellow")
            return lead, "It ran to its end." if result.outcome == "ok" else words
        if result.outcome == "error" and (usual is None or usual.reason == result.reason):
            return Text("It ended with an error.", "bold red"), f"{reason}."
        if result.outcome != "ok":
            return Text("★ You broke it.", "bold green"), words
        racy = any(finding.racing for finding in result.findings)
        if racy and usual and usual.outcome == "ok" and usual.trace.stdout != self.trace.stdout:
            lines = itertools.zip_longest(usual.trace.stdout.splitlines(), self.trace.stdout.splitlines())
            line = shortened(one_line(next((old for old, new in lines if old != new), "") or ""), 60)
            other = f"prints “{line}”" if line else "prints less"
            return Text("★ You changed its output.", "bold green"), f"With nothing held back, it {other}."
        if any(finding.severity == "error" for finding in result.findings):
            return Text("Not broken this time.", "bold yellow"), "It has a bug, which another order may show."
        return Text("Not broken.", "bold"), "It ran to its end, and no race was found."

    def _threads(self) -> Iterator[Actor]:
        inside = {each.thread: each.call for each in self._moment.threads} if self._moment else {}
        choices = self.trace.ending.choices
        for choice in choices:
            if choice.thread is None:
                continue
            number = inside.get(choice.thread) if choice.begun else None
            call = None if number is None else self.trace.calls[number]
            site = (site_of(call.id, self.trace) if call else None) or choice.site
            place = short_place(site, self.trace, self.trace.program)
            text = words_for(call, self.trace) if call else one_line(site.text) if site else ""
            waiting = choice.begun and not choice.obstacle
            note = "(a move lets its time run out) " if waiting else ""
            yield Actor(
                f"thread {choice.thread}",
                one_line(self.trace.threads[choice.thread].name),
                Text.assemble((f"{place}  " if place else "", "dim"), (note, "yellow"), text),
                self._move(choice),
                self._why_thread_waits(choice, call),
                "waited until its time was up" if waiting else f"ran {place}",
                site,
            )

    def _why_thread_waits(self, choice: Choice, call: Call | None) -> str:
        if choice.obstacle not in ("device", "device-with-gil"):
            return _REASONS.get(choice.obstacle or "", "")
        assert self._moment
        awaited = next((each.waits_for for each in self._moment.threads if each.thread == choice.thread), ())
        blocked = "blocked"
        if any(each.obstacle == "gil" for each in self.trace.ending.choices):
            blocked += " with the GIL held" * (choice.obstacle == "device-with-gil")
        if awaited:
            return f"{blocked}: waits for {operations_named(awaited, self.trace)}"
        if call and call.operation is not None:
            queued = self.trace.operations[call.operation]
            if queued.stream in self._queues and queued.id not in self._queues[queued.stream][1]:
                return f"{blocked}: the launch queue is full"
            return f"{blocked}: waits for {operations_named([queued.id], self.trace)}"
        return f"{blocked} in CUDA"

    def _streams(self) -> Iterator[Actor]:
        streams = self._moment.queues if self._moment else {}
        for stream in streams:
            key, name = f"stream {stream}", one_line(self.trace.streams[stream].name)
            if stream in self._queues:
                choice, queue = self._queues[stream]
                move, reason = self._move(choice), self._why_stream_waits(choice)
                yield Actor(key, name, self._queue(queue), move, reason, operation=queue[0])
            elif len(streams) <= _MOST_IDLE:
                yield Actor(key, name, Text("empty", "dim"))

    def _queued_from(self, head: int, count: int) -> list[int]:
        operations = self.trace.operations
        return [each.id for each in operations[head:] if each.stream == operations[head].stream][:count]

    def _queue(self, queue: Sequence[int]) -> Text:
        trace = self.trace
        place = short_place(site_of(trace.operations[queue[0]].call, trace), trace, trace.program)
        parts = [
            Text.assemble((operation_name(queue[0], trace), "bold"), (f" ({place})" * bool(place), "dim"))
        ]
        runs = itertools.groupby(operation_name(each, trace) for each in queue[1:])
        counts = [(name, len(list(run))) for name, run in runs]
        parts += [Text(name if n == 1 else f"{n:,} × {name}") for name, n in counts[:_MOST_QUEUED]]
        if more := sum(count for _, count in counts[_MOST_QUEUED:]):
            parts.append(Text(f"{more:,} more", "dim"))
        return Text.assemble((" › ", "dim")).join(parts)

    def _why_stream_waits(self, choice: Choice) -> str:
        if choice.obstacle != "order":
            return _REASONS.get(choice.obstacle or "", "")
        assert choice.operation is not None and self._moment
        blockers = self._stepper.blockers(choice.operation, self._moment.step)
        return held_by(choice.operation, blockers, self.trace) if blockers else _LOADING

    def _move(self, choice: Choice) -> Move | None:
        return None if choice.obstacle or self.position.result else choice.move
