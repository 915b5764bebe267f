"""A pack as one HTML file. Python renders every item, and page.js only shows them."""

import base64
import hashlib
import re
from collections.abc import Collection, Iterable
from importlib.resources import files

import msgspec
from markupsafe import Markup
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.labelling.packs.model import ANSWERS_FORMAT, Pack
from gradetui.labelling.packs.page.markup import prose, render_item
from gradetui.model.items import Shown, as_text
from gradetui.ui.pages import render_page
from gradetui.ui.reading import wording

_PACKAGE = "gradetui.labelling.packs.page"
# Each makes a page of about 25 MB, which is as much as mail carries.
_MOST_TEXT = 5_000_000  # characters
_MOST_WITH_IMAGES = 25_000_000
_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}+")


def page_html(pack: Pack, practised: Collection[str] = ()) -> str:
    """`practised` has the ids of the rubrics whose examples the reviewer knows already."""
    texts, practice = dict(pack.shown), []
    for index, rubric in enumerate(pack.rubrics):
        for example in () if rubric.id in practised else rubric.examples:
            shown = example.shown(rubric.show)
            texts[shown.content_hash()] = shown
            question = {"rubric": index, "content_hash": shown.content_hash()}
            practice.append(question | {"label": example.label, "why": example.why})
    _check_size(texts.values())
    items = {key: render_item(shown) for key, shown in (texts | _lacking_context(pack)).items()}
    data = {
        "format": ANSWERS_FORMAT,
        "manifest": msgspec.to_builtins(pack.manifest),
        "labels": wording.LABEL_NAMES,
        "rubrics": [wording.answer_names(rubric) for rubric in pack.rubrics],
        "practice": practice,
        "links": {key: item.links for key, item in items.items()},
        "previews": {key: item.preview for key, item in items.items()},
    }
    return render_page(
        _PACKAGE,
        "page.html",
        data=data,
        items=items,
        rubrics=pack.rubrics,
        inlined=_inlined,
        policy_hash=_policy_hash,
        prose=prose,
        wording=wording,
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


def _inlined(name: str) -> Markup:
    return Markup((files(_PACKAGE) / "templates" / name).read_text(encoding="utf-8"))


def _policy_hash(name: str) -> Markup:
    """By which the page's security policy allows this script or style, and nothing else."""
    digest = base64.b64encode(hashlib.sha256(_inlined(name).encode()).digest()).decode()
    return Markup(f"sha256-{digest}")
