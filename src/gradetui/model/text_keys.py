"""Recognising the same shown text after a file was saved another way."""

import unicodedata
from typing import Any

from msgspec.structs import astuple

from gradetui.model.items import Shown


def text_key(shown: Shown) -> str | None:
    """The content hash once line endings, outer white space and Unicode form are normalised.

    None if the text is normal already, in which case its content hash is its key.
    """
    fields = astuple(shown)
    normal = tuple(map(_normalised, fields))
    return None if normal == fields else Shown(*normal).content_hash()


def _normalised(value: Any) -> Any:
    if isinstance(value, str):
        text = value.replace("\r\n", "\n").replace("\r", "\n") if "\r" in value else value
        return unicodedata.normalize("NFC", text.strip())
    if isinstance(value, list):
        return [_normalised(entry) for entry in value]
    if isinstance(value, dict):
        return {name: _normalised(entry) for name, entry in value.items()}
    return value
