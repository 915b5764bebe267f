"""Ending a real process in the middle of a write."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

# The long form: GRADETUI_KILLS=1000 pytest tests/durability tests/labelling -s
KILLS = int(os.environ.get("GRADETUI_KILLS", "14"))
LONG_FORM = KILLS >= 100


def writes_under_way():
    """Journals and drafts in the working folder and those just under it."""
    folders = [Path(), *filter(Path.is_dir, Path().iterdir())]
    return [file for at in folders for file in at.iterdir() if _is_unfinished(file.name)]


def _is_unfinished(name):
    return name.endswith(("-journal", ".draft"))


def kill_in_a_write(process, delay, give_up_after=30):
    """Send SIGKILL this long after a write is seen to begin."""
    end = time.monotonic() + give_up_after
    while not writes_under_way() and process.poll() is None and time.monotonic() < end:
        pass
    time.sleep(delay)
    process.kill()
    process.wait()


def start(command):
    quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    return subprocess.Popen(command, start_new_session=True, **quiet)


def end_its_workers(process):
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
