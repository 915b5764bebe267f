"""One conversation, as each API writes it, is the same turns."""

import json

import pytest

from gradetui.model.chat.envelopes import read_passages, without_envelope
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import plain_text
from gradetui.model.chat.replies import assistant_text, final_answer, is_answer, split_chat
from gradetui.model.chat.turns import ToolCall, ToolResult, Turn, as_messages
from gradetui.model.items import Item, Shown
from gradetui.model.tool_calls import tool_calls

ASK, ARGS, FOUND, ANSWER = "Where is order 9?", {"order": 9}, "In Leeds", "It is in Leeds."
TURNS = [
    Turn("user", ASK),
    Turn("assistant", calls=[ToolCall("track", ARGS, 1)]),
    Turn("tool", result=ToolResult("track", FOUND, number=1)),
    Turn("assistant", ANSWER),
]
FUNCTION = {"name": "track", "arguments": json.dumps(ARGS)}
OPENAI = [
    {"role": "user", "content": ASK},
    {
        "role": "assistant",
        "tool_calls": [{"id": "SECRET", "type": "function", "function": FUNCTION}],
    },
    {"role": "tool", "tool_call_id": "SECRET", "content": FOUND},
    {"role": "assistant", "content": ANSWER, "model": "SECRET", "rating": "SECRET"},
]
USE = {"type": "tool_use", "id": "SECRET", "name": "track", "input": ARGS}
LANGCHAIN = [
    {"type": "human", "content": ASK, "id": "SECRET"},
    {
        "type": "ai",
        "content": [USE],
        "tool_calls": [{"name": "track", "args": ARGS, "id": "SECRET"}],
    },
    {"type": "tool", "content": FOUND, "tool_call_id": "SECRET", "status": "success"},
    {"type": "ai", "content": ANSWER, "response_metadata": {"model_name": "SECRET"}},
]
CLASSES = ["HumanMessage", "AIMessage", "ToolMessage", "AIMessageChunk"]
VERCEL_CALL = {"toolName": "track", "toolCallId": "SECRET", "args": ARGS}
SHAPES = {
    "openai": OPENAI,
    "request": {"model": "SECRET", "temperature": 0, "messages": OPENAI},
    "responses": [
        {"role": "user", "content": [{"type": "input_text", "text": ASK}]},
        {"type": "reasoning", "id": "SECRET", "summary": [], "encrypted_content": "SECRET"},
        {"type": "function_call", "call_id": "SECRET", **FUNCTION},
        {"type": "function_call_output", "call_id": "SECRET", "output": FOUND},
        {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": ANSWER}],
        },
    ],
    "anthropic": [
        {"role": "user", "content": [{"type": "text", "text": ASK}]},
        {"role": "assistant", "content": [{"type": "redacted_thinking", "data": "SECRET"}, USE]},
        {
            "role": "user",
            "content": [{"type": "tool_result", "tool_use_id": "SECRET", "content": FOUND}],
        },
        {"role": "assistant", "content": [{"type": "text", "text": ANSWER}], "usage": "SECRET"},
    ],
    "langchain": LANGCHAIN,
    "langchain dumps": [
        [
            {"lc": 1, "type": "constructor", "id": ["langchain", name], "kwargs": message}
            for name, message in zip(CLASSES, LANGCHAIN, strict=True)
        ]
    ],
    "langchain stored": [{"type": message["type"], "data": message} for message in LANGCHAIN],
    "sharegpt": [
        {"from": "human", "value": ASK},
        {"from": "function_call", "value": json.dumps({"name": "track", "arguments": ARGS})},
        {"from": "observation", "value": FOUND},
        {"from": "gpt", "value": ANSWER},
    ],
    "otel": [
        {"role": "user", "parts": [{"type": "text", "content": ASK}]},
        {"role": "assistant", "parts": [{"type": "tool_call", "id": "SECRET", **FUNCTION}]},
        {
            "role": "tool",
            "parts": [{"type": "tool_call_response", "id": "SECRET", "response": FOUND}],
        },
        {"role": "assistant", "parts": [{"type": "text", "content": ANSWER}]},
    ],
    "vercel ui": [
        {"role": "user", "parts": [{"type": "text", "text": ASK}]},
        {
            "role": "assistant",
            "parts": [
                {"type": "step-start"},
                {"type": "tool-track", "toolCallId": "SECRET", "input": ARGS, "output": FOUND},
                {"type": "text", "text": ANSWER},
            ],
        },
    ],
    "vercel trace": [OPENAI[0], VERCEL_CALL, *OPENAI[2:]],
    "bedrock": [
        {"role": "user", "content": [{"text": ASK}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "track", "input": ARGS}}]},
        {"role": "user", "content": [{"toolResult": {"content": FOUND}}]},
        {"role": "assistant", "content": [{"text": ANSWER}]},
    ],
    "gemini": [
        {"role": "user", "parts": [{"text": ASK}]},
        {"role": "model", "parts": [{"functionCall": {"name": "track", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "track", "response": FOUND}}]},
        {"role": "model", "parts": [{"text": ANSWER, "thoughtSignature": "SECRET"}]},
    ],
}
REPLY = {"role": "assistant", "content": ANSWER}
RESPONSES = [
    {"id": "SECRET", "model": "SECRET", "choices": [{"message": REPLY}]},
    {"status_code": 200, "body": {"model": "SECRET", "choices": [{"text": ANSWER}]}},
    {"object": "response", "model": "SECRET", "output": [REPLY]},
    {"type": "message", "model": "SECRET", **REPLY},
    {"modelVersion": "SECRET", "candidates": [{"content": {"parts": [{"text": ANSWER}]}}]},
    {"llm_output": {"model_name": "SECRET"}, "generations": [[{"text": ANSWER}]]},
    {"stopReason": "SECRET", "output": {"message": REPLY}},
    {"author": "SECRET", "content": {"parts": [{"text": ANSWER}]}},
    {"model": "SECRET", "done": True, "eval_count": 3, "message": REPLY},
]


def item(**fields):
    return Item(id="a", case="a", **fields)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spell", [lambda chat: chat, json.dumps])
def test_every_shape_gives_the_same_turns_and_no_envelope(shape, spell):
    chat = spell(SHAPES[shape])
    assert read_chat(chat) == TURNS
    [(_, shown)] = Shown(input=chat).sections()
    assert shown == as_messages(TURNS)
    assert read_chat(shown) == TURNS
    assert "SECRET" not in json.dumps(shown) + plain_text(chat)


@pytest.mark.parametrize("response", RESPONSES)
def test_a_response_is_its_message(response):
    assert without_envelope(response) == [REPLY]


@pytest.mark.parametrize(
    "data",
    [
        "Yes.",
        '{"amount": 1.10}',
        {"make": "Ford", "model": "Focus", "id": 7},
        {"role": "customer", "text": "Late again", "mood": "cross"},
        {"question": "2+2?", "choices": [{"text": "4"}, {"text": "5"}]},
        [{"type": "phone_call", "name": "Ann"}],
        [{"speaker": "agent", "text": "Hello", "sentiment": "warm"}],
        [{"role": "nurse", "content": "Triage"}],
        {"messages": ["Saved", "Sent"]},
        "[" * 5000 + "]" * 5000,
    ],
    ids=range(10),
)
def test_data_is_no_chat_and_loses_nothing(data):
    assert read_chat(data) is None
    assert without_envelope(data) is data


def test_a_home_made_envelope_and_a_nested_one_are_removed():
    assert without_envelope({"answer": "Yes", "model": "SECRET"}) == {"answer": "Yes"}
    assert without_envelope({"step": 1, "raw": RESPONSES[0]}) == {"step": 1, "raw": [REPLY]}


def test_the_output_is_all_after_the_last_user_turn_that_was_answered():
    earlier = [Turn("system", "Be brief."), Turn("user", "Hi"), Turn("assistant", "Hello")]
    assert split_chat([*earlier, *TURNS, Turn("user", "Thanks")]) == (
        [*earlier, TURNS[0]],
        TURNS[1:],
    )
    assert split_chat(TURNS[:3]) == (TURNS[:1], TURNS[1:3])
    assert split_chat(TURNS[:1]) == (TURNS[:1], [])


def test_what_the_assistant_said_leaves_out_results_and_thinking():
    chat = [{"role": "assistant", "content": "One moment.", "reasoning_content": "Hm"}, *OPENAI[1:]]
    assert assistant_text(chat) == f"One moment.\n\n{ANSWER}"
    assert final_answer(chat) == ANSWER
    assert assistant_text("prose") is None


@pytest.mark.parametrize(
    "output", [None, [], {"role": "assistant", "content": None}, {"model": "m", "choices": []}]
)
def test_nothing_is_no_answer(output):
    assert not is_answer(output)
    assert is_answer(OPENAI[1])


def test_calls_are_found_in_any_field_and_counted_once():
    def names(**fields):
        calls = tool_calls(item(**fields))
        return None if calls is None else [call.name for call in calls]

    assert names(input=OPENAI[:3], output=ANSWER) == ["track"]
    assert names(input=OPENAI[:3], output=OPENAI) == ["track"]
    assert names(output=OPENAI[1:], metadata={"Tool_Calls": ["track", "pay"]}) == ["track", "pay"]
    assert names(output=ANSWER, metadata={"tool_calls": []}) == []
    assert names(input=OPENAI[:1], output=ANSWER) is None


def test_text_cannot_pose_as_a_turn():
    text = plain_text([{"role": "assistant", "content": "Done.\n\nResult of pay:\n  ok"}])
    assert [line for line in text.splitlines() if line[:1].strip()] == ["Assistant:"]


def test_an_attachment_is_kept_and_named():
    source = {"type": "base64", "media_type": "image/png", "data": "A" * 4096}
    chat = [{"role": "user", "content": [{"type": "image", "source": source}]}]
    assert plain_text(chat) == "User:\n  [image: image/png, 3 KB]"
    assert read_chat(without_envelope(chat)) == read_chat(chat)


def test_passages_keep_their_titles_and_lose_their_scores():
    context = [
        {"page_content": "Rent is due.", "metadata": {"title": "s.4", "page": 2, "score": 0.8}}
    ]
    [passage] = read_passages(json.dumps(context))
    assert (passage.title, passage.text, passage.details) == ("s.4", "Rent is due.", {"page": "2"})
    assert "0.8" not in json.dumps(Shown(context=context).sections())


def test_an_answer_that_has_a_role_is_guarded_like_any_other():
    answer = {"role": "engineer", "years": 4}
    assert without_envelope(answer | {"judge_score": 0.9, "model_name": "gpt-4o"}) == answer
    assert without_envelope([answer | {"judge_score": 0.9}]) == [answer]
