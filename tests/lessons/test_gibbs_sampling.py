"""Lesson 01."""

from collections import Counter

import numpy as np
import pytest

from parlab.corpus import Corpus
from parlab.lessons.gibbs_sampling import answers
from parlab.lessons.gibbs_sampling import figures as views

# Figures and experiments

BARS = np.vstack([np.repeat(np.eye(5), 5, axis=1), np.tile(np.eye(5), 5)]) / 5
TOPICS = np.repeat(np.arange(10), 20)
IMAGES = Corpus(np.repeat(np.nonzero(BARS)[1], 4), [20] * 10, map(str, range(25)))


def still_chain(correlation, sweeps):
    return np.zeros((2 * sweeps + 1, 2))


@pytest.mark.parametrize(
    "make", [lambda: views.chain_explorer(still_chain), lambda: views.bars_explorer(IMAGES, BARS, 0.2, 0.1)]
)
def test_widgets_redraw_at_the_ends_of_their_controls(make):
    explorer = make()
    controls = explorer.controls.values()
    pictures = set()
    for ends in (0, 0), (0, -1), (-1, -1), (-1, 0):  # one control moves at a time
        for control, end in zip(controls, ends):
            control.value = control.options[end]
        assert explorer.status.value == ""
        pictures.add(bytes(explorer.image.value))
    assert len(pictures) == 4


def test_a_point_across_the_correlation_is_outside_the_oval():
    path = np.array([[0, 0], [1, 0], [1, 1], [1, 1], [1, -1]])
    explorer = views.chain_explorer(lambda correlation, sweeps: path)
    assert explorer.draw(0.0, 2).get_suptitle().startswith("2 of 2")
    assert explorer.draw(0.99, 2).get_suptitle().startswith("1 of 2")


def test_bars_are_counted_whatever_their_numbers_and_noise_is_not():
    noise = np.random.default_rng(0).permutation(TOPICS)
    assert "found 10 of" in views.bars_emerging(IMAGES, np.array([9 - TOPICS]), BARS, "it").get_suptitle()
    assert "found 0 of" in views.bars_emerging(IMAGES, np.array([noise]), BARS, "it").get_suptitle()


def test_shares_include_states_never_visited():
    shares = answers.shares_of_states(np.array([[0, 1], [0, 1], [1, 1], [0, 0]]), np.array(list(np.ndindex(2, 2))))
    assert shares.tolist() == [0.25, 0.5, 0, 0.25]


# Answers for tests/test_exercises.py to try


def tally_all_at_once(doc_ids, word_ids, topics, n_docs, n_words, n_topics):
    doc_topic, word_topic = np.zeros((n_docs, n_topics), int), np.zeros((n_words, n_topics), int)
    doc_topic[doc_ids, topics] += 1
    word_topic[word_ids, topics] += 1
    return doc_topic, word_topic, word_topic.sum(axis=0)


def tally_add_at(doc_ids, word_ids, topics, n_docs, n_words, n_topics):
    doc_topic, word_topic = np.zeros((n_docs, n_topics)), np.zeros((n_words, n_topics))
    np.add.at(doc_topic, (doc_ids, topics), 1)
    np.add.at(word_topic, (word_ids, topics), 1)
    return [doc_topic, word_topic, np.bincount(topics, minlength=n_topics)]


def tally_without_totals(*arguments):
    doc_topic, word_topic, topic_total = tally_add_at(*arguments)
    return doc_topic, word_topic, 0 * topic_total


def weights_with(bottom):
    def weights(d, w, doc_topic, word_topic, topic_total, alpha, beta):
        return (doc_topic[d] + alpha) * (word_topic[w] + beta) / bottom(topic_total, beta)

    return weights


def probabilities(d, w, doc_topic, word_topic, topic_total, alpha, beta):
    weights = [
        (doc_topic[d, k] + alpha) * (word_topic[w, k] + beta) / (word_topic[:, k] + beta).sum()
        for k in range(len(topic_total))
    ]
    return [weight / sum(weights) for weight in weights]


def draw_by_subtracting(weights, u):
    left = u * sum(weights)
    for k, weight in enumerate(weights):
        left -= weight
        if left < 0:
            return k


def sweep_with(mistake=None):
    def sweep(doc_ids, word_ids, topics, doc_topic, word_topic, topic_total, alpha, beta, uniforms):
        def add(i, k, change):
            doc_topic[doc_ids[i], k] += change
            word_topic[word_ids[i], k] += change
            if mistake != "totals":
                topic_total[k] += change

        for i in range(len(topics)):
            arguments = doc_ids[i], word_ids[i], doc_topic, word_topic, topic_total, alpha, beta
            early = probabilities(*arguments)
            add(i, topics[i], -1)
            weights = early if mistake == "weighs first" else probabilities(*arguments)
            new = draw_by_subtracting(weights, uniforms[0 if mistake == "one number" else i])
            if mistake != "not put back":
                add(i, new, 1)
            if mistake != "not stored":
                topics[i] = new

    return sweep


def shares_by_counter(history, states):
    visits = Counter(map(tuple, history))
    return [visits[tuple(state)] / len(history) for state in states]


def counts_used_words(d, w, doc_topic, word_topic, *rest):
    used = np.count_nonzero(word_topic.any(axis=1))
    return weights_with(lambda total, beta: total + used * beta)(d, w, doc_topic, word_topic, *rest)


def shares_by_position(history, states):
    places = np.ravel_multi_index(history.T, states.max(axis=0) + 1)
    return np.bincount(places, minlength=len(states)) / len(history)


_rng = np.random.default_rng(0)

WRONG = {
    "tally_topics": [
        (tally_all_at_once, "repeats are counted once"),
        (tally_without_totals, "no token was added to `topic_total`"),
        (lambda *arguments: tally_add_at(*arguments)[:2], "three tables"),
    ],
    "topic_weights": [
        (weights_with(lambda total, beta: 1), "division"),
        (weights_with(lambda total, beta: total + beta), "one beta for every word"),
        (weights_with(lambda total, beta: total + len(total) * beta), "not of topics"),
        (lambda *arguments: probabilities(*arguments[:5], arguments[6], arguments[5]), "swapped"),
        (lambda *arguments: -np.array(probabilities(*arguments)), "not what it should be"),
        (lambda *arguments: np.zeros(len(arguments[4])), "not what it should be"),
        (lambda *arguments: None, "`return` missing"),
        (counts_used_words, "must follow the formula"),
        (lambda *arguments: np.where(arguments[4] > 0, probabilities(*arguments), 0), "must follow the formula"),
    ],
    "draw_topic": [
        (lambda weights, u: np.searchsorted(np.cumsum(weights), u), "multiply `u` by their total"),
        (lambda weights, u: np.argmax(weights), "heaviest"),
        (lambda weights, u: next((k for k, w in enumerate(weights) if w > u * sum(weights)), None), "single weights"),
        (lambda weights, u: np.searchsorted(np.cumsum(weights), u * weights.sum()), "boundary"),
        (lambda weights, u: _rng.choice(len(weights), p=weights / weights.sum()), "random number of its own"),
        (lambda weights, u: float(draw_by_subtracting(weights, u)), "integer"),
    ],
    "gibbs_sweep": [
        (sweep_with("weighs first"), "voting for itself"),
        (sweep_with("one number"), "same random number"),
        (sweep_with("not put back"), "put back once"),
        (sweep_with("not stored"), "Store the new topic"),
        (sweep_with("totals"), "`topic_total` must lose"),
        (lambda *arguments: sweep_with()(*map(np.copy, arguments)), "in place"),
        (lambda *arguments: sweep_with()(*arguments[:7], 0.1, arguments[8]), "the given `alpha` and `beta`"),
    ],
    "visit_shares": [
        (lambda history, states: [(history == state).all(axis=1).sum() for state in states], "Divide"),
        (lambda history, states: [(history == state).mean() for state in states], "all of a row's tokens"),
        (lambda history, states: np.unique(history, axis=0, return_counts=True)[1] / len(history), "never visited"),
        (shares_by_position, "in that order"),
    ],
}

RIGHT = {
    "tally_topics": [tally_add_at],
    "topic_weights": [probabilities],
    "draw_topic": [draw_by_subtracting, lambda weights, u: np.argmax(np.cumsum(weights / weights.sum()) > u)],
    "gibbs_sweep": [sweep_with()],
    "visit_shares": [shares_by_counter],
}
