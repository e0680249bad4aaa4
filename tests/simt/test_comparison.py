"""tests/compare_counters.py, with a stand-in for Nsight Compute that replays the H100's recorded counts."""

import json
import sys
from pathlib import Path

import pytest

import compare_counters as counters

HERE = Path(__file__).parent
REPLAY = """#!{python}
import subprocess, sys
subprocess.run(sys.argv[sys.argv.index({python!r}):], check=True)
print({report!r})
"""


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a script with a #! line")
def test_the_comparison_notices_wrong_counts_and_outputs(tmp_path, capsys):
    rows = [["ID", "Kernel Name", *counters.METRICS.values()], ["", "", "", "", "sector", "sector"]]
    rows.append(["0", "count_up", "0", "0", "0", "4"])
    for name, counted in json.loads((HERE / "counters.json").read_text()).items():
        rows.append([str(len(rows)), f"cases::{name}", *(f"{counted[key]:,}" for key in counters.METRICS)])
    report = "==PROF== Connected\n" + "\n".join(",".join(f'"{cell}"' for cell in row) for row in rows)
    ncu = tmp_path / "ncu"
    ncu.write_text(REPLAY.format(python=sys.executable, report=report))
    ncu.chmod(0o755)

    files = [HERE / "cases.py"]
    totals, arrays = counters.profile(str(ncu), files, list(counters.read_cases(files)))
    assert counters.compare(list(counters.read_cases(files)), totals, arrays) == 0
    totals[0][2] += 1
    arrays["1 1"][0] += 1
    assert counters.compare(list(counters.read_cases(files)), totals, arrays) == 2
    printed = capsys.readouterr().out
    assert "COUNTS DIFFER" in printed and "OUTPUTS DIFFER" in printed
