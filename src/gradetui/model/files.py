"""Writing a file so that it is never seen half written. Drafts may hold items, so none is left."""

import os
import re
import signal
import stat
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from gradetui.errors import InputError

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
    caught = [sig for sig in _ENDING_SIGNALS if is_main and signal.getsignal(sig) == signal.SIG_DFL]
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
    if any(path.name == draft.name for draft in list(_open_drafts)):
        return False  # this process's own, whatever the disk's clock says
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


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a draft beside the target, which takes its place only if the block succeeds."""
    if target.exists() and not target.is_file():
        raise InputError("it is a folder or a device.", "Give the path of a file.", file=target)
    real = target.resolve() if target.is_symlink() else target
    new_folders = [folder for folder in real.parents if not folder.exists()]
    own_paths: list[str | None] = [None, *map(str, (real, *new_folders))]
    try:
        for folder in reversed(new_folders):
            folder.mkdir(exist_ok=True)
            share_with_folder_group(folder)
        with draft_for(real) as draft:
            own_paths.append(str(draft))
            draft.touch()
            share_with_folder_group(draft)
            if real.is_file():
                draft.chmod(stat.S_IMODE(real.stat().st_mode))
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            _put_in_place(draft, real, overwrite)
    except BaseException as error:
        with suppress(OSError):
            for folder in new_folders:
                folder.rmdir()
        if isinstance(error, OSError) and error.filename in own_paths:
            cause = f"it cannot be written: {error.strerror}."
            remedy = "Check that the folder can be written to and has room, or choose another path."
            raise InputError(cause, remedy, file=target) from error
        raise


def write_atomically(target: Path, content: bytes) -> None:
    with atomic_path(target) as draft:
        draft.write_bytes(content)


def next_free_name(file: Path) -> Path:
    """After pack.html or pack-2.html, the first that is free of pack-2.html, pack-3.html and on."""
    stem = re.sub(r"-[2-9]$", "", file.stem)
    paths = (file.with_stem(f"{stem}-{number}") for number in count(2))
    return next(path for path in paths if not path.exists())


def _put_in_place(draft: Path, target: Path, overwrite: bool) -> None:
    if overwrite:
        draft.replace(target)
    else:
        try:
            target.hardlink_to(draft)
        except OSError:  # The name is taken, and this fails too, or the disk has no hard links.
            target.touch(exist_ok=False)
            draft.replace(target)
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # not every system can sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def share_with_folder_group(path: Path) -> None:
    """In a folder that a group may write to, let that group use this new file or folder too."""
    folder = path.parent.stat()
    if os.name == "posix" and folder.st_mode & (stat.S_IWGRP | stat.S_IWOTH) == stat.S_IWGRP:
        with suppress(OSError):  # the folder's owner need not be in its group
            os.chown(path, -1, folder.st_gid)
            access = stat.S_IRWXG if path.is_dir() else stat.S_IRGRP | stat.S_IWGRP
            path.chmod(path.stat().st_mode | access)
