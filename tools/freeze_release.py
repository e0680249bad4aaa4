"""Write down what a release offers, for tests/released/ to hold every later version to it.

    PYTHONPATH=CHECKOUT/lib python tools/freeze_release.py CHECKOUT tests/released/COMMIT.json

CHECKOUT is a copy of the release. A name counts as offered if its notebooks or its docs use it.
"""

import argparse
import ast
import inspect
import json
import pkgutil
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any


def parameters(value: Any) -> list[list[Any]] | None:
    """Return each parameter's name, kind and default, or None for what has no signature."""
    function = getattr(value, "py_func", value)
    if not callable(function) or not getattr(function, "__module__", "").startswith("parlab"):
        return None
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # a plain subclass of a built-in exception
        return None
    return [[p.name, p.kind.name, _default(p.default)] for p in found]


def _default(value: Any) -> str | None:
    if value is inspect.Parameter.empty:
        return None
    return repr(value) if isinstance(value, bool | int | float | str | tuple | None) else "..."


def resolve(name: str) -> Any:
    """Return the object that "module:attribute.attribute" names, as `from module import attribute` would find it."""
    path, _, attributes = name.partition(":")
    value: Any = import_module(path)
    for attribute in filter(None, attributes.split(".")):
        if isinstance(value, ModuleType) and not hasattr(value, attribute):
            value = import_module(f"{value.__name__}.{attribute}")
        elif attribute in getattr(value, "__dataclass_fields__", {}):
            value = None
        else:
            value = getattr(value, attribute)
    return value


def _used_by(cells: list[str]) -> Iterator[str]:
    """Yield what a notebook imports from the library, and what it takes from the modules among that."""
    code = "\n".join(line for cell in cells for line in cell.splitlines() if not line.startswith("%"))
    nodes = list(ast.walk(ast.parse(code)))
    modules = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module and node.module.startswith("parlab"):
            for alias in node.names:
                yield f"{node.module}:{alias.name}"
                value = resolve(f"{node.module}:{alias.name}")
                if isinstance(value, ModuleType) and value.__name__.startswith("parlab"):
                    modules[alias.asname or alias.name] = value
    for node in nodes:
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id in modules:
            yield f"{modules[node.value.id].__name__}:{node.attr}"


def _documented(docs: str, words: set[str]) -> Iterator[str]:
    """Yield the modules that the docs name, and those of their own public names that the docs mention."""
    for found in pkgutil.walk_packages(import_module("parlab").__path__, "parlab."):
        short = found.name.removeprefix("parlab.")
        if "._" not in found.name and (found.name in docs or ("." in short and f"`{short}." in docs)):
            module = import_module(found.name)
            yield found.name
            own = [name for name, value in vars(module).items() if getattr(value, "__module__", "") == found.name]
            public = getattr(module, "__all__", [*own, *filter(str.isupper, vars(module))])
            yield from (f"{found.name}:{name}" for name in public if name in words and name[0] != "_")


def _members(name: str, words: set[str]) -> Iterator[str]:
    value = resolve(name)
    if inspect.isclass(value) and value.__module__.startswith("parlab"):
        members = {*dir(value), *getattr(value, "__dataclass_fields__", {})}
        yield from (f"{name}.{member}" for member in members if member in words and member[0] != "_")


def freeze(checkout: Path) -> dict[str, Any]:
    from parlab.teaching.checker import catalogue

    notebooks = {
        path.name: ["".join(c["source"]) for c in json.loads(path.read_bytes())["cells"] if c["cell_type"] == "code"]
        for path in sorted(checkout.glob("solutions/*.ipynb"))
    }
    docs = "\n".join(path.read_text(encoding="utf-8") for path in [checkout / "README.md", *checkout.glob("docs/*.md")])
    quoted = re.findall(r"```.*?```|`[^`\n]+`", docs, re.DOTALL)
    words = set(re.findall(r"\w+", " ".join(quoted)))
    names = {*_documented(docs, words), *(name for cells in notebooks.values() for name in _used_by(cells))}
    for name in list(names):  # a class that a function returns is offered too
        returned = getattr(resolve(name), "__annotations__", {}).get("return")
        if inspect.isclass(returned) and re.fullmatch(
            r"parlab(\.[^_.]\w*)+", f"{returned.__module__}.{returned.__name__}"
        ):
            names.add(f"{returned.__module__}:{returned.__name__}")
    words |= {word for cells in notebooks.values() for word in re.findall(r"\.(\w+)", " ".join(cells))}
    names |= {member for name in names for member in _members(name, words)}
    signatures = {name: parameters(resolve(name)) for name in sorted(names)}
    return {"names": signatures, "exercises": dict.fromkeys(sorted(catalogue())), "notebooks": notebooks}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("target", type=Path)
    arguments = parser.parse_args()
    sections = [
        f'"{title}": {{\n' + ",\n".join(f"{json.dumps(key)}: {json.dumps(row)}" for key, row in rows.items()) + "\n}"
        for title, rows in freeze(arguments.checkout).items()  # an entry to a line keeps the file readable
    ]
    arguments.target.write_text("{\n" + ",\n".join(sections) + "\n}\n", encoding="utf-8")
