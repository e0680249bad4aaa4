"""Decide between the GPU and the simulator. This is the one place that imports numba-cuda and CuPy."""

import os
import sys
import warnings
from importlib.util import find_spec
from typing import Any, NamedTuple

import numpy as np

from parlab import machine


class Choice(NamedTuple):
    cuda: Any
    xp: Any
    cupyx: Any
    on_gpu: bool
    description: str  # the card's name, or why the simulator is used and how to get a GPU


class NoGpu(RuntimeError):
    """Why there is no usable GPU, and how to get one."""


def select() -> Choice:
    wanted = os.environ.get("PARLAB_DEVICE") or "auto"
    if wanted not in ("auto", "gpu", "sim"):
        raise ValueError(f"PARLAB_DEVICE must be auto, gpu or sim, not {wanted!r}")
    reason = "PARLAB_DEVICE=sim asks for the simulator; unset it to look for a GPU."
    if wanted != "sim":
        try:
            return _real_gpu()
        except NoGpu as error:
            if wanted == "gpu":
                raise NoGpu(f"PARLAB_DEVICE=gpu, but no GPU is usable. {error}") from None
            reason = str(error)
    from parlab.gpu.model.calls.schedule import Stopwatch
    from parlab.simt import calls, cuda
    from parlab.simt.cupy import cupy, cupyx

    calls.listeners.append(Stopwatch(cupy).hear)
    return Choice(cuda, cupy, cupyx, False, reason)


def _real_gpu() -> Choice:
    driver = machine.cuda_driver()
    if driver is None and "google.colab" in sys.modules:
        raise NoGpu("This Colab session has no GPU. Choose one under Runtime ▸ Change runtime type.")
    if driver is None:
        raise NoGpu("No NVIDIA driver was found. If there is an NVIDIA card, install its driver and run `make setup`.")
    if driver[0] < 12:
        raise NoGpu(f"The NVIDIA driver supports CUDA {driver[0]}.{driver[1]}. Update it to one for CUDA 12 or 13.")
    if find_spec("numba_cuda") is None or find_spec("cupy") is None:
        if sys.version_info >= (3, 15):
            raise NoGpu("There is an NVIDIA driver, but numba-cuda needs Python 3.14 or older.")
        extra = f"cuda{min(driver[0], 13)}"
        raise NoGpu(
            "There is an NVIDIA driver, but CuPy or numba-cuda is not installed. Run `make setup`, "
            f'or `pip install -c locks/{extra}.txt -e ".[{extra}]"` in the course\'s folder.'
        )
    if os.environ.get("NUMBA_ENABLE_CUDASIM", "0") != "0":
        raise NoGpu("NUMBA_ENABLE_CUDASIM replaces the GPU with Numba's own simulator. Unset it.")
    try:
        return _launch_test_kernel()
    except NoGpu:
        raise
    except Exception as error:  # a broken CUDA stack can fail in any way, and every way means "not usable"
        cause = f"{type(error).__name__}: {str(error).strip()}".splitlines()[0]
        advice = "Check `nvidia-smi` and CUDA_VISIBLE_DEVICES, then run `make setup` again."
        if np.lib.NumpyVersion(np.__version__) >= "2.5.0":
            advice = 'numba-cuda needs an older NumPy: `pip install "numpy<2.5"`.'
        raise NoGpu(f"A test kernel failed on the GPU ({cause}). {advice}") from error


def _launch_test_kernel() -> Choice:
    import cupy
    import cupyx.profiler
    import numba.cuda.random  # noqa: F401 (so that cuda.random exists, as it does on the simulator)
    from numba import cuda

    # Numba's own old CUDA target runs the test kernel, but fails on right answers and on the library's kernels.
    if cuda.implementation != "NVIDIA":
        raise NoGpu(
            "numba-cuda is installed, but Numba has not loaded it. Install it in this Python's own environment, "
            "not in a folder on PYTHONPATH, and restart Python."
        )

    # Lessons launch tiny grids on purpose, and the warnings about that would bury their output.
    warnings.filterwarnings("ignore", message=".*(Grid size .* will likely result|Host array used in CUDA kernel)")

    @cuda.jit
    def count_up(out):
        out[cuda.threadIdx.x] = cuda.threadIdx.x

    out = cupy.zeros(32, np.int32)
    count_up[1, 32](out)
    if not np.array_equal(out.get(), np.arange(32)):
        raise RuntimeError("it ran but wrote the wrong values")
    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return Choice(cuda, cupy, cupyx, True, name)
