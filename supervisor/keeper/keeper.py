"""Owns one run from its start to the end of its last process, and writes how it ended."""

from __future__ import annotations

import errno
import os
import signal
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..diagnosis import ending
from ..diagnosis.ending import RunVerdict, Stop
from ..linux import procfs
from ..linux.libc import PR_SET_PDEATHSIG, prctl
from ..linux.ptrace import remedy
from ..linux.tree import Tree
from ..model.events import Ended, Launched, Noted
from ..model.run import Crash, Phase, Stream
from ..model.verdict import Cause, Finding, Gap
from ..record.journal import Writer
from . import program, teardown
from .exit_facts import ExitFacts
from .job import AnyOrder, Forward, Interrupt, Job, Show, Suspend, TerminalWanted
from .mailbox import Mailbox
from .output.listener import Heard, Listener
from .output.relay import Relay
from .output.terminals import Terminals, void
from .output.transcript import Transcript
from .output.unflushed import UnflushedProgress
from .suspension import Suspension
from .watch import Watch

if TYPE_CHECKING:
    from ..probes.stacks.crash_catcher import CrashCatcher

DISMISSED = signal.SIGRTMIN  # tells the warden that the tree is to be left running
_DRAIN_S = 2.0
_FIRST_TAIL_S, _TAIL_EVERY_S = 1.0, 60.0  # the gap doubles from the one to the other


class Keeper:
    def __init__(self, job: Job, variables: Mapping[str, str]) -> None:
        """`variables` are for the program, and not for us."""
        self._job, self._variables = job, variables
        self._warden = os.getppid()
        self._inherited = set(procfs.descriptors(os.getpid())) - {job.control, *job.journal}
        self._mailbox = Mailbox(job.control, self._on_order)
        self._write = Writer(job.journal, self._mailbox.overflow.add).write
        self._terminals = Terminals(job)
        self._tree = Tree(os.getpid())
        self._transcript = Transcript(Path(job.folder), self._write, job.options.whole_logs)
        self._exit_facts = ExitFacts(job.plan, self._write)
        self._watch = Watch(job, self._mailbox, self._write, self._tree)
        self._suspension = Suspension(job, self._tree, self._watch.clock)
        self._catcher: CrashCatcher | None = None
        self._exit: tuple[int, float] | None = None  # the program's code, and when
        self._interrupts: list[int] = []  # signals from the user
        self._orphaned = False  # the caller was killed
        self._unread: Stop | None = None  # the reader of a pipe has gone
        self._tail_due_s = _FIRST_TAIL_S

    def run(self) -> None:
        if self._launch():
            self._keep()
        self._mailbox.overflow.close()

    def _keep(self) -> None:
        watch = self._watch
        unflushed = UnflushedProgress(
            self._job.plan,
            self._tree,
            lambda: watch.clock.now() - watch.dog.progress_s,
            lambda: self._mailbox.post(self._on_unflushed),
            lambda gap: self._write(Noted(gaps=(gap,))),
        )
        while self._exit is None and not watch.stop:
            watch.step()
            self._reap()
        unflushed.close()
        at_s = self._exit[1] if self._exit and not watch.stop else watch.clock.now()
        self._relay.ended_at_s, watch.clock.beating = at_s, False
        keep = bool(watch.stop and watch.stop.reason == "hung" and self._job.options.on_hang == "keep")
        cause = watch.stalls.cause if watch.stalled else None
        if watch.stop and watch.stop.reason in ("hung", "timeout", "overdue", "memory"):
            cause = self._examine(doomed=not keep)
        self._suspension.set(False)
        kept = self._still_there(cause) if keep else None
        left = [] if watch.stop else teardown.settle_leftovers(self._job, self._tree, at_s, self._tender())
        leave = bool(left) and teardown.policy(self._job) == "leave" and not watch.stop
        watch.recorder.finish(at_s)
        if not (kept or leave):
            self._end_tree()
        self._drain(at_s, go_on=leave)
        if leave and watch.stop:  # We were interrupted while our reader took its time.
            leave = False
            self._end_tree()
        if leave:
            self._write(Noted(findings=(teardown.left_running(left),)))
        longest_s = watch.finish(at_s)
        watch.machine.finish(watch.clock.now())
        verdict = ending.stopped(watch.stop, at_s, cause, watch.phase) if watch.stop else self._judge()
        if keep:
            self._write(_keeping(kept))
        self._end(verdict, at_s, longest_s)
        if kept or leave:
            self._hold_terminals(relaying=leave)

    def _launch(self) -> bool:
        job, post = self._job, self._mailbox.post
        self._listener = Listener(job.plan, self._transcript, self._pass_on)
        stdin = program.stdin_for(job, self._terminals)
        follow = self._catch_crashes if job.options.catch_crash else lambda pid: None
        variables = {**self._variables, **job.plan.env}
        variables |= self._watch.recorder.variables({**os.environ, **variables})
        self._watch.clock.restart()
        try:
            self._pid = program.start(job, variables, self._terminals, stdin, follow)
        except program.CannotStart as error:
            status = ending.NOT_FOUND if error.missing else ending.CANNOT_EXECUTE
            self._write(Ended(at_s=0, outcome="error", summary=str(error), exit_status=status))
            return False
        self._write(Launched(self._pid))
        self._tree.names[self._pid] = os.path.basename(job.plan.argv[0])[:15]
        if job.plan.answers:
            from .output.prompts import Prompts

            self._listener.on_text = Prompts(job.plan.answers, self._terminals.lines["tty"].ours).hear
        self._relay = Relay(
            self._terminals,
            self._watch.clock,
            job.options.relay,
            self._listener.examine,
            lambda stream, error: post(self._on_lost_output, stream, error),
        )
        self._watch.begin(self._pid, procfs.link(f"self/fd/{stdin}"), self._relay, self._catcher)
        self._watch.on_sample = self._on_sample
        return True

    def _catch_crashes(self, pid: int) -> None:
        from ..probes.stacks.crash_catcher import CrashCatcher

        catcher = CrashCatcher(lambda found: self._mailbox.post(self._on_exit, found))
        try:
            catcher.follow(pid)
        except OSError as error:
            self._write(
                Noted(
                    gaps=(Gap("the stack at a crash", f"tracing was refused: {error.strerror}", remedy(pid)),)
                )
            )
        else:
            self._catcher, self._mailbox.on_child = catcher, catcher.poke

    def _reap(self) -> None:
        for found in teardown.reap():
            self._on_exit(found)

    def _on_exit(self, found: os.waitid_result) -> None:
        if found.si_pid == self._pid and not self._exit:
            code = found.si_status if found.si_code == os.CLD_EXITED else -found.si_status
            self._exit = code, self._watch.clock.now()

    def _on_sample(self, now_s: float) -> None:
        self._terminals.resize()
        self._suspension.poll()
        if now_s >= self._tail_due_s or self._watch.stalled:
            self._tail_due_s = now_s + max(min(now_s, _TAIL_EVERY_S), now_s / 10)
            self._transcript.flush()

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

    def _on_unflushed(self) -> None:
        if not self._exit:
            self._watch.progress(self._watch.clock.now())

    def _on_order(self, order: AnyOrder | None) -> None:
        match order:
            case Show():
                self._relay.show(order)
            case Suspend(on):
                self._suspension.set(on)
            case TerminalWanted(number):
                if found := self._suspension.await_foreground(number):
                    self._write(Noted(findings=(found,)))
                    self._relay.show(Show(f"stallscope: {found.text}\n", transient=False))
            case Forward(number) if not self._exit:
                os.kill(self._pid, number)
            case Interrupt(number):
                self._interrupts.append(number)
                self._interrupt(Stop("interrupted", signal=number))
            case None:
                self._orphaned = True
                self._interrupt(Stop("interrupted", "stallscope was killed", signal.SIGKILL))

    def _interrupt(self, stop: Stop) -> None:
        self._watch.stop = self._watch.stop or stop

    def _on_lost_output(self, stream: Stream, error: OSError) -> None:
        if error.errno != errno.EPIPE:
            self._exit_facts.trouble = (
                self._exit_facts.trouble or f"its {stream} could not be passed on: {error.strerror}"
            )
            return
        self._unread = Stop("interrupted", f"the reader of its {stream} has gone", signal.SIGPIPE)
        if stream not in self._terminals.piped and not self._exit:  # A terminal cannot break as a pipe does.
            self._interrupt(self._unread)

    def _hurry_from_now(self) -> Callable[[], bool]:
        """Whether the user has interrupted us since."""
        before = len(self._interrupts)
        return lambda: len(self._interrupts) > before

    def _examine(self, doomed: bool) -> Cause | None:
        """The last look at a program that has met a limit, and what is to be done before the kill."""
        self._transcript.flush()
        interrupted = self._hurry_from_now()

        def hurried() -> bool:
            return interrupted() or self._orphaned

        cause = self._watch.dump(doomed=doomed, hurried=hurried)
        if self._job.plan.before_kill or self._job.options.dumps:
            from .before_kill import asked_for, carry_out

            for step in asked_for(self._job, cause.pid if cause and cause.pid else self._pid, self._catcher):
                self._write(carry_out(step, self._mailbox, hurried))
        return cause

    def _tender(self) -> Callable[[], bool]:
        """For a wait on the tree: it reaps, and says whether the user has interrupted that wait."""
        hurried = self._hurry_from_now()

        def tend() -> bool:
            self._mailbox.wait(0)
            self._reap()
            return hurried()

        return tend

    def _end_tree(self) -> None:
        stop, tend = self._watch.stop, self._tender()
        found = teardown.end_run(self._job, self._tree, stop, tend, lambda: bool(self._exit))
        if found:
            self._write(Noted(findings=found))

    def _drain(self, at_s: float, go_on: bool) -> None:
        """A program that ended by itself is owed all its output, however slow our reader is."""
        self._relay.finish(self._mailbox.wake, go_on)
        limit_s, hurried = self._job.plan.limits.timeout_s, self._hurry_from_now()
        deadline = time.monotonic() + (
            _DRAIN_S if self._watch.stop else max(limit_s - at_s, _DRAIN_S) if limit_s else 1e9
        )
        stopped = self._watch.stop
        while not (drained := self._relay.drained.is_set()):
            if hurried() or self._watch.stop is not stopped or time.monotonic() > deadline:
                self._exit_facts.trouble = "our reader did not take the last of its output"
                self._relay.salvage()
                break
            self._mailbox.wait(0.5)
        self._mailbox.wait(0)
        if drained:
            self._on_heard([self._listener.finish(at_s)])
        self._transcript.flush()

    def _judge(self) -> RunVerdict:
        assert self._exit
        code, at_s = self._exit
        if self._unread and code in (-signal.SIGPIPE, 128 + signal.SIGPIPE):
            return ending.stopped(self._unread, at_s, None, self._watch.phase)
        if code == 0:
            self._exit_facts.check(self._transcript.last_text, self._listener.unreadable)
        return self._exit_facts.judge(code, at_s, self._caught(code), self._watch.machine.saw_oom_kill)

    def _caught(self, code: int) -> Crash | None:
        if not self._catcher:
            return None
        return self._catcher.fault_of(self._pid, -code) or next(reversed(self._catcher.crashes), None)

    def _end(self, verdict: RunVerdict, at_s: float, longest_s: float) -> None:
        self._write(
            Ended(
                at_s=at_s,
                outcome=verdict.outcome,
                summary=verdict.summary,
                exit_status=verdict.exit_status,
                exit_code=self._exit[0] if self._exit else None,
                stopped_for=self._watch.stop.reason if self._watch.stop else None,
                crash=verdict.crash,
                longest_stall_s=round(longest_s, 6),
                output_bytes=self._relay.total_bytes,
            )
        )

    def _still_there(self, cause: Cause | None) -> int | None:
        """The program or, if its wrapper has gone, the stuck process."""

        def alive() -> int | None:
            members = {member.pid for member in self._tree.scan()}
            return next((pid for pid in (self._pid, cause.pid if cause else None) if pid in members), None)

        # A Ctrl-C that was typed since the verdict has reached the program too, and may yet end it.
        if self._job.group is not None and any(number in teardown.TYPED for number in self._interrupts):
            tend = self._tender()
            teardown.await_empty(self._tree, self._job.plan.limits.grace_s, lambda: tend() or not alive())
        return alive()

    def _hold_terminals(self, relaying: bool) -> None:
        """Closing them would hang up what is left. Our reader waits only for a stream that is still held."""
        prctl(PR_SET_PDEATHSIG, 0)
        for fd in self._inherited - ({1, 2} if relaying and self._job.options.relay else set()):
            void(fd)
        if relaying:
            self._terminals.let_go()
        if os.getppid() == self._warden:  # If it was killed, our parent is a stranger, such as init.
            os.kill(self._warden, DISMISSED)
        self._mailbox.hang_up()
        while not teardown.childless():
            self._mailbox.wait(60)
            self._reap()
        if relaying:
            self._relay.closed.wait()


def _keeping(pid: int | None) -> Noted:
    if pid is None:
        return Noted(gaps=(Gap("the program to debug", "it ended after the verdict"),))
    text = f"It was left running: debug it with `gdb -p {pid}`, and end it with `kill {pid}`."
    return Noted(findings=(Finding("kept", text),))
