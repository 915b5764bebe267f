"""From a row's fields to an item."""

import re
from collections.abc import Callable
from typing import Any

from gradetui.errors import InputError
from gradetui.files.json_text import embedded_value
from gradetui.files.tables.columns import Aliases, Columns, names_of
from gradetui.files.tables.table import Place
from gradetui.model import items
from gradetui.model.chat.envelopes import envelope_of, model_in, without_envelope, without_secrets
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.replies import has_answer, is_answer, split_chat, split_steps
from gradetui.model.chat.turns import Turn, as_messages
from gradetui.model.chat.values import parsed
from gradetui.model.items import SHOWN_FIELDS, Content, Item, as_content, as_text, scalar_text
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line
from gradetui.model.tool_calls import CALL_FIELDS
from gradetui.model.typed_values import is_error_cell, is_nothing, parse_number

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
ITEM_NAMES = names_of(ITEM_FIELDS)
EXPORT_MARKS = {"id", "case", "repeat"}  # items that gradetui wrote have all three
_MAYBE_THOUSANDS = re.compile(r"\s*[1-9]\d{0,2}([,.])\d{3}\s*(ms)?\s*")
_DECIMALS = re.compile(r"([,.])(\d\d?|\d{4,})\b")
_MAX_REPEAT = 10**9


class ItemMaker:
    """Makes a file's rows into items. `repeats` counts outputs by case and model in all files."""

    def __init__(
        self, columns: Columns, repeats: dict[tuple[str, str | None], int], *, need_output: bool
    ) -> None:
        self.columns, self.repeats, self.need_output = columns, repeats, need_output
        self.has_chat_output = False
        self._decimal_mark = _decimal_mark(columns)

    def make(self, fields: dict[str, Any], rest: dict[str, Any], place: Place) -> Item:
        """With a chat split into its input and its output, and nothing secret left in sight."""
        table = self.columns.table
        as_written = fields.keys() >= EXPORT_MARKS  # they must keep the hashes that labels name
        if table.header:
            rest = rest and {name: _from_cell(cell) for name, cell in rest.items() if cell}
            if not as_written:
                _decode_cells(fields)
        if not self.need_output:
            return self._item(fields, rest, place)
        is_split = "output" not in self.columns.mapping and _split_input(fields, rest)
        self.has_chat_output |= is_split
        item = self._item(fields, rest, place)
        is_plain = _is_prose(item.output) and (item.input is None or _is_prose(item.input))
        if not (is_plain or table.unwrapped or is_split):
            was_empty = item.output == {}
            if not as_written:
                _unwrap(item)
            held_only_secrets = item.output == {} and not was_empty
            # Text that another tool graded is an answer even if it spells a chat.
            is_graded = table.has_grades and type(item.output) is str and item.output != "[]"
            has_output = is_graded or is_answer(item.output)
            if held_only_secrets or is_error_cell(item.output) or not has_output:
                item.output = None
        if (item.context or item.expected or not is_plain) and (table.has_grades or not as_written):
            self._hide_secrets(item, fields)
        return item

    def _item(self, fields: dict[str, Any], metadata: dict[str, Any], place: Place) -> Item:
        item = Item(id="", case="", metadata=metadata)
        for name, value in fields.items():
            if value is not None and (read := _READERS.get(name)):
                setattr(item, name, read(value))
        if "id" in fields and not item.id.strip():
            raise _bad_cell("id", "is blank", place)
        if not item.output and pass_or_fail(as_text(fields.get("output_missing"))) == "pass":
            item.output = None
        if "latency_ms" in fields:
            item.latency_ms = self._number("latency_ms", fields["latency_ms"], place)
        is_own_case = bool(item.id and not item.case)
        item.case = item.case or item.id or items.case_of(item.input, item.context)
        repeat = self._number("repeat", fields["repeat"], place) if "repeat" in fields else None
        if repeat is not None:
            if not repeat.is_integer() or repeat > _MAX_REPEAT:
                raise _bad_cell("repeat", f"needs a whole number, not '{repeat:g}'", place)
            item.repeat = int(repeat)
        elif not is_own_case:
            run = item.case, item.model
            item.repeat = self.repeats[run] = self.repeats.get(run, 0) + 1
        item.id = item.id or items.item_id(item.case, item.model, item.repeat)
        return item

    def _number(self, field: str, value: Any, place: Place) -> float | None:
        text = as_text(value)
        if text.isdecimal() and len(text) < 16:  # the usual cell
            return float(text)
        if is_nothing(text):
            return None
        if type(value) is str and (match := _MAYBE_THOUSANDS.fullmatch(text)):
            if not self._decimal_mark:
                raise _bad_cell(field, f"may mean thousands or decimals by '{text}'", place)
            text = text.replace(match[1], "." if match[1] == self._decimal_mark else "")
        try:
            if (number := parse_number(text.strip().casefold().removesuffix("ms"))) < 0:
                raise ValueError("cannot be negative")
        except ValueError as error:
            raise _bad_cell(field, f"{error}, not '{one_line(text)}'", place) from None
        return number

    def _hide_secrets(self, item: Item, fields: dict[str, Any]) -> None:
        """The model's name, and any answers that --map takes from inside a shown field."""
        for name in SHOWN_FIELDS:
            value = parsed(getattr(item, name))
            if type(value) in (list, dict) and not _is_message_list(value):
                marks = {
                    path.rpartition(".")[2]: fields.get(field)
                    for field, path in self.columns.mapping.items()
                    if field not in ITEM_FIELDS and "." in path
                }
                if (guarded := without_secrets(value, item.model, marks)) != value:
                    setattr(item, name, guarded or None)


def _bad_cell(field: str, problem: str, place: Place) -> InputError:
    remedy = f"Correct that row, or add --map {field}= if the column means something else."
    return InputError(f"'{field}' {problem}.", remedy, place=place)


def _decimal_mark(columns: Columns) -> str:
    """From a file's first latencies. Where cells are parted by semicolons, it may be either."""
    latencies = map(as_text, columns.sample.values.get(columns.mapping.get("latency_ms", ""), []))
    clear = [text for text in latencies if not _MAYBE_THOUSANDS.fullmatch(text)]
    marks = {match[1] for text in clear if (match := _DECIMALS.search(text))}
    return marks.pop() if len(marks) == 1 else "" if marks or columns.table.semicolons else "."


def _is_prose(content: object) -> bool:
    """A quick test for the usual cell, which is neither JSON nor an error such as `Err:502`."""
    return type(content) is str and content[:1].isalnum() and content[:4] != "Err:"


def _split_input(fields: dict[str, Any], metadata: dict[str, Any]) -> bool:
    """For a row with a chat and no output: make what the assistant did last the output."""
    given = parsed(fields.get("input"))
    turns = read_chat(given) or []
    asked, answered = split_chat(turns)
    if not answered:
        return False
    fields.update(input=as_messages(asked), output=as_output(answered))
    _note_no_calls(fields["output"], metadata)
    if later := turns[len(asked) + len(answered) :]:
        metadata["later_turns"] = as_messages(later)
    if not fields.get("model") and (model := model_in(given)):
        fields["model"] = model
    if envelope := envelope_of(given):
        metadata.setdefault("envelope", envelope)
    return True


def _is_message_list(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and "role" in turn for turn in turns)


def _unwrap(item: Item) -> None:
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


def _decode_cells(fields: dict[str, Any]) -> None:
    """Turn the passages, chats and lists of a sheet's row from text into what they spell.

    Other JSON stays text, as that is what the model was given or wrote.
    """
    for name in ("input", "output", "context", "expected", "criteria"):
        cell = fields.get(name)
        if not (type(cell) is str and cell.lstrip()[:1] == "["):
            continue
        if type(entries := embedded_value(cell.strip())) is list:
            is_compared = name == "expected" and str(fields.get("output"))[:1] == "["
            is_prose = name in ("input", "output") and not _is_message_list(entries)
            if not (is_compared or is_prose):
                fields[name] = entries


def _from_cell(value: Any) -> Content | None:
    """Text that is exactly how a list or object is exported becomes that again."""
    if type(value) is not str:
        return as_content(value)
    if value[:1] in ("[", "{") and as_text(decoded := parsed(value)) == value:
        return as_content(decoded)
    return value or None


def _input(value: Any) -> Content | None:
    if type(value) is str and value[:1] == "[" and _is_message_list(turns := parsed(value)):
        return as_content(turns)
    return _from_cell(value)


def _word(value: Any) -> str | None:
    return scalar_text(value).strip() or None


def _criteria(value: Any) -> list[str]:
    if not value:
        return []
    listed = parsed(value)
    names = listed if isinstance(listed, list) else re.split(r"[,;|\n]", as_text(listed))
    return [name for entry in names if (name := _word(entry))]


_READERS: dict[str, Callable[[Any], Any]] = {
    "id": scalar_text,
    "case": _word,
    "input": _input,
    "output": as_content,
    "context": _from_cell,
    "expected": _from_cell,
    "model": _word,
    "group": _word,
    "criteria": _criteria,
}
