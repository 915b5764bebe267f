"""How large and how deep a file may be."""

from typing import Any

from gradetui.errors import InputError

MB = 2**20
MAX_ITEM_CHARS = 16 * MB
MAX_ITEM_JSON_CHARS = 6 * MAX_ITEM_CHARS  # JSON may spell one character with six
MAX_DEPTH = 100
MAX_JSON_BYTES = 1024 * MB  # a document is held whole; CSV and JSON Lines are streamed
MAX_YAML_BYTES = 64 * MB
MAX_EXPANSION = 200
FREE_EXPANSION_BYTES = 64 * MB  # below this, any ratio is harmless


def too_large(file: object, place: int | str | None) -> InputError:
    cause = f"this row is over the limit of {MAX_ITEM_CHARS:,} characters."
    return InputError(cause, "Shorten it, or leave it out.", file=file, place=place)


def too_deep(file: object, place: int | str | None = None) -> InputError:
    cause = f"it nests over {MAX_DEPTH} levels deep."
    return InputError(cause, "Write the values out more simply.", file=file, place=place)


def check_expansion(packed: int, unpacked: int, file: object) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, packed * MAX_EXPANSION):
        cause = f"it expands to over {MAX_EXPANSION} times its size, which is the limit."
        remedy = "If you trust it, unpack it or save it as CSV, and give that file."
        raise InputError(cause, remedy, file=file)


def check_document_size(size: int, limit: int, file: object) -> None:
    if size > limit:
        cause = f"it is over {limit // MB:,} MB, the limit for a file that is read whole."
        raise InputError(cause, "Save it as JSON Lines or CSV, or split it.", file=file)


def check_row(values: dict[str, Any], file: object, place: int | str) -> None:
    """Refuse a row that is past the limit of size or of nesting."""
    size = 0
    level: list[object] = [*values.values()]
    for _ in range(MAX_DEPTH):
        inner: list[object] = []
        for value in level:
            if type(value) is str:
                size += len(value)
            elif type(value) is list:
                inner += value
            elif type(value) is dict:
                inner += value.values()
        size += len(inner)
        if size > MAX_ITEM_CHARS:
            raise too_large(file, place)
        if not inner:
            return
        level = inner
    raise too_deep(file, place)
