"""More launches that played no part in making the model: early exits, tight occupancy, given data, random numbers."""

import math

import numpy as np
from launches import Launches, floats, integers
from numba import float32

from parlab.gpu import cuda, placeholder

LAUNCHES = Launches()
uniform, normal = cuda.random.xoroshiro128p_uniform_float32, cuda.random.xoroshiro128p_normal_float32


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
def final_price(states, days, out):
    i, price = cuda.grid(1), float32(100)
    for _ in range(days):
        price *= math.exp(float32(0.01) * normal(states, i))
    out[i] = price


@cuda.jit
def whole_path(states, out):
    i, position = cuda.grid(1), float32(0)
    for step in range(out.shape[0]):
        position += uniform(states, i) - float32(0.5)
        out[step, i] = position


@cuda.jit
def bootstrap(states, x, draws, out):
    i, total = cuda.grid(1), float32(0)
    for _ in range(draws):
        total += x[int(uniform(states, i) * (x.size - 1))]
    out[i] = total


@cuda.jit
def dropout(states, x):
    i = cuda.grid(1)
    if uniform(states, i) < 0.5:
        x[i] = 0


def real_states():
    return cuda.random.create_xoroshiro128p_states(2**17, seed=2).copy_to_host()


stand_in = placeholder(2**23, cuda.random.xoroshiro128p_dtype)
LAUNCHES.cover("final price/thread each", final_price, 2**17, 256, real_states, 250, floats(2**17))
LAUNCHES.cover("whole path/thread each", whole_path, 2**17, 256, real_states, floats(100, 2**17))
LAUNCHES.cover("bootstrap/thread each", bootstrap, 2**19, 128, stand_in, floats(10_000), 100, floats(2**19))
LAUNCHES.cover("dropout/thread each", dropout, 2**23, 256, stand_in, floats(2**23))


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
