"""A pack as a small session of its own, which the expert opens with `gradetui label`."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from gradetui.errors import InputError
from gradetui.labelling.packs.model import Manifest, Pack, Question, ReturnedAnswer, ReturnedPack
from gradetui.labelling.queue import RubricCards
from gradetui.model.items import Content, Item
from gradetui.store.cards import add_cards
from gradetui.store.connect import create_session, inspect_session
from gradetui.store.items import add_items
from gradetui.store.pack_checks import read_pack
from gradetui.store.rubrics import add_rubric
from gradetui.store.session import new_settings


def write_session_file(pack: Pack, path: Path, practised: Collection[str]) -> None:
    manifest = pack.manifest
    if manifest.reviewer is None:
        cause = "a .db pack is for one reviewer, and none is named."
        raise InputError(cause, "Name it .html or .xlsx.", file=path)
    fields: defaultdict[int, dict[str, Content]] = defaultdict(dict)  # by the item's number
    for question in manifest.questions:
        shown = pack.shown[question.content_hash]
        for name in pack.rubrics[question.rubric].show:
            fields[question.item][name] = getattr(shown, name)
    items = {
        number: Item(id=str(number), case=str(number), **texts)  # type: ignore[arg-type]
        for number, texts in fields.items()
    }
    with create_session(path, new_settings()) as session:
        session.set_settings(
            uuid=manifest.id,
            pack_of=manifest.id,
            pack_reviewer=manifest.reviewer,
            pack_queue=manifest.queue,
            created_at=manifest.made_at,
        )
        add_items(session, items.values())  # before the rubrics, or each would ask about them all
        for index, rubric in enumerate(pack.rubrics):
            session_rubric = add_rubric(session, rubric)
            numbers = [question.item for question in manifest.questions if question.rubric == index]
            add_cards(session_rubric, [(number, items[number]) for number in numbers])
            if rubric.id in practised:
                RubricCards(session_rubric).mark_practised(manifest.reviewer)
        session.db.execute("UPDATE cards SET place = item")


def read_session_file(path: Path) -> ReturnedPack:
    """Every answer, change and undo in the file, which is only read."""
    with inspect_session(path) as session:
        pack, settings = read_pack(session), session.settings
    questions = [
        Question(card.rubric, card.content_hash, number, card.text_key)
        for number, card in enumerate(pack.cards, start=1)
    ]
    made_at = settings.created_at
    manifest = Manifest(settings.uuid, made_at, pack.queue, pack.reviewer, pack.rubrics, questions)
    numbers = {card.key: number for number, card in enumerate(pack.cards)}
    answers = [
        ReturnedAnswer(
            numbers[row.card], row.label, row.note, row.at, row.seconds, row.uuid, bool(row.blind)
        )
        for row in pack.labels
    ]
    return ReturnedPack(manifest, pack.reviewer, answers)
