"""Stacks in each language, from real programs that are read as they would be before a verdict."""

import shutil
import subprocess
import sys
import time

import psutil
import pytest

from stallscope.linux import procfs, ptrace
from stallscope.model.evidence import Look
from stallscope.probes.activity import sampler
from stallscope.probes.stacks.languages.asyncio_tasks import lines_down
from stallscope.probes.stacks.languages.java_dump import parse
from stallscope.probes.stacks.names import spelled
from stallscope.probes.stacks.reader import StackReader
from stallscope.probes.threads import snapshot
from stallscope.vendors.ownership import user_place
from support import PROGRAMS, eventually, need

SOURCES = PROGRAMS / "languages"


def looks(child, passive=False):
    """Gives a new look at each call, with samples of whatever runs."""
    tracer = ptrace.Tracer()
    reader = StackReader(tracer, passive)

    def look():
        time.sleep(0.1)  # long enough to be seen at rest
        pids = [child.pid, *(each.pid for each in psutil.Process(child.pid).children())]
        around = snapshot.Surroundings(child.pid, "", (), lambda: 0)
        taken = snapshot.take(list(filter(None, map(procfs.stat, pids))), around, 0, wary=False)[0]
        running = [thread.tid for thread in taken.processes[0].threads if thread.state == "R"]
        bursts = running and sampler.sample(
            tracer, reader.unwinder(child.pid, child.pid), child.pid, running, 1, 1
        )
        return reader.add_to(
            Look(snapshot=taken, bursts=tuple(bursts)), taken.processes, thorough=True, doomed=False
        )

    return look


def stacks_once_in(child, place):
    """Its stacks in its own language, as soon as one of them is at this place."""
    look = looks(child)

    def found():
        stacks = [stack for stack in look().stacks if stack.language != "native"]
        return any(place in user_place([stack]).text for stack in stacks) and stacks

    return eventually(found)


def at(source, text):
    lines = (SOURCES / source).read_text().splitlines()
    return f"({source}:{next(number for number, line in enumerate(lines, 1) if text in line)})"


@pytest.mark.parametrize(
    ("scene", "function", "line", "labels"),
    [
        ("gathers", "take_réquest", "queue.get()", ["2 asyncio tasks", "asyncio task", "asyncio task", ""]),
        ("drains", "drains", "await asyncio.Event()", ["asyncio task", "asyncio task", ""]),
        ("blocks_the_loop", "blocks_the_loop", "threading.Event()", ["", "asyncio task"]),
    ],
)
def test_the_most_telling_asyncio_task_is_the_place(launch, scene, function, line, labels):
    child = launch(sys.executable, SOURCES / "tasks.py", scene)
    place = f"{function} {at('tasks.py', line)}"
    stacks = stacks_once_in(child, place)
    assert user_place(stacks).text == place
    assert [stack.label for stack in stacks] == labels


def test_asyncio_timers_are_found_unless_they_were_cancelled(launch):
    child = launch(sys.executable, SOURCES / "tasks.py", "sets_timers")
    look = looks(child)
    left = eventually(lambda: look().timers.get(child.pid))
    assert left == pytest.approx((10_000, 30_000), rel=0.05)


def test_lines_are_decoded_as_python_itself_does():
    for code in (subprocess.Popen.__init__.__code__, shutil.copytree.__code__):
        for start, _, line in code.co_lines():
            assert line in (None, code.co_firstlineno + lines_down(code.co_linetable, start // 2))


def test_an_interpreter_copied_under_the_name_python_is_recognised(launch, build, tmp_path):
    program = build("machine/awkward.c")
    assert not any("Python" in gap.what for gap in looks(launch(program, "rests"))().gaps)
    copy = shutil.copy(program, tmp_path / "python")
    assert any("Python" in gap.what for gap in looks(launch(copy, "rests"))().gaps)


@pytest.fixture(scope="module")
def java(tmp_path_factory):
    folder = tmp_path_factory.mktemp("java")
    subprocess.run(
        [need("javac"), "-J-XX:TieredStopAtLevel=1", "-d", folder, SOURCES / "Locks.java"], check=True
    )
    return lambda scene, *flags: [need("java"), "-Xmx32m", *flags, "-cp", str(folder), "Locks", scene]


@pytest.mark.long
@pytest.mark.parametrize(("scene", "function"), [("monitors", "Locks.transfer"), ("locks", "Locks.exchange")])
def test_a_java_deadlock_is_proven_and_named(watch, java, scene, function):
    run = watch(java(scene), "--end-on", "proven")
    cause = run.result["cause"]
    assert (*run.verdict, len(cause["cycle"])) == ("hung", "deadlock", 2), run.stderr
    assert function in cause["summary"] and run.stdout == b"ready\n"
    assert 'held by "other"' in run.stderr and "held by" in (run.out / "report.html").read_text()


@pytest.mark.long
def test_a_jvms_answers_are_not_counted_as_its_own_writes(launch, java):
    child = launch(*java("listens"))

    def written():
        around = snapshot.Surroundings(child.pid, "", (), lambda: 0)
        return snapshot.take([procfs.stat(child.pid)], around, 0, False)[0].processes[0].io.written_bytes

    before, in_all = written(), procfs.io(child.pid).written_bytes
    stacks_once_in(child, "Locks.listen")
    assert written() == before and procfs.io(child.pid).written_bytes > in_all


@pytest.mark.long
def test_a_jvm_that_was_asked_goes_on_as_if_it_had_not_been(launch, java):
    child = launch(*java("listens"))
    stacks_once_in(child, "Locks.listen")
    assert child.communicate(b"x")[0] == b"got x\n" and child.returncode == 0


@pytest.mark.long
@pytest.mark.parametrize(
    ("flags", "passive", "why"),
    [
        (["-XX:+DisableAttachMechanism"], False, "allows no attaching"),
        (["-Xrs", "-XX:+DisableAttachMechanism"], False, "cannot take the signal"),
        (["-XX:-UsePerfData", "-XX:+DisableAttachMechanism"], False, "does not publish"),
        ([], True, "--passive"),
    ],
)
def test_a_jvm_that_might_print_or_die_gets_no_signal(launch, java, flags, passive, why):
    child = launch(*java("listens", *flags))
    look = looks(child, passive)
    eventually(lambda: any(why in gap.why for gap in look().gaps))
    assert "Attach Listener" not in [thread.name for thread in look().snapshot.processes[0].threads]
    assert child.communicate(b"x")[0] == b"got x\n" and child.returncode == 0


@pytest.mark.long
def test_attach_sends_a_jvm_no_signal(launch, java, start):
    child = launch(*java("listens"))
    run = start(None, str(child.pid), verb="attach").finish()
    assert any("`attach` sends none" in gap["why"] for gap in run.result["stalls"][-1]["gaps"]), run.stderr


def test_only_a_java_wait_that_can_never_end_names_its_holder():
    def thread(name, *locks):
        lines = (f"\t- {verb} <{address}> (a Object)\n" for verb, address in locks)
        return f'"{name}" #1 nid={ord(name)} x\n\tat app//Main.run(Main.java:3)\n{"".join(lines)}\n'

    dump = (
        thread("a", ("waiting to lock", "0x1"), ("locked", "0x2"))
        + thread("b", ("waiting to lock", "0x2"), ("locked", "0x1"))
        + thread("c", ("waiting to lock", "0x1"))
        + thread("d", ("waiting to lock", "0x3"))
        + thread("e", ("locked", "0x3"))
        + thread("f", ("waiting on", "0x1"), ("locked", "0x1"))
    )
    threads = parse(dump)
    assert {t.name: chr(t.held_up_by) for t in threads if t.held_up_by} == {"a": "b", "b": "a", "c": "b"}
    assert threads[3].waits_on == 'a Object, held by "e"'


@pytest.fixture(scope="module")
def stripped_go(tmp_path_factory):
    program = tmp_path_factory.mktemp("go") / "workers"
    subprocess.run([need("go"), "build", "-ldflags=-s -w", "-o", program, SOURCES / "workers.go"], check=True)
    return program


@pytest.mark.long
def test_goroutines_are_read_from_a_stripped_program(launch, stripped_go):
    child = launch(stripped_go)
    look = looks(child)
    wanted = {
        (f"main.collect {at('workers.go', 'group.Wait()')}", "sync.(*WaitGroup).Wait", False),
        (f"main.store {at('workers.go', '{ lock.Lock() }')}", "sync.(*Mutex).Lock", True),
        (f"main.main.func2 {at('workers.go', 'os.Stdin')}", "os.(*File).Read", False),
    }

    def places():
        found = [(user_place([stack]), stack.label) for stack in look().stacks if stack.label]
        return {(place.text, place.call, label.endswith("and 2 more")) for place, label in found}

    eventually(lambda: places() == wanted)
    eventually(lambda: any(f.function == "runtime.sysmon" for stack in look().stacks for f in stack.frames))
    assert stacks_once_in(launch(stripped_go, "spin"), "main.spin")


@pytest.mark.parametrize(("scene", "line"), [("spins", "function awaitFlag"), ("waits", "acquire(attempts)")])
def test_javascript_functions_are_named(launch, scene, line):
    child = launch(need("node"), SOURCES / "loops.js", scene)
    [stack] = stacks_once_in(child, f"{line.split()[-1].partition('(')[0]} {at('loops.js', line)}")
    assert [frame.function for frame in user_place([stack]).frames][1] == scene


@pytest.mark.parametrize(
    ("shell", "place"),
    [("dash", "`until false; do head -c1; done # for ever` (job:4)"), ("bash", "`head -c1` (job:4)")],
)
def test_a_script_is_at_its_current_command(launch, tmp_path, shell, place):
    script = "# head of the job\nhead -n0 /dev/null\necho ready\nuntil false; do head -c1; done # for ever\n"
    (tmp_path / "job").write_text(script)
    child = launch(need(shell), "-e", tmp_path / "job")
    assert stacks_once_in(child, place)


@pytest.mark.parametrize("shell", ["dash", "bash"])
def test_a_scripts_command_shows_no_secret(launch, tmp_path, monkeypatch, shell):
    monkeypatch.setenv("PLAIN", "expanded-value")
    line = "env password=hunter2-Xq93kd7 other=$PLAIN cat"
    (tmp_path / "job").write_text(f"echo ready\n{line}\ntrue\n")
    [stack] = stacks_once_in(launch(need(shell), tmp_path / "job"), "(job:2)")
    assert stack.frames[0].function == "`env password=[hidden] other=$PLAIN cat`"


@pytest.mark.long
def test_a_rust_function_that_was_inlined_is_the_place(watch, tmp_path):
    subprocess.run(
        [need("rustc"), "-g", "-O", "-o", tmp_path / "channel", SOURCES / "channel.rs"], check=True
    )
    run = watch(["./channel"])
    assert f"channel::collect_results {at('channel.rs', '.sum()')}" in run.result["cause"]["summary"]
    assert "channel::collect_results  (channel.rs" in run.stderr
    assert not [name for name in run.functions() if name.startswith("_R") or "$" in name]


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        (b"_ZN2ns3runEi", "ns::run(int)"),
        (b"_RNvNtCsjrHSEGnQ3l9_3std2rt19lang_start_internal", "std::rt::lang_start_internal"),
        (
            b"_ZN4main4step28_$u7b$$u7b$closure$u7d$$u7d$17h69dea5006007981eE.llvm.12",
            "main::step::{{closure}}",
        ),
        (b"_ZN26_$LT$a..B$u20$as$u20$C$GT$3run17h69dea5006007981eE", "<a::B as C>::run"),
        (b"_Rubbish", "_Rubbish"),
    ],
)
def test_symbols_are_spelled_as_in_their_language(symbol, name):
    assert spelled(symbol) == name
