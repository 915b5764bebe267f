"""The small file of answers that a page saves, and a reviewer sends back."""

from pathlib import Path
from typing import Final

import msgspec

from gradetui.errors import InputError
from gradetui.labelling.packs.model import ReturnedPack
from gradetui.model.limits import check_document_size

ANSWERS_FORMAT: Final = "gradetui.answers/1"
_LARGEST_ANSWERS = 100 * 2**20  # bytes


class _Format(msgspec.Struct):
    format: str = ""


def read_answers(path: Path) -> ReturnedPack:
    check_document_size(path.stat().st_size, _LARGEST_ANSWERS, path)
    content = path.read_bytes().removeprefix(b"\xef\xbb\xbf")
    remedy = "Ask the reviewer to open their page, press 'Save answers file', and send that file."
    try:
        written_as = msgspec.json.decode(content, type=_Format).format
        if written_as == ANSWERS_FORMAT:
            return msgspec.json.decode(content, type=ReturnedPack)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not a whole answers file: {error}.", remedy, file=path) from None
    if written_as.startswith("gradetui.answers/"):
        raise InputError("a newer gradetui made its page.", "Upgrade gradetui.", file=path)
    raise InputError("it is not an answers file from a page.", remedy, file=path)
