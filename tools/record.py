"""Run the lessons' experiments at full size, and store the recordings that learners without the hardware see.

python tools/record.py               every experiment that this machine can run
python tools/record.py reductions    only the named ones
"""

import argparse
import time
from importlib import import_module
from pathlib import Path

import host_experiments
from parlab import lessons
from parlab.teaching.experiment import Experiment, table


def experiments() -> dict[str, tuple[Experiment, Path]]:
    """Return every lesson's experiments by name, each with the folder of its recording."""
    return {
        value.name: (value, path.with_name("recordings"))
        for path in sorted(Path(lessons.__file__).parent.glob("*/experiments.py"))
        for value in vars(import_module(f"parlab.lessons.{path.parent.name}.experiments")).values()
        if isinstance(value, Experiment)
    } | host_experiments.EXPERIMENTS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", metavar="NAME", nargs="*")
    parser.add_argument("--into", metavar="DIR", type=Path, help="store them here, and leave the lessons' own alone")
    arguments, known = parser.parse_args(), experiments()
    if unknown := [name for name in arguments.names if name not in known]:
        parser.error(f"there is no experiment named {unknown[0]}; there are: {', '.join(known)}")
    for name in arguments.names or known:
        experiment, folder = known[name]
        if lacking := experiment.lacks():
            if arguments.names:
                raise SystemExit(f"{name} needs {lacking}")
            print(f"{name}: not recorded, because it needs {lacking}")
            continue
        start = time.perf_counter()
        rows = experiment.record(arguments.into or folder)
        print(table(rows), f"{name}: recorded in {time.perf_counter() - start:.0f} s", sep="\n", flush=True)


if __name__ == "__main__":
    main()
