"""Python programs, stuck and healthy. The argument picks one."""

import ctypes
import itertools
import os
import resource
import select
import signal
import socket
import subprocess
import sys
import threading
import time


def takes_a_lock_twice():
    lock = threading.Lock()
    with lock, lock:
        pass


def spins_on_an_event():
    event = threading.Event()
    while not event.is_set():
        pass


def spins_on_a_file():
    while not os.path.exists("never"):
        pass


def polls():
    while True:
        time.sleep(0.01)


def joins_a_poller():
    thread = threading.Thread(target=polls)
    thread.start()
    thread.join()


def retries_aloud():
    for attempt in itertools.count():
        print(f"[{time.time():.3f}] device busy, retrying (attempt {attempt})")
        time.sleep(0.1)


def never_reads_its_child():
    subprocess.Popen(["cat", "/dev/zero"], stdout=subprocess.PIPE).wait(timeout=1000)


def wraps_with_a_deadline():
    subprocess.run([sys.executable, __file__, "takes_a_lock_twice"], capture_output=True, timeout=1000)


def wraps_by_polling():
    subprocess.Popen([sys.executable, __file__, "takes_a_lock_twice"]).wait(timeout=1000)


def wraps_by_pidfd():
    child = subprocess.Popen([sys.executable, __file__, "takes_a_lock_twice"])
    select.select([os.pidfd_open(child.pid)], [], [])


def awaits_a_stranger():
    select.select([os.pidfd_open(int(sys.argv[2]))], [], [])


def awaits_a_file():
    libc, in_create = ctypes.CDLL(None), 0x100
    libc.inotify_add_watch(watcher := libc.inotify_init(), b".", in_create)
    os.read(watcher, 4096)


def awaits_its_file_watcher():
    changed = threading.Event()
    threading.Thread(target=lambda: (awaits_a_file(), changed.set())).start()
    changed.wait()


def counts():
    for _ in range(10**15):
        pass


def recurses(n=90):
    return n if n < 2 else recurses(n - 1) + recurses(n - 2)


def enumerates_bits():
    for _ in itertools.product((0, 1), repeat=60):
        pass


def scans():
    haystack = [0] * 5_000_000
    for _ in range(10**9):
        haystack.count(1)


def grows():
    hoard = []
    while True:
        hoard.append(b"x" * (2 << 20))
        time.sleep(0.03)


def trickles():
    server = socket.create_server(("127.0.0.1", 0))
    near, (far, _) = socket.create_connection(server.getsockname()), server.accept()
    while near.send(b"x") and far.recv(1):
        time.sleep(0.1)


def waits_on_many():
    poller = select.poll()
    for _ in range(300):
        poller.register(os.eventfd(0), select.POLLIN)
    threading.Thread(target=poller.poll, args=(60_000,)).start()
    threading.Event().wait()


def loses_a_child():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    child = os.fork() or os.abort()
    os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
    time.sleep(1.5)


def gives_a_child_an_alarm():
    if not os.fork():
        signal.alarm(4)
        threading.Event().wait()
    os.wait()


def gives_child_after_child_a_short_alarm():
    for _ in range(9):
        if not os.fork():
            signal.setitimer(signal.ITIMER_REAL, 1.8)
            os.read(os.pipe()[0], 1)
        os.wait()


def naps_until_its_alarm(alarm_s=5):
    signal.signal(signal.SIGALRM, lambda *_: sys.exit())
    signal.alarm(alarm_s)
    while True:
        time.sleep(0.05)


def naps_through_rounds_of_alarms():
    rung = []
    signal.signal(signal.SIGALRM, lambda *_: rung.append(1))
    for done in range(2):
        signal.alarm(3)
        while len(rung) == done:
            time.sleep(0.05)


def naps_for_ever_beside_a_watchdog():
    naps_until_its_alarm(86400)


def naps_for_ever_beside_a_tick():
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.3, 0.3)
    while True:
        time.sleep(0.05)


def calls_out():
    socket.create_connection(("127.0.0.1", int(sys.argv[2]))).recv(1)


if __name__ == "__main__":
    print("ready", flush=True)
    globals()[sys.argv[1]]()
