"""The host's view of simulated device memory. Every call has finished when it returns."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from .datatypes import Order
from .errors import LaunchError


class Stream:
    def synchronize(self) -> None:
        """Return at once: simulated work is never pending."""

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator["Stream"]:
        yield self


class DeviceArray:
    """An array on the simulated device. Like Numba's, it has no arithmetic: copy it to the host first."""

    def __init__(self, data: np.ndarray, start: int | None = None) -> None:
        self._data = data
        self._start = data.ctypes.data if start is None else start  # the address that counts as aligned
        self.shape, self.strides, self.dtype = data.shape, data.strides, data.dtype
        self.size, self.ndim, self.nbytes = data.size, data.ndim, data.nbytes

    def copy_to_host(self, ary: np.ndarray | None = None, stream: object = 0) -> np.ndarray:
        if ary is None:
            return self._data.copy(order="K")
        _copy(self._data, ary)
        return ary

    def copy_to_device(self, ary: ArrayLike, stream: object = 0) -> None:
        _copy(np.asarray(ary), self._data)

    def reshape(self, *shape: Any, order: Order = "C") -> "DeviceArray":
        data = self._data.reshape(*shape, order=order)
        if data.size and not np.may_share_memory(data, self._data):
            raise LaunchError("this reshape needs a copy, which a device array cannot make")
        return DeviceArray(data, self._start)

    def ravel(self, order: Order = "C", stream: object = 0) -> "DeviceArray":
        return self.reshape(-1, order=order)

    def __getitem__(self, index: Any) -> Any:
        part = self._data[index]
        return DeviceArray(part, self._start) if isinstance(part, np.ndarray) else part

    def __setitem__(self, index: Any, value: ArrayLike) -> None:
        self._data[index] = value

    def __len__(self) -> int:
        return len(self._data)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self._data, dtype)

    def __repr__(self) -> str:
        return f"<simulated device array of {self.dtype}, shape {self.shape}>"


def _copy(source: np.ndarray, target: np.ndarray) -> None:
    if source.dtype != target.dtype:
        raise TypeError(f"incompatible dtype: {source.dtype} and {target.dtype}")
    if source.squeeze().shape != target.squeeze().shape:
        raise ValueError(f"incompatible shape: {source.shape} and {target.shape}")
    target[...] = source.reshape(target.shape)
