"""The notes and tags from `explore`, as rows to export."""

from collections.abc import Iterator
from typing import Any

from gradetui.store.items import item_ids
from gradetui.store.observations import observations
from gradetui.store.session import Session

NOTE_COLUMNS = ["id", "fine", "note", "tags"]


def note_rows(session: Session) -> Iterator[dict[str, Any]]:
    """One row for each answered item, in the order of import. No tag holds a comma."""
    with session.read():
        ids, by_key = item_ids(session), observations(session)
    for key, one in sorted(by_key.items()):
        yield {"id": ids[key], "fine": one.is_fine, "note": one.note, "tags": ", ".join(one.tags)}
