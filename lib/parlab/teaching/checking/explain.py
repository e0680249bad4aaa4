"""Say in a beginner's terms why an answer did not run: it is still a stub, it raised, or Numba refused it."""

import ast
import inspect
import linecache
import re
import textwrap
import traceback
from contextlib import suppress
from pathlib import Path
from types import CodeType

from parlab._bytecode import instructions
from parlab.teaching.checking.reach import own_code

STUB = re.compile("raise NotImplementedError|// replace with your code")  # nbgrader puts the first into C++ too
UNSOLVED = "it calls an earlier exercise that is not solved yet."

_PYTHON_CAUSES = {  # by the error's type and text
    "^IndexError: only integers|indices must be integers|cannot be interpreted as an integer": (
        "an index or a count is a float. `/` always gives a float, and `//` keeps whole numbers whole."
    ),
    "^IndexError": "a loop that runs one step too far, or two indices in the wrong order.",
    r"bitwise_xor|operand type\(s\) for \^": "`^` is not a power in Python. Write `x ** 2`.",
    "truth value of an array": "an `if` on a whole array. Test one element at a time, or all of them with `.all()`, "
    "or choose with `np.where`. To ask whether it is one particular object, write `is`, not `==`.",
    "^TypeError.*('list' and '(int|float)'|'(int|float)' and 'list'|multiply sequence|concatenate list)": (
        "arithmetic or a comparison on a whole list. Loop over it, or turn it into an array with `np.array`."
    ),
    "Implicit conversion to a NumPy array": (
        "NumPy is given an array that is on the device. Use CuPy's function instead, or bring it back with `.get()`."
    ),
    "Unsupported type <class 'numpy.ndarray'>|non-scalar numpy.ndarray": (
        "one operation mixes arrays on the host and on the device. Copy the NumPy array over with CuPy's `asarray`, "
        "or bring the other back with `.get()`."
    ),
    "^NotImplementedError:? *$": UNSOLVED,
    "^NameError": "a misspelt name, or a cell above that has not been run since the kernel started.",
    "^UnboundLocalError": "a variable is used before it is given a value. Does a total need to start at 0?",
    "^RecursionError": "a function that calls itself and never reaches the case that ends it.",
    "^SystemExit": "`sys.exit()` ends the whole program. To leave a function, use `return`.",
}

_NUMBA_CAUSES = {
    r"[gs]etitem\((int|float)\d+,": "it indexes a single number. Is there one index too many?",
    r"[gs]etitem\(array\([^)]*\), (\w*Tuple\([^)]*)?float|(range|zeros|empty|ones)\([^()]*float\d+[,)]": (
        "an index or a count is a float. Start it at `0`, not `0.0`, and divide with `//`."
    ),
    r"range\(array": "`range` needs a count, such as `len(x)`, and was given an array.",
    r"setitem\(array\(\w+, 1d, \w\), [^,]+, array": "it stores a whole array where one number belongs.",
    "Invalid use of getiter": "a `for` loop over a single number. Is `range(...)` missing?",
    "Untyped global name.*function": "it calls a plain Python function. Put `@njit` above that one too.",
    "unify return type": "its `return` lines give different kinds of value.",
    "Cannot unify": "a variable holds two kinds of value, such as a number and then an array. Use two variables.",
    "NameError": "a misspelt name, or a variable that is never given a value.",
    "IMPORT_NAME": "an `import` inside the function. Move it above.",
    "Cannot bind": "it calls a function with the wrong number of arguments.",
    "": "compiled code handles numbers, arrays and plain loops, and only a part of NumPy.",
}


def is_stub(code: CodeType) -> bool:
    """Whether a `raise NotImplementedError` can still be reached. Python drops one that follows a return."""
    return any(step.opname == "LOAD_GLOBAL" and step.argval == "NotImplementedError" for step in instructions(code))


def explain_stub(name: str, code: CodeType | str) -> str:
    """Return the message for a stub. Lines around the `raise` may be the lesson's or an answer, so allow for both."""
    message = f'not attempted yet. `hint("{name}")` gives a nudge.'
    if isinstance(code, str):  # C++
        return message + f" If you have written an answer, delete the `{STUB.findall(code)[0]}` line."
    with suppress(OSError, SyntaxError):  # no source, or none that stands alone
        match ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]:
            case ast.FunctionDef(body=[ast.Raise()] | [ast.Expr(ast.Constant(str())), ast.Raise()]):
                return message  # there is nothing else but a docstring
    return message + " If you have written an answer, delete the `raise NotImplementedError` line."


def place(filename: str, line: int) -> str:
    """Return the words that point to a line of a cell."""
    text = linecache.getline(filename, line).strip()
    return f"line {line}, `{text}`" if text else f"line {line}"


def explain_error(error: BaseException, function: object, cause: str = "") -> str:
    """Say briefly what an answer raised, on which of its lines, and the `cause` if it is known, or the usual one."""
    codes = own_code(function)
    files = {code.co_filename for code in codes}
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines() if line.strip()]
    if type(error).__module__.startswith("numba"):
        return _explain_numba(lines, files, any(map(is_stub, codes)))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    where = f" at {place(frames[-1].filename, frames[-1].lineno or 0)}" if frames else ""
    kind, text = type(error).__name__, " ".join(lines[:6])
    causes = {"": cause} if cause else _PYTHON_CAUSES
    return f"it raised {kind}{where}{': ' + text if text else '.'}" + _likely(causes, f"{kind}: {text}")


def _explain_numba(lines: list[str], files: set[str], calls_a_stub: bool) -> str:
    """Keep the first complaint and the first of the learner's lines from Numba's page of text."""
    complaint = next((line for line in lines if not line.startswith("Failed in")), "")
    if call := next((line.removeprefix(">>> ") for line in lines if line.startswith(">>> ")), ""):
        complaint = f"There is no compiled form of {call}."
    by_name = {Path(file).name: file for file in files}
    cited = re.findall(r'([^\s"/\\]+)(?:", line | \()(\d+)', "\n".join(lines))
    where = next((place(by_name[name], int(line)) for name, line in cited if name in by_name), "it")
    complaint = re.sub(r"(, defined at|\. Raised from) .*", ".", complaint)
    causes = {"": UNSOLVED} if calls_a_stub else _NUMBA_CAUSES
    return f"Numba could not compile {where}.\n  {complaint}" + _likely(causes, complaint)


def first_cause(causes: dict[str, str], text: str) -> str:
    """Return the first of the causes whose pattern is in an error's text, or nothing."""
    return next((cause for sign, cause in causes.items() if re.search(sign, text)), "")


def _likely(causes: dict[str, str], text: str) -> str:
    cause = first_cause(causes, text)
    return f"\n  Likely cause: {cause}" if cause else ""
