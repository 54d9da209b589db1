"""Runs other people's tools (py-spy, gdb, NVML, hooks) so that none can hold us up or outlive us.

Each helper leads a session of its own. That is how the keeper tells it from the benchmark, which is
also its child.
"""

import contextlib
import os
import select
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import IO

from ..model.base import Frozen
from ..text.units import format_duration
from . import procfs

OUTPUT_LIMIT_BYTES = 8 << 20
_REMEMBERED_S = 10.0  # a caller may have listed a helper just before it ended
_DYING_S = 0.5  # one that takes longer to die of SIGKILL is in state D
_TICK_S = 0.05
LEAVING_S = 1.0  # from TERM to KILL, for one that is cut short: a debugger must detach
# Its input closes when we die, however we die.
_LIFELINE = 'read -r group && { read -r _; kill -s KILL -- "-$group"; }'

_lock = threading.Lock()
_alive: dict[int, subprocess.Popen[bytes]] = {}
_undead: set[int] = set()
_ended_at: dict[int, float] = {}


class HelperResult(Frozen, frozen=True):
    status: int | None  # -N after signal N; None if it could not start or passed its deadline
    stdout: str = ""
    stderr: str = ""
    problem: str | None = None  # why it failed, as a clause: "clinfo is not installed"


def run_helper(
    argv: Sequence[str],
    deadline_s: float,
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    cancelled: threading.Event | None = None,
) -> HelperResult:
    """Run a tool to its end or its deadline, then end whatever it left. `env` is added to our own."""
    try:
        helper = Helper(argv, env=env, cwd=cwd)
    except OSError as error:
        if isinstance(error, FileNotFoundError) and error.filename == argv[0]:
            return HelperResult(None, problem=f"{argv[0]} is not installed")
        return HelperResult(None, problem=f"{argv[0]} could not start: {error}")
    try:
        return helper.finish(deadline_s, cancelled)
    finally:
        helper.close()


def sessions() -> frozenset[int]:
    """The session ids of all helpers that may be alive. Call it after listing processes, not before."""
    # The lock covers the moment between a helper's birth and its entry here, but an exec can hang.
    if _lock.acquire(timeout=_DYING_S):
        try:
            for session in list(_undead):
                _bury(session)
            for session, at in list(_ended_at.items()):
                if time.monotonic() - at > _REMEMBERED_S:
                    del _ended_at[session]
        finally:
            _lock.release()
    return frozenset([*_alive, *_ended_at])


class Helper:
    """A running tool. `run_helper` suits one that ends by itself; `send` and `receive` talk to a server."""

    def __init__(
        self,
        argv: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        cwd: str | os.PathLike[str] | None = None,
    ) -> None:
        self.name = os.path.basename(argv[0])
        self._started: list[subprocess.Popen[bytes]] = []
        try:
            lifeline = self._start(["/bin/sh", "-c", _LIFELINE], {}, "/")
            self._process = self._start(argv, {**os.environ, **(env or {})}, cwd)
        except BaseException:
            self.close()
            raise
        self.pid = self._process.pid
        _send(lifeline.stdin, str(self.pid))
        assert self._process.stdout and self._process.stderr
        self._stdout, self._stderr = bytearray(), bytearray()
        self._open = {
            self._process.stdout.fileno(): self._stdout,
            self._process.stderr.fileno(): self._stderr,
        }

    @property
    def ended(self) -> bool:
        return self._process.poll() is not None

    @property
    def silent(self) -> bool:
        """Whether it has closed its output, so that no more can come."""
        return not self._open

    def send(self, line: str) -> None:
        _send(self._process.stdin, line)

    def receive(self, deadline_s: float) -> str | None:
        """Its next line of output. None if it ended or is late; a late line can be received later."""
        until = time.monotonic() + deadline_s
        while b"\n" not in self._stdout:
            left_s = until - time.monotonic()
            if not self._open or not self._gather(max(left_s, 0)) or left_s < -_TICK_S:
                return None
        line, _, self._stdout[:] = self._stdout.partition(b"\n")
        return line.decode(errors="replace")

    def finish(self, deadline_s: float, cancelled: threading.Event | None = None) -> HelperResult:
        """Close its input and wait for its end. One that can be cancelled gets TERM if it is cut short."""
        until = time.monotonic() + deadline_s
        assert self._process.stdin
        self._process.stdin.close()
        # Its end, not the pipes', is what counts: a child that it left behind may hold them open.
        while not (self.ended or time.monotonic() > until or (cancelled and cancelled.is_set())):
            if self._open:
                self._gather(_TICK_S)
            else:
                with contextlib.suppress(subprocess.TimeoutExpired):
                    self._process.wait(_TICK_S)
        status = self._process.returncode
        if cancelled and status is None:
            self._dismiss()
        until = time.monotonic() + _TICK_S
        while self._gather(0) and time.monotonic() < until:
            pass
        stdout, stderr = self._stdout.decode(errors="replace"), self._stderr.decode(errors="replace")
        return HelperResult(status, stdout, stderr, self._problem(status, stderr, deadline_s))

    def close(self) -> None:
        """Kill its whole session. Whatever is stuck in the kernel is reaped later, if it ever wakes."""
        for process in self._started:  # The lifeline first, or it would signal a pid that may be reused.
            until = time.monotonic() + _DYING_S
            while True:
                with _lock:
                    if _bury(process.pid) or time.monotonic() > until:
                        break
                time.sleep(0.002)
            for pipe in (process.stdin, process.stdout, process.stderr):
                assert pipe
                pipe.close()
        self._started = []

    def _dismiss(self) -> None:
        """A shell goes at once, while the tool that it started may still have to let go of the program."""
        until = time.monotonic() + LEAVING_S
        with contextlib.suppress(OSError):
            os.killpg(self.pid, signal.SIGTERM)
        while time.monotonic() < until and any(procfs.state(pid) not in "ZX" for pid in _members(self.pid)):
            self._gather(_TICK_S)

    def _start(
        self, argv: Sequence[str], env: Mapping[str, str], cwd: str | os.PathLike[str] | None
    ) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        with _lock:
            process = subprocess.Popen(
                argv, 0, stdin=pipe, stdout=pipe, stderr=pipe, env=env, cwd=cwd, start_new_session=True
            )
            _alive[process.pid] = process
        self._started.append(process)
        return process

    def _gather(self, wait_s: float) -> bool:
        poller = select.poll()
        for descriptor in self._open:
            poller.register(descriptor, select.POLLIN)
        ready = poller.poll(wait_s * 1000)
        for descriptor, _ in ready:
            kept = self._open[descriptor]
            if data := os.read(descriptor, 1 << 16):
                kept += data[: OUTPUT_LIMIT_BYTES - len(kept)]
            else:
                del self._open[descriptor]
        return bool(ready)

    def _problem(self, status: int | None, stderr: str, deadline_s: float) -> str | None:
        if status == 0:
            return None
        if status is None:
            return f"{self.name} did not finish within {format_duration(deadline_s)}"
        if status < 0:
            return f"{self.name} was killed by signal {-status} ({signal.strsignal(-status)})"
        last_line = stderr.strip().rpartition("\n")[2][:200]
        return f"{self.name} exited with status {status}" + (f": {last_line}" if last_line else "")


def _send(pipe: IO[bytes] | None, line: str) -> None:
    assert pipe
    with contextlib.suppress(BrokenPipeError):
        pipe.write(f"{line}\n".encode())


def _members(session: int) -> Iterator[int]:
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            if os.getsid(pid) == session:
                yield pid


def _bury(session: int) -> bool:
    """Kill a session's members and reap those that fell to us. True once none is left to wait for."""
    if (leader := _alive.get(session)) is None:
        return True
    leader.kill()
    waiting = leader.poll() is None
    for pid in _members(session):
        with contextlib.suppress(OSError):
            if pid != session:
                os.kill(pid, signal.SIGKILL)
                # Raises unless it is our child: orphans come to us only if we are a subreaper.
                waiting |= os.waitpid(pid, os.WNOHANG)[0] == 0
    if waiting:
        _undead.add(session)
        return False
    _ended_at[session] = time.monotonic()
    _undead.discard(session)
    del _alive[session]
    return True


def _forget_all() -> None:
    """A forked keeper has none of its parent's helpers, and must not inherit a held lock."""
    global _lock
    _lock = threading.Lock()
    for table in (_alive, _undead, _ended_at):
        table.clear()


os.register_at_fork(after_in_child=_forget_all)
