"""Finding the item that a row of labels or verdicts speaks of."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

from gradetui.errors import InputError
from gradetui.formats.json_text import embedded_json
from gradetui.formats.tables.item_rows import id_text
from gradetui.formats.tables.table import Place
from gradetui.hashing import short_digest
from gradetui.items import SHOWN_FIELDS, as_text
from gradetui.store.items import all_items, item_keys, output_by_key
from gradetui.store.session import Session
from gradetui.text import one_line, plural
from gradetui.verdicts import same_model

_TEXT_FIELDS = ("output", "input", "context", "expected")
TELLING_FIELDS = (*_TEXT_FIELDS, "model")
OUTPUT_HASH = "output_hash"


class _Candidate(NamedTuple):
    content_hash: str
    key: int
    model: str | None


_Index = dict[tuple[str, ...], list[_Candidate]]


def _gist(value: Any) -> str:
    """Alike for text that a spreadsheet has given other line ends or spacing."""
    return short_digest(" ".join(as_text(embedded_json(value)).split()))


def output_hash(output: Any) -> str:
    """A short hash for an export. The letter in front keeps a spreadsheet from reading a number."""
    return f"h{_gist(output)[:12]}"


class Matcher:
    """Matches by id, or by text where a file has no ids. Text that has changed never matches."""

    def __init__(self, session: Session, file: str) -> None:
        self.session = session
        self.file = file
        self.keys = item_keys(session)
        self.unmatched = 0
        self._first_miss: tuple[Place, str] | None = None
        self._by_text: dict[tuple[str, ...], _Index] = {}
        self._turns: Counter[tuple[str, ...]] = Counter()

    def key(self, fields: Mapping[str, Any], place: Place) -> int | None:
        if "id" not in fields and "output" in fields:
            return self._key_by_text(fields, place)
        id = id_text(fields.get("id"))
        key = self.keys.get(id) or self._trimmed_keys.get(id.strip())
        if key is None:
            self.miss(place, f"the session has no item '{one_line(id)}'")
        elif self._is_for_another_output(fields, key):
            self.miss(place, f"the session has another output for '{one_line(id)}'")
            return None
        return key

    def miss(self, place: Place, cause: str) -> None:
        self.unmatched += 1
        self._first_miss = self._first_miss or (place, cause)

    def refuse_unmatched(self) -> None:
        if self._first_miss:
            place, cause = self._first_miss
            raise InputError(
                f"{cause} ({plural(self.unmatched, 'row')} unmatched in all).",
                "Check that the file is for this session, or add --skip-unmatched.",
                file=self.file,
                place=place,
            )

    @cached_property
    def _trimmed_keys(self) -> dict[str, int]:
        uses = Counter(id.strip() for id in self.keys)
        return {id.strip(): key for id, key in self.keys.items() if uses[id.strip()] == 1}

    def _is_for_another_output(self, fields: Mapping[str, Any], key: int) -> bool:
        if "output" in fields:
            return _gist(fields["output"]) != _gist(output_by_key(self.session, key))
        given = as_text(fields.get(OUTPUT_HASH)).strip().lower()
        return bool(given) and given != output_hash(output_by_key(self.session, key))

    def _key_by_text(self, fields: Mapping[str, Any], place: Place) -> int | None:
        names = tuple(name for name in _TEXT_FIELDS if name in fields)
        if names not in self._by_text:
            self._by_text[names] = self._index(names)
        text = tuple(_gist(fields[name]) for name in names)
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
            text = tuple(_gist(getattr(item, name)) for name in names)
            content_hash = item.shown(SHOWN_FIELDS).content_hash()
            index.setdefault(text, []).append(_Candidate(content_hash, key, item.model))
        for found in index.values():
            found.sort()
        return index
