"""What a session holds and the ledger lacks, as steps."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import takewhile
from pathlib import Path

from gradetui.errors import StoreError
from gradetui.ledger import releases
from gradetui.ledger.entries import Entry, Labels, Scope, Step, Verdicts
from gradetui.ledger.evidence import Ledger, RubricLedger, newest_verdicts, texts_of
from gradetui.ledger.files import next_step, with_unsaved_steps
from gradetui.ledger.labels import SessionRef
from gradetui.ledger.record import UNREADABLE, JudgeFacts, parse_record
from gradetui.model.exact_tests import fisher_exact
from gradetui.model.hashing import digest
from gradetui.model.project import SESSIONS, relative
from gradetui.model.rubric import Rubric, matches
from gradetui.model.text_keys import text_key
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric, all_rubrics
from gradetui.store.session import DAMAGED, Session, to_json
from gradetui.store.verdicts import all_judges

PICKED_BELOW_P = 0.001
TEXT = "coalesce(text_key, content_hash)"  # a card's, in SQL
_VERDICTS_ON_CARDS = """cards CROSS JOIN verdicts
    ON judge = ? AND verdicts.repeat = 1 AND verdicts.item = cards.item"""


def session_steps(session: Session, ledger: Ledger) -> list[Step]:
    rubrics = all_rubrics(session)
    steps = [*_old_decisions(session, ledger), *_old_openings(session, rubrics, ledger)]
    known = with_unsaved_steps(ledger, steps) if steps else ledger
    entries = [new for copy in rubrics for new in _NewEntries(copy, known.of(copy.rubric)).build()]
    return [*steps, next_step(known, entries)] if entries else steps


def session_ref(session: Session) -> SessionRef:
    path = relative(session.path.resolve(), session.project.resolve()) if session.path else None
    name = "" if not path else path.stem if path.parent == Path(SESSIONS) else path.as_posix()
    created_at = datetime.fromtimestamp(session.settings.created_at, UTC)
    return SessionRef(session.settings.uuid, name, created_at)


def example_texts(rubric: Rubric) -> set[str]:
    keys = (text_key(example.shown(rubric.show)) for example in rubric.examples)
    return rubric.example_hashes() | set(filter(None, keys))


class _NewEntries:
    """Compares one rubric of a session with the ledger."""

    def __init__(self, session_rubric: SessionRubric, evidence: RubricLedger) -> None:
        self.session_rubric, self.evidence = session_rubric, evidence
        self.db, self.key, rubric = session_rubric.db, session_rubric.key, session_rubric.rubric
        self.judges, session = all_judges(session_rubric), session_ref(session_rubric.session)
        self.earlier = [
            entry
            for _, entry in evidence.entries
            if entry.session and entry.session.uuid == session.uuid
        ]
        self.entry = Entry(
            rubric=rubric.id,
            wording_key=evidence.wording_key,
            session=session,
            applies_to=rubric.applies_to,
        )

    def build(self) -> Iterator[Entry]:
        entry, evidence = self.entry, self.evidence
        self._add_labels()
        self._add_verdicts()
        entry.picked = self._picked_by_verdict() if entry.verdicts else []
        entry.drawn = self._drawn()
        entry.opened = [row.item for row in _new_openings(self.session_rubric, evidence)]
        if evidence.entries or entry.labels or entry.judges:
            entry.examples = sorted(
                example_texts(self.session_rubric.rubric) - evidence.examples.keys()
            )
        news = entry.labels, entry.verdicts, entry.judges, entry.drawn, entry.opened, entry.examples
        if any(news):
            yield entry
        yield from filter(None, map(self._under_certificate, self.judges))

    def _add_labels(self) -> None:
        """The current answers that came after the last label event that the ledger knows of."""
        marks = to_json([entry.last_label for entry in self.earlier])
        (after,) = self.db.execute(
            """SELECT coalesce(max(key), 0) FROM labels
            WHERE uuid IN (SELECT value FROM json_each(?))""",
            [marks],
        ).fetchone()
        new = """FROM labels CROSS JOIN cards ON cards.key = labels.card
            CROSS JOIN answers ON answers.card = labels.card AND event = labels.key
            WHERE labels.key > ? AND rubric = ? AND source != 'ledger'"""
        rows = self.db.execute(
            f"""SELECT labels.reviewer, labels.queue, labels.blind,
                date(labels.at, 'unixepoch', 'localtime'), coalesce(labels.label, 'undone'),
                group_concat({TEXT}, ' '), count(text_key)
            {new} GROUP BY 1, 2, 3, 4, 5 ORDER BY min(labels.at), 5""",
            [after, self.key],
        ).fetchall()
        for reviewer, queue, blind, day, label, texts, _ in rows:
            given = {"reviewer": reviewer, "queue": queue, "blind": bool(blind)}
            self.entry.labels.append(
                Labels(**given, day=date.fromisoformat(day), texts={label: texts.split()})
            )
        if rows:
            query = "SELECT uuid FROM labels ORDER BY key DESC LIMIT 1"
            [(self.entry.last_label,)] = self.db.execute(query)
        if any(with_other_hash for *_, with_other_hash in rows):
            query = f"SELECT text_key, content_hash {new} AND text_key NOT NULL"
            self.entry.content_hashes = dict(self.db.execute(query, [after, self.key]))

    def _add_verdicts(self) -> None:
        """New judges, and the verdicts on texts that are labelled anywhere in the project."""
        entry, evidence = self.entry, self.evidence
        query = (
            "SELECT count(*), total(at), max(rowid) FROM verdicts WHERE judge = ? AND repeat = 1"
        )
        totals = [self.db.execute(query, [judge.key]).fetchone() for judge in self.judges.values()]
        entry.verdicts_hash = digest([totals, entry.applies_to])[:16]
        is_unchanged = any(known.verdicts_hash == entry.verdicts_hash for known in self.earlier)
        just_labelled = texts_of(entry.labels)
        for fingerprint, judge in self.judges.items():
            if fingerprint not in evidence.judges:
                entry.judges.append(JudgeFacts.of(judge.judge))
            scope = Scope(entry.applies_to)
            earlier = evidence.unjudged(fingerprint, scope) if is_unchanged else evidence.answered
            if texts := just_labelled.union(earlier):
                entry.verdicts += self._newer_verdicts(fingerprint, texts, scope)

    def _under_certificate(self, fingerprint: str) -> Entry | None:
        """A certificate of another `applies_to` counts on the items that it covers, in a gate.

        So its budget must be given their verdicts too.
        """
        entry, decisions = self.entry, self.evidence.decisions.get(fingerprint, [])
        certified = [decision for _, decision in decisions if decision.outcome == "certified"]
        applies_to = certified[-1].scope.applies_to if certified else None
        if not applies_to or applies_to == entry.applies_to:
            return None
        scope, session = Scope(applies_to), self.session_rubric.session
        lacking = texts_of(entry.labels) | self.evidence.unjudged(fingerprint, scope)
        rows = self.db.execute(
            f"""SELECT {TEXT}, item FROM cards WHERE +rubric = ? AND item NOT NULL
            AND {TEXT} IN (SELECT value FROM json_each(?))""",
            [self.key, to_json(list(lacking))],
        )
        covered = {text for text, item in rows if matches(item_by_key(session, item), applies_to)}
        if not (verdicts := list(self._newer_verdicts(fingerprint, covered, scope))):
            return None
        return Entry(
            rubric=entry.rubric,
            wording_key=entry.wording_key,
            session=entry.session,
            applies_to=applies_to,
            verdicts=verdicts,
        )

    def _newer_verdicts(
        self, fingerprint: str, texts: set[str], scope: Scope
    ) -> Iterator[Verdicts]:
        """Those that the ledger lacks, unless it has a later one."""
        rows = self.db.execute(
            f"""SELECT verdict, answered_by, model, min(at), max(at), group_concat({TEXT}, ' ')
            FROM {_VERDICTS_ON_CARDS} CROSS JOIN items ON items.key = cards.item
            WHERE +rubric = ? AND {TEXT} IN (SELECT value FROM json_each(?))
            GROUP BY CAST(at / 86400 AS INTEGER), 2, 3, 1""",
            [self.judges[fingerprint].key, self.key, to_json(sorted(texts))],  # indexes quicker
        ).fetchall()
        newest = self.evidence.verdicts(fingerprint, scope) if rows else {}
        distinct = set(newest.values())
        for verdict, answered_by, written_by, oldest, latest, listed in rows:
            at, same = datetime.fromtimestamp(oldest, UTC), (verdict, answered_by, written_by)
            staying = {
                known
                for known in distinct
                if known.at > datetime.fromtimestamp(latest, UTC)
                or (
                    (known.verdict, known.answered_by, known.written_by) == same
                    and known.at.date() == at.date()
                )
            }
            if new := [text for text in listed.split() if newest.get(text) not in staying]:
                models = {"answered_by": answered_by, "written_by": written_by}
                yield Verdicts(fingerprint=fingerprint, at=at, texts={verdict: new}, **models)

    def _picked_by_verdict(self) -> list[str]:
        """Imported labels that first meet a verdict here, if they were not a random sample.

        They were not if a judge failed a far larger or smaller share of them than of the rest.
        """
        imported = texts_of(
            batch
            for entry in (*self.earlier, self.entry)
            for batch in entry.labels
            if batch.reviewer and not batch.blind and batch.queue == "sample"
        )
        for fingerprint in self.evidence.judges if imported else []:
            imported -= self.evidence.verdicts(fingerprint).keys()
        for fingerprint, judge in self.judges.items() if imported else []:
            other_fails, others = self.db.execute(
                f"""SELECT count(nullif(verdict = 'fail', 0)), count(*) FROM {_VERDICTS_ON_CARDS}
                WHERE +rubric = ? AND wanted > 0
                AND NOT EXISTS (SELECT 1 FROM answers WHERE card = cards.key AND label NOT NULL)""",
                [judge.key, self.key],
            ).fetchone()
            batches = [batch for batch in self.entry.verdicts if batch.fingerprint == fingerprint]
            verdicts = newest_verdicts(batches if others else [])
            if met := imported & verdicts.keys():
                fails = sum(verdicts[text].verdict == "fail" for text in met)
                table = fails, len(met) - fails, other_fails, others - other_fails
                if fisher_exact(*table) < PICKED_BELOW_P:
                    return sorted(met)
        return []

    def _drawn(self) -> list[str]:
        """The picked labels that the session's random order has reached, with no gap."""
        evidence, entry = self.evidence, self.entry
        disputed = texts_of(batch for batch in entry.labels if batch.queue == "disputed")
        if not (picked := evidence.picked.union(entry.picked, disputed - evidence.answered)):
            return []
        answered = texts_of(entry.labels).union(
            text for text, label in evidence.labels.items() if label.final
        )
        query = f"SELECT {TEXT} FROM cards WHERE rubric = ? AND item NOT NULL ORDER BY place"
        in_order = [text for (text,) in self.db.execute(query, [self.key])]
        return [text for text in takewhile(answered.__contains__, in_order) if text in picked]


def _new_openings(
    session_rubric: SessionRubric, evidence: RubricLedger
) -> list[releases.OpenedLabel]:
    """An item has another text under a wording that shows other fields, and is opened there too."""
    rows = session_rubric.db.execute(
        """SELECT DISTINCT coalesce(other.text_key, other.content_hash), at FROM openings
        CROSS JOIN cards ON cards.key = openings.card AND cards.rubric = ?
        LEFT JOIN item_cards ON item_cards.item = cards.item
            AND item_cards.rubric IN (SELECT value FROM json_each(?))
        CROSS JOIN cards AS other ON other.key = coalesce(item_cards.card, cards.key)
        ORDER BY cards.place, other.key""",
        [session_rubric.key, to_json(_keys_of_same_id(session_rubric))],
    )
    return [releases.OpenedLabel(text, at) for text, at in rows if text not in evidence.opened]


def _keys_of_same_id(session_rubric: SessionRubric) -> list[int]:
    copies = all_rubrics(session_rubric.session)
    return [copy.key for copy in copies if copy.rubric.id == session_rubric.rubric.id]


def _old_openings(session: Session, rubrics: list[SessionRubric], ledger: Ledger) -> Iterator[Step]:
    """Those made by 0.1 or 0.2, which go before the judges that came after them."""
    last_at = session.setting("opened_before_ledger", 0)
    for copy in rubrics if last_at else []:
        rows = [row for row in _new_openings(copy, ledger.of(copy.rubric)) if row.at <= last_at]
        yield from releases.opening_steps(copy.rubric.id, copy.rubric.wording_key, rows)


def _old_decisions(session: Session, ledger: Ledger) -> Iterator[Step]:
    """Those releases kept each record in its session, and 0.1 nowhere else for long."""
    rows = session.db.execute("SELECT rowid, created_at, fingerprint FROM attempts").fetchall()
    known = {
        (decision.at, decision.judge.fingerprint)
        for decision in ledger.decisions()
        if decision.sample
    }
    for rowid, created_at, fingerprint in rows:
        if (datetime.fromisoformat(created_at), fingerprint) not in known:
            query = "SELECT CAST(record AS BLOB) FROM attempts WHERE rowid = ?"
            try:
                parsed = parse_record(session.db.execute(query, [rowid]).fetchone()[0])
            except UNREADABLE:
                raise StoreError(*DAMAGED, file=session.path) from None
            yield from releases.trusted_steps(parsed)
