"""Checks and hints for lesson 08, A recommender."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from parlab.lessons.recommender.kernels import THREADS
from parlab.lessons.recommender.programs import Card, blocks_to_cover
from parlab.lessons.recommender.quality import unit_length
from parlab.simt import cuda, trace
from parlab.simt.errors import SimulatorError
from parlab.teaching.cases import Case, compare, expect
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.kernels import run_kernel, within_budget


def _cases(shapes: list[tuple[int, int]], density: float = 0.5) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield ratings and `me`: first a case to work by hand, then random ones with one user who rated nothing."""
    yield np.array([[5, 3, 0], [4, 0, 2]], np.float32), np.array([5, 1, 0], np.float32)
    random = np.random.default_rng(8)
    for users, films in shapes:
        stars = random.integers(1, 11, (users + 1, films)) / 2 * (random.random((users + 1, films)) < density)
        stars[:, -1] = random.integers(1, 11, users + 1) / 2  # so that a loop that stops early shows
        if users > 2:
            stars[1] = 0
        yield stars[:-1].astype(np.float32), stars[-1].astype(np.float32)


def _similarities(ratings: np.ndarray, me: np.ndarray) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the right answer, and what each common mistake gives."""
    squares = np.square(ratings - me)
    total = squares.sum(axis=1)
    return 1 / (1 + total), {
        "these are the squared distances. Turn each into 1 / (1 + d²).": total,
        "a square root. The formula uses d², the plain sum of the squares.": 1 / (1 + np.sqrt(total)),
        "the differences are not squared.": 1 / (1 + np.abs(ratings - me).sum(axis=1)),
        "only the films that this user rated are counted.": 1 / (1 + (squares * (ratings > 0)).sum(axis=1)),
    }


def _verify(case: Case, expected: np.ndarray, mistakes: dict[str, Any], otherwise: str, after: Case) -> None:
    compare(after["out"], expected, case, what="`out`", mistakes=mistakes, otherwise=otherwise, rtol=1e-5)
    for name in case:
        compare(after[name], case[name], case, what=f"`{name}`", otherwise="the kernel writes to its input.", rtol=0)


@exercise(
    "similarities_to",
    hints=[
        "`ratings - me` subtracts `me` from every row.",
        "Square the differences and add up each row, with `axis=1`. That is d² for every user.",
    ],
)
def _similarities_to(answer: Callable[..., Any]) -> str:
    cases = list(_cases([(1, 1), (4, 4), (7, 3), (33, 100)]))
    for ratings, me in cases:
        expected, mistakes = _similarities(ratings, me)
        expect(answer, {"ratings": ratings, "me": me}, expected, mistakes=mistakes, rtol=1e-5)
    return f"{len(cases)} cases"


class _TracedCard(Card):
    """A simulated card on any machine, since a wrong launch shape could end a real card's session."""

    def empty(self, *shape: int) -> Any:
        return cuda.device_array(shape, np.float32)

    def _run(self, kernel: Any, blocks: Any, threads: Any, arguments: tuple) -> None:
        launch = f"the launch with blocks={blocks} and threads={threads}"
        advice = "Likely cause: the grid is (pieces, rows), and the sums need the shape (rows, pieces)."
        try:
            hazards = trace(kernel, blocks, threads, *arguments).hazards
        except SimulatorError as error:
            raise Wrong(f"{launch} failed: {error}\n  {advice}") from error
        if hazards:
            raise Wrong(f"{launch} has a bug: {hazards[0]}\n  {advice}")


@exercise(
    "stay_on_card",
    hints=[
        "After program 2's launch, `sums` is itself a matrix whose rows need adding up. Which kernel does that?",
        "Launch `sum_pieces` again, on `sums`, with a grid of `(1, users)`, into a new `card.empty(users, 1)`.",
    ],
)
def _stay_on_card(answer: Callable[..., Any]) -> str:
    random, shapes = np.random.default_rng(8), [(2, 3), (1, 1), (5, 2), (3, 35)]
    for users, pieces in shapes:
        squares = random.integers(0, 26, (users, pieces * THREADS)).astype(np.float32)
        card = _TracedCard()
        result = answer(card, cuda.to_device(squares))
        if not hasattr(result, "copy_to_host"):
            raise Wrong(f"it should return an array on the card, from `card.empty`, not a {type(result).__name__}.")
        compare(
            result.copy_to_host(),
            squares.sum(axis=1, keepdims=True),
            {"squares": f"{users} rows of {pieces} pieces"},
            otherwise="a launch that covers only some of the rows, or returning an array that no launch filled.",
        )
        within_budget("its transfers", card.transfers, 0, "`card.fetch` or `card.send`. Let a kernel finish the sums.")
        within_budget("its launches", card.launches, 2, "a launch for each user. One grid can cover them all.")
        if not card.launches:
            raise Wrong("the result is right, but no launch was counted. Add up the rows through `card.launch`.")
    return f"{len(shapes)} shapes, with no transfer"


@exercise(
    "fused_similarity",
    hints=[
        "The user is `cuda.blockIdx.x`. Thread t takes the films t, t + THREADS, t + 2 * THREADS and so on.",
        "Start from `total = float32(0)`, and loop over `range(cuda.threadIdx.x, len(me), THREADS)`.",
        "After the loop, every thread calls `total = sum_over_block(total)`. Then thread 0 alone writes `out[user]`.",
    ],
)
def _fused_similarity(answer: Any) -> str:
    cases = list(_cases([(1, 1), (3, 33), (5, 257), (4, 1024), (3, 2501)]))
    for ratings, me in cases:
        (users, films), case = ratings.shape, {"ratings": ratings, "me": me}
        expected, mistakes = _similarities(ratings, me)
        for count, cause in (
            (1, "only thread 0's own total is used. `sum_over_block` returns the block's."),
            (THREADS, f"only the first {THREADS} films are counted. Each thread needs a loop."),
        ):
            mistakes[cause] = _similarities(ratings[:, :count], me[:count])[0]
        verify = partial(_verify, case, expected, mistakes, "a film that is skipped, or counted by several threads.")
        cost = run_kernel(answer, users, THREADS, {**case, "out": np.full(users, -1, np.float32)}, verify)
        writes = cost.global_stores + cost.global_atomics
        within_budget("its global writes", writes, users, "a running total in `out`, or several threads writing it.")
        if films >= THREADS:
            cause = "neighbouring threads read films that lie far apart, or one thread reads them all."
            within_budget("the sectors it loads", cost.global_load_sectors, users * films // 3, cause)
    return f"{len(cases)} cases, within budget"


@exercise(
    "sparse_similarity",
    hints=[
        "This user's ratings are at the positions `range(starts[user], starts[user + 1])` of `films` and `stars`.",
        "Start from `my_total`. At position i, r is `stars[i]` and m is `me[films[i]]`: add r * (r - 2 * m).",
    ],
)
def _sparse_similarity(answer: Any) -> str:
    cases = list(_cases([(1, 1), (33, 400), (2 * THREADS + 5, 300)], density=0.03))
    for ratings, me in cases:
        rows, users, my_total = csr_array(ratings), len(ratings), np.square(me).sum()
        case = {"starts": rows.indptr, "films": rows.indices, "stars": rows.data, "me": me, "my_total": my_total}
        expected, mistakes = _similarities(ratings, me)
        mistakes["whole squared differences are added to `my_total`, which holds each m² already."] = 1 / (
            1 + my_total + (np.square(ratings - me) * (ratings > 0)).sum(axis=1)
        )
        verify = partial(
            _verify, case, expected, mistakes, "not starting from `my_total`, or `me[i]` for `me[films[i]]`."
        )
        out = np.full(users, -1, np.float32)
        cost = run_kernel(answer, blocks_to_cover(users), THREADS, {**case, "out": out}, verify)
        cause = "a loop over all the films. `my_total` already holds the sum of `me` squared."
        within_budget("its global loads", cost.global_loads, 8 * (rows.nnz + users), cause)
    return f"{len(cases)} cases, within budget"


@exercise(
    "scale_rows",
    hints=[
        "A row's length is the square root of the sum of its squares. Keep the lengths as a column: `keepdims=True`.",
        "`np.where(lengths > 0, lengths, 1)` is safe to divide by.",
    ],
)
def _scale_rows(answer: Callable[..., Any]) -> str:
    cases = [np.array([[3, 4, 0], [0, 0, 0.5]], np.float32), *(ratings for ratings, _ in _cases([(4, 4), (9, 50)]))]
    for ratings in cases:
        with np.errstate(invalid="ignore", divide="ignore"):
            mistakes = {
                "dividing by the sum of the stars, not the length.": ratings / ratings.sum(axis=1, keepdims=True),
                "the square root is missing.": ratings / np.square(ratings).sum(axis=1, keepdims=True),
                "one length for the whole matrix. Each row has its own.": ratings / np.linalg.norm(ratings),
            }
            otherwise = "" if ratings.any(axis=1).all() else "0 / 0 for a user who has rated nothing."
            expect(
                answer, {"ratings": ratings}, unit_length(ratings), mistakes=mistakes, otherwise=otherwise, rtol=1e-5
            )
    return f"{len(cases)} cases"
