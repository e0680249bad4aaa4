"""What the benchmarks share: the command line, and the report."""

import argparse
from collections.abc import Sequence

from parlab.recorded import Row
from parlab.teaching.experiment import table

__all__ = ["Row", "parser", "report", "require_gpu"]


def parser(description: str | None) -> argparse.ArgumentParser:
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)


def require_gpu() -> None:
    from parlab import gpu

    if not gpu.on_gpu:
        raise SystemExit(f"This benchmark needs a GPU. {gpu.description}")


def report(rows: Sequence[Row]) -> None:
    print(table(rows))
