"""A pack as one HTML file. Python renders every item, and page.js only shows them."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable
from importlib.resources import files
from typing import NamedTuple

import msgspec
from markupsafe import Markup
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.labelling.packs.model import Pack
from gradetui.labelling.packs.page.answers import ANSWERS_FORMAT
from gradetui.labelling.packs.page.markup import prose, render_item
from gradetui.model.items import Shown, as_text
from gradetui.ui.pages import render_page
from gradetui.ui.reading.wording import (
    BOXES,
    GRADING_KEYS,
    LABEL_NAMES,
    MARKS,
    READING_KEYS,
    answer_names,
)

_PACKAGE = "gradetui.labelling.packs.page"
# Each makes a page of about 25 MB, which is as much as mail carries.
_MOST_TEXT = 5_000_000  # characters
_MOST_WITH_IMAGES = 25_000_000
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}+")


class _Inlined(NamedTuple):
    text: Markup
    hash: Markup  # by which the page's security policy allows it, and nothing else


def page_html(pack: Pack, practised: Collection[str] = ()) -> str:
    """`practised` has the ids of the rubrics whose examples the reviewer knows already."""
    questions = pack.manifest.questions
    examples = [
        (number, example, example.shown(rubric.show))
        for number, rubric in enumerate(pack.rubrics)
        if rubric.id not in practised
        for example in rubric.examples
    ]
    texts = pack.shown | {shown.content_hash(): shown for _, _, shown in examples}
    _check_size(texts.values())
    numbers = {content_hash: number for number, content_hash in enumerate(texts)}
    items = [render_item(shown) for shown in (texts | _lacking_context(pack)).values()]
    data = {
        "format": ANSWERS_FORMAT,
        "manifest": msgspec.to_builtins(pack.manifest),
        "code": pack.manifest.id[:6],
        "labels": LABEL_NAMES,
        "rubrics": [answer_names(rubric) for rubric in pack.rubrics],
        "questions": [
            {
                "rubric": question.rubric,
                "item": numbers[question.content_hash],
                "about": question.item,
            }
            for question in questions
        ],
        "practice": [
            {
                "rubric": rubric,
                "item": numbers[shown.content_hash()],
                "label": example.label,
                "why": example.why,
            }
            for rubric, example, shown in examples
        ],
        "links": [item.links for item in items],
        "previews": [item.preview for item in items],
    }
    return render_page(
        _PACKAGE,
        "page.html",
        data=data,
        items=items,
        rubrics=pack.rubrics,
        script=_inlined("page.js"),
        style=_inlined("page.css"),
        prose=prose,
        labels=LABEL_NAMES,
        boxes=BOXES,
        marks=MARKS,
        keys=GRADING_KEYS | READING_KEYS,
    )


def _lacking_context(pack: Pack) -> dict[str, Shown]:
    """Where others have a context, these get an empty one, so that the page says they have none."""
    asked = {
        question.content_hash: pack.shown[question.content_hash]
        for question in pack.manifest.questions
        if "context" in pack.rubrics[question.rubric].show
    }
    lacking = {key: replace(shown, context=[]) for key, shown in asked.items() if not shown.context}
    return lacking if len(lacking) < len(asked) else {}


def _check_size(items: Iterable[Shown]) -> None:
    texts = [as_text(content) for shown in items for _, content in shown.sections()]
    if (
        sum(map(len, texts)) > _MOST_WITH_IMAGES
        or sum(len(_BASE64.sub("", text)) for text in texts) > _MOST_TEXT
    ):
        raise InputError(
            f"a page holds up to {_MOST_TEXT:,} characters, or {_MOST_WITH_IMAGES:,} with images.",
            "Give a smaller --count, or name the pack .db to grade it in a terminal.",
        )


def _inlined(name: str) -> _Inlined:
    text = (files(_PACKAGE) / "templates" / name).read_text(encoding="utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return _Inlined(Markup(text), Markup(f"sha256-{digest}"))
