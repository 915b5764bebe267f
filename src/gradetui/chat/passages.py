"""Retrieved passages, as retrievers and vector stores write them."""

import re
from typing import Any

from msgspec import Struct

from gradetui.chat.values import object_at, parsed, spaced_json, text_at

_TEXT_KEYS = ("text", "page_content", "pageContent", "content", "chunk", "passage", "snippet")
_TITLE_KEYS = ("title", "name", "heading", "file_name", "filename")
_SOURCE_KEYS = ("url", "source", "uri", "link", "doc_uri", "doc_id", "id")
RANKING_KEY = re.compile(r"score|similarity|distance|embedding|^(rank|relevance|vector)$", re.I)


class Passage(Struct):
    text: str
    title: str = ""
    source: str = ""  # an address, or the id by which an answer would cite it
    details: dict[str, str] = {}  # whatever else it says, such as a date or page. No scores.


def read_passages(content: Any) -> list[Passage] | None:
    """The passages of a list of texts or documents, which may be JSON text. Else None."""
    entries = parsed(content)
    if type(entries) is not list or not entries:
        return None
    passages = []
    for entry in entries:
        if (passage := _passage(entry)) is None:
            return None
        passages.append(passage)
    return passages


def _passage(entry: Any) -> Passage | None:
    if type(entry) is not dict:
        return Passage(entry) if type(entry) is str else None
    entry = object_at(entry, "kwargs", "document", "node") or entry
    own = {key.removeprefix("document."): value for key, value in entry.items()}
    key = next((key for key in _TEXT_KEYS if type(own.get(key)) is str), None)
    if key is None or "role" in own:
        return None
    text = own.pop(key)
    if type(metadata := parsed(own.get("metadata"))) is dict:
        del own["metadata"]
        own = metadata | {name: value for name, value in own.items() if value is not None}
    if own.get("type") == "Document":
        del own["type"]
    details = {
        name: spaced_json(value)
        for name, value in own.items()
        if value not in (None, "", [], {}) and not RANKING_KEY.search(name)
    }
    title, source = _take(details, _TITLE_KEYS), _take(details, _SOURCE_KEYS)
    return Passage(text, title, source, details)


def _take(details: dict[str, str], keys: tuple[str, ...]) -> str:
    return next((details.pop(key) for key in keys if text_at(details, key)), "")
