"""A fault keeps its signature from run to run, and shares it with no other."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import stallscope
from stallscope.model.machine import KernelLog, KernelMessage
from stallscope.model.run import Chunk, Crash, Profile, RunResult, Stall
from stallscope.model.stacks import Frame, Stack
from stallscope.model.verdict import Cause, Finding
from stallscope.record.faults.signature import printed_error, same_fault, signature

LIBC = "/usr/lib/libc.so.6"


def stack(*frames, pid=1, role="culprit", language="native"):
    """Each frame is "function module", or only the module."""
    parts = (frame.rpartition(" ") for frame in frames)
    return Stack(
        pid, (pid,), tuple(Frame(name or None, module) for name, _, module in parts), language, role=role
    )


def stuck(cause, *stacks, outcome="hung", profile=None, **fields):
    stall = Stall(start_s=0, stacks=stacks, profile=profile)
    found = Cause(cause, "likely", "")
    return signature(RunResult(outcome=outcome, cause=found, stalls=(stall,), command=("./bench",), **fields))


def ended(text, outcome="failed", **fields):
    return RunResult(outcome=outcome, exit_code=1, output=(Chunk(0, "stderr", text),), **fields)


def test_an_mpi_hang_has_one_key_whichever_thread_is_blamed_and_whatever_ends_it():
    wait = ("opal_progress libopen-pal.so.40", "PMPI_Wait libmpi.so.40", "main /x/swap")
    service = stack(f"__select {LIBC}", "/usr/lib/libpmix.so.2", f"start_thread {LIBC}", pid=9)
    faults = [
        stuck("spinning", stack("mca_btl_vader.so", *wait)),
        stuck("polling", stack(f"sched_yield {LIBC}", *wait), outcome="timeout"),
        stuck("sleeping", service, stack(*wait, role="busy"), outcome="timeout", stopped_for="overdue"),
    ]
    assert {fault.key for fault in faults} == {"hang in main, calling MPI_Wait"}
    assert all(same_fault(faults[0], fault) for fault in faults)
    assert not same_fault(faults[0], stuck("spinning", stack("PMPI_Recv libmpi.so.40", "main /x/swap")))


def test_a_blocking_write_and_a_wait_for_the_device_are_two_faults():
    write = stack(f"__GI___libc_write {LIBC}", f"_IO_puts {LIBC}", "main /x/bench")
    finish = stack(f"pthread_cond_wait {LIBC}", "/usr/lib/libpocl.so.2.10", "main /x/bench")
    one, other = stuck("unknown", write), stuck("unknown", finish)
    assert (one.key, other.key) == ("hang in main, calling write", "hang in main, calling OpenCL")
    assert not same_fault(one, other)


def test_a_script_is_signed_by_its_own_function():
    native = stack("clFinish /opt/libOpenCL.so.1", "_PyEval_EvalFrameDefault /usr/bin/python3")
    script = stack("wait /v/site-packages/pyopencl/array.py", "step /home/a/train.py", language="python")
    assert stuck("device-wait", native, script).key == "hang in step (train.py), calling clFinish"


def test_a_loop_is_signed_by_the_function_that_it_stays_in():
    profile = Profile(stacks=((("main", "solve", "norm"), 11), (("main", "solve", "dot"), 9)))
    outer = ("solve(int) /x/bench", "main /x/bench")
    caught = [stack(f"sqrt {LIBC}", "norm /x/bench", *outer), stack("dot /x/bench", *outer), stack(*outer)]
    assert {stuck("computing", one, profile=profile).key for one in caught} == {"hang (busy) in solve"}
    assert same_fault(stuck("spinning", caught[0]), stuck("computing", caught[2]))
    assert not same_fault(stuck("spinning", caught[2]), stuck("spinning", stack("load /x/bench", outer[1])))


def test_a_stripped_spin_is_the_same_fault_wherever_it_is_caught_and_in_any_version():
    fault = stuck("spinning", stack(LIBC, "/opt/1.2/libdriver.so.1.2", "/x/bench"))
    assert fault.modules == ("libdriver.so", "the program")
    assert fault == stuck("spinning", stack("[vdso]", "/opt/1.3/libdriver-1.3.so", "/x/bench"))
    assert same_fault(fault, stuck("spinning", stack("/x/bench")))


def test_another_library_cause_or_kernel_line_is_another_fault():
    driver = stack("libdriver.so", "bench")
    fault = stuck("spinning", driver)
    line = KernelMessage(at_s=1, text="", kind="nvidia-xid", gpu_fault=True, ours="proven")
    assert not same_fault(fault, stuck("spinning", stack("libmpi.so", "bench")))
    assert not same_fault(fault, stuck("deadlock", driver))
    assert not same_fault(fault, stuck("spinning", driver, kernel_log=KernelLog("", None, (line,))))


def test_only_the_c_runtime_is_left_out_of_a_place():
    frames = ("/lib/libm-2.31.so", "/lib/libc-2.31.so", "/lib/ld-linux-x86-64.so.2", "libc-client.so.2007")
    assert stuck("spinning", stack(*frames, "bench")).modules == ("libc-client.so", "the program")


REPORTS = {
    "std::runtime_error: zeInit failed: #": """\
terminate called after throwing an instance of 'std::runtime_error'
  what():  zeInit failed: 2013265921""",
    "assertion in Grid::at: i < size()": "a.out: g.cc:7: T Grid<T>::at(int) [with T = float]: "
    "Assertion `i < size()' failed.",
    "heap-buffer-overflow in fill": "SUMMARY: AddressSanitizer: heap-buffer-overflow /tmp/a.c:4 in fill",
    "panic in main.rs: index out of bounds: the len is # but the index is #": """\
thread 'main' panicked at src/main.rs:4:5:
index out of bounds: the len is 3 but the index is 700""",
    "panic in main.(*Grid).at: runtime error: index out of range [#] with length #": """\
panic: runtime error: index out of range [5] with length 3

goroutine 1 [running]:
main.(*Grid).at(...)
\t/tmp/a.go:3""",
    "java.lang.NumberFormatException in Bench.main": """\
Exception in thread "main" java.lang.NumberFormatException: For input string: "x"
\tat java.base/java.lang.Integer.parseInt(Integer.java:668)
\tat Bench.main(Bench.java:3)""",
    "RangeError in fill: Invalid array length": "RangeError: Invalid array length\n"
    "    at fill (/tmp/a.js:1:9)",
    "a failed test in svd/1.Square": "7: [  FAILED  ] svd/1.Square, where TypeParam = double (52 ms)\n"
    "7: [  FAILED  ] svd/3.Square (2 ms)\n1/1 Test #7: svd ......***Failed    0.01 sec",
    "a failed test in test_a.py::test_sum": "FAILED test_a.py::test_sum - assert 1 == 2",
    "KeyError in load (job.py): return json.loads(text)[name]": """\
[rank1]: Traceback (most recent call last):
[rank1]:   File "/tmp/job.py", line 4, in load
[rank1]:     return json.loads(text)[name]
[rank1]:   File "/usr/lib/python3.11/json/__init__.py", line 346, in loads
[rank1]:     return decode(s)
[rank1]: KeyError: 'x'
Traceback (most recent call last):
  File "/tmp/launch.py", line 2, in <module>
subprocess.CalledProcessError: Command 'job' returned non-zero exit status 1.""",
    "exit status 1: error: cannot open # (code #)": "step 3\nerror: cannot open /tmp/xQwZr (code 13)\nbye",
}


@pytest.mark.parametrize("key", REPORTS)
def test_a_printed_error_is_signed_by_its_kind_and_place(key):
    fault = signature(ended(REPORTS[key].replace("\n", "\r\n") + "\r\n"))
    assert fault.key == key
    assert not any(same_fault(fault, signature(ended(text))) for k, text in REPORTS.items() if k != key)


def test_an_abort_has_one_key_with_its_stack_and_without():
    text = REPORTS["std::runtime_error: zeInit failed: #"]
    bare, caught = (
        ended(text, "crashed", crash=Crash(6, "SIGABRT", stacks)) for stacks in ((), (stack("main bench"),))
    )
    assert signature(bare) == signature(caught)
    assert printed_error(bare).phrase == "std::runtime_error: zeInit failed: 2013265921"


@pytest.mark.parametrize(
    "piece", ["x", "a/", "'", "1a", "Traceback (most recent call last):\n ", "panic: x\n"]
)
def test_a_flood_of_odd_output_is_no_error_report(piece):
    line = piece * (1000 // len(piece))
    assert signature(ended(f"error {line}\n" * 100)).error is None


def test_checks_of_two_metrics_are_two_faults():
    def wrong(text):
        return signature(RunResult(outcome="failed", exit_code=0, failures=(Finding("check-failed", text),)))

    low = wrong("The metric speed is 3 GB/s, below the minimum of 5.")
    assert low == wrong("The metric speed is 4.5 GB/s, below the minimum of 5.")
    assert not same_fault(low, wrong("The metric error is 9, above the maximum of 1."))


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("error: cannot allocate 512 MiB", "error: result mismatch at 17", False),
        ("Usage: bench [-n N]", "clBuildProgram: CL_BUILD_PROGRAM_FAILURE", False),
        ("in.dat: No such file or directory", "\x1b[31mVerification FAILED\x1b[0m", False),
        ("CL_MEM_OBJECT_ALLOCATION_FAILURE", "what(): std::bad_alloc", True),
        ("CL_OUT_OF_HOST_MEMORY", "CL_OUT_OF_RESOURCES", True),
        ("mismatch at 3: 0.5", "NaN in element 900 of /tmp/xQwZr", True),
        ("out of memory", "", True),
        ("out of memory", "out of memory\nvalidation failed", True),
        ("out of memory", "warning: cache: No such file or directory\ngiving up", True),
        ("out of memory", "cache: No such file or directory\n" + "step\n" * 5, True),
    ],
)
def test_free_words_make_two_faults_only_if_they_are_plainly_different(one, other, same):
    assert same_fault(signature(ended(one)), signature(ended(other))) == same


def test_real_tracebacks_differ_by_statement_and_not_by_value_or_line(tmp_path):
    def fault(n, preamble=""):
        script = tmp_path / "job.py"
        script.write_text(f"{preamble}import sys\nn = int(sys.argv[1])\nassert n > 3, n\nassert n < 700, n\n")
        done = subprocess.run([sys.executable, script, str(n)], capture_output=True, text=True)
        return signature(ended(done.stderr))

    assert fault(700) == fault(9000, "# a new line\n")
    assert not same_fault(fault(1), fault(700))


def test_a_faulty_run_stores_its_signature_and_names_the_error(tmp_path):
    result = stallscope.run([sys.executable, "-c", "1 / 0"], out=tmp_path)
    stored = json.loads((tmp_path / "result.json").read_text())
    assert stored["signature"]["key"].startswith("ZeroDivisionError in <module> (<string>)")
    assert "ZeroDivisionError" in result.summary and "division by zero" in result.summary


@pytest.mark.parametrize("kind", ["run", "bisect", "triage"])
def test_an_old_result_gets_a_signature(kind, tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "promises/format-1" / kind, tmp_path / kind)
    result = stallscope.load(folder)
    assert result.signature.key == signature(getattr(result, "example", result)).key != ""
