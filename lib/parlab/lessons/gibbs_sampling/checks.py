"""Checks and hints for lesson 01: the pieces of a collapsed Gibbs sampler."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

import numpy as np

from parlab.lda.sampler import count_table
from parlab.lessons.gibbs_sampling import answers
from parlab.teaching.cases import Case, attempt, compare, expect, mismatch, same
from parlab.teaching.checker import exercise

_TABLES = "doc_topic", "word_topic", "topic_total"


def _corpora() -> Iterator[dict[str, Any]]:
    """Yield the lesson's toy corpus, then random ones, some with empty documents and unused words."""
    yield {
        "doc_ids": np.array([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2]),
        "word_ids": np.array([0, 2, 1, 0, 3, 2, 4, 3, 0, 1, 2]),
        "topics": np.array([0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 1]),
        "n_docs": 3,
        "n_words": 5,
        "n_topics": 2,
    }
    rng = np.random.default_rng(1)
    sizes = [(6, 2, 4, 3), (1, 1, 1, 1), (3, 6, 9, 7), (33, 4, 4, 4), (40, 5, 11, 3), (101, 9, 6, 13)]
    for n_tokens, n_docs, n_words, n_topics in sizes * 3:
        yield {
            "doc_ids": np.sort(rng.integers(n_docs, size=n_tokens)),
            "word_ids": rng.integers(n_words, size=n_tokens),
            "topics": rng.integers(n_topics, size=n_tokens),
            "n_docs": n_docs,
            "n_words": n_words,
            "n_topics": n_topics,
        }


def _count(corpus: Case) -> dict[str, np.ndarray]:
    chosen = np.eye(corpus["n_topics"], dtype=int)[corpus["topics"]]
    doc_topic = np.eye(corpus["n_docs"], dtype=int)[corpus["doc_ids"]].T @ chosen
    word_topic = np.eye(corpus["n_words"], dtype=int)[corpus["word_ids"]].T @ chosen
    return dict(zip(_TABLES, (doc_topic, word_topic, chosen.sum(axis=0))))


def _priors(number: int) -> dict[str, float]:
    return dict(zip(("alpha", "beta"), [(0.5, 0.1), (0.1, 0.01), (0.3, 2.0), (1.5, 0.4)][number % 4]))


def _weights(d: int, w: int, state: Case) -> np.ndarray:
    word_share = (state["word_topic"][w] + state["beta"]) / (
        state["topic_total"] + len(state["word_topic"]) * state["beta"]
    )
    return (state["doc_topic"][d] + state["alpha"]) * word_share


def _draw(weights: np.ndarray, u: float) -> int:
    return int((np.cumsum(weights) <= u * weights.sum()).sum())


@exercise(
    "tally_topics",
    hints=[
        "Each token adds 1 to one entry of each table. Which row, and which column?",
        "`for d, w, k in zip(doc_ids, word_ids, topics):` gives each token's document, word and topic.",
        "Inside the loop, `doc_topic[d, k] += 1`, and likewise for the other two tables.",
    ],
    library=[answers.tally, count_table],
)
def _tally_topics(answer: Callable[..., Any]) -> str:
    cases = list(_corpora())
    for case in cases:
        expected = _count(case)
        actual, after = attempt(answer, case)
        if not isinstance(actual, tuple | list) or len(actual) != 3:
            cause = "the last line should be `return doc_topic, word_topic, topic_total`."
            raise mismatch("it should return three tables.", case, "three arrays", actual, cause)
        for (name, table), theirs in zip(expected.items(), actual):
            mistakes = {
                f"no token was added to `{name}`.": 0 * table,
                "repeats are counted once. `= 1` does that, and so does `table[ids, topics] += 1` with whole "
                "arrays as indices. Add the tokens one at a time.": np.minimum(table, 1),
            }
            otherwise = "every token, the first and last too, adds 1 to its own row, in its topic's column."
            compare(theirs, table, case, what=f"`{name}`", mistakes=mistakes, otherwise=otherwise)
        for name in "doc_ids", "word_ids", "topics":
            compare(after[name], case[name], case, what=f"`{name}` after the call", otherwise="only read it.")
    return f"{len(cases)} cases"


def _rescaled(weights: np.ndarray, actual: Any) -> np.ndarray:
    """Return `weights` with the same sum as the answer's, since only their proportions matter."""
    try:
        scale = float(np.sum(actual)) / float(weights.sum())
    except (TypeError, ValueError, ZeroDivisionError):
        return weights
    return weights * scale if 0 < scale < np.inf else weights


@exercise(
    "topic_weights",
    hints=[
        "`doc_topic[d]` is a row with one count for each topic, and so are `word_topic[w]` and `topic_total`.",
        "NumPy works on whole rows, so the formula needs no loop. V is `len(word_topic)`.",
        "Multiply `(doc_topic[d] + alpha)` by `(word_topic[w] + beta)`, then divide by the formula's bottom line.",
    ],
)
def _topic_weights(answer: Callable[..., Any]) -> str:
    corpora = list(_corpora())
    for number, corpus in enumerate(corpora):
        d, w = int(corpus["doc_ids"][-1]), int(corpus["word_ids"][-1])
        others = {name: corpus[name][:-1] for name in ("doc_ids", "word_ids", "topics")}
        case: dict[str, Any] = {"d": d, "w": w, **_count(corpus | others), **_priors(number)}
        n_dk, n_wk, n_k = case["doc_topic"][d], case["word_topic"][w], case["topic_total"]
        alpha, beta = case["alpha"], case["beta"]
        top, bottom = (n_dk + alpha) * (n_wk + beta), n_k + corpus["n_words"] * beta
        mistakes = {
            "the division by `topic_total + V * beta` is missing.": top,
            "the bottom line needs `V * beta`: one beta for every word in the vocabulary.": top / (n_k + beta),
            "V is the number of words, not of topics: `len(word_topic)`.": top / (n_k + len(n_k) * beta),
            "V is the number of words, not of documents: `len(word_topic)`.": top / (n_k + corpus["n_docs"] * beta),
            "alpha and beta are swapped: alpha goes with the document.": (n_dk + beta) * (n_wk + alpha) / bottom,
            "alpha and beta are swapped throughout.": _weights(d, w, case | {"alpha": beta, "beta": alpha}),
            "alpha is missing from the document's counts.": n_dk * (n_wk + beta) / bottom,
            "beta is missing from the word's counts.": (n_dk + alpha) * n_wk / bottom,
            "the token is out of the counts already: do not subtract 1.": (
                (n_dk - 1 + alpha) * (n_wk - 1 + beta) / (n_k - 1 + corpus["n_words"] * beta + 1e-12)
            ),
        }
        actual, _ = attempt(answer, case)
        fitted = _rescaled(top / bottom, actual)
        expect(
            answer,
            case,
            fitted if same(actual, fitted) else top / bottom,
            mistakes={cause: _rescaled(value, actual) for cause, value in mistakes.items()},
            otherwise="a bracket out of place, or the wrong row: `d` indexes doc_topic and `w` indexes word_topic.",
        )
    return f"{len(corpora)} cases"


@exercise(
    "draw_topic",
    hints=[
        "`np.cumsum(weights)` gives the right-hand end of every interval. Its last entry is the total.",
        "The point is `u * total`. Which is the first end that is greater than the point?",
        '`np.searchsorted(ends, point, side="right")` finds it. So does a loop that stops at the first such end.',
    ],
)
def _draw_topic(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(2)
    pairs = [(np.array([2.0, 5, 3]), u) for u in (0.65, 0.1, 0.75, 0.0, 0.999)]
    pairs += [(rng.random(n) * scale, rng.random()) for n in (1, 2, 7, 33) for scale in (1e-4, 1, 50) * 3]
    pairs += [(np.array([0.0, 1, 0, 1]), u) for u in (0.0, 0.5)]
    for weights, u in pairs:
        case, expected, ends = {"weights": weights, "u": u}, _draw(weights, u), np.cumsum(weights)
        actual, _ = attempt(answer, case)
        if any(not same(attempt(answer, case)[0], actual) for _ in range(5)) and same(actual, actual):
            cause = "it draws a random number of its own. All the randomness comes from `u`."
            raise mismatch("it gives different answers to the same question.", case, expected, actual, cause)
        if isinstance(actual, float | np.floating):
            raise mismatch("a topic must be an integer.", case, expected, actual, "it returns a float, not an index.")
        mistakes = {
            "a point exactly on a boundary belongs to the interval on its right.": (ends < u * ends[-1]).sum(),
            "the weights do not add up to 1, so multiply `u` by their total.": (ends <= u).sum(),
            "it picks the heaviest topic, wherever the point lands.": weights.argmax(),
            "it is one too high: topics are numbered from 0.": expected + 1,
        }
        otherwise = "compare `u * total` with the running sums of the weights, not with single weights."
        expect(answer, case, expected, mistakes=mistakes, otherwise=otherwise)
    return f"{len(pairs)} cases"


def _swept(case: Case, *, take_out: bool = True, one_number: bool = False) -> np.ndarray:
    """Return the topics after a sweep. The options make two common mistakes."""
    state = deepcopy(dict(case))
    topics = state["topics"]

    def add(i: int, change: int) -> None:
        state["doc_topic"][case["doc_ids"][i], topics[i]] += change
        state["word_topic"][case["word_ids"][i], topics[i]] += change
        state["topic_total"][topics[i]] += change

    for i, (d, w) in enumerate(zip(case["doc_ids"], case["word_ids"])):
        counted = _weights(d, w, state)
        add(i, -1)
        topics[i] = _draw(_weights(d, w, state) if take_out else counted, case["uniforms"][0 if one_number else i])
        add(i, +1)
    return topics


@exercise(
    "gibbs_sweep",
    hints=[
        "Loop with `for i, (d, w) in enumerate(zip(doc_ids, word_ids)):`. The token's old topic is `topics[i]`.",
        "Taking out is three lines of `-= 1` at the old topic. Putting back is three of `+= 1` at the new one.",
        "Between them, pass the result of `topic_weights` and `uniforms[i]` to `draw_topic`, and set `topics[i]`.",
    ],
    library=[answers.sweep],
)
def _gibbs_sweep(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(3)
    corpora = list(_corpora())
    for number, corpus in enumerate(corpora):
        case = {name: corpus[name] for name in ("doc_ids", "word_ids", "topics")}
        case |= {**_count(corpus), **_priors(number), "uniforms": rng.random(len(corpus["topics"])).round(3) * 0.999}
        expected = _swept(case)
        _, after = attempt(answer, case)
        for name, table in _count(corpus | {"topics": after["topics"]}).items():
            if after[name].sum() != table.sum():
                cause = f"each token must be taken out of `{name}` once and put back once."
            elif same(after["topics"], case["topics"]):
                cause = "the counts moved but `topics` did not. Store the new topic in `topics[i]`."
            else:
                cause = f"`{name}` must lose the token at its old topic and gain it at the new one."
            compare(after[name], table, case, what=f"`{name}`, compared with a recount of `topics`,", otherwise=cause)
        mistakes = {
            "no token moved. Draw a topic for each, and change the arrays in place, not copies.": case["topics"],
            "the token is still in the counts, voting for itself. Take it out first.": _swept(case, take_out=False),
            "every token uses the same random number. Token `i` uses `uniforms[i]`.": _swept(case, one_number=True),
        }
        otherwise = "visit every token in order, with `uniforms[i]`. Do topic_weights and draw_topic pass their checks?"
        compare(after["topics"], expected, case, what="`topics`", mistakes=mistakes, otherwise=otherwise)
    return f"{len(corpora)} cases"


@exercise(
    "visit_shares",
    hints=[
        "`(history == state).all(axis=1)` is True for each sweep that ended in `state`.",
        "The mean of True and False values is the share that are True. Do that for each row of `states`.",
    ],
    library=[answers.shares_of_states],
)
def _visit_shares(answer: Callable[..., Any]) -> str:
    rng = np.random.default_rng(4)
    cases = [(np.array([[0, 1], [0, 1], [1, 1], [0, 0]]), 2)]
    cases += [(rng.integers(k, size=(n, tokens)), k) for n in (1, 7, 200) for tokens, k in ((1, 2), (3, 3), (6, 2))]
    for history, n_topics in cases:
        states = np.array(list(np.ndindex(*[n_topics] * history.shape[1])))
        agree = history == states[:, None]
        shares = agree.all(axis=2).mean(axis=1)
        mistakes = {
            "these are counts. Divide by the number of sweeps.": shares * len(history),
            "states that were never visited are missing. Give each a share of 0.": shares[shares > 0],
            "it counts tokens that agree. A visit needs all of a row's tokens to agree.": agree.mean(axis=(1, 2)),
        }
        otherwise = "give one share for each row of `states`, in that order. The shares add up to 1."
        expect(answer, {"history": history, "states": states}, shares, mistakes=mistakes, otherwise=otherwise)
    return f"{len(cases)} cases"
