"""Owns one run from its start to the end of its last process, and writes how it ended."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from ..diagnosis import ending
from ..diagnosis.ending import RunVerdict, Stop
from ..linux import procfs
from ..linux.ptrace import remedy
from ..linux.tree import Tree
from ..model.events import Ended, Launched, Noted
from ..model.run import Crash
from ..model.verdict import Cause, Gap
from ..record.journal import Writer
from . import program, teardown
from .exit_facts import ExitFacts
from .job import AnyOrder, Forward, Interrupt, Job, Show, Suspend, TerminalWanted
from .mailbox import Mailbox
from .output.course import OutputCourse
from .output.terminals import Terminals
from .output.unflushed import UnflushedProgress
from .suspension import Suspension
from .watch import Watch

if TYPE_CHECKING:
    from ..probes.stacks.crash_catcher import CrashCatcher


class Keeper:
    def __init__(self, job: Job, variables: Mapping[str, str]) -> None:
        """`variables` are for the program, and not for us."""
        self._job, self._variables = job, variables
        self._warden = os.getppid()
        self._inherited = set(procfs.descriptors(os.getpid())) - {job.control, *job.files}
        self._mailbox = Mailbox(job.control, self._on_order)
        self._write = Writer(job.files, self._mailbox.overflow.add).write
        self._terminals = Terminals(job)
        self._tree = Tree(os.getpid())
        self._exit_facts = ExitFacts(job.plan, self._write)
        self._watch = Watch(job, self._mailbox, self._write, self._tree)
        self._output = OutputCourse(
            job, self._terminals, self._mailbox, self._watch, self._exit_facts, self._write
        )
        self._suspension = Suspension(job, self._tree, self._watch.clock)
        self._catcher: CrashCatcher | None = None
        self._exit: tuple[int, float] | None = None  # the program's code, and when
        self._interrupts: list[int] = []  # signals from the user
        self._orphaned = False  # the caller was killed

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
        kept = self._to_debug(cause) if keep else None
        left = [] if watch.stop else teardown.settle_leftovers(self._job, self._tree, at_s, self._tender())
        leave = bool(left) and teardown.policy(self._job) == "leave" and not watch.stop
        watch.recorder.finish(at_s)
        if not (kept or leave):
            self._end_tree()
        self._output.drain(at_s, go_on=leave, hurried=self._hurry_from_now())
        if leave and watch.stop:  # We were interrupted while our reader took its time.
            leave = False
            self._end_tree()
        if leave:
            self._write(Noted(findings=(teardown.left_running(left),)))
        longest_s = watch.finish(at_s)
        watch.machine.finish(watch.clock.now())
        verdict = ending.stopped(watch.stop, at_s, cause, watch.phase) if watch.stop else self._judge()
        if keep:
            from .staying import keeping

            self._write(keeping(kept))
        self._end(verdict, at_s, longest_s)
        if kept or leave:
            self._stay(relaying=leave)

    def _launch(self) -> bool:
        job = self._job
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
        self._relay = self._output.begin(self._on_hang_up)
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
        self._suspension.poll()
        self._output.sample(now_s)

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

    def _on_hang_up(self, stop: Stop) -> None:
        if not self._exit:
            self._interrupt(stop)

    def _hurry_from_now(self) -> Callable[[], bool]:
        """Whether the user has interrupted us since."""
        before = len(self._interrupts)
        return lambda: len(self._interrupts) > before

    def _examine(self, doomed: bool) -> Cause | None:
        """The last look at a program that has met a limit, and what is to be done before the kill."""
        self._output.transcript.flush()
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

    def _judge(self) -> RunVerdict:
        assert self._exit
        code, at_s = self._exit
        if self._output.unread and code in (-signal.SIGPIPE, 128 + signal.SIGPIPE):
            return ending.stopped(self._output.unread, at_s, None, self._watch.phase)
        if code == 0:
            self._output.check()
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

    def _to_debug(self, cause: Cause | None) -> int | None:
        """The program or, if its wrapper has gone, the stuck process."""
        from .staying import to_debug

        # A Ctrl-C that was typed since the verdict has reached the program too, and may yet end it.
        typed = self._job.group is not None and any(number in teardown.TYPED for number in self._interrupts)
        wait_s = self._job.plan.limits.grace_s if typed else 0
        return to_debug(self._tree, (self._pid, cause.pid if cause else None), wait_s, self._tender())

    def _stay(self, relaying: bool) -> None:
        """Our reader waits only for a stream that is still held."""
        from .staying import outlast_tree

        if relaying:
            self._terminals.let_go()
        outlets = {1, 2} if relaying and self._job.options.relay else set()
        outlast_tree(self._mailbox, self._warden, self._inherited - outlets)
        if relaying:
            self._relay.closed.wait()
