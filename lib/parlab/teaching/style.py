"""The look of every figure. Importing this also styles a learner's own Matplotlib plots."""

import os
from base64 import b64encode
from html import escape
from io import BytesIO
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

Output = tuple[dict[str, object], dict[str, object]]  # a cell's output: its data and its metadata, by MIME type
Look = dict[str, Any]  # keyword arguments for one of Matplotlib's methods

# Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, GREY, INK = "#CC79A7", "#56B4E9", "#F0E442", "#999999", "#222222"
PALETTE = [BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, GREY]
WAITING: Look = {"facecolor": "#EEEEEE", "edgecolor": "#BBBBBB", "hatch": "///"}  # a bar on a timeline

# A method keeps its colour, marker and name through the course: `axes.plot(x, y, **METHODS["pcgs"])`.
METHODS: dict[str, Look] = {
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

    def _repr_mimebundle_(self, **_: object) -> Output:
        return output(self, png(self))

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


def output(figure: Figure, image: bytes) -> Output:
    """Return the data and metadata of a cell's output that shows `image`, the figure's PNG."""
    encoded, alt = b64encode(image).decode(), alt_text(figure)
    data: dict[str, object] = {"image/png": encoded, "text/plain": finding(figure)}
    if "JPY_SESSION_NAME" in os.environ:  # under JupyterLab, which takes alt text only from HTML
        data["text/html"] = f'<img src="data:image/png;base64,{encoded}" alt="{escape(alt)}" style="max-width: 100%">'
    return data, {"image/png": {"alt": alt}}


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
    the part of its finding that holds on every machine. That is never which of two measured times is the longer.
    """
    figure = Picture(figsize=size, dpi=100, layout="constrained")
    figure.suptitle(title, wrap=True)
    figure.claim = claim
    return figure, figure.subplots(rows, columns, **options)


def counted(number: int, noun: str) -> str:
    """Return "1 step" or "1,024 steps", for a title."""
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def png(figure: Figure) -> bytes:
    """Return the figure's picture. `savefig` gives the same one, but draws a figure that has a layout twice."""
    buffer = BytesIO()
    FigureCanvasAgg(figure).print_png(buffer, metadata={"Software": None})
    return buffer.getvalue()
