"""What a session holds and the ledger lacks, as steps."""

from collections.abc import Iterator
from datetime import UTC, date, datetime
from functools import partial
from itertools import takewhile

from gradetui.errors import StoreError
from gradetui.ledger import releases
from gradetui.ledger.entries import Entry, Labels, Scope, Step, Verdicts
from gradetui.ledger.evidence import Ledger, RubricLedger, newest_verdicts, texts_of
from gradetui.ledger.files import next_step, with_unsaved_steps
from gradetui.ledger.labels import SessionRef, session_name
from gradetui.ledger.record import UNREADABLE, JudgeFacts, parse_record
from gradetui.model.exact_tests import fisher_exact
from gradetui.model.hashing import digest
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric, matches
from gradetui.model.text_keys import text_key
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric, all_rubrics
from gradetui.store.session import DAMAGED, LISTED, Session, to_json
from gradetui.store.verdicts import all_judges

PICKED_BELOW_P = 0.001
TEXT = "coalesce(text_key, content_hash)"  # a card's, in SQL
_VERDICTS_ON_CARDS = """cards CROSS JOIN verdicts
    ON judge = :judge AND verdicts.repeat = 1 AND verdicts.item = cards.item"""


def session_steps(session: Session, ledger: Ledger) -> list[Step]:
    rubrics = all_rubrics(session)
    steps = [*_old_decisions(session, ledger), *_old_openings(session, rubrics, ledger)]
    known = with_unsaved_steps(ledger, steps) if steps else ledger
    entries = [new for copy in rubrics for new in _NewEntries(copy, known.of(copy.rubric)).build()]
    return [*steps, next_step(known, entries)] if entries else steps


def session_ref(session: Session) -> SessionRef:
    path = relative(session.path.resolve(), session.project.resolve()) if session.path else None
    created_at = datetime.fromtimestamp(session.settings.created_at, UTC)
    return SessionRef(session.settings.uuid, session_name(path) if path else "", created_at)


def example_texts(rubric: Rubric) -> set[str]:
    keys = (text_key(example.shown(rubric.show)) for example in rubric.examples)
    return rubric.example_hashes() | set(filter(None, keys))


class _NewEntries:
    """Compares one rubric of a session with the ledger."""

    def __init__(self, copy: SessionRubric, evidence: RubricLedger) -> None:
        self.copy, self.evidence, self.judges = copy, evidence, all_judges(copy)
        session, rubric = session_ref(copy.session), copy.rubric
        entries = (entry for _, entry in evidence.entries)
        self.earlier = [own for own in entries if own.session and own.session.uuid == session.uuid]
        self.new_entry = partial(
            Entry, rubric=rubric.id, wording_key=evidence.wording_key, session=session
        )
        self.entry = self.new_entry(applies_to=rubric.applies_to)

    def build(self) -> Iterator[Entry]:
        entry, evidence = self.entry, self.evidence
        self._add_labels()
        self._add_verdicts()
        entry.picked = self._picked_by_verdict() if entry.verdicts else []
        entry.drawn = self._drawn()
        entry.opened = [row.item for row in _new_openings(self.copy, evidence)]
        if evidence.entries or entry.labels or entry.judges:
            entry.examples = sorted(example_texts(self.copy.rubric) - evidence.examples.keys())
        news = entry.labels, entry.verdicts, entry.judges, entry.drawn, entry.opened, entry.examples
        if any(news):
            yield entry
        yield from filter(None, map(self._under_certificate, self.judges))

    def _add_labels(self) -> None:
        """The current answers that came after the last label event that the ledger knows of."""
        entry, marks = self.entry, to_json([known.last_label for known in self.earlier])
        query = f"SELECT coalesce(max(key), 0) FROM labels WHERE uuid IN {LISTED}"
        after = self.copy.count(query, listed=marks)
        new = """FROM labels CROSS JOIN cards ON cards.key = labels.card
            CROSS JOIN answers ON answers.card = labels.card AND event = labels.key
            WHERE labels.key > :after AND rubric = :rubric AND source != 'ledger'"""
        query = f"""SELECT labels.reviewer, labels.queue, labels.blind,
                date(labels.at, 'unixepoch', 'localtime'), coalesce(labels.label, 'undone'),
                group_concat({TEXT}, ' '), count(text_key)
            {new} GROUP BY 1, 2, 3, 4, 5 ORDER BY min(labels.at), 5"""
        rows = self.copy.execute(query, after=after).fetchall()
        for reviewer, queue, blind, day, label, texts, _ in rows:
            given = {"reviewer": reviewer, "queue": queue, "blind": bool(blind)}
            batch = Labels(**given, day=date.fromisoformat(day), texts={label: texts.split()})
            entry.labels.append(batch)
        if rows:
            query = "SELECT uuid FROM labels ORDER BY key DESC LIMIT 1"
            [(entry.last_label,)] = self.copy.execute(query)
        if any(with_other_hash for *_, with_other_hash in rows):
            query = f"SELECT text_key, content_hash {new} AND text_key NOT NULL"
            entry.content_hashes = dict(self.copy.execute(query, after=after))

    def _add_verdicts(self) -> None:
        """New judges, and the verdicts on texts that are labelled anywhere in the project."""
        entry, evidence = self.entry, self.evidence
        query = """SELECT count(*), total(at), max(rowid) FROM verdicts
            WHERE judge = :key AND repeat = 1"""
        totals = [self.copy.execute(query, key=own.key).fetchone() for own in self.judges.values()]
        entry.verdicts_hash = digest([totals, entry.applies_to])[:16]
        is_unchanged = any(known.verdicts_hash == entry.verdicts_hash for known in self.earlier)
        just_labelled = texts_of(entry.labels)
        for fingerprint, judge in self.judges.items():
            if fingerprint not in evidence.judges:
                entry.judges.append(JudgeFacts.of(judge.judge))
            scope = Scope(entry.applies_to)
            earlier = evidence.unjudged(fingerprint, scope) if is_unchanged else evidence.answered
            if texts := just_labelled.union(earlier):
                entry.verdicts += self._new_verdicts(fingerprint, texts, scope)

    def _under_certificate(self, fingerprint: str) -> Entry | None:
        """A certificate of another `applies_to` counts on the items that it covers, in a gate.

        So its budget must be given their verdicts too.
        """
        entry, decisions = self.entry, self.evidence.decisions.get(fingerprint, [])
        certified = [decision for _, decision in decisions if decision.outcome == "certified"]
        applies_to = certified[-1].scope.applies_to if certified else None
        if not applies_to or applies_to == entry.applies_to:
            return None
        scope, session = Scope(applies_to), self.copy.session
        lacking = texts_of(entry.labels) | self.evidence.unjudged(fingerprint, scope)
        query = f"""SELECT {TEXT}, item FROM cards
            WHERE +rubric = :rubric AND item NOT NULL AND {TEXT} IN {LISTED}"""
        rows = self.copy.execute(query, listed=to_json([*lacking]))
        covered = {text for text, item in rows if matches(item_by_key(session, item), applies_to)}
        verdicts = list(self._new_verdicts(fingerprint, covered, scope))
        return self.new_entry(applies_to=applies_to, verdicts=verdicts) if verdicts else None

    def _new_verdicts(self, fingerprint: str, texts: set[str], scope: Scope) -> Iterator[Verdicts]:
        """Those that the ledger lacks, unless it has a later one."""
        query = f"""SELECT verdict, answered_by, model, min(at), max(at), group_concat({TEXT}, ' ')
            FROM {_VERDICTS_ON_CARDS} CROSS JOIN items ON items.key = cards.item
            WHERE +rubric = :rubric AND is_chosen({TEXT})
            GROUP BY CAST(at / 86400 AS INTEGER), 2, 3, 1"""
        self.copy.session.choose(texts)
        rows = self.copy.execute(query, judge=self.judges[fingerprint].key).fetchall()
        newest = self.evidence.verdicts(fingerprint, scope) if rows else {}
        distinct = set(newest.values())
        for verdict, answered_by, written_by, oldest, latest, group in rows:
            at, last = datetime.fromtimestamp(oldest, UTC), datetime.fromtimestamp(latest, UTC)
            same = verdict, answered_by, written_by, at.date()
            staying = {
                old
                for old in distinct
                if old.at > last
                or (old.verdict, old.answered_by, old.written_by, old.at.date()) == same
            }
            if new := [text for text in group.split() if newest.get(text) not in staying]:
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
            query = f"""SELECT count(nullif(verdict = 'fail', 0)), count(*)
                FROM {_VERDICTS_ON_CARDS} WHERE +rubric = :rubric AND wanted > 0
                AND NOT EXISTS (SELECT 1 FROM answers WHERE card = cards.key AND label NOT NULL)"""
            other_fails, others = self.copy.execute(query, judge=judge.key).fetchone()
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
        answered = {text for text, label in evidence.labels.items() if label.final}
        answered |= texts_of(entry.labels)
        query = f"SELECT {TEXT} FROM cards WHERE rubric = :rubric AND item NOT NULL ORDER BY place"
        in_order = [text for (text,) in self.copy.execute(query)]
        return [text for text in takewhile(answered.__contains__, in_order) if text in picked]


def _new_openings(copy: SessionRubric, evidence: RubricLedger) -> list[releases.OpenedLabel]:
    """An item has another text under a wording that shows other fields, and is opened there too."""
    same_id = "(SELECT key FROM rubrics WHERE json_extract(definition, '$.id') = :id)"
    query = f"""SELECT DISTINCT coalesce(other.text_key, other.content_hash), at FROM openings
        CROSS JOIN cards ON cards.key = openings.card AND cards.rubric = :rubric
        LEFT JOIN item_cards ON item_cards.item = cards.item AND item_cards.rubric IN {same_id}
        CROSS JOIN cards AS other ON other.key = coalesce(item_cards.card, cards.key)
        ORDER BY cards.place, other.key"""
    rows = copy.execute(query, id=copy.rubric.id)
    return [releases.OpenedLabel(text, at) for text, at in rows if text not in evidence.opened]


def _old_openings(session: Session, rubrics: list[SessionRubric], ledger: Ledger) -> Iterator[Step]:
    """Those made by 0.1 or 0.2, which go before the judges that came after them."""
    last_at = session.setting("opened_before_ledger", 0)
    for copy in rubrics if last_at else []:
        rows = [row for row in _new_openings(copy, ledger.of(copy.rubric)) if row.at <= last_at]
        yield from releases.opening_steps(copy.rubric.id, copy.rubric.wording_key, rows)


def _old_decisions(session: Session, ledger: Ledger) -> Iterator[Step]:
    """Those releases kept each record in its session, and 0.1 nowhere else for long."""
    rows = session.db.execute("SELECT rowid, created_at, fingerprint FROM attempts").fetchall()
    known = {(past.at, past.judge.fingerprint) for past in ledger.decisions() if past.sample}
    for rowid, created_at, fingerprint in rows:
        if (datetime.fromisoformat(created_at), fingerprint) not in known:
            query = "SELECT CAST(record AS BLOB) FROM attempts WHERE rowid = ?"
            try:
                parsed = parse_record(session.db.execute(query, [rowid]).fetchone()[0])
            except UNREADABLE:
                raise StoreError(*DAMAGED, file=session.path) from None
            yield from releases.trusted_steps(parsed)
