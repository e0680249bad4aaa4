"""Which accesses get past the L1 and L2 caches.

Within a block, the sample shows when each sector is used again. Between blocks, it goes by the size of the array.
"""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from parlab.gpu.model import card
from parlab.gpu.model.patterns import Pattern
from parlab.gpu.model.sampling import ADDRESS, ADDRESS_BITS, Sample, Stream
from parlab.simt.run.memory import Region
from parlab.simt.run.values import run_starts

_BLOCK_BITS = 12


class Demand(NamedTuple):
    """What the whole grid asks of a stream."""

    pattern: Pattern
    requests: float
    overlap: float  # the iterations that are issued together


@dataclass
class Traffic:
    """What a stream asks of the levels below L1, over the whole grid."""

    sectors: float = 0  # that miss L1
    miss_rate: float = 0  # the share of a block's accesses in which some lane misses L1
    touched_bytes: float = 0  # the distinct ones
    memory_bytes: float = 0
    scattered_bytes: float = 0  # of those


class _Reuse(NamedTuple):
    """A stream's traffic if blocks shared nothing."""

    new_sectors: float
    new_bursts: float
    l1_misses: float  # including the new sectors
    l2_misses: float  # of sectors that the block has used before
    miss_rate: float
    extent: float  # bytes from the lowest address sampled to the highest


def _miss_rate(working_set: np.ndarray | float, capacity: float, sharpness: int) -> np.ndarray:
    """Return how often a cache has lost an item, if `working_set` bytes have passed through it since the last use."""
    return 1 - 1 / (1 + (np.asarray(working_set) / capacity) ** sharpness)


def _working_sets(gaps: np.ndarray, nbytes: np.ndarray, duration: float) -> tuple[np.ndarray, np.ndarray]:
    """Return some lengths of time, and the distinct bytes touched in each on average, by Denning's formula."""
    windows = 2.0 ** np.arange(int(np.log2(duration)) + 2)
    by_gap = np.bincount(np.searchsorted(windows, gaps), nbytes, len(windows) + 1)
    sizes = np.minimum(np.append(windows, np.inf), windows[:, None]) @ by_gap / duration
    return windows, np.minimum(sizes, by_gap[-1])


def _flow(stream: Stream) -> tuple[Region, bool]:
    """An array's reads are one flow of data, and its writes another."""
    return stream.region, stream.kind == "load"


def _within_blocks(sample: Sample, demands: dict[Stream, Demand], resident: int, l1_bytes: int) -> dict[Stream, _Reuse]:
    numbers, flows = {stream: k for k, stream in enumerate(demands)}, list(dict.fromkeys(map(_flow, demands)))
    touches = [touch for touch in sample.touches if touch.stream in numbers]
    streams, times, periods, touch_weights, blocks, sectors = zip(*touches)
    stream_of = np.array([numbers[stream] for stream in streams])
    overlaps = np.array([demand.overlap for demand in demands.values()])[stream_of]
    flow_of = np.array([flows.index(_flow(stream)) for stream in demands])[stream_of]

    # From here on, an entry is one use of one sector. Sorting brings a block's uses of a sector together, in order.
    keys, touch = np.concatenate(sectors), np.repeat(np.arange(len(touches)), list(map(len, sectors)))
    lines = np.bincount(touch, run_starts(keys // (card.LINE // card.SECTOR)))
    cached_bytes = card.LINE * np.maximum(lines, 1) / np.bincount(touch)  # a cache makes room for whole lines
    keys += flow_of[touch] << ADDRESS_BITS + _BLOCK_BITS
    order = np.argsort(keys, kind="stable")
    keys, touch = keys[order], touch[order]
    new, new_burst = run_starts(keys), run_starts(keys // (card.BURST // card.SECTOR))
    block_weights = sample.block_weights[(keys >> ADDRESS_BITS) % (1 << _BLOCK_BITS)]
    weights = np.array(touch_weights)[touch] * block_weights
    gaps = np.where(new, np.inf, np.diff(np.array(times)[touch], prepend=0))

    nbytes = weights * np.where(new, card.SECTOR, cached_bytes[touch]) * (gaps > 0) / sample.launch.shape.blocks
    windows, working_sets = _working_sets(gaps, nbytes, sample.time)
    age, on_card = np.searchsorted(windows, gaps), min(sample.launch.shape.blocks, resident * card.MULTIPROCESSORS)
    # Iterations that are issued together find what the one before them fetched.
    exposed = np.where(gaps <= np.array(periods)[touch], 1 / overlaps[touch], 1) * (gaps > 0)
    past_l1 = np.append(_miss_rate(working_sets * resident, l1_bytes, card.L1_SHARPNESS), 1)[age] * exposed
    past_l2 = np.append(_miss_rate(working_sets * on_card, card.L2_BYTES, card.L2_SHARPNESS), 0)[age] * past_l1

    counts = [np.bincount(stream_of[touch], weights * each) for each in (new, new_burst, past_l1, past_l2)]
    missing = np.minimum(np.bincount(touch, block_weights * past_l1) / blocks, 1)
    miss_rates = np.bincount(stream_of, missing * touch_weights) / np.bincount(stream_of, touch_weights)
    ends = np.flatnonzero(np.diff(flow_of[touch])) + 1
    extents = [(np.ptp(part) + 1) * card.SECTOR for part in np.split(keys & ADDRESS, ends)]
    extent_of = [extents[flows.index(_flow(stream))] for stream in demands]
    return dict(zip(demands, map(_Reuse._make, zip(*counts, miss_rates, extent_of))))


def traffic(sample: Sample, demands: dict[Stream, Demand], resident: int) -> dict[Stream, Traffic]:
    """Return the traffic of each stream in global memory. A multiprocessor's L1 serves `resident` blocks."""
    demands = {stream: demand for stream, demand in demands.items() if stream.region.space == "global"}
    if not demands:
        return {}
    l1_bytes = card.L1_BYTES - resident * (sample.launch.shared_bytes + card.RESERVED_SHARED_BYTES)
    reuse = _within_blocks(sample, demands, resident, l1_bytes)
    sizes: dict[Region, float] = defaultdict(float)  # of the part of each array that is in use
    wanted: dict[tuple, float] = defaultdict(float)  # in whole bursts, by each block for itself
    moved: dict[tuple, float] = defaultdict(float)  # by the lanes
    for stream, own in reuse.items():
        sizes[stream.region] = max(sizes[stream.region], min(stream.region.raw.nbytes, 2 * own.extent))
        wanted[_flow(stream)] += own.new_bursts * card.BURST
        moved[_flow(stream)] += demands[stream].pattern.nbytes * demands[stream].requests
    distinct = {flow: min(nbytes, sizes[flow[0]]) for flow, nbytes in wanted.items()}
    footprint = sum(max(distinct.get((region, loads), 0) for loads in (True, False)) for region in sizes)
    cold = np.clip(footprint / card.L2_COMMON_BYTES - 1, 0, 1)  # a launch is timed warm: what fits is in L2 already

    result = {}
    for stream, own in reuse.items():
        flow, size, pattern = _flow(stream), sizes[stream.region], demands[stream].pattern
        # A small array stays in L1 from one block to the next, once each multiprocessor has fetched it.
        first_fetches = size * min(sample.launch.shape.blocks, card.MULTIPROCESSORS) / card.SECTOR
        too_large = float(_miss_rate(size, l1_bytes, card.TABLE_SHARPNESS))
        evicted = max(min(1, first_fetches / (own.l1_misses + 1)), too_large)

        touched = own.new_bursts * card.BURST * distinct[flow] / (wanted[flow] + 1e-9)
        once = touched * cold * (size > card.L2_COMMON_BYTES / 16)
        # Neighbouring blocks find each other's data in L2, unless they scatter over more than it holds.
        gathers = pattern.lines > 1.5 and any(kind == "memory" for kind, _ in stream.site.sources)
        too_wide = max(0, 1 - card.L2_COMMON_BYTES / (size if gathers else pattern.span + 1))
        again = (own.new_bursts * card.BURST - touched) * too_wide
        lost = own.l2_misses * _miss_rate(size, card.L2_COMMON_BYTES, card.L1_SHARPNESS)
        again += lost * card.BURST * max(0.5, own.new_bursts / (own.new_sectors + 1))
        if stream.kind != "load":  # a burst that is only partly written must be read first
            partly = stream.kind == "atomic" or moved[flow] < 0.75 * distinct[flow]
            once, again = once * (2 if partly and (stream.region, True) not in distinct else 1), 2 * again
        scattered = again + once * (pattern.span > card.L2_COMMON_BYTES)
        result[stream] = Traffic(own.l1_misses * evicted, own.miss_rate * evicted, touched, once + again, scattered)
    return result
