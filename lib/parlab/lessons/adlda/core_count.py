"""The core-count widget: AD-LDA on 1 to 64 workers, against time, memory and quality."""

from dataclasses import dataclass
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from parlab import lda, machine
from parlab.corpus import Corpus
from parlab.progress import progress_bar
from parlab.teaching.style import BLUE, GREY, INK, METHODS, RED, Picture
from parlab.teaching.widgets import Explorer, slider

_WORKERS = 1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64
_CURVE = 1, 2, 4, 8, 16, 32, 64  # trained at the start; any other setting when it is first chosen
_MERGE_EVERY = 1, 5, 20, 100
_SERIAL_SEEDS = 0, 1, 2
_CHOSEN: dict[str, Any] = {"marker": "o", "ms": 13, "mfc": "none", "mec": RED, "mew": 2, "ls": "", "zorder": 5}


def core_count_explorer(training: Corpus, held_out: Corpus, n_topics: int = 8, sweeps: int = 100) -> Explorer:
    """Return the widget. Every setting is really trained; only the time beyond the real cores is modelled."""
    study = _Study(training, held_out, n_topics, sweeps)
    return Explorer(
        study.draw,
        workers=slider("workers", _WORKERS, 16),
        merge_every=slider("sweeps between merges", _MERGE_EVERY, 1),
    )


@dataclass(frozen=True)
class _Run:
    seconds: float
    perplexity: float
    top_words: list[list[str]]


class _Study:
    def __init__(self, training: Corpus, held_out: Corpus, n_topics: int, sweeps: int) -> None:
        self.training, self.held_out, self.n_topics, self.sweeps = training, held_out, n_topics, sweeps
        self.cores = machine.cores()
        self.runs: dict[tuple[int, int], _Run] = {}
        self.serial = [self._train(method="serial", seed=seed) for seed in progress_bar(_SERIAL_SEEDS, "serial runs")]
        self.sampling_seconds = min(run.seconds for run in self.serial)
        # With a single token to sample, all of the time goes on merging one full-sized copy.
        one_token = Corpus([0], [1], training.vocab)
        merges = [lda.fit(one_token, n_topics, "adlda", workers=1, sweeps=5, progress=False) for _ in range(20)]
        self.merge_seconds = min(model.seconds / model.sweeps for model in merges)
        for workers in progress_bar(_CURVE, "AD-LDA runs"):
            self.run(workers, 1)

    def _train(self, **options: Any) -> _Run:
        model = lda.fit(self.training, self.n_topics, sweeps=self.sweeps, progress=False, **options)
        return _Run(model.seconds, model.perplexity(self.held_out), model.top_words(6))

    def run(self, workers: int, merge_every: int) -> _Run:
        if (workers, merge_every) not in self.runs:
            self.runs[workers, merge_every] = self._train(method="adlda", workers=workers, merge_every=merge_every)
        return self.runs[workers, merge_every]

    def modelled_seconds(self, workers: int, merge_every: int) -> float:
        return self.sampling_seconds / workers + self.sweeps // merge_every * self.merge_seconds

    def megabytes(self, workers: int) -> float:
        return workers * self.training.n_words * self.n_topics * 4 / 1e6

    def draw(self, workers: int, merge_every: int) -> Figure:
        run = self.run(workers, merge_every)
        real = workers <= self.cores
        seconds = run.seconds if real else self.modelled_seconds(workers, merge_every)
        change = run.perplexity * len(self.serial) / sum(serial.perplexity for serial in self.serial) - 1
        # A fixed layout keeps the panels still while a slider moves, and halves the time to draw.
        figure = Picture(figsize=(10, 5.6), dpi=100)
        figure.suptitle(
            f"{workers} worker{'s' * (workers > 1)}: speed-up {self.sampling_seconds / seconds:.1f} "
            f"({'measured' if real else 'modelled'}), {self.megabytes(workers):.1f} MB of copies, "
            f"perplexity {abs(change):.0%} {'above' if change > 0 else 'below'} serial"
        )
        figure.claim = (
            f"With {workers} workers, perplexity is {'within' if abs(change) < 0.1 else 'not within'} 10% of serial's"
        )
        margins = {"left": 0.075, "right": 0.985, "top": 0.87, "bottom": 0.36, "wspace": 0.34}
        time, memory, quality = figure.subplots(1, 3, gridspec_kw=margins)
        self._draw_time(time, merge_every)
        time.plot(workers, 1000 * seconds, **_CHOSEN)
        memory.plot(_WORKERS, [self.megabytes(count) for count in _WORKERS], "--", color=BLUE)
        memory.plot(workers, self.megabytes(workers), **_CHOSEN)
        memory.set(title="Memory (modelled)", ylabel="MB in the workers' copies")
        self._draw_quality(quality, merge_every)
        quality.plot(workers, run.perplexity, **_CHOSEN)
        for axes in time, memory, quality:
            axes.set_xscale("log", base=2)
            axes.set_xticks(_CURVE, _CURVE)
            axes.set(xlabel="workers", xlim=(0.8, 80))
        figure.text(0.03, 0.21, "The topics of the circled run", weight="bold")
        for topic, words in enumerate(run.top_words[:8]):
            place = 0.03 + 0.49 * (topic // 4), 0.16 - 0.043 * (topic % 4)
            figure.text(*place, f"{topic}: {' '.join(words)}", size=9.5, parse_math=False)
        return figure

    def _draw_time(self, axes: Any, merge_every: int) -> None:
        modelled = [1000 * self.modelled_seconds(workers, merge_every) for workers in _WORKERS]
        axes.plot(_WORKERS, modelled, "--", color=BLUE, label="modelled")
        axes.plot(_WORKERS, [1000 * self.sampling_seconds / count for count in _WORKERS], ":", c=GREY, label="ideal")
        real = {count: 1000 * run.seconds for count, run in self._tried(merge_every).items() if count <= self.cores}
        axes.plot(list(real), list(real.values()), "s", color=BLUE, label="measured")
        if self.cores < _WORKERS[-1]:
            axes.axvspan(self.cores * 1.15, 80, color="#EEEEEE", zorder=0)
            note = f"grey: beyond your\n{self.cores} core{'s' * (self.cores > 1)}"
            axes.text(0.97, 0.97, note, transform=axes.transAxes, ha="right", va="top", size=9)
        axes.set(title="Time", ylabel=f"ms for {self.sweeps} sweeps", yscale="log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_major_formatter("{x:g}")
        axes.yaxis.set_minor_locator(NullLocator())
        axes.legend(loc="lower left", fontsize=9)

    def _draw_quality(self, axes: Any, merge_every: int) -> None:
        serial = [run.perplexity for run in self.serial]
        axes.axhspan(min(serial), max(serial), color=INK, alpha=0.2, lw=0, label=f"serial, {len(serial)} seeds")
        for every in sorted({1, merge_every}):
            runs = self._tried(every)
            look = {"label": "merging every sweep"} if every == 1 else {"label": f"every {every} sweeps", "mfc": "w"}
            axes.plot(list(runs), [run.perplexity for run in runs.values()], **{**METHODS["adlda"], **look})
        scores = serial + [run.perplexity for run in self.runs.values()]
        axes.set_ylim(min(0.75 * min(serial), 0.9 * min(scores)), max(1.35 * max(serial), 1.03 * max(scores)))
        axes.set(title="Quality (measured)", ylabel="perplexity (lower is better)")
        axes.legend(loc="lower left", fontsize=9)

    def _tried(self, merge_every: int) -> dict[int, _Run]:
        return {workers: self.runs[workers, every] for workers, every in sorted(self.runs) if every == merge_every}
