"""Checks and hints for lesson 01: the pieces of a collapsed Gibbs sampler."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from parlab._types import Answer
from parlab.lda.sampler import count_table
from parlab.lessons.gibbs_sampling import answers
from parlab.teaching.cases import Case, attempt, compare, expect, expect_each, mismatch, same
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
def _tally_topics(answer: Answer) -> str:
    cases = list(_corpora())
    for case in cases:
        expected = _count(case)
        actual, after = attempt(answer, case)
        if not isinstance(actual, tuple | list) or len(actual) != 3:
            cause = "the last line should be `return doc_topic, word_topic, topic_total`."
            raise mismatch("it should return three tables.", case, "three arrays", actual, cause)
        tokens = {name: case[name] for name in ("doc_ids", "word_ids", "topics")}
        first, few = (_count(case | {name: ids[:n] for name, ids in tokens.items()}) for n in (1, case["n_docs"]))
        for (name, table), theirs in zip(expected.items(), actual):
            mistakes = {
                "only the first token is counted. Is the `return` inside the loop?": first[name],
                "the loop runs over the documents, not the tokens. There are `len(topics)` tokens.": few[name],
                "a token is added to its whole row. Index the topic too.": 0 * table + table.sum(-1, keepdims=True),
                f"no token was added to `{name}`.": 0 * table,
                "repeats are counted once. `= 1` does that, and so does `table[ids, topics] += 1` with whole "
                "arrays as indices. Add the tokens one at a time.": np.minimum(table, 1),
            }
            otherwise = "every token, the first and last too, adds 1 to its own row, in its topic's column."
            if np.sum(theirs) > table.sum():
                otherwise = (
                    "tokens are counted more than once. One loop over the tokens is enough, with none inside it."
                )
            compare(theirs, table, case, what=f"`{name}`", mistakes=mistakes, otherwise=otherwise)
        for name in "doc_ids", "word_ids", "topics":
            compare(after[name], case[name], case, what=f"`{name}` after the call", otherwise="only read it.")
    return f"{len(cases)} cases"


def _rescaled(weights: np.ndarray, actual: ArrayLike) -> np.ndarray:
    """Return `weights` with the same sum as the answer's, since only their proportions matter."""
    try:
        scale = float(np.asarray(actual).sum()) / float(weights.sum())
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
def _topic_weights(answer: Answer) -> str:
    cases: list[Case] = []
    for number, corpus in enumerate(_corpora()):
        d, w = int(corpus["doc_ids"][-1]), int(corpus["word_ids"][-1])
        others = {name: corpus[name][:-1] for name in ("doc_ids", "word_ids", "topics")}
        cases.append({"d": d, "w": w, **_count(corpus | others), **_priors(number)})
    for case in cases:
        actual, expected = attempt(answer, case)[0], _weights(case["d"], case["w"], case)
        if same(actual, fitted := _rescaled(expected, actual)):
            expect(answer, case, fitted)
        else:
            rule = (
                "the weights must follow the formula, with `doc_topic[d]`, `word_topic[w]` and V = `len(word_topic)`."
            )
            compare(
                actual, expected, case, mistakes=dict.fromkeys(_weight_causes(answer, cases), actual), otherwise=rule
            )
    return f"{len(cases)} cases"


def _weight_causes(answer: Answer, cases: list[Case]) -> list[str]:
    """Return the mistakes that give the answer's weights in every case with no empty topic. One may be chance."""
    tried = [(attempt(answer, case)[0], _mistaken_weights(case)) for case in cases if case["topic_total"].all()]
    return [
        cause
        for cause in tried[0][1]
        if all(same(actual, _rescaled(mistakes[cause], actual)) for actual, mistakes in tried)
    ]


def _mistaken_weights(case: Case) -> dict[str, np.ndarray]:
    d, w, doc_topic, word_topic, n_k, alpha, beta = case.values()
    n_dk, n_wk, smoothing = doc_topic[d], word_topic[w], len(word_topic) * beta
    top, bottom = (n_dk + alpha) * (n_wk + beta), n_k + smoothing
    return {
        "the division by `topic_total + V * beta` is missing, or uses one total for all the topics.": top,
        "the bottom line needs brackets round it.": top / n_k + smoothing,
        "V is the number of rows of `word_topic`, not its size.": top / (n_k + word_topic.size * beta),
        "this is one topic's weight. Return all K, from whole rows such as `doc_topic[d]`.": (top / bottom)[0],
        "the bottom line needs `V * beta`: one beta for every word in the vocabulary.": top / (n_k + beta),
        "V is the number of words, not of topics: `len(word_topic)`.": top / (n_k + len(n_k) * beta),
        "V is the number of words, not of documents: `len(word_topic)`.": top / (n_k + len(doc_topic) * beta),
        "alpha and beta are swapped: alpha goes with the document.": (n_dk + beta) * (n_wk + alpha) / bottom,
        "alpha and beta are swapped throughout.": _weights(d, w, {**case, "alpha": beta, "beta": alpha}),
        "alpha is missing from the document's counts.": n_dk * (n_wk + beta) / bottom,
        "beta is missing from the word's counts.": (n_dk + alpha) * n_wk / bottom,
        "the token is out of the counts already: do not subtract 1.": (
            (n_dk - 1 + alpha) * (n_wk - 1 + beta) / (bottom - 1)
        ),
    }


@exercise(
    "draw_topic",
    hints=[
        "`np.cumsum(weights)` gives the right-hand end of every interval. Its last entry is the total.",
        "The point is `u * total`. Which is the first end that is greater than the point?",
        '`np.searchsorted(ends, point, side="right")` finds it. So does a loop that stops at the first such end.',
    ],
)
def _draw_topic(answer: Answer) -> str:
    rng = np.random.default_rng(2)
    pairs = [(np.array([2.0, 5, 3]), u) for u in (0.65, 0.1, 0.0, 0.999)]
    pairs += [(rng.random(n) * scale, rng.random()) for n in (1, 2, 7, 33) for scale in (1e-4, 1, 50) * 3]
    pairs += [(np.array([0.0, 1, 0, 1]), u) for u in (0.0, 0.5)]
    pairs.append((np.array([2, 5, 3]), 0.75))  # whole numbers, as the lesson passes
    cases: list[Case] = [{"weights": weights, "u": u} for weights, u in pairs]
    case, expected = cases[0], _draw(*pairs[0])
    drawn = [attempt(answer, case)[0] for _ in range(30)]
    if same(drawn[0], drawn[0]) and not all(same(topic, drawn[0]) for topic in drawn):
        cause = "it draws a random number of its own. All the randomness comes from `u`."
        raise mismatch("it gives different answers to the same question.", case, expected, drawn[:8], cause)
    if isinstance(drawn[0], float | np.floating):
        raise mismatch("a topic must be an integer.", case, expected, drawn[0], "it returns a float, not an index.")
    unscaled = "the weights do not add up to 1, so multiply `u` by their total"
    mistakes = {
        "a point exactly on a boundary belongs to the interval on its right.": (
            lambda w, u: (w.cumsum() < u * w.sum()).sum()
        ),
        f"{unscaled}.": lambda w, u: (w.cumsum() <= u).sum(),
        f"{unscaled} first.": lambda w, u: (w.cumsum() < u).sum(),
        f"{unscaled} before the loop.": lambda w, u: _first(w.cumsum() > u),
        "it compares the point with single weights, not with their running sums.": lambda w, u: _first(w > u * w.sum()),
        "it returns every topic past the point. Take the first.": lambda w, u: np.flatnonzero(w.cumsum() > u * w.sum()),
        "it picks the heaviest topic, wherever the point lands.": lambda w, u: w.argmax(),
        "it is one too high: topics are numbered from 0.": lambda w, u: _draw(w, u) + 1,
    }
    otherwise = "the topic is the first whose running sum of the weights is greater than `u * total`."
    return expect_each(answer, cases, _draw, mistakes, otherwise)


def _first(flags: np.ndarray) -> int | None:
    """Return what a loop returns if it stops at the first true flag, and has no `return` after it."""
    return int(flags.argmax()) if flags.any() else None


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
def _gibbs_sweep(answer: Answer) -> str:
    rng = np.random.default_rng(3)
    corpora = list(_corpora())
    cases: list[Case] = [
        {name: corpus[name] for name in ("doc_ids", "word_ids", "topics")}
        | {**_count(corpus), **_priors(number), "uniforms": rng.random(len(corpus["topics"])).round(3) * 0.999}
        for number, corpus in enumerate(corpora)
    ]
    for corpus, case in zip(corpora, cases):
        _, after = attempt(answer, case)
        for name in "doc_ids", "word_ids", "uniforms":
            compare(after[name], case[name], case, what=f"`{name}` after the call", otherwise="only read it.")
        for name, table in _count(corpus | {"topics": after["topics"]}).items():
            if after[name].sum() != table.sum():
                cause = f"each token must be taken out of `{name}` once and put back once."
            elif same(after["topics"], case["topics"]):
                cause = "the counts moved but `topics` did not. Store the new topic in `topics[i]`."
            else:
                cause = f"`{name}` must lose the token at its old topic and gain it at the new one."
            compare(after[name], table, case, what=f"`{name}`, compared with a recount of `topics`,", otherwise=cause)
        if not same(after["topics"], expected := _swept(case)):
            raise mismatch(
                "`topics` is not what it should be.", case, expected, after["topics"], _sweep_cause(answer, cases)
            )
    return f"{len(cases)} cases"


def _sweep_cause(answer: Answer, cases: list[Case]) -> str:
    """Return why a sweep that keeps true tables draws other topics than ours."""

    def draws(sweep: Callable[[Case], np.ndarray]) -> list[list[int]]:
        return [sweep(case).tolist() for case in cases]

    theirs, again = (draws(lambda case: attempt(answer, case)[1]["topics"]) for _ in range(2))
    if theirs != again:
        return "it draws random numbers of its own. Token `i` uses `uniforms[i]`."
    mistakes: dict[str, Callable[[Case], np.ndarray]] = {
        "no token moved. Draw a topic for each, and change the arrays in place, not copies.": itemgetter("topics"),
        "the token is still in the counts, voting for itself. Take it out first.": partial(_swept, take_out=False),
        "every token uses the same random number. Token `i` uses `uniforms[i]`.": partial(_swept, one_number=True),
    }
    rule = (
        "a draw saw other numbers than it should. Token `i`, in order, needs all three tables up to date, the given "
        "`alpha` and `beta`, and `uniforms[i]`. Do topic_weights and draw_topic pass their checks?"
    )
    return next((cause for cause, sweep in mistakes.items() if draws(sweep) == theirs), rule)


@exercise(
    "visit_shares",
    hints=[
        "`(history == state).all(axis=1)` is True for each sweep that ended in `state`.",
        "The mean of True and False values is the share that are True. Do that for each row of `states`.",
    ],
    library=[answers.shares_of_states],
)
def _visit_shares(answer: Answer) -> str:
    rng = np.random.default_rng(4)
    chains = [(np.array([[0, 1], [0, 1], [1, 1], [0, 0], [0, 1]]), 2)]
    chains += [(rng.integers(k, size=(n, tokens)), k) for n in (1, 7, 200) for tokens, k in ((1, 2), (3, 3), (6, 2))]
    cases = [{"history": rows, "states": np.array(list(np.ndindex(*[k] * rows.shape[1])))} for rows, k in chains]
    cases[-1]["states"] = rng.permutation(cases[-1]["states"])  # the states need not be in order
    shares, whole_row = answers.shares_of_states, "A visit needs all of a row's tokens to agree: use `.all(axis=1)`."
    mistakes = {
        "these are counts. Divide by the number of sweeps.": lambda h, s: shares(h, s) * len(h),
        "it divides by the number of states, not of sweeps.": lambda h, s: shares(h, s) * len(h) / len(s),
        "states that were never visited are missing. Give each a share of 0.": lambda h, s: [
            *filter(None, shares(h, s))
        ],
        "`np.unique` leaves out the states that were never visited. Give each a share of 0.": lambda h, s: (
            np.unique(h, axis=0, return_counts=True)[1] / len(h)
        ),
        f"it counts tokens that agree. {whole_row}": lambda h, s: (h == s[:, None]).mean(axis=(1, 2)),
        f"`==` on two rows gives an answer for each token. {whole_row}": lambda h, s: (h == s[:, None]).mean(axis=1),
        f"it counts rows in which any token agrees. {whole_row}": lambda h, s: (h == s[:, None]).any(2).mean(axis=1),
    }
    otherwise = "give one share for each row of `states`, in that order. The shares add up to 1."
    return expect_each(answer, cases, shares, mistakes, otherwise)
