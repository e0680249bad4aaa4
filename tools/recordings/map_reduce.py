"""Lesson 13's measurements on a card, and an iteration on the threads of its host."""

from contextlib import closing
from functools import partial

from parlab import machine
from parlab.corpus import Corpus, load
from parlab.lessons.map_reduce import experiments
from parlab.recorded import Row
from parlab.timing import measure
from recordings.store import Runs


def on_threads(corpus: Corpus) -> list[Row]:
    """Time an iteration on up to 16 threads."""
    rows = []
    for workers in (n for n in (1, 2, 4, 8, 16) if n <= machine.cores()):
        with closing(experiments.on_cpu(corpus, workers)) as sampler:
            rows.append({"kind": "workers", "workers": workers, "seconds": measure(partial(sampler.run, 1)).median})
    return rows


def on_sotu() -> list[Row]:
    if experiments.energy_counter() is None:
        raise RuntimeError("the recording needs the package nvidia-ml-py, and a card with an energy counter")
    corpus = load("sotu")
    return [row for measurement in (*experiments.MEASUREMENTS.values(), on_threads) for row in measurement(corpus)]


RUNS: Runs = {experiments.MAP_REDUCE: on_sotu}
