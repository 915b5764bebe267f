"""From spans, whichever tool recorded them, to one row for each trace."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import TemporaryFile
from typing import Any

import msgspec
from msgspec import Struct

from gradetui.errors import InputError
from gradetui.files.tables.columns import name_key, names_of
from gradetui.files.tables.item_rows import ITEM_FIELDS, as_output
from gradetui.files.tables.table import Place, Row, Table, Wanted
from gradetui.files.tools.shapes import filled
from gradetui.files.traces.span import (
    TRACE_AS_SPAN,
    Span,
    answer_of,
    passages_of,
    question_of,
    scored_rows,
)
from gradetui.model.chat import (
    ToolCall,
    ToolResult,
    Turn,
    is_answer,
    read_chat,
    split_chat,
    split_steps,
    without_envelope,
)
from gradetui.model.chat.envelopes import as_question, model_in
from gradetui.model.chat.values import parsed, spaced_json
from gradetui.model.limits import check_row

# An agent's tool calls in order. A trace records most of them two or three times.


class _Step(Struct, eq=False):
    call: ToolCall
    said: str = ""  # by the assistant, as it made the call
    result: ToolResult | None = None
    has_span: bool = False


class Steps:
    """Merges what model calls asked for, what tool spans did, and what chat histories repeat."""

    def __init__(self) -> None:
        self._steps: list[_Step] = []
        self._by_name: dict[str, list[_Step]] = {}

    def __bool__(self) -> bool:
        return bool(self._steps)

    def lacks_a_result(self) -> bool:
        """Whether the latest call has none."""
        return bool(self._steps) and self._steps[-1].result is None

    def add_reply(self, turns: Iterable[Turn]) -> None:
        """What a model has just returned. Its calls are new, even if they repeat earlier ones."""
        self._add_turns(turns, {})

    def add_history(self, turns: Iterable[Turn]) -> None:
        """Turns that may already be known."""
        self._add_turns(turns, {name: list(steps) for name, steps in self._by_name.items()})

    def add_tool_span(self, span: Span) -> None:
        call = ToolCall(span.name, _arguments(span.input))
        waiting = [step for step in self._by_name.get(span.name, ()) if not step.has_span]
        step = _same(call, waiting) or next((s for s in waiting if not s.result), None)
        step = step or self._add(call)
        step.has_span = True
        if span.error or span.output is not None:
            step.result = ToolResult(
                span.name, _result(span.output) or span.error, bool(span.error)
            )

    def turns(self) -> list[Turn]:
        turns = []
        for number, step in enumerate(self._steps, start=1):
            step.call.number = number
            turns.append(Turn("assistant", step.said, calls=[step.call]))
            if step.result:
                step.result.number = number
                turns.append(Turn("tool", result=step.result))
        return turns

    def _add(self, call: ToolCall) -> _Step:
        step = _Step(ToolCall(call.name, call.arguments))
        self._steps.append(step)
        self._by_name.setdefault(call.name, []).append(step)
        return step

    def _add_turns(self, turns: Iterable[Turn], unmatched: dict[str, list[_Step]]) -> None:
        by_number: dict[int, _Step] = {}
        said = ""
        for turn in turns:
            said = "\n\n".join(filter(None, [said, turn.text]))
            for call in turn.calls:
                known = unmatched.get(call.name, [])
                # A tool's span may spell the arguments its own way.
                step = _same(call, known) or next((s for s in known if s.has_span), None)
                if step:
                    known.remove(step)
                    step.call.arguments = step.call.arguments or call.arguments
                step = by_number[call.number] = step or self._add(call)
                step.said, said = step.said or said, ""
            if turn.result and (step := by_number.get(turn.result.number)):
                step.result = step.result or turn.result


def _same(call: ToolCall, steps: list[_Step]) -> _Step | None:
    return next((step for step in steps if step.call.arguments == call.arguments), None)


def _arguments(value: Any) -> Any:
    """Without the wrapping that a tracing decorator adds."""
    value = parsed(value)
    if type(value) is not dict:
        return value
    if "kwargs" in value and value.keys() <= {"args", "kwargs"}:
        return (
            value if value.get("args") and value["kwargs"] else value["kwargs"] or value.get("args")
        )
    if value.get("type") == "tool_call" or "input_str" in value:
        return parsed(value.get("args") or value.get("inputs") or value.get("input_str"))
    inner = parsed(value.get("input")) if len(value) == 1 else None
    return inner if type(inner) is dict else value


def _result(value: Any) -> str:
    inner = parsed(value)
    if type(inner) is dict and "output" in inner and inner.keys() <= {"output", "kwargs"}:
        value = inner = inner["output"]
    turns = read_chat(inner)
    if turns and len(turns) == 1:  # LangChain returns a tool's message, and MCP its text blocks
        return turns[0].result.text if turns[0].result else turns[0].text
    return spaced_json(value)


# From the spans of one trace to an item's fields.

_STEP_KINDS = ("tool", "retriever", "embedding", "judge")


def root_of(spans: Sequence[Span]) -> Span:
    """The first span whose parent is not in the trace."""
    ids = {span.id for span in spans}
    return next((span for span in spans if not span.parent or span.parent not in ids), spans[0])


def trace_fields(spans: Sequence[Span], root: Span) -> dict[str, Any]:
    """The request, then the tool calls and the answer. `spans` are in the order they began."""
    tree = _SpanTree(spans)
    calls = [span for span in tree.own if span.kind == "llm"]
    outermost = tree.outermost()
    ended = [span for span in outermost if span.output is not None or span.error]
    main = (ended or outermost or [root])[-1]
    # A root that was not told its input or output leaves them to the last call of a model.
    last = next((span for span in reversed(calls) if span.id not in tree.inside_tools), main)
    inputs = (question_of(span.input) for span in (main, last, *calls))
    given = next(filter(None, inputs), None)
    returned, passages = answer_of(main.output, main.input)
    error = root.error or main.error
    if returned is None and not error and last is not main:
        returned, error = answer_of(last.output, last.input)[0], last.error
    steps = _steps(tree, main, last)
    asked, answered = read_chat(given), read_chat(returned)
    if answered is not None:
        before, answered = split_chat(answered)
        asked = before if given is None or (asked and len(before) > len(asked)) else asked
    if asked and len(outermost) > 1:
        asked = _before_handover(asked, read_chat(question_of(outermost[0].input)))
    asked, history = split_steps(asked) if asked else (None, [])
    done = answered or []
    steps.add_history(done if done[: len(history)] == history else history + done)
    for span in tree.own:
        if span.kind == "retriever" and span.output:
            passages += passages_of(span.output) or [spaced_json(span.output)]
    models = [span.model for span in (main, last, *calls, root) if span.model]
    seconds = root.seconds if root.seconds is not None else main.seconds
    fields = {
        "id": root.trace,
        "input": as_question(asked) if asked else without_envelope(given),
        "output": _output(steps, answered, returned, failed=bool(error)),
        "model": models[0] if models else model_in([given, last.output, parsed(returned)]),
        "latency_ms": None if seconds is None or error else round(seconds * 1000, 3),
    }
    if calls and not steps and all(span.output is not None for span in calls):
        fields["tool_calls"] = []  # model calls were traced, and asked for no tool
    unique = list({spaced_json(passage): passage for passage in passages}.values())
    return fields | filled(context=unique, error=error)


class _SpanTree:
    def __init__(self, spans: Sequence[Span]) -> None:
        self._children: dict[str, list[Span]] = {}
        for span in spans:
            if span.parent:
                self._children.setdefault(span.parent, []).append(span)
        judges = [span for span in spans if span.kind == "judge"]
        left_out = self.below(judges) | {span.id for span in judges}
        self.own = [span for span in spans if span.id not in left_out]
        self.inside_tools = self.below([span for span in spans if span.kind in _STEP_KINDS])

    def below(self, spans: list[Span]) -> set[str]:
        found: set[str] = set()
        waiting = list(spans)
        while waiting:
            for child in self._children.get(waiting.pop().id, ()):
                if child.id not in found:
                    found.add(child.id)
                    waiting.append(child)
        return found

    def outermost(self) -> list[Span]:
        """The spans that recorded text and are not inside another that did."""
        spoken = [
            span
            for span in self.own
            if span.kind not in _STEP_KINDS and (span.input is not None or span.output is not None)
        ]
        if len(spoken) > 1:
            inner = self.below(spoken)
            spoken = [span for span in spoken if span.id not in inner] or spoken
        return spoken


def _before_handover(last: list[Turn], first: list[Turn] | None) -> list[Turn]:
    """One agent may brief another in further user turns, which are not what the user asked."""
    early, late = ([turn for turn in chat or () if turn.role != "system"] for chat in (first, last))
    added = late[len(early) :]
    is_briefing = late[: len(early)] == early and added and added[0].role == "user"
    return first if first and is_briefing else last


def _steps(tree: _SpanTree, main: Span, last: Span) -> Steps:
    steps, spans = Steps(), tree.own
    tools = {span.id: span.name for span in spans if span.kind == "tool"}
    # A framework and the provider's SDK below it may each trace the same call.
    repeats = tree.below([span for span in spans if span.kind == "llm" and span.output is not None])
    for span in spans:
        if span.kind == "tool" and tools.get(span.parent) != span.name:  # not traced twice over
            steps.add_tool_span(span)
        elif span.kind == "llm" and span.id not in repeats:
            # Each call repeats the history so far, which would take quadratic time to read.
            if span is last or steps.lacks_a_result():
                steps.add_history(split_steps(read_chat(question_of(span.input)) or [])[1])
            if span is not main:  # its reply is the trace's output, and is added last
                steps.add_reply(split_chat(read_chat(answer_of(span.output, None)[0]) or [])[1])
    return steps


def _output(steps: Steps, answered: list[Turn] | None, returned: Any, *, failed: bool) -> Any:
    if answered is None:
        if not steps or (returned is None and failed):
            return without_envelope(returned) if is_answer(returned) else None
        text = spaced_json(without_envelope(returned))
        closing = [Turn("assistant", text)] if text else []
    else:
        last_step = max((at for at, t in enumerate(answered) if t.calls or t.result), default=-1)
        closing = answered[last_step + 1 :] if steps else answered
    return as_output(steps.turns() + closing)


# Spans, whichever tool recorded them, and a table with one row for each trace.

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
