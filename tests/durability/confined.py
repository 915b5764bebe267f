"""Runs gradetui as another user, or with a limit on the size of files. Root can do both."""

import contextlib
import json
import os
import resource
import shutil
import signal
import sys
import tempfile


def confined(*, file_limit=None, fatal=False, user=None, groups=()):
    """The start of a command line.

    The first write past `file_limit` in any file is cut short there. If fatal, the process dies
    on the spot, as in a power cut. If not, the disk seems full.
    """
    return [sys.executable, "-BP", __file__, json.dumps([file_limit, fatal, user, groups])]


def _become(user, groups, main, words):
    from click.testing import CliRunner

    # Python itself may lie where only root can read, so a rehearsal loads what the command needs.
    with tempfile.TemporaryDirectory() as copy:
        shutil.copytree(".", copy, dirs_exist_ok=True)
        with contextlib.chdir(copy):
            CliRunner().invoke(main, words)
    import gradetui.ui.faults  # noqa: F401

    os.umask(0o077)
    os.setgroups(groups)
    os.setgid(user)
    os.setuid(user)


def _run(limits, *words):
    from gradetui.cli import main

    file_limit, fatal, user, groups = json.loads(limits)
    if user:
        _become(user, groups, main, words)
    if file_limit is not None:
        os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # or a worker would leave .pyc files cut short
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (file_limit, file_limit))
    main(words)


if __name__ == "__main__":
    _run(*sys.argv[1:])
