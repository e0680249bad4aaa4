"""Bring up several hosts on this machine, as network namespaces round one switch, and run a command against them.

python tools/hosts.py --hosts 4 --megabits 100 python my_program.py

While the command runs, $PARLAB_MPIEXEC is an `mpiexec` that puts rank r on host r, so `parlab.mpi.run` and
`lda.fit(cluster="mpi")` use the hosts too. They reach only each other. This needs root, iproute2 and MPICH's Hydra.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from parlab import machine

MOST_HOSTS = 16
_HYDRA = Path(sysconfig.get_path("scripts")) / "mpiexec.hydra"

_OVER_TCP = {
    # Left to itself, MPICH notices that the ranks share a machine, and quietly uses shared memory.
    "UCX_TLS": "tcp,self",
    "UCX_NET_DEVICES": "eth0",
    "MPIR_CVAR_NOLOCAL": "1",
    # Linux would swallow megabytes at once, which on these slow links is a second's traffic, and the send would return.
    "UCX_TCP_SNDBUF": "32k",
    # The hosts share our cores, so a waiting rank must not spin.
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "1",
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "0",  # but only yield: a nap would add to the latency
}

# It waits for our end of a pipe to close, so it tidies up however this process ends, even by SIGKILL.
_JANITOR = """
read -r line
folder=$1; shift
for name; do ip netns pids "$name" | xargs -r kill -KILL; ip netns delete "$name"; done
rm -r "$folder"
"""


@dataclass(frozen=True)
class Hosts:
    names: list[str]  # of the namespaces, in rank order
    mpiexec: str

    def bytes_sent(self) -> list[int]:
        """Return what each host has put on its link so far, headers included."""
        queues = [json.loads(_run(f"tc -n {name} -json -stats qdisc show dev eth0")) for name in self.names]
        return [queue[0]["bytes"] for queue in queues]

    def processes(self, host: int) -> list[int]:
        return [int(pid) for pid in _run(f"ip netns pids {self.names[host]}").split()]


def lacks() -> str:
    """Say what this machine lacks for bringing up hosts, or return "" if it lacks nothing."""
    if sys.platform != "linux" or os.geteuid() != 0:
        return "root, on Linux"
    if not (shutil.which("ip") and shutil.which("tc")):
        return "iproute2"
    if not (_HYDRA.exists() and machine.mpi().description.startswith("MPICH")):
        return "MPICH with its launcher, Hydra"
    if subprocess.run(["unshare", "--net", "true"], capture_output=True).returncode:
        return "permission to make network namespaces"
    return ""


@contextmanager
def hosts(count: int, megabits: float) -> Iterator[Hosts]:
    """Make `count` hosts, each with a link of `megabits` a second each way. Ranks start on them inside the block."""
    if not 1 <= count <= MOST_HOSTS:
        raise ValueError(f"there can be 1 to {MOST_HOSTS} hosts, not {count}")
    if not 1 <= megabits <= 100_000:
        raise ValueError(f"a link carries 1 to 100,000 megabits a second, not {megabits:g}")
    folder = Path(tempfile.mkdtemp(prefix="parlab-hosts-"))
    switch, names = f"{folder.name}-switch", [f"{folder.name}-{host}" for host in range(count)]
    janitor = ["/bin/sh", "-c", _JANITOR, "sh", str(folder), *names, switch]
    with subprocess.Popen(janitor, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True):
        _connect(switch, names, megabits)
        made = Hosts(names, _write_launcher(folder, names))
        before = os.environ.get("PARLAB_MPIEXEC")
        os.environ["PARLAB_MPIEXEC"] = made.mpiexec
        try:
            yield made
        finally:
            del os.environ["PARLAB_MPIEXEC"]
            if before is not None:
                os.environ["PARLAB_MPIEXEC"] = before


def _address(host: int) -> str:
    return f"10.0.0.{host + 1}"


def _connect(switch: str, names: list[str], megabits: float) -> None:
    # A token bucket lets `burst` bytes through at once. Keep that small, or short messages would cost nothing.
    limit = f"root tbf rate {megabits}mbit burst {max(4000, int(40 * megabits))} limit 8mb"
    # TCP would hand over 64 KB at a time, a whole send buffer. An acknowledgement then queues behind such a lump
    # going the other way, and its link stands idle. So hand over only what leaves in about 0.1 ms.
    packets = min(44, max(1, int(megabits / 100)))
    _run(f"ip netns add {switch}")
    _run(f"ip -n {switch} link add bridge0 up type bridge")
    for host, name in enumerate(names):
        _run(f"ip netns add {name}")
        _run(f"ip -n {name} link add eth0 type veth peer name port{host} netns {switch}")
        _run(f"ip -n {switch} link set port{host} master bridge0 up")
        _run(f"ip -n {name} address add {_address(host)}/24 dev eth0")
        _run(f"ip -n {name} link set lo up")
        _run(f"ip -n {name} link set eth0 up gso_max_segs {packets}")
        _run(f"ip -n {name} route replace 10.0.0.0/24 dev eth0 congctl reno")  # the default differs between kernels
        _run(f"tc -n {name} qdisc add dev eth0 {limit}")
        _run(f"tc -n {switch} qdisc add dev port{host} {limit}")


def _write_launcher(folder: Path, names: list[str]) -> str:
    """Write an `mpiexec` that starts Hydra on the first host, with a stand-in for ssh that enters the others."""
    addresses = [_address(host) for host in range(len(names))]
    cases = " ".join(f"{address}) name={name};;" for address, name in zip(addresses, names))
    hydra = ["ip", "netns", "exec", names[0], "env", *(f"{name}={value}" for name, value in _OVER_TCP.items())]
    hydra += [str(_HYDRA), "-launcher", "ssh", "-launcher-exec", str(folder / "enter")]
    hydra += ["-localhost", addresses[0], "-hosts", ",".join(addresses)]
    scripts = {
        "enter": f'[ "$1" = -x ] && shift\ncase $1 in {cases} *) exit 1;; esac\nshift\n'
        'exec ip netns exec "$name" sh -c "exec $*"',
        "mpiexec": f'exec {shlex.join(hydra)} "$@"',
    }
    for name, script in scripts.items():
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o700)
    return str(folder / "mpiexec")


def _run(command: str) -> str:
    done = subprocess.run(command.split(), capture_output=True, text=True, timeout=60)
    if done.returncode:
        raise RuntimeError(f"`{command}` failed: {done.stderr.strip()}")
    return done.stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--hosts", type=int, default=4, help="how many (default 4)")
    parser.add_argument("--megabits", type=float, default=100, help="each link's speed, each way (default 100)")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    arguments = parser.parse_args()
    if not arguments.command:
        parser.error("give a command to run")
    if lacking := lacks():
        raise SystemExit(f"Several hosts need {lacking}.")
    try:
        with hosts(arguments.hosts, arguments.megabits) as made:
            status = subprocess.run(arguments.command).returncode
            print("MB sent by each host:", *(f"{sent / 1e6:.2f}" for sent in made.bytes_sent()), file=sys.stderr)
    except (ValueError, RuntimeError, OSError) as error:
        raise SystemExit(str(error)) from None
    raise SystemExit(status)


if __name__ == "__main__":
    main()
