"""The time of a whole query that uses the learner's code: measured if there is a card, and otherwise modelled."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from parlab import gpu
from parlab._types import DeviceArray, Extent, Kernel
from parlab.gpu.placeholders import Placeholder, placeholder
from parlab.gpu.timing import MODELLED, seconds_on_card, time_launch
from parlab.lessons.recommender import programs
from parlab.lessons.recommender.experiments import RECOMMENDER
from parlab.lessons.recommender.programs import Card, MiddleStep
from parlab.recorded import Label


class QueryTime(NamedTuple):
    seconds: float
    label: Label


class _ModelledCard(Card):
    """Adds up the modelled times of its launches, and runs none of them."""

    kernel_seconds = 0.0
    label: Label = MODELLED

    def _run(self, kernel: Kernel, blocks: Extent, threads: Extent, arguments: tuple) -> None:
        launch = time_launch(kernel, blocks, threads, *arguments)
        self.kernel_seconds += launch.seconds
        self.label = launch.label


def request_seconds() -> float:
    """Return the fixed cost of a launch or a transfer. The recorded program 1 does little else than pay it."""
    (row,) = RECOMMENDER.recorded(test="query", data="real", name="program 1").rows
    return row["seconds"] / (3 * row["users"] + 6)


def time_three_steps(middle: MiddleStep, users: int, films: int) -> QueryTime:
    """Time program 3 with this middle step."""
    ratings, me = _on_card(placeholder((users, films))), np.ones(films, np.float32)
    return _time(lambda card: programs.three_steps(card, ratings, me, middle))


def time_fused(kernel: Kernel, users: int, films: int) -> QueryTime:
    """Time a dense query by a kernel that has a block for each user."""
    ratings, me = _on_card(placeholder((users, films))), np.ones(films, np.float32)
    return _time(lambda card: programs.fused_query(card, ratings, me, kernel=kernel))


def time_sparse(kernel: Kernel, sample: np.ndarray, users: int) -> QueryTime:
    """Time a sparse query by a kernel that has a thread for each user. The users repeat the rows of `sample`."""
    table = csr_array(sample)
    starts = np.cumsum([0, *np.resize(np.diff(table.indptr), users)])
    rated = max(int(starts[-1]), 1)
    rows = (
        _on_card(placeholder(len(starts), np.int64, starts)),
        _on_card(placeholder(rated, np.int32, table.indices)),
        _on_card(placeholder(rated, np.float32, table.data)),
    )
    return _time(lambda card: programs.sparse_query(card, rows, sample[0], kernel))


def _on_card(array: Placeholder) -> DeviceArray:
    return gpu.cuda.as_cuda_array(array.allocate(gpu.xp)) if gpu.on_gpu else array


def _time(query: Callable[[Card], object]) -> QueryTime:
    if gpu.on_gpu:
        return QueryTime(seconds_on_card(lambda: query(Card()), repeats=15), Label("measured", f"on {gpu.description}"))
    card = _ModelledCard()
    query(card)
    return QueryTime(card.kernel_seconds + len(card.events) * request_seconds(), card.label)
