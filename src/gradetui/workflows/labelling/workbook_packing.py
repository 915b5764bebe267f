"""Sending items out in a workbook."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from gradetui.atomic import atomic_path
from gradetui.errors import InputError
from gradetui.formats.grading_workbook.layout import guidance, lay_out, text_hash
from gradetui.formats.grading_workbook.writer import GradingSheet, workbook_bytes
from gradetui.project import relative
from gradetui.store.cards import shown_content
from gradetui.store.rubrics import StoredRubric
from gradetui.store.sent_sheets import SentItem, SentSheet, SpotCheckAsked, save_sent_sheet
from gradetui.store.session import Session

MOST_ROWS = 100_000


def write_workbook(
    session: Session,
    path: Path,
    reviewer: str,
    work: Sequence[tuple[StoredRubric, Sequence[str]]],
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
    stored: StoredRubric,
    content_hashes: Sequence[str],
    reviewer: str,
    spot_check: SpotCheckAsked | None,
) -> GradingSheet:
    grid = lay_out([shown_content(session, stored, one) for one in content_hashes])
    sent = SentSheet(
        code=os.urandom(6).hex("-", 2).upper(),
        reviewer=reviewer,
        at=time.time(),
        titles=[column.title for column in grid.columns],
        guidance_hashes=[text_hash([text]) for text in guidance(stored.rubric)],
        items=[
            SentItem(content_hash, [*map(text_hash, rows)])
            for content_hash, rows in zip(content_hashes, grid.items, strict=True)
        ],
        spot_check=spot_check,
        file=relative(path.resolve(), session.project.resolve()).as_posix(),
    )
    save_sent_sheet(session, stored, sent)
    return GradingSheet(sent.code, stored.rubric, grid)
