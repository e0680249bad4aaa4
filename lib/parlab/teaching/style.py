"""The look of every figure. Importing this also styles a learner's own Matplotlib plots."""

from io import BytesIO
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.figure import Figure

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, GREY, INK = "#CC79A7", "#56B4E9", "#F0E442", "#999999", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY]

# A method keeps its colour, marker and name through the course: `axes.plot(x, y, **METHODS["pcgs"])`.
METHODS: dict[str, dict[str, Any]] = {
    "serial": {"color": INK, "marker": "o", "label": "serial"},
    "adlda": {"color": BLUE, "marker": "s", "label": "AD-LDA"},
    "pcgs": {"color": ORANGE, "marker": "^", "label": "PCGS"},
    "warp": {"color": GREEN, "marker": "D", "label": "warp per document"},
    "tomotopy": {"color": GREY, "marker": "x", "label": "tomotopy"},
}

matplotlib.rcParams.update(
    {
        "axes.prop_cycle": cycler(color=PALETTE),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "axes.titlesize": 11,
        "figure.facecolor": "white",  # stays readable in a dark theme
        "figure.titlesize": 12,
        "figure.titleweight": "bold",
        "font.size": 10,
        "legend.frameon": False,
    }
)


class Picture(Figure):
    """A figure that shows itself as the last line of a cell, with no pyplot state to close afterwards."""

    claim = ""  # see `new_figure`

    def _repr_png_(self) -> tuple[bytes, dict[str, str]]:
        return png(self), {"alt": alt_text(self)}

    def __repr__(self) -> str:
        return finding(self)


def _title(figure: Figure) -> str:
    return " ".join(figure.get_suptitle().split())


def alt_text(figure: Figure) -> str:
    """Return what a figure shows, for a reader who cannot see it."""
    return ". ".join(filter(None, [getattr(figure, "claim", ""), _title(figure)]))


def finding(figure: Figure) -> str:
    """Return a figure's text output. The tests compare it with the stored one, as far as "on this run"."""
    if claim := getattr(figure, "claim", ""):
        return f"<figure: {claim}; on this run: {_title(figure)}>"
    return f"<figure: {_title(figure)}>"


def new_figure(
    title: str,
    rows: int = 1,
    columns: int = 1,
    *,
    size: tuple[float, float] = (8, 3.6),
    claim: str = "",
    **options: Any,
) -> tuple[Picture, Any]:
    """Return a figure and its axes. The title states the finding; `options` go to `Figure.subplots`.

    A title with a time or a Gibbs chain's numbers differs between machines. Such a figure also needs a `claim`:
    the part of its finding that holds on every machine, worked out from the same data, such as which bar is longest.
    """
    figure = Picture(figsize=size, dpi=100, layout="constrained")
    figure.suptitle(title, wrap=True)
    figure.claim = claim
    return figure, figure.subplots(rows, columns, **options)


def counted(number: int, noun: str) -> str:
    """Return "1 step" or "1,024 steps", for a title."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def png(figure: Figure) -> bytes:
    buffer = BytesIO()
    figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def not_measured(benchmark: str) -> Picture:
    """Return the notice that stands in for a chart whose benchmark has no recording."""
    figure, axes = new_figure("Not measured", size=(8, 1.2))
    command = f"python benchmarks/{benchmark}.py --record"
    axes.text(
        0.5,
        0.5,
        f"This chart needs a GPU or many cores. On such a machine, record it with\n{command}",
        ha="center",
        va="center",
    )
    axes.set_axis_off()
    return figure
