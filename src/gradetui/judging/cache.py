"""The project's verdict cache, so that no verdict is paid for twice or drawn again."""

import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import msgspec

from gradetui.judging.grader_source import Grader
from gradetui.judging.judge_file import LoadedJudge
from gradetui.model.files import share_with_folder_group, write_atomically
from gradetui.model.hashing import digest, short_digest
from gradetui.model.rubric import Policy
from gradetui.model.verdicts import DatedReply, Reply
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric

CACHE_FILE = Path(".gradetui", "verdicts.db")
_GITIGNORE = b"# A judge's explanations may quote your items.\n*\n"
_LOCK_WAIT_SECONDS = 30
_SCHEMA = """
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, at REAL, reply BLOB);
    CREATE INDEX IF NOT EXISTS replies_by_age ON replies (at);
"""
_decode_reply = msgspec.json.Decoder(Reply).decode


class CacheKeys:
    """Names a verdict by the judge's fingerprint, the rubric's wording and all that it reads."""

    def __init__(self, session_rubric: SessionRubric, judge: LoadedJudge) -> None:
        self._session, rubric = session_rubric.session, session_rubric.rubric
        self._reads_whole_item = isinstance(judge.engine, Grader)
        question: list[object] = [judge.identity(rubric).fingerprint, rubric.wording_key]
        if self._reads_whole_item:
            question += [rubric.id, self._session.setting("mapping")]
        self._question = digest(question)

    def key(self, content_hash: str, item: int) -> str:
        if self._reads_whole_item:
            return short_digest(self._question, digest(item_by_key(self._session, item)))
        return short_digest(self._question, content_hash)


class VerdictCache:
    """Replies with their dates. A fault of the cache costs calls, and never stops a command."""

    def __init__(self, project: Path) -> None:
        self._path = project / CACHE_FILE

    def get(self, keys: Collection[str], newer_than: float) -> dict[str, DatedReply]:
        """The replies that it has. Nothing is created by looking."""
        with self._faults_ignored():
            if self._path.is_file():
                with closing(self._connect()) as db:
                    rows = db.execute(
                        "SELECT key, reply, at FROM replies "
                        "WHERE key IN (SELECT value FROM json_each(?)) AND +at > ?",
                        [msgspec.json.encode(list(keys)).decode(), newer_than],
                    )
                    return {key: DatedReply(_decode_reply(reply), at) for key, reply, at in rows}
        return {}

    def put(self, replies: Mapping[str, DatedReply]) -> None:
        """The newest reply for a key wins. Those too old for any rubric are dropped.

        An unknown with no text is left out: it is a grader's crash or timeout, and no answer.
        """
        rows = [
            (key, at, msgspec.json.encode(reply.without_cost()))
            for key, (reply, at) in replies.items()
            if reply.verdict != "unknown" or reply.raw is not None
        ]
        if not rows:
            return
        with self._faults_ignored():
            if not self._path.is_file():
                self._create()
            with closing(self._connect()) as db, db:
                db.executescript(_SCHEMA)
                db.executemany(
                    "INSERT INTO replies VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE "
                    "SET at = excluded.at, reply = excluded.reply WHERE at < excluded.at",
                    rows,
                )
                db.execute(
                    "DELETE FROM replies WHERE at < ?", [time.time() - Policy().valid_seconds]
                )

    def _create(self) -> None:
        folder = self._path.parent
        folder.mkdir(exist_ok=True)
        share_with_folder_group(folder)
        write_atomically(folder / ".gitignore", _GITIGNORE)
        self._path.touch()
        share_with_folder_group(self._path)

    def _connect(self) -> sqlite3.Connection:
        return sqlite3.connect(self._path, _LOCK_WAIT_SECONDS, isolation_level="IMMEDIATE")

    @contextmanager
    def _faults_ignored(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # read-only, full or locked
            pass
        except (sqlite3.DatabaseError, msgspec.DecodeError):  # damaged: start afresh
            with suppress(OSError):
                self._path.unlink()
