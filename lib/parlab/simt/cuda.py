"""A stand-in for `numba.cuda` whose kernels run on the simulator."""

import inspect

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import random as random
from .compile.intrinsics import PATHS
from .compile.source import intrinsic
from .datatypes import Jitted, Order, Thing
from .device import DeviceArray, Stream, check_contiguous, check_size, finish_copy
from .device import pinned as _pinned
from .launch import Kernel
from .run.memory import POISON
from .run.shape import Extent

_IN_KERNELS = {path.split(".")[0] for path in PATHS}


def __getattr__(name: str) -> Thing:
    if name in _IN_KERNELS:
        return intrinsic(name)
    timing = "to time a kernel, use parlab.gpu.timing.time_launch on a GPU, and parlab.gpu.estimate without one"
    advice = timing if name.startswith(("event", "profil")) else "docs/simulator.md lists what is"
    raise AttributeError(f"cuda.{name} is not simulated: {advice}")


def jit(func_or_sig: object = None, device: bool = False, **options: object) -> Jitted:
    """Mark a kernel or a device function. Options that only tune the compiled code have no effect."""
    if options.get("boundscheck"):
        raise NotImplementedError("numba-cuda has no boundscheck: leave it out, as the simulator checks every index")
    options["device"] = device
    if inspect.isfunction(func_or_sig):
        return Kernel(func_or_sig, [], options)
    signatures = func_or_sig if isinstance(func_or_sig, list) else [] if func_or_sig is None else [func_or_sig]
    return lambda function: Kernel(function, signatures, options)


def device_array(
    shape: Extent, dtype: DTypeLike = np.float64, strides: None = None, order: Order = "C", stream: object = 0
) -> DeviceArray:
    """Return a new array. As on a GPU, it is not cleared."""
    if strides is not None:
        raise ValueError("strides= is not simulated: use order=")
    if not isinstance(shape, int) and not np.ndim(shape):
        raise TypeError(f"numba-cuda takes a Python int or a tuple as a shape, not {shape!r}: use int(...)")
    check_size((shape,) if isinstance(shape, int) else tuple(shape), dtype)
    data = np.empty(shape, dtype, order)
    data.ravel("K").view(np.uint8).fill(POISON)
    return DeviceArray(data)


def _order(ary: np.ndarray | DeviceArray) -> Order:
    return "F" if np.isfortran(ary._data if isinstance(ary, DeviceArray) else ary) else "C"


def device_array_like(ary: np.ndarray | DeviceArray, stream: object = 0) -> DeviceArray:
    return device_array(ary.shape, ary.dtype, order=_order(ary))


def to_device(obj: ArrayLike, stream: object = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    if to is not None:
        if copy:
            to.copy_to_device(obj)  # type: ignore[arg-type]
        return to
    if isinstance(obj, DeviceArray):
        return obj
    finish_copy()
    data = np.asarray(obj)
    check_contiguous(data, "the array")
    check_size(data.shape, data.dtype)
    return DeviceArray(np.array(data)) if copy else device_array_like(data)


def as_cuda_array(obj: object, sync: bool = True) -> DeviceArray:
    """Return a device array that shares the memory of `obj`. NumPy stands in for CuPy here."""
    if not isinstance(obj, np.ndarray | DeviceArray):
        raise TypeError(f"expected an array, not {type(obj).__name__}")
    return obj if isinstance(obj, DeviceArray) else DeviceArray(obj)


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceArray)


def pinned_array(shape: Extent, dtype: DTypeLike = np.float64, strides: None = None, order: Order = "C") -> np.ndarray:
    array = device_array(shape, dtype, strides, order)._data
    _pinned[id(array)] = array
    return array


def pinned_array_like(ary: np.ndarray | DeviceArray) -> np.ndarray:
    return pinned_array(ary.shape, ary.dtype, order=_order(ary))


def stream() -> Stream:
    return Stream()


def default_stream() -> Stream:
    return Stream()


def synchronize() -> None:
    finish_copy()


def is_available() -> bool:
    """Return False: the simulator is not a GPU."""
    return False
