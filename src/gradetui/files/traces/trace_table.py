"""A table with one row for each trace, whichever tool recorded the spans."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.spool import Spool
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.table import ROOT_SPAN, Format, KeyPaths, Place, ReadHints, Row, Table
from gradetui.files.traces.span import TRACE_AS_SPAN, Span, scored_rows
from gradetui.files.traces.trace_item import trace_fields
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.replies import final_answer
from gradetui.model.chat.turns import Turn, as_messages
from gradetui.model.chat.values import spaced_json, without
from gradetui.model.limits import check_row

SpanReader = Callable[[dict[str, Any]], Iterable[Span]]
_SPAN_ID_COLUMNS = {"id", "spanid", "contextspanid"}
# The trace says what these are, so a column of such a name must not be taken for one.
_TRACES_OWN = names_of(ITEM_FIELDS, "id", "input", "output", "model", "latency_ms")
_HISTORY_TURNS = 40


class _SpanRow(Struct, array_like=True, gc=False):
    place: Place
    spans: list[Span]
    values: Any  # the file's own row, if --map may need it


class _SpooledTrace(Struct, gc=False):
    start: float
    chat: str = ""
    indexes: list[int] = []  # of its rows in the spool


_Trace = tuple[str, list[_SpanRow]]  # the id of its chat, and its rows


def trace_format(
    name: str, matches: Callable[[dict[str, Any]], bool], spans_of: SpanReader, paths: KeyPaths
) -> Format:
    read = partial(trace_table, format=name, spans_of=spans_of)
    return Format(lambda row, _: matches(row), read, paths)


def trace_table(table: Table, hints: ReadHints, format: str, spans_of: SpanReader) -> Table:
    """`spans_of` gives the spans in one of the file's rows."""
    rows = _rows(table, hints, spans_of)
    unwrapped = all(hints.mapping.get(field, field) == field for field in ("input", "output"))
    return Table(table.file, format, rows, guess_names=False, unwrapped=unwrapped)


def _rows(table: Table, hints: ReadHints, spans_of: SpanReader) -> Iterator[Row]:
    has_traces = has_text = False
    last_chat, history = "", deque[Turn](maxlen=_HISTORY_TURNS)
    remapped = [field for field in ("input", "output") if hints.map.get(field, field) != field]
    for chat, rows in _traces(table, hints, spans_of):
        place, spans = rows[0].place, _merged([span for row in rows for span in row.spans])
        ids = {span.id for span in spans}
        root = next((span for span in spans if not span.parent or span.parent not in ids), spans[0])
        fields = trace_fields(spans, root)
        if chat != last_chat:
            last_chat = chat
            history.clear()
        if chat and fields["input"] and "input" not in hints.map:
            _continue_chat(fields, history)
        if len(spans) > 1 or chat:
            check_row(fields, table.file, place)
        has_traces, has_text = True, has_text or bool(fields["input"] or fields["output"])
        values = {k: v for k, v in root.columns.items() if name_key(k) not in _TRACES_OWN}
        values |= without(fields, *remapped)
        children = (span for span in spans if span.parent == root.id)
        top = next(children, None) if root.id.startswith(TRACE_AS_SPAN) else root
        if top and top.id != root.trace:
            values[ROOT_SPAN] = top.id
        original = next(row.values for row in rows if root in row.spans)
        scores = [score for span in spans for score in span.scores]
        yield from scored_rows(Row(place, values, original=original), scores, hints)
    if has_traces and not has_text and not hints.map:
        remedy = "Turn on the recording of message content in your tracing, and export them again."
        raise InputError("none of its traces holds an input or an output.", remedy)


def _continue_chat(fields: dict[str, Any], history: deque[Turn]) -> None:
    """Put the chat's earlier turns before a request that lacks them, and add this exchange."""
    asked = read_chat(fields["input"]) or [Turn("user", spaced_json(fields["input"]))]
    spoken = [turn for turn in asked if turn.role != "system"]
    if any(turn.role == "assistant" for turn in asked):
        history.clear()  # it carries its own
    elif history:
        system = [turn for turn in asked if turn.role == "system"]
        fields["input"] = as_messages([*system, *history, *spoken])
    history.extend(spoken)
    answer = final_answer(fields["output"])
    if text := spaced_json(fields["output"]) if answer is None else answer:
        history.append(Turn("assistant", text))


def _traces(table: Table, hints: ReadHints, spans_of: SpanReader) -> Iterator[_Trace]:
    """They wait on disk, as their rows may be interleaved. Those of one chat come in order."""
    row_by_row = name_key(hints.map.get("id", "")) in _SPAN_ID_COLUMNS
    spool = Spool(_SpanRow)
    traces: dict[str, _SpooledTrace] = {}
    for row in table.rows:
        if not (spans := list(spans_of(row.values))):
            continue
        first = spans[0]
        if not first.trace:
            remedy = "Export it again with the ids of its traces."
            raise InputError("this row has no id.", remedy, place=row.place)
        if row_by_row:
            first.trace, first.is_entry = first.id.removeprefix(TRACE_AS_SPAN), True
            yield "", [_SpanRow(row.place, spans, row.values)]
            continue
        trace = traces.setdefault(first.trace, _SpooledTrace(first.start or 0))
        original = row.values if hints.mapping else None
        trace.indexes.append(spool.add(_SpanRow(row.place, spans, original)))
        trace.chat = trace.chat or first.chat
    chats: dict[tuple[str, str], list[_SpooledTrace]] = {}
    for id, trace in traces.items():
        chats.setdefault((trace.chat, "" if trace.chat else id), []).append(trace)
    for chat in chats.values():
        for trace in sorted(chat, key=lambda trace: trace.start):
            yield trace.chat, [spool[index] for index in trace.indexes]


def _merged(recorded: list[Span]) -> list[Span]:
    """Each span once, with its events' messages, in order. Exporters that retry repeat some."""
    spans = {span.id or str(at): span for at, span in enumerate(recorded) if not span.is_event}
    logged: dict[str, Span] = {}
    for event in recorded:
        if event.is_event and (first := logged.setdefault(event.id, event)) is not event:
            first.input = _joined_messages(first.input, event.input)
            first.output = _joined_messages(first.output, event.output)
    for id, event in logged.items():
        span = spans.setdefault(id, event)
        span.input, span.output = span.input or event.input, span.output or event.output
    return sorted(spans.values(), key=lambda span: span.start or 0)


def _joined_messages(first: Any, second: Any) -> Any:
    return first + second if type(first) is list and type(second) is list else first or second
