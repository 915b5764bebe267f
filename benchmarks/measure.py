"""The one way in which anything is timed: as a process of its own, from a clean start."""

import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import TemporaryFile
from typing import NamedTuple

from benchmarks.terminal import Terminal

_KEYS_A_RUN = 5
_READING_SECONDS = 0.3  # the grading screen ignores a key that comes too soon


class Screen(NamedTuple):
    """Bytes that mean the screen is up, keys to take in turn, and bytes that mean a repaint."""

    ready: bytes
    keys: str = ""
    painted: bytes = b""


@dataclass
class Job:
    """Before each run `out/`, `calibrations/`, the cache and the session `work` start afresh."""

    command: list
    folder: Path
    copy_of: str | None = None  # the file that `work` starts as
    records: str | None = None  # the folder that `calibrations/` starts as
    cache: str | None = None  # the folder that `.gradetui/` starts as
    screen: Screen | None = None
    exits: tuple = (0,)
    times_itself: bool = False  # it prints its own seconds
    env: dict = field(default_factory=dict)


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    keys: tuple = ()  # seconds from each key to its repaint

    @property
    def key(self):
        return median(self.keys)


def gradetui(words=""):
    return ["gradetui", *shlex.split(words)]


def python(code, *arguments):
    return ["python", "-c", code, *arguments]


def best_of(jobs, runs):
    """Each named job's best time. Jobs take turns, so that a busy machine slows all alike."""
    taken, spent = {name: [] for name in jobs}, dict.fromkeys(jobs, 0)
    for _ in range(runs):
        for name, job in jobs.items():
            if spent[name] < runs:  # seconds, so that a slow job is run fewer times
                began = time.perf_counter()
                taken[name].append(run(job))
                spent[name] += time.perf_counter() - began
    return {
        name: Timing(
            min(timing.seconds for timing in timings),
            max(timing.megabytes for timing in timings),
            tuple(key for timing in timings for key in timing.keys),
        )
        for name, timings in taken.items()
    }


def run(job):
    _reset(job)
    return _run_screen(job) if job.screen else _run_command(job)


def _reset(job):
    for name in ("out", "calibrations", ".gradetui"):
        shutil.rmtree(job.folder / name, ignore_errors=True)
    (job.folder / "out").mkdir()
    if job.records:
        shutil.copytree(job.folder / job.records, job.folder / "calibrations")
    if job.cache:
        shutil.copytree(job.folder / job.cache, job.folder / ".gradetui")
    work = job.folder / "sessions/work.db"
    for path in (work, work.with_suffix(".db-journal")):
        path.unlink(missing_ok=True)
    if job.copy_of:
        shutil.copy(job.folder / job.copy_of, work)
        with work.open("rb+") as file:  # or the job's first commit would pay for the copy
            os.fsync(file.fileno())


def _run_command(job):
    with TemporaryFile("w+") as said:
        began = time.perf_counter()
        process = subprocess.Popen(
            job.command,
            cwd=job.folder,
            env=os.environ | job.env,
            stdin=subprocess.DEVNULL,
            stdout=said if job.times_itself else subprocess.DEVNULL,
            stderr=said,
        )
        megabytes = _wait_for_peak(process)
        seconds = time.perf_counter() - began
        said.seek(0)
        if process.returncode not in job.exits:
            words = shlex.join(map(str, job.command))
            raise RuntimeError(f"{words} exited {process.returncode}:\n{said.read()}")
        return Timing(float(said.read().split()[-1]) if job.times_itself else seconds, megabytes)


def _run_screen(job):
    ready, keys, painted = job.screen
    with Terminal(job.command, env=job.env, cwd=job.folder) as terminal:
        seconds = terminal.wait_for_bytes(ready, timeout=120) - terminal.started
        repaints = []
        for key in (keys * _KEYS_A_RUN)[:_KEYS_A_RUN]:
            terminal.pause(_READING_SECONDS)
            sent = terminal.send(key)
            repaints.append(terminal.wait_for_bytes(painted or ready) - sent)
        os.kill(terminal.process.pid, signal.SIGKILL)
        return Timing(seconds, _wait_for_peak(terminal.process), tuple(repaints))


def _wait_for_peak(process):
    """Megabytes. A child starts from its parent's peak, so the benchmark itself stays small."""
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
