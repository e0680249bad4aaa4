"""Lesson 08's timings on a card. Every result is checked before it is timed."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from parlab._types import DeviceArray
from parlab.gpu import cuda, to_host, xp
from parlab.gpu.timing import fitting, launcher, seconds_on_card
from parlab.lessons.recommender import kernels, programs
from parlab.lessons.recommender.programs import Card, SparseRows
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

RECOMMENDER = Experiment("recommender", gpu=True)
USERS, FILMS = 50_000, 20_000  # 4 GB
DENSITIES = (0.001, 0.004, 0.016, 0.06, 0.25, 0.5, 1.0)
BURST = 10  # launches timed back to back, so that the card never waits for Python
MIDDLE_STEPS = {
    "program 1": programs.user_by_user,
    "program 2": programs.finish_on_host,
    "program 3": programs.finish_on_card,
}


def large_ratings(density: float = 1.0, wider: int = 1) -> DeviceArray:
    """Return as large a synthetic matrix as fits. Making its sparse form can take five times its size."""
    users, films = USERS // wider, FILMS * wider
    return synthetic_ratings(fitting(users, 5 * 4 * films), films, density)


def synthetic_ratings(users: int, films: int, density: float) -> DeviceArray:
    """Return random half-star ratings, made on the card, with about `density` of the cells filled."""
    matrix, random = xp.empty((users, films), np.float32), xp.random.default_rng(0)
    for part in _parts(matrix):
        stars = xp.floor(10 * random.random(part.shape, dtype=np.float32)) / 2 + 0.5
        part[...] = stars * (random.random(part.shape, dtype=np.float32) < density)
    return matrix


def time_queries(matrix: DeviceArray, *, on_host: bool = True) -> list[Row]:
    """Time a whole query by each program. Without `on_host`, leave out those that copy the matrix to the host."""
    ratings, me = cuda.as_cuda_array(matrix), to_host(matrix[0])
    queries: dict[str, Callable[[], np.ndarray]] = {
        name: partial(programs.three_steps, Card(), ratings, me, step) for name, step in MIDDLE_STEPS.items()
    }
    queries["fused"] = partial(programs.fused_query, Card(), ratings, me)
    if not on_host:
        del queries["program 1"]
        return _time(queries, matrix, me)
    host = to_host(matrix)
    rows = _time({"one core": partial(programs.on_one_core, host, me), **queries}, matrix, me)
    return [*rows, {**rows[0], "name": "upload", "seconds": seconds_on_card(partial(Card().send, host), repeats=3)}]


def time_sparse(matrix: DeviceArray, *, on_host: bool = False) -> list[Row]:
    """Time a whole query by the fused kernel and both sparse ones; with `on_host`, by SciPy on one core too."""
    me, rows = to_host(matrix[0]), _compress(matrix)
    queries: dict[str, Callable[[], np.ndarray]] = {
        "fused": partial(programs.fused_query, Card(), cuda.as_cuda_array(matrix), me),
        "thread per user": partial(programs.sparse_query, Card(), rows, me, kernels.thread_per_user),
        "warp per user": partial(programs.sparse_query, Card(), rows, me, kernels.warp_per_user),
    }
    if on_host:
        table = csr_array(to_host(matrix))
        totals = table.power(2).sum(axis=1)
        queries["one core, sparse"] = lambda: 1 / (1 + totals + np.square(me).sum() - 2 * (table @ me))
    return [{**row, "density": len(rows[1]) / matrix.size} for row in _time(queries, matrix, me)]


def time_densities() -> list[Row]:
    """Time the dense and the sparse queries as a large matrix fills up."""
    return [row for density in DENSITIES for row in time_sparse(large_ratings(density))]


def time_fused(matrix: DeviceArray, shapes: Iterable[tuple[int, int]]) -> list[Row]:
    """Time the fused kernel alone, for each (loads, threads), against a copy that reads and writes the matrix."""
    ratings, me, spare = cuda.as_cuda_array(matrix), to_host(matrix[0]), xp.empty_like(matrix)
    copy = 2 * matrix.nbytes / seconds_on_card(partial(xp.copyto, spare, matrix), burst=BURST) / 1e9
    expected, rows = _reference(matrix, me), []
    for loads, threads in shapes:
        out = Card().send(np.zeros(len(matrix)))
        launch = launcher(kernels.fused_kernel(loads, threads), len(matrix), threads, ratings, Card().send(me), out)
        launch()
        np.testing.assert_allclose(to_host(out), expected, rtol=1e-4, err_msg=f"{loads} loads, {threads} threads")
        speed = matrix.nbytes / seconds_on_card(launch, burst=BURST) / 1e9
        row = {"users": len(matrix), "films": len(me), "loads": loads, "threads": threads}
        rows.append({**row, "gb_per_s": speed, "copy_gb_per_s": copy, "of_copy": speed / copy})
    return rows


def _time(queries: dict[str, Callable[[], np.ndarray]], matrix: DeviceArray, me: np.ndarray) -> list[Row]:
    expected, rows = _reference(matrix, me), []
    for name, query in queries.items():
        np.testing.assert_allclose(query(), expected, rtol=1e-4, err_msg=name)
        seconds = seconds_on_card(query, repeats=3 if name in ("one core", "program 1") else 15)
        rows.append({"name": name, "users": len(matrix), "films": len(me), "seconds": seconds})
    return rows


def _parts(matrix: DeviceArray) -> list[DeviceArray]:
    """Cut a matrix into runs of rows, to keep temporary arrays small."""
    step = max(1, 2**24 // matrix.shape[1])
    return [matrix[start : start + step] for start in range(0, len(matrix), step)]


def _reference(matrix: DeviceArray, me: np.ndarray) -> np.ndarray:
    mine = xp.asarray(me)
    return to_host(xp.concatenate([1 / (1 + xp.square(part - mine).sum(axis=1)) for part in _parts(matrix)]))


def _compress(matrix: DeviceArray) -> SparseRows:
    counts, films, stars = [xp.zeros(1, np.int64)], [], []
    for part in _parts(matrix):
        rated = part > 0
        counts.append(rated.sum(axis=1))
        films.append(xp.nonzero(rated)[1].astype(np.int32))
        stars.append(part[rated])
    wrap = cuda.as_cuda_array
    return wrap(xp.cumsum(xp.concatenate(counts))), wrap(xp.concatenate(films)), wrap(xp.concatenate(stars))
