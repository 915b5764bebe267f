"""`pack`: blind work for one expert, in a file of its own."""

from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.store.assignments import Need, assign_cards, cards_to_assign
from gradetui.store.cards import shown_content
from gradetui.store.connect import create_session, open_session
from gradetui.store.pack_checks import MOST_CARDS
from gradetui.store.packs import fill_pack, seal
from gradetui.store.queue import CardQueue
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session, new_settings
from gradetui.workflows.labelling.grading import rubrics_to_grade, sample_grading


class Share(Struct):
    rubric: str
    items: int
    left_out: int  # more that a larger count would have taken


class Packed(Struct):
    path: Path
    reviewer: str
    need: Need  # anything but `needed` means that the labels will be second opinions
    rubrics: list[Share]


def pack(
    name: str | Path,
    reviewer: str,
    out: str | Path,
    *,
    count: int | None = None,
    rubric: str | None = None,
) -> Packed:
    """`count` is items for each rubric: by default, twice the labels that calibration needs."""
    path = _new_file(Path(out))
    if count is not None and count < 1:
        raise InputError("a pack needs at least one item.", "Give a larger --count.")
    # One write from choosing to lending, so that packs made at once take different items.
    with open_session(name) as parent, parent.write():
        parent.refuse_if_pack()
        rubrics = rubrics_to_grade(parent, rubric)
        rounds = sample_grading(parent, reviewer, rubric).rounds
        reviewer = rounds[0].reviewer
        need, waiting = _neediest(parent, rubrics, reviewer)
        work, shares = [], []
        for stored, content_hashes in zip(rubrics, waiting, strict=True):
            if chosen := content_hashes[: count or 2 * stored.rubric.calibration.min_labels]:
                assign_cards(parent, stored, reviewer, chosen)
                work.append((stored, chosen))
                shares.append(
                    Share(stored.rubric.id, len(chosen), len(content_hashes) - len(chosen))
                )
        if sum(share.items for share in shares) > MOST_CARDS:
            raise InputError(f"a pack holds up to {MOST_CARDS:,} items.", "Give a smaller --count.")
        trained = {round.rubric.id for round in rounds if not round.is_new}
        _write(parent, path, reviewer, work, trained)
    return Packed(path, reviewer, need, shares)


def _new_file(path: Path) -> Path:
    if path.suffix.lower() != ".db":
        raise InputError("a pack's name ends in .db.", "Give --out such a name.", file=path)
    if path.exists():
        remedy = "Choose another name, or merge that file and then delete it."
        raise InputError("it already exists, and may hold labels.", remedy, file=path)
    return path


def _neediest(
    parent: Session, rubrics: Sequence[StoredRubric], reviewer: str
) -> tuple[Need, list[list[str]]]:
    for need in get_args(Need):
        waiting = [cards_to_assign(parent, stored, reviewer, need) for stored in rubrics]
        if any(waiting):
            return need, waiting
    raise InputError(
        f"no item is left for {reviewer} to label.",
        "Add some with `gradetui import items`, or pack for someone else.",
        file=parent.path,
    )


def _write(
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
