"""An item's boxes as HTML, from the same documents, marks and evidence links as the terminal's."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from gradetui.labelling.packs.page.formulas import FORMULA, mathml
from gradetui.model.items import Shown
from gradetui.model.text import one_line
from gradetui.ui.reading.contents import text_lines
from gradetui.ui.reading.document import Document, Line, Mark
from gradetui.ui.reading.item import ReadableItem
from gradetui.ui.reading.wording import BOXES

_IMAGE = re.compile(r"data:image/(png|jpe?g|gif|webp|avif|bmp);base64,[A-Za-z0-9+/=\s]+")
_PASSAGE_NUMBER = re.compile(r" *\[\d+\] ")
_LONGEST_HIGHLIGHTED = 20_000  # characters of code
_MOST_LINKED = 200  # sentences of one output
_LEGEND = {
    "differs": "not as in the sources",
    "unsupported": "nothing similar found",
    "changed": "not as Expected",
}
_TOKEN_STYLES = {
    "Token.Keyword": "keyword",
    "Token.Comment": "comment",
    "Token.Literal.String": "string",
    "Token.Literal.Number": "number",
    "Token.Name.Function": "function",
    "Token.Name.Class": "function",
    "Token.Name.Tag": "keyword",
}


class RenderedBox(NamedTuple):
    about: str
    html: Markup
    source: str
    starts_at_end: bool


class RenderedItem(NamedTuple):
    boxes: dict[str, RenderedBox]
    links: list[list[str]]  # for each sentence of the output, what to say of each of its matches
    preview: str
    legend: dict[str, str]  # for the marks that the output has


def render_item(shown: Shown) -> RenderedItem:
    """A mark whose style has a colon is for the script: `claim:2`, or `differs:2.0` for a pair."""
    item, sources = ReadableItem(shown), ReadableItem(shown, as_source=True).boxes
    marks = item.marks
    used = {style for _, _, style in marks["Output"]}
    legend = {style: words for style, words in _LEGEND.items() if style in used}
    links = []
    for number, span in enumerate(item.claim_spans[:_MOST_LINKED]):
        matches = item.matches(span)
        links.append([match.description for match in matches])
        marks["Output"].append((*span, f"claim:{number}"))
        for rank, match in enumerate(matches):
            for name, side in match.marks.items():
                marks[name] += [(a, b, f"{style}:{number}.{rank}") for a, b, style in side]
    boxes = {}
    for name, document in item.boxes.items():
        remark = item.remark if name == "Output" else ""
        boxes[name] = RenderedBox(
            about=" · ".join(filter(None, [BOXES[name].partition(".")[0], document.shape, remark])),
            html=_HtmlWriter(document, marks[name]).html(),
            source=sources[name].text if name in sources else "",
            starts_at_end=name == "Input" and document.is_chat,
        )
    return RenderedItem(boxes, links, one_line(item.boxes["Output"].text, 100), legend)


def prose(text: str) -> Markup:
    return _HtmlWriter(Document(text_lines(text)), []).html()


def count_images(items: Iterable[Shown]) -> int:
    """How many images the page draws. A judge sees none of them."""
    documents = (document for shown in items for document in ReadableItem(shown).boxes.values())
    return sum(len(_images(line)) for document in documents for line in document.lines)


def _images(line: Line) -> list[str]:
    return [url for url in line.images if _IMAGE.fullmatch(url)]


class _Formula(NamedTuple):
    start: int
    end: int
    html: Markup


class _HtmlWriter:
    """Marks overlap freely, so the text is cut at every edge of one, into spans that never nest."""

    def __init__(self, document: Document, marks: Iterable[Mark]) -> None:
        self._document, self._lines = document, document.lines
        has_speakers = any(line.style == "lead" for line in self._lines)
        self._speech_indent = 2 if has_speakers else 0
        formulas = list(_formulas(document))
        self._drawn = {formula.start: formula.html for formula in formulas}
        self._inside = {at: each for each in formulas for at in range(each.start + 1, each.end)}
        changes: dict[int, Counter[str]] = defaultdict(Counter)
        edges = [(formula.start, formula.end, "") for formula in formulas]
        lines = zip(document.lines, document.starts, strict=False)
        in_lines = [(at + a, at + b, style) for line, at in lines for a, b, style in line.marks]
        for start, end, style in [*in_lines, *_code_marks(document), *marks, *edges]:
            inside = self._inside.get(start)
            changes[inside.start if inside else start][style] += 1
            changes[self._past_formula(end)][style] -= 1
        self._cuts = sorted({0, *changes})
        self._styles: list[list[str]] = []  # of the text from each cut to the next
        active: Counter[str] = Counter()
        for cut in self._cuts:
            active += changes[cut]
            self._styles.append(list(filter(None, active)))

    def html(self) -> Markup:
        folds = {at: fold for fold in self._document.folds for at in range(fold.first, fold.stop)}
        parts = []
        for fold, numbers in groupby(range(len(self._lines)), folds.get):
            html = "".join(self._passages(numbers))
            summary = fold and f"<summary>{escape(fold.label)}</summary>"
            parts.append(f"<details>{summary}{html}</details>" if fold else html)
        return Markup("".join(parts))

    def _passages(self, numbers: Iterable[int]) -> Iterator[str]:
        for passage, (first, *rest) in groupby(numbers, lambda at: self._lines[at].passage):
            is_gap = first and self._lines[first - 1].passage and not self._lines[first].text
            if numbered := passage and _PASSAGE_NUMBER.match(self._lines[first].lead):
                html = "".join(self._blocks([first, *rest], numbered.end()))
                yield f'<div class="passage"><b>[{passage}]</b><div>{html}</div></div>'
            elif not is_gap:
                yield from self._blocks([first, *rest], self._speech_indent)

    def _blocks(self, numbers: Iterable[int], indent: int) -> Iterator[str]:
        def kind(at: int) -> str:
            return "table" if self._lines[at].cells else self._lines[at].style

        for name, group in groupby(numbers, kind):
            if name == "table":
                yield self._table(list(group))
            elif name == "code":
                yield '<pre dir="ltr">\n' + "\n".join(map(self._line_text, group)) + "</pre>"
            else:
                yield from (self._paragraph(at, indent) for at in group)

    def _paragraph(self, at: int, indent: int) -> str:
        line, text = self._lines[at], self._line_text(at)
        if not text and self._document.starts[at] in self._inside:
            return ""
        lead = line.lead[indent:].replace("╭ ", "")
        marker = f'<span class="marker">{escape(lead)}</span>' if lead else ""
        body = f"{marker}<span>{text}</span>" if text or lead.strip() else ""
        return f'<div class="line {line.style}" dir="auto">{body}</div>{self._pictures(at)}'

    def _table(self, numbers: Sequence[int]) -> str:
        rows = []
        for at in numbers:
            tag, offset = "th" if at == numbers[0] else "td", self._document.starts[at]
            cells = [self._text(offset + a, offset + b) for a, b in self._lines[at].cells]
            cells[-1] += self._pictures(at)
            rows.append("<tr>" + "".join(f'<{tag} dir="auto">{cell}</{tag}>' for cell in cells))
        return f'<div class="table"><table>{"".join(rows)}</table></div>'

    def _pictures(self, at: int) -> str:
        urls = _images(self._lines[at])
        return "".join(f'<img src="{url}" alt="Attached image">' for url in urls)

    def _line_text(self, at: int) -> str:
        start = self._document.starts[at]
        return self._text(start, start + len(self._lines[at].text))

    def _text(self, start: int, end: int) -> str:
        """A formula of several lines is drawn whole on the first of them."""
        start, end = self._past_formula(start), self._past_formula(end)
        parts = []
        while start < end:
            following = bisect_right(self._cuts, start)
            stop = min([end, *self._cuts[following : following + 1]])
            html = self._drawn.get(start) or escape(self._document.text[start:stop])
            parts.append(_span(html, self._styles[following - 1]))
            start = stop
        return "".join(parts)

    def _past_formula(self, offset: int) -> int:
        return self._inside[offset].end if offset in self._inside else offset


def _span(html: str, styles: Sequence[str]) -> str:
    values: dict[str, list[str]] = defaultdict(list)
    for style in styles:
        name, _, number = style.partition(":")
        if name == "claim":
            values["data-claim"].append(number)
        else:
            values["data-pair" if number else "class"].append(style)
    attributes = "".join(f' {name}="{" ".join(words)}"' for name, words in values.items())
    return f"<span{attributes}>{html}</span>" if attributes else html


def _formulas(document: Document) -> Iterator[_Formula]:
    """Those that Markdown left whole: none in code, or across cells, bullets or emphasis."""
    for formula in FORMULA.finditer(document.text):
        start, end = formula.span()
        first, last = document.line_at(start), document.line_at(end - 1)
        line, *more = document.lines[first : last + 1]
        left, right = start - document.starts[first], end - document.starts[first]
        is_whole = (
            line.style != "code"
            and (not line.cells or any(a <= left and right <= b for a, b in line.cells))
            and not any(
                style != "citation" and (left < a < right or left < b < right or style == "code")
                for a, b, style in line.marks
                if a < right and left < b
            )
            and not any(other.style or other.marks or other.lead.strip() for other in more)
            and all(other.fold == line.fold for other in more)
        )
        if is_whole and (html := mathml(formula)):
            yield _Formula(start, end, html)


def _code_marks(document: Document) -> Iterator[Mark]:
    from pygments.lexers import find_lexer_class_by_name
    from pygments.util import ClassNotFound

    def language_of(at: int) -> str:
        return document.lines[at].language if document.lines[at].style == "code" else ""

    for language, group in groupby(range(len(document.lines)), language_of):
        numbers = list(group)
        start, end = document.starts[numbers[0]], document.starts[numbers[-1] + 1]
        if not language or end - start > _LONGEST_HIGHLIGHTED:
            continue
        try:
            lexer = find_lexer_class_by_name(language.split()[0])()
        except ClassNotFound:
            continue
        for at, token, text in lexer.get_tokens_unprocessed(document.text[start : end - 1] + "\n"):
            styles = (_TOKEN_STYLES.get(str(kind)) for kind in token.split())
            if style := next(filter(None, styles), None):
                yield start + at, start + at + len(text), style
