"""Splitting what a target returned into an item's output, context and record of tool calls."""

from typing import Any

from msgspec.structs import replace

from gradetui.chat import CALL_FIELDS, Turn, read_chat, split_chat, without_envelope
from gradetui.execution.threads import CallFailure
from gradetui.formats.tables.chat_items import as_output
from gradetui.gate.check import (
    CASE_CONTEXT,
    CITED_SOURCES,
    REPORTED,
    RUN_STEPS,
    case_metadata,
    run_steps,
)
from gradetui.items import Content, Item, as_content, as_text

_RECORDS = (*CALL_FIELDS, CITED_SOURCES)
_PARTS = {"output", "messages", "context", "error", *_RECORDS}


def as_case(item: Item) -> Item:
    """The item as it was before it had an output."""
    context = item.metadata.get(CASE_CONTEXT, item.context)
    return replace(
        item, output=None, latency_ms=None, context=context, metadata=case_metadata(item)
    )


def has_parts(reply: Any) -> bool:
    """Whether a reply is a chat or `{output, context, tool_calls}`, and not just an answer."""
    return _is_report(reply) or read_chat(reply) is not None


def _is_report(reply: Any) -> bool:
    """`{"output": 3, "unit": "kg"}` is an answer: nothing else in it speaks of a run."""
    if not isinstance(reply, dict):
        return False
    if "output" in reply and (len(reply) == 1 or len(reply.keys() & _PARTS) > 1):
        return read_chat(reply) is None or "messages" in reply  # an API response has both too
    return read_chat(reply.get("messages")) is not None


def with_reply(case: Item, reply: Content) -> Item | CallFailure:
    """The item that a reply completes. A record of calls that came with the case is dropped."""
    item = as_case(case)
    if run_steps(item):
        item.metadata[RUN_STEPS] = {}  # those columns are the case's
    if isinstance(reply, str):
        item.output = reply
        return item
    report: dict[str, Any] = {"output": reply}
    if isinstance(reply, dict) and _is_report(reply):
        report = reply
    if error := report.get("error"):
        return CallFailure("returned an error", as_text(error)[:300])
    item.metadata |= {key: report[key] for key in _RECORDS if report.get(key) is not None}
    if rest := {key: value for key, value in report.items() if key not in _PARTS}:
        item.metadata[REPORTED] = rest
    if (context := report.get("context")) is not None:
        item.metadata[CASE_CONTEXT], item.context = item.context, as_content(context)
    output = report.get("output")
    if (turns := _turns(item, report)) is not None:
        item.output = as_output(turns) if any(not turn.is_empty for turn in turns) else ""
        if isinstance(item.output, str):
            item.metadata.setdefault("tool_calls", [])  # the chat shows that there were none
    elif output is None:
        return CallFailure("returned None as its output")
    else:
        item.output = as_content(without_envelope(output))
    return item


def _turns(item: Item, report: dict[str, Any]) -> list[Turn] | None:
    """What the assistant did, where the reply gives it as messages."""
    output = report.get("output")
    steps = read_chat(report.get("messages"))
    answer = None if isinstance(output, str) else read_chat(output)
    if steps is None:
        return None if answer is None else _new_turns(item, answer)
    turns = _new_turns(item, steps)
    if answer is None:
        answer = [Turn("assistant", as_text(output))] if output else []
    said = [turn.text for turn in turns]
    return turns + [turn for turn in answer if turn.calls or turn.text not in said]


def _new_turns(item: Item, turns: list[Turn]) -> list[Turn]:
    """Without the turns that repeat the case. A dialogue that the target led itself stays whole."""
    before, after = split_chat(turns)
    given = sum(turn.role == "assistant" for turn in read_chat(item.input) or [])
    return after if sum(turn.role == "assistant" for turn in before) <= given else turns
