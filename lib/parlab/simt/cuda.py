"""A stand-in for `numba.cuda` whose kernels run on the simulator."""

import inspect

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import random as random
from .compile.intrinsics import CALLS
from .compile.source import intrinsic
from .datatypes import Jitted, Order, Thing
from .device import DeviceArray, Stream
from .launch import Kernel
from .run.memory import POISON
from .run.shape import Extent

_IN_KERNELS = {*CALLS, *"threadIdx blockIdx blockDim gridDim laneid warpsize shared local const atomic".split()}


def __getattr__(name: str) -> Thing:
    if name in _IN_KERNELS:
        return intrinsic(name)
    raise AttributeError(f"the simulator has no cuda.{name}")


def jit(func_or_sig: object = None, device: bool = False, **options: object) -> Jitted:
    """Mark a kernel or a device function. Options that only tune the compiled code have no effect."""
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
        raise ValueError("the simulator does not support strides= here; use order=")
    data = np.empty(shape, dtype, order)
    data.ravel("K").view(np.uint8).fill(POISON)
    return DeviceArray(data)


def device_array_like(ary: np.ndarray | DeviceArray, stream: object = 0) -> DeviceArray:
    return device_array(ary.shape, ary.dtype, order="F" if np.isfortran(np.asarray(ary)) else "C")


def to_device(obj: ArrayLike, stream: object = 0, copy: bool = True, to: DeviceArray | None = None) -> DeviceArray:
    if to is not None:
        to.copy_to_device(obj)
        return to
    if isinstance(obj, DeviceArray):
        return obj
    return DeviceArray(np.array(obj)) if copy else device_array_like(np.asarray(obj))


def as_cuda_array(obj: object, sync: bool = True) -> DeviceArray:
    """Return a device array that shares the memory of `obj`. NumPy stands in for CuPy here."""
    if not isinstance(obj, np.ndarray | DeviceArray):
        raise TypeError(f"expected an array, not {type(obj).__name__}")
    return obj if isinstance(obj, DeviceArray) else DeviceArray(obj)


def is_cuda_array(obj: object) -> bool:
    return isinstance(obj, DeviceArray)


def pinned_array(shape: Extent, dtype: DTypeLike = np.float64, strides: None = None, order: Order = "C") -> np.ndarray:
    return device_array(shape, dtype, strides, order).copy_to_host()


def pinned_array_like(ary: np.ndarray | DeviceArray) -> np.ndarray:
    return device_array_like(ary).copy_to_host()


def stream() -> Stream:
    return Stream()


def default_stream() -> Stream:
    return Stream()


def synchronize() -> None:
    """Return at once: simulated work is never pending."""


def is_available() -> bool:
    """Return False: the simulator is not a GPU."""
    return False
