"""A stand-in for `numba.cuda.random`: Blackman and Vigna's xoroshiro128+, which gives the same numbers as on a card.

Each thread has a state of its own, 2**64 draws after that of the thread before it.
"""

import math
from functools import cache, partial

import numpy as np

from .datatypes import RNG_STATE
from .device import DeviceArray, check_size
from .launch import Kernel

xoroshiro128p_dtype = RNG_STATE
_device_function = partial(Kernel, signatures=[], options={"device": True})
_JUMP = 0xD86B048B86AA9922_BEAC0467EBA5FACB  # the steps whose states, xored together, are 2**64 steps ahead
_TWO_PI = 2 * math.pi


@_device_function
def _advance(s0, s1):
    s1 = s1 ^ s0
    return (s0 << 55 | s0 >> 9) ^ s1 ^ s1 << 14, s1 << 36 | s1 >> 28


@_device_function
def xoroshiro128p_next(states, index):
    k = np.int64(index)
    s0, s1 = states["s0"][k], states["s1"][k]
    states["s0"][k], states["s1"][k] = _advance(s0, s1)
    return s0 + s1


@_device_function
def xoroshiro128p_uniform_float64(states, index):
    return (xoroshiro128p_next(states, index) >> 11) * 2.0**-53


@_device_function
def xoroshiro128p_uniform_float32(states, index):
    return np.float32(xoroshiro128p_uniform_float64(states, index))


@_device_function
def xoroshiro128p_normal_float32(states, index):
    radius = math.sqrt(np.float32(-2) * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(np.float32(_TWO_PI) * xoroshiro128p_uniform_float32(states, index))


@_device_function
def xoroshiro128p_normal_float64(states, index):
    # Numba draws float32 numbers here too.
    radius = math.sqrt(-2.0 * math.log(xoroshiro128p_uniform_float32(states, index)))
    return radius * math.cos(_TWO_PI * xoroshiro128p_uniform_float32(states, index))


@cache
def _jump(doublings: int) -> np.ndarray:
    """Return the matrix of 2**doublings jumps. A step is linear in the state's bits, so it has a row for each bit."""
    if doublings:
        half = _jump(doublings - 1)
        return _multiply(half, half)
    states = np.kron(np.eye(2, dtype=np.uint64), 1 << np.arange(64, dtype=np.uint64)[:, None])
    total = np.zeros_like(states)
    for step in range(128):
        if _JUMP >> step & 1:
            total ^= states
        states = np.stack(_advance.py_func(*states.T), axis=1)
    return total


def _multiply(states: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    product = np.zeros_like(states)
    for bit, row in enumerate(matrix):
        product ^= (states[:, bit // 64, None] >> bit % 64 & 1) * row
    return product


def _splitmix64(seed: int) -> int:
    z = (seed + 0x9E3779B97F4A7C15) % 2**64
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
    return z ^ z >> 31


def init_xoroshiro128p_states(states: DeviceArray, seed: int, subsequence_start: int = 0, stream: object = 0) -> None:
    if subsequence_start < 0:
        raise ValueError(f"subsequence_start must not be negative, but is {subsequence_start}")
    words = np.full((1, 2), _splitmix64(int(seed)), np.uint64)
    for bit in range(int(subsequence_start).bit_length()):
        if subsequence_start >> bit & 1:
            words = _multiply(words, _jump(bit))
    for doublings in range((len(states) - 1).bit_length()):
        words = np.vstack([words, _multiply(words[: len(states) - len(words)], _jump(doublings))])
    states.copy_to_device(words[: len(states)].view(RNG_STATE).ravel())


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: object = 0) -> DeviceArray:
    check_size((n,), RNG_STATE)
    states = DeviceArray(np.empty(n, RNG_STATE))
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states
