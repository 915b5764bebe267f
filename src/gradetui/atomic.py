"""Writing a file so that it is never seen half written."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gradetui.errors import InputError


@contextmanager
def atomic_path(target: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a draft beside the target, which takes its place only if the block succeeds."""
    new_folders = [folder for folder in target.parents if not folder.exists()]
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        if target.is_file():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        if not overwrite:
            target.touch(exist_ok=False)
        draft.replace(target)
    except BaseException as error:
        with suppress(OSError):
            draft.unlink(missing_ok=True)
            for folder in new_folders:
                folder.rmdir()
        if isinstance(error, OSError) and error.filename in (None, str(draft), str(target)):
            raise InputError(
                f"it cannot be written: {error.strerror}.",
                "Check that the folder can be written to and has room, or choose another path.",
                file=target,
            ) from error
        raise


def write_atomically(target: Path, content: bytes) -> None:
    with atomic_path(target) as draft:
        draft.write_bytes(content)
