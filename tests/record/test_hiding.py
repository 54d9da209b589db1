"""What counts as a secret, and what must be left alone."""

import json
import re
import shlex

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stallscope.model.run import Metric, RunResult
from stallscope.record.hiding import Filter, encode, hidden
from stallscope.text.secrets.known import KNOWN, Secrets, shown_variable
from stallscope.text.secrets.names import HIDDEN


@pytest.fixture(autouse=True)
def forget():
    """Other tests must not meet these secrets."""
    yield
    KNOWN.__init__()


# Built from parts, so that no scanner takes them for real ones.
RANDOM = "q7Zk2Lw9" + "Xv4Tb8Nc" + "1Rj6Hd3M" + "y5Fp0GsA"


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("CUDA_API_KEY", "hunter2", HIDDEN),
        ("licenseKey", "hunter2", HIDDEN),
        ("DB_PASS", "1234", HIDDEN),
        ("PGPASSWORD", "x", HIDDEN),
        ("HSM_PIN", "0000", HIDDEN),
        ("CI_JOB_TOKEN", "abc", HIDDEN),
        ("OMP_X", RANDOM, HIDDEN),
        ("OMP_X", RANDOM[:20] + "/" + RANDOM[20:] + "+Q==", HIDDEN),
        ("OMP_X", "0123456789abcdef" * 2, HIDDEN),
        ("OMP_X", f"use ghp_{RANDOM}", f"use {HIDDEN}"),
        ("URL", f"https://example.org/a?sig={RANDOM}&n=1", f"https://example.org/a?sig={HIDDEN}&n=1"),
        ("flags", "-v --db-password hunter2 -n 4", f"-v --db-password {HIDDEN} -n 4"),
        ("OMP_X", "AKIA" + "Q" * 16, HIDDEN),
        ("AMD_PROXY", "https://me:p@ss@example.org/a@b", f"https://{HIDDEN}@example.org/a@b"),
        ("POCL_EXTRA_BUILD_FLAGS", "-O2 -DAUTH_TOKEN=abc -DN=4", f"-O2 -DAUTH_TOKEN={HIDDEN} -DN=4"),
        ("ZE_X", "-----BEGIN RSA PRIVATE" + " KEY-----\nabc", HIDDEN),
    ],
)
def test_hides(name, value, shown):
    assert stored_variable(name, value) == shown


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("NEOReadDebugKeys", "1"),
        ("CUDA_VISIBLE_DEVICES", "GPU-0a1b2c3d-0a1b-2c3d-4e5f-0a1b2c3d4e5f"),
        ("LD_LIBRARY_PATH", "/opt/rocm-6.1.2/lib:/nix/store/0c7c96gikmzv87i7lv3vq5s1cmfjd6zf-glibc/lib"),
        ("ONEAPI_DEVICE_SELECTOR", "level_zero:0"),
        ("CL_CONFIG_BYPASS_CACHE", "yes"),
        ("I_MPI_PIN", "enable"),
        ("I_MPI_PIN_DOMAIN", "1024"),
        ("MAX_TOKENS", "4096"),
        ("flags", "--sort-key=name pass=2 --model hf_resnet50_v2_large_fp16"),
        ("CUDA_PATH", "/usr/local/cuda"),
        ("GTEST_FILTER", "SvdSquareFloat32_InPlace2D_Rect0"),
        ("tests", "Small/Sized_Run_f32_4x4_v2/0"),
        ("POCL_EXTRA_BUILD_FLAGS", "-cl-mad-enable -DMCX_SIMPLIFY_BRANCH -DTWO_PASS=1"),
        ("KMP_AFFINITY", "granularity=fine,compact,1,0"),
    ],
)
def test_keeps(name, value):
    assert stored_variable(name, value) == value


def stored_variable(name, value):
    KNOWN.learn_value(name, value)
    return shown_variable(name, value)


def knowing(*words):
    secrets = Secrets()
    secrets.learn_command(words)
    return secrets


def test_hides_known_secrets_and_formats_wherever_they_are_printed():
    secrets = Secrets()
    secrets.learn_environment({"MY_PASSWORD": "hunter22", "CLOCK": "Max clock"})
    text = 'logged in with hunter22\n{"api_key": "a b"}\nAuthorization: Bearer abcdefgh\nMax clock: 1500'
    assert secrets.hide(text).replace(HIDDEN, "*").splitlines() == [
        "logged in with *",
        '{"api_key": "*"}',
        "Authorization: Bearer *",
        "Max clock: 1500",
    ]


FORMS = [
    *("--license-key {}", "--password {}", "--pass {}", "--api-key={}", "-DAUTH_TOKEN={}", "HF_TOKEN={}"),
    *("-u bob:{}", "-ubob:{}", "--user=bob:{}", "sshpass -p {}", "mysql -p{}", "https://bob:{}@example.org/"),
    *("-H 'Authorization: Bearer {}'", "-H 'X-Api-Key: {}'", "-H 'Cookie: a=1; session={}'"),
    *("-p flags=-a,--token={},-b", "--add=--token={}", "sh -c 'curl -u bob:{}; true'"),
    *("--passcode {}", "--otp={}", "--psk {}", "--jwt {}", "--signing-key {}", "--activation-code {}"),
    "--dsn-of 'Server=db;Pwd={};Port=1'",
]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("secret", ["x9q", "swordfish"])
def test_learns_from_a_command(form, secret):
    words = ["bench", *shlex.split(form.format(secret)), "--size", "512"]
    secrets = knowing(*words)
    line = secrets.hide(shlex.join(words))
    assert secret not in line and line.endswith(" --size 512")
    assert len(shlex.split(line)) == len(words)
    assert secrets.hide("got swordfish") == ("got [hidden]" if secret == "swordfish" else "got swordfish")


@pytest.mark.parametrize("flag", ["--pin", "--user-pin", "--pincode", "-pin"])
def test_a_pin_is_told_from_a_place_to_run(flag):
    for pin in ("0000", "493817", "4938-1726", "Zq79xK", "hunter2x"):
        assert knowing(flag, pin).hide(f"{flag} {pin}") == f"{flag} {HIDDEN}"
    for place in ("12", "0-15", "0,2,4,6", "0xff00", "cores", "numa0", "S0:0-7", "l3cache", "true"):
        assert not knowing(flag, place).values()


def test_a_key_that_begins_with_a_dash_is_no_flag():
    assert knowing("--api-key", f"-{RANDOM}").hide(f"got -{RANDOM}") == f"got {HIDDEN}"
    assert not knowing("--password", "--verbose", "--token", "-O2", "--pass", "-DUseFp16=1").values()


@given(st.text("ab '\"\\$,=é\n", max_size=8))
def test_quoting_stays_valid(middle):
    words = ["bench", "--password", f"Zq7{middle}9xK", "two words"]
    secrets = knowing(*words)
    assert shlex.split(secrets.hide(shlex.join(words))) == ["bench", "--password", HIDDEN, "two words"]
    assert json.loads(secrets.hide(json.dumps(words))) == ["bench", "--password", HIDDEN, "two words"]


def test_settings_figures_and_prose_are_left_alone():
    commit = "9fceb02d0ae598e95dc970b74767f19372d61af8"
    words = "--pass 1 --max-tokens 512 --eos-token 50256 --key latency --password-file /etc/pw -u 1000:1000"
    words += (
        f" TOKENIZERS_PARALLELISM=false max_tokens=512 pass=forward,backward commit={commit} key=bfloat16"
    )
    secrets = knowing(*words.split(), "--password", "1234", "DB_PASS=test", "PGPASSWORD=password")
    text = (
        f"{words}\npass 1 of 512: false, 1234 ms, 0.1234 GB/s in test {commit}\n"
        'time per token: 12.5ms, next token: Hello123, token=50256 {"token": "the", "pass": true, "key": 7}\n'
        "password: incorrect\nssh://git@example.org task-0123456789abcdefgh pass=LoopUnroll\n"
    )
    assert secrets.hide(text) == text
    assert secrets.hide("--password 1234 DB_PASS=test") == "--password [hidden] DB_PASS=[hidden]"


def test_a_record_keeps_its_words_and_figures():
    KNOWN.learn_command(["--password", "crashed", "--token", "12345678901", "--pass", "4096"])
    run = RunResult(
        outcome="crashed",
        metrics=(Metric("rate", None, 12345678901),),
        command=("bench", "--pass", "4096", "--size", "4096", "\udcff"),
        params={"password": 4096, "size": 4096},
    )
    stored = msgspec.json.decode(encode(run), type=RunResult)
    assert stored == hidden(run) == hidden(stored)
    assert (stored.outcome, stored.metrics) == (run.outcome, run.metrics)
    assert stored.command == ("bench", "--pass", HIDDEN, "--size", "4096", "\ufffd")
    assert stored.params == {"password": HIDDEN, "size": 4096}


def test_a_secret_that_we_cut_short_is_hidden():
    assert knowing("--token", RANDOM).hide(f"with {RANDOM[:20]}…") == "with [hidden]…"


KEY = "-----BEGIN RSA PRIVATE" + f" KEY-----\n{RANDOM}\n{RANDOM}\n-----END RSA PRIVATE KEY-----"
PARTS = [
    "two words",
    "two",
    f"ghp_{RANDOM}",
    "https://bob:pw9@example.org",
    f"token={RANDOM}",
    KEY,
    "1.5",
    "\n",
]


@given(st.lists(st.sampled_from(PARTS), max_size=6), st.integers(1, 40))
def test_output_is_hidden_however_it_is_cut(parts, size):
    secrets, text = knowing("--password", "two words"), " ".join(parts)
    stream = Filter(secrets)
    given = "".join(stream.feed(text[at : at + size]) for at in range(0, len(text), size)) + stream.close()
    assert not [part for part in ("two w", "words", "pw9", RANDOM[:2], RANDOM[-4:]) if part in given]
    # What marks a format, such as `ghp`, may have been given before it could be told.
    assert re.sub(r"-[A-Z -]*(?=\[)|gh?p?(?=\[)", "", given) == secrets.hide(text)


def test_an_unfinished_line_is_not_kept_waiting():
    stream = Filter(knowing("--password", "two words"))
    assert stream.feed("Password: ") == "Password: "
    assert stream.feed("\nrunning test") + stream.pause() + stream.pause() == "\nrunning test"
    assert stream.feed(" two wo") + stream.pause() + stream.pause() + stream.feed("rds.") == " [hidden]."


def test_neither_half_shows_of_a_secret_that_a_buffer_divides():
    secrets = knowing("--token", RANDOM)
    stream = Filter(secrets)
    assert stream.feed(f"with {RANDOM[:20]}") + stream.close() == "with [hidden]"
    assert secrets.hide_rest(f"{RANDOM[20:]} and {RANDOM}") == "[hidden] and [hidden]"


@pytest.mark.timeout(20)
@pytest.mark.parametrize("unit", ["eyJ-", "sk-", "://", "--a", "key", "-----BEGIN ", "key=", "://@"])
def test_repetitive_output_is_searched_in_one_pass(unit):
    assert Secrets().hide(unit * 50_000) == unit * 50_000
