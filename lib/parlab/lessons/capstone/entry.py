"""Enter the learner's own parallel sweep in the race, on the same terms as the library's samplers."""

import time
from collections.abc import Callable
from typing import Any

from parlab.corpus import Corpus
from parlab.lda import Model
from parlab.teaching.shared import samplers


class Chain(samplers.Chain):
    """A chain that keeps its last shards or cells, so that a sweep may ask for them every time."""

    cutting_seconds = 0.0
    _last_cut: tuple[object, Any] = None, None

    def shards(self, workers: int) -> list[range]:
        return list(self._cut(super().shards, workers))

    def cells(self, workers: int) -> list[list[range]]:
        return [list(row) for row in self._cut(super().cells, workers)]

    def _cut(self, method: Callable[[int], Any], workers: int) -> Any:
        if self._last_cut[0] != (method.__name__, workers):
            start = time.perf_counter()
            self._last_cut = (method.__name__, workers), method(workers)
            self.cutting_seconds += time.perf_counter() - start
        return self._last_cut[1]

    def __repr__(self) -> str:
        return f"(a chain of {self.corpus.n_tokens} tokens)"


def fit_with(
    sweep: Callable[[Chain, int], object],
    corpus: Corpus,
    n_topics: int,
    *,
    workers: int,
    sweeps: int,
    seed: int = 0,
    callback: Callable[[int, Model], object] | None = None,
) -> Model:
    """Train with `sweep(chain, workers)`. As in `lda.fit`, `seconds` leaves out compiling and cutting the corpus."""
    chain, seconds = Chain(corpus, n_topics, seed), 0.0
    chain.redraw(range(0), chain.word_topic)  # compiles
    for done in range(1, sweeps + 1):
        start = time.perf_counter()
        sweep(chain, workers)
        seconds += time.perf_counter() - start
        if callback:
            callback(done, chain.model("yours", workers, done, seconds - chain.cutting_seconds))
    return chain.model("yours", workers, sweeps, seconds - chain.cutting_seconds)
