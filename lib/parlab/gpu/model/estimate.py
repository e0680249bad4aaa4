"""`estimate`: sample a launch, combine its limits, and say when not to trust the result."""

from collections import defaultdict
from dataclasses import dataclass, field
from textwrap import fill
from typing import Any

import numpy as np

from parlab.gpu.model import card, statements
from parlab.gpu.model.blocks import loops_of_loaded_length, sample_of
from parlab.gpu.model.limits import LIMITS, Limits, combined
from parlab.gpu.model.sampling import Sample
from parlab.simt import Launch
from parlab.simt.errors import Place
from parlab.timing import format_seconds

UNEVEN = 3  # the factor between two blocks' times that earns a warning


@dataclass(frozen=True, repr=False)
class Estimate:
    """The modelled time of a launch on an H100, and the reasons for it."""

    kernel: str
    seconds: float
    limits: dict[str, float]  # the seconds that each would take if it were the only one
    occupancy: float  # resident warps, as a share of what the card can hold
    occupancy_limit: str  # what leaves no room for more: "warps", "blocks", "shared memory", "registers", "the grid"
    instruction_mix: dict[str, float]  # the shares of "integer", "float32", "float64" and "other" in that limit
    flops: float  # floating-point operations
    memory_bytes: float  # moved to and from main memory: 0 if the arrays fit in the L2 cache
    touched_bytes: float  # the distinct bytes that it reads, plus those that it writes
    lines: dict[Place, dict[str, float]] = field(compare=False)  # each line's share of the time, by limit
    warnings: tuple[str, ...]
    complete: bool  # false if the sample met a bug, or a loop that did not end

    @property
    def limit(self) -> str:
        """The name of the largest limit."""
        return max(self.limits, key=self.limits.__getitem__)

    @property
    def intensity(self) -> float:
        """Floating-point operations per byte of main memory. Arrays that stay in the L2 cache count once."""
        nbytes = max(self.memory_bytes, self.touched_bytes)
        return self.flops / nbytes if nbytes else float("inf")

    @property
    def dearest_line(self) -> Place:
        return max(self.lines, key=lambda place: sum(self.lines[place].values()))

    def __repr__(self) -> str:
        head = f"{self.kernel}: {format_seconds(self.seconds)}, modelled for an H100"
        limit = f"  limit:     {self.limit} ({LIMITS[self.limit]})"
        occupancy = f"  occupancy: {self.occupancy:.{1 if self.occupancy < 0.1 else 0}%}"
        occupancy += f", limited by {self.occupancy_limit}" * (self.occupancy < 1)
        if self.limit == "instructions":
            shares = sorted(self.instruction_mix.items(), key=lambda item: -item[1])
            limit += "\n  made of:   " + ", ".join(f"{share:.0%} {kind}" for kind, share in shares if share >= 0.05)
        notes = [fill(each, 96, initial_indent="  warning:   ", subsequent_indent=" " * 13) for each in self.warnings]
        return "\n".join([head, limit, occupancy, *notes])


def estimate(kernel: Any, blocks: Any, threads: Any, *args: Any, shared_bytes: int = 0) -> Estimate:
    """Model the time of `kernel[blocks, threads](*args)` on an H100, by simulating a sample of its blocks.

    The arguments may be placeholders, and are left as they were. `shared_bytes` is a block's dynamic shared memory.
    """
    return estimate_and_sample(kernel, Launch(kernel, blocks, threads, *args, shared_bytes=shared_bytes))[0]


def estimate_and_sample(kernel: Any, launch: Launch) -> tuple[Estimate, Sample]:
    sample = sample_of(launch)
    fastmath = bool(getattr(kernel, "targetoptions", {}).get("fastmath"))
    model = Limits(sample, statements.instructions(sample, fastmath))
    limits = {name: float(sum(by_line.values())) for name, by_line in model.seconds.items()}
    busy = combined(list(limits.values()), card.OVERLAP)
    lines: dict[Place, dict[str, float]] = {place: defaultdict(float) for place in launch.places}
    for name, by_line in model.seconds.items():
        for place, seconds in by_line.items():
            lines[place][name] += seconds * (limits[name] / busy) ** (card.OVERLAP - 1)
    lines[launch.places[0]]["launch"] += card.LAUNCH
    limits["launch"] += card.LAUNCH
    on_card = min(launch.shape.blocks, model.resident * card.MULTIPROCESSORS) * launch.shape.warps
    few_blocks = launch.shape.blocks < model.resident * card.MULTIPROCESSORS
    result = Estimate(
        kernel=launch.name,
        seconds=card.LAUNCH + busy,
        limits=limits,
        occupancy=on_card / (card.MAX_WARPS * card.MULTIPROCESSORS),
        occupancy_limit="the grid" if few_blocks else min(model.room, key=model.room.__getitem__),
        instruction_mix=_mix(model),
        flops=_flops(model),
        memory_bytes=float(model.memory_bytes),
        touched_bytes=float(model.touched_bytes),
        lines={place: dict(shares) for place, shares in lines.items()},
        warnings=tuple(_warnings(model)),
        complete=not (sample.hazards or sample.unfinished),
    )
    return result, sample


def _mix(model: Limits) -> dict[str, float]:
    cycles = dict.fromkeys(("integer", "float32", "float64", "other"), 0.0)
    for each in model.instructions:
        cost, kind = model.cost(each), each.name.split()[0].replace("fast", "float32")
        kind = each.detail if kind == "convert" and each.detail == "float64" else kind
        cycles[kind if kind in cycles else "integer" if cost.pipe == "integer" else "other"] += (
            cost.cycles * model.total(each)
        )
    return {kind: spent / (sum(cycles.values()) or 1) for kind, spent in cycles.items()}


def _flops(model: Limits) -> float:
    sample, total = model.sample, 0.0
    for each in model.instructions:
        if each.name.startswith(("float", "fast", "fused")) and not each.name.endswith("compare"):
            lanes = sample.active_lanes[each.place] / np.maximum(sample.issues[each.place], 1e-9)
            total += float(each.runs * lanes @ sample.warp_weights)
    return total


def _warnings(model: Limits) -> list[str]:
    sample, found = model.sample, []
    for hazard in sample.hazards:
        found.append(f"The kernel has a bug, so its time means little. {hazard.place}: {hazard.message}.")
    for place in dict.fromkeys(sample.unfinished):
        found.append(f"The loop on {place} was still running when the sample ended. The time is a lower bound.")
    cycles = model.block_cycles
    uneven = max(model.slowest_block / np.median(cycles), np.median(cycles) / cycles[:-1].min(initial=np.inf)) > UNEVEN
    if uneven and len(cycles) < sample.launch.shape.blocks:
        found.append(
            f"Blocks differ widely: of the {len(cycles)} sampled, the slowest takes {cycles.max() / cycles.min():.0f} "
            "times as long as the fastest." + " Slower ones may have been missed." * (not sample.has_the_slowest)
        )
    elif not sample.has_the_slowest and (loops := loops_of_loaded_length(sample.launch)):
        found.append(f"The data sets the length of the loop on {loops[0]}. A long one may have been missed.")
    if model.registers > 128:
        found.append("A thread's local arrays need so many registers that the compiler may move some to memory.")
    if model.local_bytes_in_memory * model.resident * sample.launch.shape.threads > card.L1_BYTES:
        found.append("The threads' local arrays do not fit in the L1 cache. Their traffic beyond it is not modelled.")
    return found
