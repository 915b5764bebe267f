"""Finding the item and the rubric that a row of labels or verdicts speaks of."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, NamedTuple

from gradetui.errors import InputError, suggest
from gradetui.files.json_text import embedded_value
from gradetui.files.tables import column_names
from gradetui.files.tables.answer_rows import AnswerRow, grouped
from gradetui.files.tables.column_names import field_by_parts, name_key
from gradetui.files.tables.columns import Columns, names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS, ITEM_NAMES
from gradetui.files.tables.table import ROOT_SPAN, Place
from gradetui.model.chat.envelopes import without_envelope
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.replies import final_answer, question_in
from gradetui.model.chat.values import parsed
from gradetui.model.hashing import short_digest
from gradetui.model.items import SHOWN_FIELDS, Item, as_text, scalar_text
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line, plural
from gradetui.model.typed_values import is_error_cell
from gradetui.model.verdicts import same_model
from gradetui.store.items import all_items, item_by_key, item_keys
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session

_TEXT_FIELDS = ("output", "input", "context", "expected")
TELLING_FIELDS = (*_TEXT_FIELDS, "model")
OUTPUT_HASH = "output_hash"
_SKIP = "Check that the file is for this session, or add --skip-unmatched."
_WHOLE_NUMBER = re.compile(r"(\d+|\d{1,3}(?:[,\s]\d{3})+)(?:[.,]00?)?")


class _Candidate(NamedTuple):
    content_hash: str
    key: int
    model: str | None


_Index = dict[tuple[str, ...], list[_Candidate]]


def output_hash(output: Any) -> str:
    """A short hash for an export. The letter in front keeps a spreadsheet from reading a number."""
    return "h" + short_digest(_single_spaced(output))[:12]


def wording_hash(rubric: Rubric) -> str:
    return "w" + rubric.wording_key[:12]


def _single_spaced(content: Any) -> str:
    return " ".join(as_text(parsed(content)).split())


def chosen_rubrics(session: Session, id: str | None) -> list[SessionRubric]:
    return active_rubrics(session) if id is None else [pick_rubric(session, id)]


def by_rubric(
    session: Session, rows: Sequence[AnswerRow], chosen: str | None
) -> list[tuple[SessionRubric, list[AnswerRow]]]:
    """Rows go to the rubric that they name. `chosen` keeps only one rubric's rows."""
    named = grouped(rows, "rubric")
    in_use = chosen_rubrics(session, chosen)
    rubrics = {stored.rubric.id: stored for stored in in_use}
    if unnamed := named.pop("", None):
        if len(rubrics) > 1:
            remedy = "Add a `rubric` column, or --answers-for (--rubric for `import`) with one of:"
            cause = "it does not say which rubric it answers."
            raise InputError(cause, f"{remedy} {', '.join(rubrics)}.")
        named.setdefault(in_use[0].rubric.id, []).extend(unnamed)
    if chosen in named:
        named = {chosen: named[chosen]}
    for id, group in named.items():
        if id not in rubrics:
            cause = f"'{one_line(id)}' is not {'the chosen' if chosen else 'a known'} rubric."
            remedy = f"{suggest(id, rubrics)} --map rubric= ignores the column."
            raise InputError(cause, remedy, place=group[0].place)
        for wording, worded in grouped(group, "wording_hash").items():
            if wording not in ("", wording_hash(rubrics[id].rubric)):
                cause = f"this label answers another wording of '{id}'."
                remedy = "Have its reviewer answer today's, with `gradetui label --reconfirm`."
                raise InputError(cause, remedy, place=worded[0].place)
    return [(rubrics[id], group) for id, group in named.items()]


def same_text(first: Item, second: Item) -> bool:
    is_equal = all(as_text(getattr(first, f)) == as_text(getattr(second, f)) for f in SHOWN_FIELDS)
    return is_equal and (first.output is None) == (second.output is None)


def _loose_id(id: str) -> str:
    """The same for `1200` and for what pandas or a spreadsheet makes of it: `1200.0`, `1,200`."""
    number = _WHOLE_NUMBER.fullmatch(id := id.strip())
    return re.sub(r"\D", "", number[1]) if number else id


def comparable(field: str, value: Any) -> str:
    """A field's text, equal whatever its spacing, its Unicode form and the API that wrapped it."""
    value = embedded_value(value)
    if field == "output" and (is_error_cell(value) or value == []):
        return ""
    if field == "output" and type(value) is not str:
        value = final_answer(value) or without_envelope(value)
    elif field == "input" and type(value) is not str:
        value = question_in(value)
    return unicodedata.normalize("NFC", _single_spaced(value))


def _last_request(value: Any) -> str:
    """The user's last turn, or all of an input that is no chat."""
    requests = [turn.text for turn in read_chat(value) or () if turn.role == "user"]
    return comparable("input", requests[-1] if requests else value)


def _misquote(item: Item, fields: dict[str, Any], columns: dict[str, str]) -> InputError | None:
    """The fault, if a row quotes anything that is not this item's."""
    id, given_hash = one_line(item.id), as_text(fields.get(OUTPUT_HASH)).strip().lower()
    if given_hash and "output" not in fields and given_hash != output_hash(item.output):
        return InputError(f"the session has another output for '{id}'", _SKIP)
    quoted = [name for name in ("output", "input") if name in fields]
    for name in quoted:
        given, stored = fields[name], getattr(item, name)
        if given == stored or (cell := comparable(name, given)) == comparable(name, stored):
            continue
        # A file may hold less of a chat's history than the item does.
        if name == "input" and (
            not (given and stored) or _last_request(given) == _last_request(stored)
        ):
            continue
        start = cell.removesuffix("...").removesuffix("…").rstrip()
        if start and comparable(name, stored).startswith(start):
            options = " ".join(f"--map {field}=" for field in quoted)
            remedy = f"If the file is for these very outputs, add {options} to match by id alone."
            return InputError(f"its {name} for '{id}' is cut short", remedy)
        column = one_line(columns.get(name, name))
        remedy = f"{_SKIP} If its column '{column}' is not the item's {name}, add --map {name}=."
        return InputError(f"the session has another {name} for '{id}'", remedy)
    return None


class Matcher:
    """Matches by id, or by text where a file has no ids. Text that has changed never matches."""

    def __init__(self, session: Session) -> None:
        self.session, self.keys, self.unmatched = session, item_keys(session), 0
        self._first_miss: InputError | None = None
        self._index = cache(self._new_index)
        self._turns: Counter[tuple[str, ...]] = Counter()

    def key_of(self, id: Any) -> int | None:
        text = scalar_text(id)
        key = self.keys.get(text) or self._loose_keys.get(_loose_id(text))
        return key or self._root_spans.get(text)

    def key(self, fields: dict[str, Any], place: Place, columns: dict[str, str]) -> int | None:
        """None for a row that is counted as unmatched. `columns` are by field, for messages."""
        if "id" not in fields and ("output" in fields or "input" in fields):
            return self._key_by_text(fields, place)
        if (key := self.key_of(id := fields.get("id"))) is None:
            self._miss(place, f"the session has no item '{one_line(scalar_text(id))}'")
            return None
        quotes_item = not fields.keys().isdisjoint(("output", "input", OUTPUT_HASH))
        if quotes_item and (fault := _misquote(item_by_key(self.session, key), fields, columns)):
            self._miss(place, fault.cause, fault.remedy)
            return None
        return key

    def key_of_item(self, item: Item, place: Place) -> int | None:
        key = self.key({"id": item.id}, place, {})
        if key is None or same_text(item_by_key(self.session, key), item):
            return key
        self._miss(place, f"the session has other text for '{one_line(item.id)}'")
        return None

    def _miss(self, place: Place, cause: str, remedy: str = _SKIP) -> None:
        self.unmatched += 1
        self._first_miss = self._first_miss or InputError(cause, remedy, place=place)

    def refuse_unmatched(self) -> None:
        if first := self._first_miss:
            first.cause += f" ({plural(self.unmatched, 'row')} unmatched in all)."
            raise first

    @cached_property
    def _loose_keys(self) -> dict[str, int]:
        uses = Counter(map(_loose_id, self.keys))
        return {_loose_id(id): key for id, key in self.keys.items() if uses[_loose_id(id)] == 1}

    @cached_property
    def _root_spans(self) -> dict[str, int]:
        """Tools that judge a trace often name its root span."""
        spans = ((item.metadata.get(ROOT_SPAN), key) for key, item in all_items(self.session))
        return {as_text(span): key for span, key in spans if span}

    def _key_by_text(self, fields: Mapping[str, Any], place: Place) -> int | None:
        names = tuple(name for name in _TEXT_FIELDS if name in fields)
        text = tuple(short_digest(comparable(name, fields[name])) for name in names)
        if not (candidates := self._index(names).get(text)):
            self._miss(place, f"no item of the session has this {' and '.join(names)}")
            return None
        # Tools spell a model's name differently, so it only settles a tie.
        model = as_text(fields.get("model"))
        candidates = [c for c in candidates if model and same_model(c.model, model)] or candidates
        if candidates[0].content_hash != candidates[-1].content_hash:
            remedy = "Add the items' ids to the file, or name their column with --map id=COLUMN."
            cause = f"{len(candidates)} items have this {' and '.join(names)}."
            raise InputError(cause, remedy, place=place)
        # Items that are alike in all their text are answered in turn.
        who = [as_text(fields.get(name)) for name in ("model", "reviewer", "judge", "rubric")]
        turn = (*text, *who)
        self._turns[turn] += 1
        return candidates[min(self._turns[turn], len(candidates)) - 1].key

    def _new_index(self, names: tuple[str, ...]) -> _Index:
        index: _Index = {}
        for key, item in all_items(self.session):
            text = tuple(short_digest(comparable(name, getattr(item, name))) for name in names)
            content_hash = item.shown(SHOWN_FIELDS).content_hash()
            index.setdefault(text, []).append(_Candidate(content_hash, key, item.model))
        for alike in index.values():
            alike.sort()
        return index


_VAGUE_OUTPUT_NAMES = {"text", "content", "message", "candidate", "actual"}
_JUDGES_INPUT_NAMES = {"prompt", "messages", "conversation"}  # may be what the judge was sent
_JUDGES_REPLY = re.compile(r"\W*(verdict\W+)?(pass|fail)|\{.*\"(verdict|pass|score)\"", re.I | re.S)
_PHRASE = re.compile(r"(?![\[{])\S*[^\W\d]\S* ")  # a word, and then more
_FORM_LENGTH = 200
_TELLING_LENGTH = 15  # a shorter text may equal an output by chance
_RowsAndItems = list[tuple[dict[str, object], Item]]  # a row's cells, and its item


def take_quoted_columns(columns: Columns, matcher: Matcher, usual: Mapping[str, str]) -> None:
    """For a file with ids: take the columns that hold the output and the input, if it has any.

    A column is known by holding the session's own text in the first rows, or else by its name.
    """
    keys = [(row, matcher.key_of(columns.split(row)[0].get("id"))) for row in columns.sample.rows]
    rows = [(row.values, item_by_key(matcher.session, key)) for row, key in keys if key]
    # The session's hidden columns are not its text, and `question` may be the rubric's.
    questions = {stored.rubric.question.strip() for stored in active_rubrics(matcher.session)}
    firsts = {c: as_text(values[0]) for c, values in columns.sample.values.items() if values}
    ignored = {column for column, text in firsts.items() if text.strip() in questions}
    ignored |= {name for _, item in rows for name in item.metadata}
    settled = {*columns.fields, *columns.chosen}
    for field in (field for field in ("output", "input") if field not in settled):
        shares = {c: _share_quoted(c, field, rows) for c in columns.others if c not in ignored}
        named = [column for column in shares if _is_named(column, field, columns, usual)]
        by_text = [c for c in shares if shares[c] and not _is_other_field(c, field, rows)]
        if candidates := [column for column in named if shares[column]] or named or by_text:
            columns.take(field, max(candidates, key=lambda c: (name_key(c) == field, shares[c])))
    if "output" not in settled and columns.mapping.keys().isdisjoint(("output", OUTPUT_HASH)):
        for field in ("context", "expected"):
            ignored |= {c for c in columns.others if _share_quoted(c, field, rows) == 1}
        take_unnamed_output(columns, ignored, {comparable("output", i.output) for _, i in rows})


def take_unnamed_output(
    columns: Columns, ignored: Collection[str], outputs: Collection[str] = ()
) -> None:
    """A column that nothing explains may quote other outputs than the items', under any name."""
    sample = columns.sample
    for column in columns.others:
        is_field = name_key(column) in ITEM_NAMES or field_by_parts(column)
        is_aside = column_names.names_a_remark(column) or column_names.names_filing(column)
        if is_field or is_aside or column in ignored or sample.holds_marks(column):
            continue
        is_text = name_key(column) in _VAGUE_OUTPUT_NAMES or sample.holds_prose(column)
        if is_text or _are_like([comparable("output", v) for v in sample.values[column]], outputs):
            columns.take("output", column)
            return


def _are_like(texts: list[str], outputs: Collection[str]) -> bool:
    """Whether most could be outputs, where those are JSON or too short to be sentences."""
    forms = set(map(_form, outputs))
    is_varied = 2 * len(set(texts)) > len(texts)
    alike = sum(
        text in outputs or (is_varied and (_form(text) in forms or bool(_PHRASE.match(text))))
        for text in texts
    )
    return 2 * alike > len(texts)


def _form(text: str) -> str:
    """A JSON object's keys, or else the order of a text's words, numbers and signs."""
    if isinstance(value := parsed(text), dict):
        return str(sorted(value))
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text[:_FORM_LENGTH]))


def _share_quoted(column: str, field: str, rows: _RowsAndItems) -> float:
    """The share of the rows in which the column has the item's own text, unless by chance."""
    pairs = [(row.get(column), getattr(item, field)) for row, item in rows]
    texts = [(comparable(field, cell), comparable(field, own)) for cell, own in pairs]
    equal = [own for cell, own in texts if own and cell == own]
    is_telling = any(len(own) >= _TELLING_LENGTH for own in equal) or 2 * len(equal) >= len(rows)
    return len(equal) / len(rows) if equal and is_telling else 0


def _is_other_field(column: str, field: str, rows: _RowsAndItems) -> bool:
    """A right answer equals the expected one, which does not make that column the output."""
    if name_key(column) in ITEM_NAMES or field_by_parts(column) not in (None, field):
        return True
    return all(
        comparable("expected", row.get(column)) == comparable("expected", item.expected)
        for row, item in rows
    )


def _is_named(column: str, field: str, columns: Columns, usual: Mapping[str, str]) -> bool:
    key, sample = name_key(column), columns.sample
    if meaning := next((f for f, name in usual.items() if name_key(name) == key), None):
        return meaning == field
    if key == field:
        return True
    if sample.holds_marks(column) and key not in ITEM_NAMES:
        return False
    usual_names = names_of(ITEM_FIELDS, field)
    if field == "input":
        return key in usual_names - _JUDGES_INPUT_NAMES
    texts = map(as_text, sample.values[column])
    if key in ("response", "completion") and all(map(_JUDGES_REPLY.match, texts)):
        return False
    return key in usual_names | _VAGUE_OUTPUT_NAMES or field_by_parts(column) == field
