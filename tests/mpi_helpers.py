"""Wait for processes to end."""

import time

import psutil


def alive(pids):
    running = []
    for pid in pids:
        try:
            running += [pid] * (psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
        except psutil.NoSuchProcess:
            pass
    return running


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
