"""Running a traced launch again, to record the state of one block after each of its statements."""

import contextlib
import io
from collections import deque
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ..errors import Hazard, Place
from ..run.batch import Batch
from ..run.memory import Region
from ..run.observer import Access, Observer, StopLaunch
from ..run.values import Lanes, Value, broadcast
from .report import Trace

MAX_FRAMES = 500


class Cells(NamedTuple):
    """A variable in each thread of the block, or each element of one of its shared arrays."""

    values: np.ndarray
    written_at: np.ndarray  # the number of the frame that last wrote each, or -1

    @classmethod
    def blank(cls, size: int, dtype: np.dtype) -> "Cells":
        return cls(np.zeros(size, dtype), np.full(size, -1, np.int32))

    def updated(self, positions: np.ndarray, values: np.ndarray, frame: int) -> "Cells":
        new = Cells(self.values.astype(np.result_type(self.values, values)), self.written_at.copy())
        new.values[positions], new.written_at[positions] = values, frame
        return new


class BlockAccess(NamedTuple):
    """The block's part in an `Access`."""

    kind: str
    region: Region
    threads: np.ndarray
    elements: np.ndarray  # within the block's or thread's own copy, if it has one
    values: np.ndarray  # those read, those written, or what an atomic operation left


@dataclass
class BlockFrame:
    """The block after one statement. A line that calls a device function has a frame before it and one after."""

    number: int
    statement: int  # how many the whole launch has issued
    place: Place
    threads: np.ndarray  # the active ones
    variables: dict[tuple[str, str], Cells]  # by function and name
    shared: dict[Region, Cells]
    accesses: list[BlockAccess] = field(default_factory=list)


class _Recorder(Observer):
    def __init__(self, block: int, until_statement: int) -> None:
        self.block, self.until_statement, self.statements = block, until_statement, 0
        self.batch: Batch | None = None  # once the block is running
        self.frame = BlockFrame(0, 0, Place("", "", 0, ""), np.empty(0, int), {}, {})  # takes the kernel's arguments
        self.frames: deque[BlockFrame] = deque(maxlen=MAX_FRAMES)
        self.unfinished: tuple[Access, slice, np.ndarray] | None = None  # an atomic whose result is not in memory yet
        self.complete = True

    def begin(self, batch: Batch) -> None:
        if self.block in batch.blocks:
            self.batch, self.first_lane = batch, (self.block - batch.blocks[0]) * batch.shape.threads

    def end(self) -> None:
        self._finish_atomic()
        if self.batch:
            raise StopLaunch

    def _enter(self, lanes: Lanes, new_statement: bool = False) -> tuple[slice, np.ndarray]:
        """Start a frame if need be. Return where the block's threads are in `lanes`, and their numbers."""
        self._finish_atomic()
        if not self.batch:
            return slice(0), lanes[:0]
        ours = slice(*np.searchsorted(lanes, [self.first_lane, self.first_lane + self.batch.shape.threads]))
        threads, last = lanes[ours] - self.first_lane, self.frame
        if len(threads) and (new_statement or (self.frames and self.batch.place != last.place)):
            if len(self.frames) == MAX_FRAMES and self.statements > self.until_statement:
                self.complete = False
                raise StopLaunch
            state = dict(last.variables), dict(last.shared)
            self.frame = BlockFrame(last.number + 1, self.statements, self.batch.place, threads, *state)
            self.frames.append(self.frame)
        return ours, threads

    def statement(self, place: Place, lanes: Lanes) -> None:
        self.statements += 1
        self._enter(lanes, new_statement=True)

    def assignment(self, place: Place, name: str, lanes: Lanes, value: Value) -> None:
        ours, threads = self._enter(lanes)
        if self.batch and len(threads) and not isinstance(value, tuple):
            key, variables = (place.function, name), self.frame.variables
            cells = variables.get(key) or Cells.blank(self.batch.shape.threads, value.dtype)
            variables[key] = cells.updated(threads, broadcast(value, lanes)[ours], self.frame.number)

    def access(self, access: Access) -> None:
        ours, threads = self._enter(access.lanes)
        if access.kind == "atomic":
            self.unfinished = access, ours, threads
        else:
            self._record(access, ours, threads)

    def _finish_atomic(self) -> None:
        if self.unfinished:
            self._record(*self.unfinished)
            self.unfinished = None

    def _record(self, access: Access, ours: slice, threads: np.ndarray) -> None:
        if not len(threads):
            return
        region, dtype, elements = access.region, access.site.dtype, access.elements[ours]
        values = region.view(dtype)[elements] if access.values is None else access.values[ours]
        size = region.bytes_per_owner // dtype.itemsize
        elements = elements % size if size else elements
        self.frame.accesses.append(BlockAccess(access.kind, region, threads, elements, values))
        if region.space == "shared":
            cells = self.frame.shared.get(region)
            if cells is None or cells.values.dtype != dtype:  # dynamic memory can be seen as several types
                cells = Cells.blank(int(np.prod(region.shape or size)), dtype)
            if access.kind != "load":
                cells = cells.updated(elements, values, self.frame.number)
            self.frame.shared[region] = cells

    def hazard(self, hazard: Hazard) -> None:
        """The trace has listed it already."""


def block_frames(trace: Trace, block: int) -> tuple[list[BlockFrame], bool]:
    """Return a block's frames, and whether they reach its end.

    Of a long run, these are the first ones, or those that lead up to the first hazard.
    """
    if trace.launch is None:
        raise ValueError("this trace cannot be run again, as it kept no copy of its arrays: trace a smaller launch")
    recorder = _Recorder(block, trace.hazards[0].statement if trace.hazards else 0)
    with contextlib.redirect_stdout(io.StringIO()):  # the kernel has printed once already
        trace.launch.snapshot().run(recorder)
    return list(recorder.frames), recorder.complete
