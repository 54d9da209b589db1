"""The program's output from first to last, as the keeper's own thread has to do with it."""

import errno
import signal
import time
from collections.abc import Callable

from ...diagnosis.ending import Stop
from ...model.events import Event
from ...model.run import Phase, Stream
from ..exit_facts import ExitFacts
from ..job import Job
from ..mailbox import Mailbox
from ..watch import Watch
from .listener import Heard, Listener
from .relay import Relay
from .terminals import Terminals
from .transcript import Transcript

_DRAIN_S = 2.0
_FIRST_TAIL_S, _TAIL_EVERY_S = 1.0, 60.0  # the gap doubles from the one to the other


class OutputCourse:
    def __init__(
        self,
        job: Job,
        terminals: Terminals,
        mailbox: Mailbox,
        watch: Watch,
        exit_facts: ExitFacts,
        write: Callable[[Event], None],
    ) -> None:
        self._job, self._terminals, self._mailbox = job, terminals, mailbox
        self._watch, self._exit_facts = watch, exit_facts
        self.transcript = Transcript(job.files, write, job.options.whole_logs)
        self._listener = Listener(job.plan, self.transcript, self._pass_on)
        self._tail_due_s = _FIRST_TAIL_S
        self.unread: Stop | None = None  # the reader of a pipe has gone

    def begin(self, on_hang_up: Callable[[Stop], None]) -> Relay:
        """Once the program has started. `on_hang_up`: a terminal's reader has gone, which no write shows."""
        self._on_hang_up = on_hang_up
        if answers := self._job.plan.answers:
            from .prompts import Prompts

            self._listener.on_text = Prompts(answers, self._terminals.lines["tty"].ours).hear
        self._relay = Relay(
            self._terminals,
            self._watch.clock,
            self._job.options.relay,
            self._listener.examine,
            lambda stream, error: self._mailbox.post(self._on_lost, stream, error),
        )
        return self._relay

    def sample(self, now_s: float) -> None:
        self._terminals.resize()
        if now_s >= self._tail_due_s or self._watch.stalled:
            self._tail_due_s = now_s + max(min(now_s, _TAIL_EVERY_S), now_s / 10)
            self.transcript.flush()

    def drain(self, at_s: float, go_on: bool, hurried: Callable[[], bool]) -> None:
        """A program that ended by itself is owed all its output, however slow our reader is."""
        self._relay.finish(self._mailbox.wake, go_on)
        limit_s, stopped = self._job.plan.limits.timeout_s, self._watch.stop
        deadline = time.monotonic() + (
            _DRAIN_S if stopped else max(limit_s - at_s, _DRAIN_S) if limit_s else 1e9
        )
        while not (drained := self._relay.drained.is_set()):
            if hurried() or self._watch.stop is not stopped or time.monotonic() > deadline:
                self._exit_facts.trouble = "our reader did not take the last of its output"
                self._relay.salvage()
                break
            self._mailbox.wait(0.5)
        self._mailbox.wait(0)
        if drained:
            self._on_heard([self._listener.finish(at_s)])
        self.transcript.flush()

    def check(self) -> None:
        """Hold it to the recipe's checks."""
        self._exit_facts.check(self.transcript.last_text, self._listener.unreadable)

    def _pass_on(self, batch: list[Heard]) -> None:
        """On the relay's thread. Mere progress only puts a deadline off, so it can wait for that."""
        self._mailbox.leave(self._on_heard, batch)
        if self._watch.stalled or any(heard.items for heard in batch):
            self._mailbox.wake()

    def _on_heard(self, batch: list[Heard]) -> None:
        for heard in batch:
            if heard.progress:
                self._watch.progress(heard.at_s)
            for item in heard.items:
                if isinstance(item, Phase):
                    self._watch.enter(item, heard.phase_rule)
                else:
                    self._exit_facts.enter(item)

    def _on_lost(self, stream: Stream, error: OSError) -> None:
        if error.errno != errno.EPIPE:
            self._exit_facts.trouble = (
                self._exit_facts.trouble or f"its {stream} could not be passed on: {error.strerror}"
            )
            return
        self.unread = Stop("interrupted", f"the reader of its {stream} has gone", signal.SIGPIPE)
        if stream not in self._terminals.piped:
            self._on_hang_up(self.unread)
