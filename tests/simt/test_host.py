"""Launching, and the host's calls."""

import subprocess
import sys

import numpy as np
import pytest

from parlab.simt import CompileError, LaunchError, SimulatorError, cuda, trace


@cuda.jit
def add(x, amount):
    i = cuda.grid(1)
    if i < x.size:
        x[i] += amount


def test_device_arrays_are_copies():
    host, stream = np.arange(5), cuda.stream()
    device = cuda.to_device(host, stream=stream)
    assert add[1, 32, stream](device[1:], 10) is None
    stream.synchronize()
    assert (host.tolist(), device.copy_to_host().tolist()) == ([0, 1, 2, 3, 4], [0, 11, 12, 13, 14])
    device.copy_to_device(host)
    assert device.copy_to_host(cuda.pinned_array(5, host.dtype)).tolist() == host.tolist()
    with pytest.raises(TypeError, match="dtype"):
        device.copy_to_device(np.zeros(5))


def test_fresh_memory_is_not_zero():
    assert np.isnan(cuda.device_array_like(np.zeros((2, 3))).copy_to_host()).all()


def test_views_empty_arrays_and_many_batches():
    x = np.zeros(200_000, np.int32)
    add[391, 256](cuda.as_cuda_array(x[::-2]), 1)
    add[1, 1](x[:0], 1)
    assert x[1::2].all() and not x[::2].any()


def test_arrays_on_a_real_device_are_copied_in_and_out():
    class Remote:
        data = np.zeros(3)

        def copy_to_host(self):
            return self.data.copy()

        def copy_to_device(self, data):
            self.data = data

    remote = Remote()
    trace(add, 1, 32, remote, 2)
    assert remote.data.tolist() == [2, 2, 2]


def test_a_signature_converts_scalars_and_checks_arrays():
    typed, x = cuda.jit("void(float64[:], int32)")(add.py_func), np.zeros(1)
    typed[1, 1](x, 2.75)
    assert x[0] == 2
    with pytest.raises(CompileError, match="no signature of add"):
        typed[1, 1](np.zeros(1, np.float32), 1)


@pytest.mark.parametrize(
    "configuration",
    [(0, 32), (1, 1025), (1, (32, 33)), (1, (1, 1, 65)), ((1, 65536), 1), (1.0, 32), (1, ()), 1, (1, 1, 0, 49153)],
)
def test_launch_shapes_that_a_gpu_refuses(configuration):
    with pytest.raises(LaunchError):
        add[configuration](np.zeros(1), 1)


@pytest.mark.parametrize(
    "args, cause",
    [
        (([1.0], 1), "x is a list"),
        ((np.zeros(1),), "given 1 arguments"),
        ((np.zeros(1, complex), 1), "complex128"),
        ((np.broadcast_to(0.0, 1), 1), "read-only"),
    ],
)
def test_bad_arguments(args, cause):
    with pytest.raises(LaunchError, match=cause):
        add[1, 1](*args)


def test_misuse_is_explained(kernel):
    with pytest.raises(LaunchError, match=r"add\[blocks, threads\]"):
        add(np.zeros(1), 1)
    with pytest.raises(SimulatorError, match="inside a @cuda.jit"):
        cuda.grid(1)
    with pytest.raises(CompileError, match="cannot return a value"):
        kernel("return 1")[1, 1](0, 0)
    with pytest.raises(CompileError, match="cannot read the source"):
        cuda.jit(eval("lambda: None"))[1, 1]()


def test_importing_the_simulator_loads_no_numba():
    script = "import sys, parlab.simt; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
