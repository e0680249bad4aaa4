"""Figures and widgets for lesson 11, ring all-reduce."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch, Rectangle

from parlab import images, network
from parlab.lessons.ring_allreduce.experiments import emulated, timings
from parlab.lessons.ring_allreduce.timing import PLANS, on_a_network, one_message, race, what_if
from parlab.mpi.collectives import ring_allreduce
from parlab.mpi.job import Job
from parlab.mpi.replay import trace
from parlab.mpi.traffic import Log, Message, timeline
from parlab.teaching.style import BLUE, GREEN, GREY, INK, ORANGE, PURPLE, RED, new_figure
from parlab.teaching.widgets import Explorer, slider

__all__ = ["emulated", "on_a_network", "one_message", "plans", "race", "ring_steps", "timings", "training", "what_if"]

_RANKS = 4
_RANK_COLOURS = BLUE, ORANGE, GREEN, PURPLE  # as in lesson 10


def ring_steps() -> Explorer:
    """Run the library's ring on 2 to 4 real ranks, in one launch, and step through its messages."""
    arrays = {size: _starting_arrays(size) for size in range(2, _RANKS + 1)}
    with Job(_RANKS) as job:
        log = partial(trace, ring_allreduce, setup=lambda comm: [arrays[comm.size][comm.rank]], keep_data=True, job=job)
        sent = {size: timeline(log(size)) for size in arrays}
    step, ranks = slider("step", range(1, sent[_RANKS][-1].step + 1), 1), slider("ranks", list(sent), _RANKS)

    def fit_steps(_change: object) -> None:
        last = sent[ranks.value][-1].step
        kept = min(step.value, last)
        step.options = range(1, last + 1)
        step.value = kept

    ranks.observe(fit_steps, names="value")  # before the explorer's own observer, which draws
    return Explorer(lambda step, ranks: _ring_step(sent[ranks], ranks, step), step=step, ranks=ranks)


def _starting_arrays(size: int) -> np.ndarray:
    """Return a row for each rank, whose sums can be read: the digit is the chunk, from 1, and its place is the rank."""
    return np.outer(10 ** np.arange(size), np.arange(1, size + 1))


def _chunk(message: Message) -> int:
    return int(str(message.data[0])[0]) - 1


def _held(sent: Sequence[Message], size: int, step: int) -> np.ndarray:
    """Replay the messages up to `step`, and return what each rank then holds."""
    held = _starting_arrays(size)
    for message in sent:
        if message.step <= step:
            kept = held[message.dest, _chunk(message)] if message.step < size else 0
            held[message.dest, _chunk(message)] = kept + message.data[0]
    return held


def _ring_step(sent: Sequence[Message], size: int, step: int) -> Figure:
    phase = "reduce-scatter: each rank adds" if step < size else "all-gather: each rank keeps"
    title = f"Step {step} of {sent[-1].step}, {phase} the chunk that arrives (measured)"
    figure, (before, after) = new_figure(title, 1, 2, size=(9, 4.2))
    _grid(before, _held(sent, size, step - 1), "before, with the messages")
    _grid(after, _held(sent, size, step), "after")
    for message in (message for message in sent if message.step == step):
        x, y = _chunk(message), message.source
        # The last rank's message leaves by the bottom edge and comes in at the top.
        for start in {y, message.dest - 1}:
            arrow = {"arrowstyle": "-|>", "color": INK, "linewidth": 2, "shrinkA": 0, "shrinkB": 0}
            before.annotate("", (x, start + 0.72), (x, start + 0.28), arrowprops=arrow)
        after.add_artist(Rectangle((x - 0.44, message.dest - 0.27), 0.88, 0.54, fill=False, linewidth=2.5))
    key = [Patch(color=_RANK_COLOURS[rank], alpha=0.45, label=f"includes rank {rank}") for rank in range(size)]
    key.append(Patch(fill=False, linewidth=2, label="just changed"))
    figure.legend(handles=key, loc="outside lower center", ncols=size + 1)
    return figure


def _grid(axes: Axes, held: np.ndarray, title: str) -> None:
    size = len(held)
    for (rank, chunk), value in np.ndenumerate(held):
        for place, digit in enumerate(f"{value:0{size}}"):
            if digit != "0":
                corner, colour = (chunk - 0.44 + 0.88 * place / size, rank - 0.27), _RANK_COLOURS[size - 1 - place]
                axes.add_artist(Rectangle(corner, 0.88 / size, 0.54, color=colour, alpha=0.45, linewidth=0))
        axes.add_artist(Rectangle((chunk - 0.44, rank - 0.27), 0.88, 0.54, fill=False, color=GREY))
        axes.text(chunk, rank, str(value), ha="center", va="center", fontsize=12)
    axes.set(title=title, xlim=(-0.5, size - 0.5), ylim=(size - 0.2, -0.8), frame_on=False)
    axes.set_xticks(range(size), [f"chunk {chunk}" for chunk in range(size)])
    axes.set_yticks(range(size), [f"rank {rank}" for rank in range(size)])
    axes.tick_params(length=0)


def plans(logs: Mapping[str, Sequence[Log]]) -> Figure:
    """Draw each plan's messages, step by step. An arrow's thickness is its share of the longest message."""
    sent = {name: timeline(ranks) for name, ranks in logs.items()}
    steps = {name: messages[-1].step for name, messages in sent.items()}
    busiest = {name: max(log.bytes_sent for log in ranks) for name, ranks in logs.items()}
    longest = max(message.nbytes for messages in sent.values() for message in messages)
    title = (
        f"Fewest steps: {min(steps, key=steps.__getitem__)}. "
        f"Fewest bytes from the busiest rank: {min(busiest, key=busiest.__getitem__)} (measured)"
    )
    widths = [count + 0.6 for count in steps.values()]
    figure, panels = new_figure(title, 1, len(sent), size=(9.5, 3.2), sharey=True, width_ratios=widths)
    for axes, (name, messages) in zip(panels, sent.items()):
        size = len(logs[name])
        axes.hlines(range(size), 0.5, steps[name] + 0.5, color=GREY, linewidth=0.8)
        for message in messages:
            arrow = {"arrowstyle": "-|>", "color": PLANS[name]["color"], "linewidth": 3.2 * message.nbytes / longest}
            start, end = (message.step - 0.4, message.source), (message.step + 0.4, message.dest)
            axes.annotate("", end, start, arrowprops=arrow)
        axes.set(title=name, xlabel="step", xticks=range(1, steps[name] + 1), ylim=(size - 0.7, -0.3))
        axes.set_yticks(range(size), [f"rank {rank}" for rank in range(size)])
        axes.spines["left"].set_visible(False)
    return figure


def training(
    one_process: Mapping[int, np.ndarray], together: Mapping[int, np.ndarray], alone: Mapping[int, np.ndarray]
) -> Figure:
    """Compare three runs, each a dict from the number of updates to the parameters."""
    pixels, labels = images.load("validation")
    updates = list(one_process)

    def gaps(run: Mapping[int, np.ndarray]) -> list[float]:
        return [float(np.abs(run[update] - one_process[update]).max()) for update in updates]

    title = f"With all-reduce, no parameter is further than {max(gaps(together)):.0e} from one process's (measured)"
    same = ["stay within" if max(gaps(run)) < 1e-10 else "stray beyond" for run in (together, alone)]
    claim = f"With all-reduce the parameters {same[0]} 1e-10 of one process's, and without it they {same[1]} that"
    figure, (left, right) = new_figure(title, 1, 2, size=(9, 3.9), claim=claim)
    for run, colour, line, width, label in (
        (one_process, GREY, "-", 5, "one process, whole batches"),
        (together, BLUE, "o-", 1, "rank 0, with all-reduce"),
        (alone, RED, "x--", 1, "rank 0, without"),
    ):
        scores = [100 * network.accuracy(run[update], pixels, labels) for update in updates]
        left.plot(updates, scores, line, color=colour, linewidth=width, markersize=4, label=label)
        if run is not one_process:
            right.semilogy(updates[1:], gaps(run)[1:], line, color=colour, linewidth=width, markersize=4)
    left.set(xlabel="updates", ylabel="unseen images classified correctly (%)")
    right.set(xlabel="updates", ylabel="largest difference from one process")
    left.legend(loc="lower right")
    return figure
