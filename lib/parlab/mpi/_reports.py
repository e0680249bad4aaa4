"""What a failed job says: which rank failed, where each was waiting, and what they had printed."""

import ast
import contextlib
import linecache
import sysconfig
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from traceback import FrameSummary

SOURCE_NAME = "<mpi source>"

_PARLAB = Path(__file__).parents[1]
_WRAPPERS = "_forker _rank _run _arguments _buffers _clock _requests replay traffic".split()
_PLUMBING = tuple(str(_PARLAB / "mpi" / f"{name}.py") for name in _WRAPPERS)
_PLUMBING += (str(_PARLAB / "teaching" / "ranks.py"), str(_PARLAB / "teaching" / "checking"))  # a file and a folder
_PLUMBING += (ast.__file__, contextlib.__file__, "<frozen runpy>")
_LIBRARIES = (str(_PARLAB), sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "<frozen")


class LaunchError(RuntimeError):
    """Ranks could not start, failed or ran out of time. None of them is still running."""

    def __init__(self, message: str, *, timed_out: bool = False, stdout: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.timed_out = timed_out
        self.stdout = list(stdout)  # what each rank had printed

    def _render_traceback_(self) -> list[str]:
        """Have IPython show the ranks' story alone, since this process only waited for them."""
        return [f"LaunchError: {self}"]


@dataclass(frozen=True)
class Frame:
    """A line of a rank's stack."""

    file: str
    number: int
    function: str
    text: str

    @classmethod
    def all_of(cls, stack: Sequence[FrameSummary]) -> list["Frame"]:
        """Convert a stack, without the frames that start the user's code or lie inside mpi4py."""
        kept = [f for f in stack if not f.filename.startswith(_PLUMBING) and not f.name.startswith("mpi4py.")]
        return [cls(f.filename, f.lineno or 0, f.name, f.line or "") for f in kept]

    def __str__(self) -> str:
        text = self.text or linecache.getline(self.file, self.number).strip()  # only the notebook knows its cells
        function = "" if self.function == "<module>" else f" in {self.function}"
        in_cell = self.file.startswith("<") or "ipykernel_" in self.file
        file = "" if in_cell else f" of {Path(self.file).name}"
        return f"line {self.number}{file}{function}" + (f": {text}" if text else "")


@dataclass(frozen=True)
class Failure:
    """An exception on a rank."""

    stack: list[Frame]
    error: str


def failed(failures: Mapping[int, Failure]) -> str:
    """Show the lowest failed rank's traceback, and one line for each rank that failed differently."""
    first = min(failures)
    alike = [rank for rank in sorted(failures) if failures[rank] == failures[first]]
    stack = [f"  {frame}" for frame in failures[first].stack]
    if len(stack) > 20:
        stack[10:-10] = [f"  ... {len(stack) - 20} more calls ..."]
    lines = [f"{_named(alike)} failed.", *stack, failures[first].error]
    lines += [f"Rank {r} failed too: {f.error}" for r, f in sorted(failures.items()) if r not in alike]
    return "\n".join(lines)


def stuck(headline: str, ranks: int, finished: Sequence[int], stacks: Mapping[int, list[Frame]]) -> str:
    """Say where each rank was when the time ran out, or the user interrupted."""
    places: dict[str, list[int]] = {}
    for rank in range(ranks):
        if rank in finished:
            place = "had finished"
        elif stacks.get(rank):
            own = [frame for frame in stacks[rank] if not frame.file.startswith(_LIBRARIES)]
            place = f"stopped at {(own or stacks[rank])[-1]}"
        else:
            place = "was busy loading or running compiled code"
        places.setdefault(place, []).append(rank)
    lines = [f"  {_named(group)} {place}" for place, group in places.items()]
    return "\n".join([headline, *lines])


def aborted(stderr: Sequence[str]) -> str:
    """Name the ranks that called MPICH's `Abort`. It only asks the launcher to end the job, and then returns."""
    callers = [rank for rank, text in enumerate(stderr) if "application called MPI_Abort" in text]
    return f"{_named(callers)} called Abort." if callers else ""


def died(crashes: Sequence[str], first_gone: Sequence[int], launcher_said: str) -> str:
    """Explain ranks that vanished. `first_gone` were the first, and were not seen to be ended by the launcher."""
    for rank, report in enumerate(crashes):
        if report:
            lines = [line for line in report.splitlines() if line and not any(file in line for file in _PLUMBING)]
            return "\n".join([f"Rank {rank} crashed.", *[x for x in lines if not x.startswith("Extension")][:10]])
    who = _named(first_gone) if len(first_gone) == 1 else "A rank"
    cause = f"{who} ended without an answer: it was killed, perhaps for lack of memory, or it exited or called Abort."
    return f"{cause}\n{launcher_said.strip()[-1000:]}".rstrip()


def by_rank(texts: Sequence[str], last: int | None = None) -> str:
    """Join the ranks' output, or the `last` lines of each, with every line marked by its rank."""
    return "\n".join(
        f"[{rank}] {line}" for rank, text in enumerate(texts) for line in text.splitlines()[-last if last else 0 :]
    )


def _named(ranks: Sequence[int]) -> str:
    return f"{'Ranks' if len(ranks) > 1 else 'Rank'} {', '.join(map(str, ranks))}"
