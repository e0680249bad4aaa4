"""LDA on the GPU: speed and time to tomotopy's quality on `sotu`, PCGS by partition count, and large corpora."""

import statistics
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

import common
from corpora import synthetic
from parlab import lda, machine
from parlab.corpus import Corpus, load
from parlab.gpu import cuda, xp
from parlab.lda.partition import partition
from parlab.teaching.peer import run_tomotopy
from parlab.timing import measure


def fit(corpus: Corpus, n_topics: int, method: str, device: str = "gpu", **options: Any) -> lda.Model:
    return lda.fit(corpus, n_topics, method, device, progress=False, **options)


def speed(corpus: Corpus, model: lda.Model) -> float:
    return model.sweeps * corpus.n_tokens / model.seconds


def curve(corpus: Corpus, n_topics: int, method: str, device: str, sweeps: int, seed: int = 0) -> common.Row:
    """Return the log-likelihood and the seconds spent sampling after every tenth sweep."""
    points = []

    def note(sweep: int, model: lda.Model) -> None:
        points.append((sweep, model.seconds, model.log_likelihood()))

    model = fit(corpus, n_topics, method, device, sweeps=sweeps, seed=seed, callback=note, callback_every=10)
    columns = dict(zip(["sweeps", "seconds", "log_likelihood"], map(list, zip(*points))))
    return {
        "kind": "curve",
        "n_topics": n_topics,
        "method": method,
        "device": device,
        "workers": model.workers,
    } | columns


def time_to_quality(corpus: Corpus, n_topics: int, goal: float, seed: int) -> tuple[float, int]:
    """Return the wall time and the sweeps of the shortest whole `fit` that reaches `goal`, transfers included."""
    for sweeps in range(200, 3001, 50):
        start = time.perf_counter()
        model = fit(corpus, n_topics, "warp", sweeps=sweeps, seed=seed)
        seconds = time.perf_counter() - start
        if model.log_likelihood() >= goal:
            return seconds, sweeps
    return float("inf"), sweeps


def on_real_text() -> Iterator[common.Row]:
    corpus = load("sotu")
    for n_topics in 32, 128:
        peer_seconds, goal = run_tomotopy(corpus, n_topics, machine.cores())
        race = {"kind": "race", "n_topics": n_topics}
        rate = 200 * corpus.n_tokens / peer_seconds
        yield race | {
            "method": "tomotopy",
            "workers": machine.cores(),
            "tokens_per_second": rate,
            "log_likelihood": goal,
        }
        for method in "pcgs", "warp":
            model = sorted((fit(corpus, n_topics, method, seed=seed) for seed in range(3)), key=lambda m: m.seconds)[1]
            result = {"tokens_per_second": speed(corpus, model), "log_likelihood": model.log_likelihood()}
            yield race | {"method": method, "workers": model.workers} | result
        runs = [time_to_quality(corpus, n_topics, goal, seed) for seed in range(5)]
        seconds, sweeps = statistics.median_low(runs)
        yield {
            "kind": "time_to_quality",
            "n_topics": n_topics,
            "goal": goal,
            "tomotopy_seconds": peer_seconds,
            "seconds": seconds,
            "sweeps": sweeps,
            "times_sooner": peer_seconds / seconds,
            "times_sooner_slowest_seed": peer_seconds / max(runs)[0],
        }
    for method, device, sweeps in (
        ("serial", "cpu", 200),
        ("pcgs", "cpu", 200),
        ("pcgs", "gpu", 400),
        ("warp", "gpu", 600),
    ):
        yield curve(corpus, 32, method, device, sweeps)
    for workers in 8, 16, 32, 66, 132, 264, 528, 1056:
        model = fit(corpus, 32, "pcgs", workers=workers, sweeps=10)
        efficiency = partition(corpus, workers).efficiency
        yield {
            "kind": "partitions",
            "workers": workers,
            "efficiency": efficiency,
            "tokens_per_second": speed(corpus, model),
        }


def at_scale() -> Iterator[common.Row]:
    source, target = xp.ones(2**28, np.float32), xp.empty(2**28, np.float32)
    bandwidth = 2 * source.nbytes / measure(lambda: xp.copyto(target, source), synchronize=cuda.synchronize).median
    source = target = None
    pool = xp.get_default_memory_pool()
    for millions, n_topics, offset in (6, 128, 15), (60, 128, 15), (60, 128, 0), (20, 1024, 15), (20, 1024, 0):
        corpus = synthetic(millions * 10**6, offset=offset)
        fit(corpus, n_topics, "warp", sweeps=1)  # compiles
        pool.free_all_blocks()
        start = time.perf_counter()
        model = fit(corpus, n_topics, "warp", sweeps=50)
        whole = time.perf_counter() - start
        # With no help from the caches, each token brings in its word's 16-bit row, its row number and its topic.
        limit = bandwidth / (2 * n_topics + 8)
        yield {
            "kind": "scale",
            "n_tokens": corpus.n_tokens,
            "n_topics": n_topics,
            "zipf_offset": offset,
            "tokens_per_second": speed(corpus, model),
            "share_of_traffic_limit": speed(corpus, model) / limit,
            "copy_bytes_per_second": bandwidth,
            "sampling_seconds": model.seconds,
            "whole_fit_seconds": whole,
            "gpu_bytes": pool.total_bytes(),
        }


if __name__ == "__main__":
    common.parser(__doc__).parse_args()
    common.require_gpu()
    common.report([*on_real_text(), *at_scale()])
