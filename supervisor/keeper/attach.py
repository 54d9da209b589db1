"""`attach`: watches a process that is not ours for a while, and sends it no signal."""

from ..diagnosis.ending import Stop
from ..linux import procfs
from ..linux.tree import Tree
from ..model.events import Ended, Launched
from ..record.journal import Writer
from ..text.units import format_duration
from .job import AnyOrder, Interrupt, Job
from .mailbox import Mailbox
from .watch import Watch


def watch_attached(job: Job, pid: int) -> None:
    interrupts = 0

    def on_order(order: AnyOrder | None) -> None:
        nonlocal interrupts
        if order is None or isinstance(order, Interrupt):
            interrupts += 1
            watch.stop = Stop("interrupted", signal=order.signal if order else 0)

    def ended() -> bool:
        return not any(member.pid == pid for member in tree.scan())

    tree, mailbox = Tree(pid), Mailbox(job.control, on_order)
    write = Writer(job.files, mailbox.overflow.add).write
    watch = Watch(job, mailbox, write, tree)
    write(Launched(pid))
    watch.begin(pid, procfs.link(f"{pid}/fd/0"), None, None)
    while not watch.stop and not ended():
        watch.step()
    at_s, watch.clock.beating = watch.clock.now(), False
    watched = format_duration(at_s)
    if ended():
        watch.stop = None
        end = Ended(
            at_s=at_s,
            outcome="interrupted",
            summary=f"It ended by itself, {watched} into the look.",
            exit_status=0,
        )
    else:
        number, before = watch.stop.signal if watch.stop else 0, interrupts

        def hurried() -> bool:
            return interrupts > before

        cause = watch.dump(doomed=False, hurried=hurried)
        summary = f"Watched for {watched}. {cause.summary if cause else ''}".strip()
        end = Ended(at_s=at_s, outcome="running", summary=summary, exit_status=128 + number if number else 0)
        if job.options.dumps:
            from .before_kill import asked_for, carry_out

            for step in asked_for(job, cause.pid if cause and cause.pid else pid, None):
                write(carry_out(step, mailbox, hurried))
    watch.finish(at_s)
    watch.machine.finish(at_s)
    write(end)
    mailbox.overflow.close()
