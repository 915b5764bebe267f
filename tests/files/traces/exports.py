"""One agent's run, made up, in the shape that each tool exports."""

import json

ASK, ANSWER, MODEL = "Can I return order 9?", "Yes, until Friday.", "secret-model"
ARGUMENTS, RESULT, POLICY = {"order": 9}, "Delivered", "Returns take 30 days."
FUNCTION = {"name": "lookup", "arguments": json.dumps(ARGUMENTS)}
QUESTION = {"role": "user", "content": ASK}
CALL = {"role": "assistant", "tool_calls": [{"id": "x", "type": "function", "function": FUNCTION}]}
HISTORY = [QUESTION, CALL, {"role": "tool", "tool_call_id": "x", "content": RESULT}]
REPLY = {"role": "assistant", "content": ANSWER}
DOCUMENTS = [{"page_content": POLICY, "metadata": {"score": 0.9}}]


def response(message):
    return {"id": "secret-id", "model": MODEL, "choices": [{"message": message}]}


# id, parent, kind, name, input, output. The last to end comes first, as it does from many tools.
STEPS = [
    ("6", "5", "llm", "chat", {"messages": [QUESTION]}, {"role": "assistant", "content": "secret"}),
    ("5", "0", "evaluator", "judge", ANSWER, "secret verdict"),
    ("4", "0", "llm", "chat", {"model": MODEL, "messages": HISTORY}, response(REPLY)),
    ("3", "0", "tool", "lookup", ARGUMENTS, RESULT),
    ("2", "0", "llm", "chat", {"model": MODEL, "messages": [QUESTION]}, response(CALL)),
    ("1", "0", "retriever", "search", ASK, DOCUMENTS),
    ("0", None, "chain", "agent", {"question": ASK}, {"answer": ANSWER}),
]


def each(make):
    """Two traces, interleaved. A span starts at the second of its id, and ends at the ninth."""
    return [make(trace, *step) for step in STEPS for trace in ("t1", "t2")]


def at(second):
    return f"2026-01-01T00:00:0{second}Z"


def model_of(id, kind):
    return None if kind != "llm" else "secret-judge" if id == "6" else MODEL


def text(value):
    return value if isinstance(value, str) else json.dumps(value)


def observation(trace, id, parent, kind, name, given, returned):
    return {
        "id": id,
        "traceId": trace,
        "parentObservationId": parent,
        "name": name,
        "type": "GENERATION" if kind == "llm" else kind.upper(),
        "model": model_of(id, kind),
        "startTime": at(id),
        "endTime": at(9),
        "input": given,
        "output": returned,
    }


def langfuse_trace(trace, scores=()):
    own = [one for one in each(observation) if one["traceId"] == trace]
    return {
        "id": trace,
        "latency": 9,
        "input": None,
        "output": None,
        "observations": own,
        "scores": list(scores),
    }


def langsmith_run(trace, id, parent, kind, name, given, returned):
    return {
        "id": trace + id,
        "trace_id": trace,
        "parent_run_id": parent and trace + parent,
        "name": name,
        "run_type": kind,
        "start_time": at(id),
        "end_time": at(9),
        "inputs": given,
        "outputs": returned if isinstance(returned, dict) else {"output": returned},
        "extra": {"metadata": {"ls_model_name": model_of(id, kind)}},
    }


def braintrust_span(trace, id, parent, kind, name, given, returned):
    return {
        "span_id": id,
        "root_span_id": trace,
        "span_parents": parent and [parent],
        "span_attributes": {"name": name, "type": "score" if kind == "evaluator" else kind},
        "input": given,
        "output": returned,
        "metadata": {"model": model_of(id, kind)},
        "metrics": {"start": 1767225600 + int(id), "end": 1767225609},
        "context": {"caller_filename": "secret.py"},
    }


def attributes(id, kind, given, returned):
    return {
        "openinference.span.kind": kind.upper(),
        "llm.model_name": model_of(id, kind),
        "input.value": text(given),
        "output.value": text(returned),
    }


def phoenix_span(trace, id, parent, kind, name, given, returned):
    columns = {f"attributes.{k}": v for k, v in attributes(id, kind, given, returned).items()}
    return columns | {
        "name": name,
        "span_kind": kind.upper(),
        "parent_id": parent,
        "context.span_id": id,
        "context.trace_id": trace,
        "start_time": at(id),
        "end_time": at(9),
    }


def otlp_span(trace, id, parent, kind, name, given, returned):
    pairs = attributes(id, kind, given, returned).items()
    return {
        "traceId": trace,
        "spanId": id,
        "parentSpanId": parent,
        "name": name,
        "startTimeUnixNano": f"176722560{id}000000000",
        "endTimeUnixNano": "1767225609000000000",
        "attributes": [{"key": key, "value": {"stringValue": value}} for key, value in pairs],
    }


def jaeger_span(trace, id, parent, kind, name, given, returned):
    return {
        "traceID": trace,
        "spanID": id,
        "operationName": name,
        "references": [{"refType": "CHILD_OF", "spanID": parent}] if parent else [],
        "startTime": (1767225600 + int(id)) * 10**6,
        "duration": (9 - int(id)) * 10**6,
        "tags": [{"key": k, "value": v} for k, v in attributes(id, kind, given, returned).items()],
    }


def mlflow_trace(trace):
    def span(id, parent, kind, name, given, returned):
        values = {"spanType": kind.upper(), "spanInputs": given, "spanOutputs": returned}
        return {
            "trace_id": "AAAA",
            "span_id": id,
            "parent_span_id": parent,
            "name": name,
            "start_time_unix_nano": (1767225600 + int(id)) * 10**9,
            "end_time_unix_nano": 1767225609 * 10**9,
            "attributes": {f"mlflow.{key}": json.dumps(value) for key, value in values.items()},
        }

    return {"info": {"trace_id": trace}, "data": {"spans": [span(*step) for step in STEPS]}}


def otlp(spans, **more):
    return {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}], **more}


ROWS = {
    "langfuse observations": each(observation),
    "langfuse traces": [langfuse_trace("t1"), langfuse_trace("t2")],
    "langsmith": each(langsmith_run),
    "braintrust": each(braintrust_span),
    "phoenix": each(phoenix_span),
    "collector": [otlp([span]) for span in each(otlp_span)],
    "mlflow": [mlflow_trace("t1"), mlflow_trace("t2")],
}
DOCUMENTS_BY_TOOL = {
    "langfuse api": {"data": each(observation), "meta": {"page": 1}},
    "braintrust api": {"events": each(braintrust_span)},
    "otlp": otlp(each(otlp_span)),
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": each(otlp_span)}]}]},
    "jaeger": {"data": [{"traceID": "t1", "spans": each(jaeger_span)}]},
}
