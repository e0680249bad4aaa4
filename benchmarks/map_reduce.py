"""Variational EM on `sotu`: one core against threads and the GPU, documents per launch, streams and energy.

The energy rows need the package nvidia-ml-py and a card with an energy counter.
"""

from collections.abc import Iterator
from contextlib import closing
from functools import partial

import common
from parlab import machine
from parlab.corpus import Corpus, load
from parlab.lessons.map_reduce import experiments as timing
from parlab.timing import measure


def on_threads(corpus: Corpus) -> Iterator[common.Row]:
    for workers in (n for n in (1, 2, 4, 8, 16) if n <= machine.cores()):
        with closing(timing._on_cpu(corpus, workers)) as sampler:
            yield {"kind": "workers", "workers": workers, "seconds": measure(partial(sampler.run, 1)).median}


if __name__ == "__main__":
    common.parser(__doc__).parse_args()
    common.require_gpu()
    sotu = load("sotu")
    rows = [row for measurement in timing._MEASUREMENTS.values() for row in measurement(sotu)]
    common.report([*rows, *on_threads(sotu)])
