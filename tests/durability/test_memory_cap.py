"""Inputs that would swell without end are stopped inside a small address space."""

import gzip
import json
import resource
import subprocess
import zipfile
from pathlib import Path

import pytest

from tests.support import GRADETUI, write

CAP = 600 * 2**20
MEGABYTE = b"0" * 2**20


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

    command = [*GRADETUI, *words]
    return subprocess.run(command, preexec_fn=cap, capture_output=True, text=True, timeout=100)


def alias_bomb(path):
    levels = [f"- &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 12)]
    write(path, "\n".join(["- &a0 [lol]", *levels]))


def deep_json(path):
    write(path, "[" * 5_000_000)


def gzip_bomb(path):
    path.write_bytes(gzip.compress(MEGABYTE) * 1000)


def zip_bomb(path):
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("header.json", "w") as member,
    ):
        for _ in range(100):
            member.write(MEGABYTE)


@pytest.mark.parametrize(
    ("name", "make", "said"),
    [
        ("a.yaml", alias_bomb, "aliases add over"),
        ("a.json", deep_json, "100 levels"),
        ("a.json.gz", gzip_bomb, "expands"),
        ("a.eval", zip_bomb, "expands"),
    ],
)
def test_a_file_past_a_limit_is_refused(name, make, said):
    make(Path(name))
    write("c.yaml", "version: 1\ncriteria: [{id: A, check: {contains: a}}]")
    done = capped("gate", "c.yaml", name)
    assert done.returncode == 2
    assert said in done.stderr


def test_a_pattern_that_backtracks_without_end_is_stopped():
    write("c.yaml", "version: 1\ncriteria: [{id: A, check: {regex: '^(a+)+$'}}]")
    write("run.csv", f"output\naaa\n{'a' * 60}!")
    [result] = json.loads(capped("gate", "c.yaml", "run.csv", "--json").stdout)["criteria"]
    assert (result["passed"], result["unknown"]) == (1, 1)
