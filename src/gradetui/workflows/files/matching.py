"""Finding the item that a row of labels or verdicts speaks of."""

import unicodedata
from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from gradetui.chat import final_answer, question_in, without_envelope
from gradetui.errors import InputError
from gradetui.formats.json_text import embedded_json, embedded_value
from gradetui.formats.tables.table import Place
from gradetui.formats.tables.typed_values import is_error_cell
from gradetui.hashing import short_digest
from gradetui.items import SHOWN_FIELDS, as_text, scalar_text
from gradetui.store.items import all_items, item_by_key, item_keys
from gradetui.store.session import Session
from gradetui.text import collapse_spaces, one_line, plural
from gradetui.verdicts import same_model

_TEXT_FIELDS = ("output", "input", "context", "expected")
TELLING_FIELDS = (*_TEXT_FIELDS, "model")
OUTPUT_HASH = "output_hash"


class _Candidate(NamedTuple):
    content_hash: str
    key: int
    model: str | None


_Index = dict[tuple[str, ...], list[_Candidate]]


def output_hash(output: Any) -> str:
    """A short hash for an export. The letter in front keeps a spreadsheet from reading a number."""
    return f"h{short_digest(_single_spaced(as_text(embedded_json(output))))[:12]}"


def _single_spaced(text: str) -> str:
    """Each run of white space as one space, and none at the ends."""
    text = text.replace("\n", " ")
    return collapse_spaces(text) if text.isprintable() else " ".join(text.split())


def comparable(field: str, value: Any) -> str:
    """A field's text, equal whatever its spacing, its Unicode form and the API that wrapped it."""
    value = embedded_value(value)
    if field == "output" and (is_error_cell(value) or value == []):
        return ""
    if field == "output" and type(value) is not str:
        value = final_answer(value) or without_envelope(value)
    elif field == "input" and type(value) is not str:
        value = question_in(value)
    return unicodedata.normalize("NFC", _single_spaced(as_text(embedded_json(value))))


class Matcher:
    """Matches by id, or by text where a file has no ids. Text that has changed never matches."""

    def __init__(self, session: Session, file: str) -> None:
        self.session = session
        self.file = file
        self.keys = item_keys(session)
        self.unmatched = 0
        self.columns: Mapping[str, str] = {}  # by field, for messages
        self._first_miss: InputError | None = None
        self._by_text: dict[tuple[str, ...], _Index] = {}
        self._turns: Counter[tuple[str, ...]] = Counter()

    def key_of(self, id: Any) -> int | None:
        text = scalar_text(id)
        return self.keys.get(text) or self._trimmed_keys.get(text.strip())

    def key(self, fields: Mapping[str, Any], place: Place) -> int | None:
        if "id" not in fields and ("output" in fields or "input" in fields):
            return self._key_by_text(fields, place)
        key = self.key_of(fields.get("id"))
        if key is None:
            self.miss(place, f"the session has no item '{one_line(scalar_text(fields.get('id')))}'")
        elif not self._quotes_item(fields, key, place):
            return None
        return key

    def miss(self, place: Place, cause: str, remedy: str = "") -> None:
        self.unmatched += 1
        self._first_miss = self._first_miss or InputError(cause, remedy, place=place)

    def refuse_unmatched(self) -> None:
        if first := self._first_miss:
            raise InputError(
                f"{first.cause} ({plural(self.unmatched, 'row')} unmatched in all).",
                first.remedy or "Check that the file is for this session, or add --skip-unmatched.",
                file=self.file,
                place=first.place,
            )

    @cached_property
    def _trimmed_keys(self) -> dict[str, int]:
        uses = Counter(id.strip() for id in self.keys)
        return {id.strip(): key for id, key in self.keys.items() if uses[id.strip()] == 1}

    def _quotes_item(self, fields: Mapping[str, Any], key: int, place: Place) -> bool:
        """Whether all that the row quotes is this item's. If not, the row is counted as a miss."""
        quoted = [name for name in ("output", "input") if name in fields]
        given_hash = as_text(fields.get(OUTPUT_HASH)).strip().lower()
        if not (quoted or given_hash):
            return True
        item = item_by_key(self.session, key)
        if given_hash and "output" not in fields and given_hash != output_hash(item.output):
            self.miss(place, f"the session has another output for '{one_line(item.id)}'")
            return False
        for name in quoted:
            stored = getattr(item, name)
            if fields[name] == stored or (name == "input" and not (fields[name] and stored)):
                continue
            theirs, ours = comparable(name, fields[name]), comparable(name, stored)
            if theirs != ours:
                self.miss(place, *self._mismatch(name, item.id, theirs, ours, quoted))
                return False
        return True

    def _key_by_text(self, fields: Mapping[str, Any], place: Place) -> int | None:
        names = tuple(name for name in _TEXT_FIELDS if name in fields)
        if names not in self._by_text:
            self._by_text[names] = self._index(names)
        text = tuple(short_digest(comparable(name, fields[name])) for name in names)
        found = self._by_text[names].get(text)
        if not found:
            self.miss(place, f"no item of the session has this {' and '.join(names)}")
            return None
        # Tools spell a model's name differently, so it only settles a tie.
        model = as_text(fields.get("model"))
        found = (model and [one for one in found if same_model(one.model, model)]) or found
        if found[0].content_hash != found[-1].content_hash:
            remedy = "Add the items' ids to the file, or name their column with --map id=COLUMN."
            cause = f"{len(found)} items have this {' and '.join(names)}."
            raise InputError(cause, remedy, file=self.file, place=place)
        # Items that are alike in all their text are answered in turn.
        turn = (
            *text,
            model,
            *(as_text(fields.get(name)) for name in ("reviewer", "judge", "rubric")),
        )
        self._turns[turn] += 1
        return found[min(self._turns[turn], len(found)) - 1].key

    def _index(self, names: tuple[str, ...]) -> _Index:
        index: _Index = {}
        for key, item in all_items(self.session):
            text = tuple(short_digest(comparable(name, getattr(item, name))) for name in names)
            content_hash = item.shown(SHOWN_FIELDS).content_hash()
            index.setdefault(text, []).append(_Candidate(content_hash, key, item.model))
        for found in index.values():
            found.sort()
        return index

    def _mismatch(
        self, field: str, id: str, theirs: str, ours: str, quoted: list[str]
    ) -> tuple[str, str]:
        """The cause and the remedy for a row that quotes other text than its item has."""
        start = theirs.removesuffix("...").removesuffix("…").rstrip()
        if start and ours.startswith(start):
            options = " ".join(f"--map {name}=" for name in quoted)
            remedy = f"If the file is for these very outputs, add {options} to match by id alone."
            return f"its {field} for '{one_line(id)}' is cut short", remedy
        remedy = (
            "Check that the file is for this session, or add --skip-unmatched. If its column "
            f"'{one_line(self.columns.get(field, field))}' is not the item's {field}, "
            f"add --map {field}=."
        )
        return f"the session has another {field} for '{one_line(id)}'", remedy
