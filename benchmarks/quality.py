"""Held-out perplexity of each method against the serial sampler's, by the protocol of Newman et al. (2009).

Takes UCI bag-of-words files such as docword.kos.txt.gz. An eighth of the documents is held out (430 of KOS's 3,430,
as in the paper); 16 topics, alpha 0.1, beta 0.01, 500 sweeps; probabilities are averaged over the chains.
"""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import common
from parlab import lda, machine
from parlab.corpus import Corpus, load
from parlab.progress import progress_bar

ON_CPU: list[dict[str, Any]] = [
    {"method": "serial"},
    {"method": "adlda", "workers": 10},
    {"method": "adlda", "workers": 100},
    {"method": "pcgs", "workers": 10},
    {"method": "hdlda", "workers": 10},
    {"method": "adlda", "workers": 4, "cluster": "mpi"},
]
ON_GPU: list[dict[str, Any]] = [{"method": "warp", "device": "gpu"}, {"method": "pcgs", "device": "gpu"}]


def chain(training: Corpus, how: dict[str, Any], seed: int) -> lda.Model:
    return lda.fit(training, 16, sweeps=500, seed=seed, progress=False, **how)


def one_thread() -> None:
    machine.cores = lambda: 1  # the chains run side by side, and the thread count does not change a result


def main() -> None:
    from parlab import gpu  # here, so that the worker processes do not each open the card

    parser = common.parser(__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--chains", type=int, default=10)
    parser.add_argument("--serial-and-gpu", action="store_true", help="leave out the other CPU methods")
    options = parser.parse_args()
    methods = [*(ON_CPU[:1] if options.serial_and_gpu else ON_CPU), *(ON_GPU if gpu.on_gpu else [])]
    rows = []
    with ProcessPoolExecutor(machine.cores(), get_context("spawn"), one_thread) as pool:
        started = []
        for path in options.files:
            corpus = load(path)
            training, held_out = corpus.split(round(corpus.n_docs * 430 / 3430))
            for how in methods:
                run = map if how in ON_GPU else pool.map
                started.append((path, held_out, how, run(partial(chain, training, how), range(options.chains))))
        for path, held_out, how, models in progress_bar(started, "methods"):
            score = lda.perplexity(list(models), held_out)
            if how["method"] == "serial":
                serial = score
            rows.append(
                {"corpus": path.name, **how, "perplexity": score, "percent_above_serial": 100 * (score / serial - 1)}
            )
    common.report(rows)


if __name__ == "__main__":
    main()
