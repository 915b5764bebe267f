"""Filling a pack, and checking on its return that it belongs to the session."""

from collections.abc import Mapping, Sequence

import msgspec

from gradetui.hashing import digest
from gradetui.items import Item, Shown
from gradetui.labels import LabelEvent, reviewer_key
from gradetui.rubric import Example, Rubric
from gradetui.store.cards import add_cards
from gradetui.store.items import add_items
from gradetui.store.rubrics import StoredRubric, add_rubric
from gradetui.store.session import Session


def seal(parent: Session, reviewer: str, content_hashes: Mapping[str, Sequence[str]]) -> str:
    """Ties a reviewer to the content hashes under each rubric hash.

    No pack holds the session's time of creation, so an edited pack cannot be sealed again from
    itself, while any copy of the session can check it.
    """
    cards = {sha256: sorted(hashes) for sha256, hashes in content_hashes.items()}
    return digest([parent.settings.uuid, parent.settings.created_at, reviewer_key(reviewer), cards])


def fill_pack(pack: Session, work: Sequence[tuple[Rubric, Sequence[Shown]]]) -> list[StoredRubric]:
    """Put each rubric and its cards into an empty session."""
    distinct = {shown.content_hash(): shown for _, cards in work for shown in cards}
    items = {
        content_hash: (key, Item(id=str(key), case=str(key), **msgspec.structs.asdict(shown)))
        for key, (content_hash, shown) in enumerate(distinct.items(), start=1)
    }
    add_items(
        pack, (item for _, item in items.values())
    )  # first, or every rubric would get them all
    rubrics = [add_rubric(pack, _blinded(rubric)) for rubric, _ in work]
    for stored, (_, cards) in zip(rubrics, work, strict=True):
        add_cards(pack, stored, [items[shown.content_hash()] for shown in cards])
    return rubrics


def _blinded(rubric: Rubric) -> Rubric:
    """`applies_to` names hidden values, and an example may hold fields that are not shown."""
    examples = [
        Example(label=one.label, why=one.why, **msgspec.structs.asdict(one.shown(rubric.show)))
        for one in rubric.examples
    ]
    return msgspec.structs.replace(rubric, applies_to={}, examples=examples)


def holds_event(session: Session, stored: StoredRubric, event: LabelEvent) -> bool:
    """Whether the session has this very event, and not another with its UUID."""
    fields = LabelEvent.__struct_fields__
    row = session.db.execute(
        f"""SELECT {", ".join(fields)} FROM labels CROSS JOIN cards ON cards.key = card
        WHERE uuid = ? AND rubric = ?""",
        [event.uuid, stored.key],
    ).fetchone()
    return bool(row == msgspec.structs.astuple(event))
