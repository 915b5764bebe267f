"""One line that stands for an item's text in a list."""

from gradetui.chat import plain_text, read_chat
from gradetui.items import Content
from gradetui.text import one_line

_WIDEST = 200


def preview(content: Content | None) -> str:
    """The start of some content. A chat is known by the last turn in which something was said."""
    if content is None:
        return ""
    said = [turn.text for turn in read_chat(content) or [] if turn.text]
    return one_line(said[-1] if said else plain_text(content), _WIDEST)
