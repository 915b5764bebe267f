"""Replies that `align` has paid for, by a hash of their request."""

import time
from collections.abc import Mapping
from typing import TypeVar

from gradetui.store.session import Session, from_json, to_json

KEPT_DAYS = 14  # the model behind a name may change

T = TypeVar("T")


def saved_call(session: Session, request_hash: str, kind: type[T]) -> T | None:
    row = session.db.execute(
        "SELECT reply FROM align_calls WHERE request_hash = ? AND at > ?",
        [request_hash, time.time() - KEPT_DAYS * 86_400],
    ).fetchone()
    reply: T | None = from_json(row[0], kind) if row else None
    return reply


def save_calls(session: Session, replies: Mapping[str, object]) -> None:
    with session.write():
        session.db.executemany(
            "INSERT OR REPLACE INTO align_calls VALUES (?, ?, ?)",
            [(key, time.time(), to_json(reply)) for key, reply in replies.items()],
        )
