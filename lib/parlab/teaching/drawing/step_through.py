"""The step-through of a traced kernel: one warp's lanes and its block's shared memory, statement by statement."""

import re
from collections.abc import Container
from textwrap import fill, shorten
from typing import NamedTuple

import ipywidgets
import numpy as np
import traitlets
from matplotlib.axes import Axes

from parlab.simt import Hazard, Trace, ceil_div
from parlab.simt.analyse.findings import HAZARDS
from parlab.simt.analyse.frames import BlockAccess, BlockFrame, Cells, block_frames
from parlab.simt.run.memory import Region
from parlab.teaching.drawing.boxes import Box, draw_boxes
from parlab.teaching.style import GREY, INK, RED, Look, Picture, new_figure
from parlab.teaching.widgets import Explorer, choice

PLAIN, ACTIVE, READ, WRITTEN, HAZARD = "#F4F4F4", "#9CCBE8", "#D6EAF6", "#F9D992", "#F3B48C"
KEY = "Simulated. Bold on orange: written in this step. Pale blue: read. · and ?: no value yet. 12k: about 12,000."
VERBS = {"load": "reads", "store": "writes", "atomic": "updates"}
SOURCE_ROWS, VARIABLE_ROWS, ACCESSES, SHARED_ROWS = 7, 6, 3, 8
LEFT = -5.2  # where the labels begin, in cells
TEXT: Look = {"va": "center_baseline", "parse_math": False}


class Row(NamedTuple):
    label: str
    texts: list[str]
    colours: list[str]


def _short(number: float | np.bool_) -> str:
    """Return a number in about four characters, which is all that a cell holds."""
    if isinstance(number, np.bool_):
        return "yes" if number else "no"
    if 9999.5 <= abs(float(number)) < 999_500:
        return f"{number / 1000:.0f}k"
    for digits in 4, 3, 2, 1:
        text = re.sub(r"e\+?(-?)0*", r"e\1", f"{number:.{digits}g}")
        text = re.sub(r"^(-?)0\.", r"\1.", text)
        if len(text.lstrip("-")) <= 4:
            break
    return text


def _variables(frame: BlockFrame) -> dict[str, Cells]:
    return {name: cells for (function, name), cells in frame.variables.items() if function == frame.place.function}


def _variable_rows(frame: BlockFrame, threads: range) -> list[Row]:
    """Return the variables of the running function; of many, those that changed last."""
    ours = _variables(frame)
    latest = sorted(ours, key=lambda name: ours[name].written_at.max())[-VARIABLE_ROWS:]
    return [_cells_row(name, cells, threads, frame, "·") for name, cells in ours.items() if name in latest]


def _cells_row(
    label: str, cells: Cells, positions: range, frame: BlockFrame, blank: str, read: Container[int] = ()
) -> Row:
    texts = [_short(cells.values[k]) if cells.written_at[k] >= 0 else blank for k in positions]
    colours = [WRITTEN if cells.written_at[k] == frame.number else READ if k in read else PLAIN for k in positions]
    return Row(label, texts, colours)


def _access_rows(access: BlockAccess, threads: range) -> list[Row]:
    made = {int(thread): k for k, thread in enumerate(access.threads)}
    colours = [(READ if access.kind == "load" else WRITTEN) if thread in made else PLAIN for thread in threads]
    labels = f"{VERBS[access.kind]} {access.region.name} at", "   leaving" if access.kind == "atomic" else "   value"
    return [
        Row(label, [_short(numbers[made[thread]]) if thread in made else "" for thread in threads], colours)
        for label, numbers in zip(labels, (access.elements, access.values))
    ]


def _shared_rows(frame: BlockFrame, region: Region, threads: range, count: int) -> list[Row]:
    """Return up to `count` rows of 32 elements: those that the warp is using, and then the first ones."""
    cells, accesses = frame.shared[region], [access for access in frame.accesses if access.region is region]
    read = {int(k) for access in accesses if access.kind == "load" for k in access.elements}
    used = {int(k) // 32 for access in accesses for k in access.elements[np.isin(access.threads, threads)]}
    size = len(cells.values)
    chosen = sorted(range(ceil_div(size, 32)), key=lambda row: row not in used)[:count]
    return [
        _cells_row(f"{region.name} from {start}", cells, range(start, min(start + 32, size)), frame, "?", read)
        for start in sorted(32 * row for row in chosen)
    ]


def _draw_rows(axes: Axes, rows: dict[float, Row]) -> None:
    boxes = []
    for y, row in rows.items():
        label = row.label if len(row.label) <= 20 else row.label[:19] + "…"
        axes.text(LEFT, y, label, size=8.5, **TEXT)
        for x, (text, colour) in enumerate(zip(row.texts, row.colours)):
            boxes.append(Box(x + 0.5, y, colour, text, style="bold" if colour == WRITTEN else "normal"))
    draw_boxes(axes, boxes, 0.95, 0.93, points=10, widest=14.5)


class StepThrough:
    """Draws the frames of one block."""

    def __init__(self, trace: Trace, block: int) -> None:
        self.trace, self.block, self.size = trace, block, int(np.prod(trace.block))
        frames, self.complete = block_frames(trace, block)
        if not frames:
            raise ValueError(f"{trace.kernel} has no statements to step through")
        self.frames = {frame.number: frame for frame in frames}
        self.hazards: dict[int, Hazard] = {}  # by frame
        for hazard in trace.hazards:
            before = [frame for frame in frames if frame.statement <= hazard.statement]
            recorded = self.complete or hazard.statement <= frames[-1].statement
            if before and recorded and hazard.threads[0][0] == block:
                frame = max(before, key=lambda frame: (frame.statement, frame.place == hazard.place))
                self.hazards.setdefault(frame.number, hazard)
        # Every frame gets room for the fullest, so that the picture keeps still as it is stepped.
        self.variable_rows = min(VARIABLE_ROWS, max(len(_variables(frame)) for frame in frames))
        self.access_rows = 2 * min(ACCESSES, max(len(frame.accesses) for frame in frames))
        shared = dict(list(frames[-1].shared.items())[:SHARED_ROWS])
        self.shared_rows = {
            region: min(ceil_div(len(cells.values), 32), SHARED_ROWS // len(shared)) for region, cells in shared.items()
        }

    def title(self, frame: BlockFrame) -> str:
        steps = f"{max(self.frames):,}" if self.complete else f"more than {max(self.frames):,}"
        if hazard := self.hazards.get(frame.number):
            finding = f"{HAZARDS[hazard.kind]} at line {hazard.line}"
        else:
            finding = f"{len(frame.threads):,} of {self.size:,} threads run line {frame.place.line}"
        return f"{frame.place.function}, block {self.block}, step {frame.number:,} of {steps}: {finding}"

    def rows(self, frame: BlockFrame, warp: int) -> list[Row | None]:
        threads, hazard = range(32 * warp, min(32 * warp + 32, self.size)), self.hazards.get(frame.number)
        involved = {thread for block, thread in hazard.threads if block == self.block} if hazard else set()
        active = np.isin(threads, frame.threads)
        marks = ["!" if thread in involved else "●" if on else "" for thread, on in zip(threads, active)]
        rows: list[Row | None] = [
            Row("thread", [str(thread) for thread in threads], ["white"] * len(threads)),
            Row("active", marks, [{"!": HAZARD, "●": ACTIVE, "": PLAIN}[mark] for mark in marks]),
        ]

        def add(section: list[Row], height: int) -> None:
            rows.extend([*section, *[None] * (height - len(section))])

        add(_variable_rows(frame, threads), self.variable_rows)
        accesses = [access for access in frame.accesses if np.isin(access.threads, threads).any()][-ACCESSES:]
        add([row for access in accesses for row in _access_rows(access, threads)], self.access_rows)
        if self.shared_rows:
            rows.append(Row("shared memory", [f"+{k}" for k in range(32)], ["white"] * 32))
        for region, count in self.shared_rows.items():
            add(_shared_rows(frame, region, threads, count) if region in frame.shared else [], count)
        return rows

    def draw(self, step: int, warp: int) -> Picture:
        frame = self.frames[step]
        rows, hazard = self.rows(frame, warp), self.hazards.get(step)
        source_rows = min(SOURCE_ROWS, len(self.trace.lines))
        top = source_rows + (2.5 if self.hazards else 0.5)
        height = 0.4 + 0.17 * (top + len(rows) + 1.5)
        figure, axes = new_figure(self.title(frame), size=(9, height))
        figure.set_layout_engine("none")  # which would draw every cell twice
        axes.set_position((0.01, 0, 0.98, 1 - 0.4 / height))
        axes.set(xlim=(LEFT, 32), ylim=(top + len(rows) + 1, -0.5))
        axes.axis("off")
        self._draw_source(axes, frame, hazard, source_rows)
        if hazard:
            message = fill(shorten(hazard.message, 260), 140)
            axes.text(LEFT, source_rows - 0.3, message, size=8, color=RED, va="top", parse_math=False)
        _draw_rows(axes, {top + k: row for k, row in enumerate(rows) if row})
        axes.text(LEFT, top + len(rows) + 0.3, KEY, size=8.5, color="#555555", **TEXT)
        return figure

    def _draw_source(self, axes: Axes, frame: BlockFrame, hazard: Hazard | None, count: int) -> None:
        places = [place for place in self.trace.lines if place.function == frame.place.function]
        first = max(0, min(places.index(frame.place) - count // 2, len(places) - count))
        for y, place in enumerate(places[first : first + count]):
            current = place == frame.place
            text = f"{'▶' if current else ' '}{place.line:>4} {place.source[:110]}"
            axes.text(LEFT, y, text, family="monospace", size=8.5, color=INK if current else GREY, **TEXT)
            if current:
                axes.axhspan(y - 0.5, y + 0.5, color=HAZARD if hazard else READ, linewidth=0)


class _Stepper(ipywidgets.HBox):
    """A slider between buttons that move it by one."""

    value = traitlets.Int()

    def __init__(self, first: int, last: int, value: int) -> None:
        slider = ipywidgets.IntSlider(value, first, last, continuous_update=False)
        back, on = (ipywidgets.Button(description=text, layout={"width": "80px"}) for text in ("◀ Back", "Next ▶"))
        back.on_click(lambda _: setattr(slider, "value", slider.value - 1))
        on.on_click(lambda _: setattr(slider, "value", slider.value + 1))
        super().__init__([back, on, slider])
        traitlets.link((slider, "value"), (self, "value"))


def explorer(view: StepThrough, step: int | None, warp: int | None) -> Explorer:
    """Return the controls over `view`. They start at the first hazard, unless told otherwise."""
    first, last = min(view.frames), max(view.frames)
    if step is not None and step not in view.frames:
        raise ValueError(f"step must be from {first:,} to {last:,}, not {step!r}")
    hazard_step = min(view.hazards, default=first)
    hazard_warp = view.hazards[hazard_step].threads[0][1] // 32 if view.hazards else 0
    stepper = _Stepper(first, last, step or hazard_step)
    warps = choice("warp", range(ceil_div(view.size, 32)), hazard_warp if warp is None else warp)
    warps.layout.width = "110px"

    def jump(_: object) -> None:
        warps.value, stepper.value = hazard_warp, hazard_step

    if view.hazards:
        button = ipywidgets.Button(description="First hazard")
        button.on_click(jump)
        stepper.children += (button,)
    return Explorer(view.draw, step=stepper, warp=warps)
