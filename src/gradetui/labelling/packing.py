"""`pack`: blind work for one expert, in a file of its own."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import get_args

import msgspec
from msgspec import Struct

from gradetui.calibration.judge_status import RubricState
from gradetui.errors import InputError
from gradetui.labelling.grading import checked_name
from gradetui.labelling.queue import Need, RubricCards
from gradetui.labelling.selection import rubric_sources
from gradetui.labelling.sent_sheets import SentItem, SentSheet, SpotCheckAsked, save_sent_sheet
from gradetui.labelling.workbook import GradingSheet, guidance, lay_out, text_hash, workbook_bytes
from gradetui.model.files import atomic_path
from gradetui.model.hashing import digest
from gradetui.model.items import Item, Shown
from gradetui.model.labels import LabelEvent, reviewer_key
from gradetui.model.project import relative
from gradetui.model.rubric import Example, Rubric
from gradetui.store.cards import add_cards, shown_content
from gradetui.store.connect import create_session, open_session
from gradetui.store.items import add_items
from gradetui.store.labels import current_answers
from gradetui.store.pack_checks import MOST_CARDS
from gradetui.store.rubrics import SessionRubric, add_rubric
from gradetui.store.session import Session, new_settings

# Filling a pack, and checking on its return that it belongs to the session.


def seal(parent: Session, reviewer: str, content_hashes: Mapping[str, Sequence[str]]) -> str:
    """Ties a reviewer to the content hashes under each rubric hash.

    No pack holds the session's time of creation, so an edited pack cannot be sealed again from
    itself, while any copy of the session can check it.
    """
    cards = {sha256: sorted(hashes) for sha256, hashes in content_hashes.items()}
    return digest([parent.settings.uuid, parent.settings.created_at, reviewer_key(reviewer), cards])


def fill_pack(pack: Session, work: Sequence[tuple[Rubric, Sequence[Shown]]]) -> list[SessionRubric]:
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
    for session_rubric, (_, cards) in zip(rubrics, work, strict=True):
        add_cards(session_rubric, [items[shown.content_hash()] for shown in cards])
    return rubrics


def _blinded(rubric: Rubric) -> Rubric:
    """`applies_to` names hidden values, and an example may hold fields that are not shown."""
    examples = [
        Example(label=one.label, why=one.why, **msgspec.structs.asdict(one.shown(rubric.show)))
        for one in rubric.examples
    ]
    return msgspec.structs.replace(rubric, applies_to={}, examples=examples)


def holds_event(session_rubric: SessionRubric, event: LabelEvent) -> bool:
    """Whether the session has this very event, and not another with its UUID."""
    fields = LabelEvent.__struct_fields__
    row = session_rubric.db.execute(
        f"""SELECT {", ".join(fields)} FROM labels CROSS JOIN cards ON cards.key = card
        WHERE uuid = ? AND rubric = ?""",
        [event.uuid, session_rubric.key],
    ).fetchone()
    return bool(row == msgspec.structs.astuple(event))


# Sending items out in a workbook.

MOST_ROWS = 100_000


def write_workbook(
    session: Session,
    path: Path,
    reviewer: str,
    work: Sequence[tuple[SessionRubric, Sequence[str]]],
    spot_check: SpotCheckAsked | None = None,
) -> int:
    """Write a sheet for each rubric's content hashes. Returns how many items take several rows."""
    with session.write():
        sheets = [_send(session, path, *entry, reviewer, spot_check) for entry in work]
        heights = [len(rows) for sheet in sheets for rows in sheet.grid.items]
        if sum(heights) > MOST_ROWS:
            raise InputError(
                f"these items would take {sum(heights):,} rows, and the limit is {MOST_ROWS:,}.",
                "Give a smaller --count, or grade them with `gradetui label`.",
                file=path,
            )
        with atomic_path(path, overwrite=False) as draft:
            draft.write_bytes(workbook_bytes(reviewer, sheets))
    return sum(height > 1 for height in heights)


def _send(
    session: Session,
    path: Path,
    session_rubric: SessionRubric,
    content_hashes: Sequence[str],
    reviewer: str,
    spot_check: SpotCheckAsked | None,
) -> GradingSheet:
    grid = lay_out([shown_content(session_rubric, one) for one in content_hashes])
    sent = SentSheet(
        code=os.urandom(6).hex("-", 2).upper(),
        reviewer=reviewer,
        at=time.time(),
        titles=[column.title for column in grid.columns],
        guidance_hashes=[text_hash([text]) for text in guidance(session_rubric.rubric)],
        items=[
            SentItem(content_hash, [*map(text_hash, rows)])
            for content_hash, rows in zip(content_hashes, grid.items, strict=True)
        ],
        spot_check=spot_check,
        file=relative(path.resolve(), session.project.resolve()).as_posix(),
    )
    save_sent_sheet(session_rubric, sent)
    return GradingSheet(sent.code, session_rubric.rubric, grid)


# `pack`: blind work for one expert, in a file of its own.

_LEAST_MARGIN = 5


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


def pack(
    name: str | Path,
    reviewer: str,
    out: str | Path,
    *,
    count: int | None = None,
    rubric: str | None = None,
) -> Packed:
    """Write a session file, or a workbook if `out` ends in .xlsx.

    `count` is items for each rubric: by default, twice the labels that calibration needs, or for a
    workbook that adds to earlier labels, those still lacking and a margin.
    """
    path = _new_file(Path(out), (".xlsx", ".db"))
    if count is not None and count < 1:
        raise InputError("a pack needs at least one item.", "Give a larger --count.")
    # One write from choosing to assigning, so that packs made at once take different items.
    with open_session(name) as parent, parent.write():
        parent.refuse_if_pack()
        sources, reviewer = rubric_sources([parent], rubric), checked_name(reviewer)
        rubrics = [source.session_rubric for source in sources]
        need, waiting = _cards_by_greatest_need(parent, rubrics, reviewer)
        work, shares = [], []
        for session_rubric, content_hashes in zip(rubrics, waiting, strict=True):
            chosen = content_hashes[: count or 2 * session_rubric.rubric.calibration.min_labels]
            if count is None and is_workbook(path):
                chosen = _as_many_as_lacking(session_rubric, chosen)
            if chosen:
                RubricCards(session_rubric).assign(reviewer, chosen)
                work.append((session_rubric, chosen))
                shares.append(
                    PackedItems(
                        session_rubric.rubric.id, len(chosen), len(content_hashes) - len(chosen)
                    )
                )
        if sum(share.items for share in shares) > MOST_CARDS:
            raise InputError(f"a pack holds up to {MOST_CARDS:,} items.", "Give a smaller --count.")
        if is_workbook(path):
            return Packed(
                path, reviewer, need, shares, write_workbook(parent, path, reviewer, work)
            )
        trained = {source.rubric.id for source in sources if source.is_familiar_to(reviewer)}
        _write_session(parent, path, reviewer, work, trained)
        return Packed(path, reviewer, need, shares, long_items=0)


def pack_spot_check(
    session_rubric: SessionRubric,
    selection: Sequence[str],
    asked: SpotCheckAsked,
    reviewer: str,
    out: Path,
) -> Packed:
    """Write a workbook of the selected content hashes that nobody has spot-checked yet."""
    path = _new_file(out, (".xlsx",))
    reviewer = checked_name(reviewer)
    answered = {answer.content_hash for answer in current_answers(session_rubric, ["spot-check"])}
    chosen = [content_hash for content_hash in selection if content_hash not in answered]
    long_items = write_workbook(
        session_rubric.session, path, reviewer, [(session_rubric, chosen)], asked
    )
    items = PackedItems(session_rubric.rubric.id, len(chosen), left_out=0)
    return Packed(path, reviewer, "needed", [items], long_items)


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _new_file(path: Path, suffixes: Sequence[str]) -> Path:
    if path.suffix.lower() not in suffixes:
        cause = f"a pack's name ends in {' or '.join(suffixes)}."
        raise InputError(cause, "Give --out such a name.", file=path)
    if path.exists():
        remedy = "Choose another name, or merge that file and then delete it."
        raise InputError("it already exists, and may hold labels.", remedy, file=path)
    return path


def _cards_by_greatest_need(
    parent: Session, rubrics: Sequence[SessionRubric], reviewer: str
) -> tuple[Need, list[list[str]]]:
    """Each rubric's items that lack a label or, if there are none, those for a second opinion."""
    for need in get_args(Need):
        waiting = [
            [card.content_hash for card in RubricCards(session_rubric).to_pack(reviewer, need)]
            for session_rubric in rubrics
        ]
        if any(waiting):
            return need, waiting
    raise InputError(
        f"no item is left for {reviewer} to label.",
        "Add some with `gradetui import items`, or pack for someone else.",
        file=parent.path,
    )


def _as_many_as_lacking(session_rubric: SessionRubric, content_hashes: list[str]) -> list[str]:
    """The first items that bring the labels still lacking, with a margin for unsure answers.

    All of them if there is no label yet, since either answer may prove rare, or if none is lacking.
    """
    labels = RubricState(session_rubric).labels
    lacking = labels.sealed.lacking()
    if not labels.sealed.total or not lacking:
        return content_hashes
    wanted = lacking + max(_LEAST_MARGIN, math.ceil(lacking / 4))
    # A second opinion on an item adds no final label.
    ends = [end for end, key in enumerate(content_hashes, 1) if key not in labels.consensus.final]
    return content_hashes[: ends[wanted - 1]] if len(ends) >= wanted else content_hashes


def _write_session(
    parent: Session,
    path: Path,
    reviewer: str,
    work: Sequence[tuple[SessionRubric, list[str]]],
    trained: set[str],
) -> None:
    cards = [
        (
            session_rubric.rubric,
            [shown_content(session_rubric, content_hash) for content_hash in content_hashes],
        )
        for session_rubric, content_hashes in work
    ]
    sealed = seal(
        parent,
        reviewer,
        {session_rubric.rubric.sha256: content_hashes for session_rubric, content_hashes in work},
    )
    with create_session(path, new_settings(parent.settings.seed)) as file:
        file.set_settings(pack_of=parent.settings.uuid, pack_reviewer=reviewer, pack_seal=sealed)
        for session_rubric in fill_pack(file, cards):
            if session_rubric.rubric.id in trained:
                RubricCards(session_rubric).mark_practised(reviewer)
