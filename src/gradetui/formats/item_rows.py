"""From a row's fields to an item."""

import re
from collections.abc import Mapping
from typing import Any

from gradetui.formats.columns import Aliases
from gradetui.formats.json_text import embedded_json
from gradetui.formats.typed_values import parse_number
from gradetui.items import Content, Item, as_text, case_of, item_id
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
_NOTHING = ("", "-", "na", "n/a", "nan", "none", "null")
_MAX_REPEAT = 10**9


class ItemMaker:
    """Numbers the repeats of each case and model. Raises ValueError with the cause."""

    def __init__(self) -> None:
        self._repeats: dict[tuple[str, str | None], int] = {}

    def make(self, fields: Mapping[str, Any], metadata: dict[str, Any]) -> Item:
        get = fields.get
        input, context = _input(get("input")), _optional(get("context"))
        id = id_text(get("id"))
        if "id" in fields and not id.strip():
            raise ValueError("'id' is blank")
        named_case = _word(get("case"))
        case, model = named_case or id or case_of(input, context), _word(get("model"))
        if (given := _number(get("repeat"), "repeat")) is not None:
            if not given.is_integer() or given > _MAX_REPEAT:
                raise ValueError(f"'repeat' needs a whole number, not '{given:g}'")
            repeat = int(given)
        elif id and not named_case:
            repeat = 1
        else:
            repeat = self._repeats[case, model] = self._repeats.get((case, model), 0) + 1
        output = get("output")
        if not output and pass_or_fail(as_text(get("output_missing"))) == "pass":
            output = None
        return Item(
            id=id or item_id(case, model, repeat),
            case=case,
            repeat=repeat,
            input=input,
            context=context,
            expected=_optional(get("expected")),
            output=output if type(output) is str else _content(output),
            model=model,
            group=_word(get("group")),
            criteria=_criteria(get("criteria")),
            latency_ms=_number(get("latency_ms"), "latency_ms"),
            metadata=metadata,
        )


def id_text(value: Any) -> str:
    """A table library turns the id 7 into 7.0 when another row has none."""
    if type(value) is str:
        return value
    return str(int(value)) if type(value) is float and value.is_integer() else as_text(value)


def is_chat(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and "role" in turn for turn in turns)


def split_last_reply(fields: dict[str, Any]) -> bool:
    """Make the assistant's closing turn the output, for a chat that comes without one."""
    chat = _input(fields.get("input"))
    if not (isinstance(chat, list) and is_chat(chat) and chat[-1]["role"] == "assistant"):
        return False
    fields.update(input=chat[:-1], output=chat[-1].get("content"))
    return True


def _content(value: Any) -> Content | None:
    return value if value is None or isinstance(value, str | list | dict) else as_text(value)


def _optional(value: Any) -> Content | None:
    """Text that is exactly how a list or object is exported becomes that again."""
    if type(value) is not str:
        return None if value is None else _content(value)
    if value[:1] in ("[", "{") and as_text(parsed := embedded_json(value)) == value:
        return _content(parsed)
    return value or None


def _input(value: Any) -> Content | None:
    if type(value) is str and value[:1] == "[" and is_chat(chat := embedded_json(value)):
        return _content(chat)
    return _optional(value)


def _word(value: Any) -> str | None:
    return None if value is None else id_text(value).strip() or None


def _criteria(value: Any) -> list[str]:
    if not value:
        return []
    parsed = embedded_json(value)
    names = parsed if isinstance(parsed, list) else re.split(r"[,;|\n]", as_text(parsed))
    return [name for entry in names if (name := _word(entry))]


def _number(value: Any, field: str) -> float | None:
    if value is None or (text := as_text(value).strip().casefold()) in _NOTHING:
        return None
    try:
        number = parse_number(text.removesuffix("ms"))
        if number < 0:
            raise ValueError("cannot be negative")
    except ValueError as error:
        raise ValueError(f"'{field}' {error}, not '{one_line(as_text(value))}'") from None
    return number
