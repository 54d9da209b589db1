"""A real Slurm cluster of two nodes, and helpers for running sweeps."""

import json
import os
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from support import STALLSCOPE, missing, need

SLURM_CONF = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/%n.pid
SlurmdSpoolDir={home}/spool-%n
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1,max_array_tasks=4
MaxArraySize=5
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
KillWait=10
ReturnToService=2
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=2 Gres=gpu:1
NodeName=n2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=2 Gres=gpu:1
PartitionName=main Nodes=n1,n2 Default=YES State=UP DefaultTime=2:00:00
PartitionName=second Nodes=n2 State=UP GraceTime=300
PartitionName=urgent Nodes=n2 State=UP PriorityTier=2
"""


def until(condition, what, limit_s=120):
    deadline = time.monotonic() + limit_s
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting for {what}"
        time.sleep(0.05)
    return found


@pytest.fixture(name="until")
def until_fixture():
    return until


class Cluster:
    """Its daemons live in a network namespace with only a loopback interface. Commands join them there."""

    def __init__(self, pid, home):
        self.prefix = ["nsenter", f"--net=/proc/{pid}/ns/net", f"--uts=/proc/{pid}/ns/uts"]
        self.prefix += ["env", f"SLURM_CONF={home}/slurm.conf"]

    def run(self, *argv, **options):
        return subprocess.run([*self.prefix, *map(str, argv)], capture_output=True, text=True, **options)

    def start(self, *argv, **options):
        return subprocess.Popen([*self.prefix, *map(str, argv)], **options)

    @contextmanager
    def running(self, *argv, **options):
        """Waits for the command at the end of the block, or ends it if the test has failed."""
        with self.start(*argv, **options) as process:
            try:
                yield process
                process.wait(120)
            finally:
                process.terminate()

    def queue(self):
        return self.run("squeue", "--noheader", "--array", "--format=%i", check=True).stdout.split()


@pytest.fixture(scope="session")
def cluster():
    for program in ("munged", "slurmctld", "slurmd", "sbatch", "unshare", "nsenter", "ip"):
        need(program)
    if os.geteuid() or subprocess.run(["unshare", "--net", "--uts", "true"]).returncode:
        missing("a private Slurm cluster needs root, and a network namespace")

    with ExitStack() as stack:

        def keep(process):
            stack.enter_context(process)
            stack.callback(process.terminate)
            return process

        # Not under pytest's folder: a socket's path must be short.
        home = Path(stack.enter_context(TemporaryDirectory(prefix="slurm-")))
        home.chmod(0o755)
        (home / "slurm.conf").write_text(SLURM_CONF.format(home=home))
        (home / "gres.conf").write_text("NodeName=n1,n2 Name=gpu File=/dev/null\n")
        (home / "munge.key").write_bytes(os.urandom(64))
        (home / "munge.key").chmod(0o600)
        # Slurm resolves no IPv4 address while 127.0.0.1 is the only one.
        script = (
            "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost && echo && exec cat"
        )
        holder = ["unshare", "--net", "--uts", "sh", "-c", script]
        holder = keep(subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        slurm = Cluster(holder.pid, home)
        log = stack.enter_context((home / "log").open("w"))
        files = [f"--{kind}-file={home}/munge.{kind}" for kind in ("key", "pid", "seed", "log")]
        keep(slurm.start("munged", "--foreground", f"--socket={home}/munge.socket", *files, stderr=log))
        until((home / "munge.socket").exists, "munged")
        for daemon in (["slurmctld"], ["slurmd", "-N", "n1"], ["slurmd", "-N", "n2"]):
            keep(slurm.start(*daemon, "-D", stdout=log, stderr=log))
        try:
            idle = ("sinfo", "--noheader", "--partition=main", "--format=%D %T")
            until(lambda: slurm.run(*idle).stdout == "2 idle\n", "two idle nodes", 60)
        except AssertionError:
            pytest.fail((home / "log").read_text())
        yield slurm
        slurm.run("scancel", "--me")
        until(lambda: not slurm.queue(), "an empty queue")


@pytest.fixture
def cli(tmp_path):
    """cli("sweep", …, status=1) runs the command in a temporary folder, and checks its exit status."""

    def call(*argv, status=0, prefix=(), **options):
        done = subprocess.run(
            [*prefix, STALLSCOPE, *map(str, argv)], cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return call


@pytest.fixture
def stored(tmp_path):
    return lambda folder: json.loads((tmp_path / folder / "result.json").read_text())
