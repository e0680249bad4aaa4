"""Run the lessons' experiments at full size, and store the recordings that learners without the hardware see.

python tools/record.py               every experiment that this machine can run
python tools/record.py reductions    only the named ones
"""

import argparse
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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*")
    parser.add_argument("--into", metavar="DIR", type=Path, help="store them here, and leave the lessons' own alone")
    arguments, known = parser.parse_args(), recipes()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no experiment named {unknown[0]}; there are: {', '.join(known)}")
    for name in arguments.names or known:
        experiment, run, folder = known[name]
        if lacking := experiment.lacks():
            if arguments.names:
                raise SystemExit(f"{name} needs {lacking}")
            print(f"{name}: not recorded, because it needs {lacking}")
            continue
        start = time.perf_counter()
        rows = run()
        store(name, rows, arguments.into or folder)
        print(table(rows), f"{name}: recorded in {time.perf_counter() - start:.0f} s", sep="\n", flush=True)


if __name__ == "__main__":
    main()
