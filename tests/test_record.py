"""tools/record.py, as `make record` runs it."""

import json
import subprocess

import pytest

import record
from parlab import recorded


def test_every_experiment_has_its_recording():
    for name, recipe in record.recipes().items():
        assert json.loads((recipe.folder / f"{name}.json").read_text())["rows"] == recorded.load(name).rows


def test_a_failed_experiment_is_named_and_does_not_stop_the_others(monkeypatch, tmp_path):
    started = []

    def run(command):
        started.append(command[2:])
        return subprocess.CompletedProcess(command, returncode=int("threads" in command))

    monkeypatch.setattr(record.Experiment, "lacks", lambda self: "")
    monkeypatch.setattr(record.subprocess, "run", run)
    monkeypatch.setattr("sys.argv", ["record.py", "threads", "reductions", "--into", str(tmp_path)])
    with pytest.raises(SystemExit, match=r"old recordings: threads$"):
        record.main()
    assert started == [[name, "--into", str(tmp_path)] for name in ("threads", "reductions")]
