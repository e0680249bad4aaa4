"""Bar charts of times and speeds, in which every bar says whether it was measured, recorded or modelled."""

from collections.abc import Sequence
from typing import NamedTuple

from matplotlib.axes import Axes

from parlab._types import Extent, Kernel
from parlab.recorded import Label
from parlab.teaching.checker import solved
from parlab.teaching.style import BLUE, PURPLE, Picture, new_figure

YOURS = PURPLE  # the colour of the learner's own code, on every chart


class Bar(NamedTuple):
    name: str
    value: float  # in the chart's unit
    label: Label  # where the value came from
    colour: str = BLUE
    remark: str = ""  # shown after the value

    @property
    def source(self) -> str:
        return self.label.source


def your_bars(answers: Sequence[Kernel | None], blocks: Extent, threads: Extent, *args: object) -> list[Bar]:
    """Return the milliseconds of this launch for each of the learner's kernels that `check` has found correct."""
    from parlab.gpu.timing import time_launch  # not at the top: a lesson on threads need not start CUDA

    bars = []
    for kernel in answers:
        if kernel is not None and solved(kernel):
            time = time_launch(kernel, blocks, threads, *args)
            bars.append(Bar(f"your {kernel.py_func.__name__}", 1e3 * time.seconds, time.label, YOURS))
    return bars


def with_yours(claim: str, bars: Sequence[Bar]) -> str:
    """Add the names of the learner's bars to a figure's claim."""
    yours = [bar.name for bar in bars if bar.colour == YOURS]
    return f"{claim}, with {', '.join(yours)}" if yours else claim


def draw_bars(axes: Axes, bars: Sequence[Bar], quantity: str, unit: str) -> None:
    """Draw the bars from the top down. A modelled one is hatched."""
    values, colours = [bar.value for bar in bars], [bar.colour for bar in bars]
    hatches = ["//" if bar.source == "modelled" else "" for bar in bars]
    drawn = axes.barh(range(len(bars)), values, color=colours, edgecolor="white", hatch=hatches)
    axes.bar_label(drawn, [_caption(bar, unit) for bar in bars], padding=3, size=9)
    axes.set_yticks(range(len(bars)), [bar.name for bar in bars])
    axes.set(xlim=(0, 1.35 * max(values)), ylim=(len(bars) - 0.4, -0.6))
    axes.set_xlabel(f"{quantity} ({unit})" if unit else quantity)


def _caption(bar: Bar, unit: str) -> str:
    number = f"{bar.value:,.0f}" if bar.value >= 100 else f"{bar.value:.3g}"
    amount = f"{number}{unit}" if unit in ("", "%", "x") else f"{number} {unit}"
    return f"{amount} ({bar.remark}), {bar.source}" if bar.remark else f"{amount}, {bar.source}"


def sources(bars: Sequence[Bar]) -> str:
    """Return the line under a title that says where the bars came from."""
    return f"({'; '.join(dict.fromkeys(bar.label for bar in bars))})"


def bar_chart(finding: str, bars: Sequence[Bar], quantity: str, unit: str = "", *, claim: str = "") -> Picture:
    """Draw the bars under their finding.

    The `claim` (see `new_figure`) is the finding, unless that rests on times that may be measured here. Then it says
    only what the chart shows. It gains the names of the learner's bars.
    """
    claim = with_yours(claim or finding, bars)
    figure, axes = new_figure(f"{finding}\n{sources(bars)}", size=(8.6, 1.4 + 0.33 * len(bars)), claim=claim)
    draw_bars(axes, bars, quantity, unit)
    return figure
