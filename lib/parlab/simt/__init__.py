"""A warp simulator: it runs Numba CUDA kernels on NumPy, and shows what a GPU would do with them."""

from . import cuda
from .analyse.report import Trace
from .analyse.tracing import trace
from .errors import CompileError, Hazard, HazardError, LaunchError, RunawayError, SimulatorError
from .launch import Configuration, Launch
from .run.observer import Observer, SkipLoop, StopLaunch
from .run.values import ceil_div

__all__ = [
    "CompileError",
    "Configuration",
    "Hazard",
    "HazardError",
    "Launch",
    "LaunchError",
    "Observer",
    "RunawayError",
    "SimulatorError",
    "SkipLoop",
    "StopLaunch",
    "Trace",
    "ceil_div",
    "cuda",
    "trace",
]
