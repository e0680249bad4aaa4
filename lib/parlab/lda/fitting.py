"""`fit`: check the arguments, pick a sampler and drive it."""

import time
from collections.abc import Callable
from contextlib import closing

from parlab import machine
from parlab._validate import real_number, whole_number
from parlab.corpus import Corpus
from parlab.lda.methods import choose, cpu_seconds
from parlab.lda.model import Model
from parlab.lda.partition import MAX_WORKERS
from parlab.lda.sampler import Settings
from parlab.progress import progress_bar

MAX_TOPICS = 1024
_PRIOR_RANGE = 1e-9, 1e9  # keeps every weight within float32


def fit(
    corpus: Corpus,
    n_topics: int,
    method: str = "auto",
    device: str = "auto",
    workers: int | None = None,
    cluster: object = None,
    sweeps: int = 200,
    alpha: float = 0.1,
    beta: float = 0.01,
    seed: int = 0,
    callback: Callable[[int, Model], object] | None = None,
    progress: bool = True,
    *,
    callback_every: int = 1,
    merge_every: int = 1,
) -> Model:
    """Find `n_topics` topics in `corpus`. docs/library.md lists the methods and where each runs.

    `workers` defaults to the number of cores; workers beyond the cores take turns, with the same result.
    `callback(sweep, model)` gets a snapshot after every `callback_every` sweeps and after the last.
    `merge_every` is how many sweeps AD-LDA's workers make between merges.
    """
    if not isinstance(corpus, Corpus):
        raise TypeError(f"corpus must be a Corpus, not {type(corpus).__name__}: see load and Corpus.from_counts")
    rank = getattr(cluster, "rank", None)  # under the caller's own mpiexec, where one rank's share may be empty
    if corpus.n_tokens == 0 and rank is None:
        raise ValueError("corpus has no tokens")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of (sweep, model), not {callback!r}")
    sweeps, callback_every = whole_number("sweeps", sweeps, 0), whole_number("callback_every", callback_every, 1)
    workers = None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
    n_topics = whole_number("n_topics", n_topics, 1, MAX_TOPICS)
    chosen = choose(method, device, workers, cluster, cpu_seconds(corpus.n_tokens, n_topics, sweeps))
    if chosen.device == "cpu" and cluster is None:
        workers = (workers or machine.cores()) if chosen.takes_workers else 1
    settings = Settings(
        n_topics=n_topics,
        alpha=real_number("alpha", alpha, *_PRIOR_RANGE),
        beta=real_number("beta", beta, *_PRIOR_RANGE),
        seed=whole_number("seed", seed, 0),
        workers=workers,
        cluster=cluster,
        merge_every=whole_number("merge_every", merge_every, 1),
    )
    if merge_every != 1 and method != "adlda":
        raise ValueError(f'merge_every applies to method="adlda", not to {method!r}')

    sampler = chosen.load()(corpus, settings)
    done, seconds = 0, 0.0

    def snapshot() -> Model:
        topics, doc_topic, word_topic = sampler.state()
        return Model(
            doc_topic=doc_topic,
            word_topic=word_topic,
            topics=topics,
            vocab=corpus.vocab,
            alpha=settings.alpha,
            beta=settings.beta,
            method=chosen.name,
            device=chosen.device,
            workers=sampler.workers,
            sweeps=done,
            seconds=seconds,
            details=sampler.details(),
        )

    with closing(sampler), progress_bar(label=f"{chosen.name} sweeps", total=sweeps, show=progress and not rank) as bar:
        while done < sweeps:
            step = min(sampler.sweeps_per_call, sweeps - done)
            if callback is not None:
                step = min(step, callback_every - done % callback_every)
            start = time.perf_counter()
            sampler.run(step)
            seconds += time.perf_counter() - start
            done += step
            bar.update(step)
            if callback is not None and (done % callback_every == 0 or done == sweeps):
                callback(done, snapshot())
        return snapshot()
