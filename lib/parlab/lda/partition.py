"""The documents x vocabulary partition of PCGS (Yan, Xu and Qi 2009), and its schedule of rounds."""

import heapq
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from parlab._validate import whole_number
from parlab.corpus import Corpus

MAX_WORKERS = 4096  # the partition has workers squared cells


@dataclass(frozen=True, eq=False)
class Partition:
    """In round r, worker p samples the tokens of document group p and word group (p + r) mod P."""

    doc_group: NDArray[np.int32]  # the group of each document
    word_group: NDArray[np.int32]  # the group of each word
    cells: NDArray[np.int64]  # tokens by document group and word group

    @property
    def rounds(self) -> NDArray[np.int64]:
        """Tokens by round and worker."""
        worker = np.arange(len(self.cells))
        return self.cells[worker, (worker + worker[:, None]) % len(worker)]

    @property
    def efficiency(self) -> float:
        """The share of the workers' time spent sampling, if each round lasts as long as its largest cell."""
        return float(self.cells.sum() / len(self.cells) / self.rounds.max(axis=1).sum())

    def schedule(self, corpus: Corpus) -> tuple[NDArray[np.intp], NDArray[np.int64]]:
        """Return the tokens in order of round and worker, and where each of those cells starts."""
        workers = len(self.cells)
        worker = self.doc_group[corpus.doc_ids]
        cell = (self.word_group[corpus.word_ids] - worker) % workers * workers + worker
        # NumPy sorts 16-bit keys by radix, several times faster.
        order = np.argsort(cell.astype(np.uint16) if workers <= 256 else cell, kind="stable")
        return order, np.concatenate([[0], np.cumsum(self.rounds)])


def partition(corpus: Corpus, workers: int) -> Partition:
    """Cut the documents and the vocabulary each into `workers` groups with nearly equal numbers of tokens."""
    workers = whole_number("workers", workers, 1, MAX_WORKERS)
    doc_group = _balanced_groups(corpus.doc_lengths, workers)
    word_group = _balanced_groups(np.bincount(corpus.word_ids, minlength=corpus.n_words), workers)
    cells = np.bincount(doc_group[corpus.doc_ids] * workers + word_group[corpus.word_ids], minlength=workers**2)
    return Partition(doc_group, word_group, cells.reshape(workers, workers))


def _balanced_groups(sizes: np.ndarray, n_groups: int) -> NDArray[np.int32]:
    """Give each item, largest first, to the group that is lightest so far."""
    groups = np.empty(len(sizes), np.int32)
    loads = [(0, group) for group in range(n_groups)]
    order = np.argsort(-sizes, kind="stable")
    for item, size in zip(order.tolist(), sizes[order].tolist()):
        load, group = loads[0]
        groups[item] = group
        heapq.heapreplace(loads, (load + size, group))
    return groups
