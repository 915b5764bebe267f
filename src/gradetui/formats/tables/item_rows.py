"""From a row's fields to an item."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from gradetui.formats.json_text import embedded_json
from gradetui.formats.tables.chat_items import is_message_list
from gradetui.formats.tables.columns import Aliases
from gradetui.formats.tables.typed_values import is_nothing, parse_number
from gradetui.items import Content, Item, as_content, as_text, case_of, item_id, scalar_text
from gradetui.labels import pass_or_fail
from gradetui.text import one_line

ITEM_FIELDS: Aliases = {
    "id": ("item_id",),
    "case": ("case_id",),
    "input": ("question", "prompt", "messages", "query", "user_input", "conversation"),
    "output": ("answer", "response", "completion", "actual_output", "model_output"),
    "context": ("contexts", "retrieved_contexts", "retrieval_context", "passages"),
    "expected": ("reference", "expected_output", "expected_answer", "ground_truth", "ideal"),
    "model": ("model_name",),
    "group": (),
    "criteria": (),
    "latency_ms": (),
    "repeat": (),
    "output_missing": (),  # a sheet has no other way to tell a missing output from an empty one
}
_GROUPED_BY_POINT = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_MAX_REPEAT = 10**9


class ItemMaker:
    """Numbers the repeats of each case and model. Raises ValueError with the cause."""

    def __init__(self) -> None:
        self.decimal_comma = False
        self._repeats: dict[tuple[str, str | None], int] = {}

    def make(self, fields: Mapping[str, Any], metadata: dict[str, Any]) -> Item:
        item = Item(id="", case="", metadata=metadata)
        for name, value in fields.items():
            if value is not None and (read := _READERS.get(name)):
                setattr(item, name, read(value))
        if type(latency := fields.get("latency_ms")) is str:
            self.decimal_comma = self.decimal_comma or "," in latency
            if self.decimal_comma and _GROUPED_BY_POINT.fullmatch(latency.strip()):
                raise ValueError(f"'latency_ms' may mean thousands or decimals by '{latency}'")
        if "id" in fields and not item.id.strip():
            raise ValueError("'id' is blank")
        if not item.output and pass_or_fail(as_text(fields.get("output_missing"))) == "pass":
            item.output = None
        is_own_case = bool(item.id and not item.case)
        item.case = item.case or item.id or case_of(item.input, item.context)
        if "repeat" in fields and (repeat := _repeat(fields["repeat"])) is not None:
            item.repeat = repeat
        elif not is_own_case:
            run = item.case, item.model
            item.repeat = self._repeats[run] = self._repeats.get(run, 0) + 1
        item.id = item.id or item_id(item.case, item.model, item.repeat)
        return item


def from_cell(value: Any) -> Content | None:
    """Text that is exactly how a list or object is exported becomes that again."""
    if type(value) is not str:
        return None if value is None else as_content(value)
    if value[:1] in ("[", "{") and as_text(parsed := embedded_json(value)) == value:
        return as_content(parsed)
    return value or None


def _input(value: Any) -> Content | None:
    if type(value) is str and value[:1] not in "[{":  # the usual cell, and not an empty one
        return value
    if type(value) is str and value[:1] == "[" and is_message_list(chat := embedded_json(value)):
        return as_content(chat)
    return from_cell(value)


def _word(value: Any) -> str | None:
    return None if value is None else scalar_text(value).strip() or None


def _criteria(value: Any) -> list[str]:
    if not value:
        return []
    parsed = embedded_json(value)
    names = parsed if isinstance(parsed, list) else re.split(r"[,;|\n]", as_text(parsed))
    return [name for entry in names if (name := _word(entry))]


def _number(value: Any, field: str = "latency_ms") -> float | None:
    if type(value) is str and value.isdecimal() and len(value) < 16:  # the usual cell
        return float(value)
    if type(value) is int and 0 <= value < 10**15:
        return float(value)
    if is_nothing(text := as_text(value)):
        return None
    try:
        number = parse_number(text.strip().casefold().removesuffix("ms"))
        if number < 0:
            raise ValueError("cannot be negative")
    except ValueError as error:
        raise ValueError(f"'{field}' {error}, not '{one_line(as_text(value))}'") from None
    return number


def _repeat(value: Any) -> int | None:
    number = _number(value, "repeat")
    if number is not None and (not number.is_integer() or number > _MAX_REPEAT):
        raise ValueError(f"'repeat' needs a whole number, not '{number:g}'")
    return None if number is None else int(number)


_READERS: dict[str, Callable[[Any], Any]] = {
    "id": scalar_text,
    "case": _word,
    "input": _input,
    "output": as_content,
    "context": from_cell,
    "expected": from_cell,
    "model": _word,
    "group": _word,
    "criteria": _criteria,
    "latency_ms": _number,
}
