"""The rules that any parallel sweep must keep, whether it is AD-LDA, PCGS or a design of the learner's own."""

from itertools import combinations
from threading import Thread, current_thread
from typing import Any, NamedTuple

import numpy as np

from parlab._types import Answer, Counts
from parlab.corpus import Corpus
from parlab.lda.sampler import count_table
from parlab.lessons.capstone.entry import Chain
from parlab.teaching.checker import Wrong
from parlab.teaching.threads.checking import Outcome, Task, interleavings
from parlab.teaching.threads.scheduler import current

_TOPICS = 3


class _Redraw(NamedTuple):
    """What one call of `chain.redraw` touched."""

    tokens: np.ndarray  # their places in the corpus
    word_topic: Counts
    topic_total: Counts | None
    thread: Thread


class _WatchedChain(Chain):
    """Lets the other threads run in the middle of every redraw, and notes what it touched."""

    def redraw(self, tokens: range, word_topic: Counts, topic_total: Counts | None = None) -> None:
        if not isinstance(tokens, range):
            raise Wrong("`chain.redraw` takes one shard or one cell first: `shards[p]`, or `cells[p][q]`.")
        self._require_true_sums(word_topic, topic_total)
        thread: Any = current()  # the race detector does not look inside the library's objects by itself
        for name, value in ("chain.word_topic", self.word_topic), ("chain.topic_total", self.topic_total):
            thread.scheduler.detector.watch(name, value)
        thread.scheduler.detector.watch("vars(chain)", vars(self))
        task = Task(lambda _: Chain.redraw(self, tokens, word_topic, topic_total), "redraw")
        task(_Redraw(self._order[tokens.start : tokens.stop], word_topic, topic_total, current_thread()))

    def _require_true_sums(self, word_topic: Counts, topic_total: Counts | None) -> None:
        frequency = np.bincount(self.corpus.word_ids, minlength=self.corpus.n_words)
        if np.shape(word_topic) != (len(frequency), _TOPICS) or (np.sum(word_topic, axis=1) != frequency).any():
            raise Wrong("a worker's table does not count every token once. Give it `chain.word_topic`, or a copy.")
        if topic_total is not None and np.sum(topic_total) != self.corpus.n_tokens:
            raise Wrong("a worker's totals do not count every token once. Give it a copy of `chain.topic_total`.")


def check_sweep(answer: Answer, n_docs: int, workers: int) -> None:
    """Raise `Wrong` unless one sweep of a random corpus is complete, parallel, free of races and leaves true tables."""
    rng = np.random.default_rng(n_docs)
    lengths = rng.integers(20, 30, n_docs)
    corpus = Corpus(rng.integers(11, size=lengths.sum()), lengths, "abcdefghijk")
    for outcome in interleavings(answer, {"chain": _WatchedChain(corpus, _TOPICS), "workers": workers}):
        _require_each_token_once(outcome, corpus)
        outcome.require_overlap(outcome.calls, workers)
        _require_workers(outcome, workers)
        for first, second in combinations(outcome.calls, 2):
            if not (first.precedes(second) or second.precedes(first)):
                _require_separate(outcome, corpus, *first.arguments, *second.arguments)
        outcome.require_no_race()
        _require_true_tables(outcome, corpus)


def _wrong(outcome: Outcome, headline: str, cause: str) -> Wrong:
    return outcome.wrong(f"{headline}\n  Likely cause: {cause}")


def _require_each_token_once(outcome: Outcome, corpus: Corpus) -> None:
    if not outcome.calls:
        raise _wrong(outcome, "`chain.redraw` was never called.", "threads that are made but never started.")
    times = np.bincount(np.concatenate([call.arguments[0].tokens for call in outcome.calls]), minlength=corpus.n_tokens)
    if (times != 1).any():
        headline = f"{(times == 0).sum()} tokens were not redrawn, and {(times > 1).sum()} were redrawn more than once."
        cause = "a shard or a round is left out. PCGS needs as many rounds as workers."
        if times.max() > 1:
            cause = "two workers or rounds take the same tokens. Hand each thread its number with `args=`."
        raise _wrong(outcome, headline, cause)


def _require_workers(outcome: Outcome, workers: int) -> None:
    cause = "a fixed number, where `workers` belongs: in `chain.shards`, `chain.cells` or the number of threads."
    if len(outcome.calls) < workers:
        raise _wrong(
            outcome, f"the sweep is cut into too few pieces for {workers} workers: {len(outcome.calls)}.", cause
        )
    for call in outcome.calls:
        beside = [other for other in outcome.calls if not (call.precedes(other) or other.precedes(call))]
        if len(threads := {other.arguments[0].thread for other in [call, *beside]}) > workers:
            raise _wrong(outcome, f"it redraws on {len(threads)} threads, but was given {workers} workers.", cause)


def _require_separate(outcome: Outcome, corpus: Corpus, one: _Redraw, other: _Redraw) -> None:
    """Raise if two redraws that can run at the same time touch the same counts."""
    docs, words = (np.intersect1d(ids[one.tokens], ids[other.tokens]) for ids in (corpus.doc_ids, corpus.word_ids))
    same_table = np.shares_memory(one.word_topic, other.word_topic)
    if len(docs):
        headline = f"two workers can redraw tokens of document {docs[0]} at the same time."
        raise _wrong(outcome, headline, "worker p must keep to its own documents: `shards[p]`, or `cells[p][q]`.")
    if same_table and len(words):
        headline = f"two workers can change row {words[0]} of the same `word_topic` at the same time."
        raise _wrong(outcome, headline, "AD-LDA needs a copy for each worker, and PCGS a barrier after each round.")
    if one.topic_total is None or other.topic_total is None:
        shared = same_table  # the default totals are read from the whole table
    else:
        shared = np.shares_memory(one.topic_total, other.topic_total)
    if shared:
        cause = "each needs its own copy of `chain.topic_total`, as the third argument of `redraw`."
        raise _wrong(outcome, "two workers can use the same topic totals at the same time.", cause)


def _require_true_tables(outcome: Outcome, corpus: Corpus) -> None:
    chain = outcome.arguments["chain"]
    recount = count_table(corpus.word_ids, chain.topics, corpus.n_words, _TOPICS)
    for name, table in ("word_topic", recount), ("topic_total", recount.sum(axis=0)):
        if not np.array_equal(getattr(chain, name), table):
            cause = f"some workers' changes never reach it. Add them all, and store the result in `chain.{name}`."
            if np.sum(getattr(chain, name)) != corpus.n_tokens:
                cause = "adding up the workers' copies. Add up their changes: each copy minus the table before."
            raise _wrong(outcome, f"after the sweep, `chain.{name}` differs from a recount of the topics.", cause)
