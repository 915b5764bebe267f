"""Users' text for stock widgets, which would read a plain string as markup."""

from rich.text import Text
from textual.content import Content

from gradetui.text import one_line, visible


def inert(text: str, style: str = "") -> Content:
    """For a Static, Label, Option, tab or border title. `style` may use `$variables`."""
    content = Content(visible(text).expandtabs(4))
    return content.stylize(style) if style else content


def inert_cell(text: str, width: int = 80, style: str = "") -> Text:
    """The start of some text on one line, for a DataTable's cell or heading."""
    return Text(one_line(text, width), style, no_wrap=True, end="")
