"""`merge`: take the labels back from packs, all or none."""

import time
from pathlib import Path

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.store.connect import inspect_session, open_session
from gradetui.store.labels import add_events
from gradetui.store.pack_checks import Pack, PackedRubric, altered, read_pack
from gradetui.store.packs import holds_event, seal
from gradetui.store.rubrics import StoredRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session

_CLOCK_SLACK_SECONDS = 86_400  # more than any wrong time zone


class MergedPack(Struct):
    path: Path
    reviewer: str
    items: int = 0
    labelled: int = 0  # of those items
    new_events: int = 0  # labels, changes and undos that the session lacked


class Merged(Struct):
    packs: list[MergedPack]


def merge(name: str | Path, *files: str | Path, rubric: str | None = None) -> Merged:
    """With `rubric`, the packs' other rubrics are left where they are."""
    with open_session(name) as session:
        session.refuse_if_pack()
        packs = [(Path(file), _checked_pack(session, Path(file))) for file in files]
        with session.write():
            rubrics = active_rubrics(session) if rubric is None else [pick_rubric(session, rubric)]
            by_wording = {stored.rubric.wording_key: stored for stored in rubrics}
            return Merged([_take(session, by_wording, *entry, rubric) for entry in packs])


def _checked_pack(session: Session, path: Path) -> Pack:
    with inspect_session(path) as file:
        pack = read_pack(file)
    if pack.parent != session.settings.uuid:
        raise InputError(
            f"this pack came from another session, not from {session.name}.",
            "Merge it into the session that it was packed from.",
            file=path,
        )
    content_hashes = {packed.rubric.sha256: packed.content_hashes for packed in pack.rubrics}
    if pack.seal != seal(session, pack.reviewer, content_hashes):
        raise altered(file, "its reviewer, rubric or items are not those that were packed")
    latest = max((event.at for packed in pack.rubrics for event in packed.events), default=0)
    if latest > time.time() + _CLOCK_SLACK_SECONDS:
        day = time.strftime("%Y-%m-%d", time.gmtime(latest))
        raise InputError(
            f"it has a label dated {day}, in the future.",
            "Check this computer's clock. If the reviewer's was wrong, "
            "merge on that date or make a new pack.",
            file=path,
        )
    return pack


def _take(
    session: Session, rubrics: dict[str, StoredRubric], path: Path, pack: Pack, only: str | None
) -> MergedPack:
    merged = MergedPack(path, pack.reviewer)
    for packed in pack.rubrics:
        stored = rubrics.get(packed.rubric.wording_key)
        if stored is None and only not in (None, packed.rubric.id):
            continue
        if stored is None:
            others = " --rubric takes one of its other rubrics alone." * (len(pack.rubrics) > 1)
            raise InputError(
                f"it asks '{packed.rubric.id}' in a wording that {session.name} no longer uses.",
                f"Go back to that wording with `gradetui import rubric`, or pack again.{others}",
                file=path,
            )
        merged.new_events += add_events(session, stored, packed.events)
        if not all(holds_event(session, stored, event) for event in packed.events):
            raise InputError(
                f"it has a label that differs from the copy in {session.name}, "
                "or is for an item that the session lacks.",
                "Use the pack as `gradetui label` left it, and the newest copy of the session.",
                file=path,
            )
        merged.items += len(packed.content_hashes)
        merged.labelled += _count_labelled(packed)
    if not merged.items:
        raise InputError(f"it has no rubric '{only}'.", "Leave out --rubric.", file=path)
    return merged


def _count_labelled(packed: PackedRubric) -> int:
    in_order = sorted(packed.events, key=lambda event: (event.at, event.uuid))
    latest = {event.content_hash: event.label for event in in_order}
    return sum(label is not None for label in latest.values())
