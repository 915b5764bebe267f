"""The clock on which Textual stamps each key as it is read."""

from textual.message import Message


def now() -> float:
    return Message().time
