"""Show a reopened notebook's still pictures. JupyterLab would show an error for each widget whose kernel is gone."""

from typing import Any

from jupyter_server.services.contents.largefilemanager import AsyncLargeFileManager

_VIEW = "application/vnd.jupyter.widget-view+json"


def keep_stills(notebook: dict[str, Any]) -> None:
    """Replace each widget by the picture stored beside it, or by nothing, unless the widgets' state is stored too."""
    if "widgets" in notebook.get("metadata", {}):
        return
    for cell in notebook.get("cells", []):
        for output in list(cell.get("outputs", [])):
            if output.get("data", {}).pop(_VIEW, None) and "image/png" not in output["data"]:
                cell["outputs"].remove(output)


class StillsManager(AsyncLargeFileManager):
    """Applies `keep_stills` on saving, for other viewers, and on opening, for notebooks that were saved elsewhere."""

    async def get(self, *arguments: Any, **options: Any) -> dict[str, Any]:
        return _with_stills(await super().get(*arguments, **options))

    async def save(self, model: dict[str, Any], path: str = "") -> dict[str, Any]:
        return await super().save(_with_stills(model), path)


def _with_stills(model: dict[str, Any]) -> dict[str, Any]:
    if model.get("type") == "notebook" and isinstance(model.get("content"), dict):
        keep_stills(model["content"])
    return model
