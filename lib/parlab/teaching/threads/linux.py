"""What Linux tells about a thread. Nothing here lets go of the GIL, so the probe can look without disturbing."""

import ctypes
import os
import platform
import struct
import sys
from functools import cache
from time import sleep

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}  # the system call's number


@cache
def _libc() -> ctypes.PyDLL:
    return ctypes.PyDLL(None)


def _read(native_id: int, name: bytes) -> bytes:
    text, file = ctypes.create_string_buffer(128), _libc().open(b"/proc/self/task/%d/%s" % (native_id, name), 0)
    _libc().read(file, text, len(text) - 1)
    _libc().close(file)
    return text.value


def sleeps() -> int:
    """Return how often the calling thread has gone to sleep, or 0 on another system."""
    if sys.platform != "linux":
        return 0
    import resource

    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


@cache
def counts_sleeps() -> bool:
    """Whether the rest of this module works. It does not in sandboxes that only imitate Linux."""
    before = sleeps()
    sleep(0.005)
    return sleeps() > before and os.path.exists("/proc/self/task")


def is_asleep(native_id: int) -> bool:
    return _read(native_id, b"stat").rpartition(b")")[2][1:2] in (b"S", b"D")


def seconds_queued(native_id: int) -> float:
    """Return how long a thread has waited for a core, in all. Some kernels keep no such count."""
    counts = _read(native_id, b"schedstat").split()
    return int(counts[1]) / 1e9 if counts else 0.0


def ask_for_short_slices() -> None:
    """Have the calling thread run soon after it wakes, and not once a busy thread's 3 ms are up. It is only a wish."""
    if number := _SCHED_SETATTR.get(platform.machine()):
        size, niceness, nanoseconds = 48, os.nice(0), 100_000
        _libc().syscall(number, 0, struct.pack("IIQiIQQQ", size, 0, 0, niceness, 0, nanoseconds, 0, 0), 0)


def sleep_holding_the_gil(seconds: float) -> None:
    _libc().usleep(int(1e6 * seconds))
