"""The programs on which the model's constants were chosen."""

import threading
import zlib

import numpy as np
from numba import njit, prange
from workers import on_pool, on_threads

NUMBERS = np.random.default_rng(0).random(400_000)
LIST = NUMBERS[:60_000].tolist()


@njit(nogil=True)
def spin(n):
    x = 0.0
    for _ in range(n):
        x = x * 0.999 + 1.0
    return x


@njit(parallel=True)
def roots(n, length, rounds):
    total = 0.0
    for _ in range(rounds):
        for i in prange(n):
            total += spin(length or i)
    return total


def equal_shares(workers):
    on_threads(spin, [80_000_000 // workers] * workers)


def short_shares(workers):
    on_threads(spin, [8_000_000 // workers] * workers)


def serial_third(workers):
    spin(16_000_000)
    on_threads(spin, [2_000_000] * 16)


def python_sorts(workers):
    on_pool(workers, sorted, [LIST] * 8)


def numpy_sorts(workers):
    on_pool(workers, np.sort, [NUMBERS] * 40)


def compresses(workers):
    on_pool(workers, zlib.compress, np.array_split(NUMBERS, 16))


def small_tasks(workers):
    on_pool(workers, spin, [40_000] * 800)


def barriers(workers):
    barrier = threading.Barrier(workers)
    on_threads(lambda _: [(spin(200_000 // workers), barrier.wait()) for _ in range(150)], range(workers))


def locked_fifth(workers):
    lock = threading.Lock()

    def work(_):
        for _ in range(200 // workers):
            spin(160_000)
            with lock:
                spin(40_000)

    on_threads(work, range(workers))


def numpy_calls(size, calls):
    def program(workers):
        on_threads(lambda part: [np.sqrt(part).size for _ in range(calls // workers)], [NUMBERS[:size]] * workers)

    program.__name__ = f"numpy_calls_of_{size}"
    return program


def triangle(workers):
    roots(10_000, 0, 1)


def short_loops(workers):
    roots(64, 200, 1500)


PROGRAMS = [
    *(equal_shares, short_shares, serial_third, python_sorts, numpy_sorts, compresses, small_tasks, barriers),
    *(locked_fifth, triangle, short_loops),
    *(numpy_calls(*case) for case in [(100, 80_000), (1000, 24_000), (4000, 10_000), (16_000, 4000), (64_000, 1000)]),
]
