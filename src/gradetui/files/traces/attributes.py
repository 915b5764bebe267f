"""What a span's attributes say, in the conventions of OpenTelemetry GenAI, OpenInference,
OpenLLMetry, MLflow, Langfuse, Logfire, Google's ADK and Vercel's AI SDK.
"""

from collections.abc import Sequence
from typing import Any

from gradetui.files.json_text import quoted_text
from gradetui.files.traces.span import Span, decoded, span_kind
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.values import as_object, filled, first_of, parsed, text_at

Attributes = dict[str, Any]
Events = Sequence[tuple[str, Attributes]]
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
# Where each convention keeps a span's input and its output. The first that is set counts.
_INPUTS_AND_OUTPUTS = (
    (["gen_ai.tool.call.arguments", "gen_ai.tool.args"], ["gen_ai.tool.call.result"]),
    (["gen_ai.input.messages"], ["gen_ai.output.messages", "gen_ai.output"]),
    (["gen_ai.prompt"], ["gen_ai.completion"]),
    (["gen_ai.content.prompt"], ["gen_ai.content.completion", "gen_ai.retrieval.documents"]),
    (["input.value"], ["output.value"]),
    (["traceloop.entity.input"], ["traceloop.entity.output"]),
    (["mlflow.spanInputs"], ["mlflow.spanOutputs"]),
    (["langfuse.observation.input"], ["langfuse.observation.output"]),
    (["langfuse.trace.input"], ["langfuse.trace.output"]),
    (["ai.toolCall.args"], ["ai.toolCall.result"]),
    (["ai.prompt.messages", "ai.prompt"], ["ai.response.text", "ai.response.object"]),
    (["tool_arguments"], ["tool_response"]),
    (["request_data"], ["final_result", "response_data"]),
    (["gcp.vertex.agent.tool_call_args"], ["gcp.vertex.agent.tool_response"]),
    (["gcp.vertex.agent.llm_request"], ["gcp.vertex.agent.llm_response"]),
)
_INPUT_KEYS = [key for inputs, _ in _INPUTS_AND_OUTPUTS for key in inputs]
_OUTPUT_KEYS = [key for _, outputs in _INPUTS_AND_OUTPUTS for key in outputs]
# Lists that are spelled out in keys, as in `llm.input_messages.0.message.role`.
_ASKED = ("llm.input_messages.", "gen_ai.prompt.")
_ANSWERED = ("llm.output_messages.", "gen_ai.completion.")
_DOCUMENTS = ("retrieval.documents.", "reranker.output_documents.")
_LISTS = (*_ASKED, *_ANSWERED, *_DOCUMENTS, "reranker.input_documents.")
_CHAT_KEYS = ("session.id", "gen_ai.conversation.id", "langfuse.session.id")
_TEXT_KEYS = {*_INPUT_KEYS, *_OUTPUT_KEYS, "gen_ai.system_instructions", "events"}
_LONGEST_KEPT = 200  # characters of an attribute that is kept as metadata


def flatten(value: Any, prefix: str, into: Attributes) -> None:
    """Add nested objects, and lists of them, under the dotted keys that OpenTelemetry would use."""
    if type(value) is dict:
        for key, inner in value.items():
            if (name := f"{prefix}{key}") in _TEXT_KEYS and name + "." not in _LISTS:
                into[name] = inner
            else:
                flatten(inner, f"{name}.", into)
    elif type(value) is list and value and type(value[0]) is dict:
        for index, inner in enumerate(value):
            flatten(inner, f"{prefix}{index}.", into)
    elif value not in (None, ""):
        into[prefix[:-1]] = value


def fill_span(span: Span, attributes: Attributes, events: Events = ()) -> Span:
    """Set the span's kind, input, output and model, and add its short attributes as columns."""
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
        asked = [_message(entry, "user") for entry in _entries(listed, *_ASKED)]
        answered = [_message(entry, "assistant") for entry in _entries(listed, *_ANSWERED)]
    whole_input = first_of(attributes, *_INPUT_KEYS)
    # Some tracers list a message's role, and leave its text to the whole input.
    is_listed = any(message.get("content") for message in asked) or not whole_input
    span.input = (is_listed and asked) or decoded(whole_input)
    span.output = answered or _entries(listed, *_DOCUMENTS) or _output(attributes)
    system = attributes.get("gen_ai.system_instructions")
    if system and type(span.input) is list and read_chat(span.input):
        span.input = [{"role": "system", "content": parsed(system)}, *span.input]
    span.model = quoted_text(text_at(attributes, *_MODEL_KEYS))
    span.chat = quoted_text(text_at(attributes, *_CHAT_KEYS))
    tool = text_at(attributes, *_TOOL_KEYS)
    if span.kind == "other":
        named = quoted_text(text_at(attributes, *_KIND_KEYS))
        span.kind = span_kind(named or ("tool" if tool else span.model and "llm"))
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
        text = attributes.get("ai.response.text")
        return {"role": "assistant", "content": text, "tool_calls": calls}
    value = first_of(attributes, *_OUTPUT_KEYS)
    is_text = attributes.get("output.mime_type") == "text/plain" or "ai.response.text" in attributes
    return value if is_text else decoded(value)


def _entries(attributes: Attributes, *prefixes: str) -> list[Attributes]:
    """The list that keys such as `PREFIX0.role` spell out, under the first prefix that has one."""
    entries: dict[int, Attributes] = {}
    for prefix in prefixes:
        for key, value in attributes.items():
            if key.startswith(prefix):
                index, _, rest = key.removeprefix(prefix).partition(".")
                if index.isdecimal() and len(index) < 10:
                    entries.setdefault(int(index), {})[rest] = value
        if entries:
            break
    return [entries[index] for index in sorted(entries)]


def _message(entry: Attributes, role: str) -> Attributes:
    entry = {key.removeprefix("message."): value for key, value in entry.items()}
    content = first_of(entry, "content", "user")
    blocks = parsed(content)  # an attribute cannot hold a list of blocks, so it holds their JSON
    if type(blocks) is list and blocks and "type" in as_object(blocks[0]) and read_chat(blocks):
        content = blocks
    calls = [_by_last_key(call) for call in _entries(entry, "tool_calls.")]
    if name := first_of(entry, "function_call_name", "function_call.name"):
        arguments = first_of(entry, "function_call_arguments_json", "function_call.arguments")
        calls.append({"name": name, "arguments": arguments})
    parts = [_by_last_key(part) for part in _entries(entry, "contents.")]
    parts = [part for part in parts if part.get("type") != "tool_use"]  # also among the calls
    if parts and not entry.get("content"):
        content = parts
    more = filled(tool_calls=calls, tool_call_id=entry.get("tool_call_id"), name=entry.get("name"))
    return {"role": entry.get("role") or role, "content": content} | more


def _by_last_key(entry: Attributes) -> Attributes:
    return {key.rpartition(".")[2]: value for key, value in entry.items()}


def _event_messages(events: Events) -> tuple[list[Attributes], list[Attributes]]:
    """The earlier GenAI convention: an event for each message, and one for each choice."""
    asked, answered = [], []
    for name, attributes in events:
        body = as_object(parsed(attributes.get("gen_ai.event.content"))) or attributes
        if name == "gen_ai.choice":
            message = parsed(first_of(body, "message", "message.content", "content"))
            message = message if type(message) is dict else {"content": message}
            answered.append(_event_message(message, "assistant"))
        elif name.startswith("gen_ai.") and name.endswith(".message"):
            asked.append(_event_message(body, name.split(".")[1]))
    return asked, answered


def _event_message(body: Attributes, role: str) -> Attributes:
    content = parsed(body.get("content"))
    if "parts" in as_object(content):  # Gemini's whole message
        return {"role": role, **content}
    content = content if type(content) is list else body.get("content")
    return body | {"role": role, "content": content}
