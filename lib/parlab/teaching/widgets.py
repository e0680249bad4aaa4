"""Controls over a figure, which leave a still picture wherever no kernel is running."""

from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
from matplotlib.figure import Figure
from traitlets import Unicode

from parlab.teaching.style import Output, alt_text, output, png

WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


class _Image(ipywidgets.Image):
    description = Unicode().tag(sync=True)  # the browser's code for a tooltip fails on a widget that has none


class Explorer:
    """Shows `draw(**values)` under its controls, and redraws it when one of them moves."""

    def __init__(self, draw: Callable[..., Figure], **controls: ipywidgets.ValueWidget) -> None:
        self.draw, self.controls = draw, controls
        self.image = _Image(layout={"max_width": "100%"})
        self._draw()
        self.status = ipywidgets.Label()
        panel = ipywidgets.HBox([*controls.values(), self.status], layout={"flex_flow": "row wrap"})
        self.widget = ipywidgets.VBox([panel, self.image], layout={"align_items": "flex-start"})
        for control in controls.values():
            control.observe(self._redraw, names="value")

    @property
    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _draw(self) -> None:
        self.figure = self.draw(**self.values)
        self.image.value = png(self.figure)
        self.image.tooltip = alt_text(self.figure)  # the widget has no alt text, and a screen reader reads this instead

    def _redraw(self, _change: object) -> None:
        self.status.value = "working…"
        try:
            self._draw()
        except BaseException as error:  # JupyterLab would hide this in its log, under a stale picture
            self.status.value = f"Could not redraw: {type(error).__name__} {error}"
            raise
        self.status.value = ""

    def _repr_mimebundle_(self, **_: object) -> Output:
        data, metadata = output(self.figure, self.image.value)
        # Written out, since ipywidgets 7, which Colab has, gives its widgets no `_repr_mimebundle_`.
        view = {"version_major": 2, "version_minor": 0, "model_id": self.widget.model_id}
        return {**data, WIDGET_VIEW: view}, metadata


def slider(label: str, options: Sequence[object], value: object) -> ipywidgets.SelectionSlider:
    """Return a slider over `options` that redraws on release, not at every step of a drag."""
    return ipywidgets.SelectionSlider(
        description=label, options=list(options), value=value, continuous_update=False, style=_WHOLE_LABEL
    )


def choice(label: str, options: Sequence[object], value: object) -> ipywidgets.Dropdown:
    """Return a drop-down list of `options`."""
    return ipywidgets.Dropdown(description=label, options=list(options), value=value, style=_WHOLE_LABEL)


_WHOLE_LABEL = {"description_width": "initial"}
