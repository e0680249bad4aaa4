"""Checks and hints for lesson 09, LDA on the GPU."""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np

from parlab._types import Answer, Counts, Kernel
from parlab.simt import Trace, ceil_div
from parlab.teaching.cases import Case, expect, show
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.checking.work_shares import one_each
from parlab.teaching.kernels import pictured, run_kernel, within_budget

_TOPICS, _ALPHA, _BETA = 32, 0.1, 0.01
_SECTORS_PER_TOKEN = 40
_TABLES = {"doc_topic": "doc_ids", "word_topic": "word_ids"}
_OUTPUTS = ["topics", *_TABLES]

_SLIPS = {
    "doc_topic": "the token is still counted in n_dk when you draw. Take it out first.",
    "word_topic": "the token is still counted in n_wk when you draw. Take it out first.",
    "topic_total": "the token is still counted in the total when you draw. Take it out first.",
    "all": "the token is still in the counts when you draw. Take it out first.",
    "n_words": "`n_words` is not the size of the vocabulary, `len(word_topic)`.",
    "every lane": "every lane takes the token out. Only the lane of its old topic may.",
    "every total": "every lane subtracts one from its total. Only the lane of the old topic may.",
    "swapped": "n_dk and n_wk are swapped. `new_topic` takes the document's count first.",
    "priors": "`new_topic` adds α and β itself. Pass it the plain counts.",
    "no total": "the worker's total does not start from `topic_total[k]`.",
}
_ALL_LANES_DRAW = (
    "`new_topic` is not called by all 32 lanes together. Each runs the whole loop, and draws outside any `if`."
)
_ONCE_EACH = (
    "the token must leave its old topic's column and join its new one's, once each. "
    "Only the lane with `k == topics[i]` subtracts, and only the lane of the new topic adds."
)
_OWN_COLUMN = "Lane k may change only column k."
_SHARED_TOTAL = "other warps are reading it, so keep your total in a variable."


def _state(seed: int, doc_ids: Counts, word_ids: Counts, n_docs: int, n_words: int) -> dict[str, np.ndarray]:
    """Return a sampler's arguments. The counts are small, so that an error of one changes many draws."""
    rng = np.random.default_rng(seed)
    state: dict[str, np.ndarray] = {
        "draws": rng.random(len(doc_ids), np.float32),
        "doc_ids": np.asarray(doc_ids, np.int32),
        "word_ids": np.asarray(word_ids, np.int32),
        "topics": rng.integers(_TOPICS, size=len(doc_ids), dtype=np.int32),
        "doc_topic": np.zeros((n_docs, _TOPICS), np.int32),
        "word_topic": np.zeros((n_words, _TOPICS), np.int32),
    }
    for table, ids in _TABLES.items():
        np.add.at(state[table], (state[ids], state["topics"]), 1)
    return state | {"topic_total": state["word_topic"].sum(axis=0, dtype=np.int32)}


def _sample(state: Case, runs: Sequence[range], frozen: bool = False, slip: str = "") -> Counts:
    """Return the topics after each run of tokens is redrawn with totals of its own, making one of `_SLIPS`."""
    state = deepcopy(state)
    topics, n_words = state["topics"], _TOPICS if slip == "n_words" else len(state["word_topic"])
    for run in runs:
        total = np.zeros(_TOPICS, np.int32) if slip == "no total" else state["topic_total"].copy()
        for i in run:
            rows = {table: state[table][state[ids][i]] for table, ids in _TABLES.items()}
            rows["topic_total"] = total.copy() if frozen else total
            own = np.arange(_TOPICS) == topics[i]
            n_dk, n_wk, n_k = (row - _taken_out(own, table, slip) for table, row in rows.items())
            if slip == "swapped":
                n_dk, n_wk = n_wk, n_dk
            if slip == "priors":
                n_dk, n_wk = n_dk + _ALPHA, n_wk + _BETA
            running = np.cumsum((n_dk + _ALPHA) * (n_wk + _BETA) / (n_k + n_words * _BETA))
            topics[i] = min((running <= state["draws"][i] * running[-1]).sum(), _TOPICS - 1)  # as the lanes vote
            for row in rows.values():
                row -= own
                row[topics[i]] += 1
    return topics


def _taken_out(own: np.ndarray, table: str, slip: str) -> np.ndarray | int:
    """Return what each lane subtracts from its count in this table before the draw."""
    if slip == "every lane" or (slip, table) == ("every total", "topic_total"):
        return 1
    return 0 if slip in (table, "all") else own


def _tables_match_topics(before: Case, after: Case) -> None:
    topics = after["topics"]
    if ((topics < 0) | (topics >= _TOPICS)).any():
        raise Wrong(f"`topics` holds a number that is not a topic: {show(topics)}")
    for table, ids in _TABLES.items():
        expected = before[table].copy()
        np.subtract.at(expected, (before[ids], before["topics"]), 1)
        np.add.at(expected, (before[ids], topics), 1)
        if np.array_equal(after[table], expected):
            continue
        never_stored = np.array_equal(topics, before["topics"]) and after[table].sum() == expected.sum()
        cause = "the new topic is never stored in `topics[i]`." if never_stored else _ONCE_EACH
        row, k = np.argwhere(after[table] != expected)[0]
        raise Wrong(
            f"`{table}[{row}, {k}]` is {after[table][row, k]}, but counting `topics` gives {expected[row, k]}."
            f"\n  Likely cause: {cause}"
        )


def _same_draws(before: Case, topics: Counts, runs: Sequence[range], may_freeze: bool = False) -> None:
    variants = [True, False] if may_freeze else [False]

    def explains(slip: str) -> bool:
        return any(np.array_equal(topics, _sample(before, runs, frozen, slip)) for frozen in variants)

    if explains(""):
        return
    expected = _sample(before, runs, may_freeze)
    i = np.flatnonzero(topics != expected)[0]
    causes = [cause for slip, cause in _SLIPS.items() if explains(slip)]
    if np.array_equal(topics, _sample(before, runs, frozen=True)):
        causes.append("the worker's totals do not follow its own changes.")
    if (topics == before["topics"])[topics != expected].all():
        causes.append("the token was never redrawn. Look at the range of your loop.")
    total = (
        "`topic_total[k]`, read afresh for each token" if may_freeze else "the total that this warp keeps up to date"
    )
    causes.append(
        "`new_topic` needs this lane's n_dk, n_wk and n_k, all without the token, then `len(word_topic)` and "
        f"`draws[i]`. Here n_k is {total}."
    )
    raise Wrong(
        f"token {i} of {len(topics)} had topic {before['topics'][i]} and should get {expected[i]}, but has {topics[i]}."
        f"\n  Likely cause: {causes[0]}"
    )


def _within_budgets(traced: Trace, n_tokens: int, atomics: int, cause: str) -> None:
    within_budget("atomics for each token", traced.atomics / n_tokens, atomics, cause)
    sectors = traced.global_load_sectors / n_tokens
    within_budget("sectors loaded for each token", sectors, _SECTORS_PER_TOKEN, "lane k should read only column k.")


def _verify_tokens(before: Case, after: Case) -> None:
    _tables_match_topics(before, after)
    if not np.array_equal(after["topic_total"], after["word_topic"].sum(axis=0)):
        raise Wrong("`topic_total` does not match `topics`.\n  Likely cause: it needs its own -1 and +1.")
    _same_draws(before, after["topics"], [range(len(before["topics"]))])


@exercise(
    "sample_tokens",
    hints=[
        "Every lane runs the same loop over all the tokens. Only the column, `k`, differs between lanes.",
        "Under `if k == topics[i]:`, subtract one from the three counts in column k. Then draw, outside the `if`.",
        "`new = new_topic(doc_topic[d, k], word_topic[w, k], topic_total[k], len(word_topic), draws[i])`. "
        "The lane with `k == new` stores the topic and adds the token back.",
    ],
)
@pictured()
def _sample_tokens(answer: Kernel) -> str:
    sizes = [(45, 3, 7), (1, 1, 2), (70, 5, 90)]
    for seed, (n_tokens, n_docs, n_words) in enumerate(sizes):
        rng = np.random.default_rng(seed)
        doc_ids, word_ids = np.sort(rng.integers(n_docs, size=n_tokens)), rng.integers(min(n_words, 9), size=n_tokens)
        state = _state(seed, doc_ids, word_ids, n_docs, n_words)
        causes = {"barrier": _ALL_LANES_DRAW, "race": f"several lanes change one count. {_OWN_COLUMN}"}
        verify = partial(_verify_tokens, state)
        traced = run_kernel(answer, 1, 32, state, verify, outputs=[*_OUTPUTS, "topic_total"], causes=causes)
    _within_budgets(traced, n_tokens, 0, "a lane has its column to itself, so plain `+=` is safe.")
    return f"{len(sizes)} corpora, with no hazards and within budget"


def _verify_cells(before: Case, runs: Sequence[range], after: Case) -> None:
    strays = np.setdiff1d(np.flatnonzero(after["topics"] != before["topics"]), [i for run in runs for i in run])
    if len(strays):
        raise Wrong(
            f"in round {before['r']} with {len(runs)} workers, token {strays[0]} changed, but is in no worker's cell."
            "\n  Likely cause: the cell's number. Worker p has document group p and word group (p + r) % P."
        )
    _tables_match_topics(before, after)
    _same_draws(before, after["topics"], runs)
    for p, run in enumerate(runs):
        old, new = (np.bincount(state["topics"][run], minlength=_TOPICS) for state in (before, after))
        if not np.array_equal(after["copies"][p], expected := before["topic_total"] + new - old):
            raise Wrong(
                f"`copies[{p}]` should be {show(expected)}, but is {show(after['copies'][p])}.\n  Likely cause: "
                "every lane must set `copies[p, k]` to its total, not to the change, even when the cell is empty."
            )


@exercise(
    "sample_cells",
    hints=[
        "Three things change from exercise 1: the range of the loop, where the total lives, and a last line.",
        "The cell is `p * workers + (p + r) % workers`. Before the loop, read `total = topic_total[k]`.",
        "Subtract from and add to `total` where you changed `topic_total[k]`. After the loop, `copies[p, k] = total`.",
    ],
)
@pictured()
def _sample_cells(answer: Kernel) -> str:
    rounds = [(3, 1, 130), (1, 0, 9), (5, 4, 20), (4, 2, 200)]
    for seed, (workers, r, n_tokens) in enumerate(rounds):
        rng = np.random.default_rng(seed)
        cells = np.sort(rng.integers(workers**2, size=n_tokens))
        doc_ids, word_ids = (group + workers * rng.integers(3, size=n_tokens) for group in np.divmod(cells, workers))
        starts = np.searchsorted(cells, np.arange(workers**2 + 1))
        case = {"r": r, "starts": starts, "copies": np.full((workers, _TOPICS), -7, np.int32)}
        case |= _state(seed, doc_ids, word_ids, 3 * workers, 3 * workers + 2)
        mine = [p * workers + (p + r) % workers for p in range(workers)]
        runs = [range(starts[cell], starts[cell + 1]) for cell in mine]
        causes = {
            "barrier": _ALL_LANES_DRAW,
            "out-of-bounds": "the cell's number. The word group wraps round: it is `(p + r) % workers`.",
            "race": f"two workers have the same row (check the cell), or both write `topic_total`. {_OWN_COLUMN}",
            "topic_total": _SHARED_TOTAL,
        }
        verify = partial(_verify_cells, case, runs)
        traced = run_kernel(answer, workers, 32, case, verify, outputs=[*_OUTPUTS, "copies"], causes=causes)
        one_each("cell", workers, "warp").enforce(traced)
    _within_budgets(traced, sum(map(len, runs)), 0, "the schedule keeps workers apart, so plain `+=` is safe.")
    return f"{len(rounds)} rounds, with no hazards and within budget"


def _verify_documents(before: Case, runs: Sequence[range], repeatable: bool, after: Case) -> None:
    _tables_match_topics(before, after)
    if repeatable:
        _same_draws(before, after["topics"], runs, may_freeze=True)


@exercise(
    "sample_documents",
    hints=[
        "Start from exercise 2. A warp whose `d` is past the last document should return at once.",
        "Only the two changes to `word_topic` need `cuda.atomic.add`. Reading it stays as it was.",
        "For each token, `total = topic_total[k]`, and the lane of the old topic subtracts one from that variable.",
    ],
)
@pictured()
def _sample_documents(answer: Kernel) -> str:
    # Where words are shared, the draws depend on the order of the warps, and only the counts can be checked.
    corpora = [([9, 1, 35, 0, 12, 20, 4, 7, 3], False), ([5], False), ([12] * 10, True)]
    for seed, (lengths, shared) in enumerate(corpora):
        rng, n_tokens = np.random.default_rng(seed), sum(lengths)
        word_ids = rng.integers(3, size=n_tokens) if shared else rng.permutation(n_tokens)
        starts = np.cumsum([0, *lengths])
        state = _state(seed, np.repeat(np.arange(len(lengths)), lengths), word_ids, len(lengths), n_tokens + 1)
        # Tokens of other documents. Without them, a word that occurs once here would always have an n_wk of 0.
        elsewhere = rng.random(state["word_topic"].shape) < 0.03
        state["word_topic"] += elsewhere
        state["topic_total"] += elsewhere.sum(axis=0, dtype=np.int32)
        case = {"starts": starts} | {name: value for name, value in state.items() if name != "doc_ids"}
        runs = [range(start, stop) for start, stop in zip(starts, starts[1:])]
        verify = partial(_verify_documents, state, runs, not shared)
        causes = {
            "barrier": _ALL_LANES_DRAW,
            "race": "`word_topic` is changed without an atomic, or `topic_total` is changed at all.",
            "topic_total": _SHARED_TOTAL,
        }
        traced = run_kernel(answer, ceil_div(len(lengths), 4), 128, case, verify, outputs=_OUTPUTS, causes=causes)
    one_each("document", len(lengths), "warp").enforce(traced)
    _within_budgets(traced, n_tokens, 4, "only the lanes of the old and the new topic have anything to add.")
    return f"{len(corpora)} corpora, with no hazards and within budget"


@exercise(
    "seconds_to_reach",
    hints=[
        "Walk through `zip(seconds, scores)`, and return as soon as a score is good enough.",
        "Log-likelihoods are negative, and higher is better: -8.4 beats -8.5. After the loop, return `np.inf`.",
    ],
)
def _seconds_to_reach(answer: Answer) -> str:
    by_hand = {"seconds": [0.5, 1.5, 2.5, 4.5, 8.5], "scores": [-9.5, -8.5, -8.75, -8.625, -8.25]}
    cases: list[Case] = [{"goal": goal} | by_hand for goal in (-9.0, -8.6, -8.5, -8.0, -10.0, -8.25)]
    cases.append({"goal": -9.0, "seconds": [0.0, 2.0], "scores": [-8.75, -8.5]})
    rng = np.random.default_rng(0)
    for size in 1, 7, 33:
        scores = np.linspace(-9.5, -8.4, size) + rng.normal(0, 0.2, size)
        cases.append({"goal": -8.8, "seconds": np.cumsum(rng.random(size)).tolist(), "scores": scores.tolist()})
    for case in cases:
        goal, seconds, scores = case["goal"], np.array(case["seconds"]), np.array(case["scores"])
        good = scores >= goal
        at_argmax = seconds[good.argmax()]
        mistakes = {
            "`argmax` gives 0 when nothing is true. A goal that is never reached takes `np.inf`.": at_argmax,
            "a score equal to the goal counts too.": seconds[scores > goal].min(initial=np.inf),
            "higher is better, even below zero.": seconds[scores <= goal].min(initial=np.inf),
            "that is the position in the list. Return the time.": good.argmax(),
            "that is the score. Return the time.": scores[good.argmax()],
            "it gives up at the first low score. Return `np.inf` only after the loop.": np.inf,
        }
        if good[0] and seconds[0] == 0:
            mistakes = {"a time of 0 counts too, though `or` and `if` take it for false.": np.inf}
        if not good.any():
            mistakes["a goal that is never reached takes `np.inf`."] = seconds[-1]
        otherwise = "the first time counts, even if the score dips afterwards."
        expect(answer, case, seconds[good].min(initial=np.inf), mistakes=mistakes, otherwise=otherwise)
    return f"{len(cases)} cases"
