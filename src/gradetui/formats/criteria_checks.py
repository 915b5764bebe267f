"""The `check:` entries of a criteria file, with the graders and schemas that they name."""

from pathlib import Path
from typing import Any

import msgspec

from gradetui.errors import InputError
from gradetui.formats.yaml_nodes import plain, read_nodes
from gradetui.gate.check import Check
from gradetui.judges.checks.runner import LoadedCheck
from gradetui.judges.checks.schemas import schema_field, validator
from gradetui.judges.grader_source import Grader, find_file, find_files, find_grader

_YAML = (".yaml", ".yml")


def load_check(check: Check, folder: Path, files: list[Path]) -> LoadedCheck:
    """Find its grader or read its schema, and add the files that they come from to `files`."""
    if check.python:
        grader = msgspec.structs.replace(
            find_grader(check.python, [folder]),
            config=check.config or {},
            files=find_files(check.files or [], [folder]),
        )
        files += grader_files(grader)
        return LoadedCheck(check, grader)
    schema: Any = check.json_schema
    if schema is None or schema_field(schema):
        return LoadedCheck(check, folder=folder)
    source: object = "json_schema"
    if isinstance(schema, str):
        files.append(source := find_file(schema, [folder]))
        schema = _read_schema(source)
    try:
        validator(schema)
    except ValueError as error:
        cause = f"this is not a JSON Schema: {error}."
        raise InputError(cause, "Correct the schema.", file=source) from None
    return LoadedCheck(msgspec.structs.replace(check, json_schema=schema))


def _read_schema(file: Path) -> Any:
    if file.suffix.lower() in _YAML:
        return plain(read_nodes(file), file)
    try:
        return msgspec.json.decode(file.read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"this is not JSON: {error}.", "Correct the schema.", file=file) from None


def grader_files(grader: Grader) -> list[Path]:
    return [*grader.sources(), *grader.files.values()]
