"""Checks and hints for lesson 08, A recommender."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from parlab._types import Answer, DeviceArray, Extent, Kernel
from parlab.lessons.recommender.experiments import FILMS
from parlab.lessons.recommender.kernels import THREADS, fused_kernel, thread_per_user, warp_per_user
from parlab.lessons.recommender.programs import Card, finish_on_card, on_one_core
from parlab.lessons.recommender.quality import all_similarities, by_numpy, unit_length
from parlab.simt import ceil_div, cuda, trace
from parlab.simt.errors import SimulatorError
from parlab.teaching.cases import Mistakes, attempt, compare, expect
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.checking.work_shares import one_each
from parlab.teaching.kernels import Budget, Trial, pictured, try_kernel, within_budget

_UNWRITTEN = np.float32(-1)  # what `out` holds before a launch
_ADDED_TO_OUT = "the similarity is added to `out`, which does not start at zero."


def _cases(shapes: list[tuple[int, int]], density: float = 0.5) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield ratings and `me`: first a case to work by hand, then random ones with one user who rated nothing."""
    yield np.array([[5, 3, 0], [4, 0, 3]], np.float32), np.array([5, 1, 0], np.float32)
    random = np.random.default_rng(8)
    for users, films in shapes:
        stars = random.integers(1, 11, (users + 1, films)) / 2 * (random.random((users + 1, films)) < density)
        stars[:, -1] = random.integers(1, 11, users + 1) / 2  # so that a loop that stops early shows
        if users > 2:
            stars[1] = 0
        yield stars[:-1].astype(np.float32), stars[-1].astype(np.float32)


def _mistakes(ratings: np.ndarray, me: np.ndarray, wrong_distances: Mistakes) -> Mistakes:
    """Return what each mistake gives: the common ones, and those that make an exercise's own wrong d²."""
    squares = np.square(ratings - me)
    total = squares.sum(axis=1)
    distances = {
        "a square root. The formula uses d², the plain sum of the squares.": np.sqrt(total),
        "the sum of the squares is d² already, and is squared again.": total**2,
        "the differences are not squared.": np.abs(ratings - me).sum(axis=1),
        "the sum is squared. Square each difference first, then add.": (ratings - me).sum(axis=1) ** 2,
        "r² - m² is not (r - m)². Subtract first, then square.": (ratings**2 - me**2).sum(axis=1),
        "only the films that this user rated are counted.": (squares * (ratings > 0)).sum(axis=1),
        **wrong_distances,
    }
    with np.errstate(divide="ignore"):
        return {
            "these are the squared distances. Turn each into 1 / (1 + d²).": total,
            "`1 / 1 + x` is 1 + x. The denominator needs brackets.": 1 + total,
            **{cause: 1 / (1 + distance) for cause, distance in distances.items()},
        }


@exercise(
    "similarities_to",
    hints=[
        "`ratings - me` subtracts `me` from every row.",
        "Square the differences and add up each row, with `axis=1`. That is d² for every user.",
    ],
    library=[on_one_core, by_numpy, all_similarities],
)
def _similarities_to(answer: Answer) -> str:
    cases = list(_cases([(1, 1), (4, 4), (7, 3), (33, 100)]))
    for ratings, me in cases:
        squares = np.square(ratings - me)
        distances = {
            "everything is added into one number. `axis=1` gives a sum for each user.": squares.sum(),
            "that is a sum for each film. Add along the rows, with `.sum(axis=1)`.": squares.sum(axis=0),
            "the squares are never added up. Use `.sum(axis=1)`.": squares,
        }
        mistakes = _mistakes(ratings, me, distances)
        case = {"ratings": ratings, "me": me}
        expect(answer, case, by_numpy(ratings, me), mistakes=mistakes, rtol=1e-5)
    if not isinstance(result := attempt(answer, case)[0], np.ndarray):
        raise Wrong(f"the numbers are right, but it returns a {type(result).__name__}. Return a NumPy array.")
    return f"{len(cases)} cases"


class _TracedCard(Card):
    """A simulated card on any machine, since a wrong launch shape could end a real card's session."""

    def __init__(self) -> None:
        super().__init__()
        self.launched: list[Callable[[], object]] = []

    def run_again(self) -> None:
        """Make the counted launches again. Work done behind the card's back is not repeated."""
        for launch in self.launched:
            launch()

    def _allocate(self, shape: tuple[int, ...]) -> DeviceArray:
        return cuda.device_array(shape, np.float32)

    def _run(self, kernel: Kernel, blocks: Extent, threads: Extent, arguments: tuple) -> None:
        if hasattr(threads, "copy_to_host"):
            raise Wrong("a launch is `card.launch(kernel, blocks, threads, ...)`, and then the kernel's arrays.")
        launch = f"the launch with blocks={blocks} and threads={threads}"
        if np.prod(threads) % 32:
            raise Wrong(f"{launch} cannot work: `sum_over_block` needs whole warps. Keep `THREADS` threads in a block.")
        advice = (
            "Likely cause: a grid of (pieces, rows) blocks needs sums of the shape (rows, pieces), even for 1 piece."
        )
        try:
            hazards = trace(kernel, blocks, threads, *arguments).hazards
        except SimulatorError as error:
            raise Wrong(f"{launch} failed: {error}\n  {advice}") from error
        if hazards:
            raise Wrong(f"{launch} has a bug: {hazards[0]}\n  {advice}")
        self.launched.append(partial(trace, kernel, blocks, threads, *arguments))


@exercise(
    "stay_on_card",
    hints=[
        "After program 2's launch, `sums` is itself a matrix whose rows need adding up. Which kernel does that?",
        "Launch `sum_pieces` again, on `sums`, with a grid of `(1, users)`, into a new `card.empty(users, 1)`.",
    ],
    library=[finish_on_card],
)
def _stay_on_card(answer: Answer) -> str:
    random, shapes = np.random.default_rng(8), [(2, 3), (1, 1), (5, 2), (3, 35)]
    for users, pieces in shapes:
        squares = random.integers(0, 26, (users, pieces * THREADS)).astype(np.float32)
        card, on_card = _TracedCard(), cuda.to_device(squares)
        try:
            result = answer(card, on_card)
        except AttributeError as error:
            if not hasattr(error.obj, "copy_to_host"):
                raise
            raise Wrong(f"an array on the card has no `.{error.name}`. Only a kernel can compute with it.") from error
        if not hasattr(result, "copy_to_host"):
            raise Wrong(f"it should return an array on the card, from `card.empty`, not a {type(result).__name__}.")
        expected, piece_sums = squares.sum(axis=1, keepdims=True), squares.reshape(users, pieces, -1).sum(axis=2)
        compare(
            result.copy_to_host(),
            expected,
            {"squares": f"{users} rows of {pieces} pieces"},
            mistakes={"these are the sums of the pieces. Each row of them still needs adding up.": piece_sums},
            otherwise="a launch that covers only some of the rows, or returning an array that no launch filled.",
        )
        within_budget("its transfers", card.transfers, 0, "`card.fetch` or `card.send`. Let a kernel finish the sums.")
        within_budget("its launches", card.launches, 2, "a launch for each user. One grid can cover them all.")
        on_card.copy_to_device(2 * squares)
        card.run_again()
        if not np.array_equal(result.copy_to_host(), 2 * expected):
            raise Wrong(
                "the result is right, but some work was not counted. Make every launch with `card.launch`, and "
                "bring nothing to the host: `to_host` and `cuda.to_device` are transfers too."
            )
    return f"{len(shapes)} shapes, with no transfer"


@exercise(
    "fused_similarity",
    hints=[
        "The user is `cuda.blockIdx.x`. Thread t takes the films t, t + THREADS, t + 2 * THREADS and so on.",
        "Start from `total = float32(0)`, and loop over `range(cuda.threadIdx.x, len(me), THREADS)`.",
        "After the loop, every thread calls `total = sum_over_block(total)`. Then thread 0 alone writes `out[user]`.",
    ],
    library=[fused_kernel],
)
@pictured()
def _fused_similarity(answer: Kernel) -> str:
    whole_pieces = ceil_div(FILMS, THREADS) * THREADS  # as many films as the charts time it on
    cases = list(_cases([(1, 1), (3, 33), (5, 257), (2, whole_pieces), (3, 2501)]))
    hazards = {
        "out-of-bounds": "the user is `cuda.blockIdx.x`, and there may be more or fewer films than threads.",
        "barrier": "`sum_over_block` is in a loop, in an `if` or after a `return`. All threads must call it once.",
    }
    for ratings, me in cases:
        (users, films), squares, expected = ratings.shape, np.square(ratings - me), by_numpy(ratings, me)
        first, last = squares[:, :THREADS].sum(axis=1), squares[:, -THREADS:].sum(axis=1)
        distances = {
            "only thread 0's own total is used. `sum_over_block` returns the block's.": squares[:, 0],
            f"only the first {THREADS} films are counted. Each thread needs a loop.": first,
            "every thread adds up every film. Start each thread at its own film.": THREADS * squares.sum(axis=1),
            "the threads' films overlap. Each must step by `THREADS`.": squares @ np.arange(1, films + 1),
            "each square replaces the total. Add it, with `+=`.": last,
        }
        trial = Trial(
            users,
            THREADS,
            {"ratings": ratings, "me": me, "out": np.full(users, _UNWRITTEN)},
            "out",
            expected,
            hazards=hazards,
            mistakes={**_mistakes(ratings, me, distances), _ADDED_TO_OUT: expected + _UNWRITTEN},
            unwritten="Thread 0 of every block must write it: test `cuda.threadIdx.x`, not `cuda.grid(1)`.",
            otherwise="a film is skipped or repeated. In each block, thread t takes t, t + THREADS, ... to `len(me)`.",
        )
        cost = try_kernel(answer, trial)
        writes = cost.global_stores + cost.global_atomics
        within_budget("its global writes", writes, users, "a running total in `out`, or several threads writing it.")
        if films >= THREADS:
            cause = "neighbouring threads read films that lie far apart, or one thread reads them all."
            within_budget("the sectors it loads", cost.global_load_sectors, users * films // 3, cause)
    if not any(counts.issues for place, counts in cost.lines.items() if place.function == "sum_over_block"):
        raise Wrong("the result is right, but let all the block's threads share the films, and call `sum_over_block`.")
    return f"{len(cases)} cases, within budget"


@exercise(
    "sparse_similarity",
    hints=[
        "This user's ratings are at the positions `range(starts[user], starts[user + 1])` of `films` and `stars`.",
        "Start from `my_total`. At position i, r is `stars[i]` and m is `me[films[i]]`: add r * (r - 2 * m).",
    ],
    library=[thread_per_user, warp_per_user],
)
@pictured()
def _sparse_similarity(answer: Kernel) -> str:
    cases = list(_cases([(1, 1), (33, 400), (2 * THREADS + 5, 300)], density=0.03))
    hazards = {
        "out-of-bounds": "there are `len(out)` users, whose ratings stop before `starts[user + 1]`, "
        "and rating i is for the film `films[i]`.",
        "race": "several threads have the same user. This thread's is `cuda.grid(1)`.",
    }
    all_films = "a loop over all the films. `my_total` already holds the sum of `me` squared."
    for ratings, me in cases:
        rows, users, my_total = csr_array(ratings), len(ratings), np.square(me).sum()
        inputs = {"starts": rows.indptr, "films": rows.indices, "stars": rows.data, "me": me, "my_total": my_total}
        rated, expected = (np.square(ratings - me) * (ratings > 0)).sum(axis=1), by_numpy(ratings, me)
        distances = {
            "whole squared differences are added to `my_total`, which holds each m² already.": my_total + rated,
            "the total starts from zero. Start from `my_total`.": (ratings * (ratings - 2 * me)).sum(axis=1),
        }
        loads = 8 * (rows.nnz + users)
        trial = Trial(
            ceil_div(users, THREADS),
            THREADS,
            {**inputs, "out": np.full(users, _UNWRITTEN)},
            "out",
            expected,
            hazards=hazards,
            mistakes={**_mistakes(ratings, me, distances), _ADDED_TO_OUT: expected + _UNWRITTEN},
            unwritten="The user is `cuda.grid(1)`, and one who rated nothing needs a similarity too.",
            otherwise="each rating must add (`+=`) r * (r - 2 * m), where r is `stars[i]` and m is `me[films[i]]`.",
            budgets=[Budget("its global loads", lambda t: t.global_loads, loads, all_films), one_each("user", users)],
        )
        try_kernel(answer, trial)
    return f"{len(cases)} cases, within budget"


@exercise(
    "scale_rows",
    hints=[
        "A row's length is the square root of the sum of its squares. Keep the lengths as a column: `keepdims=True`.",
        "`np.where(lengths > 0, lengths, 1)` is safe to divide by.",
    ],
    library=[unit_length],
)
def _scale_rows(answer: Answer) -> str:
    by_hand = np.array([[3, 4], [0, 0.5]], np.float32)  # square, so that dividing along the wrong axis is no error
    cases = [by_hand, *(ratings for ratings, _ in _cases([(4, 4), (9, 50)]))]
    keepdims = "the lengths form a row, so they divide the columns. `keepdims=True` keeps them as a column."
    for ratings in cases:
        films = ratings.shape[1]
        with np.errstate(invalid="ignore", divide="ignore"):
            mistakes = {
                keepdims: by_hand / np.linalg.norm(by_hand, axis=1),
                "dividing by the sum of the stars, not the length.": ratings / ratings.sum(axis=1, keepdims=True),
                "the square root is missing.": ratings / np.square(ratings).sum(axis=1, keepdims=True),
                "one length for the whole matrix. Each row has its own.": ratings / np.linalg.norm(ratings),
                "dividing by the lengths of the columns. A row's sum is along `axis=1`.": unit_length(ratings.T).T,
                "`len` counts the films. A row's length is the square root of its sum of squares.": ratings / films,
            }
            otherwise = "each row must be divided by the square root of its own sum of squares, however small."
            if not ratings.any(axis=1).all():
                otherwise = "0 / 0 for a user who has rated nothing."
            expect(
                answer, {"ratings": ratings}, unit_length(ratings), mistakes=mistakes, otherwise=otherwise, rtol=1e-5
            )
    return f"{len(cases)} cases"
