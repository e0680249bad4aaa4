"""What lesson 09 measures of the library's samplers."""

from parlab import lda
from parlab.corpus import Corpus
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment

LDA_GPU = Experiment("lda_gpu", gpu=True)


def tokens_per_second(model: lda.Model) -> float:
    return model.sweeps * float(model.topic_total.sum()) / model.seconds


def curve(corpus: Corpus, n_topics: int, method: str, device: str, sweeps: int) -> Row:
    """Return the log-likelihood and the seconds spent sampling after every tenth sweep."""
    columns: dict[str, list[float]] = {"sweeps": [], "seconds": [], "log_likelihood": []}

    def note(sweep: int, model: lda.Model) -> None:
        columns["sweeps"].append(sweep)
        columns["seconds"].append(model.seconds)
        columns["log_likelihood"].append(model.log_likelihood())

    run = lda.fit(corpus, n_topics, method, device, sweeps=sweeps, callback=note, callback_every=10, progress=False)
    return {"kind": "curve", "n_topics": n_topics, "method": method, "device": device, "workers": run.workers} | columns
