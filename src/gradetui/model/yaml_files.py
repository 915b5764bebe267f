"""Reading YAML settings files into typed values, with errors that name the line."""

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar, cast

import msgspec
import yaml
from msgspec import inspect as types
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gradetui.errors import InputError, suggest
from gradetui.model.labels import pass_or_fail
from gradetui.model.limits import MAX_DEPTH, MB, too_deep
from gradetui.model.text import one_line
from gradetui.model.typed_values import parse_date, parse_number

MAX_SETTINGS_BYTES = 16 * MB
MAX_ALIAS_GROWTH = 10_000_000  # characters that aliases may add

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_NUMBER = re.compile(r"-?(0|[1-9]\d{0,17})(\.\d+)?([eE][-+]?\d{1,2})?")
_WORDS = {"true": True, "false": False}
_MAPPINGS = (types.StructType, types.DictType)

T = TypeVar("T")


def line_of(node: Node | yaml.Event) -> int:
    return int(node.start_mark.line) + 1 if node.start_mark else 0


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
        if len(open_collections) > MAX_DEPTH:
            raise too_deep(file, line_of(event))
        if growth > MAX_ALIAS_GROWTH:
            cause = f"its aliases add over {MAX_ALIAS_GROWTH:,} characters."
            remedy = "Write the values out more simply."
            raise InputError(cause, remedy, file=file, place=line_of(event))


def entries(
    node: Node, file: object, name_of: Callable[[str], str] = str
) -> dict[str, tuple[Node, Node]]:
    """By name, each key of a mapping and its value, with `<<` merged in. No name may come twice."""
    merged: dict[str, tuple[Node, Node]] = {}
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if not isinstance(key, ScalarNode):
            remedy = "Put quotes around text that starts with { or [."
            raise InputError("a key must be plain text.", remedy, file=file, place=line_of(key))
        if key.value == "<<" and not key.style:
            for parent in _listed(value):
                merged = entries(parent, file, name_of) | merged
        elif (name := name_of(key.value)) in own:
            cause = f"'{key.value}' is given twice; the first is on line {line_of(own[name][0])}."
            raise InputError(cause, "Keep one of them.", file=file, place=line_of(key))
        else:
            own[name] = key, value
    return merged | own


def _listed(node: Node) -> list[Node]:
    return list(node.value) if isinstance(node, SequenceNode) else [node]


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


def read_struct(path: Path, kind: type[T], root: Node | None = None) -> T:
    """The wanted type decides how a scalar is read, so `version: 1.10` stays text."""
    return cast(T, _Reader(path).read(root or read_nodes(path), types.type_info(kind), "the file"))


def read_mapping(values: Mapping[str, Any], kind: type[T], name: str) -> T:
    """A dict from Python, checked just as a file with those keys would be."""
    try:
        text = yaml.safe_dump(msgspec.to_builtins(dict(values), enc_hook=os.fspath))
    except (TypeError, RecursionError):
        remedy = "Give only text, numbers, paths, lists and dicts, as its file would hold."
        raise InputError("it holds a value that no file could.", remedy, file=name) from None
    try:
        return read_struct(Path(name), kind, compose(text, name))
    except InputError as error:  # it has no lines to point at
        raise InputError(error.cause, error.remedy.replace("line", "entry"), file=name) from None


def field_name(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().casefold())


def nodes_under(node: Node, key: str, path: Path) -> list[Node]:
    """The entries of a key's list, or its one value."""
    _, value = entries(node, path, field_name).get(key, (None, None))
    return [] if value is None or is_blank(value) else _listed(value)


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path

    def fault(self, node: Node, cause: str, remedy: str = "Correct that line.") -> InputError:
        return InputError(cause, remedy, file=self.path, place=line_of(node))

    def read(self, node: Node, kind: types.Type, name: str) -> Any:
        match kind:
            case types.Metadata(extra={"verbatim": True}):
                scalar = isinstance(node, ScalarNode)
                return node.value if scalar else plain(node, self.path, verbatim=True)
            case types.Metadata():
                return self.read(node, kind.type, name)
            case types.AnyType():
                return plain(node, self.path)
            case types.UnionType():
                return self.read(node, _fitting_choice(node, kind), name)
            case types.ListType():
                return [self.read(entry, kind.item_type, name) for entry in _listed(node)]
            case types.StructType() | types.DictType() if not isinstance(node, MappingNode):
                raise self.fault(node, f"{name} needs `key: value` entries.")
            case types.StructType():
                return self.struct(node, kind)
            case types.DictType():
                return {
                    key: self.read(value, kind.value_type, f"'{key}'")
                    for key, (_, value) in entries(node, self.path).items()
                }
        if not isinstance(node, ScalarNode):
            remedy = "Give one value, in quotes if it starts with { or [."
            if "from" in entries(node, self.path):
                remedy = "Write {from: FIELD} on its own, outside any list."
            raise self.fault(node, f"{name} takes a single value.", remedy)
        try:
            return _scalar(node.value, kind)
        except ValueError as error:
            raise self.fault(node, f"{name} {error}, not '{one_line(node.value)}'.") from None

    def struct(self, node: Node, kind: types.StructType) -> Any:
        fields = {field.encode_name: field for field in kind.fields}
        given, values = entries(node, self.path, field_name), {}
        for name, (key, value) in given.items():
            if name not in fields:
                raise self.fault(key, f"'{key.value}' is not a known key.", suggest(name, fields))
            if not is_blank(value):
                values[fields[name].name] = self.read(value, fields[name].type, f"'{name}'")
        for name, field in fields.items():
            if field.required and field.name not in values:
                raise self.fault(node, f"'{name}' is missing.", f"Add `{name}:` with a value.")
        try:
            return kind.cls(**values)
        except ValueError as error:
            # A check that quotes a key is placed on that key's line.
            named = next((given[name][0] for name in given if f"'{name}'" in str(error)), node)
            raise self.fault(named, f"{error}.", "Correct that entry.") from None


def _fitting_choice(node: Node, union: types.UnionType) -> types.Type:
    choices = [choice for choice in union.types if not isinstance(choice, types.NoneType)]
    for choice in choices:
        bare = choice.type if isinstance(choice, types.Metadata) else choice
        shape = (isinstance(bare, _MAPPINGS), isinstance(bare, types.ListType))
        if shape == (isinstance(node, MappingNode), isinstance(node, SequenceNode)):
            return choice
    return choices[0]


def _scalar(text: str, kind: types.Type) -> Any:
    match kind:
        case types.BoolType():
            answer = {"on": "pass", "off": "fail"}.get(text.casefold()) or pass_or_fail(text)
            if answer is None:
                raise ValueError("needs true or false")
            return answer == "pass"
        case types.IntType() | types.FloatType():
            return _number(text, kind)
        case types.DateType():
            return parse_date(text)
        case types.LiteralType():
            for word in (text.strip().casefold(), pass_or_fail(text)):
                if word in kind.values:
                    return word
            raise ValueError(f"must be one of {', '.join(map(str, kind.values))}")
        case types.StrType():
            return text
    raise TypeError(f"no YAML reading for {kind}")


def _number(text: str, kind: types.IntType | types.FloatType) -> float:
    number = parse_number(text)
    if kind.ge is not None and number < kind.ge:
        raise ValueError(f"must be at least {kind.ge:g}")
    if kind.gt is not None and number <= kind.gt:
        raise ValueError(f"must be over {kind.gt:g}")
    if kind.le is not None and number > kind.le:
        hint = " (write a share as 0.95 or 95%)" if kind.le == 1 else ""
        raise ValueError(f"must be at most {kind.le:g}{hint}")
    if isinstance(kind, types.FloatType):
        return number
    if not number.is_integer():
        raise ValueError("needs a whole number")
    return int(number)
