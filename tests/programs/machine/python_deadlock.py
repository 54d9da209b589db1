import threading


def take_twice(lock):
    lock.acquire()
    print("ready", flush=True)
    lock.acquire()


take_twice(threading.Lock())
