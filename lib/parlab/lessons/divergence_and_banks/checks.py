"""Checks and hints for lesson 06, warp divergence and bank conflicts."""

import numpy as np

from parlab._types import Answer, Kernel
from parlab.lessons.divergence_and_banks import kernels
from parlab.simt import Trace, ceil_div
from parlab.teaching import pictures
from parlab.teaching.cases import expect
from parlab.teaching.checker import Wrong, exercise
from parlab.teaching.kernels import Trial, pictured, try_kernel, within_budget


@exercise(
    "regrouped",
    library=[kernels.one_path_per_warp],
    hints=[
        "Keep the `if`. Change which element a thread takes, so that a warp's 32 elements are all even or all odd.",
        "Take 64 elements and two warps. The first warp could take 0, 2, ..., 62. What is left for the second?",
        "With t = cuda.grid(1), the lane is t % 32 and the warp is t // 32. Its 64 elements start at 64 * (warp // 2). "
        "Test the element's index against x.size, not the thread's.",
    ],
)
@pictured(pictures.lanes)
def _regrouped(answer: Kernel) -> str:
    rng = np.random.default_rng(6)
    sizes = 4, 33, 1, 256, 700, 1001, 1024
    for n in sizes:
        steps = int(rng.integers(5, 12))
        x = rng.uniform(1, 9, n).astype(np.float32)
        grown, shrunk, even = x * 1.001**steps, x * 0.999**steps, np.arange(n) % 2 == 0
        mistakes = {
            "the two paths are swapped: even elements grow.": np.where(even, shrunk, grown),
            "the path must follow the element's index, not its warp.": np.where(np.arange(n) // 32 % 2, shrunk, grown),
            "the first half grows and the second shrinks. Move the threads, and keep each element's path.": (
                np.where(np.arange(n) < n // 2, grown, shrunk)
            ),
        }
        trial = Trial(
            ceil_div(n, 256),
            256,
            {"x": x, "out": np.full_like(x, np.nan), "steps": steps},
            "out",
            np.where(even, grown, shrunk),
            rtol=1e-4,
            hazards={"out-of-bounds": "an element past the end. Compare its index with `x.size`, which may be odd."},
            mistakes=mistakes,
            unwritten="That is an element that no thread takes. Test the element's index, not the thread's.",
            otherwise="an element must go through its own function once, from `x[i]` to `out[i]`, for `steps` steps.",
        )
        traced = try_kernel(answer, trial)
        inside = {place: counts for place, counts in traced.lines.items() if place.function in ("grow", "shrink")}
        calls = sum(counts.active_lanes for place, counts in inside.items() if place.source.split()[:1] == ["return"])
        if calls < n:
            raise Wrong("the result is right, but call `grow` and `shrink` to get it: they stand for any two jobs.")
        cause = "computing both paths and keeping one. The lanes look busy, but the warp issues just as much."
        within_budget(f"calls of `grow` and `shrink` for {n} elements", calls, n, cause)
        efficiency = sum(c.active_lanes for c in inside.values()) / (32 * sum(c.issues for c in inside.values()))
        if n > 1000 and efficiency < 0.9:
            raise Wrong(
                f"the result is right, but only {efficiency:.0%} of lanes are active inside `grow` and `shrink`, and "
                "the budget is 90%.\n  Likely cause: a warp still holds both even and odd elements, or idle threads."
            )
    return f"{len(sizes)} sizes, with {efficiency:.0%} of lanes active in the two paths"


@exercise(
    "block_shares",
    hints=[
        "Write, wait, read: each thread copies its weight to a shared array of 64, and after the barrier adds it up.",
        "Index `weights` and `out` with cuda.grid(1), but the shared array with cuda.threadIdx.x.",
        "A thread past the end puts 0 in its slot, and still goes to the barrier. Take your own weight from its slot.",
    ],
)
@pictured()
def _block_shares(answer: Kernel) -> str:
    rng = np.random.default_rng(6)
    arrays = [np.array([1, 3, 4]), *(rng.uniform(1, 9, n) for n in (1, 64, 65, 192, 301))]
    hazards = {
        "out-of-bounds": "a spare thread reads or writes past the end, or the slots are indexed with `i`, not `t`.",
        "uninitialized": "the slot of a spare thread, which no thread has filled. Put 0 in it.",
    }
    for values in arrays:
        weights, n = values.astype(np.float32), len(values)
        block = np.arange(n) // 64
        totals = np.bincount(block, weights)
        mistakes = {
            "the weights are not divided by anything.": weights,
            "the loop adds the thread's own slot each time. Index it with the loop's counter.": np.full(n, 1 / 64),
            "that is the block's total. Divide the weight by it.": totals[block],
            "dividing by the total of all the weights, not of this block's.": weights / weights.sum(),
            "every block is adding up the first block's weights.": weights / totals[0],
        }
        trial = Trial(
            len(totals),
            64,
            {"weights": weights, "out": np.full_like(weights, np.nan)},
            "out",
            weights / totals[block],
            rtol=1e-4,
            hazards=hazards,
            mistakes=mistakes,
            unwritten="Index `out` with `i`, which counts across blocks.",
            otherwise="the total must take in each of the block's weights once, and 0 for a thread past the end.",
        )
        traced = try_kernel(answer, trial)
        cause = "going back to `weights` for the total, or for the thread's own weight. Use the shared copy."
        within_budget(f"global reads for {n} weights", traced.global_loads + traced.global_atomics, n, cause)
    return f"{len(arrays)} sizes, with one global read per weight"


def _products_without_conflict(answer: Kernel, advice: str) -> Trace:
    rng = np.random.default_rng(6)
    hazards = {
        "out-of-bounds": "an index that runs past the end of a row of the tile. `% 32` wraps it round.",
        "uninitialized": "a place in the tile that no thread has filled. A row still holds only 32 numbers.",
    }
    for blocks in 1, 3:
        rows = rng.uniform(1, 2, (blocks, 32, 32)).astype(np.float32)
        turned = rows.transpose(0, 2, 1)
        mistakes = {
            "those are the products of columns. Swap the tile's indices everywhere or nowhere.": turned @ rows,
            "those are rows times columns. `tile[k, lane]` avoids the conflict by reading other numbers.": rows @ rows,
        }
        trial = Trial(
            blocks,
            (32, 32),
            {"rows": rows, "out": np.full_like(rows, np.nan)},
            "out",
            rows @ turned,
            rtol=1e-4,
            hazards=hazards,
            mistakes=mistakes,
            unwritten="Each thread of each block has one product to store.",
            otherwise="an element must be read from the place where it was stored, in both factors of the product.",
        )
        traced = try_kernel(answer, trial)
        place, counts = max(traced.lines.items(), key=lambda line: line[1].worst_bank_conflict)
        if counts.worst_bank_conflict > 1:
            raise Wrong(
                f"the result is right, but there is a {counts.worst_bank_conflict}-way bank conflict at "
                f"`{place.source.strip()}`.\n  Likely cause: {advice}"
            )
        cause = "neighbouring lanes must use neighbouring elements of `rows` and `out`, and each of them only once."
        within_budget("global sectors loaded per block", traced.global_load_sectors / blocks, 128, cause)
        within_budget("global sectors stored per block", traced.global_store_sectors / blocks, 128, cause)
        within_budget("global atomics", traced.global_atomics, 0, "no two threads need to write to one place.")
    return traced


@exercise(
    "products_mended",
    library=[kernels.padded_products, kernels.products_swizzled],
    hints=[
        "`tile[lane, k]` has a stride of one row of the tile. Which strides have no conflict?",
        "Only the shape given to cuda.shared.array needs to change. No thread uses the extra room.",
    ],
)
@pictured(pictures.banks)
def _products_mended(answer: Kernel) -> str:
    _products_without_conflict(
        answer, "lanes that go down a column are one row apart, and the rows still have an even width."
    )
    return "1 and 3 tiles, with no bank conflict"


@exercise(
    "loop_efficiency",
    library=["parlab.lessons.divergence_and_banks.figures.lane_efficiency"],
    hints=[
        "A warp runs for as many iterations as its longest loop, and all 32 lanes sit through them.",
        "`lengths[first : first + 32].max()` is one warp's iterations. Add those up before you divide.",
    ],
)
def _loop_efficiency(answer: Answer) -> str:
    rng = np.random.default_rng(6)
    arrays = [np.array([8] + [4] * 31), *(rng.geometric(0.05, n) for n in (64, 128, 1, 33, 100, 1001))]
    for lengths in arrays:
        firsts = np.arange(0, len(lengths), 32)
        work, longest = lengths.sum(), np.maximum.reduceat(lengths, firsts)
        expected = work / (32 * longest.sum())
        each_warp = np.add.reduceat(lengths, firsts) / (32 * longest)
        mistakes = {
            "that is a percentage. Return a share from 0 to 1.": 100 * expected,
            "that is the idle share.": 1 - expected,
            "a short last warp still has 32 lanes.": work / np.repeat(longest, 32)[: len(lengths)].sum(),
            "each iteration of a warp's loop takes up 32 lanes. Divide by 32 as well.": 32 * expected,
            "a warp waits only for its own longest loop, not the longest of all.": lengths.mean() / lengths.max(),
            "averaging the warps' efficiencies. A warp that runs for longer must count for more.": each_warp.mean(),
        }
        expect(answer, {"lengths": lengths}, expected, mistakes=mistakes)
    return f"{len(arrays)} cases"


@exercise(
    "products_skewed",
    library=[kernels.products_swizzled],
    hints=[
        "In the padded table, each row of banks is the row above moved on by one place. Move the elements instead.",
        "Rotate row r by r places, wrapping round at the end, both when you store it and when you read it.",
        "Element (r, c) lives at tile[r, (c + r) % 32]. The kernel uses the tile in three places.",
    ],
)
@pictured(pictures.banks)
def _products_skewed(answer: Kernel) -> str:
    traced = _products_without_conflict(answer, "a column's elements still share banks. Move each row differently.")
    assert traced.launch  # it is kept for any small launch
    cause = "padding, or a second tile. Rearrange the elements within each row instead."
    within_budget("words of shared memory", traced.launch.shared_bytes / 4, 1024, cause)
    return "1 and 3 tiles, with no bank conflict and no padding"
