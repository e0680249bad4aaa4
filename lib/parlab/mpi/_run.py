"""`run`: start ranks, give them one piece of code, and collect what they return and print."""

import ast
import linecache
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from parlab._types import Communicator
from parlab._validate import real_number
from parlab.mpi._buffers import with_causes
from parlab.mpi._reports import SOURCE_NAME, by_rank
from parlab.mpi.job import Job


@dataclass(frozen=True)
class Result:
    """What the ranks returned and printed. Each list has one entry per rank, in rank order."""

    values: list[Any]
    stdout: list[str]
    stderr: list[str]

    def __str__(self) -> str:
        return by_rank(self.stdout)


def run(
    source: str | Callable[..., object],
    ranks: int = 4,
    timeout: float | None = 60,
    *,
    variables: Mapping[str, object] | None = None,
    imports: Sequence[str] = (),
) -> Result:
    """Run `source` on `ranks` new processes, and raise `LaunchError` if one fails or `timeout` seconds pass.

    Source text finds `comm`, `rank`, `size` and a copy of `variables` defined, and a rank's value is that of its last
    line, as in a notebook. A function is called as `source(comm, **variables)`. Start-up is not part of `timeout`.
    `imports` is as for `Job`.
    """
    if not (isinstance(source, str) or callable(source)):
        raise TypeError(f"source must be Python source text or a function of (comm), not {source!r}")
    if not isinstance(variables, Mapping | None):
        raise TypeError(f"variables must be a dict of names and values, not {variables!r}")
    if timeout is not None:
        real_number("timeout", timeout, 0.001)
    with Job(ranks, imports=imports) as job:
        values = job.call(_execute, source, dict(variables or {}), timeout=timeout)
        return Result(values, job.output("stdout"), job.output("stderr"))


def _execute(comm: Communicator, source: str | Callable[..., object], variables: dict[str, object]) -> object:
    comm = vars(sys.modules["mpi4py.MPI"])["COMM_WORLD"] = with_causes(comm)
    if not isinstance(source, str):
        return source(comm, **variables)
    linecache.cache[SOURCE_NAME] = len(source), None, source.splitlines(keepends=True), SOURCE_NAME
    main = sys.modules["__main__"] = ModuleType("__main__")  # where pickle looks for the source's own classes
    scope = vars(main)
    scope.update({"comm": comm, "rank": comm.rank, "size": comm.size, **variables})
    tree = ast.parse(source, SOURCE_NAME)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    exec(compile(tree, SOURCE_NAME, "exec"), scope)
    return eval(compile(ast.Expression(last.value), SOURCE_NAME, "eval"), scope) if isinstance(last, ast.Expr) else None
