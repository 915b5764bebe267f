"""`--where`: which rows to keep."""

from collections.abc import Mapping

from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.items import Item, as_text
from gradetui.rubric import matches
from gradetui.text import one_line

_LACKS = "_where_lacks"  # in the metadata of a row that was kept although it lacks this field
_VALUES_KEPT = 21


def meets(item: Item, where: Mapping[str, str]) -> bool:
    """Whether each named field has the value, or fits it as a glob."""
    return all(
        as_text(item.field(name)) == value or matches(item, {name: value})
        for name, value in where.items()
    )


def lacking_field(item: Item, where: Mapping[str, str]) -> str | None:
    """The first field for which the item has no value, if no other field rules the item out."""
    if _LACKS in item.metadata:
        return str(item.metadata[_LACKS]) or None
    unmet = [name for name, value in where.items() if not meets(item, {name: value})]
    if any(as_text(item.field(name)).strip() for name in unmet):
        return None
    return next(iter(unmet), None)


class RowFilter:
    """Applies --where to a file's items, and counts those that it leaves out."""

    def __init__(self, where: Mapping[str, str], keep_undecided: bool) -> None:
        self.where = where
        self.keep_undecided = keep_undecided
        self.matched = 0
        self.left_out = 0
        self.undecided = 0  # of those left out: with no value to compare
        self._values: dict[str, dict[str, None]] = {name: {} for name in where}

    def keeps(self, item: Item, mapping: Mapping[str, str]) -> bool:
        """`mapping` lets --where name a field by its column in the file."""
        own = {column: getattr(item, field, None) for field, column in mapping.items()}
        named = replace(item, metadata=own | item.metadata)
        if meets(named, self.where):
            self.matched += 1
            if self.keep_undecided and not meets(item, self.where):
                item.metadata[_LACKS] = ""  # it matched under the name of the file's column
            return True
        if lacking := lacking_field(named, self.where):
            if self.keep_undecided:
                item.metadata[_LACKS] = lacking
                return True
            self.undecided += 1
        self.left_out += 1
        for name, values in self._values.items():
            if len(values) < _VALUES_KEPT and (value := named.field(name)) is not None:
                values[one_line(as_text(value), 40)] = None
        return False

    def require_match(self, files: str) -> None:
        if self.where and not self.matched:
            wanted = " and ".join(f"{name}={value}" for name, value in self.where.items())
            hints = [
                f"For {name}: {suggest(self.where[name], values)}"
                if values
                else f"No row has a field '{name}'."
                for name, values in self._values.items()
            ]
            raise InputError(f"no row has {wanted}.", " ".join(hints), file=files)
