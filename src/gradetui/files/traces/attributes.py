"""What a span's attributes say, in the conventions of OpenTelemetry GenAI, OpenInference,
OpenLLMetry, MLflow, Langfuse, Logfire, Google's ADK and Vercel's AI SDK.
"""

from collections.abc import Iterable
from typing import Any

from gradetui.files.json_text import quoted_text
from gradetui.files.tools.shapes import filled
from gradetui.files.traces.span import Span, SpanKind, decoded, span_kind
from gradetui.model.chat import read_chat
from gradetui.model.chat.values import first_of, parsed, text_at

Attributes = dict[str, Any]
Events = Iterable[tuple[str, Attributes]]
_KIND_KEYS = (
    "openinference.span.kind",
    "gen_ai.operation.name",
    "traceloop.span.kind",
    "llm.request.type",
    "mlflow.spanType",
    "langfuse.observation.type",
)
_MODEL_KEYS = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "ai.model.id",
    "mlflow.llm.model",
    "langfuse.observation.model.name",
)
_TOOL_KEYS = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_INPUT_KEYS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gen_ai.input.messages",
    "gen_ai.prompt",
    "gen_ai.content.prompt",
    "input.value",
    "traceloop.entity.input",
    "mlflow.spanInputs",
    "langfuse.observation.input",
    "langfuse.trace.input",
    "ai.toolCall.args",
    "ai.prompt.messages",
    "ai.prompt",
    "tool_arguments",
    "request_data",
    "gcp.vertex.agent.tool_call_args",
    "gcp.vertex.agent.llm_request",
)
_OUTPUT_KEYS = (
    "gen_ai.tool.call.result",
    "gen_ai.output.messages",
    "gen_ai.output",
    "gen_ai.completion",
    "gen_ai.content.completion",
    "gen_ai.retrieval.documents",
    "output.value",
    "traceloop.entity.output",
    "mlflow.spanOutputs",
    "langfuse.observation.output",
    "langfuse.trace.output",
    "ai.toolCall.result",
    "ai.response.text",
    "ai.response.object",
    "tool_response",
    "final_result",
    "response_data",
    "gcp.vertex.agent.tool_response",
    "gcp.vertex.agent.llm_response",
)
_LISTS = (
    "llm.input_messages.",
    "llm.output_messages.",
    "gen_ai.prompt.",
    "gen_ai.completion.",
    "retrieval.documents.",
    "reranker.output_documents.",
    "reranker.input_documents.",
)
_CHAT_KEYS = ("session.id", "gen_ai.conversation.id", "langfuse.session.id")
_TEXT_KEYS = {*_INPUT_KEYS, *_OUTPUT_KEYS, "gen_ai.system_instructions", "events"}
_LONGEST_KEPT = 200  # characters of an attribute that is kept as metadata


def flattened(value: Any, prefix: str, into: Attributes) -> Attributes:
    """Nested objects, and lists of them, as the dotted keys that OpenTelemetry would use."""
    if type(value) is dict:
        for key, inner in value.items():
            if (name := f"{prefix}{key}") in _TEXT_KEYS and name + "." not in _LISTS:
                into[name] = inner
            else:
                flattened(inner, f"{name}.", into)
    elif type(value) is list and value and type(value[0]) is dict:
        for index, inner in enumerate(value):
            flattened(inner, f"{prefix}{index}.", into)
    elif value not in (None, ""):
        into[prefix[:-1]] = value
    return into


def fill_span(span: Span, attributes: Attributes, events: Events = ()) -> Span:
    """Set the span's kind, input, output and model, and add its short attributes as columns."""
    events = list(events)
    if "gcp.vertex.agent.llm_request" in attributes:  # ADK writes {} for what it does not record
        attributes = {key: value for key, value in attributes.items() if value != "{}"}
    for name, more in events:
        if name.startswith(("gen_ai.content", "gen_ai.client")):
            attributes = more | attributes
        elif name == "exception" and span.error:
            span.error = text_at(more, "exception.message") or span.error
    listed = {key: value for key, value in attributes.items() if key.startswith(_LISTS)}
    asked, answered = _event_messages(events)
    if listed:
        asked = _messages(listed, _LISTS[0], "user") or _messages(listed, _LISTS[2], "user")
        answered = _messages(listed, _LISTS[1]) or _messages(listed, _LISTS[3])
    whole_input = first_of(attributes, *_INPUT_KEYS)
    # Some tracers list a message's role, and leave its text to the whole input.
    is_listed = any(message.get("content") for message in asked) or not whole_input
    span.input = (is_listed and asked) or decoded(whole_input)
    documents = _entries(listed, _LISTS[4]) or _entries(listed, _LISTS[5])
    span.output = answered or documents or _output(attributes)
    system = attributes.get("gen_ai.system_instructions")
    if system and type(span.input) is list and read_chat(span.input):
        span.input = [{"role": "system", "content": parsed(system)}, *span.input]
    span.model = quoted_text(text_at(attributes, *_MODEL_KEYS))
    span.chat = quoted_text(text_at(attributes, *_CHAT_KEYS))
    tool = text_at(attributes, *_TOOL_KEYS)
    if span.kind == "other":
        span.kind = _kind(attributes, tool, span.model)
    if tool == "(merged tools)":  # ADK's summary of calls that have their own spans
        span.kind, span.input, span.output = "other", None, None
    elif span.kind == "tool":
        span.name = tool or text_at(attributes, "traceloop.entity.name") or span.name
    span.columns |= {
        f"attributes.{key}": value
        for key, value in attributes.items()
        if key not in _TEXT_KEYS and key not in listed
        if type(value) is not str or len(value) <= _LONGEST_KEPT
    }
    return span


def _output(attributes: Attributes) -> Any:
    if calls := parsed(attributes.get("ai.response.toolCalls")):
        return {
            "role": "assistant",
            "content": attributes.get("ai.response.text"),
            "tool_calls": calls,
        }
    value = first_of(attributes, *_OUTPUT_KEYS)
    is_text = attributes.get("output.mime_type") == "text/plain" or "ai.response.text" in attributes
    return value if is_text else decoded(value)


def _kind(attributes: Attributes, tool: str, model: str) -> SpanKind:
    if name := text_at(attributes, *_KIND_KEYS):
        return span_kind(quoted_text(name))
    return "tool" if tool else "llm" if model else "other"


def _entries(attributes: Attributes, prefix: str) -> list[Attributes]:
    """The list that keys such as `PREFIX0.role` spell out."""
    entries: dict[int, Attributes] = {}
    for key, value in attributes.items():
        if key.startswith(prefix):
            index, _, rest = key[len(prefix) :].partition(".")
            if index.isdecimal() and len(index) < 10:
                entries.setdefault(int(index), {})[rest] = value
    return [entries[index] for index in sorted(entries)]


def _messages(attributes: Attributes, prefix: str, role: str = "assistant") -> list[Attributes]:
    messages = []
    for entry in _entries(attributes, prefix):
        entry = {key.removeprefix("message."): value for key, value in entry.items()}
        content = first_of(entry, "content", "user")
        message = {"role": entry.get("role") or role, "content": _blocks_or_text(content)}
        if entry.keys() - {"role", "content"}:
            message |= _message_details(entry)
        messages.append(message)
    return messages


def _blocks_or_text(content: Any) -> Any:
    """An attribute cannot hold a list of blocks, so it holds their JSON."""
    blocks = parsed(content)
    is_list = type(blocks) is list and blocks and type(blocks[0]) is dict and "type" in blocks[0]
    return blocks if is_list and read_chat(blocks) else content


def _message_details(entry: Attributes) -> Attributes:
    calls = [
        {key.rpartition(".")[2]: value for key, value in call.items()}
        for call in _entries(entry, "tool_calls.")
    ]
    if name := first_of(entry, "function_call_name", "function_call.name"):
        arguments = first_of(entry, "function_call_arguments_json", "function_call.arguments")
        calls.append({"name": name, "arguments": arguments})
    parts = [
        {key.rpartition(".")[2]: value for key, value in part.items()}
        for part in _entries(entry, "contents.")
    ]
    parts = [part for part in parts if part.get("type") != "tool_use"]  # also among the calls
    return filled(
        content=None if entry.get("content") else parts,
        tool_calls=calls,
        tool_call_id=entry.get("tool_call_id"),
        name=entry.get("name"),
    )


def _event_messages(events: Events) -> tuple[list[Attributes], list[Attributes]]:
    """The earlier GenAI convention: an event for each message, and one for each choice."""
    asked, answered = [], []
    for name, attributes in events:
        body = parsed(attributes.get("gen_ai.event.content"))
        body = body if type(body) is dict else attributes
        if name == "gen_ai.choice":
            message = parsed(first_of(body, "message", "message.content", "content"))
            message = message if type(message) is dict else {"content": message}
            answered.append(_event_message(message, "assistant"))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            asked.append(_event_message(body, name.split(".")[1]))
    return asked, answered


def _event_message(body: Attributes, role: str) -> Attributes:
    content = parsed(body.get("content"))
    if type(content) is dict and "parts" in content:  # Gemini's whole message
        return {"role": role} | content
    return body | {
        "role": role,
        "content": content if type(content) is list else body.get("content"),
    }
