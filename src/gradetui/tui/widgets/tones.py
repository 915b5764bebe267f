"""Report lines and table cells in the colours of the app's theme."""

from collections.abc import Iterable, Mapping

from rich.style import Style
from rich.text import Span, Text
from textual.content import Content

from gradetui.reports.terminal import Line, as_rich

# For each tone of `reports.terminal`: its style in a widget, and its name in `text_styles`.
_TONES = {
    "plain": ("", ""),
    "strong": ("bold", "strong"),
    "dim": ("dim", "faint"),
    "good": ("bold $success", "pass"),
    "bad": ("bold $error", "fail"),
    "unsure": ("bold $warning", "unsure"),
}


def toned_content(lines: Iterable[Line]) -> Content:
    """For a Static. Users' text in the lines stays inert."""
    text = Text("\n").join(map(as_rich, lines))
    content = Content(text.plain)
    for start, end, style in text.spans:
        if name := _TONES[style][0] if isinstance(style, str) and style in _TONES else str(style):
            content = content.stylize(name, start, end)
    return content


def toned_text(line: Line, styles: Mapping[str, Style]) -> Text:
    """For a DataTable. A style may be a tone, or a name among `styles`."""
    text = as_rich(line)
    names = {tone: name for tone, (_, name) in _TONES.items()}
    text.spans = [
        Span(start, end, styles[names.get(style, style)] if isinstance(style, str) else style)
        for start, end, style in text.spans
    ]
    return text
