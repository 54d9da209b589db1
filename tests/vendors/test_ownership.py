"""Which frame is the user's."""

import msgspec
import pytest

from stallscope.model.stacks import Frame, Stack
from stallscope.vendors.ownership import caption, own_frame, user_place

LIB, SITE = "/usr/lib/python3.12/", "/env/lib/python3.12/site-packages/"
LIBC = "/lib/libc.so.6"


def stack(language, *frames):
    made = [
        Frame(function, module, 0x10)
        if language == "native"
        else Frame(function, module, file=module, line=7)
        for function, module in frames
    ]
    return Stack(1, (1,), tuple(made), language)


# fmt: off
@pytest.mark.parametrize(
    ("one", "text", "call", "own"),
    [
        (stack("python", ("wait", LIB + "threading.py"), ("get", LIB + "queue.py"), ("load", "/a/queue.py")),
         "load (queue.py:7)", "get", True),
        (stack("python", ("all_reduce", SITE + "c10d.py"), ("wrapper", SITE + "log.py"), ("step", "t.py")),
         "step (t.py:7)", "all_reduce", True),
        (stack("python", ("read", LIB + "io.py"), ("serve", SITE + "app.py"), ("<module>", "/env/bin/app")),
         "serve (app.py:7)", "read", False),
        (stack("python", ("worker", LIB + "multiprocessing/pool.py"), ("<module>", "<string>")),
         "worker (pool.py:7)", None, False),
        (stack("python", ("wait", LIB + "threading.py"), ("<module>", "<string>")),
         "<module> (<string>:7)", "wait", True),
        (stack("native", ("sched_yield", LIBC), ("PMPI_Wait", "/lib/libmpi.so.40"), (None, "/b/bench")),
         "bench+0x10", "MPI_Wait", True),
        (stack("native", ("__GI___libc_read", LIBC), ("__solver_MOD_step", "/b/bench"), ("main", "/b/bench")),
         "solver_MOD_step", "read", True),
        (stack("native", ("<u32 as core::iter::Sum>::sum", "/b/app"), ("app::total", "/b/app")),
         "app::total", "<u32 as core::iter::Sum>::sum", True),
        (stack("native", ("os/signal.signal_recv", "/b/app"), ("log.part.0", "/b/app")),
         "log.part.0", "os/signal.signal_recv", True),
        (stack("java", ("java.lang.Object.wait", "Object.java"), ("com.acme.Pool.take", "Pool.java")),
         "Pool.take (Pool.java:7)", "Object.wait", True),
        (stack("go", ("a.io/db.Query", "/go/pkg/mod/a.io/db@v1/q.go"), ("acme/jobs.(*J).Run", "/s/j.go")),
         "jobs.(*J).Run (j.go:7)", "db.Query", True),
        (stack("javascript", ("execSync", "node:child_process"), ("build", "/s/b.js")),
         "build (b.js:7)", "execSync", True),
    ],
)
def test_the_place_is_the_innermost_frame_of_the_users_with_its_call(one, text, call, own):
    place = user_place([one])
    assert (place.text, place.call, place.own) == (text, call, own)
    assert not own or own_frame(one.frames) == place.frame
# fmt: on


def test_a_scripts_frame_names_the_native_call_under_it():
    native = stack("native", ("clFinish", "/lib/libnvidia-opencl.so.1"), ("Py_Main", "/usr/bin/python3.12"))
    place = user_place([native, stack("python", ("measure", "b.py"))])
    assert (place.text, place.call, place.runtime) == ("measure (b.py:7)", "clFinish", "NVIDIA OpenCL")


def test_a_stack_in_a_language_of_a_later_version_is_still_shown():
    stored = b'{"pid": 1, "tids": [1], "language": "julia", "frames": [{"function": "f", "module": "a.jl"}]}'
    later = msgspec.json.decode(stored, type=Stack)
    assert (user_place([later]).text, caption(later)) == ("f", "julia")
