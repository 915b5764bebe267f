"""`pack`: blind work for one expert, in a file of its own."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.store.assignments import Need, assign_cards, cards_to_assign
from gradetui.store.cards import shown_content
from gradetui.store.connect import create_session, open_session
from gradetui.store.labels import current_answers
from gradetui.store.pack_checks import MOST_CARDS
from gradetui.store.packs import fill_pack, seal
from gradetui.store.queue import CardQueue
from gradetui.store.rubrics import StoredRubric
from gradetui.store.sent_sheets import SpotCheckAsked
from gradetui.store.session import Session, new_settings
from gradetui.workflows.judge_status import RubricState
from gradetui.workflows.labelling.grading import chosen_grading, rubrics_to_grade, sample_grading
from gradetui.workflows.labelling.workbook_packing import write_workbook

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
        rubrics = rubrics_to_grade(parent, rubric)
        rounds = sample_grading(parent, reviewer, rubric).rounds
        reviewer = rounds[0].reviewer
        need, waiting = _cards_by_greatest_need(parent, rubrics, reviewer)
        work, shares = [], []
        for stored, content_hashes in zip(rubrics, waiting, strict=True):
            chosen = content_hashes[: count or 2 * stored.rubric.calibration.min_labels]
            if count is None and is_workbook(path):
                chosen = _as_many_as_lacking(parent, stored, chosen)
            if chosen:
                assign_cards(parent, stored, reviewer, chosen)
                work.append((stored, chosen))
                shares.append(
                    PackedItems(stored.rubric.id, len(chosen), len(content_hashes) - len(chosen))
                )
        if sum(share.items for share in shares) > MOST_CARDS:
            raise InputError(f"a pack holds up to {MOST_CARDS:,} items.", "Give a smaller --count.")
        if is_workbook(path):
            return Packed(
                path, reviewer, need, shares, write_workbook(parent, path, reviewer, work)
            )
        trained = {round.rubric.id for round in rounds if not round.is_new}
        _write_session(parent, path, reviewer, work, trained)
        return Packed(path, reviewer, need, shares, long_items=0)


def pack_spot_check(
    session: Session,
    stored: StoredRubric,
    selection: Sequence[str],
    asked: SpotCheckAsked,
    reviewer: str,
    out: Path,
) -> Packed:
    """Write a workbook of the selected content hashes that nobody has spot-checked yet."""
    path = _new_file(out, (".xlsx",))
    reviewer = chosen_grading(session, stored, selection, "spot-check", reviewer).rounds[0].reviewer
    answered = {answer.content_hash for answer in current_answers(session, stored, ["spot-check"])}
    chosen = [content_hash for content_hash in selection if content_hash not in answered]
    long_items = write_workbook(session, path, reviewer, [(stored, chosen)], asked)
    items = PackedItems(stored.rubric.id, len(chosen), left_out=0)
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
    parent: Session, rubrics: Sequence[StoredRubric], reviewer: str
) -> tuple[Need, list[list[str]]]:
    """Each rubric's items that lack a label or, if there are none, those for a second opinion."""
    for need in get_args(Need):
        waiting = [cards_to_assign(parent, stored, reviewer, need) for stored in rubrics]
        if any(waiting):
            return need, waiting
    raise InputError(
        f"no item is left for {reviewer} to label.",
        "Add some with `gradetui import items`, or pack for someone else.",
        file=parent.path,
    )


def _as_many_as_lacking(
    parent: Session, stored: StoredRubric, content_hashes: list[str]
) -> list[str]:
    """The first items that bring the labels still lacking, with a margin for unsure answers.

    All of them if there is no label yet, since either answer may prove rare, or if none is lacking.
    """
    labels = RubricState(parent, stored).labels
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
    work: Sequence[tuple[StoredRubric, list[str]]],
    trained: set[str],
) -> None:
    cards = [
        (
            stored.rubric,
            [shown_content(parent, stored, content_hash) for content_hash in content_hashes],
        )
        for stored, content_hashes in work
    ]
    sealed = seal(
        parent, reviewer, {stored.rubric.sha256: content_hashes for stored, content_hashes in work}
    )
    with create_session(path, new_settings(parent.settings.seed)) as file:
        file.set_settings(pack_of=parent.settings.uuid, pack_reviewer=reviewer, pack_seal=sealed)
        for stored in fill_pack(file, cards):
            if stored.rubric.id in trained:
                CardQueue(file, stored, "sample", reviewer).mark_trained()
