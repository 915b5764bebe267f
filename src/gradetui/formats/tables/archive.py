"""Zip files: workbooks and Inspect logs."""

import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from gradetui.formats.limits import check_expansion
from gradetui.formats.tables.source import InputFile, damaged

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

ZipFile = zipfile.ZipFile
# What a zip raises for a bad checksum, offset, name or method, or for a password.
_FAULTS = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, OSError, RuntimeError, ValueError)


@contextmanager
def unzipping(file: str) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise damaged(file) from error


def open_archive(source: InputFile) -> ZipFile:
    """The sizes that a zip declares can be trusted, as reading a member stops at its size."""
    with unzipping(source.name):
        archive = ZipFile(source.content)
    check_expansion(source.size, sum(info.file_size for info in archive.infolist()), source.name)
    return archive
