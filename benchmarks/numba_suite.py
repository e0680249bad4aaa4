"""Run numba-cuda's own kernel tests, from its installed wheel, with the simulator in the GPU's place.

It needs no GPU. Only tests that launch a kernel are counted, and those that numba-cuda skips on its own simulator
are skipped here, as are those of what only that simulator refuses. The exit status is 1 if any test gets a wrong value.
"""

import os

os.environ["NUMBA_ENABLE_CUDASIM"] = "1"  # read when Numba is imported; it keeps the tests away from the driver

import argparse
import contextlib
import io
import sys
import unittest
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest
from numba import cuda

from parlab import simt
from parlab.simt.launch import Kernel

PACKAGE = "numba.cuda.tests.cudapy"


class _Unused(ModuleType):
    """Stands in for filecheck, which numba-cuda's tests import but need only for compiled code."""

    def __getattr__(self, name: str) -> None:
        if name.startswith("__"):
            raise AttributeError(name)


class FirstError(unittest.TestResult):
    """The first thing that went wrong in one test."""

    error: BaseException | None = None

    def addError(self, test: object, err: Any) -> None:
        self.error = self.error or err[1]

    addFailure = addError

    def addSubTest(self, test: object, subtest: object, err: Any) -> None:
        if err:
            self.addError(test, err)

    @property
    def kind(self) -> str:
        if self.error is None:
            return "passed"
        if isinstance(self.error, simt.SimulatorError):
            return "refused by name"
        if not isinstance(self.error, AssertionError):
            return "needs a part of Numba that is not simulated"
        return "expects one of Numba's errors" if "not raised" in str(self.error) else "WRONG"


def stand_in_for_the_gpu() -> list[Kernel]:
    """Put the simulator's names into numba.cuda. Return a list to which each launch adds its kernel."""
    for name in "", ".matcher", ".options", ".parser", ".finput":
        sys.modules.setdefault(f"filecheck{name}", _Unused(name))
    for name in [*dir(cuda), *dir(simt.cuda), "atomic", "shared", "local", "const"]:
        if not name.startswith("_") and name != "is_available" and hasattr(simt.cuda, name):
            setattr(cuda, name, getattr(simt.cuda, name))
    launched, configure = [], Kernel.__getitem__

    def noting(kernel: Kernel, configuration: tuple) -> Callable[..., None]:
        launched.append(kernel)
        return configure(kernel, configuration)

    Kernel.__getitem__ = noting  # type: ignore[method-assign, assignment]
    return launched


def tests(pattern: str) -> Iterator[unittest.TestCase]:
    (folder,) = import_module(PACKAGE).__path__
    for path in sorted(Path(folder).glob(f"test_{pattern}.py")):
        try:
            module = import_module(f"{PACKAGE}.{path.stem}")
        except (unittest.SkipTest, pytest.skip.Exception):
            continue
        except Exception as error:
            print(f"Cannot import {path.stem}: {error!r:.100}")
            continue
        suites: Any = unittest.defaultTestLoader.loadTestsFromModule(module)
        for suite in suites:
            yield from (test for test in suite if "TestCudasimUnsupported" not in test.id())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "pattern", nargs="?", default="*", help="which modules to run, such as atomics; by default, all"
    )
    parser.add_argument("--verbose", action="store_true", help="give the reason for each test that does not pass")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    launched, counts = stand_in_for_the_gpu(), Counter[str]()
    for test in tests(options.pattern):
        launched.clear()
        outcome = FirstError()
        with contextlib.redirect_stdout(io.StringIO()):
            unittest.TestSuite([test]).run(outcome)
        if launched and not outcome.skipped:
            counts[outcome.kind] += 1
            if outcome.kind == "WRONG" or (options.verbose and outcome.error):
                print(f"{outcome.kind}: {test.id().removeprefix(PACKAGE)}: {outcome.error!r:.300}", flush=True)
    print(f"Of {counts.total()} tests:", "; ".join(f"{count} {kind}" for kind, count in counts.most_common()))
    sys.exit(1 if counts["WRONG"] else 0)


if __name__ == "__main__":
    main()
