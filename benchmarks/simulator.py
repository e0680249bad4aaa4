"""The warp simulator beside Numba's own, on a tree sum of 16 blocks of 256 threads.

It fails below 100 times as fast.
"""

import os

os.environ |= {"NUMBA_ENABLE_CUDASIM": "1", "PARLAB_DEVICE": "sim"}  # read when Numba and parlab.gpu are imported

from types import FunctionType

import numpy as np
from numba import cuda as numba_cuda
from numba import float32

import common
from parlab.simt import cuda, trace
from parlab.timing import measure

BLOCKS, THREADS, TARGET = 16, 256, 100


def tree_sum(x, out):
    s = cuda.shared.array(THREADS, float32)
    t = cuda.threadIdx.x
    s[t] = x[cuda.grid(1)]
    cuda.syncthreads()
    step = cuda.blockDim.x // 2
    while step > 0:
        if t < step:
            s[t] += s[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = s[0]


def main() -> None:
    common.parser(__doc__).parse_args()
    x = (np.arange(BLOCKS * THREADS) % 251).astype(np.float32)
    out = np.zeros(BLOCKS, np.float32)
    ours = cuda.jit(tree_sum)
    theirs = numba_cuda.jit(FunctionType(tree_sum.__code__, globals() | {"cuda": numba_cuda}))
    launches = {
        "Numba's simulator": lambda: theirs[BLOCKS, THREADS](x, out),
        "launch": lambda: ours[BLOCKS, THREADS](x, out),
        "compile and launch": lambda: cuda.jit(tree_sum)[BLOCKS, THREADS](x, out),
        "trace": lambda: trace(ours, BLOCKS, THREADS, x, out),
    }
    seconds = {}
    for name, launch in launches.items():
        out[:] = 0
        seconds[name] = measure(launch, repeats=3 if name == "Numba's simulator" else 15).median
        np.testing.assert_array_equal(out, x.reshape(BLOCKS, THREADS).sum(axis=1), name)
    speedups = {name: seconds["Numba's simulator"] / seconds[name] for name in seconds}
    common.report([{"run": name, "seconds": seconds[name], "speedup": speedups[name]} for name in seconds])
    if speedups["launch"] < TARGET:
        raise SystemExit(f"A launch is {speedups['launch']:.0f}x Numba's simulator; the target is {TARGET}x.")


if __name__ == "__main__":
    main()
