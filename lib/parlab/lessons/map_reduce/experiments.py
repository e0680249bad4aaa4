"""Lesson 13's measurements: a whole iteration, documents per launch, streams and energy."""

import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from parlab import gpu, lda
from parlab.corpus import Corpus
from parlab.gpu import cuda
from parlab.gpu.timing import seconds_on_card
from parlab.lda.cpu.variational import Variational
from parlab.lda.cpu.variational_map import map_documents
from parlab.lda.gpu.variational import VariationalOnGpu
from parlab.lda.gpu.variational_kernel import THREADS, map_kernel
from parlab.lda.sampler import Settings
from parlab.lda.variational import PASSES, normalise
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment, Results
from parlab.timing import measure

MAP_REDUCE = Experiment("map_reduce", gpu=True)
_TOPICS, _ALPHA, _BETA = 32, 0.1, 0.01
_MOST_LAUNCHES = 256  # tiny batches are timed on a sample of the documents


def on_cpu(corpus: Corpus, workers: int = 1) -> Variational:
    return Variational(corpus, Settings(_TOPICS, _ALPHA, _BETA, seed=0, workers=workers))


class _Batches:
    """A map step whose documents live on the host, and visit the card `size` at a time through reused buffers."""

    def __init__(self, corpus: Corpus, size: int, n_streams: int = 1) -> None:
        start = on_cpu(corpus)
        topics = normalise(start.word_topic, _BETA)
        self.topics, self.word_topic = cuda.to_device(topics), cuda.to_device(np.zeros_like(topics))
        cuts = [slice(first, first + size) for first in range(0, corpus.n_docs, size)]
        columns = zip(*((*start.documents.part(docs), start.doc_topic[docs]) for docs in cuts))
        hosts = [_pinned(column) for column in columns]
        streams = [cuda.stream() for _ in range(n_streams)]
        buffers = [[cuda.device_array_like(max(column, key=len)) for column in hosts] for _ in streams]
        self.batches = [
            (host, [buffer[: len(a)] for buffer, a in zip(buffers[i % n_streams], host)], streams[i % n_streams])
            for i, host in enumerate(zip(*hosts))
        ]
        self.run()
        cuda.synchronize()
        expected = np.zeros_like(topics)
        map_documents(*start.documents, topics, start.doc_topic, expected, _ALPHA, PASSES)
        np.testing.assert_allclose(self.word_topic.copy_to_host(), expected, rtol=1e-9)
        np.testing.assert_allclose(np.concatenate(hosts[-1]), start.doc_topic, rtol=1e-9)

    def run(self, launch: bool = True) -> None:
        kernel = map_kernel(_TOPICS)
        for host, card, stream in self.batches:
            for source, target in zip(host, card):
                target.copy_to_device(source, stream=stream)
            if launch:
                tables = self.topics, card[-1], self.word_topic
                kernel[len(host[-1]), THREADS, stream](*card[:-1], *tables, _ALPHA, PASSES)
            card[-1].copy_to_host(host[-1], stream=stream)


def _pinned(arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Return copies in one piece of page-locked memory, without which a copy cannot run in the background."""
    lengths = [len(array) for array in arrays]
    whole = cuda.pinned_array((sum(lengths), *arrays[0].shape[1:]), arrays[0].dtype)
    np.concatenate(arrays, out=whole)
    return np.split(whole, np.cumsum(lengths)[:-1])


def _iteration(corpus: Corpus, sweeps: int = 20) -> list[Row]:
    """Time a whole EM iteration on one core and on the GPU, and compare the two models."""
    fit = partial(lda.fit, corpus, _TOPICS, "variational", sweeps=sweeps, progress=False)
    one, card = fit("cpu", workers=1), fit("gpu")
    difference = max(abs(one.word_topic - card.word_topic).max(), abs(one.doc_topic - card.doc_topic).max())
    if not difference < 1e-4:
        raise RuntimeError(f"an expected count differs by {difference:g} between the CPU and the GPU")
    row = {"kind": "iteration", "n_docs": corpus.n_docs, "n_words": corpus.n_words, "n_topics": _TOPICS}
    times = {"sweeps": sweeps, "core_seconds": one.seconds / sweeps, "gpu_seconds": card.seconds / sweeps}
    gaps = {
        "count_difference": float(difference),
        "objective_difference": abs(one.details["objective"] - card.details["objective"]),
    }
    return [row | times | {"speed_up": one.seconds / card.seconds} | gaps]


def _launch_sizes(corpus: Corpus, sizes: Sequence[int]) -> list[Row]:
    """Time the map step alone: on one core, then on the GPU with each number of documents per launch."""
    start = on_cpu(corpus)
    tables = normalise(start.word_topic, _BETA), start.doc_topic, np.zeros_like(start.word_topic)
    core = corpus.n_docs / measure(partial(map_documents, *start.documents, *tables, _ALPHA, PASSES), repeats=3).median
    rows = []
    for size in sizes:
        sample = corpus.subset(np.random.default_rng(0).permutation(corpus.n_docs)[: size * _MOST_LAUNCHES])
        rate = sample.n_docs / seconds_on_card(_Batches(sample, size).run, repeats=3)
        rows.append({"kind": "launch", "docs_per_launch": size, "docs_per_second": rate, "speed_up": rate / core})
    return rows


def _overlap(corpus: Corpus, n_batches: int) -> list[Row]:
    """Time the map step on `n_batches` copies of the corpus, a batch each, through one stream and through several."""
    large, rows = corpus.subset(np.tile(np.arange(corpus.n_docs), n_batches)), []
    for n_streams in 1, 2, 3:
        batches = _Batches(large, corpus.n_docs, n_streams)
        times = {
            "seconds": seconds_on_card(batches.run),
            "copy_seconds": seconds_on_card(partial(batches.run, launch=False)),
        }
        rows.append({"kind": "streams", "streams": n_streams, "batches": n_batches, "n_docs": large.n_docs} | times)
    return rows


def energy_counter() -> Callable[[], float] | None:
    """Return a function that reads the card's running total of joules, or None if there is none to read."""
    try:
        import pynvml
    except ImportError:
        return None
    try:
        pynvml.nvmlInit()
        if pynvml.nvmlDeviceGetCount() == 1:
            card = pynvml.nvmlDeviceGetHandleByIndex(0)
        else:  # NVML numbers the cards in its own way
            card = pynvml.nvmlDeviceGetHandleByPciBusId(gpu.xp.cuda.Device().pci_bus_id)
        pynvml.nvmlDeviceGetTotalEnergyConsumption(card)
    except pynvml.NVMLError:
        return None
    return lambda: pynvml.nvmlDeviceGetTotalEnergyConsumption(card) / 1000


def _energy(corpus: Corpus, joules: Callable[[], float], window: float = 1.0) -> list[Row]:
    """Read the counter around `window` seconds of each kind of work: it moves only every 20 to 100 ms."""
    resident = VariationalOnGpu(corpus, Settings(_TOPICS, _ALPHA, _BETA, seed=0))
    jobs: dict[str, Callable[[], object]] = {
        "idle": partial(time.sleep, window),
        "100 documents per launch": _Batches(corpus, 100).run,
        "500 documents per launch": _Batches(corpus, 500).run,
        "all kept on the card": partial(resident.run, 1),
    }
    rows = []
    for name, job in jobs.items():
        before, start, done = joules(), time.perf_counter(), 0
        while (seconds := time.perf_counter() - start) < window:
            job()
            cuda.synchronize()
            done += 1
        used = joules() - before
        rows.append(
            {"kind": "energy", "job": name, "joules": used / done, "seconds": seconds / done, "watts": used / seconds}
        )
    return rows


MEASUREMENTS: dict[str, Callable[[Corpus], list[Row]]] = {
    "iteration": _iteration,
    "launch": lambda corpus: _launch_sizes(corpus, [1, 10, 30, 100, 500, 2000, 8000, corpus.n_docs]),
    "streams": lambda corpus: _overlap(corpus, 8),
    "energy": lambda corpus: _energy(corpus, joules) if (joules := energy_counter()) else [],
}


def results(kind: str, corpus: Corpus) -> Results:
    """Return the rows of one measurement and their label: from this machine's card, or else the recorded ones."""
    return MAP_REDUCE.results(partial(MEASUREMENTS[kind], corpus), kind=kind)
