"""From a row's fields to an item."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from gradetui.files.json_text import embedded_value
from gradetui.files.tables.columns import Aliases
from gradetui.model.chat import (
    CALL_FIELDS,
    Turn,
    as_messages,
    has_answer,
    read_chat,
    split_chat,
    split_steps,
    without_envelope,
)
from gradetui.model.chat.envelopes import envelope_of, model_in
from gradetui.model.chat.values import parsed
from gradetui.model.items import Content, Item, as_content, as_text, case_of, item_id, scalar_text
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line
from gradetui.model.typed_values import is_nothing, parse_number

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
_MAYBE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}([,.])\d{3}\s*(ms)?\s*")
_DECIMALS = re.compile(r"([,.])(\d\d?|\d{4,})\b")
_MAX_REPEAT = 10**9


def split_input(fields: dict[str, Any], metadata: dict[str, Any]) -> bool:
    """For a row with a chat and no output: make what the assistant did last the output."""
    chat = parsed(fields.get("input"))
    turns = read_chat(chat) or []
    asked, answered = split_chat(turns)
    if not answered:
        return False
    fields.update(input=as_messages(asked), output=as_output(answered))
    _note_no_calls(fields["output"], metadata)
    if later := turns[len(asked) + len(answered) :]:
        metadata["later_turns"] = as_messages(later)
    if not fields.get("model") and (model := model_in(chat)):
        fields["model"] = model
    if envelope := envelope_of(chat):
        metadata.setdefault("envelope", envelope)
    return True


def is_message_list(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and "role" in turn for turn in turns)


def unwrap(item: Item) -> None:
    """Leave the request in the input and the assistant's work in the output, without envelopes."""
    given, returned = parsed(item.input), parsed(item.output)
    if type(given) not in (list, dict) and type(returned) not in (list, dict):
        return
    asked, answered = read_chat(given), read_chat(returned)
    if asked is not None:
        item.input = as_messages(asked)
    if answered is not None:
        asked, answered = _without_repeated_input(item, asked, answered)
    earlier, steps = split_steps(asked or [])
    if steps and item.output is not None and (answered is not None or type(item.output) is str):
        item.input = as_messages(earlier)
        said = [Turn("assistant", str(item.output))] if answered is None else answered
        answered = steps + said if any(not turn.is_empty for turn in said) else []
    if answered is None:
        item.output = without_envelope(item.output)
    else:
        item.output = as_output(answered)
        _note_no_calls(item.output, item.metadata)
    if asked is None:
        item.input = without_envelope(item.input)
    for raw, bare in ((returned, item.output), (given, item.input)):
        if raw != parsed(bare):
            item.model = item.model or model_in(raw)
            if envelope := envelope_of(raw):
                item.metadata.setdefault("envelope", envelope)


def _without_repeated_input(
    item: Item, asked: list[Turn] | None, answered: list[Turn]
) -> tuple[list[Turn] | None, list[Turn]]:
    """Many APIs return the whole chat. A dialogue that does not repeat the input stays whole."""
    before, after = split_chat(answered)
    questions = [turn.text for turn in before if turn.role == "user"]
    if asked is None:
        repeats = questions == [item.input] or (not item.input and len(questions) == 1)
    else:
        last = [turn.text for turn in asked if turn.role == "user"][-1:]
        repeats = bool(questions) and questions[-1:] == last
    if not repeats:
        return asked, answered
    if not item.input or (asked and len(before) >= len(split_steps(asked).asked)):
        item.input = as_messages(before)
    elif asked:
        item.input = as_messages(split_steps(asked).asked)
    return [], after


def _note_no_calls(output: Content | None, metadata: dict[str, Any]) -> None:
    """A chat shows that no tool was called, and the text of its one reply would not."""
    if type(output) is str and metadata.keys().isdisjoint(CALL_FIELDS):
        metadata["tool_calls"] = []


def as_output(turns: list[Turn]) -> Content | None:
    """A lone reply is stored as its text, and turns in which the assistant does nothing as None."""
    if not has_answer(turns):
        return None
    if len(turns) == 1 and turns[0] == Turn("assistant", turns[0].text):
        return turns[0].text
    return as_messages(turns)


def decode_cells(fields: dict[str, Any]) -> None:
    """Turn the passages, chats and lists of a sheet's row from text into what they spell.

    Other JSON stays text, as that is what the model was given or wrote.
    """
    for name in ("input", "output", "context", "expected", "criteria"):
        cell = fields.get(name)
        if not (type(cell) is str and cell.lstrip()[:1] == "["):
            continue
        if type(entries := embedded_value(cell.strip())) is list:
            is_compared = name == "expected" and str(fields.get("output"))[:1] == "["
            is_prose = name in ("input", "output") and not is_message_list(entries)
            if not (is_compared or is_prose):
                fields[name] = entries


class ItemMaker:
    """Numbers the repeats of each case and model. Raises ValueError with the cause."""

    def __init__(self) -> None:
        self._decimal_mark = "."
        self._repeats: dict[tuple[str, str | None], int] = {}

    def make(self, fields: Mapping[str, Any], metadata: dict[str, Any]) -> Item:
        item = Item(id="", case="", metadata=metadata)
        if type(latency := fields.get("latency_ms")) is str and not latency.isdecimal():
            fields = {**fields, "latency_ms": self._without_thousands(latency)}
        for name, value in fields.items():
            if value is not None and (read := _READERS.get(name)):
                setattr(item, name, read(value))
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

    def learn_decimal_mark(self, latencies: Iterable[Any], *, semicolons: bool) -> None:
        """From a file's first latencies. Where cells are parted by semicolons, it may be either."""
        clear = [text for text in map(as_text, latencies) if not _MAYBE_THOUSANDS.fullmatch(text)]
        marks = {match[1] for text in clear if (match := _DECIMALS.search(text))}
        self._decimal_mark = marks.pop() if len(marks) == 1 else "" if marks or semicolons else "."

    def _without_thousands(self, latency: str) -> str:
        if not (match := _MAYBE_THOUSANDS.fullmatch(latency)):
            return latency
        if not self._decimal_mark:
            raise ValueError(f"'latency_ms' may mean thousands or decimals by '{latency}'")
        return latency.replace(match[1], "." if match[1] == self._decimal_mark else "")


def from_cell(value: Any) -> Content | None:
    """Text that is exactly how a list or object is exported becomes that again."""
    if type(value) is not str:
        return None if value is None else as_content(value)
    if value[:1] in ("[", "{") and as_text(decoded := parsed(value)) == value:
        return as_content(decoded)
    return value or None


def _input(value: Any) -> Content | None:
    if type(value) is str and value[:1] == "[" and is_message_list(chat := parsed(value)):
        return as_content(chat)
    return from_cell(value)


def _word(value: Any) -> str | None:
    return None if value is None else scalar_text(value).strip() or None


def _criteria(value: Any) -> list[str]:
    if not value:
        return []
    listed = parsed(value)
    names = listed if isinstance(listed, list) else re.split(r"[,;|\n]", as_text(listed))
    return [name for entry in names if (name := _word(entry))]


def _number(value: Any, field: str = "latency_ms") -> float | None:
    if type(value) is str and value.isdecimal() and len(value) < 16:  # the usual cell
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
