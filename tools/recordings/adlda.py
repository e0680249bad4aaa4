"""AD-LDA and PCGS on real cores, beside a control that shows what those cores can give."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

from parlab import lda, machine
from parlab.corpus import Corpus, load
from parlab.lda.cpu.serial import Serial
from parlab.lda.sampler import Settings
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment
from recordings.store import Runs


def trained(corpus: Corpus, n_topics: int, method: str, workers: int, sweeps: int) -> Row:
    """Return the speed of one run, and how well it fits afterwards."""
    model = lda.fit(corpus, n_topics, method, "cpu", workers, sweeps=sweeps, progress=False)
    return {"tokens_per_second": sweeps * corpus.n_tokens / model.seconds, "log_likelihood": model.log_likelihood()}


def side_by_side(corpus: Corpus, n_topics: int, workers: int, sweeps: int) -> Row:
    """Return the speeds of serial runs made at the same time. They share no table and never wait for each other."""
    ready = threading.Barrier(workers)

    def speed(sampler: Serial) -> float:
        ready.wait()
        start = time.perf_counter()
        sampler.run(sweeps)
        return sweeps * corpus.n_tokens / (time.perf_counter() - start)

    samplers = [Serial(corpus, Settings(n_topics, alpha=0.1, beta=0.01, seed=0)) for _ in range(workers)]
    with ThreadPoolExecutor(workers) as pool:
        each = sorted(pool.map(speed, samplers))
    return {"tokens_per_second": sum(each), "each": each}


def scaling(corpus: Corpus, counts: list[int], sweeps: int) -> list[Row]:
    """Return a row for the serial sampler, and for each method on each number of workers. The control has 32 topics."""
    rows = []
    for n_topics in 32, 128:
        methods = ["adlda", "pcgs", "independent"] if n_topics == 32 else ["adlda", "pcgs"]
        for method, workers in [("serial", 1), *((method, workers) for workers in counts for method in methods)]:
            if method == "independent":
                result = side_by_side(corpus, n_topics, workers, sweeps)
            else:
                result = trained(corpus, n_topics, method, workers, sweeps)
            rows.append({"n_topics": n_topics, "method": method, "workers": workers, "sweeps": sweeps} | result)
    return rows


def on_every_core() -> list[Row]:
    cores = machine.cores()
    counts = {2**power for power in range(1, cores.bit_length())} | {3 * cores // 4, cores}
    return scaling(load("sotu"), sorted(counts), sweeps=60)


RUNS: Runs = {Experiment("threads", cores=8): on_every_core}
