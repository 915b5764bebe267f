"""Reads a YAML settings file into a msgspec type, naming the line of whatever does not fit.

The wanted type decides how a scalar is read, so `version: 1.10` stays text.
"""

import re
from pathlib import Path
from typing import Any, TypeVar

from msgspec import inspect as types
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from gradetui.errors import InputError, suggest
from gradetui.formats.tables.typed_values import parse_date, parse_number
from gradetui.formats.yaml_nodes import entries, is_blank, line_of, plain, read_nodes, repeated_key
from gradetui.labels import pass_or_fail
from gradetui.text import one_line

T = TypeVar("T")
_MAPPINGS = (types.StructType, types.DictType)


def read_struct(path: Path, kind: type[T], root: Node | None = None) -> T:
    result: T = _Reader(path).read(root or read_nodes(path), types.type_info(kind), "the file")
    return result


def field_name(key: str) -> str:
    return re.sub(r"[-\s]+", "_", key.strip().casefold())


def given_values(node: Node, path: Path) -> dict[str, Node]:
    """A mapping's values by field name, without the blank ones."""
    pairs = entries(node, path) if isinstance(node, MappingNode) else {}
    return {field_name(key): value for key, (_, value) in pairs.items() if not is_blank(value)}


def nodes_under(node: Node, key: str, path: Path) -> list[Node]:
    """The entries of a key's list, or its one value."""
    value = given_values(node, path).get(key)
    return list(value.value if isinstance(value, SequenceNode) else filter(None, [value]))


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
                nodes = node.value if isinstance(node, SequenceNode) else [node]
                return [self.read(entry, kind.item_type, name) for entry in nodes]
            case types.StructType() | types.DictType() if not isinstance(node, MappingNode):
                raise self.fault(node, f"{name} needs `key: value` entries.")
            case types.StructType() if isinstance(node, MappingNode):
                return self.struct(node, kind)
            case types.DictType() if isinstance(node, MappingNode):
                return {
                    key: self.read(value, kind.value_type, f"'{key}'")
                    for key, (_, value) in entries(node, self.path).items()
                }
        if not isinstance(node, ScalarNode):
            remedy = "Give one value, in quotes if it starts with { or [."
            if isinstance(node, MappingNode) and "from" in entries(node, self.path):
                remedy = "Write {from: FIELD} on its own, outside any list."
            raise self.fault(node, f"{name} takes a single value.", remedy)
        try:
            return _scalar(node.value, kind)
        except ValueError as error:
            raise self.fault(node, f"{name} {error}, not '{one_line(node.value)}'.") from None

    def struct(self, node: MappingNode, kind: types.StructType) -> Any:
        fields = {field.encode_name: field for field in kind.fields}
        keys: dict[str, Node] = {}
        values = {}
        for written, (key, value) in entries(node, self.path).items():
            name = field_name(written)
            if name not in fields:
                raise self.fault(key, f"'{written}' is not a known key.", suggest(name, fields))
            if name in keys:
                raise repeated_key(key, keys[name], self.path)
            keys[name] = key
            if not is_blank(value):
                values[fields[name].name] = self.read(value, fields[name].type, f"'{name}'")
        for name, field in fields.items():
            if field.required and field.name not in values:
                raise self.fault(node, f"'{name}' is missing.", f"Add `{name}:` with a value.")
        try:
            return kind.cls(**values)
        except ValueError as error:
            # A check that quotes a key is placed on that key's line.
            named = next((key for name, key in keys.items() if f"'{name}'" in str(error)), node)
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
