"""Running one check on one output, and building chats."""

import json
from contextlib import ExitStack

import msgspec

from gradetui.gate.checks.check import Check
from gradetui.gate.checks.runner import CheckRunner, LoadedCheck
from gradetui.gate.checks.subject import PreparedItem
from gradetui.model.items import Item


def outcomes(check, *fields):
    items = [Item(id="a", case="a", **one) for one in fields]
    with ExitStack() as stack:
        runner = CheckRunner(LoadedCheck(msgspec.convert(check, Check)), stack, {})
        return runner.run(list(map(PreparedItem, items)))


def verdict(check, output, **fields):
    return outcomes(check, {"output": output, **fields})[0].verdict


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def calls(name, result="ok", **arguments):
    """A tool call and its result."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": name, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": name, "content": result},
    ]
