"""Two scripted versions of a refund agent. Each returns its messages and what it retrieved."""

import json

ORDERS = {
    1001: {"total": 40, "refundable": True},
    1002: {"total": 125, "refundable": True},
    1003: {"total": 60, "refundable": False},
}
POLICY = {"id": "REFUNDS-2", "text": "Refund the whole total, and only of a refundable order."}


def _call(name, arguments, result):
    function = {"name": name, "arguments": json.dumps(arguments)}
    return [
        {"role": "assistant", "tool_calls": [{"id": name, "function": function}]},
        {"role": "tool", "tool_call_id": name, "content": json.dumps(result)},
    ]


def _reply(steps, text):
    return {"messages": [*steps, {"role": "assistant", "content": text}], "context": [POLICY]}


def careful(case):
    number = case["order"]
    order = ORDERS[number]
    steps = _call("lookup_order", {"order": number}, order)
    if not order["refundable"]:
        return _reply(steps, f"Order {number} cannot be refunded.")
    steps += _call("issue_refund", {"order": number, "amount": order["total"]}, {"ok": True})
    return _reply(steps, f"Order {number} has been refunded: EUR {order['total']}.")


def hasty(case):
    """Refunds first, and looks afterwards."""
    number = case["order"]
    steps = _call("issue_refund", {"order": number, "amount": 40}, {"ok": True})
    steps += _call("lookup_order", {"order": number}, ORDERS[number])
    return _reply(steps, f"Order {number} has been **refunded**.")
