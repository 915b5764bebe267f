"""Spans, whichever tool recorded them, and a table with one row for each trace."""

from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryFile
from typing import Any

import msgspec

from gradetui.errors import InputError
from gradetui.formats.limits import check_row
from gradetui.formats.tables.columns import name_key, names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.table import Place, Row, Table, Wanted
from gradetui.formats.traces.scores import scored_rows
from gradetui.formats.traces.span import TRACE_AS_SPAN, Span
from gradetui.formats.traces.trace_fields import root_of, trace_fields

SpanReader = Callable[[dict[str, Any]], Iterable[Span]]
_SPAN_ID_COLUMNS = {"id", "spanid", "contextspanid"}
# The trace says what these are, so a column of such a name must not be taken for one.
_TRACES_OWN = names_of(ITEM_FIELDS, "id", "input", "output", "model", "latency_ms")
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(tuple[Place, list[Span], Any]).decode


def trace_table(table: Table, wanted: Wanted, format: str, spans_of: SpanReader) -> Table:
    """`spans_of` gives the spans in one of the file's rows."""
    rows = _rows(table, wanted, spans_of)
    mapped = wanted.usual | wanted.chosen
    unwrapped = all(mapped.get(field, field) == field for field in ("input", "output"))
    return Table(file=table.file, format=format, rows=rows, guess_names=False, unwrapped=unwrapped)


def _rows(table: Table, wanted: Wanted, spans_of: SpanReader) -> Iterator[Row]:
    traces = with_text = 0
    is_own: dict[str, bool] = {}
    for place, spans, originals in _traces(table, wanted, spans_of):
        spans.sort(key=lambda span: span.start or 0)
        root = root_of(spans)
        fields = trace_fields(spans, root)
        if len(originals) > 1:
            check_row(fields, table.file, place)
        traces += 1
        if fields["input"] or fields["output"]:
            with_text += 1
        for name in root.columns.keys() - is_own.keys():
            is_own[name] = name_key(name) in _TRACES_OWN
        values = {name: value for name, value in root.columns.items() if not is_own[name]} | fields
        for field in ("input", "output"):
            if wanted.chosen.get(field, field) != field:
                del values[field]
        scores = [score for span in spans for score in span.scores]
        row = Row(place, values, original=originals.get(root.id))
        yield from scored_rows(row, scores, wanted, table.file)
    if traces and not with_text and not wanted.chosen:
        raise InputError(
            "none of its traces holds an input or an output.",
            "Turn on the recording of message content in your tracing, and export them again.",
            file=table.file,
        )


def _traces(
    table: Table, wanted: Wanted, spans_of: SpanReader
) -> Iterator[tuple[Place, list[Span], dict[str, Any]]]:
    """Each trace's first place, spans and rows. They wait on disk, as traces may be interleaved."""
    row_by_row = name_key(wanted.chosen.get("id", "")) in _SPAN_ID_COLUMNS
    keeps_rows = bool(wanted.chosen or wanted.usual)
    stored: dict[str, list[tuple[int, int]]] = {}
    with TemporaryFile() as spool:
        size = 0
        for row in table.rows:
            if not (spans := list(spans_of(row.values))):
                continue
            if not spans[0].trace:
                remedy = "Export it again with the ids of its traces."
                raise InputError("this row has no id.", remedy, file=table.file, place=row.place)
            if row_by_row:
                spans[0].trace = spans[0].id.removeprefix(TRACE_AS_SPAN)
                yield row.place, spans, {span.id: row.values for span in spans}
                continue
            length = spool.write(_encode((row.place, spans, row.values if keeps_rows else None)))
            stored.setdefault(spans[0].trace, []).append((size, length))
            size += length
        for extents in stored.values():
            parts = []
            for offset, length in extents:
                spool.seek(offset)
                parts.append(_decode(spool.read(length)))
            originals = {
                span.id: values for _, spans, values in parts for span in spans if not span.is_event
            }
            yield parts[0][0], _merged([span for _, spans, _ in parts for span in spans]), originals


def _merged(recorded: list[Span]) -> list[Span]:
    """Each span once, though an exporter that retries repeats it, and with its events' messages."""
    spans = {span.id or str(at): span for at, span in enumerate(recorded) if not span.is_event}
    logged: dict[str, Span] = {}
    for event in recorded:
        if event.is_event and (first := logged.setdefault(event.id, event)) is not event:
            first.input, first.output = (
                _both(first.input, event.input),
                _both(first.output, event.output),
            )
    for id, event in logged.items():
        span = spans.setdefault(id, event)
        span.input, span.output = span.input or event.input, span.output or event.output
    return list(spans.values())


def _both(first: Any, second: Any) -> Any:
    return first + second if type(first) is list and type(second) is list else first or second
