"""Grade notebooks side by side. Each step has a time limit, and a step that hangs or crashes is left out."""

import tempfile
from collections.abc import Generator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event

from parlab import machine
from parlab.commands.grade import notebooks, recorder, syllabus
from parlab.commands.grade.kernel import KernelLost, new_kernel
from parlab.commands.grade.statements import Statement, last_definition, needed, parse
from parlab.teaching.checker import catalogue

_RECORDER = "__import__('importlib').import_module('parlab.commands.grade.recorder')"  # adds no name to the notebook
_START_UP_SECONDS = 300


@dataclass(frozen=True)
class Options:
    seconds: float  # for each step
    core: bool = False
    all_cells: bool = False
    extra: Mapping[Path, Sequence[str]] = field(default_factory=dict)  # an instructor's files, and their exercises


@dataclass(frozen=True)
class Result:
    notebook: Path
    verdicts: dict[str, str]  # by exercise: one of `check`'s three, or "not run"
    note: str


@dataclass(frozen=True)
class _Step:
    place: str
    source: str
    exercise: str = ""  # if the step is its check


@dataclass(frozen=True)
class _Plan:
    """What a notebook's text tells, before any of it has run."""

    notebook: Path
    names: Sequence[str] = ()  # its exercises
    stubs: Sequence[str] = ()  # those that are not attempted
    steps: Sequence[_Step] = ()
    note: str = ""


def exercises_in(file: Path) -> list[str]:
    """Return the exercises of an instructor's file, so that a fault in it is reported once, before any grading."""
    try:
        names = recorder.load(str(file))
    except Exception as error:
        raise ValueError(f"cannot load {file}: {type(error).__name__}: {error}") from error
    if not names:
        raise ValueError(f"{file} declares no @exercise")
    return names


def grade_all(found: Sequence[Path], options: Options, jobs: int | None = None) -> Generator[Result, None, None]:
    """Yield the results in order. By default each notebook gets a core and a gigabyte."""
    jobs = jobs or max(1, min(machine.cores(), (machine.memory() or 10**12) // 10**9))
    cancelled = Event()
    with ThreadPoolExecutor(jobs) as pool:
        try:
            # All parsing is done on this thread: in Python 3.11, `ast.parse` can fail if two threads are inside it.
            plans = (_plan(notebook, options) for notebook in found)
            results = pool.map(lambda plan: _grade(plan, options, cancelled), plans)
            yield from (result for result in results if result.verdicts or result.note)
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def _plan(notebook: Path, options: Options) -> _Plan:
    try:
        cells, of_edition = syllabus.code_to_run(notebooks.read(notebook))
    except ValueError as error:
        return _Plan(notebook, note=str(error))
    statements = parse(cells)
    names = syllabus.exercises(statements, [*options.extra.values(), of_edition])
    if not names:
        return _Plan(notebook, note="holds no exercise of the course")
    names = [name for name in names if name in syllabus.core() or not options.core]
    stubs = [name for name in names if (last := last_definition(statements, name)) and last.is_stub]
    attempted = [name for name in names if name not in stubs]
    steps = _steps(statements, attempted, options) if attempted else []
    return _Plan(notebook, names, stubs, steps, syllabus.copied(statements, cells, names))


def _grade(plan: _Plan, options: Options, cancelled: Event) -> Result:
    verdicts, notes = _run(plan.notebook.parent, list(plan.steps), options, cancelled)
    given = dict.fromkeys(plan.stubs, "not attempted") | verdicts
    known = set(catalogue()).union(given, *options.extra.values())
    if unknown := [name for name in plan.names if name not in known]:
        notes.append(f"no checks were found for {', '.join(unknown)}: name their file with --exercises")
    note = "; ".join(filter(None, [*notes, plan.note]))
    return Result(plan.notebook, {name: given.get(name, "not run") for name in plan.names}, note)


def _steps(statements: Sequence[Statement], names: Sequence[str], options: Options) -> list[_Step]:
    """Return the code that the answers need, with each check where the notebook has it, and then closing checks."""

    def check(name: str, only_if_new: bool) -> _Step:
        return _Step(f"the check of {name}", f"{_RECORDER}.check({name!r}, globals(), {only_if_new})", name)

    steps = []
    for statement, is_needed in zip(statements, needed(statements, names)):
        if is_needed or options.all_cells:
            steps.append(_Step(f"code cell {statement.cell}", statement.source))
        else:
            steps += [check(name, False) for name in statement.checks if name in names]
    return steps + [check(name, True) for name in names]


def _run(folder: Path, steps: list[_Step], options: Options, cancelled: Event) -> tuple[dict[str, str], list[str]]:
    """Return the last verdict on each exercise, and notes on the first error and on every step that was left out."""
    errors, losses, lost = [], [], set()
    files = [str(file) for file in options.extra]
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "verdicts")
        log.touch()
        while steps and not cancelled.is_set():
            step = start = _Step("start-up", f"{_RECORDER}.start({str(log)!r}, {files!r})")
            try:
                with new_kernel(folder, cancelled) as execute:
                    for step in start, *steps:
                        if error := execute(step.source, _START_UP_SECONDS if step is start else options.seconds):
                            errors.append(f"{step.place} raised {error}")
                break
            except KernelLost as reason:
                losses.append(f"{reason} in {step.place}")
                lost.add(step.exercise)
                if step is start:
                    break
                steps = [each for each in steps if each != step and not (each.exercise and each.exercise in lost)]
        given = dict(line.partition(" ")[::2] for line in log.read_text(encoding="utf-8").splitlines())
    return {name: verdict for name, verdict in given.items() if name not in lost}, errors[:1] + losses
