"""Which columns of a file of labels or verdicts quote the items, and so must match them."""

import re
from collections.abc import Collection, Mapping, Sequence

from gradetui.formats.json_text import embedded_json
from gradetui.formats.tables.column_names import field_by_parts, name_parts, names_a_remark
from gradetui.formats.tables.columns import Columns, name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.items import Item, as_text
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import active_rubrics
from gradetui.workflows.files.matching import OUTPUT_HASH, Matcher, comparable

_VAGUE_OUTPUT_NAMES = {"text", "content", "message", "candidate", "actual"}
_JUDGES_INPUT_NAMES = {"prompt", "messages", "conversation"}  # may be what the judge was sent
_JUDGES_REPLY = re.compile(r"\W*(verdict\W+)?(pass|fail)|\{.*\"(verdict|pass|score)\"", re.I | re.S)
_FILING_WORDS = {"id", "name", "title", "topic", "category", "tag", "time", "date", "at", "by"}
_PHRASE = re.compile(r"(?![\[{])\S*[^\W\d]\S* ")  # a word, and then more
_FORM_LENGTH = 200
_TELLING_LENGTH = 15  # a shorter text may equal an output by chance


def quoted_columns(columns: Columns, matcher: Matcher, usual: Mapping[str, str]) -> dict[str, str]:
    """For a file with ids: the columns that hold the output and the input, if there are any.

    A column is known by holding the session's own text in the first rows, or else by its name.
    """
    sample = columns.sample
    rows = []
    for row in sample.rows:
        fields, rest = columns.split(row)
        if (key := matcher.key_of(fields.get("id"))) is not None:
            rows.append((rest, item_by_key(matcher.session, key)))
    # The session's hidden columns are not its text, and `question` may be the rubric's.
    questions = {stored.rubric.question.strip() for stored in active_rubrics(matcher.session)}
    ignored = {name for _, item in rows for name in item.metadata} | {
        column
        for column, values in sample.values.items()
        if values and as_text(values[0]).strip() in questions
    }
    found: dict[str, str] = {}
    for field in ("output", "input"):
        if field in columns.fields or field in columns.chosen:
            continue
        free = [column for column in columns.others if column not in {*ignored, *found.values()}]
        scores = {column: _share_quoted(column, field, rows) for column in free}
        named = [column for column in free if _is_named(column, field, columns, usual)]
        by_text = [c for c in free if scores[c] and not _is_other_field(c, field, rows)]
        if candidates := [column for column in named if scores[column]] or named or by_text:
            found[field] = max(candidates, key=lambda c: (name_key(c) == field, scores[c]))
    is_settled = "output" in {*found, *columns.fields, *columns.chosen}
    if not (is_settled or OUTPUT_HASH in columns.mapping):
        ignored |= {*found.values(), *(c for c in columns.others if _quotes_other_field(c, rows))}
        found |= unnamed_output(columns, ignored, [item for _, item in rows])
    return found


def unnamed_output(
    columns: Columns, ignored: Collection[str], items: Sequence[Item] = ()
) -> dict[str, str]:
    """A column that nothing explains may quote other outputs than the items', under any name."""
    sample = columns.sample
    outputs = {comparable("output", item.output) for item in items}
    for column in sample.columns:
        key = name_key(column)
        has_meaning = (
            key in names_of(ITEM_FIELDS)
            or field_by_parts(column)
            or names_a_remark(column)
            or _FILING_WORDS.intersection(name_parts(column)[-1:])
        )
        if has_meaning or column in {*ignored, *columns.mapping.values()}:
            continue
        if not sample.holds_marks(column) and (
            key in _VAGUE_OUTPUT_NAMES
            or sample.holds_prose(column)
            or _are_like([comparable("output", cell) for cell in sample.values[column]], outputs)
        ):
            return {"output": column}
    return {}


def _are_like(texts: list[str], outputs: set[str]) -> bool:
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
    if isinstance(value := embedded_json(text), dict):
        return str(sorted(value))
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", text[:_FORM_LENGTH]))


def _quotes_other_field(column: str, rows: list[tuple[dict[str, object], Item]]) -> bool:
    return any(_share_quoted(column, field, rows) == 1 for field in ("context", "expected"))


def _share_quoted(column: str, field: str, rows: list[tuple[dict[str, object], Item]]) -> float:
    """The share of the rows in which the column has the item's own text, unless by chance."""
    pairs = [(row.get(column), getattr(item, field)) for row, item in rows]
    texts = [(comparable(field, cell), comparable(field, own)) for cell, own in pairs]
    equal = [own for cell, own in texts if own and cell == own]
    is_telling = any(len(own) >= _TELLING_LENGTH for own in equal) or 2 * len(equal) >= len(rows)
    return len(equal) / len(rows) if equal and is_telling else 0


def _is_other_field(column: str, field: str, rows: list[tuple[dict[str, object], Item]]) -> bool:
    """A right answer equals the expected one, which does not make that column the output."""
    if name_key(column) in names_of(ITEM_FIELDS) or field_by_parts(column) not in (None, field):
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
    if column not in sample.values or (
        sample.holds_marks(column) and key not in names_of(ITEM_FIELDS)
    ):
        return False
    if field == "input":
        return key in names_of(ITEM_FIELDS, field) - _JUDGES_INPUT_NAMES
    if key in ("response", "completion") and all(
        _JUDGES_REPLY.match(as_text(value)) for value in sample.values[column]
    ):
        return False
    return (
        key in names_of(ITEM_FIELDS, field) | _VAGUE_OUTPUT_NAMES or field_by_parts(column) == field
    )
