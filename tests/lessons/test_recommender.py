"""Lesson 08."""

import ast
import inspect
from copy import deepcopy
from types import SimpleNamespace

import numpy as np
import pytest
from numba import float32
from scipy.sparse import csr_array

from course_kernels import from_lesson
from parlab import gpu, recorded
from parlab.gpu import cuda
from parlab.lessons.recommender import experiments as speed
from parlab.lessons.recommender import figures as views
from parlab.lessons.recommender import kernels, programs, quality, speed_figures
from parlab.lessons.recommender.kernels import THREADS, sum_over_block, sum_pieces
from parlab.lessons.recommender.programs import finish_on_host, user_by_user
from parlab.lessons.recommender.ratings import load_ratings
from parlab.teaching.style import png

# Figures and experiments

RATINGS, TITLES = load_ratings()


def test_a_film_is_found_by_its_title_or_a_part():
    row = views.rate(TITLES, {"Alien (1979)": 3, "spirited away": 4.5})
    assert {TITLES[film][:8]: row[film] for film in np.flatnonzero(row)} == {"Alien (1": 3, "Spirited": 4.5}


@pytest.mark.parametrize(
    ("stars", "message"),
    [
        ({"Toy Story": 5}, "4 titles contain.*Toy Story 2"),
        ({"Blade Runer": 5}, "No title contains.*Blade Runner"),
        ({"Blade Runner": 0}, "from 0.5 to 5"),
        ({}, "at least one"),
    ],
)
def test_a_bad_rating_is_explained(stars, message):
    with pytest.raises(ValueError, match=message):
        views.rate(TITLES, stars)


@pytest.mark.parametrize(("rows", "k", "shared"), [("raw", 1, "0.0"), ("scaled", 1, "1.0"), ("raw", 671, "0.4")])
def test_the_widget_at_the_ends_of_its_controls(rows, k, shared):
    unit = quality.unit_length(RATINGS)
    measures = {
        "raw": lambda me: programs.on_one_core(RATINGS, me),
        "scaled": lambda me: programs.on_one_core(unit, quality.unit_length(me)),
    }
    tastes = {"toys": views.rate(TITLES, {"Toy Story (1995)": 5})}
    explorer = views.explore(RATINGS, tastes, measures, lambda me, similarity, k: [f"$9.99 for ${k}^"])
    explorer.controls["rows"].value, explorer.controls["k"].value = rows, k
    figure = explorer.draw(**explorer.values)
    assert f"rated {shared} of your 1" in figure.get_suptitle()
    assert sum(bar.get_height() for bar in figure.axes[0].patches) == k
    assert figure.axes[1].texts[0].get_text() == f"1. $9.99 for ${k}^"
    assert explorer.status.value == ""


def test_the_speed_charts_can_measure(monkeypatch):
    """The path taken with a card, at a size that the simulator can run."""
    pool = SimpleNamespace(free_all_blocks=lambda: None)
    xp = SimpleNamespace(asarray=gpu.xp.asarray, get_default_memory_pool=lambda: pool)
    monkeypatch.setattr(speed_figures, "gpu", SimpleNamespace(on_gpu=True, description="a test card", xp=xp))
    for name, value in {"USERS": 3, "FILMS": 300, "BURST": 1, "DENSITIES": (0.1, 1.0)}.items():
        monkeypatch.setattr(speed, name, value)
    small = RATINGS[:3, :300].copy()
    for figure in views.query_times(small), views.bandwidth(), views.sparse_times(small):
        assert "measured on a test card" in figure.get_supxlabel() + figure.axes[0].get_title()
        assert png(figure)


def test_the_speed_charts_read_a_recording(monkeypatch):
    matrix = speed.synthetic_ratings(3, 300, 0.5)
    monkeypatch.setattr(speed, "BURST", 1)
    found = {
        "query": speed.time_queries(matrix),
        "bandwidth": speed.time_fused(matrix, [(1, 256), (4, 256), (4, 128)]),
        "sparse": speed.time_sparse(matrix, on_host=True),
    }
    rows = [
        {"test": test, "data": data, **row}
        for test in found
        for row in found[test]
        for data in ("real", "synthetic")
        if data == "real" or row.get("name") not in ("one core", "one core, sparse", "program 1", "upload")
    ]
    monkeypatch.setattr(speed_figures, "gpu", SimpleNamespace(on_gpu=False))
    monkeypatch.setattr(recorded, "load", lambda name: recorded.Recording("", "", {"gpu": "a test card"}, rows))
    for figure in views.query_times(RATINGS), views.bandwidth(), views.sparse_times(RATINGS):
        assert "recorded on a test card" in figure.get_supxlabel() + figure.axes[0].get_title()


def body(function):
    (definition,) = ast.parse(inspect.getsource(getattr(function, "py_func", function))).body
    return [ast.unparse(line) for line in definition.body[bool(ast.get_docstring(definition)) :]]


@pytest.mark.parametrize(
    ("name", "timed"),
    [
        ("sum_pieces", kernels.sum_pieces),
        ("user_by_user", programs.user_by_user),
        ("finish_on_host", programs.finish_on_host),
        ("stay_on_card", programs.finish_on_card),
        ("sparse_similarity", kernels.thread_per_user),
    ],
)
def test_the_lesson_shows_the_code_that_is_timed(name, timed):
    assert body(from_lesson("08")[name]) == body(timed)


# Answers for tests/test_exercises.py to try


def in_place(ratings, me):
    ratings -= me
    return 1 / (1 + (ratings**2).sum(axis=1))


def one_launch(card, squares):
    distances = card.empty(len(squares), 1)
    card.launch(sum_pieces, (1, len(squares)), THREADS, squares, distances)
    return distances


def swapped_grid(card, squares):
    distances = card.empty(len(squares), 1)
    card.launch(sum_pieces, (len(squares), 1), THREADS, squares, distances)
    return distances


def launch_per_user(card, squares):
    distances = card.empty(len(squares), 1)
    for user in range(len(squares)):
        card.launch(sum_pieces, 1, THREADS, squares[user : user + 1], distances[user : user + 1])
    return distances


def behind_the_counter(card, squares):
    distances = card.empty(len(squares), 1)
    distances.copy_to_device(squares.copy_to_host().sum(axis=1, keepdims=True))
    return distances


def fused(mistake):
    """Return a fused kernel with the numbered mistake, or with none for 0."""

    @cuda.jit
    def kernel(ratings, me, out):
        user, thread = cuda.blockIdx.x, cuda.threadIdx.x
        start, stop, step = thread, len(me), cuda.blockDim.x
        if mistake == 1:
            stop = min(stop, step)
        if mistake == 2:
            share = (stop + step - 1) // step
            start, stop, step = thread * share, min(stop, (thread + 1) * share), 1
        if mistake == 3 and thread >= stop:
            return
        total = 0.0
        for film in range(start, stop, step):
            total += (ratings[user, film] - me[film]) ** 2
        if mistake != 4:
            total = sum_over_block(total)
        if thread == 0 or mistake == 5:
            out[user] = 1 / (1 + total)

    return kernel


def sparse(mistake):
    """Return a sparse kernel with the numbered mistake, or with none for 0."""

    @cuda.jit
    def kernel(starts, films, stars, me, my_total, out):
        user = cuda.grid(1)
        if user >= len(out) and mistake != 1:
            return
        total = float32(0) if mistake == 2 or mistake == 3 else my_total
        if mistake == 3:
            for film in range(len(me)):
                total += me[film] ** 2
        i = starts[user]
        while i < starts[user + 1]:
            total += (stars[i] - me[films[i]]) ** 2
            if mistake != 2 and mistake != 4:
                total -= me[films[i]] ** 2
            i += 1
        out[user] = 1 / (1 + total)

    return kernel


WRONG = {
    "similarities_to": [
        (lambda r, me: ((r - me) ** 2).sum(axis=1), "squared distances"),
        (lambda r, me: 1 / (1 + np.linalg.norm(r - me, axis=1)), "square root"),
        (lambda r, me: 1 / (1 + ((r - me) ** 2).sum(axis=0)), "its shape"),
        (in_place, "in-place"),
    ],
    "stay_on_card": [
        (lambda card, squares: finish_on_host(card, squares), "its transfers"),
        (lambda card, squares: user_by_user(card, squares), "its transfers"),
        (lambda card, squares: card.fetch(one_launch(card, squares)), "on the card"),
        (lambda card, squares: card.empty(len(squares), 1), "no launch filled"),
        (swapped_grid, "(pieces, rows)"),
        (launch_per_user, "its launches"),
        (behind_the_counter, "no launch was counted"),
    ],
    "fused_similarity": [
        (fused(1), "needs a loop"),
        (fused(2), "far apart"),
        (fused(3), "only some threads"),
        (fused(4), "thread 0's own total"),
        (fused(5), "race"),
    ],
    "sparse_similarity": [
        (sparse(1), "beyond the end"),
        (sparse(2), "only the films that this user rated"),
        (sparse(3), "loop over all the films"),
        (sparse(4), "holds each m² already"),
    ],
    "scale_rows": [
        (lambda r: r / r.sum(axis=1, keepdims=True), "sum of the stars"),
        (lambda r: r / np.linalg.norm(r), "whole matrix"),
        (lambda r: r / np.linalg.norm(r, axis=1, keepdims=True), "0 / 0"),
    ],
}

RIGHT = {
    "similarities_to": [lambda r, me: [1 / (1 + np.dot(row - me, row - me)) for row in r]],
    "stay_on_card": [one_launch],
    "fused_similarity": [fused(0)],
    "sparse_similarity": [sparse(0)],
    "scale_rows": [lambda r: r / (np.linalg.norm(r, axis=1)[:, None] + 1e-12)],
}


# Launches for tests/test_ptx.py to compile

lesson = from_lesson("08")
random = np.random.default_rng(8)


def stars(users, films, density):
    return (random.integers(1, 11, (users, films)) / 2 * (random.random((users, films)) < density)).astype(np.float32)


def zeros(*shape):
    return np.zeros(shape, np.float32)


STARS, ME = stars(3, 1300, 0.5), stars(1, 1300, 0.5)[0]
ROWS = csr_array(stars(40, 1300, 0.03))
DENSE = STARS, ME, zeros(3)
SPARSE = ROWS.indptr, ROWS.indices, ROWS.data, ME, np.square(ME).sum(), zeros(40)
PIECES = stars(3, 512, 1), zeros(3, 2)

CASES = {
    "l08_sum_pieces": (lesson["sum_pieces"], (2, 3), 256, PIECES),
    "l08_fused_similarity": (lesson["fused_similarity"], 3, 256, DENSE),
    "l08_sparse_similarity": (lesson["sparse_similarity"], 1, 256, SPARSE),
    "l08_write_squares": (kernels.write_squares, (6, 3), 256, (STARS, ME, zeros(3, 1536))),
    "l08_library_sum_pieces": (kernels.sum_pieces, (2, 3), 256, PIECES),
    "l08_to_similarity": (kernels.to_similarity, 1, 256, (stars(40, 1, 1), zeros(40))),
    "l08_fused": (kernels.fused_kernel(), 3, 256, DENSE),
    "l08_thread_per_user": (kernels.thread_per_user, 1, 256, SPARSE),
    "l08_warp_per_user": (kernels.warp_per_user, 5, 256, SPARSE),
}


def arguments(name):
    return deepcopy(CASES[name][3])
