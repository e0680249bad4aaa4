"""Helpers for the simulator's tests, as fixtures."""

import functools
import importlib.util
import itertools
import linecache
import math
from pathlib import Path

import numba
import numpy as np
import pytest

from parlab import simt

_cells = itertools.count(1)


@pytest.fixture(scope="session")
def cell():
    """Run source text the way a notebook runs a cell, and return its names."""

    def run(text, **names):
        file = f"<cell {next(_cells)}>"
        linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
        types = {name: getattr(numba, name) for name in "int32 uint32 int64 uint64 float32 float64".split()}
        space = {"cuda": simt.cuda, "np": np, "math": math, "numba": numba, **types, **names}
        exec(compile(text, file, "exec"), space)
        return space

    return run


@pytest.fixture(scope="session")
def kernel(cell):
    """Make a kernel of (x, out) from lines, with t, i and a shared array s at hand. The first is line 4."""

    def make(*lines, **names):
        head = ["t, i, s = cuda.threadIdx.x, cuda.grid(1), cuda.shared.array(64, float32)"]
        body = "".join(f"    {line}\n" for line in [*head, *lines])
        return cell(f"@cuda.jit\ndef kernel(x, out):\n{body}", **names)["kernel"]

    compiled_once = functools.cache(make)
    return lambda *lines, **names: make(*lines, **names) if names else compiled_once(*lines)


@pytest.fixture(scope="session")
def module():
    @functools.cache
    def load(name):
        spec = importlib.util.spec_from_file_location(name, Path(__file__).with_name(f"{name}.py"))
        loaded = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(loaded)
        return loaded

    return load
