import subprocess
import sys

import pytest

from tests.support import ROOT


@pytest.mark.parametrize(
    ("parts", "rows"),
    [
        (["commands", "api"], ["`calibrate`", "`load_record`"]),
        (["screens", "importing", "judging"], ["Key to next item", "`judge`, a trivial grader"]),
    ],
)
def test_every_job_of_the_benchmark_runs(parts, rows):
    words = ["--size=100", "--no-long", "--runs=1", *(f"--part={part}" for part in parts)]
    command = [sys.executable, "-m", "benchmarks", "--peers=none", *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"| {row} |" in done.stdout for row in rows)
