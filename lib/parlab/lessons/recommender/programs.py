"""Whole queries: `ratings` is on the card already, `me` starts on the host, and the similarities end there."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numba import njit

from parlab._types import Extent, Kernel
from parlab.gpu import cuda, on_gpu, xp
from parlab.lessons.recommender.kernels import (
    THREADS,
    fused_kernel,
    sum_pieces,
    to_similarity,
    warp_per_user,
    write_squares,
)


@dataclass
class Card:
    """The host's dealings with the GPU, or the simulator, counted. Its arrays are float32."""

    events: list[tuple[str, int]] = field(default_factory=list)  # "send", "fetch" or "launch", and the bytes moved

    @property
    def launches(self) -> int:
        return sum(kind == "launch" for kind, _ in self.events)

    @property
    def transfers(self) -> int:
        return len(self.events) - self.launches

    @property
    def bytes_moved(self) -> int:
        return sum(size for _, size in self.events)

    def empty(self, *shape: Any) -> Any:
        """Allocate an array. Its shape may be given as `empty(3, 4)` or `empty((3, 4))`."""
        return self._allocate(tuple(np.ravel(shape).tolist()))

    def send(self, array: Any) -> Any:
        array = np.ascontiguousarray(array, np.float32)
        copy = self.empty(*array.shape)
        copy.copy_to_device(array)
        self.events.append(("send", array.nbytes))
        return copy

    def fetch(self, array: Any) -> np.ndarray:
        if not hasattr(array, "copy_to_host"):
            raise TypeError(f"fetch takes an array from card.empty or card.send, not a {type(array).__name__}")
        copy = array.copy_to_host()
        self.events.append(("fetch", copy.nbytes))
        return copy

    def launch(self, kernel: Kernel, blocks: Extent, threads: Extent, *arguments: Any) -> None:
        if any(isinstance(argument, np.ndarray) for argument in arguments):
            raise TypeError("a NumPy array lives on the host. A kernel needs one from card.empty or card.send")
        self._run(kernel, blocks, threads, arguments)
        self.events.append(("launch", 0))

    def _allocate(self, shape: tuple[int, ...]) -> Any:
        # CuPy's pool reuses memory, where Numba would ask the driver at every query.
        return cuda.as_cuda_array(xp.empty(shape, np.float32)) if on_gpu else cuda.device_array(shape, np.float32)

    def _run(self, kernel: Kernel, blocks: Extent, threads: Extent, arguments: tuple) -> None:
        kernel[blocks, threads](*arguments)


@njit(fastmath=True)
def on_one_core(ratings, me):
    out = np.empty(len(ratings), np.float32)
    for user in range(len(ratings)):
        total = np.float32(0)
        for film in range(len(me)):
            gap = ratings[user, film] - me[film]
            total += gap * gap
        out[user] = 1 / (1 + total)
    return out


def blocks_to_cover(count: int) -> int:
    return (count + THREADS - 1) // THREADS


def first_step(card: Card, ratings: Any, me: np.ndarray) -> Any:
    """Return the squared differences, on the card, with each row padded with zeros to whole blocks."""
    users, pieces = ratings.shape[0], blocks_to_cover(len(me))
    squares = card.empty(users, pieces * THREADS)
    card.launch(write_squares, (pieces, users), THREADS, ratings, card.send(me), squares)
    return squares


def last_step(card: Card, distances: Any) -> np.ndarray:
    """Turn a column of squared distances, on the card, into similarities on the host."""
    out = card.empty(distances.shape[0])
    card.launch(to_similarity, blocks_to_cover(len(out)), THREADS, distances, out)
    return card.fetch(out)


def three_steps(card: Card, ratings: Any, me: np.ndarray, middle: Callable[[Card, Any], Any]) -> np.ndarray:
    """Answer a query by program 1, 2 or 3, which differ only in their `middle` step."""
    return last_step(card, middle(card, first_step(card, ratings, me)))


def user_by_user(card: Card, squares: Any) -> Any:
    pieces = squares.shape[1] // THREADS
    sums, distances = card.empty(1, pieces), []
    for row in card.fetch(squares):
        card.launch(sum_pieces, (pieces, 1), THREADS, card.send([row]), sums)
        distances.append([card.fetch(sums).sum()])
    return card.send(distances)


def finish_on_host(card: Card, squares: Any) -> Any:
    users, pieces = squares.shape[0], squares.shape[1] // THREADS
    sums = card.empty(users, pieces)
    card.launch(sum_pieces, (pieces, users), THREADS, squares, sums)
    return card.send(card.fetch(sums).sum(axis=1, keepdims=True))


def finish_on_card(card: Card, squares: Any) -> Any:
    users, pieces = squares.shape[0], squares.shape[1] // THREADS
    sums, distances = card.empty(users, pieces), card.empty(users, 1)
    card.launch(sum_pieces, (pieces, users), THREADS, squares, sums)
    card.launch(sum_pieces, (1, users), THREADS, sums, distances)
    return distances


def fused_query(card: Card, ratings: Any, me: np.ndarray, *, kernel: Kernel | None = None) -> np.ndarray:
    """`kernel` takes the place of the library's fused kernel."""
    out = card.empty(ratings.shape[0])
    card.launch(fused_kernel() if kernel is None else kernel, len(out), THREADS, ratings, card.send(me), out)
    return card.fetch(out)


def sparse_query(card: Card, rows: tuple[Any, Any, Any], me: np.ndarray, kernel: Kernel = warp_per_user) -> np.ndarray:
    """`rows` holds the starts, films and stars of compressed sparse rows, on the card."""
    out = card.empty(rows[0].size - 1)
    threads = len(out) * (32 if kernel is warp_per_user else 1)
    card.launch(kernel, blocks_to_cover(threads), THREADS, *rows, card.send(me), np.square(me).sum(), out)
    return card.fetch(out)
