"""Data sets and logs of calls, which hold one item in each row."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.table import ReadHints, Row, Table, peek
from gradetui.files.tools.shapes import shaped
from gradetui.files.traces.arguments import answer_of, question_of
from gradetui.files.traces.span import TraceScore, decoded, scored_rows
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.values import filled, first_of, object_at, objects_at, parsed, without
from gradetui.model.hashing import digest
from gradetui.model.items import as_text, lookup

_ALPACA_INPUT = "instruction with input"
_BATCH_REQUEST_KEYS = ("body", "params", "request")
_LOG_NAMES = {
    "input": ("request", "requestbody", "requestpayload", "req"),
    "output": ("response", "responsebody", "responsepayload", "resp", "res"),
}


def is_alpaca(row: dict[str, Any], hints: ReadHints) -> bool:
    other_inputs = names_of(ITEM_FIELDS, "input") - {"input", "instruction"}
    has_own_input = "input" in hints.map or not other_inputs.isdisjoint(map(name_key, row))
    return type(row.get("instruction")) is str and not has_own_input


def read_alpaca(table: Table, hints: ReadHints) -> Table:
    if table.header:
        table.header.values[_ALPACA_INPUT] = None
    rows = map(_with_whole_input, table.rows)
    return replace(table, format="Alpaca", rows=rows, preferred={"input": _ALPACA_INPUT})


def _with_whole_input(row: Row) -> Row:
    """Add a column of all that the model was given, with any `system` and `history`."""
    values = row.values
    parts = [as_text(values.get(name)) for name in ("instruction", "input")]
    question = "\n\n".join(part for part in parts if part.strip() not in ("", "<noinput>"))
    earlier = [{"role": "system", "content": values["system"]}] if values.get("system") else []
    history = parsed(values.get("history"))
    for pair in history if type(history) is list else ():
        turns = zip(("user", "assistant"), pair if type(pair) is list else (), strict=False)
        earlier += [{"role": role, "content": text} for role, text in turns]
    asked = {"role": "user", "content": question}
    values[_ALPACA_INPUT] = [*earlier, asked] if earlier else question
    return row


def is_sharegpt(row: dict[str, Any], hints: ReadHints) -> bool:
    return read_chat(row.get("conversations")) is not None


def read_sharegpt(table: Table, hints: ReadHints) -> Table:
    rows = map(_with_system, table.rows)
    return replace(table, format="ShareGPT", rows=rows, preferred={"input": "conversations"})


def _with_system(row: Row) -> Row:
    chat, system = parsed(row.values.get("conversations")), row.values.get("system")
    if system and type(system) is str and type(chat) is list:
        row.values["conversations"] = [{"from": "system", "value": system}, *chat]
    return row


def is_request_log(row: dict[str, Any], hints: ReadHints) -> bool:
    columns = _log_columns(row)
    return len(columns) == 2 and read_chat(row[columns["input"]]) is not None


def read_request_log(table: Table, hints: ReadHints) -> Table:
    first, rows = peek(table.rows)
    return replace(table, rows=rows, preferred=_log_columns(first.values if first else {}))


def _log_columns(row: dict[str, Any]) -> dict[str, str]:
    return {
        field: name for name in row for field, keys in _LOG_NAMES.items() if name_key(name) in keys
    }


def is_batch_result(row: dict[str, Any], hints: ReadHints) -> bool:
    """A line from OpenAI's or Anthropic's batch API."""
    return "custom_id" in row and (
        "body" in object_at(row, "response")
        or (row.get("response") is None and "error" in row)
        or "type" in object_at(row, "result")
        or (hints.cases and bool(object_at(row, *_BATCH_REQUEST_KEYS)))
    )


def read_batch_results(table: Table, hints: ReadHints) -> Table:
    rows = map(_batch_row, table.rows)
    return Table(table.file, "batch results", rows, guess_names=False)


def _batch_row(row: Row) -> Row:
    """A request that failed, expired or was cancelled has no output."""
    line = row.values
    response, result = object_at(line, "response"), object_at(line, "result")
    body = object_at(response, "body")
    error = line.get("error") or body.get("error") or result.get("error")
    status, outcome = response.get("status_code", 200), result.get("type", "succeeded")
    if not error and (as_text(status) != "200" or outcome != "succeeded"):
        error = response.get("status_code") or result.get("type")
    output = None if error else body or result.get("message")
    request = first_of(line, *_BATCH_REQUEST_KEYS)  # there only if the user joined the two files
    used = ("id", "custom_id", "response", "result", "error", *_BATCH_REQUEST_KEYS)
    values = without(line, *used) | {"id": line.get("custom_id"), "output": output}
    values |= filled(input=request, error=as_text(lookup(error, "message") or error))
    return Row(row.place, values, original=line)


def is_mlflow_table(row: dict[str, Any], hints: ReadHints) -> bool:
    """Or other rows of `inputs` and `outputs`, such as LangSmith's experiments."""
    return _is_whole_table(row) or ({"inputs", "outputs"} <= row.keys() and "output" not in row)


def _is_whole_table(row: dict[str, Any]) -> bool:
    """pandas calls this orientation `split`."""
    lists = type(row.get("columns")) is list and type(row.get("data")) is list
    return lists and row.keys() <= {"columns", "data", "index"}


def read_mlflow_table(table: Table, hints: ReadHints) -> Table:
    reason = hints.map.get("verdict", "").removesuffix("/score") + "/justification"
    columns = {"input": "inputs", "output": "outputs", "expected": "targets", "reason": reason}
    rows = map(_unwrapped, _mlflow_rows(table))
    return Table(table.file, "MLflow table", rows, preferred=columns)


def _mlflow_rows(table: Table) -> Iterator[Row]:
    for row in table.rows:
        if _is_whole_table(row.values):
            data = shaped(row.values["data"], list[list[Any]], "MLflow")
            yield from _cell_rows([*map(str, row.values["columns"])], data)
        else:
            yield row


def _cell_rows(names: list[str], data: Iterable[Sequence[Any]]) -> Iterator[Row]:
    for number, cells in enumerate(data, start=1):
        if len(cells) != len(names):
            cause = f"the table has {len(names)} columns, and this row has {len(cells)}."
            raise InputError(cause, "Log it again.", place=f"row {number}")
        yield Row(f"row {number}", dict(zip(names, cells, strict=True)))


def _unwrapped(row: Row) -> Row:
    """These columns may hold the arguments and result of a function."""
    values = dict(row.values)
    if "inputs" in values:
        values["inputs"] = question_of(values["inputs"])
    if "outputs" in values:
        values["outputs"], passages = answer_of(values["outputs"], row.values.get("inputs"))
        values = filled(context=passages) | values
    if reference := values.pop("reference_outputs", None):
        values.setdefault("targets", answer_of(decoded(reference), None).value)
    return Row(row.place, values, original=row.values)


def is_ragas(row: dict[str, Any], hints: ReadHints) -> bool:
    """Ragas's annotated samples, or a data set that holds a list for each column."""
    return bool(object_at(row, "metric_input")) or _is_annotation_file(row) or _is_by_column(row)


def _is_annotation_file(document: dict[str, Any]) -> bool:
    firsts = [objects_at(document, metric)[:1] for metric in document]
    return bool(firsts) and all(first and "metric_input" in first[0] for first in firsts)


def _is_by_column(row: dict[str, Any]) -> bool:
    if not ({"question", "answer"} <= row.keys() or {"user_input", "response"} <= row.keys()):
        return False
    return all(type(v) is list for v in row.values()) and len(set(map(len, row.values()))) == 1


def read_ragas(table: Table, hints: ReadHints) -> Table:
    if hints.map.get("output") == "metric_output":
        remedy = "Leave --map output= out: the output is `metric_input.response`."
        raise InputError("`metric_output` is the judge's score.", remedy)
    rows = (row for outer in table.rows for row in _ragas_rows(outer, hints))
    return Table(table.file, "Ragas samples", rows)


def _ragas_rows(outer: Row, hints: ReadHints) -> Iterator[Row]:
    """A sample that several metrics scored is one row."""
    if _is_by_column(outer.values):
        yield from _cell_rows(list(outer.values), zip(*outer.values.values(), strict=True))
        return
    is_file = _is_annotation_file(outer.values)
    metrics = outer.values if is_file else {"metric": [outer.values]}
    samples: dict[tuple[str, int], tuple[Row, list[TraceScore]]] = {}
    for metric in metrics:
        seen = Counter[str]()
        for number, sample in enumerate(objects_at(metrics, metric), start=1):
            given = object_at(sample, "metric_input")
            seen[text := digest(given)] += 1
            row = Row(f"{metric} {number}" if is_file else outer.place, {**given}, original=sample)
            _, scores = samples.setdefault((text, seen[text]), (row, []))
            scores += _ragas_scores(metric, sample)
    for row, scores in samples.values():
        yield from scored_rows(row, scores, hints)


def _ragas_scores(metric: str, sample: dict[str, Any]) -> list[TraceScore]:
    """A person accepts or rejects the judge's score, and may give the right one as `target`."""
    score, accepted, own = map(sample.get, ("metric_output", "is_accepted", "target"))
    if own is None and accepted is not None and score in (0, 1):
        own = score if accepted else 1 - score
    human = [] if own is None else [TraceScore(metric, own, "HUMAN")]
    return [TraceScore(metric, score, "LLM"), *human]
