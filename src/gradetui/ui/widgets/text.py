"""Users' text and report lines, made safe for stock widgets."""

from collections.abc import Iterable

from rich.text import Text
from textual.content import Content, Span
from textual.widget import Widget

from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import plain_text
from gradetui.model.text import one_line, visible
from gradetui.ui.reading.markdown import markdown_lines
from gradetui.ui.terminal import Line, as_rich

_WIDEST = 200
_TONES = {
    "plain": "",
    "strong": "bold",
    "good": "bold $success",
    "bad": "bold $error",
    "unsure": "bold $warning",
}


def inert(text: str, style: str = "") -> Content:
    """Users' text for a widget, which would read a string as markup. `style` may use `$names`."""
    content = Content(visible(text).expandtabs(4))
    return content.stylize(style) if style else content


def inert_cell(text: str, width: int = 80, style: str = "") -> Text:
    """The start of some text on one line, for a DataTable's cell or heading."""
    return Text(one_line(text, width), style, no_wrap=True, end="")


def preview(content: object) -> str:
    """The start of some content. A chat is known by the last turn in which something was said."""
    if content is None:
        return ""
    said = [turn.text for turn in read_chat(content) or [] if turn.text]
    start = (said[-1] if said else plain_text(content))[: _WIDEST * 8]
    return one_line(" ".join(line.text for line in markdown_lines(start)), _WIDEST)


def toned_content(lines: Iterable[Line]) -> Content:
    """Report lines for a Static. Users' text in them stays inert."""
    text = Text("\n").join(map(as_rich, lines))
    spans = [Span(a, b, _TONES.get(str(tone), str(tone))) for a, b, tone in text.spans]
    return Content(text.plain, [span for span in spans if span.style])


class TitleBar(Widget):
    """A title and where it belongs at the left, and counts at the right."""

    DEFAULT_CLASSES = "top-bar"
    _left = _right = Content()

    def show(self, title: str, places: list[str], counts: str) -> None:
        where = "".join(f" · {one_line(place, 200)}" for place in places)
        self._left = inert(one_line(title), "bold $primary") + inert(where, "dim")
        self._right = inert(f"  {counts}")
        self.refresh()

    def render(self) -> Content:
        room = max(1, self.size.width - self._right.cell_length)
        return self._left.truncate(room, ellipsis=True, pad=True) + self._right
