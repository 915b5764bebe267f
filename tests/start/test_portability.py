import subprocess
import sys

WITHOUT_UNIX = """
import sys
import click.testing  # the standard library and click choose by platform, not by what is there
import asyncio, filelock, getpass, subprocess
for name in ("fcntl", "termios", "tty", "pty", "pwd", "grp", "resource"):
    sys.modules[name] = None
from importlib import import_module
from pkgutil import walk_packages
import gradetui
for module in walk_packages(gradetui.__path__, "gradetui."):
    import_module(module.name)
gradetui.cli.main(["demo"])
"""


def test_the_demo_needs_no_unix_only_module_and_gives_utf_8_to_any_pipe(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    done = subprocess.run([sys.executable, "-c", WITHOUT_UNIX], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "✓ CERTIFIED".encode() in done.stdout
