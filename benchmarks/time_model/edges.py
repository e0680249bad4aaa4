"""More launches that played no part in making the model: early exits, tight occupancy, given data, random numbers."""

import math

import numpy as np
from launches import Launches, floats, integers
from numba import float32

from parlab.gpu import cuda, placeholder

LAUNCHES = Launches()
uniform = cuda.random.xoroshiro128p_uniform_float32


@cuda.jit
def first_above(steps, x, out):
    i = cuda.grid(1)
    for j in range(steps.size):
        if steps[j] > x[i]:
            out[i] = j
            break


for rise in 200, 5000:
    steps = np.minimum(np.arange(2**20, dtype=np.float32) / rise, 2)
    LAUNCHES.cover(
        f"first above within {rise}/thread each", first_above, 2**17, 256, steps, floats(2**17), integers(2**17)
    )


@cuda.jit(device=True)
def slot_of(table, key):
    for probe in range(table.size):
        slot = (key * 40_503 + probe) % table.size
        if table[slot] == key or table[slot] < 0:
            return slot
    return -1


@cuda.jit
def look_up(table, keys, out):
    i = cuda.grid(1)
    out[i] = slot_of(table, keys[i])


slots = np.where(np.random.default_rng(1).random(100_003) < 0.7, 2**30, -1).astype(np.int32)
LAUNCHES.cover("probing/thread each", look_up, 2**22, 128, slots, integers(2**22, below=10**6), integers(2**22))


@cuda.jit
def rows_differ(a, b, out):
    column = cuda.grid(1)
    for k in range(a.shape[0]):
        if abs(a[k, column] - b[k]) > 0.9:
            out[column] = k
            return


LAUNCHES.cover("first mismatch/columns", rows_differ, 2**18, 256, floats(512, 2**18), floats(512), integers(2**18))


def smoothing_with(shared_floats):
    @cuda.jit
    def smooth(x, out):
        stage, t = cuda.shared.array(shared_floats, float32), cuda.threadIdx.x
        stage[t] = x[cuda.grid(1)]
        cuda.syncthreads()
        out[cuda.grid(1)] = stage[t] + stage[(t + 1) % 64]

    return smooth


for size in 11_392, 11_400:  # five blocks fit on a multiprocessor, and then four
    LAUNCHES.cover(f"smooth/{size} shared floats", smoothing_with(size), 2**23, 64, floats(2**23), floats(2**23))


def moments_up_to(order):
    @cuda.jit
    def moments(x, out):
        totals, i = cuda.local.array(order, float32), cuda.grid(1)
        for k in range(order):
            totals[k] = 0
        for j in range(x.shape[0]):
            value, power = x[j, i], float32(1)
            for k in range(order):
                power *= value
                totals[k] += power
        for k in range(order):
            out[k, i] = totals[k]

    return moments


for order, threads in (24, 256), (64, 96), (120, 256):
    arrays = floats(128, 3 * 2**17), floats(order, 3 * 2**17)
    LAUNCHES.cover(f"{order} moments/{threads} threads", moments_up_to(order), 3 * 2**17, threads, *arrays)


@cuda.jit
def tally(keys, bins):
    cuda.atomic.add(bins, keys[cuda.grid(1)], 1)


rng = np.random.default_rng(2)
KEYS = {"even": rng.integers(5000, size=65_521), "zipf": rng.zipf(1.5, 65_521) % 5000}
for name, keys in KEYS.items():
    LAUNCHES.cover(f"tally/{name}", tally, 2**23, 256, placeholder(2**23, np.int32, keys), integers(5000))


@cuda.jit
def darts(states, throws, hits):
    i, inside = cuda.grid(1), 0
    for _ in range(throws):
        x, y = uniform(states, i), uniform(states, i)
        inside += x * x + y * y < 1
    hits[i] = inside


@cuda.jit
def waiting_time(states, out):
    i, waited = cuda.grid(1), 0
    while uniform(states, i) > 0.05:
        waited += 1
    out[i] = waited


def real_states():
    return cuda.random.create_xoroshiro128p_states(2**16, seed=1).copy_to_host()


stand_in = placeholder(2**22, cuda.random.xoroshiro128p_dtype)
LAUNCHES.cover("darts/few threads", darts, 2**16, 128, real_states, 512, integers(2**16))
LAUNCHES.cover("darts/many threads", darts, 2**22, 128, stand_in, 8, integers(2**22))
LAUNCHES.cover("waiting time/thread each", waiting_time, 2**22, 256, stand_in, integers(2**22))


@cuda.jit
def haversine(latitudes, longitudes, out):
    i = cuda.grid(1)
    a = math.sin(latitudes[i] / 2) ** 2 + math.cos(latitudes[i]) * math.sin(longitudes[i] / 2) ** 2
    out[i] = 12_742 * math.asin(math.sqrt(min(a, 1)))


@cuda.jit
def running_maximum(prices, out):
    column, best = cuda.grid(1), float32(0)
    for day in range(prices.shape[0]):
        best = max(best, prices[day, column])
        out[day, column] = best - prices[day, column]


LAUNCHES.cover("haversine/thread each", haversine, 2**23, 256, *[floats(2**23)] * 3)
LAUNCHES.cover("drawdown/columns", running_maximum, 2**17, 128, *[floats(250, 2**17)] * 2)
