"""Programs that played no part in choosing the model's constants. One that comes to must move to `development`."""

import hashlib
import json
import lzma
import queue
import re
import threading
import time
from collections import Counter

import numpy as np
from numba import njit, prange
from scipy import ndimage, sparse
from workers import on_pool, on_threads

rng = np.random.default_rng(1)
WORDS = [f"w{number}" for number in rng.zipf(1.3, 60_000) % 5000]
TEXT = " ".join(WORDS)
RECORDS = json.dumps([{"id": i, "tags": WORDS[i : i + 4]} for i in range(8000)])
SIGNALS, IMAGES, MATRICES = rng.random((48, 64, 2048)), rng.random((24, 400, 400)), rng.random((48, 300, 300))
POINTS = rng.random((6000, 3))
GRAPH = sparse.random_array((4000, 4000), density=0.004, format="csr", rng=rng)


def escape_times(rows, width):
    total = 0
    for row in rows:
        for column in range(width):
            c, z, steps = complex(3 * column / width - 2, 2 * row / width - 1), 0j, 0
            while steps < 200 and z.real**2 + z.imag**2 < 4:
                z, steps = z * z + c, steps + 1
            total += steps
    return total


escape_freely, escape_with_gil = njit(nogil=True)(escape_times), njit(escape_times)


@njit(parallel=True)
def potentials(points):
    out = np.zeros(len(points))
    for i in prange(len(points)):
        for j in range(len(points)):
            out[i] += 1 / np.sqrt(1 + (points[i, 0] - points[j, 0]) ** 2 + (points[i, 1] - points[j, 1]) ** 2)
    return out.sum()


@njit(parallel=True)
def count_primes(limit):
    found = 0
    for n in prange(2, limit):
        divisor = 2
        while divisor * divisor <= n and n % divisor:
            divisor += 1
        found += divisor * divisor > n
    return found


@njit(nogil=True)
def relax(old, new, start, stop):
    for i in range(start, stop):
        new[i] = np.tanh((old[i - 1] + old[i + 1]) / 2) + 0.1


def word_counts(workers):
    on_pool(workers, lambda text: Counter(re.findall(r"\w+", text)), [TEXT] * 8)


def json_records(workers):
    on_pool(workers, json.loads, [RECORDS] * 16)


def key_stretching(workers):
    on_pool(workers, lambda salt: hashlib.pbkdf2_hmac("sha256", b"word", salt, 25_000), [b"salt"] * 20)


def parse_then_pack(workers):
    on_pool(workers, lambda text: (json.loads(RECORDS), lzma.compress(text, preset=1)), [TEXT.encode()] * 12)


def spectra(workers):
    on_pool(workers, lambda signals: np.abs(np.fft.rfft(signals)).max(), [*SIGNALS] * 4)


def blurs(workers):
    on_pool(workers, lambda image: ndimage.gaussian_filter(image, 6).max(), IMAGES)


def solves(workers):
    on_pool(workers, np.linalg.inv, MATRICES)


def sparse_powers(workers):
    def work(vector):
        for _ in range(1600 // workers):
            vector = GRAPH @ vector / 8

    on_threads(work, np.ones((workers, 4000)))


def own_generators(workers):
    on_pool(workers, lambda own: own.gamma(2, size=200_000).mean(), np.random.default_rng(0).spawn(32))


def one_generator(workers):
    on_pool(workers, lambda size: np.sort(rng.poisson(20, size))[0], [100_000] * 16)


def uneven_bands(workers):
    on_threads(lambda rows: escape_freely(rows, 900), np.array_split(np.arange(900), workers))


def without_nogil(workers):
    on_threads(lambda rows: escape_with_gil(rows, 600), np.array_split(np.arange(600), workers))


def pipeline(workers):
    tasks = queue.Queue[object](4)

    def work(number):
        if number:
            while (rows := tasks.get()) is not None:
                escape_freely(rows, 900)
        else:
            for rows in [*np.array_split(np.arange(900), 90), *[None] * workers]:
                sum(range(10_000))
                tasks.put(rows)

    on_threads(work, range(workers + 1))


def relaxation(workers):
    fields, barrier = np.ones((2, 240_002)), threading.Barrier(workers)

    def work(start):
        for step in range(50):
            relax(fields[step % 2], fields[1 - step % 2], start, start + 240_000 // workers)
            barrier.wait()

    on_threads(work, range(1, 240_001, 240_000 // workers))


def two_at_a_time(workers):
    slots = threading.Semaphore(2)

    def task(rows):
        with slots:
            time.sleep(0.002)
        escape_freely(rows, 700)

    on_pool(workers, task, [np.arange(start, 700, 40) for start in range(40)])


def many_threads(workers):
    on_threads(lambda rows: escape_freely(rows, 900), [np.arange(start, 900, 48) for start in range(48)])


def all_pairs(workers):
    potentials(POINTS)


def primes(workers):
    count_primes(900_000)


PROGRAMS = [
    *(word_counts, json_records, key_stretching, parse_then_pack, spectra, blurs, solves, sparse_powers),
    *(own_generators, one_generator, uneven_bands, without_nogil, pipeline, relaxation, two_at_a_time),
    *(many_threads, all_pairs, primes),
]
