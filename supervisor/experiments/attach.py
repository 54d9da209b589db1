"""`stallscope.attach`."""

from contextlib import closing
from pathlib import Path
from typing import Unpack, cast

from msgspec.structs import replace

from .. import __version__
from ..linux import procfs
from ..model.errors import StallscopeError
from ..model.limits import Limits
from ..model.options import Options
from ..model.plan import Plan
from ..model.run import AttachResult
from ..probes.machine import environment
from ..record.run_folder import RunFolder
from ..runner.follow import Recording
from ..runner.options import EvidenceKeywords, StrPath, options_of
from ..runner.signals import forwarding
from ..runner.supervise import add_details, job_for, started_now
from ..text.secrets.known import KNOWN
from ..text.units import parse_duration


def attach(
    pid: int,
    duration: str | float = 10,
    *,
    out: StrPath | None = None,
    **options: Unpack[EvidenceKeywords],
) -> AttachResult:
    """Say what a process and its descendants are doing. They are left as they were found."""
    return look_at(pid, parse_duration(duration), Path(out) if out else None, options_of(options))[1]


def look_at(pid: int, for_s: float, out: Path | None, options: Options) -> tuple[Path, AttachResult]:
    # A thread's id stands for its process.
    process = procfs.stat(int(procfs.status(pid).get("Tgid", 0)))
    if not process or process.dead:
        raise StallscopeError(f"no running process has the pid {pid}", hint="find it with `pgrep -a NAME`")
    # No verdict is due within the look.
    limits = Limits(stall_after_s=0.001, hang_after_s=max(Limits().hang_after_s, 2 * for_s), timeout_s=for_s)
    plan = Plan(name=process.name, argv=(process.name,), limits=limits)
    command = tuple(procfs.command_line(process.pid))
    KNOWN.learn_command(command)
    skeleton = AttachResult(
        version=__version__,
        name=process.name,
        started_at=started_now(),
        reproduce=f"stallscope attach {process.pid} --for {for_s:g}s",
        labels=options.labels,
        outcome="running",
        command=command or plan.argv,
        cwd=procfs.link(f"{process.pid}/cwd"),
        limits=limits,
        environment=environment.basic({}),
    )
    with forwarding() as received, closing(RunFolder.claim(out, process.name, may_wait=False)) as folder:
        recording = Recording(folder, skeleton, options.report)
        recording.follow(replace(job_for(plan, options, recording), attach=process.pid), received, None, None)
        if not received:
            add_details(recording, None, options)
        if received and (ended := recording.fold.ended) and not ended.exit_status:
            recording.add(replace(ended, exit_status=128 + received[0]))  # It came after the watch.
        return folder.results, cast(AttachResult, recording.finish())
