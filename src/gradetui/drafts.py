"""Drafts: hidden files that are being written. They may hold item text, so none is left behind."""

import os
import re
import signal
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_DRAFT = re.compile(r"\..*\.(?:(?P<host>[0-9a-f]{8})-(?P<pid>\d{1,9})-)?[0-9a-f]{8}\.draft", re.S)
_ABANDONED_SECONDS = 86_400
_ENDING_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_open_drafts: set[Path] = set()


@contextmanager
def draft_for(target: Path) -> Iterator[Path]:
    """Yield the path for a draft of the target. It is deleted when the block or process ends."""
    sweep_drafts(target.parent)
    writer = f"{_host()}-{os.getpid()}-{os.urandom(4).hex()}"
    draft = target.with_name(f".{target.name[:50]}.{writer}.draft")
    # Only the main thread may set a handler, and one that the program has set itself stays.
    is_main = threading.current_thread() is threading.main_thread()
    caught = [one for one in _ENDING_SIGNALS if is_main and signal.getsignal(one) == signal.SIG_DFL]
    _open_drafts.add(draft)
    for number in caught:
        signal.signal(number, _delete_drafts_and_end)
    try:
        yield draft
    finally:
        _delete(draft)
        _open_drafts.discard(draft)
        for number in caught:
            signal.signal(number, signal.SIG_DFL)


def sweep_drafts(folder: Path) -> None:
    """Delete the drafts that killed commands left in a folder."""
    with suppress(OSError):
        for path in folder.glob(".*.draft"):
            if (name := _DRAFT.fullmatch(path.name)) and _is_abandoned(path, name):
                _delete(path)


def _is_abandoned(path: Path, name: re.Match[str]) -> bool:
    """Its writer has ended. Where that cannot be told, as on a shared drive, it is a day old."""
    if os.name == "posix" and name["host"] == _host():
        try:
            os.kill(int(name["pid"]), 0)  # signal 0 only asks whether the process exists
        except ProcessLookupError:
            return True
        except PermissionError:
            pass
    return time.time() - path.lstat().st_mtime > _ABANDONED_SECONDS


def _host() -> str:
    return f"{zlib.crc32(os.fsencode(os.uname().nodename)) if os.name == 'posix' else 0:08x}"


def _delete(draft: Path) -> None:
    with suppress(OSError):
        draft.unlink()


def _delete_drafts_and_end(number: int, frame: object) -> None:
    for draft in list(_open_drafts):
        _delete(draft)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # a container's first process is not ended by that signal
