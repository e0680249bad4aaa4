"""One program's timeline: a row for the host, and one for each stream of the device."""

from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from parlab.gpu.model.calls.work import KERNEL, OPERATION, TO_DEVICE, TO_HOST
from parlab.gpu.model.summary import ProgramEstimate, label
from parlab.teaching.style import BLUE, GREEN, INK, ORANGE, PURPLE, WAITING

_LOOKS: dict[str, dict] = {
    "host: calling": {"facecolor": INK},
    "host: waiting": WAITING,
    TO_DEVICE: {"facecolor": ORANGE},
    OPERATION: {"facecolor": BLUE},
    KERNEL: {"facecolor": GREEN},
    TO_HOST: {"facecolor": PURPLE},
}
_CHARACTERS = 115  # that fit across the axes
_THINNEST = 1 / 250  # of the axes: a white outline would hide a thinner bar


def _bars(program: ProgramEstimate) -> dict[tuple[int, str], list[tuple[float, float, str]]]:
    """Return the start, the length and the name of each bar, by its stream (-1 for the host) and its look."""
    bars: dict[tuple[int, str], list[tuple[float, float, str]]] = {}
    for action in program.actions:
        busy = action.host - action.staging
        bars.setdefault((-1, "host: calling"), []).append((action.called, busy, ""))
        if action.staging:
            bars.setdefault((-1, TO_DEVICE), []).append((action.called + busy, action.staging, "copy to pinned memory"))
        if action.waited:
            bars.setdefault((-1, "host: waiting"), []).append((action.called + action.host, action.waited, ""))
        if action.seconds:
            bars.setdefault((action.stream, action.kind), []).append((action.start, action.seconds, label(action)))
    return bars


def draw_program(axes: Axes, program: ProgramEstimate, up_to: float) -> None:
    bars = _bars(program)
    streams = sorted({stream for stream, _ in bars} | {-1})
    for (stream, look), spans in bars.items():
        row = streams.index(stream)
        outlines = [0.5 if seconds > _THINNEST * up_to else 0 for _, seconds, _ in spans]
        style: dict = {"edgecolor": "white", "linewidth": outlines, "snap": False}
        axes.broken_barh([span[:2] for span in spans], (row - 0.38, 0.76), **style | _LOOKS[look])
        for start, seconds, name in spans:
            if name and len(name) < _CHARACTERS * seconds / up_to:
                colour = "white" if look in (OPERATION, KERNEL) else INK
                axes.text(
                    start + seconds / 2, row, name, ha="center", va="center", color=colour, size=8, parse_math=False
                )
    names = {-1: "host", 0: "device" if streams == [-1, 0] else "default stream"}
    axes.set_yticks(range(len(streams)), [names.get(stream, f"stream {stream}") for stream in streams])
    axes.set(xlim=(0, 1.01 * up_to), ylim=(len(streams) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)


def legend_of(programs: Iterable[ProgramEstimate]) -> list[Patch]:
    used = {look for program in programs for _, look in _bars(program)}
    return [Patch(label=name, linewidth=0, **look) for name, look in _LOOKS.items() if name in used]
