"""LaTeX as MathML, which browsers draw themselves.

LaTeX can hide text, with `\\phantom`, a colour, an overlap or a comment. So a formula is drawn only
if it is made of plain parts and loses no letter or digit. Any other stays as it was written.
"""

import html
import re
import unicodedata
from collections import Counter
from xml.etree.ElementTree import Element, tostring

from markupsafe import Markup

from gradetui.model.text import visible

# "$5 or $10" is money and `\[1\]` is Markdown, so there a formula needs some sign of being one.
FORMULA = re.compile(
    r"\$\$(?P<display>[^$]{1,2000}+)\$\$"
    r"|(?<!\\)\\\[(?![\w ,]*+\\\])(?P<bracketed>(?:[^\\]|\\[^\[\]]){1,2000}+)\\\]"
    r"|(?<!\\)\\\((?P<inline>(?:[^\\\n]|\\[^()]){1,2000}+)\\\)"
    r"|(?<![\\\w$])\$(?P<dollars>[A-Za-z]|(?=[^$\n]{0,500}[\\^_=])[^\s$][^$\n]{0,500}+)"
    r"(?<![\s\\])\$(?!\w)"
)
_TAGS = {
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mstyle", "mfrac", "msqrt", "mroot"),
    *("msub", "msup", "msubsup", "munder", "mover", "munderover", "mtable", "mtr", "mtd"),
    "menclose",
}
_KEPT_ATTRIBUTES = re.compile(
    r"(display|displaystyle|mathvariant|stretchy|fence|form|accent|largeop|movablelimits)=[\w-]+"
    r"|linethickness=0|width=[0-2](\.\d+)?em|notation=box"
)
_SPACING = {
    *("xmlns", "width", "lspace", "rspace", "minsize", "maxsize", "scriptlevel", "linebreak"),
    *("columnalign", "columnspacing", "rowspacing", "columnlines", "rowlines"),
}
# Comments are dropped unseen, and a macro can grow without limit.
_NOT_DRAWN = re.compile(r"(?<!\\)%|\\(def|let|(re)?new[a-z]+|Declare[A-Za-z]+)(?![A-Za-z])")
_COMMAND = re.compile(
    r"\\begin\{array\}\{[lcr| ]*\}|\\(begin|end)\{(array|align|cases|equation|[pbvBV]?matrix)\*?\}"
    r"|\\[A-Za-z]+"
)


def mathml(formula: re.Match[str]) -> Markup | None:
    """A match of FORMULA as a `<math>` element, or None if it should be read as written."""
    from latex2mathml.converter import convert_to_element

    # The library lacks `aligned`, and would space the comma of `1{,}000` as in a list.
    latex = formula[formula.lastgroup or 0].replace("{aligned}", "{align*}")
    latex = latex.replace("{,}", r"\text{,}")
    if _NOT_DRAWN.search(latex):
        return None
    is_block = formula.lastgroup in ("display", "bracketed")
    try:
        math = convert_to_element(latex, display="block" if is_block else "inline")
        is_plain = all(map(_make_plain, math.iter()))
        markup = tostring(math, encoding="unicode", short_empty_elements=False)
    except Exception:  # the library's errors for bad LaTeX have no common base
        return None
    lost = _letters(_COMMAND.sub("", latex)) - _letters("".join(math.itertext()))
    return Markup(markup) if is_plain and not lost else None


def _make_plain(element: Element) -> bool:
    """Drop an element's spacing and decode its text. False if it does more than lay text out."""
    kept = {
        name: value
        for name, value in element.items()
        if _KEPT_ATTRIBUTES.fullmatch(f"{name}={value}")
    }
    is_plain = element.tag in _TAGS and element.attrib.keys() <= kept.keys() | _SPACING
    element.attrib = kept
    element.text = visible(html.unescape(element.text or ""))
    return is_plain and not _COMMAND.search(element.text)  # a command that the library lacks


def _letters(text: str) -> Counter[str]:
    return Counter(filter(str.isalnum, unicodedata.normalize("NFKC", text)))
