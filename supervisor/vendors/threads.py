"""What runtimes' and launchers' threads are there for, and how their processes are numbered.

A row knows a thread by its name, or by the library calls that it is in: those inside the user's innermost
frame, written innermost first as "module:function < module:function".
"""

from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from ..model.base import Frozen
from ..model.stacks import Frame
from .matching import match, search

Duty = Literal[
    "housekeeping",  # can neither wake the program nor end it, so its timers cast no doubt on a proof
    "service",  # delays no verdict and takes no blame, but its timers may end the program
    "transport",  # a service whose connections to other machines are the program's own
    "scheduler",  # runs the user's tasks at set times, so each of its waits is a deadline
    "collective",  # waits for the other ranks, or for its team
    "rendezvous",  # a collective that polls, and whose few bytes are no progress
    "delegates",  # waits for its workers
    "rechecks",  # waits for its workers, and tries again whenever that wait runs out
    "exits",  # has left the user's main function, and waits for the other threads to end
    "monitor",  # waits for a lock, with a timeout that only the runtime knows of
]
SERVICES: frozenset[Duty | None] = frozenset(("housekeeping", "service", "transport"))
COLLECTIVES: frozenset[Duty | None] = frozenset(("collective", "rendezvous"))


class ThreadDuty(Frozen, frozen=True):
    duty: Duty
    name: str = "(?!)"  # matches the start of the thread's name, which has at most 15 characters
    calls: str = "(?!)"


JVM_LISTENER = "Attach Listener"  # the thread that answers a request for a dump
_JVM = (
    r"VM (Thread|Periodic)|GC Thread#|G1 |Z(Director|Driver|Stat|Worker|Uncommit|Unmap)|Shenandoah"
    r"|C[12] Compiler|Service Thread|Monitor Deflati|Sweeper thread|Common-Cleaner|Signal Dispatch"
    rf"|Finalizer|Reference Handl|Notification Th|{JVM_LISTENER}|StringDedup"
)
_COLLECTIVE_CALLS = (
    r"\w*all_\w+|\w*barrier|broadcast\w*|reduce\w*|gather\w*|scatter\w*|send\w*|recv\w*|destroy_process_group"
)

_FROM_LIBC = r"\S*( < \S*/lib(c\.|pthread|stdc)\S*)+$"  # the thread began in this library

# The first row that fits counts.
DUTIES = (
    ThreadDuty("housekeeping", name=_JVM),
    ThreadDuty("housekeeping", name=r"jemalloc_bg_thd", calls=r"tqdm/_monitor\.py:"),
    ThreadDuty("transport", name=r"gloo_tcp_loop|pt_gloo_runloop|pt_tcpstore|NCCL |ZMQbg|grpc|event_engine"),
    ThreadDuty("service", name=r"pt_nccl_|cuda-EvtHandlr|cuda[0-9a-f]{8}", calls=r":runtime\.sysmon\b"),
    ThreadDuty("service", calls=r":node::PlatformWorkerThread"),
    ThreadDuty("housekeeping", calls=r"ForkJoinPool\.awaitWork"),  # a daemon that ends when it has been idle
    ThreadDuty(
        "scheduler", name=r"pool-\d+-thread|Timer-\d", calls=r"DelayedWorkQueue\.take|TimerThread\.mainLoop"
    ),
    ThreadDuty("scheduler", calls=r":runtime\.(schedule|find[Rr]unnable)\b"),
    ThreadDuty("exits", calls=r":jni_DestroyJavaVM"),
    ThreadDuty("monitor", calls=r":ObjectMonitor::(EnterI|ReenterI|enter)"),
    # Worker processes that wait for a job.
    ThreadDuty("service", calls=r"queues\.py:[\w.]*get < \S*(_utils/worker|/pool|/process\w*)\.py:\w*worker"),
    ThreadDuty("service", calls=r"(multiprocessing|loky/backend)/(resource_tracker|forkserver)\.py:main$"),
    ThreadDuty("service", calls=r"xdist/remote\.py:[\w.]*get\b|wait < \S*integrate_as_primary_thread"),
    ThreadDuty("service", calls=r"torch/distributed/elastic/rendezvous/utils\.py:[\w.]*_run\b"),
    ThreadDuty("transport", calls=r"execnet/gateway_base\.py:[\w.]*_thread_receiver"),
    ThreadDuty("rechecks", calls=r"dataloader\.py:[\w.]*_try_get_data|xdist/dsession\.py:[\w.]*loop_once"),
    ThreadDuty("rendezvous", calls=r"torch/distributed/\S*:(init_process_group|new_group|\w*rendezvous)"),
    ThreadDuty("rendezvous", calls=r"torch/distributed/elastic/agent/\S*:[\w.]*_invoke_run"),
    ThreadDuty("rendezvous", calls=r":(P?MPI_(Init|Finalize)|ompi_mpi_(init|finalize))"),
    ThreadDuty("collective", calls=rf"distributed_c10d\.py:({_COLLECTIVE_CALLS})\b|:c10d::\S*Work::wait"),
    ThreadDuty("collective", calls=r":P?MPI_[A-Z]|/libmpi\w*\.so|:(pthread|GOMP|gomp)_\w*barrier"),
    ThreadDuty("collective", calls=r"^(\S*/(libc\.|\[vdso)\S* < )*\S*/(libgomp|libi?omp)"),
    # The progress threads of MPI and its launchers, and drivers' own.
    ThreadDuty(
        "transport",
        calls=r"/(libpmix|libopen-pal|libopen-rte|libprrte|libucs|libfabric|mca_)" + _FROM_LIBC,
    ),
    ThreadDuty(
        "service",
        calls=r"/lib(cuda|nvidia|igdrcl|ze_intel|amdocl|amdhip|hsa-runtime|pocl)" + _FROM_LIBC,
    ),
    ThreadDuty("delegates", calls=r"threading\.py:[\w.]*(join|_wait_for_tstate_lock|_shutdown)\b"),
    ThreadDuty(
        "delegates", calls=r"concurrent/futures/|multiprocessing/pool\.py|/queue\.py:[\w.]*join|joblib/"
    ),
    ThreadDuty(
        "delegates",
        calls=r":java\.\S*((Future\w*|ForkJoinTask|Thread)\.(get|join)|awaitTermination|waitFor)\b",
    ),
    ThreadDuty("delegates", calls=r":cl(Finish|WaitForEvents)\b|/libpocl|/libtbb"),
)

# Most telling first: mpirun starts its daemons through srun, whose variable then counts nodes.
RANK_VARIABLES = ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "RANK", "SLURM_PROCID")

# Processes that their parent numbers as it starts them, by a frame that lies under all that they do.
WORKERS = {
    "rank": r"torch/multiprocessing/spawn\.py:_wrap$",
    "DataLoader worker": r"torch/utils/data/_utils/worker\.py:_worker_loop$",
    "pytest worker": r"xdist/remote\.py:",
    "pool worker": r"multiprocessing/pool\.py:worker$|(futures|loky)/process\w*\.py:_process_worker$",
}

_FORKED = r"multiprocessing/process\.py:[\w.]*_bootstrap$"


def _spelt(frame: Frame) -> str:
    function = (frame.function or "").replace("(anonymous namespace)::", "")
    return f"{frame.module}:{function.partition('(')[0]}".replace(" ", "")


@lru_cache(maxsize=1024)
def duty_of(name: str, *calls: tuple[Frame, ...]) -> Duty | None:
    """`calls`: the library frames of each of the thread's stacks."""
    chains = [" < ".join(map(_spelt, frames)) for frames in calls]
    for row in DUTIES:
        if match(row.name, name) or any(search(row.calls, chain) for chain in chains):
            return row.duty
    return None


def without_parents_frames(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """A forked worker's stack goes on into the frames that its parent had at the fork."""
    return next((frames[: i + 1] for i, frame in enumerate(frames) if search(_FORKED, _spelt(frame))), frames)


def worker_title(frames: Iterable[Frame]) -> str | None:
    spelt = map(_spelt, frames)
    return next((title for text in spelt for title, mark in WORKERS.items() if search(mark, text)), None)
