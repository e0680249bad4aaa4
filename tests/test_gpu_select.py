import os
import subprocess
import sys

import pytest

from parlab import machine
from parlab.gpu import _select
from parlab.simt.cupy import cupy


@pytest.mark.parametrize(("driver", "reason"), [(None, "No NVIDIA driver"), ((11, 8), "Update it")])
def test_without_a_usable_driver(monkeypatch, driver, reason):
    monkeypatch.setattr(machine, "cuda_driver", lambda: driver)
    monkeypatch.setenv("PARLAB_DEVICE", "auto")
    choice = _select.select()
    assert not choice.on_gpu and choice.xp is cupy and reason in choice.description
    monkeypatch.setenv("PARLAB_DEVICE", "gpu")
    with pytest.raises(RuntimeError, match=f"PARLAB_DEVICE=gpu.*{reason}"):
        _select.select()


def test_a_card_that_fails_the_test_kernel_is_not_used(monkeypatch):
    monkeypatch.setenv("PARLAB_DEVICE", "auto")
    monkeypatch.setattr(machine, "cuda_driver", lambda: (13, 0))
    monkeypatch.setattr(_select, "find_spec", lambda name: True)
    monkeypatch.setattr(_select, "_launch_test_kernel", lambda: {}["row_stack"])
    assert "test kernel failed on the GPU (KeyError: 'row_stack')" in _select.select().description


def test_numbas_own_cuda_target_is_not_used():
    """Without `site`, Python reads no .pth file, and one of those is how numba-cuda takes the place of `numba.cuda`."""
    script = """
import importlib.util, sys, types
from parlab import machine
sys.modules |= {name: types.ModuleType(name) for name in ("cupy", "cupyx", "cupyx.profiler")}
machine.cuda_driver, importlib.util.find_spec = lambda: (13, 0), lambda name, package=None: True
from parlab import gpu
print(gpu.on_gpu, gpu.description)
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PARLAB_DEVICE": "auto"}
    printed = subprocess.check_output([sys.executable, "-S", "-c", script], env=environment, text=True)
    assert printed.startswith("False numba-cuda is installed, but Numba has not loaded it")


def test_an_unknown_setting_is_refused(monkeypatch):
    monkeypatch.setenv("PARLAB_DEVICE", "cuda")
    with pytest.raises(ValueError, match="auto, gpu or sim"):
        _select.select()
