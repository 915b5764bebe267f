"""Rows that name their own fields: JSON, JSON Lines and YAML."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from gradetui.errors import InputError
from gradetui.files.json_text import JsonStream, json_errors, parse_json
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.source import InputFile
from gradetui.files.tables.table import KeyPaths, Place, ReadHints, Row
from gradetui.model import limits
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.values import objects_at


def json_lines(source: InputFile) -> Iterator[Row]:
    with source.text(newline=None) as text:
        lines = iter(partial(text.readline, limits.MAX_ITEM_JSON_CHARS), "")
        for number, line in enumerate(lines, start=1):
            if len(line) == limits.MAX_ITEM_JSON_CHARS:
                raise limits.too_large(source.name, number)
            if not line.isspace():
                yield named_row(parse_json(line, source.name, number), number)


def is_json_lines(source: InputFile) -> bool:
    """Whether a whole object on the first line has more after it."""
    with source.text(newline=None) as text:
        read_piece = partial(text.readline, limits.MB)  # one line may be the whole file
        pieces = filter(str.strip, iter(read_piece, ""))
        start = end = next(pieces, "")
        while end and not end.endswith("\n"):
            end = next(pieces, "")
        second = next(pieces, "")
    return (start.lstrip()[:1], end.rstrip()[-1:], second.lstrip()[:1]) == ("{", "}", "{")


def streamed_rows(source: InputFile, *paths: Sequence[str]) -> Iterator[Row]:
    """The rows under these paths of keys in a JSON document, or in each of several."""
    with json_errors(source.name), source.text() as text:
        yield from numbered_rows(JsonStream(text).values_at(*paths))


def first_row_at(source: InputFile, path: Sequence[str]) -> dict[str, Any]:
    """The first row under a path of keys, or an empty one."""
    with source.text() as text, suppress(ValueError, RecursionError):
        first = next(JsonStream(text, most=limits.MAX_ITEM_CHARS).values_at(path), None)
        if type(first) is dict:
            return first
    return {}


def json_document(source: InputFile) -> Any:
    limits.check_document_size(source.size, limits.MAX_JSON_BYTES, source.name)
    with source.text() as text:
        return parse_json(text.read(), source.name)


def spooled_document(source: InputFile, paths: KeyPaths) -> Any:
    """A document of any size, whose lists at these paths wait on disk."""
    with json_errors(source.name), source.text() as text:
        return JsonStream(text, longest=limits.MAX_JSON_BYTES).document(paths)


def numbered_rows(entries: Iterable[Any]) -> Iterator[Row]:
    return (named_row(entry, f"row {number}") for number, entry in enumerate(entries, start=1))


def document_rows(document: Any, hints: ReadHints) -> list[Row]:
    if isinstance(document, dict):
        key = _key_of_rows(document, hints)
        document = [document] if key is None else document[key]
    return list(numbered_rows(document if isinstance(document, list) else [document]))


def yaml_rows(source: InputFile, hints: ReadHints) -> list[Row]:
    from yaml import MappingNode, SequenceNode

    from gradetui.model.yaml_files import compose, entries, line_of, plain

    file = source.name
    limits.check_document_size(source.size, limits.MAX_YAML_BYTES, file)
    with source.text() as text:
        root = compose(text.read(), file)
    if isinstance(root, MappingNode):
        key = _key_of_rows(plain(root, file), hints)
        root = root if key is None else entries(root, file)[key][1]
    nodes = root.value if isinstance(root, SequenceNode) else [root]
    return [named_row(plain(node, file, verbatim=True), line_of(node)) for node in nodes]


def yaml_document(source: InputFile) -> Any:
    from gradetui.model.yaml_files import compose, plain

    with source.text() as text:
        return plain(compose(text.read(), source.name), source.name, verbatim=True)


def is_promptfoo_config(document: dict[str, Any]) -> bool:
    keys, marks = document.keys(), {"prompts", "providers", "targets", "defaultTest"}
    return bool(keys & {"tests", "scenarios"} and keys & marks)


def _key_of_rows(document: dict[str, Any], hints: ReadHints) -> str | None:
    """Where an object such as `{"items": [...]}` keeps its rows. None if it is a row itself."""
    if any(name_key(key) in hints.required or key == "vars" for key in document):
        return None
    if is_promptfoo_config(document) or _is_one_record(document):
        return None
    lists = [
        key
        for key, value in document.items()
        if isinstance(value, list) and value and isinstance(value[0], dict) and key != "messages"
    ]
    if "tests" in lists:  # a promptfoo configuration
        return "tests"
    if len(lists) > 1:
        cause = f"it has several lists of rows: {', '.join(lists)}."
        raise InputError(cause, "Keep one list to a file.")
    return next(iter(lists), None)


def _is_one_record(document: dict[str, Any]) -> bool:
    """A single trace, chat or file of Ragas annotations, whose lists are its parts."""
    if "conversations" in document:
        return read_chat(document["conversations"]) is not None
    firsts = (first for key in document for first in objects_at(document, key)[:1])
    is_trace = "observations" in document or "run_type" in document
    return is_trace or any("metric_input" in first for first in firsts)


def named_row(entry: Any, place: Place) -> Row:
    if not isinstance(entry, dict):
        remedy = 'Write each row with named fields, as in {"id": "a1", "output": "Yes."}.'
        raise InputError("this row is not an object.", remedy, place=place)
    limits.check_row(entry, None, place)
    return Row(place, entry)
