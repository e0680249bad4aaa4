"""The result of a traced launch."""

from dataclasses import dataclass, field, replace

import numpy as np

from ..errors import Hazard, Place
from ..launch import Launch


@dataclass(repr=False)
class Tally:
    """What one source line, or a whole launch, cost."""

    issues: int = 0  # one for each warp each time that it runs a statement
    active_lanes: int = 0
    shared_load_wavefronts: int = 0
    shared_store_wavefronts: int = 0
    global_load_sectors: int = 0
    global_store_sectors: int = 0
    global_loads: int = 0  # this and the next three count one for each thread's access
    global_stores: int = 0
    global_atomics: int = 0
    shared_atomics: int = 0
    barriers: int = 0  # one for each block
    shuffles: int = 0  # one for each warp
    worst_bank_conflict: int = 1
    coalesced_sectors: int = field(default=0, kw_only=True)  # had each warp's data lain side by side
    float64_operations: int = field(default=0, kw_only=True)  # one for each warp

    @property
    def lane_efficiency(self) -> float:
        """The active share of the lanes issued."""
        return self.active_lanes / (32 * self.issues) if self.issues else 1.0

    @property
    def atomics(self) -> int:
        return self.global_atomics + self.shared_atomics

    def __repr__(self) -> str:
        return (
            f"lane efficiency {self.lane_efficiency:.0%}; "
            f"shared wavefronts: {self.shared_load_wavefronts:,} load, {self.shared_store_wavefronts:,} store "
            f"(worst conflict {self.worst_bank_conflict}-way); "
            f"global sectors: {self.global_load_sectors:,} load, {self.global_store_sectors:,} store"
        )


@dataclass(eq=False, slots=True)
class Step:
    """A "statement" issued to some threads, or a "load", "store" or "atomic" that it made."""

    kind: str
    place: Place
    threads: np.ndarray  # the active ones, numbered across the launch with x fastest
    block_size: int
    space: str | None = None  # "global" or "shared"
    array: str | None = None
    addresses: np.ndarray | None = None  # for each thread, in bytes from the start of the array
    itemsize: int = 0
    cost: int = 0  # sectors or wavefronts, over all warps

    @property
    def line(self) -> int:
        return self.place.line

    def only(self, chosen: np.ndarray) -> "Step":
        """Return the part of the step that some of its threads took."""
        return replace(
            self, threads=self.threads[chosen], addresses=None if self.addresses is None else self.addresses[chosen]
        )

    def _in_warp(self, warp: int, block: int) -> tuple[np.ndarray, slice]:
        first = block * self.block_size + 32 * warp
        low, high = np.searchsorted(self.threads, [first, min(first + 32, (block + 1) * self.block_size)])
        return self.threads[low:high] - first, slice(low, high)

    def mask(self, warp: int = 0, block: int = 0) -> np.ndarray:
        """Return 32 booleans: which lanes of one warp were active."""
        return np.bincount(self._in_warp(warp, block)[0], minlength=32) > 0

    def lane_addresses(self, warp: int = 0, block: int = 0) -> np.ndarray:
        """Return the byte address that each of one warp's 32 lanes used, or -1."""
        lanes, positions = self._in_warp(warp, block)
        addresses = np.full(32, -1)
        if self.addresses is not None:
            addresses[lanes] = self.addresses[positions]
        return addresses


@dataclass(repr=False)
class Trace(Tally):
    """The totals of a launch, with its counts per line, its hazards and its steps."""

    kernel: str = ""
    grid: tuple[int, ...] = ()
    block: tuple[int, ...] = ()
    lines: dict[Place, Tally] = field(default_factory=dict)  # the kernel's, then its device functions'
    hazards: list[Hazard] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    truncated: bool = False  # `steps` holds only the start of a long launch; the counts are always whole
    costliest: list[Step] = field(default_factory=list, kw_only=True)  # if truncated: those of its costliest warps
    launch: Launch | None = field(default=None, kw_only=True, compare=False)  # on a copy of its arrays, if small

    def __getstate__(self) -> dict[str, object]:
        return {**vars(self), "launch": None}  # compiled code cannot be pickled

    def __repr__(self) -> str:
        hazards = "".join(f"\n{hazard}" for hazard in self.hazards) or "; no hazards"
        return f"{self.kernel}: {super().__repr__()}{hazards}"
