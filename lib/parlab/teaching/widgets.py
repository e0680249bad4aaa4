"""Controls over a figure, which leave a still picture wherever no kernel is running."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from typing import Any

import ipywidgets
from matplotlib.figure import Figure

from parlab.teaching.style import alt_text, finding, png


class Explorer:
    """Shows `draw(**values)` under its controls, and redraws it when one of them moves."""

    def __init__(self, draw: Callable[..., Figure], **controls: Any) -> None:
        self.draw, self.controls = draw, controls
        self.figure = draw(**self.values)
        self.image = ipywidgets.Image(value=png(self.figure), layout={"max_width": "100%"})
        self.status = ipywidgets.Label()
        panel = ipywidgets.HBox([*controls.values(), self.status], layout={"flex_flow": "row wrap"})
        self.widget = ipywidgets.VBox([panel, self.image], layout={"align_items": "flex-start"})
        for control in controls.values():
            control.observe(self._redraw, names="value")

    @property
    def values(self) -> dict[str, Any]:
        return {name: control.value for name, control in self.controls.items()}

    def _redraw(self, _change: object) -> None:
        self.status.value = "working…"
        try:
            self.figure = self.draw(**self.values)
            self.image.value = png(self.figure)
        except BaseException as error:  # JupyterLab would hide this in its log, under a stale picture
            self.status.value = f"Could not redraw: {type(error).__name__} {error}"
            raise
        self.status.value = ""

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        still = b64encode(self.image.value).decode()
        data = {**self.widget._repr_mimebundle_(**options), "image/png": still, "text/plain": finding(self.figure)}
        return data, {"image/png": {"alt": alt_text(self.figure)}}


def slider(label: str, options: Sequence[Any], value: Any) -> ipywidgets.SelectionSlider:
    """Return a slider over `options` that redraws on release, not at every step of a drag."""
    return ipywidgets.SelectionSlider(
        description=label, options=list(options), value=value, continuous_update=False, style=_WHOLE_LABEL
    )


def choice(label: str, options: Sequence[Any], value: Any) -> ipywidgets.Dropdown:
    """Return a drop-down list of `options`."""
    return ipywidgets.Dropdown(description=label, options=list(options), value=value, style=_WHOLE_LABEL)


_WHOLE_LABEL = {"description_width": "initial"}
