"""`pack`: choosing one expert's work from sessions, and remembering that it is out."""

import random
import time
from collections.abc import Container, Sequence
from itertools import islice
from pathlib import Path
from typing import Literal

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.labelling.grading import checked_name
from gradetui.labelling.packs.model import PAGE, ItemToAsk, build_pack
from gradetui.labelling.packs.writing import check_pack_name, write_pack
from gradetui.labelling.queue import (
    ASSIGNMENT_SECONDS,
    LABELS_OUT_IN_PACKS,
    NOT_ANSWERED_BY_ME,
    ChosenDeck,
    RubricCards,
    SessionCard,
    grouped,
    write_all,
)
from gradetui.labelling.selection import cards_to_check, rubric_sources
from gradetui.labelling.target import label_targets
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.sessions import catch_up, open_sessions
from gradetui.model.labels import Queue, reviewer_key
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric
from gradetui.store.rubrics import rubric_by_wording
from gradetui.store.session import Session

# Why a card is packed; `pack --json` prints these words. needed: no other pack will bring the
# label that it lacks. lent: it is in other people's packs. labelled: it lacks no label.
Need = Literal["needed", "lent", "labelled"]
_HAS_NEED: dict[Need, str] = {
    "needed": f"wanted > 0 AND wanted > ({LABELS_OUT_IN_PACKS})",
    "lent": "wanted > 0",
    "labelled": "true",
}


class PackedItems(Struct):
    rubric: str
    items: int
    left_out: int  # more that a larger count would have taken


class Packed(Struct):
    path: Path
    reviewer: str
    need: Need  # anything but `needed` means that the labels will be second opinions
    rubrics: list[PackedItems]
    long_items: int  # those that take several rows of a workbook
    images: int  # that the expert will see, and a judge will not


class SentPack(Struct):
    reviewer: str
    file: Path  # where it was written
    queue: Queue
    at: float
    is_back: bool  # some of its answers have been merged

    @property
    def returns_as(self) -> str:
        return returned_name(self.file)


def pack(
    names: str | Path | Sequence[str | Path],
    reviewer: str,
    out: str | Path,
    count: int | None = None,
    rubric: str | None = None,
    queue: Queue = "sample",
    judge: str | None = None,
) -> Packed:
    """`count` is items for each rubric. By default it is all that the queue needs."""
    path, reviewer = Path(out), checked_name(reviewer)
    check_pack_name(path)
    with open_sessions([names] if isinstance(names, str | Path) else names) as sessions:
        sessions[0].refuse_if_pack()
        sources = rubric_sources(sessions, rubric)
        if queue == "sample":
            return _pack_sample(sources, catch_up(*sessions), reviewer, path, count)
        cards = cards_to_check(sources, queue, judge, reviewer)
        cards = ChosenDeck(sources, queue, reviewer, cards).unanswered()
        if not cards:
            cause = f"no {'disputed output' if queue == 'disputed' else 'second look'} is waiting."
            raise InputError(cause, "`gradetui status` gives the next step.", file=sessions[0].path)
        chosen = [card for group in _by_wording(cards).values() for card in group[:count]]
        return send(chosen, queue, reviewer, path, cards)


def send(
    cards: Sequence[SessionCard],
    queue: Queue,
    reviewer: str,
    path: Path,
    waiting: Sequence[SessionCard] = (),
    need: Need = "needed",
) -> Packed:
    """Write these cards as a pack. `waiting` is all that they were chosen from."""
    sources = [*dict.fromkeys(card.source for card in cards)]
    asked = (ItemToAsk(card.source.rubric, card.shown(), card.item_identity) for card in cards)
    with write_all({source.session for source in sources}):
        pack = build_pack(asked, queue, reviewer)
        for source in sources:
            file = relative(path.resolve(), source.session.project.resolve()).as_posix()
            sent = "INSERT INTO sent_packs VALUES (:id, :rubric, :reviewer, :queue, :file, :now, 0)"
            source.rows(sent, id=pack.manifest.id, reviewer=reviewer, queue=queue, file=file)
        practised = {source.rubric.id for source in sources if source.is_familiar_to(reviewer)}
        written = write_pack(pack, path, practised=practised)
    available = _by_wording(waiting or cards)
    shares = [
        PackedItems(group[0].source.rubric.id, len(group), len(available[wording]) - len(group))
        for wording, group in _by_wording(cards).items()
    ]
    return Packed(path, reviewer, need, shares, written.long_items, written.images)


def returned_name(file: Path) -> str:
    """What to merge when this pack is back. The expert's browser names a page's answers."""
    return "ANSWERS.json" if file.suffix.lower() == PAGE else str(file)


def sent_packs(session: Session, rubric: Rubric) -> list[SentPack]:
    """Each reviewer's latest pack on this wording in each queue, oldest first."""
    session_rubric = rubric_by_wording(session, rubric)
    rows = session.db.execute(
        """SELECT reviewer, file, queue, max(at), is_back FROM sent_packs WHERE rubric = ?
        GROUP BY reviewer, queue ORDER BY 4""",
        [session_rubric.key if session_rubric else None],
    )
    return [
        SentPack(reviewer, relative(session.project / file), queue, at, bool(is_back))
        for reviewer, file, queue, at, is_back in rows
    ]


def packs_out(session: Session, rubric: Rubric) -> list[SentPack]:
    """Those that are recent, and of which no answer has come back."""
    since = time.time() - ASSIGNMENT_SECONDS
    return [sent for sent in sent_packs(session, rubric) if sent.at > since and not sent.is_back]


def _pack_sample(
    sources: Sequence[RubricCards], ledger: Ledger, reviewer: str, path: Path, count: int | None
) -> Packed:
    lacking = {wording: target.more for wording, target in label_targets(sources).items()}
    # One write from choosing to assigning, so that packs made at once take different items.
    with write_all({source.session for source in sources}):
        need, waiting = _cards_by_greatest_need(sources, reviewer)
        groups = _by_wording(waiting)
        if count is None:  # a rubric that has enough labels gets more only if they all have
            groups = {key: cards for key, cards in groups.items() if lacking[key]} or groups
        chosen: list[SessionCard] = []
        for wording, cards in groups.items():
            rubric = cards[0].source.rubric
            size = count or lacking[wording] or rubric.calibration.min_labels
            if taken := {card.item_identity for card in chosen}:  # read for another question
                cards.sort(key=lambda card: card.item_identity not in taken)
            cards = _mixed(cards, size)
            if count is None and lacking[wording]:
                size = _size_to_gain(size, cards, ledger.of(rubric).final_labels())
            chosen += cards[:size]
        _assign(sources, chosen, reviewer_key(reviewer))
        return send(chosen, "sample", reviewer, path, waiting, need)


def _assign(sources: Sequence[RubricCards], cards: Sequence[SessionCard], me: str) -> None:
    """Record these cards as the reviewer's pack, in place of their earlier one."""
    of_rubric = "(SELECT rubric FROM cards WHERE key = card) = :rubric"
    for source in sources:
        source.rows(f"DELETE FROM assignments WHERE reviewer_key = :me AND {of_rubric}", me=me)
    for card in cards:
        card.source.rows("INSERT INTO assignments VALUES (:card, :me, :now)", card=card.row, me=me)


def _size_to_gain(labels: int, cards: Sequence[SessionCard], labelled: Container[str]) -> int:
    """How many of the first cards bring this many new labels. A second opinion brings none."""
    ends = (end for end, card in enumerate(cards, start=1) if card.text not in labelled)
    return max([labels, *islice(ends, labels)])


def _cards_by_greatest_need(
    sources: Sequence[RubricCards], reviewer: str
) -> tuple[Need, list[SessionCard]]:
    """The cards that lack a label or, if there are none, those for a second opinion."""
    for need, has_need in _HAS_NEED.items():
        query, me = f"{has_need} AND {NOT_ANSWERED_BY_ME} ORDER BY place", reviewer_key(reviewer)
        cards = [card for source in sources for card in source.where(query, me=me)]
        if cards:  # each once, though several sessions have it
            return need, [*{(card.source.wording, card.text): card for card in cards}.values()]
    remedy = "Add some with `gradetui import items`, or pack for someone else."
    cause = f"no item is left for {reviewer} to label."
    raise InputError(cause, remedy, file=sources[0].session.path)


def _mixed(cards: list[SessionCard], size: int) -> list[SessionCard]:
    """Each session keeps its order, and up to `size` from each are spread over the first places."""
    by_session = grouped(cards, lambda card: card.source.session)
    if len(by_session) == 1:
        return cards
    chance = random.Random(cards[0].source.session.settings.seed)
    turns = [
        ((place + chance.random()) / min(len(some), size), card)
        for some in by_session.values()
        for place, card in enumerate(some)
    ]
    return [card for _, card in sorted(turns, key=lambda turn: turn[0])]


def _by_wording(cards: Sequence[SessionCard]) -> dict[str, list[SessionCard]]:
    return grouped(cards, lambda card: card.source.wording)
