"""Adds an example to a rubric file, leaving every other line as its author wrote it."""

from pathlib import Path
from textwrap import indent

import msgspec
import yaml
from yaml import MappingNode, SequenceNode

from gradetui.atomic import write_atomically
from gradetui.errors import InputError
from gradetui.formats.rubric_file import read_rubric
from gradetui.formats.yaml_nodes import compose, line_of
from gradetui.formats.yaml_structs import field_name, read_struct
from gradetui.rubric import Example, Rubric


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # YAML takes the last three for line ends, unless they are escaped.
        odd = any(mark in data for mark in "\x85\u2028\u2029")
        style = '"' if odd else "|" if "\n" in data and not data.endswith("\n") else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def yaml_text(value: object) -> str:
    plain = msgspec.to_builtins(value)
    return yaml.dump(plain, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=96)


def write_rubric(path: Path, rubric: Rubric) -> None:
    fields = msgspec.to_builtins(rubric)
    unset = msgspec.to_builtins(Rubric(id="unset", question="unset"))
    kept = {name: value for name, value in fields.items() if value != unset[name]}
    write_atomically(path, yaml_text({"id": rubric.id, **kept}).encode())


def append_example(path: Path, example: Example) -> Rubric:
    """The file changes only if it then reads as its old self with this example last."""
    before = read_rubric(path)
    if example in before.examples:
        return before
    wanted = msgspec.structs.replace(before, examples=[*before.examples, example])
    try:
        edited = _with_example(path.read_bytes().decode(), example, path)
        if read_struct(path, Rubric, compose(edited, path)) != wanted:
            raise ValueError("the edit changed something else")
    except (ValueError, InputError):
        cause = "it is not laid out as a list that an example can be added to."
        raise InputError(cause, file=path) from None
    write_atomically(path.resolve(), edited.encode())
    return wanted


def _with_example(text: str, example: Example, path: Path) -> str:
    root = compose(text, path)
    assert isinstance(root, MappingNode)  # it has just been read as a rubric
    newline = "\r\n" if "\r\n" in text else "\n"
    lines = text.removesuffix(newline).split(newline)
    keys = [key for key, _ in root.value]
    at = next((at for at, key in enumerate(keys) if field_name(key.value) == "examples"), None)
    margin, end = keys[0].start_mark.column + 2, len(lines)
    if at is None:
        lines.append(" " * (margin - 2) + "examples:")
        end += 1
    else:
        listed, first = root.value[at][1], line_of(keys[at]) - 1
        if isinstance(listed, SequenceNode) and listed.value:
            margin = listed.start_mark.column
        else:
            lines[first] = lines[first].replace(" []", "", 1)
        end = line_of(keys[at + 1]) - 1 if at + 1 < len(keys) else end
        # Blank lines and outer comments belong to whatever comes next.
        while not lines[end - 1].strip() or lines[end - 1][: margin + 1].lstrip().startswith("#"):
            end -= 1
    lines[end:end] = indent(yaml_text([example]), " " * margin).removesuffix("\n").split("\n")
    return newline.join(lines) + newline
