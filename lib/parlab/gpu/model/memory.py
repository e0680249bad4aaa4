"""What a kernel's accesses cost in the load/store unit, in the L2 cache and in main memory."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from parlab.gpu.model import card
from parlab.gpu.model.instructions import Instruction
from parlab.gpu.model.sampling import BLOCK_BITS, Example, Sample, Stream
from parlab.simt.analyse.costs import wavefronts
from parlab.simt.run.memory import Region

_ADDRESS = (1 << BLOCK_BITS) - 1


@dataclass
class Pattern:
    """What one warp's access needs, on average."""

    cycles: float = 0  # of the load/store unit
    sectors: float = 0  # for an atomic, each counts as often as its busiest address
    lines: float = 0
    span: float = 0  # bytes from its lowest address to its highest
    nbytes: float = 0
    rounds: float = 0  # of a shared atomic


@dataclass
class Traffic:
    """What a stream asks of the levels below L1, over the whole grid."""

    sectors: float = 0  # that miss L1
    memory_bytes: float = 0
    scattered_bytes: float = 0  # of those
    miss_rate: float = 0  # the share of accesses in which some lane misses L1
    touched_bytes: float = 0


def _tally(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.unique(keys, return_counts=True)


def _largest(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the largest of the values in each run of equal `groups`."""
    return np.maximum.reduceat(values, np.flatnonzero(np.diff(groups, prepend=-1)))


def _bank_depth(words: np.ndarray) -> np.ndarray:
    """Return, for each warp, the most of its `words` that lie in one bank."""
    banks, counts = _tally((words >> BLOCK_BITS << 5) + (words & 31))
    return _largest(banks >> 5, counts)


def _shared_atomic(stream: Stream, example: Example, warps_per_block: int) -> tuple[float, int]:
    """Return the cycles and the rounds. Lanes in one bank take turns, and with floats each turn loads and swaps."""
    words = (example.warps << BLOCK_BITS) + example.addresses // stream.site.dtype.itemsize
    rounds, width = _bank_depth(words), (1 + stream.site.dtype.itemsize / 4) / 2
    if stream.site.dtype.kind != "f":
        return rounds.sum() * width, rounds.sum()
    words = np.unique(words)
    in_blocks = ((words >> BLOCK_BITS) // warps_per_block << BLOCK_BITS) + (words & _ADDRESS)
    rivals = len(words) / len(np.unique(in_blocks)) - 1
    each_round = card.SWAP_ROUND * (1 + card.SWAP_RIVALRY * rivals) + (_bank_depth(words) - 1) / 2
    return (rounds * each_round).sum() * width, rounds.sum()


def atomic_turns(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """Return each warp's sectors, and the turns that each needs: lanes on one address go one after another."""
    addresses, lanes = _tally((example.warps << BLOCK_BITS) + example.addresses)
    sectors = addresses // card.SECTOR
    return np.unique(sectors) * card.SECTOR, _largest(sectors, lanes)


def as_compiled(stream: Stream, instruction: Instruction) -> list[Example]:
    """Return a stream's examples, without the lanes whose atomics are merged into another lane's."""
    if stream.kind != "atomic" or stream.site.dtype.kind == "f":
        return stream.examples
    by_lane = [source for source in stream.site.sources if source[0] in ("memory", "result", "cuda")]
    one_address = all(kind == "cuda" and name.startswith(("block", "grid")) for kind, name in by_lane)
    counts_in_shared = stream.region.space == "shared" and instruction.operands[-1].detail == 1
    if not one_address and not counts_in_shared:
        return stream.examples
    keys = [np.unique((each.warps << BLOCK_BITS) + each.addresses) for each in stream.examples]
    return [Example(each.weight, key >> BLOCK_BITS, key & _ADDRESS) for each, key in zip(stream.examples, keys)]


def _vector_length(stream: Stream, instruction: Instruction) -> int:
    """Return how many elements one access moves: an unrolled loop reads a shared row 16 aligned bytes at a time."""
    column = instruction.detail.indices[-1]
    if not column.constant or not column.varies_in or column.operands:
        return 1
    shape, itemsize = stream.region.shape or (), stream.site.dtype.itemsize
    return math.gcd(16, shape[-1] * itemsize if len(shape) > 1 else 16) // itemsize


def pattern(stream: Stream, instruction: Instruction, sample: Sample) -> Pattern:
    totals, requests, itemsize = np.zeros(6), 0.0, stream.site.dtype.itemsize
    for example in as_compiled(stream, instruction):
        weight, warps, addresses = example
        keys = np.unique((warps << BLOCK_BITS) + addresses)
        sectors, lines = (len(np.unique(keys // unit)) for unit in (card.SECTOR, card.LINE))
        count, rounds = len(np.unique(warps)), 0
        span = (_largest(warps, addresses) + _largest(warps, -addresses)).sum()
        if stream.region.space == "constant":  # one address at a time
            cycles = len(keys)
        elif stream.kind == "atomic" and stream.region.space == "shared":
            cycles, rounds = _shared_atomic(stream, example, sample.launch.shape.warps)
        elif stream.region.space == "shared":
            length = _vector_length(stream, instruction)
            cycles = max(wavefronts(stream.kind, warps, addresses, itemsize)[0] / length, count * itemsize / 8)
        else:  # L1 has the same banks as shared memory, and must also look each line up
            cycles = max(wavefronts(stream.kind, warps, addresses, itemsize)[0], lines / card.LINES_PER_CYCLE)
        if stream.kind == "atomic":
            sectors = atomic_turns(example)[1].sum()
        totals += weight * np.array([cycles, sectors, lines, span, len(keys) * itemsize, rounds])
        requests += weight * count
    return Pattern(*totals / requests)


def queue_seconds(stream: Stream, examples: list[Example], sample: Sample, requests: float) -> float:
    """Return how long a stream's writes would queue for their busiest address or slice of L2."""
    if stream.kind == "store":
        lines = [np.unique((each.warps << BLOCK_BITS) + each.addresses & -card.LINE) for each in examples]
        writes, seconds = [(keys, np.ones(len(keys))) for keys in lines], card.QUEUED_STORE
    else:
        writes, seconds = list(map(atomic_turns, examples)), card.QUEUED_ATOMIC
    evenly = sum(turns.sum() for _, turns in writes) / (1 + stream.region.raw.nbytes / 2 / card.SLICE_BYTES)
    busiest = seconds * max(evenly, _busiest(writes, card.SLICE_BYTES, sample))
    if stream.kind == "atomic" and stream.site.dtype.kind == "f":
        lanes = [_tally((each.warps << BLOCK_BITS) + each.addresses) for each in examples]
        busiest = max(busiest, card.QUEUED_FLOAT_ATOMIC * _busiest(lanes, 1, sample))
    return busiest * requests / sum(len(np.unique(each.warps)) for each in examples)


def _busiest(writes: list[tuple[np.ndarray, np.ndarray]], unit: int, sample: Sample) -> float:
    """Return the turns at the busiest `unit` of bytes, on the scale of the sample, that the whole grid would take."""
    keys, turns = (np.concatenate(part) for part in zip(*writes))
    blocks = (keys >> BLOCK_BITS) // sample.launch.shape.warps
    units = (keys & _ADDRESS) // unit & ~2  # see SLICE_BYTES
    pairs, pair = np.unique((units << 16) + blocks, return_inverse=True)
    starts = np.flatnonzero(np.diff(pairs >> 16, prepend=-1))
    total, visitors = np.add.reduceat(np.bincount(pair, turns), starts), np.diff(starts, append=len(pairs))
    n = len(np.unique(blocks))
    # A unit that only one sampled block visits is its own. And the busiest of many units is partly so by chance.
    others = visitors - 1
    others = np.maximum(others - np.sqrt(others * (1 - visitors / n) * np.log(len(starts))), 0)
    of_the_grid = np.maximum(others / max(n - 1, 1), 1 / sample.launch.shape.blocks)
    return float((total / visitors * of_the_grid).max() * n)


def _miss_rate(working_set: np.ndarray | float, capacity: float, sharpness: int = 4) -> np.ndarray:
    """Return how often a cache has lost an item, if `working_set` bytes have passed through it since the last use."""
    return 1 - 1 / (1 + (np.asarray(working_set) / capacity) ** sharpness)


def _working_sets(gaps: np.ndarray, nbytes: np.ndarray, duration: float) -> tuple[np.ndarray, np.ndarray]:
    """Return some lengths of time, and the distinct bytes touched in each on average, by Denning's formula."""
    windows = 2.0 ** np.arange(int(np.log2(duration)) + 2)
    by_gap = np.bincount(np.searchsorted(windows, gaps), nbytes, len(windows) + 1)
    sizes = np.minimum(np.append(windows, np.inf), windows[:, None]) @ by_gap / duration
    return windows, np.minimum(sizes, by_gap[-1])


def traffic(
    sample: Sample, patterns: dict[Stream, Pattern], overlaps: dict[Stream, float], resident: int
) -> dict[Stream, Traffic]:
    """Follow each sampled block's sectors through the caches, which it shares with `resident` blocks in all."""
    result = {stream: Traffic() for stream in patterns if stream.region.space == "global"}
    if not result:
        return result
    streams, shape = list(result), sample.launch.shape
    groups = list(dict.fromkeys((stream.region, stream.kind == "load") for stream in streams))
    touches = [touch for touch in sample.touches if touch.stream in result]
    step = np.repeat(np.arange(len(touches)), [len(touch.sectors) for touch in touches])
    group = np.array([groups.index((touch.stream.region, touch.stream.kind == "load")) for touch in touches])
    keys = np.concatenate([touch.sectors for touch in touches])
    lines = np.bincount(step, np.diff(keys >> 2, prepend=-1) != 0)
    cached_bytes = card.LINE * np.maximum(lines, 1) / np.bincount(step)  # a cache makes room for whole lines
    keys += group[step] << 52
    order = np.argsort(keys, kind="stable")
    keys, step = keys[order], step[order]
    first, first_of_burst = np.diff(keys, prepend=-1) != 0, np.diff(keys >> 1, prepend=-1) != 0
    step_weights = np.array([touch.weight for touch in touches])
    block_weights = sample.block_weights[keys >> BLOCK_BITS & 0xFFF]
    weights = step_weights[step] * block_weights
    gaps = np.where(first, np.inf, np.diff(np.array([touch.time for touch in touches])[step], prepend=0))
    nbytes = weights * np.where(first, card.SECTOR, cached_bytes[step]) * (gaps > 0) / shape.blocks
    windows, sizes = _working_sets(gaps, nbytes, sample.time)
    age = np.searchsorted(windows, gaps)
    l1_bytes = card.L1_BYTES - resident * (sample.launch.shared_bytes + card.RESERVED_SHARED_BYTES)
    on_card = min(shape.blocks, resident * card.MULTIPROCESSORS)
    stream_of = np.array([streams.index(touch.stream) for touch in touches])
    # Iterations that are issued together find what the one before them fetched.
    together = np.array([1 / overlaps.get(touch.stream, 1) for touch in touches])[step]
    exposed = np.where(gaps <= np.array([touch.period for touch in touches])[step], together, 1) * (gaps > 0)
    misses_l1 = np.append(_miss_rate(sizes * resident, l1_bytes), 1)[age] * exposed
    misses_l2 = np.append(_miss_rate(sizes * on_card, card.L2_BYTES, 8), 0)[age] * misses_l1
    loaded, new_sectors, new_bursts, lost = (
        np.bincount(stream_of[step], weights * each) for each in (misses_l1, first, first_of_burst, misses_l2)
    )
    missing = np.minimum(np.bincount(step, block_weights * misses_l1) / shape.blocks, 1)
    miss_rates = np.bincount(stream_of, step_weights * missing) / np.bincount(stream_of, step_weights)
    extents: dict[Region, float] = defaultdict(float)
    for number, (region, _) in enumerate(groups):
        sectors = keys[np.searchsorted(keys, number << 52) : np.searchsorted(keys, number + 1 << 52)] & _ADDRESS
        extents[region] = max(extents[region], min(region.raw.nbytes, 2 * (np.ptp(sectors) + 1) * card.SECTOR))

    wanted = np.bincount([groups.index((s.region, s.kind == "load")) for s in streams], new_bursts * card.BURST)
    distinct = {each: min(nbytes, extents[each[0]]) for each, nbytes in zip(groups, wanted)}
    footprint = sum(max(distinct.get((region, kind), 0) for kind in (True, False)) for region in extents)
    cold = np.clip(
        footprint / card.L2_COMMON_BYTES - 1, 0, 1
    )  # a launch is timed warm: what fits in L2 is there already
    for number, stream in enumerate(streams):
        each, extent, own = (stream.region, stream.kind == "load"), extents[stream.region], patterns[stream]
        # A small array stays in L1 from one block to the next.
        compulsory = min(1, extent * min(shape.blocks, card.MULTIPROCESSORS) / (1 + loaded[number] * card.SECTOR))
        evicted = max(compulsory, float(_miss_rate(extent, l1_bytes, 2)))
        # Neighbouring blocks find each other's data in L2, unless they scatter over more than it holds.
        fresh = distinct[each] / wanted[groups.index(each)]
        span = extent if any(kind == "memory" for kind, _ in stream.site.sources) and own.lines > 1.5 else own.span
        again = new_bursts[number] * (1 - fresh) * max(0, 1 - card.L2_COMMON_BYTES / (span + 1))
        bursts_per_sector = max(0.5, new_bursts[number] / (new_sectors[number] + 1))
        again = (
            again + lost[number] * bursts_per_sector * float(_miss_rate(extent, card.L2_COMMON_BYTES))
        ) * card.BURST
        touched = new_bursts[number] * card.BURST * fresh
        once = touched * cold * float(_miss_rate(extent, card.L2_COMMON_BYTES / 16))
        if stream.kind != "load":  # a burst that is only partly written must be read first
            partly = stream.kind == "atomic" or (again > 0.1 * once and own.nbytes < own.sectors * card.SECTOR / 2)
            once, again = once * (1 + (partly and (stream.region, True) not in distinct)), 2 * again
        scattered = again + once * (own.span > card.L2_COMMON_BYTES)
        result[stream] = Traffic(
            loaded[number] * evicted, once + again, scattered, miss_rates[number] * evicted, touched
        )
    return result
