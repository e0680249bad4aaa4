"""Microbenchmarks: each launch isolates one of the constants in parlab/gpu/model/card.py."""

import math

import numpy as np
from launches import Launches, floats
from numba import float32, float64, int64

from parlab.gpu import cuda, placeholder

LAUNCHES = Launches()
FULL_CARD = 132 * 8, 256  # 16 warps for each scheduler
TURNS, STEPS = 100, 32


@cuda.jit
def nothing(x):
    pass


LAUNCHES.add("launch", nothing, 1, 32, floats(1))
LAUNCHES.add("start 2^20 blocks", nothing, 2**20, 32, floats(1))
LAUNCHES.add("start 2^20 large blocks", nothing, 2**20, 1024, floats(1))


def repeating(step, fastmath=False):
    """Return a kernel whose threads each make a chain of `turns` times STEPS calls of `step`."""

    @cuda.jit(device=True, fastmath=fastmath)
    def eight(v, a):
        return step(step(step(step(step(step(step(step(v, a), a), a), a), a), a), a), a)

    @cuda.jit(fastmath=fastmath)
    def repeat(x, a, turns):
        i = cuda.grid(1)
        v = x[i]
        for _ in range(turns):
            v = eight(eight(eight(eight(v, a), a), a), a)
        x[i] = v

    return repeat


def arithmetic(name, step, a, fastmath=False):
    """Time a step on a full card, for its throughput, and in one warp, for its latency."""
    kernel = repeating(cuda.jit(device=True, fastmath=fastmath)(step), fastmath)
    values = np.arange(1000, 1256) if isinstance(a, np.integer) else np.linspace(0.1, 0.9, 256)
    x = placeholder(math.prod(FULL_CARD), a.dtype, values)
    LAUNCHES.add(f"{name} throughput", kernel, *FULL_CARD, x, a, TURNS)
    LAUNCHES.add(f"{name} latency", kernel, 1, 32, x, a, TURNS)


def then_multiply_add(function):
    def step(v, a):
        return function(v) * a + a

    return step


def multiply_add(v, a):
    return v * a + a


def divide(v, a):
    return a / v + a


def power(v, a):
    return v**a + a


def angle(v, a):
    return math.atan2(v, a) + a


def remainder(v, a):
    return v % a + a


def there_and_back(v, a):
    return float32(float64(v) * 0.3 + 0.3)


def to_integer_and_back(v, a):
    return float32(int64(v)) * a + a


def mix(v, a):
    return (v + a) ^ (v >> 3)


def integer_product(v, a):
    return v * v + a


def quotient(v, a):
    return v // a + 1000


def quotient_by_7(v, a):
    return v // 7 + a


def quotient_by_8(v, a):
    return v // 8 + a


def shuffle(v, a):
    return cuda.shfl_xor_sync(0xFFFFFFFF, v, 1) + a


def barrier(v, a):
    cuda.syncthreads()
    return v + a


for a, fast in (np.float32(0.3), False), (np.float64(0.3), False), (np.float32(0.3), True):
    kind = "fast" if fast else a.dtype.name
    for each in multiply_add, divide, power, angle, remainder:
        arithmetic(f"{kind} {each.__name__}", each, a, fast)
    for function in math.sqrt, math.exp, math.log1p, math.sin, math.tanh, math.erf:
        arithmetic(f"{kind} {function.__name__}", then_multiply_add(function), a, fast)
for each in there_and_back, to_integer_and_back, shuffle, barrier:
    arithmetic(each.__name__, each, np.float32(0.3))
for each in mix, integer_product, quotient, quotient_by_7, quotient_by_8:
    arithmetic(f"int64 {each.__name__}", each, np.int64(13))


@cuda.jit
def chase(following, position, steps):
    at = position[0]
    for _ in range(steps):
        at = following[at]
    position[0] = at


def cycle(n):
    return lambda: ((np.arange(n) + 1056) % n).astype(np.uint32)


for place, n in ("L1", 2**10), ("L2", 2**18), ("memory", 2**26):
    LAUNCHES.add(f"chase in {place}", chase, 1, 1, cycle(n), np.zeros(1, np.uint32), 8192)


@cuda.jit
def strided_loads(x, stride, mask):
    i, total = cuda.grid(1), float32(0)
    for k in range(8):
        total += x[((i + k * cuda.gridsize(1)) * stride) & mask]
    if total < 0:
        x[0] = total


@cuda.jit
def strided_stores(x, stride, mask):
    i = cuda.grid(1)
    for k in range(8):
        x[((i + k * cuda.gridsize(1)) * stride) & mask] = 1


@cuda.jit
def strided_atomics(x, stride, mask):
    i = cuda.grid(1)
    for k in range(8):
        cuda.atomic.add(x, ((i + k * cuda.gridsize(1)) * stride) & mask, 1)


def strided(kernel, power, stride, dtype=np.float32, accesses=2**24):
    name = f"{kernel.__name__[8:]} of {np.dtype(dtype)} {stride} apart in 2^{power}"
    LAUNCHES.cover(name, kernel, accesses // 8, 256, placeholder(2**power, dtype), stride, 2**power - 1)


SCATTERED = 2_654_435_761
for each in strided_loads, strided_stores, strided_atomics:
    for size in 13, 21, 29:
        for stride in 1, 2, 8, 16, 32, 33, SCATTERED:
            strided(each, size, stride, accesses=2**26 if stride < 3 else 2**24)
    for size in 15, 16, 17, 22, 23, 24, 25:
        strided(each, size, 1, accesses=2**26)
        strided(each, size, SCATTERED)
for dtype in np.int32, np.float32, np.float64:
    for size, stride in (0, 1), (3, 1), (5, 1), (8, 1), (8, 8), (8, 33), (10, 1), (10, 32), (10, 33), (20, 1), (20, 33):
        strided(strided_atomics, size, stride, dtype, 2**22)


def shared_atomics_of(dtype):
    @cuda.jit
    def shared_atomics(out, sharing, mask, turns):
        own, t = cuda.shared.array(256, dtype), cuda.threadIdx.x
        own[t] = 0
        cuda.syncthreads()
        slot, value = (t // sharing) & mask, out[t]
        for _ in range(turns):
            cuda.atomic.add(own, slot, value)
        cuda.syncthreads()
        if own[t] < 0:
            out[t] = own[t]

    return shared_atomics


for dtype in np.int32, np.float32, np.float64:
    each = shared_atomics_of(dtype)
    for lanes, slots in (1, 256), (2, 128), (4, 64), (8, 32), (32, 8), (1, 32), (1, 8), (1, 1):
        name = f"shared atomics of {np.dtype(dtype)}, runs of {lanes} on {slots} slots"
        LAUNCHES.add(name, each, *FULL_CARD, placeholder(256, dtype, 1), lanes, slots - 1, TURNS)
    LAUNCHES.add(f"shared atomics of {np.dtype(dtype)} latency", each, 1, 32, placeholder(256, dtype, 1), 1, 255, 1000)


@cuda.jit
def counted_loop(x, a, turns):
    v = x[cuda.grid(1)]
    for _ in range(turns):
        v = v * a + a
    x[cuda.grid(1)] = v


@cuda.jit
def while_loop(x, a, turns):
    v, turn = x[cuda.grid(1)], 0
    while turn < turns:
        v = v * a + a
        turn += 1
    x[cuda.grid(1)] = v


for each in counted_loop, while_loop:
    for name, shape in ("throughput", FULL_CARD), ("latency", (1, 32)):
        LAUNCHES.add(f"{each.__name__} {name}", each, *shape, floats(2**19), np.float32(0.3), TURNS * STEPS)
