"""method="warp" on synthetic corpora of up to 60 M tokens, against the limit that the card's memory bandwidth sets."""

import time
from collections.abc import Iterator

import numpy as np

import common
from corpora import synthetic
from parlab import lda
from parlab.gpu import xp
from parlab.gpu.timing import seconds_on_card

SWEEPS = 50


def copy_bandwidth() -> float:
    source, target = xp.ones(2**28, np.float32), xp.empty(2**28, np.float32)
    return 2 * source.nbytes / seconds_on_card(lambda: xp.copyto(target, source))


def rows() -> Iterator[common.Row]:
    bandwidth, pool = copy_bandwidth(), xp.get_default_memory_pool()
    for millions, n_topics, offset in (6, 128, 15), (60, 128, 15), (60, 128, 0), (20, 1024, 15):
        corpus = synthetic(millions * 10**6, offset=offset)
        lda.fit(corpus, n_topics, "warp", sweeps=1, progress=False)  # compiles
        pool.free_all_blocks()
        start = time.perf_counter()
        model = lda.fit(corpus, n_topics, "warp", sweeps=SWEEPS, progress=False)
        whole, speed = time.perf_counter() - start, SWEEPS * corpus.n_tokens / model.seconds
        # With no help from the caches, each token brings in its word's 16-bit row, its row number and its topic.
        limit = bandwidth / (2 * n_topics + 8)
        yield {
            "n_tokens": corpus.n_tokens,
            "n_topics": n_topics,
            "zipf_offset": offset,
            "tokens_per_second": speed,
            "share_of_traffic_limit": speed / limit,
            "copy_bytes_per_second": bandwidth,
            "whole_fit_seconds": whole,
            "gpu_bytes": pool.total_bytes(),
        }


if __name__ == "__main__":
    common.parser(__doc__).parse_args()
    common.require_gpu()
    common.report(list(rows()))
