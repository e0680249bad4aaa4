"""Time sets of launches on this machine's card: python benchmarks/time_model/record.py micro basics"""

import argparse
import importlib
import json
import multiprocessing
import sys
from pathlib import Path

import numba

from parlab import gpu, machine
from parlab.gpu._runtime import release_memory
from parlab.gpu.placeholders import Placeholder
from parlab.gpu.timing import time_launch

sys.path.append(str(Path(__file__).resolve().parents[2] / "tools"))

from recordings.store import this_machine  # noqa: E402


def time_share(sets, worker, workers, compiled, card, results):
    """Compile a share of the launches beside the other workers, then time them with the card to ourselves."""
    launches = [(each, *item) for each in sets for item in importlib.import_module(each).LAUNCHES.items()]
    ready = []
    try:
        for each, name, make in launches[worker::workers]:
            kernel, blocks, threads, args = make()
            small = [
                arg.values[:1].reshape([1] * len(arg.shape)) if isinstance(arg, Placeholder) else arg for arg in args
            ]
            registers = kernel.compile(tuple(map(numba.typeof, small))).regs_per_thread
            ready.append((each, name, registers, (kernel, blocks, threads, *args)))
    finally:
        compiled.wait()
    with card:
        for each, name, registers, launch in ready:
            microseconds = round(time_launch(*launch).seconds * 1e6, 2)
            results[each, name] = {"microseconds": microseconds, "registers": registers}
            release_memory()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--into", type=Path, default=Path(__file__).with_name("times.json"))
    options = parser.parse_args()
    if not gpu.on_gpu:
        raise SystemExit(f"Recording needs a GPU. {gpu.description}")
    context, count = multiprocessing.get_context("spawn"), min(machine.cores(), 16)
    with context.Manager() as manager:
        results = manager.dict()
        shared = manager.Barrier(count), manager.Lock(), results
        workers = [context.Process(target=time_share, args=(options.sets, k, count, *shared)) for k in range(count)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        times = json.loads(options.into.read_text()) if options.into.exists() else {}
        times |= {"machine": this_machine()} | {each: {} for each in options.sets}
        for (each, name), result in sorted(results.items()):
            times[each][name] = result
    options.into.write_text(json.dumps(times, indent=1) + "\n")
    if any(worker.exitcode for worker in workers):
        raise SystemExit("Some launches failed, and have no time.")


if __name__ == "__main__":
    main()
