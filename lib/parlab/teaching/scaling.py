"""The chart of a recorded method's speed and fit against the number of workers."""

from collections.abc import Sequence

from parlab.recorded import Recording
from parlab.teaching.style import GREY, METHODS, Picture, new_figure


def against_serial(recording: Recording, methods: Sequence[str]) -> tuple[Picture, dict[tuple[str, int], float]]:
    """Plot speed and log-likelihood by workers. Also return each (method, topics) line's last speed-up."""
    figure, (speed, quality) = new_figure("", 1, 2, size=(9.5, 4.2), sharex=True)
    sizes = sorted({row["n_topics"] for row in recording.rows})
    last = {}
    for method in methods:
        for n_topics, look in zip(sizes, [{}, {"linestyle": "--", "markerfacecolor": "white"}], strict=True):
            (serial,) = recording.where(method="serial", n_topics=n_topics)
            rows = recording.where(method=method, n_topics=n_topics)
            workers = [row["workers"] for row in rows]
            speed_ups = [row["tokens_per_second"] / serial["tokens_per_second"] for row in rows]
            style = {**METHODS[method], **look, "label": f"{METHODS[method]['label']}, {n_topics} topics"}
            speed.plot(workers, speed_ups, **style)
            quality.plot(workers, [row["log_likelihood"] - serial["log_likelihood"] for row in rows], **style)
            last[method, n_topics] = speed_ups[-1]
    speed.plot([1, workers[-1]], [1, workers[-1]], ":", color=GREY, label="ideal")
    speed.set(title="Speed of a sweep", ylabel="speed-up over serial", ylim=(0, None))
    speed.legend(loc="upper left")
    quality.axhline(0, color=GREY, linestyle=":")
    quality.set(title="Fit after equal sweeps", ylabel="log-likelihood per token, minus serial's\n(below 0 is worse)")
    for axes in speed, quality:
        axes.set(xlabel="workers", xticks=[1, *workers])
    return figure, last
