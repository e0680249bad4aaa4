"""What the benchmarks share: the command line, and the report."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from parlab.recorded import Row

sys.path.append(str(Path(__file__).resolve().parents[1] / "tools"))  # for the code that makes recordings

from recordings.store import table  # noqa: E402

__all__ = ["Row", "parser", "report", "require_gpu"]


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def require_gpu() -> None:
    from parlab import gpu

    if not gpu.on_gpu:
        raise SystemExit(f"This benchmark needs a GPU. {gpu.description}")


def report(rows: Sequence[Row]) -> None:
    print(table(rows))
