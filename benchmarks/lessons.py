"""Each solution's time and peak memory on one core, with Numba's cache cold and then warm (Linux only).

python benchmarks/lessons.py          every lesson
python benchmarks/lessons.py 3 7a     lessons 03 and 07a

Times and memory cover the kernel and every process it starts. Memory is the peak of their summed proportional set
sizes, so a page that several ranks share counts once. It is sampled, and never put below the largest single process's
peak. The exit status is 1 if a lesson is over budget.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

import common

SOLUTIONS = Path(__file__).resolve().parents[1] / "solutions"
MOST_CPU_SECONDS, MOST_MEGABYTES = 90, 1000
SAMPLE_SECONDS = 0.05

# The runner prints what its descendants used, which leaves out its own start-up.
RUNNER = """
import resource, sys, nbclient, nbformat
nbclient.execute(nbformat.read(sys.argv[1], as_version=4), timeout=900)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024)
"""


def run(notebook: Path, cache: str) -> dict[str, float]:
    """Run a notebook on one core without a GPU, and return what it used."""
    core = max(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        start, peak = time.perf_counter(), 0
        runner = psutil.Popen(
            [sys.executable, "-c", RUNNER, notebook],
            cwd=folder,
            env={**os.environ, "NUMBA_CACHE_DIR": cache, "PARLAB_DEVICE": "sim"},
            stdout=output,
            preexec_fn=lambda: os.sched_setaffinity(0, {core}),
        )
        while runner.poll() is None:
            peak = max(peak, _memory_below(runner))
            time.sleep(SAMPLE_SECONDS)
        wall = time.perf_counter() - start
        if runner.returncode:
            raise subprocess.CalledProcessError(runner.returncode, notebook.name)
        output.seek(0)
        cpu, largest = map(float, output.read().split()[-2:])
    return {"wall_s": round(wall, 1), "cpu_s": round(cpu, 1), "peak_mb": round(max(peak, largest) / 1e6)}


def _memory_below(process: psutil.Process) -> int:
    total = 0
    for child in process.children(recursive=True):
        with suppress(psutil.Error):  # it may have just ended
            total += child.memory_full_info().pss
    return total


def padded(number: str) -> str:
    return number.zfill(2 if number.isdecimal() else 3)


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("numbers", metavar="LESSON", type=padded, nargs="*", help="lesson numbers (default: all)")
    arguments = parser.parse_args()
    lessons = {path.name.partition("_")[0]: path for path in sorted(SOLUTIONS.glob("*.ipynb"))}
    if missing := set(arguments.numbers) - lessons.keys():
        parser.error(f"there is no lesson {min(missing)}")
    if not sys.platform.startswith("linux"):
        parser.error("pinning to one core needs Linux")

    rows: list[common.Row] = []
    problems = []
    for number in arguments.numbers or lessons:
        notebook = lessons[number]
        with tempfile.TemporaryDirectory() as cache:
            for state in "cold", "warm":
                try:
                    used = run(notebook, cache)
                except subprocess.CalledProcessError:
                    problems.append(f"{notebook.name} failed.")
                    break
                rows.append({"lesson": notebook.stem, "cache": state, **used})
                if used["cpu_s"] > MOST_CPU_SECONDS or used["peak_mb"] > MOST_MEGABYTES:
                    problems.append(f"{notebook.name} ({state}) is over {MOST_CPU_SECONDS} s or {MOST_MEGABYTES} MB.")
    common.report(rows)
    if problems:
        raise SystemExit("\n".join(problems))


if __name__ == "__main__":
    main()
