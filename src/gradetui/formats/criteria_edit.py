"""Setting one top-level key of a criteria file, and leaving every other byte as it was."""

import re
import sys
from itertools import pairwise
from pathlib import Path

import yaml
from yaml import MappingNode, Node, ScalarNode

from gradetui.errors import InputError
from gradetui.formats.yaml_nodes import compose, entries
from gradetui.formats.yaml_structs import field_name


def with_key(text: str, key: str, value: object, file: Path) -> str:
    """The text with `key: value` on one line: in its old place, or else above `criteria`."""
    root = compose(text, file)
    assert isinstance(root, MappingNode)
    pairs = {field_name(name): pair for name, pair in entries(root, file).items()}
    flow = yaml.safe_dump(
        [value], default_flow_style=True, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )
    entry = f"{key}: {flow.strip()[1:-1]}"
    name, old = pairs.get(key) or pairs["criteria"]
    start = name.start_mark.index
    new_line = ("\r\n" if "\r\n" in text else "\n") + " " * name.start_mark.column
    if key not in pairs:
        return text[:start] + entry + (", " if root.flow_style else new_line) + text[start:]
    end = _end_of(old)
    if end < start:
        cause = f"'{key}' is an alias of another entry."
        raise InputError(cause, "Remove that line, and run this again.", file=file)
    comments = "".join(comment + new_line for comment in _comments(text, name, old))
    return text[:start] + comments + entry + text[end:]


def _end_of(node: Node) -> int:
    """Where a value's own text ends. A block mapping's end mark lies past the comments below it."""
    if isinstance(node, MappingNode) and not node.flow_style:
        return _end_of(node.value[-1][1])
    end: int = node.end_mark.index
    if isinstance(node, ScalarNode) and node.style in ("|", ">") and node.end_mark.column == 0:
        return end - 1  # its last line break
    return end


def _comments(text: str, name: Node, value: Node) -> list[str]:
    """The comments that lie between the keys and values of an entry."""
    nodes = [name, value]
    if isinstance(value, MappingNode):
        nodes = [name, *(node for pair in value.value for node in pair)]
    gaps = (text[a.end_mark.index : b.start_mark.index] for a, b in pairwise(nodes))
    return [comment for gap in gaps for comment in re.findall(r"#[^\r\n]*", gap)]
