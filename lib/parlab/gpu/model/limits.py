"""The limits: how long each part of the card would take over a launch, if nothing else held it up."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from parlab.gpu.model import card, memory
from parlab.gpu.model.instructions import ACCESSES, BasicBlock, Instruction
from parlab.gpu.model.memory import Pattern, Traffic
from parlab.gpu.model.sampling import Sample, Stream
from parlab.simt import Launch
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


def combined(times: list[float], overlap: float) -> float:
    """Return the time of activities that overlap, but not perfectly."""
    return float(np.linalg.norm(times, overlap)) if times else 0.0


def resident_blocks(launch: Launch, registers: int) -> dict[str, int]:
    """Return how many blocks a multiprocessor has room for, by each of its resources."""
    warps = launch.shape.warps
    return {
        "warps": card.MAX_WARPS // warps,
        "blocks": card.MAX_BLOCKS,
        "shared memory": card.MAX_SHARED_BYTES // (launch.shared_bytes + card.RESERVED_SHARED_BYTES),
        "registers": max(1, card.REGISTERS // (registers * 32 * warps)),
        "the grid": math.ceil(launch.shape.blocks / card.MULTIPROCESSORS),
    }


@dataclass
class _Wait:
    """What a warp meets when it makes an access."""

    cycles: float = 0
    fixed: float = 0
    beyond_l1: float = 0  # the chance of missing L1
    beyond_l2: float = 0

    def latency(self, overlap: float) -> float:
        """Accesses that are in flight together wait for the slowest."""
        l2, dram = min(1, self.beyond_l1 * overlap), min(1, self.beyond_l2 * overlap)
        return self.fixed + l2 * (card.L2_LATENCY - card.L1_LATENCY) + dram * (card.MEMORY_LATENCY - card.L2_LATENCY)


class Limits:
    """`seconds[limit][place]` is what one line adds to one limit."""

    def __init__(self, sample: Sample, instructions: list[Instruction]) -> None:
        self.sample, self.shape = sample, sample.launch.shape
        self.seconds: dict[str, dict[Place, float]] = {name: defaultdict(float) for name in LIMITS}
        self.instructions = self._keep_in_registers(instructions)
        self.room = resident_blocks(sample.launch, self.registers)
        self.resident = min(self.room.values())
        self.block_cycles = np.zeros(len(sample.blocks))  # how long each sampled block would take alone
        self.memory_bytes = self.touched_bytes = 0.0
        self._waits: dict[Instruction, _Wait] = {}
        self._accesses()
        self._arithmetic()
        self._latency()
        self.seconds["launch"][sample.launch.places[0]] = self.shape.blocks * card.BLOCK_START

    def _keep_in_registers(self, instructions: list[Instruction]) -> list[Instruction]:
        """A local array lives in registers if all its indices are constants."""
        local = [each for each in instructions if each.name in ACCESSES and each.detail.array.space == "local"]
        in_memory = {each.detail.array for each in local if not all(index.constant for index in each.detail.indices)}
        for each in local:
            if each.detail.array not in in_memory:
                each.name = "free"
        self.local_bytes_in_memory = self.sample.launch.local_bytes if in_memory else 0
        self.registers = card.THREAD_REGISTERS + (self.sample.launch.local_bytes - self.local_bytes_in_memory) // 4
        return instructions

    def total(self, instruction: Instruction) -> float:
        """Return how many times the warps of the whole grid run an instruction."""
        return float(instruction.runs @ self.sample.warp_weights)

    def _on_a_multiprocessor(self, limit: str, cycles: dict[Place, np.ndarray]) -> None:
        """Add each line's cycles, given for each sampled warp. The busiest multiprocessor decides."""
        by_block = sum(cycles.values(), np.zeros(len(self.sample.warp_weights))).reshape(-1, self.shape.warps).sum(1)
        if total := by_block @ self.sample.block_weights:
            busiest = max(total / self.shape.blocks * self.room["the grid"], by_block.max())
            for place, by_warp in cycles.items():
                self.seconds[limit][place] += busiest * (by_warp @ self.sample.warp_weights) / total / card.HERTZ

    def _by_statement(self, streams: list[Stream]) -> list[tuple[list[Instruction], list[Stream]]]:
        """Pair a statement's accesses to an array with what the sample saw of them."""
        made: dict[tuple, dict[int, list[Instruction]]] = defaultdict(lambda: defaultdict(list))
        for each in self.instructions:
            if each.name in ACCESSES:
                made[each.name, each.place.function, each.detail.name][each.place.line].append(each)
        pairs: dict[tuple, tuple[list[Instruction], list[Stream]]] = {}
        for stream in streams:
            key = stream.kind, stream.site.place.function, stream.site.name
            if line := max((line for line in made[key] if line <= stream.site.place.line), default=None):
                pairs.setdefault((key, line), (made[key][line], []))[1].append(stream)
        return list(pairs.values())

    def _accesses(self) -> None:
        pairs = self._by_statement(list(self.sample.streams.values()))
        self._made_by = {stream: made[0] for made, streams in pairs for stream in streams}
        patterns = {stream: memory.pattern(stream, made, self.sample) for stream, made in self._made_by.items()}
        overlaps = {stream: made.block.overlap for stream, made in self._made_by.items()}
        traffic = memory.traffic(self.sample, patterns, overlaps, self.resident)
        self._l2_seconds = {"load": 0.0, "store": 0.0}
        cycles: dict[str, dict[Place, Any]] = {"load/store": defaultdict(float), "atomics": defaultdict(float)}
        for made, streams in pairs:
            runs, place, wait = sum(each.runs for each in made), made[0].place, _Wait()
            self._waits |= dict.fromkeys(made, wait)
            for stream in streams:
                share, pattern = stream.seen / sum(each.seen for each in streams), patterns[stream]
                busy, waits = pattern.cycles, stream.kind != "store"
                shared_atomic = stream.kind == "atomic" and stream.region.space == "shared"
                if stream in traffic or (stream.kind == "store" and stream.region.space == "local"):
                    requests = share * float(runs @ self.sample.warp_weights)
                    busy = self._below_l1(stream, pattern, traffic.get(stream, Traffic()), requests, place, wait)
                cycles["atomics" if shared_atomic else "load/store"][place] += runs * share * busy
                wait.cycles += share * busy
                wait.fixed = card.L1_LATENCY * waits
                if shared_atomic and stream.site.dtype.kind == "f":
                    wait.cycles += share * card.SWAP_LATENCY * pattern.rounds
        for limit, by_line in cycles.items():
            self._on_a_multiprocessor(limit, by_line)
        both_ways = list(self._l2_seconds.values())  # loads and stores travel in opposite directions
        for place in self.seconds["cache"]:
            self.seconds["cache"][place] *= combined(both_ways, card.PIPE_OVERLAP) / (sum(both_ways) + 1e-30)

    def _in_l2(self, kind: str, place: Place, seconds: float) -> None:
        self._l2_seconds[kind] += seconds
        self.seconds["cache"][place] += seconds

    def _below_l1(
        self, stream: Stream, pattern: Pattern, traffic: Traffic, requests: float, place: Place, wait: _Wait
    ) -> float:
        """Add a stream's time in L2 and main memory, and return the cycles for which one access occupies L1."""
        self.memory_bytes += traffic.memory_bytes
        self.touched_bytes += traffic.touched_bytes
        nbytes = traffic.memory_bytes + (card.SCATTERED - 1) * traffic.scattered_bytes
        self.seconds["memory"][place] += nbytes / card.BANDWIDTH
        sectors = pattern.sectors * requests
        if stream.kind == "load":
            sectors = min(sectors, traffic.sectors)
            lines = sectors * pattern.lines / pattern.sectors
            self._in_l2("load", place, sectors * card.L2_SECTOR + lines * card.L2_LINE_LOADED)
        else:  # every write goes through to L2
            queued = (
                memory.queue_seconds(stream, memory.as_compiled(stream, self._made_by[stream]), self.sample, requests)
                if stream.region.space == "global"
                else 0
            )
            if stream.kind == "atomic":
                self.seconds["atomics"][place] += combined([sectors * card.L2_ATOMIC, queued], card.PIPE_OVERLAP)
            else:
                flowing = sectors * card.L2_SECTOR + pattern.lines * requests * card.L2_LINE_STORED
                self._in_l2("store", place, combined([flowing, queued], card.PIPE_OVERLAP))
        if stream.kind != "store":
            beyond_l1 = traffic.miss_rate if stream.kind == "load" else 1
            from_memory = min(1, traffic.memory_bytes / card.SECTOR / (sectors + 1))
            wait.beyond_l1 = max(wait.beyond_l1, beyond_l1)
            wait.beyond_l2 = max(wait.beyond_l2, beyond_l1 * (1 - (1 - from_memory) ** pattern.lines))
        return max(pattern.cycles, sectors / (requests + 1e-9) * card.SECTOR / card.PORT_BYTES)

    def cost(self, instruction: Instruction) -> card.Cost:
        return card.COSTS[
            {"fused": "free", **dict.fromkeys(ACCESSES, "access")}.get(instruction.name, instruction.name)
        ]

    def _arithmetic(self) -> None:
        by_line: dict[Place, Any] = defaultdict(float)
        self.pipes: dict[str, float] = defaultdict(float)  # cycles, over the whole grid
        for each in self.instructions:
            cost = self.cost(each)
            self.pipes[cost.pipe] += cost.cycles * self.total(each)
            by_line[each.place] += cost.cycles * each.runs
        overlapped = combined(list(self.pipes.values()), card.PIPE_OVERLAP) / (sum(self.pipes.values()) + 1e-9)
        schedulers = min(card.SCHEDULERS, self.resident * self.shape.warps)
        self._on_a_multiprocessor("instructions", {p: c * overlapped / schedulers for p, c in by_line.items()})

    def _stall(self, block: BasicBlock, members: list[Instruction]) -> tuple[float, Place]:
        """Return the cycles for which a warp waits in one run of a basic block, and the line of its longest wait."""
        ready: dict[Instruction, float] = defaultdict(float)
        recurrence: dict[Instruction, float] = defaultdict(float)
        in_turn, longest, waits = 0.0, 0.0, {}
        for each in members:
            cost = self.cost(each)
            waits[each] = wait = cost.latency - cost.cycles
            if each in self._waits:
                waits[each] = wait = self._waits[each].latency(1 if each.carried else block.overlap)
            elif each.name in card.BRANCHING:
                in_turn, wait = in_turn + wait, 0
            start = max((ready[operand] for operand in each.operands), default=0)
            ready[each] = start + wait
            longest = max(longest, start if each.name == "atomic" else ready[each])  # its result may go unused
            if each.carried:
                recurrence[each] = wait + max((recurrence[operand] for operand in each.operands), default=0)
        stall = in_turn + max([longest / block.overlap, *recurrence.values()])
        return stall, max(waits, key=waits.__getitem__).place

    @property
    def slowest_block(self) -> float:
        """Extend the sample's slowest quarter to the whole grid, as if it were an exponential tail."""
        if self.sample.has_the_slowest:
            return self.block_cycles.max()
        ordinary = np.sort(self.block_cycles[1:-1])
        tail = ordinary[-len(ordinary) // 4 - 1 :]
        unseen = np.log(self.shape.blocks / len(self.block_cycles))
        return max(self.block_cycles.max(), tail[-1] + (tail[1:].mean() - tail[0]) * unseen if len(tail) > 2 else 0)

    def _latency(self) -> None:
        """A block takes as long as its slowest warp, and a multiprocessor runs its blocks in waves."""
        members: dict[BasicBlock, list[Instruction]] = defaultdict(list)
        by_line: dict[Place, Any] = defaultdict(float)

        def slowest(runs: np.ndarray) -> np.ndarray:
            return runs.reshape(-1, self.shape.warps).max(axis=1)

        for each in self.instructions:
            members[each.block].append(each)
            busy = self._waits[each].cycles if each in self._waits else self.cost(each).cycles
            by_line[each.place] += busy * slowest(each.runs)
        for block, instructions in members.items():
            stall, place = self._stall(block, instructions)
            by_line[place] += stall * slowest(block.runs)
        self.block_cycles += sum(by_line.values()) + card.BLOCK_TURNOVER
        mean = self.block_cycles @ self.sample.block_weights / self.shape.blocks
        waves = math.ceil(self.room["the grid"] / self.resident)
        seconds = (mean * (waves - 1) + self.slowest_block) / card.HERTZ
        total = sum(cycles @ self.sample.block_weights for cycles in by_line.values())
        for place, cycles in by_line.items():
            self.seconds["latency"][place] = seconds * (cycles @ self.sample.block_weights) / (total + 1e-9)
