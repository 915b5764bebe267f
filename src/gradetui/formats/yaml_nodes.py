"""YAML as a tree of nodes that know their lines, with none of YAML 1.1's retyping."""

import re
from pathlib import Path
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gradetui.errors import InputError
from gradetui.formats.limits import MAX_DEPTH

MAX_SETTINGS_BYTES = 16 * 2**20
MAX_ALIAS_GROWTH = 10_000_000  # characters that aliases may add

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False}


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def read_nodes(path: Path) -> Node:
    """The tree of a rubric, judge or criteria file."""
    with path.open("rb") as file:
        content = file.read(MAX_SETTINGS_BYTES + 1)
    if len(content) > MAX_SETTINGS_BYTES:
        raise InputError("it is over 16 MB.", "Check that this is the file you meant.", file=path)
    return compose(content, path)


def compose(source: str | bytes, file: object) -> Node:
    try:
        _check_limits(source, file)
        root: Node | None = yaml.compose(source, _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(
            f"this is not valid YAML: {', '.join(filter(None, [error.context, error.problem]))}.",
            "Keep one document to a file, indent with spaces, and quote text that holds ': '.",
            file=file,
            place=error.problem_mark.line + 1 if error.problem_mark else None,
        ) from error
    except yaml.reader.ReaderError as error:
        remedy = "Save it as UTF-8, without control characters."
        place = f"byte {error.position}"
        raise InputError("this is not plain UTF-8 text.", remedy, file=file, place=place) from error
    if root is None:
        raise InputError("it is empty.", "Check that this is the file you meant.", file=file)
    return root


def _check_limits(source: str | bytes, file: object) -> None:
    """Works on events, as the C composer overflows its stack on deep nesting."""
    sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    size = growth = 0
    for event in yaml.parse(source, _Loader):
        size += 1
        if isinstance(event, yaml.ScalarEvent):
            size += len(event.value)
            sizes[event.anchor] = len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, size))
            sizes[event.anchor] = MAX_ALIAS_GROWTH + 1  # an alias inside it would never end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = open_collections.pop()
            sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            size += sizes.get(event.anchor, 0)
            growth += sizes.get(event.anchor, 0)
        if growth > MAX_ALIAS_GROWTH or len(open_collections) > MAX_DEPTH:
            cause = (
                f"its aliases add over {MAX_ALIAS_GROWTH:,} characters."
                if growth > MAX_ALIAS_GROWTH
                else f"it nests over {MAX_DEPTH} levels deep."
            )
            line = event.start_mark.line + 1 if event.start_mark else None
            raise InputError(cause, "Write the values out more simply.", file=file, place=line)


def entries(node: MappingNode, file: object) -> dict[str, tuple[Node, Node]]:
    """Each key's own node and its value, with `<<` merged in. A repeated key is an error."""
    merged: dict[str, tuple[Node, Node]] = {}
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            remedy = "Put quotes around text that starts with { or [."
            raise InputError("a key must be plain text.", remedy, file=file, place=line_of(key))
        if key.value == "<<" and not key.style:
            for parent in value.value if isinstance(value, SequenceNode) else [value]:
                if isinstance(parent, MappingNode):
                    merged = entries(parent, file) | merged
        elif key.value in own:
            raise repeated_key(key, own[key.value][0], file)
        else:
            own[key.value] = key, value
    return merged | own


def repeated_key(key: Node, first: Node, file: object) -> InputError:
    cause = f"'{key.value}' is given twice; the first is on line {line_of(first)}."
    return InputError(cause, "Keep one of them.", file=file, place=line_of(key))


def is_blank(node: Node) -> bool:
    return isinstance(node, ScalarNode) and not node.style and node.value == ""


def plain(node: Node, file: object, *, verbatim: bool = False) -> Any:
    """The node as JSON would hold it, so `no`, `007` and dates stay text.

    With `verbatim`, so does whatever would be written back differently, such as `1.10`.
    """
    if isinstance(node, MappingNode):
        pairs = entries(node, file).items()
        return {key: plain(value, file, verbatim=verbatim) for key, (_, value) in pairs}
    if isinstance(node, SequenceNode):
        return [plain(entry, file, verbatim=verbatim) for entry in node.value]
    text: str = node.value
    if getattr(node, "style", None):
        return text
    word = text if verbatim else text.lower()
    if word in ("", "null", "~"):
        return None
    if word in _WORDS:
        return _WORDS[word]
    if match := _NUMBER.fullmatch(text):
        number = float(text) if match[2] or match[3] else int(text)
        return text if verbatim and str(number) != text else number
    return text
