"""An ordinary user under Yama and dmesg_restrict, as on Ubuntu. docs/permissions.md says how to run it."""

import json
import shlex

import pytest

from guest import debian_kernel, run_in_guest
from support import PROGRAMS

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800), pytest.mark.xdist_group("yama")]

SCRIPT = """
echo 1 > /proc/sys/kernel/yama/ptrace_scope
echo 1 > /proc/sys/kernel/dmesg_restrict
cp /programs/* .
user='setpriv --reuid 1000 --regid 1000 --clear-groups'
limits='--stall-after 2 --hang-after 8 --timeout 120 --details never'

$user stallscope run $limits --out wrapped -- sh -c './stuck spin & ./stuck sleep; wait'
$user stallscope run $limits --out python -- python {programs}/machine/python_deadlock.py
$user ./stuck sleep &
$user stallscope attach --for 3 --out attached $!
cp /proc/$!/status left; kill $!
$user stallscope doctor --no-health-check --json > doctor.json

# The same user, now in the group that may read the journal.
mkdir -p /run/log/journal
cat /proc/sys/kernel/random/uuid | tr -d - > /run/machine-id
mount --bind /run/machine-id /etc/machine-id
/lib/systemd/systemd-journald &
for _ in $(seq 30); do journalctl -kq | grep -q . && break; sleep 1; done
chgrp -R 4 /run/log/journal
user='setpriv --reuid 1000 --regid 1000 --groups 4'
$user stallscope run --out journal -- sh -c 'sleep 3; ./null_write; sleep 3'
"""


@pytest.fixture(scope="module")
def guest(request, tmp_path_factory, build):
    kernel = debian_kernel(request.config.cache.mkdir("debian-kernel"))
    programs = [build("machine/stuck.c"), build("machine/null_write.c")]
    script = SCRIPT.format(programs=shlex.quote(str(PROGRAMS)))
    return run_in_guest(kernel, script, programs, tmp_path_factory.mktemp("guest"))


def result(folder):
    return json.loads((folder / "result.json").read_text())


def test_native_stacks_of_grandchildren_behind_a_shell(guest):
    run = result(guest / "wrapped")
    assert (run["outcome"], run["cause"]["kind"]) == ("hung", "spinning")
    stacks = [stack for stack in run["stalls"][-1]["stacks"] if stack["pid"] != run["pid"]]
    assert len(stacks) == 2
    assert all("wait_for_fence" in [frame["function"] for frame in stack["frames"]] for stack in stacks)


def test_python_frames_of_a_direct_child(guest):
    run = result(guest / "python")
    [stack] = [stack for stack in run["stalls"][-1]["stacks"] if stack["language"] == "python"]
    assert (run["outcome"], stack["frames"][0]["function"]) == ("hung", "take_twice")


def test_attach_gives_what_it_may_and_leaves_the_process_alone(guest):
    stall = result(guest / "attached")["stalls"][-1]
    assert [thread["state"] for thread in stall["threads"]] == ["S"]
    assert stall["gaps"] and not stall["stacks"]
    assert "State:\tS" in (guest / "left").read_text()


def test_doctor_names_each_gap_with_its_fix(guest):
    checks = {check["what"]: check for check in json.loads((guest / "doctor.json").read_text())["checks"]}
    for what in ("hang detection", "native stacks", "Python frames", "samples of running threads"):
        assert checks[what]["state"] == "ok"
    for what in ("attach", "Python frames behind a wrapper"):
        assert "kernel.yama.ptrace_scope=0" in checks[what]["fix"]
    assert "kernel.dmesg_restrict=0" in checks["kernel log"]["fix"]


def test_a_closed_kernel_log_is_reported_and_the_journal_replaces_it(guest):
    closed = result(guest / "wrapped")["kernel_log"]
    assert closed["source"] is None and "not permitted" in closed["problem"]
    log = result(guest / "journal")["kernel_log"]
    assert (log["source"], log["problem"]) == ("journal", None)
    assert [(message["kind"], message["process"]) for message in log["messages"]] == [
        ("segfault", "null_write")
    ]
