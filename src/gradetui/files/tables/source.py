"""A user's file or standard input, unpacked and ready to be read more than once."""

import codecs
import gzip
import io
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TextIO

from gradetui.errors import InputError
from gradetui.model.limits import MB, check_expansion

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

ZipFile = zipfile.ZipFile
# What a zip raises for a bad checksum, offset, name or method, or for a password.
_FAULTS = (zipfile.BadZipFile, ZstdError, zlib.error, EOFError, OSError, RuntimeError, ValueError)
STANDARD_INPUT = "-"
_ENCODING_REMEDY = (
    "Name its encoding, as in --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
)


class InputFile:
    def __init__(self, name: str, content: IO[bytes], encoding: str | None) -> None:
        self.name, self.content, self.encoding = name, content, encoding or "UTF-8"
        self.suffix = Path(name.lower().removesuffix(".gz")).suffix
        self.size = content.seek(0, io.SEEK_END)

    def start(self, size: int) -> bytes:
        self.content.seek(0)
        return self.content.read(size)

    @contextmanager
    def text(self, newline: str | None = "") -> Iterator[TextIO]:
        """The text from its start, without a byte-order mark."""
        self.content.seek(0)
        try:
            is_utf8 = codecs.lookup(self.encoding).name == "utf-8"
            codec = "utf-8-sig" if is_utf8 else self.encoding
            stream = io.TextIOWrapper(self.content, codec, newline=newline)
        except LookupError:
            cause = f"'{self.encoding}' is not a known encoding."
            raise InputError(cause, _ENCODING_REMEDY) from None
        try:
            yield stream
        except UnicodeError as error:
            raise self.wrong_encoding() from error
        finally:
            if not self.content.closed:
                stream.detach()

    def wrong_encoding(self) -> InputError:
        return InputError(f"this is not {self.encoding} text.", _ENCODING_REMEDY)


@contextmanager
def errors_name(file: str) -> Iterator[None]:
    """An InputError in the block is about this file, unless it names another."""
    try:
        yield
    except InputError as error:
        error.file = error.file or file
        raise


@contextmanager
def open_source(path: str | Path, encoding: str | None = None) -> Iterator[InputFile]:
    piped = str(path) == STANDARD_INPUT
    name = "standard input" if piped else str(path)
    with errors_name(name), ExitStack() as stack:
        try:
            content = sys.stdin.buffer if piped else stack.enter_context(Path(path).open("rb"))
        except OSError as error:
            remedy = "Give the path of a file that you can read."
            raise InputError(f"it cannot be read: {error.strerror}.", remedy) from error
        if piped or not content.seekable():
            shutil.copyfileobj(content, copy := stack.enter_context(TemporaryFile()))
            content = copy
        source = InputFile(name, content, encoding)
        if source.start(2) == b"\x1f\x8b":
            unpacked = stack.enter_context(TemporaryFile())
            for block in _gunzipped(source):
                check_expansion(source.size, unpacked.tell() + len(block), name)
                unpacked.write(block)
            source = InputFile(name, unpacked, encoding)
        yield source


def _gunzipped(source: InputFile) -> Iterator[bytes]:
    source.content.seek(0)
    with unzipping(source.name), gzip.GzipFile(fileobj=source.content, mode="rb") as packed:
        while block := packed.read(MB):
            yield block


def empty_file(cause: str = "it is empty.") -> InputError:
    return InputError(cause, "Check that this is the file you meant.")


@contextmanager
def unzipping(file: str, *other_faults: type[Exception]) -> Iterator[None]:
    """For a block that reads a packed file, whose faults all mean that it is damaged."""
    faults: tuple[type[Exception], ...] = (*_FAULTS, *other_faults)
    try:
        yield
    except faults as error:
        remedy = "Copy or save it again."
        raise InputError("it is damaged or cut short.", remedy, file=file) from error


def open_archive(source: InputFile) -> ZipFile:
    """The sizes that a zip declares can be trusted, as reading a member stops at its size."""
    with unzipping(source.name):
        archive = ZipFile(source.content)
    check_expansion(source.size, sum(info.file_size for info in archive.infolist()), source.name)
    return archive
