"""Launches that draw random numbers, used in making the model."""

from launches import Launches, integers

from parlab.gpu import cuda, placeholder

LAUNCHES = Launches()
uniform = cuda.random.xoroshiro128p_uniform_float32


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
