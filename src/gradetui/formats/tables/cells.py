"""Lists that a spreadsheet's cell holds as text: JSON, or as pandas writes them."""

from typing import Any

from gradetui.formats.json_text import embedded_value
from gradetui.formats.tables.chat_items import is_message_list


def decode_cells(fields: dict[str, Any]) -> None:
    """Turn the passages, chats and lists of a sheet's row from text into what they spell.

    Other JSON stays text, as that is what the model was given or wrote.
    """
    for name in ("input", "output", "context", "expected", "criteria"):
        cell = fields.get(name)
        text = cell.strip() if type(cell) is str else ""
        if text[:1] == "[" and type(found := embedded_value(text)) is list:
            is_compared = name == "expected" and str(fields.get("output"))[:1] == "["
            is_prose = name in ("input", "output") and not is_message_list(found)
            if not (is_compared or is_prose):
                fields[name] = found
