"""The project's verdict cache, so that no verdict is paid for twice or drawn again."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec

from gradetui.judging.judge_file import LoadedJudge
from gradetui.judging.llm.judge import Llm
from gradetui.judging.llm.providers import PROVIDERS, provider_for
from gradetui.model.files import share_with_folder_group
from gradetui.model.hashing import digest, short_digest
from gradetui.model.rubric import Policy
from gradetui.model.verdicts import DatedReply, Reply
from gradetui.store.items import items_by_key
from gradetui.store.rubrics import SessionRubric
from gradetui.store.session import to_json

CACHE_FILE = Path(".gradetui", "verdicts.db")
_GITIGNORE = b"# A judge's explanations may quote your items.\n*\n"
_CLOCK_SKEW_SECONDS = 900  # an entry dated later than this comes from a wrong clock
_SCHEMA = """PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, at REAL, reply BLOB)"""
_connect = partial(sqlite3.connect, timeout=30, isolation_level="IMMEDIATE")
_decode_reply = msgspec.json.Decoder(Reply).decode


def cache_keys(
    session_rubric: SessionRubric, judge: LoadedJudge, texts: Mapping[int, str]
) -> list[str]:
    """The key of this judge's verdict on each item. `texts` has content hashes by item key.

    It covers the fingerprint, the wording and all that the judge reads. It also covers an address
    that the environment gives, so that a mock server's verdicts are not taken for the real one's.
    """
    session, rubric = session_rubric.session, session_rubric.rubric
    asked = [judge.identity(rubric).fingerprint, rubric.wording_key]
    if isinstance(judge.engine, Llm):
        question = digest([*asked, provider_for(judge.engine.model).address])
        return [short_digest(question, content_hash) for content_hash in texts.values()]
    addresses = [os.environ.get(provider.address_variable) for provider in PROVIDERS.values()]
    question = digest([*asked, addresses, rubric.id, session.setting("mapping")])
    return [digest([question, item])[:32] for _, item in items_by_key(session, texts)]


class VerdictCache:
    """Replies with their dates. A fault of the cache costs calls, and never stops a command."""

    def __init__(self, project: Path) -> None:
        self._path = project.resolve() / CACHE_FILE
        # A link may have come with a checkout, and could lead to anyone's file.
        self._is_link = os.path.realpath(self._path) != str(self._path)
        self._is_pruned = False

    def get(self, keys: Collection[str], newer_than: float) -> dict[str, DatedReply]:
        """The replies that it has. Nothing is created by looking."""
        with self._faults_ignored():
            if self._path.is_file() and not self._is_link:
                with closing(_connect(self._path)) as db:
                    rows = db.execute(
                        """SELECT key, reply, at FROM replies
                        WHERE key IN (SELECT value FROM json_each(?)) AND +at > ? AND +at < ?""",
                        [to_json(list(keys)), newer_than, time.time() + _CLOCK_SKEW_SECONDS],
                    )
                    return {key: DatedReply(_decode_reply(reply), at) for key, reply, at in rows}
        return {}

    def put(self, replies: Mapping[str, DatedReply]) -> None:
        """The newest reply for a key wins. Those that no rubric could use are dropped.

        An unknown with no text is left out: it is a grader's crash or timeout, and no answer.
        """
        rows = [
            (key, at, msgspec.json.encode(reply.without_cost()))
            for key, (reply, at) in replies.items()
            if reply.verdict != "unknown" or reply.raw is not None
        ]
        if not rows or self._is_link:
            return
        with self._faults_ignored():
            self._create_missing_files()
            with closing(_connect(self._path)) as db, db:
                db.executescript(_SCHEMA)
                if not self._is_pruned:
                    span = [time.time() - Policy().valid_seconds, time.time() + _CLOCK_SKEW_SECONDS]
                    db.execute("DELETE FROM replies WHERE at NOT BETWEEN ? AND ?", span)
                    self._is_pruned = True
                db.executemany(
                    """INSERT INTO replies VALUES (?, ?, ?) ON CONFLICT (key) DO UPDATE
                    SET at = excluded.at, reply = excluded.reply WHERE at < excluded.at""",
                    rows,
                )

    def _create_missing_files(self) -> None:
        """A cache that was copied may have lost its hidden .gitignore."""
        folder = self._path.parent
        with suppress(FileExistsError):
            folder.mkdir()
            share_with_folder_group(folder)
        for path, content in ((folder / ".gitignore", _GITIGNORE), (self._path, b"")):
            with suppress(FileExistsError), path.open("xb") as file:
                file.write(content)
                share_with_folder_group(path)

    @contextmanager
    def _faults_ignored(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError):  # read-only, full or locked
            pass
        except (sqlite3.DatabaseError, msgspec.DecodeError):  # damaged: start afresh
            with suppress(OSError):
                self._path.unlink()
