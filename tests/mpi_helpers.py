"""What the tests of ranks share."""

import sys
import time
from contextlib import suppress

import cloudpickle
import psutil


def send_by_value(module):
    """Let a module's functions travel to ranks as a notebook's do. Otherwise every rank imports the whole module."""
    cloudpickle.register_pickle_by_value(sys.modules[module])


def alive(pids):
    running = []
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                running.append(pid)
    return running


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)
