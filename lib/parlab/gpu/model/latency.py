"""How long a block would take with a multiprocessor to itself: its slowest warp's instructions, and their waits."""

from collections import defaultdict

import numpy as np

from parlab.gpu.model import card
from parlab.gpu.model.accesses import AccessCost
from parlab.gpu.model.compiler.instructions import BasicBlock, Instruction
from parlab.gpu.model.sampling import Sample
from parlab.simt.errors import Place


class BlockLatency:
    """`by_line` and their sum, `block_cycles`, have the cycles of each sampled block."""

    def __init__(self, sample: Sample, instructions: list[Instruction], accesses: list[AccessCost]) -> None:
        self.sample = sample
        self._accesses: dict[Instruction, list[AccessCost]] = defaultdict(list)
        for access in accesses:
            for each in access.instructions:
                self._accesses[each].append(access)
        self.by_line: dict[Place, np.ndarray] = defaultdict(lambda: np.zeros(len(sample.blocks)))
        members: dict[BasicBlock, list[Instruction]] = defaultdict(list)
        for each in instructions:
            members[each.block].append(each)
            in_memory = sum(access.share * (access.cycles + access.retry_cycles) for access in self._accesses[each])
            self._add(each.place, in_memory or each.cost.cycles, each.runs)
        for block, inside in members.items():
            self._add(*self._stall(block, inside), block.runs)
        self._add(sample.launch.places[0], card.BLOCK_TURNOVER, np.ones_like(sample.warp_weights))
        self.block_cycles: np.ndarray = np.sum(list(self.by_line.values()), axis=0)

    def _add(self, place: Place, cycles: float, runs: np.ndarray) -> None:
        self.by_line[place] += cycles * self.sample.by_block(runs).max(axis=1)

    def _stall(self, block: BasicBlock, members: list[Instruction]) -> tuple[Place, float]:
        """Return the line of the longest wait in a basic block, and the cycles for which one run of it stalls.

        That is its longest chain of waits. Iterations overlap, except along a chain that leads to the next one.
        """
        ready: dict[Instruction, float] = defaultdict(float)
        carried: dict[Instruction, float] = defaultdict(float)
        in_turn, longest, waits = 0.0, 0.0, {}
        for each in members:
            latencies = [access.latency(1 if each.carried else block.overlap) for access in self._accesses[each]]
            waits[each] = wait = max(latencies, default=each.cost.latency - each.cost.cycles)
            if each.name in card.BRANCHING:
                in_turn, wait = in_turn + wait, 0
            start = max((ready[operand] for operand in each.operands), default=0)
            ready[each] = start + wait
            longest = max(longest, start if each.name == "atomic" else ready[each])  # its result may go unused
            if each.carried:
                carried[each] = wait + max((carried[operand] for operand in each.operands), default=0)
        return max(waits, key=waits.__getitem__).place, in_turn + max([longest / block.overlap, *carried.values()])

    def slowest_block(self) -> float:
        """Return its cycles. Unless the sample has it, extend the sample's slowest quarter as an exponential tail."""
        tail = np.sort(self.block_cycles[1:-1])[-(len(self.block_cycles) // 4 + 1) :]
        if self.sample.has_the_slowest or len(tail) < 3:
            return self.block_cycles.max()
        unseen = np.log(self.sample.launch.shape.blocks / len(self.block_cycles))
        return max(self.block_cycles.max(), tail[-1] + (tail[1:].mean() - tail[0]) * unseen)
