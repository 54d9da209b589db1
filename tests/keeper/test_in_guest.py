"""Faults that need a kernel of their own: a machine's sleep, a set clock, an unkillable process."""

import shutil

import pytest

import stallscope
from guest import debian_kernel, files_used_by, run_in_guest
from support import STALLSCOPE

pytestmark = [pytest.mark.long, pytest.mark.timeout(1800)]

# The program waits in the shell's own `read`. A machine that slept for longer than both limits lets it go on.
SLEEP = """
/busybox mkfifo ready go
stallscope run --hang-after 30 --timeout 30 --out slept -- sh -c 'echo > ready; read x < go; echo back' &
read x < ready
/busybox date -s 2040-01-01
echo +40 > /sys/class/rtc/rtc0/wakealarm
echo mem > /sys/power/state
/busybox date -s 2001-01-01
echo > go
wait
"""

# Whatever joins a frozen cgroup of version 1 stays in state D, and SIGKILL waits for the thaw.
FREEZE = """
mkdir /run/freezer
mount -t cgroup -o freezer none /run/freezer
mkdir /run/freezer/cold
echo FROZEN > /run/freezer/cold/freezer.state
cat > frozen.yaml <<'END'
command: [sh, -c, 'echo before; echo $$ > /run/freezer/cold/tasks']
collect: [[sh, -c, 'echo $$ > /run/freezer/cold/tasks']]
END
stallscope run --stall-after 2 --hang-after 8 --timeout 120 --out frozen frozen.yaml 2> messages
echo $? > status
echo THAWED > /run/freezer/cold/freezer.state
for _ in $(seq 30); do grep -q . /run/freezer/cold/tasks || break; sleep 1; done
cp /run/freezer/cold/tasks left
"""


@pytest.fixture
def kernel(request):
    return debian_kernel(request.config.cache.mkdir("debian-kernel"))


def test_neither_a_machines_sleep_nor_a_set_clock_counts_against_a_run(kernel, tmp_path):
    command = [STALLSCOPE, "run", "--stall-after", "0.1", "--", "/bin/sh", "-c", "sleep 1"]
    carried = files_used_by(command, tmp_path)
    shutil.rmtree(tmp_path / "stallscope-results")
    result = stallscope.load(run_in_guest(kernel, SLEEP, [], tmp_path, carried) / "slept")
    assert (result.outcome, result.output[-1].text) == ("passed", "back\n")
    assert [pause.reason for pause in result.pauses if pause.length_s > 30] == ["suspended"]


def test_a_program_and_a_collector_that_cannot_be_killed_hold_nothing_up(kernel, tmp_path):
    out = run_in_guest(kernel, FREEZE, [], tmp_path)
    result = stallscope.load(out / "frozen")
    assert (result.outcome, result.cause.kind, (out / "status").read_text()) == ("hung", "io-wait", "124\n")
    assert result.output[0].text == "before\n" and result.stalls[-1].threads[0].state == "D"
    assert f"(pid {result.pid}) outlived SIGKILL" in (out / "messages").read_text()
    assert result.environment.collected[0].problem
    assert (out / "left").read_text() == ""
