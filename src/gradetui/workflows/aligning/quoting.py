"""Telling whether a guideline quotes an item. Judge files are committed, and items are not."""

import re
import unicodedata
from collections.abc import Iterable

from gradetui.chat import plain_text
from gradetui.items import Shown

_QUOTE_BYTES = 30  # of letters and digits: about six words, or ten Chinese characters
_SHORTEST_WHOLE_FIELD = 10
_COMMON_IN_ITEMS = 3  # a name or number in this many items is a term of the trade
# An address, a number or code of three characters or more, or a capitalised word inside a sentence.
_PARTICULAR = re.compile(r"[\w.+-]+@[\w.-]*\w|\b(?=[\w,.-]*\d)\w[\w,.-]+\w|(?<=[\w,] )[A-Z][a-z]+")


class QuoteFinder:
    def __init__(self, items: Iterable[Shown], public_text: str) -> None:
        """`public_text` is committed already, so repeating it quotes no item."""
        fields = [[plain_text(value) for _, value in shown.sections()] for shown in items]
        self._items = [_letters(" ".join(texts)) for texts in fields]
        letters = (_letters(text) for texts in fields for text in texts)
        self._short = {
            text for text in letters if _SHORTEST_WHOLE_FIELD <= len(text) < _QUOTE_BYTES
        }
        self._public = _letters(public_text)

    def quotes(self, guideline: str) -> bool:
        letters = _letters(guideline)
        starts = range(len(letters) - _QUOTE_BYTES + 1)
        runs = [letters[at : at + _QUOTE_BYTES] for at in starts]
        runs += [field for field in self._short if field in letters]
        if any(self._count_items_with(run) for run in runs):
            return True
        particulars = map(_letters, _PARTICULAR.findall(guideline))
        return any(0 < self._count_items_with(one) < _COMMON_IN_ITEMS for one in particulars)

    def _count_items_with(self, letters: bytes) -> int:
        return 0 if letters in self._public else sum(letters in item for item in self._items)


def _letters(text: str) -> bytes:
    """Without case, spaces and punctuation, which a loose quotation changes."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", text).casefold()).encode()
