"""The `check:` entries of a criteria file, with the graders and schemas that they name."""

import re
from pathlib import Path
from typing import Any

import msgspec
from yaml import Node, ScalarNode

from gradetui.errors import InputError
from gradetui.formats.yaml_nodes import line_of, plain, read_nodes
from gradetui.formats.yaml_structs import given_values, nodes_under
from gradetui.gate.check import Check
from gradetui.judges.checks.runner import LoadedCheck
from gradetui.judges.checks.schemas import schema_field, validator
from gradetui.judges.grader_source import Grader, find_file, find_grader

_YAML = (".yaml", ".yml")


_LISTS = ("allowed_tools", "contains", "forbidden", "cites")


def refuse_check_slips(criteria: list[Node], path: Path) -> None:
    """Read as one phrase, `forbidden: paid, settled` would pass nearly everything."""
    checks = [check for node in criteria for check in nodes_under(node, "check", path)]
    for written, value in (pair for check in checks for pair in given_values(check, path).items()):
        if not (written in _LISTS and isinstance(value, ScalarNode)):
            continue
        if "\n" in value.value.strip() or (not value.style and re.search("[,;]", value.value)):
            raise InputError(
                f"'{written}' may be one phrase or a list.",
                "Write a list as [first, second], or put one phrase in quotes.",
                file=path,
                place=line_of(value),
            )


def load_check(check: Check, folder: Path, files: list[Path]) -> LoadedCheck:
    if check.python:
        grader = msgspec.structs.replace(
            find_grader(check.python, [folder]),
            config=check.config or {},
            files={name: find_file(name, [folder]) for name in sorted(check.files or [])},
        )
        files += grader_files(grader)
        return LoadedCheck(check, grader)
    schema: Any = check.json_schema
    if schema is None or schema_field(schema):
        return LoadedCheck(check)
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
