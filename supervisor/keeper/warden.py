"""The keeper's parent. It does nothing unless the keeper is killed, and then ends what the keeper leaves.

Both are subreapers, so whichever of the two survives still has the whole tree below it.
"""

import contextlib
import gc
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import msgspec

from ..linux.libc import PR_SET_CHILD_SUBREAPER, PR_SET_PDEATHSIG, prctl
from ..linux.tree import Tree
from ..record.run_folder import fetch
from ..text.secrets.known import KNOWN
from .job import DISMISSED, ENDING, Job
from .keeper import Keeper
from .teardown import end_tree, reap


def main(job: Job) -> NoReturn:
    signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    # Out of the caller's group, which a terminal or `kill -- -PGID` signals as one.
    os.setpgid(0, 0)
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    warden = os.getpid()
    gc.freeze()  # A collection would write to every object, and so copy the pages that we share.
    if keeper := os.fork():
        _guard(keeper, job.plan.limits.grace_s)
        if os.getppid() != job.caller:
            fetch(Path(job.folder), orphaned=True)
    else:
        _keep(job, warden)
    os._exit(0)


def _keep(job: Job, warden: int) -> None:
    gc.set_threshold(20_000)  # The command's own is far higher, for a quick start.
    prctl(PR_SET_CHILD_SUBREAPER, 1)
    prctl(PR_SET_PDEATHSIG, signal.SIGTERM)
    if os.getppid() == warden:
        # libdw would ask these servers for symbols. The program still gets the variable.
        servers = None if job.options.debuginfod else os.environ.pop("DEBUGINFOD_URLS", None)
        if job.attach:
            from .attach import watch_attached

            watch_attached(job, job.attach)
        else:
            Keeper(job, {"DEBUGINFOD_URLS": servers} if servers else {}).run()


def _guard(keeper: int, grace_s: float) -> None:
    while True:
        number = signal.sigwait({*ENDING, DISMISSED, signal.SIGCHLD})
        if number == DISMISSED:
            return
        if number in ENDING:
            with contextlib.suppress(ProcessLookupError):
                os.kill(keeper, number)
        elif (ended := os.waitpid(keeper, os.WNOHANG))[0]:
            if ended[1]:
                end_tree(Tree(os.getpid()), grace_s, lambda: list(reap()))
            return


if __name__ == "__main__":
    _fd = int(sys.argv[1])
    _job = msgspec.json.decode(os.pread(_fd, os.fstat(_fd).st_size, 0), type=Job)
    os.close(_fd)
    KNOWN.adopt(_job.secrets)
    for _passed in (_job.control, *_job.files):
        os.set_inheritable(_passed, False)
    main(_job)
