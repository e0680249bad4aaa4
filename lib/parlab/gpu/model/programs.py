"""The modelled time of a host function: the sum over the kernels that it launches."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from parlab import gpu
from parlab._types import Kernel
from parlab.gpu.model.blocks import sample_of
from parlab.gpu.model.contents import follows_its_data
from parlab.gpu.model.estimate import Estimate, estimate_from, warning_lines
from parlab.gpu.model.originals import Originals
from parlab.gpu.model.sampling import Sample
from parlab.simt import Configuration, Launch, LaunchError
from parlab.simt.run.placeholders import Placeholder, PlaceholderRegion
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
        rows += dict.fromkeys(
            warning_lines(f"{each.kernel}: {text}") for each in self.launches for text in each.warnings
        )
        return "\n".join([f"{format_seconds(self.seconds)} in kernels, modelled for an H100 with warm caches", *rows])


def estimate_program(function: Callable[..., object], *args: object) -> ProgramEstimate:
    """Call `function(*args)`, and estimate each kernel launch that it makes.

    A large launch is only sampled, and what the sample stored is repeated through each output, so that later
    kernels have likely data. So the function's result means nothing, and the caller's arrays are put back as they were.
    """
    launches: list[Estimate] = []
    originals = Originals()
    stand_ins: dict[Placeholder, Placeholder] = {}  # with what the launches so far would have left in them
    guessed: set[object] = set()  # what was filled from a sample: placeholders, and the addresses of arrays

    def intercept(kernel: Kernel, config: Configuration, *args: object) -> None:
        if len(launches) == MAX_LAUNCHES:
            raise LaunchError(f"estimate_program stops at {MAX_LAUNCHES} launches: give it fewer iterations")
        originals.keep(args)
        given = [stand_ins.get(arg, arg) if isinstance(arg, Placeholder) else arg for arg in args]
        launch = Launch(kernel, config.blocks, config.threads, *given, shared_bytes=config.shared_bytes)
        sample = sample_of(launch)
        modelled = estimate_from(sample)
        placeholders = {name: arg for name, arg in zip(launch.names, args) if isinstance(arg, Placeholder)}
        keys = {region: placeholders.get(region.name, region.raw.ctypes.data) for region in launch.regions}
        read = [
            each.region for each in sample.streams.values() if each.kind == "load" and keys.get(each.region) in guessed
        ]
        if read and follows_its_data(sample, branches=False):
            doubt = (
                f"It follows its data, and what {read[0].name} holds is a guess from a sample of an earlier launch. "
                "Give `estimate` this launch with likely data."
            )
            modelled = replace(modelled, warnings=(*modelled.warnings, doubt))
        launches.append(modelled)
        small = not sample.jumped_in and sample.work * launch.shape.blocks / len(sample.blocks) < SMALL_WORK
        if (gpu.on_gpu or small) and not any(isinstance(region, PlaceholderRegion) for region in keys):
            kernel[config](*args)
            return
        guessed.update(
            keys[each.region] for each in sample.streams.values() if each.kind != "load" and each.region in keys
        )
        fill_outputs(sample)
        for region, parts in sample.stored.items():
            if isinstance(old := keys.get(region), Placeholder) and parts[0].dtype == old.dtype:
                stand_ins[old] = Placeholder(old.shape, np.concatenate(parts))

    originals.keep((function, args))
    try:
        with intercepting_launches(intercept):
            function(*args)
    finally:
        originals.restore()
    return ProgramEstimate(launches)


def fill_outputs(sample: Sample) -> None:
    """Repeat what the sample stored through each array that it stored to."""
    for region, parts in sample.stored.items():
        # A view with gaps has no shape, and shares its bytes with other data.
        if region.space == "global" and region.shape and not isinstance(region, PlaceholderRegion):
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
