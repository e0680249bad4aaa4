"""Run the lessons' experiments at full size, and store the recordings that learners without the hardware see.

python tools/record.py               every experiment that this machine can run
python tools/record.py reductions    only the named ones
"""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import recordings
from parlab import lessons
from parlab.recorded import Row
from parlab.teaching.shared.experiment import Experiment
from recordings.store import store, table


class Recipe(NamedTuple):
    experiment: Experiment
    run: Callable[[], list[Row]]
    folder: Path  # where its recording belongs


def recipes() -> dict[str, Recipe]:
    """Return every lesson's experiments by name."""
    return {
        experiment.name: Recipe(experiment, run, lesson / "recordings")
        for lesson in sorted(Path(lessons.__file__).parent.iterdir())
        if Path(recordings.__file__).with_name(f"{lesson.name}.py").exists() and lesson.is_dir()
        for experiment, run in import_module(f"recordings.{lesson.name}").RUNS.items()
    }


def record(name: str, recipe: Recipe, into: Path | None) -> None:
    start = time.perf_counter()
    rows = recipe.run()
    store(name, rows, into or recipe.folder)
    print(table(rows), f"{name}: recorded in {time.perf_counter() - start:.0f} s", sep="\n")


def record_apart(name: str, into: Path | None) -> bool:
    """Record an experiment in a process of its own, and return whether that worked.

    Its threads and GPU memory then cannot disturb the next experiment, and its failure does not stop the others.
    """
    options = ["--into", str(into)] if into else []
    return subprocess.run([sys.executable, __file__, name, *options]).returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*")
    parser.add_argument("--into", metavar="DIR", type=Path, help="store them here, and leave the lessons' own alone")
    arguments, known = parser.parse_args(), recipes()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no experiment named {unknown[0]}; there are: {', '.join(known)}")
    possible = []
    for name in arguments.names or known:
        if not (lacking := known[name].experiment.lacks()):
            possible.append(name)
        elif arguments.names:
            raise SystemExit(f"{name} needs {lacking}")
        else:
            print(f"{name}: not recorded, because it needs {lacking}", flush=True)
    if len(possible) == 1:
        record(possible[0], known[possible[0]], arguments.into)
    elif failed := [name for name in possible if not record_apart(name, arguments.into)]:
        raise SystemExit(f"These failed, and keep their old recordings: {' '.join(failed)}")


if __name__ == "__main__":
    main()
