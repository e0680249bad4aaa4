"""The limits: how long each part of the card would take over a launch, if nothing else held it up."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np

from parlab.gpu.model import card
from parlab.gpu.model.accesses import AccessCost
from parlab.gpu.model.compiler.instructions import Instruction
from parlab.gpu.model.latency import BlockLatency
from parlab.gpu.model.sampling import Sample
from parlab.simt import Launch, ceil_div
from parlab.simt.errors import Place

LIMITS = {
    "memory": "moving bytes to and from main memory",
    "cache": "sectors passing between the multiprocessors and the L2 cache",
    "load/store": "accesses to L1 and shared memory, with their bank conflicts",
    "instructions": "issuing arithmetic, including that of indices and loops",
    "atomics": "atomic operations, which queue where they share an address",
    "latency": "waiting for results, with too few other warps to run meanwhile",
    "launch": "starting the kernel and its blocks",
}
Amount = Any  # one number, or an array with a number for each sampled warp
ByLine = dict[Place, Amount]


def combined(times: Iterable[float], overlap: float) -> float:
    """Return the time of activities that overlap, but not perfectly."""
    return float(sum(time**overlap for time in times) ** (1 / overlap))


def limits_by_line(
    sample: Sample, instructions: list[Instruction], accesses: list[AccessCost], latency: BlockLatency, resident: int
) -> dict[str, ByLine]:
    """Return the seconds that each line adds to each limit."""
    launch = sample.launch
    shared_atomics = [a for a in accesses if a.stream.kind == "atomic" and a.stream.region.space == "shared"]
    others = [a for a in accesses if a.stream.kind != "atomic" or a.stream.region.space != "shared"]
    loads, stores, atomics = (
        _summed((a.instructions[0].place, combined([a.l2_seconds, a.queue_seconds], card.PIPE_OVERLAP)) for a in kind)
        for kind in ([a for a in others if a.stream.kind == name] for name in ("load", "store", "atomic"))
    )
    return {
        "memory": _summed((each.instructions[0].place, each.memory_seconds) for each in accesses),
        "cache": _side_by_side([loads, stores]),  # they travel in opposite directions
        "load/store": _load_store_unit(sample, others),
        "instructions": _instructions(sample, instructions, min(card.SCHEDULERS, resident * launch.shape.warps)),
        "atomics": _side_by_side([atomics, _load_store_unit(sample, shared_atomics)]),
        "latency": _latency(sample, latency, resident),
        "launch": {launch.places[0]: launch.shape.blocks * card.BLOCK_START},
    }


def _blocks_each(launch: Launch) -> int:
    return ceil_div(launch.shape.blocks, card.MULTIPROCESSORS)


def _summed(amounts: Iterable[tuple[Place, Amount]]) -> ByLine:
    totals: ByLine = defaultdict(float)
    for place, amount in amounts:
        totals[place] += amount
    return totals


def _scaled(amounts: ByLine, total: float) -> ByLine:
    """Share `total` among the lines in proportion to their amounts."""
    whole = sum(amounts.values())
    return {place: total * amount / whole for place, amount in amounts.items()} if whole else {}


def _side_by_side(parts: list[ByLine]) -> ByLine:
    seconds = combined([sum(part.values()) for part in parts], card.PIPE_OVERLAP)
    return _scaled(_summed(item for part in parts for item in part.items()), seconds)


def _on_a_multiprocessor(sample: Sample, cycles: ByLine) -> ByLine:
    """Turn each line's cycles, given for each sampled warp, into seconds on the busiest multiprocessor."""
    by_warp = sum(cycles.values(), np.zeros(len(sample.warp_weights)))
    even_share = sample.total(by_warp) / sample.launch.shape.blocks * _blocks_each(sample.launch)
    busiest = max(even_share, sample.by_block(by_warp).sum(axis=1).max())
    return _scaled({place: sample.total(each) for place, each in cycles.items()}, busiest / card.HERTZ)


def _load_store_unit(sample: Sample, accesses: list[AccessCost]) -> ByLine:
    return _on_a_multiprocessor(sample, _summed((a.instructions[0].place, a.cycles * a.runs) for a in accesses))


def _instructions(sample: Sample, instructions: list[Instruction], schedulers: int) -> ByLine:
    pipes: dict[str, list[tuple[Place, np.ndarray]]] = defaultdict(list)
    for each in instructions:
        pipes[each.cost.pipe].append((each.place, each.cost.cycles * each.runs / schedulers))
    return _side_by_side([_on_a_multiprocessor(sample, _summed(cycles)) for cycles in pipes.values()])


def _latency(sample: Sample, latency: BlockLatency, resident: int) -> ByLine:
    """A multiprocessor runs its blocks in waves, and the slowest block may start in the last."""
    waves = ceil_div(_blocks_each(sample.launch), resident)
    mean = np.average(latency.block_cycles, weights=sample.block_weights)
    seconds = (mean * (waves - 1) + latency.slowest_block()) / card.HERTZ
    return _scaled({place: cycles @ sample.block_weights for place, cycles in latency.by_line.items()}, seconds)
