"""Markdown as styled lines. Only markers are replaced, so no word or number can be hidden.

A CommonMark parser drops what a reviewer must see: link definitions, a table's extra cells, the
backslashes of LaTeX, and the stars of `2*3*4`. This reads one source line at a time instead.
"""

import re
from collections import deque
from collections.abc import Iterator

from gradetui.model.text import visible
from gradetui.ui.reading.document import CELL_GAP, Line, Mark

CITATION = re.compile(r"(?<![A-Za-z_]{3})\[\^?(\d{1,3}(?:\s?[,–-]\s?\d{1,3}){0,9})\]|【(\d{1,3})】")
_BLOCK = re.compile(
    r"(?P<indent> *+)(?:(?P<fence>`{3,}+(?=[^`]*$)|~{3,}+)|(?P<heading>#{1,6} +)(?=\S)"
    r"|(?P<bullet>[-*+] +)(?=\S)|(?P<number>\d{1,4}[.)] +)(?=\S)|(?P<quote>> )(?!\d))?"
)
_INLINE = re.compile(
    r"(?=[`*_!\[])(?:`(?<!``)(?P<code>[^`]{1,500}+)`(?!`)"
    r"|\*\*(?<![0-9A-Za-z)]\*\*)(?P<strong>[^\s*](?:[^*]|\*(?!\*)){0,500}+)(?<!\s)\*\*"
    r"|(?<![\w*)])\*(?P<emphasis>[^\s*][^*]{0,300}+)(?<!\s)\*(?![\w*])"
    r"|(?P<image>!)?(?<!\w)\[(?P<label>[^\[\]]{0,300}+)\]\((?P<target>[^()]{1,2000}+)\))"
)
_DATA_URL = re.compile(r"data:([\w.+/-]{1,60});base64,[A-Za-z0-9+/=]{40,}+")
_PLACEHOLDER = re.compile(r"\b[\w.+-]{1,30}/[\w.+-]{1,40}, [\d,]+ characters of data")
_TABLE_RULE = re.compile(r" *+\|?(?: *+:?-++:? *+\|)++(?: *+:?-++:? *+)?$")
_CELL_END = re.compile(r"(?<!\\)\|")
_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05ea\u0620-\u06d3]")
_DIRECTION_MARKS = re.compile("[\u061c\u200e\u200f]")
_LONGEST_GAP = 10  # blank lines that are shown as one, with no remark


def source_lines(text: str) -> list[str]:
    """The lines of some text, in which every character can be seen."""
    return visible(text.replace("\r\n", "\n")).expandtabs(4).split("\n")


def without_base64(text: str) -> str:
    return _DATA_URL.sub(lambda url: f"{url[1]}, {len(url[0]):,} characters of data", text)


def markdown_lines(text: str) -> Iterator[Line]:
    if _RIGHT_TO_LEFT.search(text):  # there they are ordinary, and symbols would litter the text
        text = _DIRECTION_MARKS.sub("", text)
    urls = deque(url[0] for url in _DATA_URL.finditer(text))
    for line in _lines(source_lines(without_base64(text))):
        for placeholder in _PLACEHOLDER.findall(line.text) if urls else ():
            if urls and placeholder == without_base64(urls[0]):
                url = urls.popleft()
                line.images = (*line.images, url) if url.startswith("data:image/") else line.images
        yield line


def _lines(lines: list[str]) -> Iterator[Line]:
    at = 0
    while at < len(lines):
        source, start = lines[at], at
        block = _BLOCK.match(source)
        assert block
        at += 1
        if block.end() == len(source) and not block["fence"]:
            while at < len(lines) and not lines[at].strip(" "):
                at += 1
            if at - start > _LONGEST_GAP:
                yield Line(f"({at - start:,} blank lines)", "faint")
            elif start and at < len(lines):
                yield Line()
        elif fence := block["fence"]:
            if language := source[block.end() :].strip():
                yield Line(language, "faint", lead="╭ ", hang="│ ")
            while at < len(lines) and not _closes(lines[at], fence):
                yield Line(lines[at], "code", lead="│ ", hang="│ ↪ ", language=language)
                at += 1
            at += 1
        elif "|" in source and at < len(lines) and _TABLE_RULE.match(lines[at]):
            at += 1
            while at < len(lines) and "|" in lines[at]:
                at += 1
            yield from _table([source, *lines[start + 2 : at]])
        else:
            yield _prose(source[block.end() :], block)


def _closes(line: str, fence: str) -> bool:
    return line.strip().startswith(fence) and not line.strip().strip(fence[0])


def _prose(source: str, block: re.Match[str]) -> Line:
    text, marks = _inline(source)
    if "[" in text or "【" in text:
        marks += [(*citation.span(), "citation") for citation in CITATION.finditer(text)]
    indent = block["indent"]
    if block["heading"]:
        return Line(text, "heading", marks)
    if block["quote"]:
        return Line(text, "emphasis", marks, f"{indent}▎ ", f"{indent}▎ ")
    marker = "• " if block["bullet"] else block["number"] or ""
    lead = indent + marker if marker or len(indent) > 1 else ""
    return Line(text, "", marks, lead, " " * len(lead))


def _inline(source: str) -> tuple[str, list[Mark]]:
    pieces: list[str] = []
    marks: list[Mark] = []
    length = done = 0

    def add(text: str, style: str = "") -> None:
        nonlocal length
        if style:
            marks.append((length, length + len(text), style))
        pieces.append(text)
        length += len(text)

    for markup in _INLINE.finditer(source):
        add(source[done : markup.start()])
        done = markup.end()
        if markup["image"]:
            add(f"[image: {markup['label']}]" if markup["label"] else "[image]", "call")
        elif markup["target"]:
            add(f"[{markup['label']}]" if markup["label"].isdecimal() else markup["label"], "key")
        else:
            assert markup.lastgroup
            add(markup[markup.lastgroup], markup.lastgroup)
        if markup["target"]:
            add(f" ({markup['target']})", "faint")
    return "".join(pieces) + source[done:], marks


def _table(sources: list[str]) -> Iterator[Line]:
    rows = [_CELL_END.split(row.strip().removeprefix("|").removesuffix("|")) for row in sources]
    columns = max(map(len, rows))
    for number, row in enumerate(rows):
        texts, cells, start = [], [], 0
        marks: list[Mark] = []
        for cell in row + [""] * min(columns - len(row), 50):
            text, inner = _inline(cell.strip().replace("\\|", "|"))
            marks += [(start + a, start + b, style) for a, b, style in inner]
            texts.append(text)
            cells.append((start, start + len(text)))
            start += len(text) + len(CELL_GAP)
        yield Line(CELL_GAP.join(texts), "" if number else "strong", marks, cells=cells)
