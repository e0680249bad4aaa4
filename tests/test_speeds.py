"""The chart that sets the learner's kernel beside a reference."""

import numpy as np

from parlab import check
from parlab.gpu import cuda, on_gpu, placeholder
from parlab.recorded import Label
from parlab.teaching.speeds import YOURS, Bar, bar_chart, your_bars


def smoothing(extra):
    @cuda.jit
    def smooth_counts(counts, beta, out):
        i = cuda.grid(1)
        if i < counts.size:
            out[i] = counts[i] + beta + extra

    return smooth_counts


def test_only_a_kernel_that_was_found_correct_gets_a_bar():
    right, wrong = smoothing(0), smoothing(1)
    launch = 4096, 256, placeholder(2**20, np.int32), 0.5, placeholder(2**20)
    assert not check(wrong)
    assert your_bars([right, wrong, None], *launch) == []
    assert check(right)
    (bar,) = your_bars([right, wrong, None], *launch)
    assert (bar.name, bar.colour) == ("your smooth_counts", YOURS)
    assert bar.value > 0 and bar.label.startswith("measured" if on_gpu else "modelled")


def test_every_bar_says_where_it_came_from():
    bars = [
        Bar("ours", 1234.5, Label("recorded", "on a card")),
        Bar("your sum", 0.5, Label("modelled", "for a card"), YOURS),
    ]
    figure = bar_chart("A finding", bars, "time", "ms", claim="two sums")
    axes = figure.axes[0]
    assert [text.get_text() for text in axes.texts] == ["1,234 ms, recorded", "0.5 ms, modelled"]
    assert [bool(bar.get_hatch()) for bar in axes.patches] == [False, True]
    assert figure.get_suptitle() == "A finding\n(recorded on a card; modelled for a card)"
    assert figure.claim == "two sums, with your sum"
