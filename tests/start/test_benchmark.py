import subprocess
import sys

import pytest

from benchmarks.data import SHORT, Shape, rows
from benchmarks.samples import SAMPLES
from gradetui.items import as_text
from gradetui.workflows.files.reading import ReadOptions, read_items
from tests.support import ROOT


@pytest.mark.parametrize(
    ("parts", "works"),
    [
        (["commands", "sheets", "api"], ["`calibrate`", "`new`, Parquet", "`load_record`"]),
        (["gating", "screens"], ["`approve`", "`explore`", "home"]),
        (["readers", "judging"], ["`new`, Langfuse", "`align`, a cut-off"]),
    ],
)
def test_every_job_of_the_benchmark_runs(parts, works):
    words = ["--size=100", "--no-long", "--runs=1", *(f"--part={part}" for part in parts)]
    command = [sys.executable, "-m", "benchmarks", "--peers=none", *words]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert all(f"| {work} |" in done.stdout for work in works)


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_sample_gives_back_the_outputs_that_it_was_made_from(kind, tmp_path):
    sample = SAMPLES[kind]
    file = sample.write(tmp_path, rows(Shape(8, SHORT)), 8)
    items = list(read_items(tmp_path / file, ReadOptions()))
    assert len(items) == (2 if sample.of_spans else 8)
    for number, item in enumerate(items):
        assert f"ITEM {number}." in as_text(item.output)
        assert ("lookup" in as_text(item.output)) == (sample.of_spans or kind == "Agent chats")
