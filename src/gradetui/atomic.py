"""Writing a file so that it is never seen half written."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradetui.drafts import draft_for
from gradetui.errors import InputError


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a draft beside the target, which takes its place only if the block succeeds."""
    if target.exists() and not target.is_file():
        raise InputError("it is a folder or a device.", "Give the path of a file.", file=target)
    real = target.resolve() if target.is_symlink() else target
    new_folders = [folder for folder in real.parents if not folder.exists()]
    ours: list[str | None] = [None, *map(str, (real, *new_folders))]
    try:
        for folder in reversed(new_folders):
            folder.mkdir(exist_ok=True)
            share_with_folder_group(folder)
        with draft_for(real) as draft:
            ours.append(str(draft))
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
        if isinstance(error, OSError) and error.filename in ours:
            raise InputError(
                f"it cannot be written: {error.strerror}.",
                "Check that the folder can be written to and has room, or choose another path.",
                file=target,
            ) from error
        raise


def write_atomically(target: Path, content: bytes) -> None:
    with atomic_path(target) as draft:
        draft.write_bytes(content)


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
