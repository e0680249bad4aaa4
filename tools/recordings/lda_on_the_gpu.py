"""LDA on a card: the two samplers' speeds and curves, PCGS by its number of workers, and the race with tomotopy."""

from functools import partial

from parlab import lda
from parlab.corpus import Corpus, load
from parlab.lda.partition import partition
from parlab.lessons.lda_on_the_gpu.experiments import LDA_GPU, curve, tokens_per_second
from parlab.recorded import Row
from recordings.store import Runs

_fit = partial(lda.fit, progress=False)


def speed(corpus: Corpus, n_topics: int, method: str, sweeps: int) -> Row:
    """Return the median of three runs on the card."""
    models = [_fit(corpus, n_topics, method, "gpu", sweeps=sweeps, seed=seed) for seed in range(3)]
    model = sorted(models, key=lambda model: model.seconds)[1]
    head = {"kind": "race", "n_topics": n_topics, "method": method, "workers": model.workers}
    return head | {"tokens_per_second": tokens_per_second(model), "log_likelihood": model.log_likelihood()}


def by_workers(corpus: Corpus, workers: int, sweeps: int) -> Row:
    """Return PCGS's speed on the card with this many warps, and the efficiency of their schedule."""
    model = _fit(corpus, 32, "pcgs", "gpu", workers=workers, sweeps=sweeps)
    head = {"kind": "partitions", "workers": workers}
    return head | {"efficiency": partition(corpus, workers).efficiency, "tokens_per_second": tokens_per_second(model)}


def time_to_quality(corpus: Corpus, n_topics: int, seeds: int) -> Row:
    """Return the race between "warp", PCGS on every core and tomotopy. `seconds` and `sweeps` are those of "warp"."""
    from recordings.peer import race  # here, because tomotopy is installed only for benchmarks

    row = race(corpus, n_topics, {"warp": "gpu", "pcgs": "cpu"}, seeds)
    row["seconds"], row["sweeps"] = row.pop("warp_seconds"), row.pop("warp_sweeps")
    return {"kind": "time_to_quality"} | row | {"times_sooner": row["tomotopy_seconds"] / row["seconds"]}


def on_sotu() -> list[Row]:
    corpus = load("sotu")
    runs = ("serial", "cpu", 200), ("pcgs", "cpu", 200), ("pcgs", "gpu", 400), ("warp", "gpu", 600)
    return [
        *(speed(corpus, n_topics, method, 200) for n_topics in (32, 128) for method in ("pcgs", "warp")),
        time_to_quality(corpus, 32, seeds=3),
        *(curve(corpus, 32, *run) for run in runs),
        *(by_workers(corpus, workers, 10) for workers in (8, 16, 32, 66, 132, 264, 528, 1056)),
    ]


RUNS: Runs = {LDA_GPU: on_sotu}
