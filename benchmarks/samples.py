"""The benchmark's rows as each tool exports them. A file has a record for each row."""

import json
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

_RULES = "Report a payment's status as the bank gives it, and never guess at a date. " * 6
_LOOKED_UP = "The café's bank accepted this payment on Tuesday, and has yet to settle it. " * 4


class Step(NamedTuple):
    trace: str
    id: str
    parent: str | None
    start: int  # seconds
    kind: str
    input: str
    output: str

    @property
    def attributes(self):
        names = ("openinference.span.kind", "input.value", "output.value")
        return dict(zip(names, (self.kind, self.input, self.output), strict=True))

    @property
    def times(self):
        return f"2026-01-01T00:00:0{self.start}Z", "2026-01-01T00:00:09Z"


def _chat(row):
    function = {"name": "lookup", "arguments": json.dumps({"payment": row["id"]})}
    call = {"id": "1", "type": "function", "function": function}
    return [
        {"role": "system", "content": _RULES},
        {"role": "user", "content": row["input"]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": _LOOKED_UP},
        {"role": "assistant", "content": row["output"]},
    ]


def agent_run(row):
    """An item whose output is what an agent did."""
    return {"id": row["id"], "output": _chat(row)[2:]}


def _steps(rows):
    """Four spans for each row: an agent, which calls a model, a tool and the model again."""
    for number, row in enumerate(rows):
        turns, trace, root = _chat(row), f"{number:032x}", f"{number:015x}0"
        steps = [
            ("AGENT", row["input"], row["output"]),
            ("LLM", json.dumps(turns[:2]), json.dumps(turns[2:3])),
            ("TOOL", json.dumps({"payment": row["id"]}), _LOOKED_UP),
            ("LLM", json.dumps(turns[:4]), json.dumps(turns[4:])),
        ]
        for at, step in enumerate(steps):
            yield Step(trace, f"{number:015x}{at}", root if at else None, at, *step)


def _langfuse(step):
    return {
        "id": step.id,
        "traceId": step.trace,
        "parentObservationId": step.parent,
        "type": "GENERATION" if step.kind == "LLM" else step.kind,
        "name": "lookup",
        "startTime": step.times[0],
        "endTime": step.times[1],
        "input": step.input,
        "output": step.output,
    }


def _otlp(step):
    return {
        "traceId": step.trace,
        "spanId": step.id,
        "parentSpanId": step.parent or "",
        "name": "lookup",
        "startTimeUnixNano": f"176722560{step.start}000000000",
        "endTimeUnixNano": "1767225609000000000",
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in step.attributes.items()],
    }


def _phoenix(step):
    return {
        "context.trace_id": step.trace,
        "context.span_id": step.id,
        "parent_id": step.parent,
        "span_kind": step.kind,
        "name": "lookup",
        "start_time": step.times[0],
        "end_time": step.times[1],
        **{f"attributes.{key}": value for key, value in step.attributes.items()},
    }


def _jaeger(step):
    return {
        "traceID": step.trace,
        "spanID": step.id,
        "references": [{"spanID": step.parent}] if step.parent else [],
        "operationName": "lookup",
        "startTime": (1767225600 + step.start) * 10**6,
        "tags": [{"key": key, "value": value} for key, value in step.attributes.items()],
    }


def _langsmith(step):
    return {
        "id": step.id,
        "trace_id": step.trace,
        "parent_run_id": step.parent,
        "run_type": step.kind.lower(),
        "name": "lookup",
        "start_time": step.times[0],
        "inputs": {"input": step.input},
        "outputs": {"output": step.output},
    }


def _braintrust(step):
    return {
        "span_id": step.id,
        "root_span_id": step.trace,
        "span_parents": [step.parent] if step.parent else None,
        "span_attributes": {"name": "lookup", "type": step.kind.lower()},
        "metrics": {"start": 1767225600 + step.start},
        "input": step.input,
        "output": step.output,
    }


def _mlflow(row):
    return {"trace_id": row["id"], "spans": [], "request": row["input"], "response": row["output"]}


def _sharegpt(row):
    turns = [{"from": "human", "value": row["input"]}, {"from": "gpt", "value": row["output"]}]
    return {"conversations": turns}


def _alpaca(row):
    return {"instruction": row["input"], "output": row["output"]}


def _completion(row):
    return {"model": "model-a", "choices": [{"message": _chat(row)[-1]}]}


def _batch(row):
    return {"custom_id": row["id"], "response": {"status_code": 200, "body": _completion(row)}}


def _request_log(row):
    return {"request": {"messages": _chat(row)[:2]}, "response": _completion(row)}


def _ragas(row):
    return {"metric_input": {"user_input": row["input"], "response": row["output"]}}


def _promptfoo(row):
    return {
        "testCase": {"vars": {"question": row["input"]}},
        "provider": {"id": "model-a"},
        "response": {"output": row["output"]},
    }


def _deepeval(row):
    return {"name": row["id"], "input": row["input"], "actualOutput": row["output"]}


def _inspect(row):
    return {"id": row["id"], "input": row["input"], "output": {"completion": row["output"]}}


def _label_studio(row):
    return {"data": {"input": row["input"], "output": row["output"]}, "annotations": []}


class Sample(NamedTuple):
    record: Callable  # from a row, or from a step
    of_spans: bool = False
    document: str | None = None  # JSON with ROWS for the records. Without it, they are JSON Lines.

    def write(self, folder, rows, count):
        """Write `count` records a line at a time, and return the file's name."""
        records = map(self.record, islice(_steps(rows) if self.of_spans else rows, count))
        path = folder / ("sample.json" if self.document else "sample.jsonl")
        opening, closing = (self.document or "ROWS").split("ROWS")
        with path.open("w") as file:
            file.write(opening + json.dumps(next(records)))
            separator = ",\n" if self.document else "\n"
            file.writelines(separator + json.dumps(record) for record in records)
            file.write(closing)
        return path.name


_INSPECT_HEADER = '"version": 2, "status": "success", "eval": {"task": "t", "model": "model-a"}'
SAMPLES = {
    "Agent chats": Sample(lambda row: {"messages": _chat(row)}),
    "Langfuse": Sample(_langfuse, True),
    "OpenTelemetry": Sample(
        _otlp, True, '{"resourceSpans": [{"scopeSpans": [{"spans": [ROWS]}]}]}'
    ),
    "Phoenix": Sample(_phoenix, True),
    "Jaeger": Sample(_jaeger, True, '{"data": [{"spans": [ROWS]}]}'),
    "LangSmith": Sample(_langsmith, True),
    "Braintrust": Sample(_braintrust, True),
    "MLflow": Sample(_mlflow),
    "ShareGPT": Sample(_sharegpt),
    "Alpaca": Sample(_alpaca),
    "Batch results": Sample(_batch),
    "Request logs": Sample(_request_log),
    "Ragas": Sample(_ragas),
    "promptfoo": Sample(_promptfoo),
    "DeepEval": Sample(_deepeval, document='{"testCases": [ROWS], "testPassed": 0}'),
    "Inspect": Sample(_inspect, document=f'{{{_INSPECT_HEADER}, "samples": [ROWS]}}'),
    "Label Studio": Sample(_label_studio, document="[ROWS]"),
}
