"""Seeded random kernels, right and wrong, for `differential.py`. Each tries one statement and reports its result."""

# ruff: noqa: E501 (a rule of the grammar reads best unbroken)

import collections
import contextlib
import enum
import linecache
import math
import operator
import random
import re
import textwrap
import warnings
from types import ModuleType
from typing import Any

import numba
import numpy as np

THREADS = 32
DTYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float32 float64".split()
COMMON_DTYPES = ["int32", "int64", "float32", "float64"] * 2 + DTYPES
UFUNCS = [each for name, each in sorted(vars(np).items()) if isinstance(each, np.ufunc) and name == each.__name__]


def choices(text: str) -> list[str]:
    return [
        each.strip().replace("; ", "\n").replace("\n>", "\n    ") for each in re.split(r"\n| \| ", text) if each.strip()
    ]


# <name> stands for one of the choices under that name. In a choice, "; " starts a line, and "; >" an indented one.
RULES = {
    "leaf": "i | a | b | x[i] | y[i] | m[i, 1] | <int> | <float> | <T>(i) | cuda.threadIdx.x | i > 3 | True",
    "int": "0 | 1 | 2 | 3 | -1 | N | NUMPY_N | i | i % 3 | x.size | len(y) | m.shape[1] | cuda.laneid",
    "float": "0.5 | 2.0 | SCALE | NUMPY_SCALE | math.pi | np.e | float32(0.25) | i / 7 | np.inf | 1e-3",
    "T": """float32 | float64 | int32 | int64 | uint8 | uint32 | uint64 | np.float32 | np.int32 | np.int16 | np.bool_
        numba.boolean | numba.int8 | np.uint16 | np.intp | numba.types.float64""",
    "dtype": """<T> | <T> | <T> | <T> | x.dtype | float | int | bool | 'float32' | 'i4' | DTYPE | np.dtype('int32')
        np.float16 | np.complex64 | np.dtype(np.float32)""",
    "op": "+ | - | * | / | // | % | ** | & | ^ | << | >> | < | <= | == | != | and | or",
    "n": """<leaf> | <leaf> | <leaf> | <leaf> | <leaf> | <leaf> | (<leaf> <op> <leaf>) | <call> | (-<leaf>) | (~<leaf>)
        (not <leaf>) | (<leaf> if i > 4 else <leaf>) | (+<leaf>)""",
    "call": "<math> | <math> | <numpy> | <numpy> | <builtin> | <builtin> | <cuda> | <T>(<n>)",
    "math": " | ".join(
        f"math.{name}({', '.join(['<leaf>'] * count)})"
        for count, names in {
            1: """acos acosh asin asinh atan atanh cbrt ceil cos cosh degrees erf erfc exp exp2 expm1 fabs factorial floor
                frexp gamma isfinite isinf isnan isqrt lgamma log log10 log1p log2 modf radians sin sinh sqrt tan tanh trunc""",
            2: "atan2 copysign fmod gcd hypot isclose ldexp log nextafter pow remainder comb",
            3: "hypot",
        }.items()
        for name in names.split()
    ),
    "numpy": " | ".join(f"np.{each.__name__}({', '.join(['<leaf>'] * each.nin)})" for each in UFUNCS)
    + """
        np.abs(<leaf>) | np.round(<leaf>) | np.clip(<leaf>, 0, 1) | np.where(i > 1, <leaf>, <leaf>) | np.sinc(<leaf>)
        np.random.rand() | random.random() | np.isclose(<leaf>, <leaf>) | np.real(<leaf>) | np.sum(<leaf>)
        np.finfo(np.float32).max | np.iinfo(np.int32).max | np.max(<leaf>) | np.mod(<leaf>, 3)""",
    "builtin": """abs(<n>) | min(<n>, <n>) | max(<n>, <n>) | max(<leaf>, <leaf>, <leaf>) | round(<n>) | round(<n>, <leaf>)
        int(<n>) | float(<n>) | bool(<n>) | pow(<n>, <n>) | pow(<leaf>, 2, 5) | divmod(<n>, <n>)[1] | len(<any>)
        min(<tuple>) | max(<array>) | sum(<tuple>) | sum(<array>) | any(<tuple>) | all(<array>) | complex(<leaf>, 1).real
        float('<text>') | int() | operator.add(<n>, <n>) | operator.neg(<n>) | operator.not_(<n>) | type(<leaf>)(<leaf>)
        isinstance(<leaf>, int) | hash(i) | min(<leaf>) | (<leaf>).real | (<leaf>).imag | (<leaf>).conjugate()
        (<leaf>).view(<T>) | (<leaf>).item() | (<leaf>).astype(<T>) | (<leaf>).dtype.type(1) | x.dtype.type(<leaf>)
        (<n> in <any>) | (<any> is None) | (<leaf> is <leaf>) | (<tuple> == <tuple>) | (<tuple> < <tuple>)
        (0 < <leaf> < <leaf>) | ord('a') | len('abc') | len(range(<int>)) | (k := <n>) | abs(<any>) | bool(<any>)""",
    "text": "inf | -inf | nan | 1.5 | Infinity",
    "cuda": """cuda.popc(<n>) | cuda.clz(<n>) | cuda.ffs(<n>) | cuda.brev(<n>) | cuda.cbrt(<n>) | cuda.fma(<leaf>, <leaf>, <leaf>)
        cuda.selp(<leaf>, <leaf>, <leaf>) | cuda.selp(i > 2, <leaf>, <leaf>) | cuda.grid(<int>) | cuda.gridsize(<size>)
        cuda.shfl_sync(<mask>, <n>, <leaf>) | cuda.shfl_down_sync(<mask>, <n>, 1) | cuda.shfl_xor_sync(-1, <leaf>, <leaf>)
        cuda.shfl_up_sync(-1, <n>, <int>) | cuda.ballot_sync(<mask>, <leaf>) | cuda.any_sync(<mask>, <leaf>)
        cuda.all_sync(-1, <leaf>) | cuda.eq_sync(-1, <leaf>) | cuda.match_any_sync(-1, <leaf>) | cuda.activemask()
        cuda.syncthreads_count(<leaf>) | cuda.syncthreads_or(<leaf>) | cuda.lanemask_lt() | cuda.warpsize
        cuda.blockDim.y | cuda.blockIdx.w | cuda.threadidx.x | cuda.threadIdx[0] | cuda.libdevice.sqrtf(<leaf>)
        cuda.grid(ndim=1) | cuda.grid() | cuda.ldca(x, i)""",
    "mask": "-1 | 0xFFFFFFFF | cuda.activemask() | uint32(0xFFFFFFFF) | -1.0",
    "tuple": """(<leaf>, <leaf>) | (1, 2) | (i, i + 1) | (<leaf>,) | () | m.shape | x.shape | PAIR | MIXED | POINT | (0.5, 1)
        cuda.grid(2) | <tuple>[::-1] | (<tuple> + <tuple>) | <tuple>[1:] | (1, (2, 3)) | m.strides | (*PAIR, 3) | (x, y)
        (PAIR * 2) | divmod(i, 3) | tuple(PAIR)""",
    "array": """x | y | m[i] | m[:, 0] | x[<slice>] | m[i, <slice>] | m | m.T | TABLE | own | x | own | m[i, ...] | x[None]
        x.view(<T>) | m.ravel() | m.reshape(-1) | x.reshape(4, 8) | x.copy() | x.astype(<T>) | m.transpose() | m.flat
        x.real | x[y] | x[x > 0] | cuda.const.array_like(<any>) | (x if i > 3 else <array>) | m.flatten() | m[()]""",
    "slice": ": | 1: | :2 | ::2 | ::-1 | <leaf>: | :<leaf> | i:i + 2 | None:2 | 0:2:1",
    "index": "<leaf> | <leaf> | <n> | 0 | -1 | 0, 1 | <tuple> | <slice> | <leaf>, <leaf> | (0,)",
    "global": """N | NUMPY_N | SCALE | FLAG | PAIR | MIXED | POINT | POINT.x | TABLE | NAME | NOTHING | LIST | LIST[0] | DICT['a']
        Colour.RED | Colour.RED.value | Level.HIGH | SETTINGS.size | RANGE | HUGE | COMPLEX | TABLES[0] | ZERO_D | math
        STRIDED | TABLE.size | GRID[1] | undefined | BYTES | SLICE | Settings.size | NUMPY_FLAG | HALF | closed""",
    "any": "<n> | <n> | <tuple> | <array> | <array> | <global> | <global> | None | 'text' | [1, 2] | range(3) | 1j",
    "size": """4 | 4 | N | N | NUMPY_N | N + 1 | 2 * 2 | N * 2 | (2, N) | (N, NUMPY_N) | PAIR | NUMPY_PAIR | PAIR[0] | size
        x.size | len(PAIR) | m.ndim | 4.0 | True | -1 | 0 | (2, 0) | () | [2, 2] | int(N) | int32(4) | min(N, 8) | +N
        TABLE.size | TABLE.shape | len(TABLE) | cuda.blockDim.x | closed | SETTINGS.size | POINT.x | POINT | N // 2
        (size, size) | 1 | 2 | (4 if FLAG else 8) | Level.HIGH | PAIR[::-1] | x.itemsize | (N + 1, 2) | -(-N) | MIXED[0]""",
    "atomic": "add | add | sub | max | min | nanmax | nanmin | and_ | or_ | xor | exch | inc | dec | mul",
    "iterable": """range(<n>  % 5) | range(<leaf>, 4) | range(0, 6, 2) | range(<int>, <int>, 2) | <array> | <tuple> | <any>
        enumerate(<iterable>) | zip(<iterable>, <iterable>) | enumerate(x, <leaf>) | enumerate(x, start=1) | RANGE
        reversed(range(3)) | numba.prange(3) | np.ndindex(2, 2) | np.arange(3) | [a, a] | range() | range(stop=3)
        numba.literal_unroll(MIXED) | np.nditer(x) | range(N) | range(len(x)) | sorted(PAIR)""",
    "device": """twice(<n>) | twice(<any>) | scaled(<n>) | scaled(<n>, <n>) | scaled(<n>, by=<n>) | scaled(by=2, value=<n>)
        scaled() | scaled(1, 2, 3) | scaled(1, size=2) | first(<any>) | typed(<any>) | pair(<n>)[1] | sometimes(<leaf>)
        plain(<leaf>) | jitted(<leaf>) | apply(twice, <leaf>) | apply(math.sin, <leaf>) | scaled(*PAIR) | count(<leaf>, 2)
        factorial(3) | scratch(<size>) | optional(<leaf>) | optional(<leaf>, <any>) | either(<leaf>, <any>) | named(i, by=2)
        tail(<array>)[0] | (lambda v: v + 1)(<leaf>) | nothing(<any>) | typed(value=<leaf>) | inlined(<size>)""",
    "statement": """r = <n> | r = <call> | r = <call> | r = <math> | r = <numpy> | r = <numpy> | r = <builtin> | r = <cuda>
        r = <n> <op> <n> | r = <any> <op> <any> | r = <any> | r = <global> | r = <device> | r = <device> | r = <device>
        r = <n>; r <update> <n> | own[0] <update> <n>; r = own[0] | own <update> <any> | own[:2] <update> <leaf>
        r = <any>; if i > 3:; >r = <any> | r = <n>; if <n>:; >r = <n> | if <any>:; >r = 1 | r = <any> if i else <any>
        if i > 3:; >q = <n>; r = q | r = <leaf>; for k in range(3):; >r = r <op> <leaf> | if FLAG:; >r = 1; else:; >r = <slip>
        if N > 9:; ><slip> | if size == 4:; >r = 1; else:; >r = x[0.5] | if NOTHING is not None:; ><slip>
        r = <array>[<index>] | r = <array>[<index>] | r = <tuple>[<index>] | r = <any>[0] | r = <array>.<attribute>
        own[<index>] = <any> | own[<slice>] = <any> | own[<slice>] = <leaf> | own[:2] = <tuple>; r = own[1] | m[i] = <any>
        m[i, :] = own; r = m[i, 1] | <array>[0] = <leaf> | <tuple>[0] = 1 | <global>[0] = 1 | m[i][1] = <n>
        r, q = <any> | r, q = <tuple> | r, *q = <tuple> | r = q = <n> | (r, q), p = (<tuple>, 1) | r: float = <n>
        s = cuda.<space>.array(<size>, <T>); r = s.size | s = cuda.<space>.array(<size>, float32); r = s.shape
        s = cuda.<space>.array(4, <dtype>); r = s[0] | s = cuda.<space>.array(shape=<size>, dtype=<dtype>); r = s.ndim
        s = cuda.<space>.array(4) | s = cuda.<space>.array(4, float32, alignment=<size>)
        r = cuda.atomic.<atomic>(x, i, <leaf>) | r = cuda.atomic.<atomic>(<array>, <index>, <leaf>)
        r = cuda.atomic.<atomic>(m, (i, <leaf>), <n>) | r = cuda.atomic.cas(x, i, <leaf>, <leaf>)
        r = cuda.atomic.compare_and_swap(<array>, <leaf>, <leaf>) | cuda.atomic.add(x[i], 1) | cuda.atomic.add(x, i, val=1)
        for k in <iterable>:; >r = k | for k in <iterable>:; >r = k | for k, q in <iterable>:; >r = q
        for k in range(3):; >if k == i:; >    break; else:; >r = <n> | k = 0; while k < 3:; >k += 1; >r = <n>
        while <any>:; >break | q = <iterable>; for k in q:; >r = k | <slip> | <slip> | <slip> | <other> | <other>""",
    "update": "+= | -= | *= | /= | //= | %= | **= | &= | <<=",
    "space": "local | shared",
    "attribute": """shape | size | ndim | dtype | itemsize | strides | nbytes | T | sum() | max() | mean() | fill(0) | length
        argmax() | any() | shape() | size() | shape[<leaf>] | flags | item() | sort() | dot(x) | dtype.itemsize""",
    "slip": """r = [] | r = [0] * 3 | r = [k for k in range(3)] | r = {} | r = {1, 2} | r = np.zeros(3) | r = np.empty(3, np.float32)
        r = np.array((1, 2)) | r = x + y | r = x * 2 | out[:] = x + 1 | return <n> | return None | return | r = x[i / 2]
        r = np.sum(x) | r = np.dot(x, y) | r = x @ y | r = np.sqrt(x) | r = math.sqrt(x) | r = np.sin(x, out) | r = x(i)
        r = sum(k for k in range(3)) | r = str(i) | print(f'{i}') | r = np.zeros_like(x) | r = x.copy_to_host() | r = -x
        r = cuda.to_device(x) | cuda.synchronize() | cuda.syncthreads | cuda.syncthreads(1) | r = list(x) | r = x == y
        r = float(x) | r = <T>(<any>) | r = <T>() | x.size = 3 | r = math.sqrt | r = np.mean(x[:2]) | math.sqrt(x=2.0)""",
    "other": """print(<any>) | print('at', i, <leaf>) | print() | print(i, end='') | assert <any> | assert i >= 0, 'negative'
        assert i >= 0, i | if i > 99:; >raise ValueError('far') | if i > 99:; >raise ValueError | del size | pass
        try:; >r = 1; except Exception:; >r = 2 | with open('f'):; >pass | import math | global N | q: int | ...
        def inner(v):; >return v + i; r = inner(1) | match i:; >case 0:; >    r = 1 | cuda.syncwarp(<mask>) | yield i
        cuda.nanosleep(<leaf>) | cuda.threadfence() | f = math.sqrt; r = f(<leaf>) | kind = <dtype>; r = kind(<leaf>)
        q = cuda.threadIdx; r = q.x | q = cuda.atomic; q.add(out, i, 1) | r = <any>; r = <n> | <any> | r = NAME == 'text'""",
}
GRAMMAR = {name: choices(text) for name, text in RULES.items()}

DEVICE_FUNCTIONS = """
@cuda.jit(device=True)
def twice(value):
    return 2 * value
@cuda.jit(device=True)
def scaled(value, by=0.5):
    return value * by
@cuda.jit(device=True)
def named(value, *, by):
    return value * by
@cuda.jit
def first(values):
    return values[0]
@cuda.jit(device=True)
def tail(values):
    return values[1:]
@cuda.jit('float32(float32)', device=True)
def typed(value):
    return value + 1
@cuda.jit(device=True)
def pair(value):
    return value, value / 2
@cuda.jit(device=True)
def sometimes(value):
    if value > -99:
        return value
@cuda.jit(device=True)
def nothing(value):
    pass
@cuda.jit(device=True)
def either(value, other):
    if value > 2:
        return value
    return other
@cuda.jit(device=True)
def optional(value, weight=None):
    if weight is None:
        return value
    return value * weight
@cuda.jit(device=True)
def apply(function, value):
    return function(value)
@cuda.jit(device=True)
def count(*values):
    return len(values)
@cuda.jit(device=True)
def factorial(n):
    if n < 2:
        return 1
    return n * factorial(n - 1)
@cuda.jit(device=True)
def scratch(size):
    return cuda.local.array(size, float32).size
@cuda.jit(device=True, inline='always')
def inlined(size):
    return cuda.local.array(size, float32).size
@numba.njit
def jitted(value):
    return value + 1
def plain(value):
    return value + 1
"""
KERNEL = """
def make(closed):
    @cuda.jit
    def kernel(x, y, m, a, b, out):
        i, size, r = cuda.grid(1), 4, 0
        own = cuda.local.array(4, x.dtype)
        own[0] = own[1] = own[2] = own[3] = y[i]
{}
        report(out, i, r)
    return kernel
kernel = make(4)
"""


Point = collections.namedtuple("Point", "x y")


class Settings:
    size = 4


GLOBALS: dict[str, Any] = {
    **{"np": np, "math": math, "numba": numba, "operator": operator, "random": random, "Settings": Settings},
    **{name: getattr(numba, name) for name in DTYPES[1:]},
    **{"N": 4, "NUMPY_N": np.int64(4), "SCALE": 1.5, "NUMPY_SCALE": np.float32(1.5), "HALF": np.float16(2)},
    **{"FLAG": True, "NUMPY_FLAG": np.True_, "NAME": "text", "BYTES": b"ab", "NOTHING": None, "HUGE": 2**64},
    **{"PAIR": (2, 3), "NUMPY_PAIR": (np.int32(2), np.int32(3)), "MIXED": (2, 0.5), "COMPLEX": 1j},
    **{"LIST": [1, 2], "DICT": {"a": 1}, "RANGE": range(3), "SLICE": slice(1, 3), "SETTINGS": Settings()},
    **{"TABLE": np.arange(4.0), "GRID": np.eye(4, dtype=np.int32), "STRIDED": np.arange(8)[::2]},
    **{"TABLES": (np.arange(4.0), np.ones(4)), "ZERO_D": np.array(2.0), "DTYPE": np.dtype("float32")},
    "POINT": Point(2, 3),
    "Colour": enum.Enum("Colour", "RED GREEN"),
    "Level": enum.IntEnum("Level", "LOW HIGH"),
}


def generate(seed: int) -> tuple[str, tuple[str, ...]]:
    """Return some statements, and the dtypes of the kernel's first five arguments."""
    rng = random.Random(seed)

    def expand(text: str) -> str:
        return re.sub(r"<(\w+)>", lambda hole: expand(rng.choice(GRAMMAR[hole[1]])), text)

    while True:
        body = expand("<statement>")
        with contextlib.suppress(SyntaxError), warnings.catch_warnings(action="ignore"):
            compile(KERNEL.format(textwrap.indent(body, " " * 8)), "", "exec")
            return body, tuple(rng.choice(COMMON_DTYPES) for _ in range(5))


def arguments(dtypes: tuple[str, ...]) -> tuple:
    rng = np.random.default_rng(0)
    shapes: list[tuple[int, ...]] = [(THREADS,), (THREADS,), (THREADS, 4), (1,), (1,)]
    x, y, m, a, b = (rng.uniform(0.5, 3.9, shape).astype(dtype) for shape, dtype in zip(shapes, dtypes))
    return x, y, m, a[0], b[0], np.zeros(THREADS)


def define(body: str, cuda: ModuleType, report: object) -> Any:
    """Return the kernel, with the device functions that it calls."""
    functions = re.findall(r"(?:@.*\n)?def (?:.*\n)(?: .*\n)+", DEVICE_FUNCTIONS)
    text = "".join(each for each in functions if re.findall(r"def (\w+)", each)[0] in body)
    text += KERNEL.format(textwrap.indent(body, " " * 8))
    file, names = f"<generated {hash(text)}>", {**GLOBALS, "cuda": cuda, "report": report, "__name__": __name__}
    linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
    exec(compile(text, file, "exec"), names)
    return names["kernel"]
