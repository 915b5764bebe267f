import contextlib
import os
import sys
from unittest import mock

import pytest
from click.testing import CliRunner

from benchmarks import environments, measure
from benchmarks.__main__ import PARTS, main
from benchmarks.data import SHORT, Shape, rows
from benchmarks.samples import SAMPLES
from gradetui import cli
from gradetui.files.reading import ReadOptions, read_items
from gradetui.model.items import as_text

A_WORK = {
    "commands": "`calibrate`",
    "sheets": "`new`, Parquet",
    "page": "`pack`, 100 in a page",
    "readers": "`new`, Langfuse",
    "gating": "`approve`",
    "judging": "`align`, a cut-off",
    "screens": "`explore`",
    "ledger": "`import labels`",
    "api": "`load_record`",
}


def run_in_this_process(job, in_its_own=measure._run_command):
    """Starting Python for each of a hundred jobs would take most of a minute."""
    program, *words = job.command
    if program not in ("gradetui", "python"):
        return in_its_own(job)
    with contextlib.chdir(job.folder), mock.patch.dict(os.environ, job.env):
        if program == "python":
            with mock.patch.object(sys, "argv", ["-c", *words[2:]]):
                exec(words[1], {})
        else:
            result = CliRunner().invoke(cli.main, words, catch_exceptions=False)
            assert result.exit_code in job.exits, result.output
    return measure.Timing(seconds=1, megabytes=1)


@pytest.mark.parametrize("part", PARTS)
def test_every_job_of_the_benchmark_runs(part, monkeypatch):
    monkeypatch.setattr(measure, "_run_command", run_in_this_process)
    monkeypatch.setattr(measure, "_KEYS_A_RUN", 1)
    monkeypatch.setattr("benchmarks.ledger.WEEKS", 2)
    monkeypatch.setattr(environments, "_COMPILE", "pass")
    words = ["--peers=none", "--size=100", "--no-long", "--runs=1", f"--part={part}"]
    with mock.patch.dict(os.environ):
        result = CliRunner().invoke(main, words, catch_exceptions=False)
    assert result.exit_code == 0
    assert f"| {A_WORK[part]} |" in result.output


@pytest.mark.parametrize("kind", SAMPLES)
def test_each_sample_gives_back_the_outputs_that_it_was_made_from(kind, tmp_path):
    sample = SAMPLES[kind]
    file = sample.write(tmp_path, rows(Shape(8, SHORT)), 8)
    items = list(read_items(tmp_path / file, ReadOptions()))
    assert len(items) == (2 if sample.of_spans else 8)
    for number, item in enumerate(items):
        assert f"ITEM {number}." in as_text(item.output)
        assert ("lookup" in as_text(item.output)) == (sample.of_spans or kind == "Agent chats")
