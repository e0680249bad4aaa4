import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array

from parlab.gpu import cuda, to_host, trace
from parlab.lessons.recommender import experiments as speed
from parlab.lessons.recommender import kernels, programs, quality
from parlab.lessons.recommender.programs import Card
from parlab.lessons.recommender.ratings import load_ratings


def stars(seed, users, films, density=0.5):
    random = np.random.default_rng(seed)
    return (random.integers(1, 11, (users, films)) / 2 * (random.random((users, films)) < density)).astype(np.float32)


def plain(ratings, me):
    return 1 / (1 + ((ratings.astype(float) - me) ** 2).sum(axis=1))


def test_the_bundled_ratings_are_whole():
    ratings, titles = load_ratings()
    assert ratings.shape == (671, 9066) == (len(ratings), len(titles))
    assert np.count_nonzero(ratings) == 100_004
    assert np.unique(ratings).tolist() == [half / 2 for half in range(11)]
    assert ratings[0, titles.index("Dangerous Minds (1995)")] == 2.5
    assert sum(title.startswith("Untitled") for title in titles) == 5
    assert np.bincount(quality.all_similarities(ratings).argmax(axis=1)).max() == 211


@settings(max_examples=12, deadline=None, derandomize=True)
@given(st.integers(0, 99), st.integers(1, 9), st.sampled_from([1, 31, 256, 257, 769, 1024, 1025, 2100]))
def test_every_program_gives_the_plain_answer(seed, users, films):
    ratings, me = stars(seed, users, films), stars(seed + 100, 1, films)[0]
    ratings[0, 0] = 5
    card, on_card, table = Card(), cuda.to_device(ratings), csr_array(ratings)
    rows = tuple(map(cuda.to_device, (table.indptr, table.indices, table.data)))
    answers = [programs.on_one_core(ratings, me), programs.fused_query(card, on_card, me)]
    answers += [programs.sparse_query(card, rows, me, k) for k in (kernels.thread_per_user, kernels.warp_per_user)]
    for middle in speed.MIDDLE_STEPS.values():
        answers.append(programs.last_step(card, middle(card, programs.first_step(card, on_card, me))))
    np.testing.assert_allclose(answers, [plain(ratings, me)] * 7, rtol=1e-6)


@pytest.mark.parametrize(("loads", "threads"), [(1, 32), (4, 256), (8, 128), (2, 1024)])
def test_the_fused_kernel_reads_each_cell_once_without_hazards(loads, threads):
    ratings, out = stars(0, 3, 2500), np.zeros(3, np.float32)
    cost = trace(kernels.fused_kernel(loads, threads), 3, threads, ratings, ratings[1].copy(), out)
    assert (cost.hazards, cost.global_loads, cost.global_stores) == ([], 2 * ratings.size, 3)
    np.testing.assert_allclose(out, plain(ratings, ratings[1]), rtol=1e-6)


@pytest.mark.parametrize("users", [1, 5])
def test_launches_and_transfers_are_counted(users):
    ratings, counts = stars(0, users, 300), []
    for middle in speed.MIDDLE_STEPS.values():
        card = Card()
        programs.last_step(card, middle(card, programs.first_step(card, cuda.to_device(ratings), ratings[0])))
        counts.append((card.launches, card.transfers))
    assert counts == [(users + 2, 2 * users + 4), (3, 4), (4, 2)]
    assert card.bytes_moved == 4 * (300 + users)


def test_a_card_refuses_host_arrays():
    with pytest.raises(TypeError, match="card.send"):
        Card().launch(kernels.to_similarity, 1, 32, np.zeros((1, 1), np.float32), Card().empty(1))
    with pytest.raises(TypeError, match="not a ndarray"):
        Card().fetch(np.zeros(1))


@pytest.mark.parametrize("density", [0.016, 0.5, 1.0])
def test_synthetic_ratings_are_as_full_as_asked(density):
    matrix = to_host(speed.synthetic_ratings(100, 2000, density))
    assert np.count_nonzero(matrix) / matrix.size == pytest.approx(density, rel=0.05)


def test_a_wrong_kernel_is_not_timed(monkeypatch):
    monkeypatch.setattr(programs, "fused_query", lambda card, ratings, me: np.ones(len(ratings)))
    with pytest.raises(AssertionError, match="fused"):
        speed.time_sparse(speed.synthetic_ratings(3, 40, 0.5))


def test_only_liked_films_are_hidden_and_nothing_is_lost():
    ratings = stars(1, 20, 200)
    known, hidden = quality.hide_favourites(ratings)
    assert (ratings[hidden] >= 4).all() and not known[hidden].any()
    np.testing.assert_array_equal(known + ratings * hidden, ratings)
    np.testing.assert_array_equal(hidden.sum(axis=1), (ratings >= 4).sum(axis=1) // 5)


@pytest.mark.parametrize("k", [1, 8, 29])
def test_hits_match_a_plain_loop(k):
    known, hidden = quality.hide_favourites(stars(2, 30, 120).astype(float))
    rows, found = quality.unit_length(known), 0
    for user in range(30):
        similarity = plain(rows, rows[user])
        neighbours = [other for other in np.argsort(-similarity) if other != user][:k]
        votes = similarity[neighbours] @ known[neighbours]
        found += hidden[user, [film for film in np.argsort(-votes, kind="stable") if not known[user, film]][:10]].sum()
    assert quality.neighbour_hits(quality.all_similarities(rows), known, hidden, [k]) == [pytest.approx(found / 30)]
