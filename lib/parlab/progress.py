"""Progress bars for long loops. PARLAB_PROGRESS=0 turns them off."""

import io
import os
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress_bar(
    items: Iterable[object] | None = None, label: str = "", *, total: int | None = None, show: bool = True
) -> tqdm:
    """Return a tqdm bar that appears only if the loop takes a while, and leaves nothing behind."""
    hidden = not show or os.environ.get("PARLAB_PROGRESS") == "0"
    in_notebook = "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
    bar, file = (_NotebookBar, io.StringIO()) if in_notebook else (tqdm, None)  # tqdm writes "\r" on closing
    return bar(items, desc=label, total=total, delay=0.5, leave=False, disable=hidden, file=file)


class _NotebookBar(tqdm):
    """A line of text that is redrawn in place. tqdm's own widget would be saved, and reopen as an error."""

    _handle: Any = None

    def display(self, msg: str | None = None, pos: int | None = None) -> bool:
        from IPython.display import display

        text = self.format_meter(**{**self.format_dict, "ncols": 90, "ascii": False}) if msg is None else msg
        content = {"text/plain": text} if text else {}
        if self._handle:
            self._handle.update(content, raw=True)
        elif text:
            self._handle = display(content, raw=True, display_id=True)
        return True
