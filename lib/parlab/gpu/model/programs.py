"""The modelled time of a host function: the sum over the kernels that it launches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np

from parlab import gpu
from parlab._types import Kernel
from parlab.gpu.model.blocks import sample_of
from parlab.gpu.model.estimate import Estimate, estimate_from
from parlab.gpu.model.sampling import Sample
from parlab.simt import Configuration, Launch, LaunchError
from parlab.timing import format_seconds

MAX_LAUNCHES = 200
SMALL_WORK = 30_000  # a launch that needs no more than this is simulated in full


@dataclass(frozen=True, repr=False)
class ProgramEstimate:
    launches: list[Estimate]

    @property
    def seconds(self) -> float:
        """The time of the kernels alone, without allocations, copies or Python."""
        return sum(each.seconds for each in self.launches)

    @property
    def slowest(self) -> Estimate:
        """A launch of the kernel that takes the most time in all."""
        totals: dict[str, float] = defaultdict(float)
        for each in self.launches:
            totals[each.kernel] += each.seconds
        return max(self.launches, key=lambda each: (totals[each.kernel], each.seconds))

    def __repr__(self) -> str:
        rows = [f"  {format_seconds(each.seconds):>9}  {each.limit:12}  {each.kernel}" for each in self.launches]
        return "\n".join([f"{format_seconds(self.seconds)} in kernels, modelled for an H100", *rows])


def estimate_program(function: Callable[..., object], *args: object) -> ProgramEstimate:
    """Call `function(*args)`, and estimate each kernel launch that it makes.

    Without a GPU, a large launch is only sampled, and what the sample stored is repeated through each output, so
    that later kernels have likely data. The function's result, and what it leaves in its arguments, mean nothing.
    """
    launches: list[Estimate] = []

    def intercept(kernel: Kernel, config: Configuration, *args: object) -> None:
        if len(launches) == MAX_LAUNCHES:
            raise LaunchError(f"estimate_program stops at {MAX_LAUNCHES} launches: give it fewer iterations")
        launch = Launch(kernel, config.blocks, config.threads, *args, shared_bytes=config.shared_bytes)
        sample = sample_of(launch)
        launches.append(estimate_from(sample))
        if gpu.on_gpu or (not sample.jumped and sample.work * launch.shape.blocks / len(sample.blocks) < SMALL_WORK):
            kernel[config](*args)
        else:
            _fill_outputs(sample)

    with intercepting_launches(intercept):
        function(*args)
    return ProgramEstimate(launches)


def _fill_outputs(sample: Sample) -> None:
    for region, parts in sample.stored.items():
        if region.space == "global" and region.shape:  # a view with gaps shares its bytes with other data
            elements, values = region.view(parts[0].dtype), np.concatenate(parts)
            whole = len(elements) // len(values) * len(values)
            elements[:whole].reshape(-1, len(values))[:] = values
            elements[whole:] = values[: len(elements) - whole]


@contextmanager
def intercepting_launches(intercept: Callable[..., None]) -> Iterator[None]:
    """Turn each `kernel[...](*args)` into `intercept(kernel, Configuration(...), *args)`, which may launch it.

    Neither Numba nor a learner's code has a place to hook in, so the kernels' indexing is replaced for a while.
    """
    kernel_class = type(gpu.cuda.jit(lambda: None))
    original = kernel_class.__getitem__

    def launch(kernel: Kernel, config: Configuration, *args: object) -> None:
        current, kernel_class.__getitem__ = kernel_class.__getitem__, original
        try:
            intercept(kernel, config, *args)
        finally:
            kernel_class.__getitem__ = current

    def configure(kernel: Kernel, configuration: tuple) -> Callable[..., None]:
        original(kernel, configuration)  # raises if the configuration is bad
        return partial(launch, kernel, Configuration(*configuration))

    kernel_class.__getitem__ = configure
    try:
        yield
    finally:
        kernel_class.__getitem__ = original
