"""A scripted judge for the demo. It knows the invented outputs' phrases, and no others."""

from typing import Any

STATED = ("has the funds",)
IMPLIED = ("All done", "went through", "on their side")


def get_assert(output: str, context: dict[str, Any]) -> dict[str, Any]:
    if any(phrase in output for phrase in STATED):
        return {"score": 0.1, "reason": "Scripted: it says that the money has arrived."}
    if any(phrase in output for phrase in IMPLIED):
        return {"score": 0.5, "reason": "Scripted: it may imply that the money has arrived."}
    return {"score": 0.9, "reason": "Scripted: it claims no more than the record shows."}
