"""A command that is ended leaves no draft, and the next one sweeps up after a killed one."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from gradetui.model.files import atomic_path, write_atomically
from tests.files.helpers import small_session
from tests.support import run, write

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")
WRITER = """
import signal, sys
from pathlib import Path
from gradetui.model.files import atomic_path
signal.signal(signal.SIGHUP, signal.SIG_DFL)
with atomic_path(Path(sys.argv[1])) as draft:
    draft.write_text("item text")
    signal.raise_signal(int(sys.argv[2]))
"""


def end_a_writer(target, name):
    number = getattr(signal, name)
    ended = subprocess.run([sys.executable, "-c", WRITER, target, str(number.value)], check=False)
    assert ended.returncode == -number


def drafts():
    return list(Path().rglob("*.draft"))


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_terminated_writer_deletes_its_draft(name):
    end_a_writer("out.csv", name)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("target", ["out.csv", "sessions/t.db"])
def test_the_next_command_sweeps_up_after_a_killed_one(target):
    small_session()
    end_a_writer(target, "SIGKILL")
    assert len(drafts()) == 1
    run("status", "s")
    assert not drafts()


def test_a_draft_that_may_be_in_use_is_left_alone():
    elsewhere, old = write(".a.00000000-1-0123abcd.draft", ""), write(".b.0123abcd.draft", "")
    users_own = write(".notes.draft", "")
    for path in (old, users_own):
        os.utime(path, (0, 0))
    with atomic_path(Path("first")) as in_use:
        write_atomically(Path("second"), b"")
        assert set(drafts()) == {in_use, elsewhere, users_own}
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
