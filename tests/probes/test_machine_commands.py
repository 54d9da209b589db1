"""The machine's probes as a user meets them: through `run` and `doctor`."""

import gzip
import json
import os
import shutil
import subprocess

import pytest

from support import PROGRAMS, STALLSCOPE, missing, need

QUICK = ("--stall-after", "0.3", "--hang-after", "2", "--timeout", "100")


def run(tmp_path, *args, prefix=(), **env):
    out = tmp_path / "out"
    subprocess.run([*prefix, STALLSCOPE, "run", "--out", out, *args], env={**os.environ, **env}, stdin=-3)
    return json.loads((out / "result.json").read_text())


def unshared(*flags):
    prefix = (need("unshare"), "--map-root-user", "--fork", *flags)
    if subprocess.run([*prefix, "true"], stderr=subprocess.DEVNULL).returncode:
        missing("this user may not make namespaces")
    return prefix


@pytest.mark.parametrize("contained", [False, pytest.param(True, marks=pytest.mark.long)])
def test_a_fence_expiry_in_a_flood_explains_the_hang(tmp_path, build, contained):
    (log := tmp_path / "kmsg").touch()
    prefix = unshared("--pid", "--mount-proc") if contained else ()
    limits = ("--stall-after", "0.3", "--hang-after", "4", "--timeout", "100", "--details", "never")
    result = run(
        tmp_path, *limits, "--kernel-log", log, "--", build("machine/stuck.c"), "spin", log, prefix=prefix
    )
    [ours] = [message for message in result["kernel_log"]["messages"] if message["ours"]]
    assert (result["outcome"], ours["kind"]) == ("hung", "i915-fence-expiry")
    assert ours["ours"] == "likely" or not contained
    assert len(result["kernel_log"]["messages"]) < 100 and "flood" in result["kernel_log"]["problem"]
    assert "i915.request_timeout_ms" in result["cause"]["next_step"]
    assert "Fence expiration" in (tmp_path / "out/report.html").read_text()


def test_an_unreadable_log_harms_nothing(tmp_path):
    result = run(tmp_path, "--kernel-log", tmp_path / "absent", "--", "true")
    assert (result["outcome"], result["kernel_log"]["source"]) == ("passed", None)
    assert "No such file" in result["kernel_log"]["problem"]


@pytest.mark.parametrize(
    ("driver", "outcome", "cause"),
    [
        ({}, "hung", "spinning"),
        pytest.param({"percent": 100}, "timeout", "unknown", marks=pytest.mark.long),
        pytest.param({"missing": True}, "timeout", "unknown", marks=pytest.mark.long),
        ({"hang": True}, "timeout", "unknown"),
    ],
)
def test_a_spin_beside_a_gpu_is_hung_only_if_nvml_proves_it_idle(tmp_path, build, driver, outcome, cause):
    (script := tmp_path / "nvml.json").write_text(json.dumps(driver))
    # A /dev of its own, in which an ordinary file stands in for the GPU.
    private = 'cd "$0"; mkdir dev dev/pts; touch dev/nvidia0 dev/null; mount --bind /dev/null dev/null; '
    private += "mount -t devpts -o ptmxmode=666 devpts dev/pts; ln -s pts/ptmx dev/ptmx; "
    private += 'mount --rbind dev /dev; exec "$@"'
    result = run(
        tmp_path,
        *("--stall-after", "0.3", "--hang-after", "1", "--timeout", "100" if outcome == "hung" else "6"),
        *("--details", "never", "--", "sh", "-c", 'exec "$0" spin 3< /dev/nvidia0', build("machine/stuck.c")),
        prefix=(*unshared("--mount"), "sh", "-ec", private, tmp_path),
        PYTHONPATH=str(PROGRAMS / "machine/fake_nvml"),
        FAKE_NVML=str(script),
    )
    assert (result["outcome"], result["cause"]["kind"]) == (outcome, cause)
    assert result["stalls"][-1]["devices"] and not any(f["kind"] == "leftovers" for f in result["findings"])


def test_trouble_brings_the_details_and_no_secret_reaches_any_file(tmp_path, build):
    recipe = tmp_path / "bench.yaml"
    command = [build("machine/stuck.c"), "sleep"]
    env = {"SIZE": "9", "POCL_DEBUG": "0"}
    recipe.write_text(json.dumps({"command": command, "env": env, "collect": [["env"], ["no-such-smi"]]}))
    result = run(tmp_path, recipe, *QUICK, NCCL_AUTH_TOKEN="hunter22", DEPLOY_PASSWORD="hunter33")
    found = result["environment"]
    assert found["variables"].items() >= {**env, "NCCL_AUTH_TOKEN": "[hidden]"}.items()
    assert "PATH" not in found["variables"] and found["detailed"]
    assert command[0] in [library["path"] for library in found["libraries"]]
    assert [one["problem"] for one in found["collected"]] == [None, "no-such-smi is not installed"]
    for path in (tmp_path / "out").iterdir():
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        assert b"hunter22" not in content and b"hunter33" not in content, path


def doctor(*args, **env):
    done = subprocess.run(
        [STALLSCOPE, "doctor", *args], env={**os.environ, **env}, capture_output=True, text=True
    )
    return done.returncode, done.stdout


def test_doctor_tries_each_kind_of_evidence_and_the_device():
    status, output = doctor("--json", "--device", "cpu")
    checks = {check["what"]: check for check in json.loads(output)["checks"]}
    assert status == 0
    for what in ("hang detection", "native stacks", "Python frames", "samples of running threads"):
        assert checks[what]["state"] == "ok"
    assert "GFLOPS" in checks["device health"]["detail"]
    assert all(check["fix"] for check in checks.values() if check["state"] != "ok")


def test_doctor_shows_a_broken_tool_as_a_gap_and_a_missing_device_as_a_failure(tmp_path):
    shutil.copy(need("false"), tmp_path / "py-spy")
    status, output = doctor("--device", "no such card", PATH=f"{tmp_path}:{os.environ['PATH']}")
    assert status == 1
    assert "gap     Python frames: py-spy exited with status 1" in output
    assert "failed  device health: " in output and "fix: stallscope-kernels devices" in output
