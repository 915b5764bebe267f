"""Which cards each queue asks about. Only the order hides why a card is there."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from typing import NamedTuple

from gradetui.errors import InputError, suggest
from gradetui.labelling.queue import RubricCards, SessionCard
from gradetui.ledger.evidence import Ledger
from gradetui.ledger.record import JudgeFacts
from gradetui.ledger.sessions import catch_up
from gradetui.ledger.standing import second_look
from gradetui.model.hashing import place_in_order
from gradetui.model.labels import Queue, reviewer_key
from gradetui.store.cards import hashes_by_item
from gradetui.store.rubrics import pick_rubric, require_rubrics, rubric_by_wording
from gradetui.store.session import Session, to_json
from gradetui.store.verdicts import StoredJudge, named_judges, pick_judge, timed_verdicts


class JudgedCards(NamedTuple):
    source: RubricCards
    judge: StoredJudge


def rubric_sources(sessions: Sequence[Session], rubric_id: str | None = None) -> list[RubricCards]:
    """The first session's rubrics, or the one named, in each session that has that wording."""
    first, *others = sessions
    chosen = require_rubrics(first) if rubric_id is None else [pick_rubric(first, rubric_id)]
    sources = [RubricCards(session_rubric) for session_rubric in chosen]
    for other in others:
        first.refuse_if_pack()
        other.refuse_if_pack()
        copies = [rubric_by_wording(other, session_rubric.rubric) for session_rubric in chosen]
        if not any(copies):
            raise InputError(
                f"it lacks rubric '{chosen[0].rubric.id}' as {first.name} words it.",
                "Leave this session out, or bring that rubric in with `gradetui import rubric`.",
                file=other.path,
            )
        sources += [RubricCards(session_rubric) for session_rubric in copies if session_rubric]
    return sources


def judged_rubrics(sources: Sequence[RubricCards], judge_name: str | None) -> list[JudgedCards]:
    """Each rubric that this judge, or else the only judge, has verdicts for."""
    judged: dict[str, JudgedCards] = {}
    known: set[str] = set()
    for source in sources:
        names = named_judges(source.session_rubric)
        known.update(names)
        if source.wording not in judged and (judge_name in names if judge_name else names):
            judge = pick_judge(source.session_rubric, judge_name)
            judged[source.wording] = JudgedCards(source, judge)
    if judged:
        return [*judged.values()]
    file = sources[0].session.path
    if judge_name and known:
        remedy = suggest(judge_name, sorted(known))
        raise InputError(f"it has no judge '{judge_name}'.", remedy, file=file)
    remedy = "Get some with `gradetui judge` or `gradetui import verdicts`."
    raise InputError("it has no verdicts yet.", remedy, file=file)


def cards_by_text(
    sources: Sequence[RubricCards], wording: str, texts: Iterable[str]
) -> dict[str, SessionCard]:
    """Those of these texts that are at hand, each from the first session that has it."""
    condition, wanted = "text IN (SELECT value FROM json_each(:texts))", to_json(list(texts))
    copies = (source for source in reversed(sources) if source.wording == wording)
    return {card.text: card for copy in copies for card in copy.where(condition, texts=wanted)}


def shuffled(texts: Iterable[str], seed: int, purpose: str) -> list[str]:
    """In an order that is the same each time, and unrelated to that for any other purpose."""
    return sorted(texts, key=lambda text: place_in_order(seed, purpose + text))


def among_decoys(doubted: Collection[str], passed: Iterable[str], seed: int) -> list[str]:
    """The doubted texts, shuffled among as many of the others."""
    decoys = shuffled(set(passed).difference(doubted), seed, "pick")[: len(doubted)]
    return shuffled([*doubted, *decoys], seed, "mix")


def cards_to_check(
    sources: Sequence[RubricCards], queue: Queue, judge_name: str | None, reviewer: str | None
) -> list[SessionCard]:
    """The disputed queue or the second look. With no reviewer, what anyone might be asked."""
    sources[0].session.refuse_if_pack()
    if queue == "disputed":
        return disputed_cards(sources, judge_name)
    judged = judged_rubrics(sources, judge_name)
    ledger = catch_up(*dict.fromkeys(source.session for source in sources))
    cards = second_look_cards(sources, judged, ledger, reviewer)
    if not cards and second_look_cards(sources, judged, ledger, reviewer=None):
        cause = f"{reviewer} answered these items today, so another answer would be no second look."
        raise InputError(cause, "Ask another person, or come back tomorrow.")
    return cards


def disputed_cards(sources: Sequence[RubricCards], judge_name: str | None) -> list[SessionCard]:
    """A judge's fails and unknowns in one session, mixed with as many of its passes."""
    chosen: list[SessionCard] = []
    for source, judge in judged_rubrics(sources, judge_name):
        content_hashes = hashes_by_item(source.session_rubric)
        doubted: set[str] = set()
        passed: set[str] = set()
        for item, (verdict, _) in timed_verdicts(source.session, judge).items():
            if item in content_hashes:
                (passed if verdict == "pass" else doubted).add(content_hashes[item])
        for content_hash in among_decoys(doubted, passed, source.session.settings.seed):
            chosen += source.with_content(content_hash)
    return chosen


def second_look_cards(
    sources: Sequence[RubricCards], judged: list[JudgedCards], ledger: Ledger, reviewer: str | None
) -> list[SessionCard]:
    """The looks that are due on each judge's labels, and third looks at their conflicts.

    With a reviewer, only those on which their answer would count as another look today.
    """
    chosen: list[SessionCard] = []
    for source, stored_judge in judged:
        evidence = ledger.of(source.rubric)
        cards = cards_by_text(sources, source.wording, evidence.labels)
        due = second_look(evidence, JudgeFacts.of(stored_judge.judge), at_hand=cards).texts
        conflicts = [text for text, label in evidence.labels.items() if label.final == "conflict"]
        texts = {*due, *conflicts} & cards.keys()
        if reviewer is not None:
            me, today = reviewer_key(reviewer), date.today()
            texts = {text for text in texts if evidence.labels[text].may_look_again(me, today)}
        chosen += map(cards.__getitem__, shuffled(texts, source.session.settings.seed, "look"))
    return chosen


def split_cards(sources: Sequence[RubricCards], ledger: Ledger) -> list[SessionCard]:
    """Conflicts and unsure cards, with those settled so far, so that a decision can be changed."""
    chosen: list[SessionCard] = []
    for wording, source in {source.wording: source for source in sources}.items():
        split = (
            text
            for text, label in ledger.of(source.rubric).labels.items()
            if label.final in ("conflict", "unsure") or label.resolution
        )
        cards = cards_by_text(sources, wording, split)
        chosen += [cards[text] for text in shuffled(cards, source.session.settings.seed, "")]
    return chosen
