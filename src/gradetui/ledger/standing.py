"""Which labels score a judge (rules 1, 2 and 7), and where it stands. All of it is pure."""

from collections import Counter
from collections.abc import Callable, Collection, Container, Iterator
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import cached_property
from itertools import islice
from math import ceil
from typing import Literal, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from gradetui.ledger import rules
from gradetui.ledger.entries import Decision, Scope
from gradetui.ledger.evidence import Decided, Judged, RubricLedger
from gradetui.ledger.labels import DECIDED, Consensus, TextLabel
from gradetui.ledger.record import JudgeFacts, SessionRef
from gradetui.ledger.rules import BUDGET_LIMITS, Pair, Pairs
from gradetui.ledger.statistics import Counts, count
from gradetui.model.hashing import digest
from gradetui.model.items import Item
from gradetui.model.rubric import Policy, Rubric, matches
from gradetui.model.text import plural
from gradetui.model.verdicts import NOT_USERS_PARTS, Verdict, same_model

State = Literal["certified", "expired", "outdated", "rejected", "revoked", "undecided"]
T = TypeVar("T")
History = tuple[TextLabel, Judged | None]
_CLOCK_SLACK = timedelta(days=1)
# Of all labels. Real raters differ from their panel about so often.
_PLAUSIBLE_SLIPS = Fraction(1, 10)


# Which labels score a judge.


class Scoring:
    """The labels that score one judge, each paired with its verdict."""

    def __init__(self, labels: dict[str, TextLabel], verdicts: dict[str, Judged]) -> None:
        self.labels, self.verdicts = labels, verdicts
        # Texts with the same history are counted together, so 100,000 cost little more than 100.
        self.groups: dict[History, tuple[Pair, int]] = {}
        self.tally: Pairs = Counter()
        self.left_out: Counter[str] = Counter()  # labelled texts, by reason
        self.unsure = 0

    def histories(self) -> Iterator[History]:
        return zip(self.labels.values(), map(self.verdicts.get, self.labels), strict=True)

    def by_text(self, value_of: Callable[[TextLabel, Pair], T]) -> Iterator[tuple[str, T]]:
        """A value for each scored text, which is worked out once for its group."""
        values = {history: value_of(history[0], pair) for history, (pair, _) in self.groups.items()}
        texts = zip(self.labels, map(values.get, self.histories()), strict=True)
        return ((text, value) for text, value in texts if value is not None)

    @cached_property
    def pairs(self) -> dict[str, Pair]:
        return dict(self.by_text(lambda _, pair: pair))

    @property
    def counts(self) -> Counts:
        """At the final labels, without the conflicts."""
        return count(rules.cells_of(self.tally))

    def scored_labels(self) -> dict[str, TextLabel]:
        is_all = self.tally.total() == len(self.labels)
        return self.labels if is_all else dict(self.by_text(lambda label, _: label))

    def verdict_times(self, labelled_after: int = -1) -> Counter[datetime]:
        times: Counter[datetime] = Counter()
        for (label, judged), (_, n) in self.groups.items():
            if judged and label.step > labelled_after:
                times[judged.at] += n
        return times


def scoring(
    evidence: RubricLedger, judge: JudgeFacts, scope: Scope, until: int | None = None
) -> Scoring:
    """The labels that score this judge. With `until`, the texts and verdicts of that step."""
    verdicts = evidence.verdicts(judge.fingerprint, scope, until)
    last = max((at for at, entry in evidence.entries if entry.labels or entry.drawn), default=0)
    last = last if until is None else min(last, until)

    def score() -> Scoring:
        seen, labels = _seen_beforehand(evidence, judge), evidence.labels
        unseen = {text: labels[text] for text in labels if text not in seen} if seen else labels
        result = Scoring(unseen, verdicts)
        decided = (text for text in labels.keys() & seen.keys() if labels[text].final in DECIDED)
        result.left_out.update(seen[text] for text in decided)
        for (label, judged), n in Counter(result.histories()).items():
            if label.step > last:
                continue
            is_own = judged and is_own_output(judge, judged.written_by, judged.answered_by)
            if reason := _why_left_out(label, scope.since) or (is_own and "own_model"):
                if label.final in DECIDED:
                    result.left_out[reason] += n
            elif judged and (pair := _pair(label, judged.verdict)):
                result.tally[pair] += n
                result.groups[label, judged] = pair, n
            elif judged and label.final == "unsure":
                result.unsure += n
        return result

    return evidence.remember(("scoring", judge.fingerprint, id(verdicts), scope.since, last), score)


def _why_left_out(label: TextLabel, since: datetime | None) -> str | None:
    if since and label.session.created_at < since:
        return "before_revocation"
    return "chosen_by_verdict" if label.picked else None


def is_own_output(judge: JudgeFacts, written_by: str | None, answered_by: str | None) -> bool:
    """A deployment's name may hide the judge's model, which then shows only in who answered."""
    return same_model(written_by, judge.model) or same_model(written_by, answered_by)


def _seen_beforehand(evidence: RubricLedger, judge: JudgeFacts) -> dict[str, str]:
    """Rule 2: the texts that the judge's author may have learnt from, with the reason.

    A text that has scored the judge goes on doing so, or making it an example would hide a miss.
    """
    decisions, end = evidence.decisions.get(judge.fingerprint, []), len(evidence.ledger.steps)
    appeared = _first_appearance(evidence, judge) if evidence.opened else end
    # A record lists its own texts, and its rubric's examples joined the ledger after it.
    first_decided = next((step for step, decision in decisions if decision.texts is None), end)
    seen = {text: "opened" for text, step in evidence.opened.items() if step <= appeared}
    seen |= {text: "example" for text, step in evidence.examples.items() if step <= first_decided}
    for _, decision in decisions if seen else []:
        for text in decision.texts or []:
            seen.pop(text, None)
    return seen


def _first_appearance(evidence: RubricLedger, judge: JudgeFacts) -> int:
    """A certified judge's prompt on another model counts as having appeared with it."""
    known_as = {judge.fingerprint} | {
        fingerprint
        for fingerprint, decisions in evidence.decisions.items()
        for _, decision in decisions
        if decision.outcome == "certified"
        and decision.judge.kind == judge.kind == "llm"
        and _prompt_parts(decision.judge) == _prompt_parts(judge)
    }
    judges = ((step, known) for step, entry in evidence.entries for known in entry.judges)
    steps = (step for step, known in judges if known.fingerprint in known_as)
    return next(steps, len(evidence.ledger.steps))


def _prompt_parts(judge: JudgeFacts) -> dict[str, str]:
    return {name: part for name, part in judge.parts.items() if name not in NOT_USERS_PARTS}


def _pair(label: TextLabel, verdict: Verdict) -> Pair | None:
    """Of the label's readings, the judge gets the one that is worst for it."""

    def favour(reading: Consensus | None) -> int:
        return {verdict: 3, None: 2, "unsure": 2, "conflict": 1}.get(reading, 0)

    first, final = label.first, min(label.readings(), key=favour)
    if first is None or first == "unsure" or final is None or final == "unsure":
        return None
    return Pair(label.step, first, final, verdict, label.looked_again)


def sealed_labels(evidence: RubricLedger) -> dict[str, TextLabel]:
    """The passes and fails on which a new or revised judge could be scored."""
    since = _revoked_since(evidence)
    return {
        text: label
        for text, label in evidence.labels.items()
        if label.final in ("pass", "fail")
        and text not in evidence.opened
        and text not in evidence.examples
        and not _why_left_out(label, since)
    }


# Where a judge stands.


class BudgetPoint(NamedTuple):
    step: int
    at: datetime
    misses: Fraction | int
    missed_fails: Fraction | int


class Standing(Struct, kw_only=True):
    state: State
    reasons: list[str] = []  # why it does not count
    warnings: list[str] = []
    judge: JudgeFacts
    decision: Decision | None = None
    step: int = -1  # the decision's
    scoring: Scoring  # in the decision's scope, with all later labels
    expires_at: datetime | None = None
    revoked_at: datetime | None = None
    renewal_due: bool = False
    budgets: list[BudgetPoint] = []

    @property
    def counts_today(self) -> bool:
        return self.state == "certified"

    @property
    def misses_in_hand(self) -> int | None:
        """How many more it can make at once, and not be revoked."""
        return _in_hand(self.budgets[-1].misses, BUDGET_LIMITS.misses) if self.budgets else None

    @property
    def missed_fails_in_hand(self) -> int | None:
        limit = BUDGET_LIMITS.missed_fails
        return _in_hand(self.budgets[-1].missed_fails, limit) if self.budgets else None

    def covers(self, item: Item) -> bool:
        """Whether the judge was measured on items like this one, and did not write it."""
        scope = self.decision.scope if self.decision else Scope()
        is_own = is_own_output(self.judge, item.model, scope.answered_by)
        return matches(item, scope.applies_to or {}) and not is_own

    def accepts_model(self, answered_by: str | None) -> bool:
        """Whether a verdict came from the model that was measured, as far as either is known."""
        measured = self.decision and self.decision.scope.answered_by
        return not (measured and answered_by) or answered_by == measured


def _in_hand(held: Fraction | int, limit: Fraction | int) -> int:
    return max(0, ceil(held + limit) - 1)


def standing(
    evidence: RubricLedger,
    judge: JudgeFacts,
    now: datetime | None = None,
    *,
    knows_examples: bool = True,
) -> Standing:
    """Where a judge stands today: its last decision that holds, and all that has come since.

    `knows_examples` is false for a rubric that was made from a record, which holds none.
    """
    now = now or datetime.now(UTC)
    decisions = _decisions_in_force(evidence, judge.fingerprint)
    if not decisions:
        reason = (
            "Its rejection is void, as a second look has changed the labels."
            if judge.fingerprint in evidence.decisions
            else f"Judge '{judge.name}' has not been calibrated on '{evidence.rubric.id}'."
        )
        scored = scoring(evidence, judge, _scope_to_earn(evidence, judge))
        return Standing(state="undecided", reasons=[reason], judge=judge, scoring=scored)
    step, decision = decisions[-1]
    scored = scoring(evidence, judge, decision.scope)
    result = Standing(state="undecided", judge=judge, decision=decision, step=step, scoring=scored)
    if any(earlier.outcome == "certified" for _, earlier in decisions):
        held = _budgets(evidence, scored, decision.policy).items()
        result.budgets = [BudgetPoint(at, evidence.time_of(at), *budget) for at, budget in held]
    if decision.outcome == "certified":
        return _as_certificate(evidence, result, decision, now, knows_examples)
    if decision.outcome == "revoked":
        return replace(result, state="revoked", reasons=decision.reasons, revoked_at=decision.at)
    if decision.outcome == "rejected":
        reasons = [" ".join(["The judge was rejected.", *decision.reasons])]
        return replace(result, state="rejected", reasons=reasons)
    return replace(result, reasons=["The evidence no longer supports it.", *decision.reasons])


def _budgets(evidence: RubricLedger, scored: Scoring, policy: Policy) -> dict[int, rules.Budget]:
    key = ("budgets", scored, policy.agreement)
    return evidence.remember(key, lambda: rules.budgets(scored.tally, policy))


def _as_certificate(
    evidence: RubricLedger,
    result: Standing,
    decision: Decision,
    now: datetime,
    knows_examples: bool,
) -> Standing:
    """Rules 5 and 7, for a judge whose last decision certified it."""
    policy, scored = decision.policy, result.scoring
    rested_on = scoring(evidence, result.judge, decision.scope, until=result.step)
    times = rested_on.verdict_times() + scored.verdict_times(labelled_after=result.step)
    result.expires_at = expires_at = _expiry(times, policy)
    held = _budgets(evidence, scored, policy)
    if (step := rules.revoking_step(held, result.step)) is not None:
        at = evidence.time_of(step)
        reason = f"It was revoked on {at:%Y-%m-%d}: {rules.overspent_words(held[step])}."
        return replace(result, state="revoked", reasons=[reason], revoked_at=at)
    if expires_at is None:
        reason = f"Under {policy.min_labels} of the labels that certified it are left."
        return replace(result, reasons=[reason])
    result.renewal_due = expires_at - now <= rules.renewal_window(policy)
    if reasons := _rubric_mismatches(decision, evidence.rubric, knows_examples):
        return replace(result, state="outdated", reasons=reasons)
    if expires_at <= now:
        return replace(result, state="expired", reasons=[f"It expired on {expires_at:%Y-%m-%d}."])
    if decision.at > now + _CLOCK_SLACK:
        reason = f"It is dated {decision.at:%Y-%m-%d}, which is in the future."
        return replace(result, reasons=[reason])
    if result.renewal_due:
        result.warnings = [
            f"The certificate of '{result.judge.name}' expires on {expires_at:%Y-%m-%d}. "
            "Renewing takes new verdicts, and no new labels."
        ]
    return replace(result, state="certified")


def _expiry(verdict_times: Counter[datetime], policy: Policy) -> datetime | None:
    """`valid_days` after the newest verdicts that make up `min_labels`. None if there are fewer."""
    newest_first = Counter(dict(sorted(verdict_times.items(), reverse=True))).elements()
    at = next(islice(newest_first, policy.min_labels - 1, None), None)
    return at and at + timedelta(days=policy.valid_days)


def _rubric_mismatches(decision: Decision, rubric: Rubric, knows_examples: bool) -> list[str]:
    reasons = []
    if not decision.policy.is_as_tight_as(rubric.calibration):
        reasons.append("The rubric now asks for more than the policy that it was decided under.")
    shown = decision.judge.parts.get("examples")
    if knows_examples and shown not in (None, digest(rubric.examples_part())):
        reasons.append("The judge was shown other examples than the rubric now has.")
    return reasons


def _decisions_in_force(evidence: RubricLedger, fingerprint: str) -> list[Decided]:
    """A judge's decisions, oldest first, without the rejections that are void."""
    decisions = evidence.decisions.get(fingerprint, [])
    in_force = (decided for decided in decisions if not _is_void(evidence, *decided))
    return evidence.remember(("in force", fingerprint), lambda: list(in_force))


def _is_void(evidence: RubricLedger, step: int, decision: Decision) -> bool:
    """Rule 4: its own items, with the verdicts that they had, would no longer reject the judge."""
    if decision.outcome not in ("rejected", "revoked"):
        return False
    scored = scoring(evidence, decision.judge, decision.scope, until=step)
    own, judged = scored.tally, scored.verdicts.keys()
    if decision.texts is not None:
        own = Counter(scored.pairs[text] for text in decision.texts if text in scored.pairs)
        if own.total() < len(decision.texts):  # a withdrawal has taken some
            return False
    if all(pair.first == pair.final for pair in own) or judged & evidence.withdrawn_texts(step):
        return False
    return not rules.falls_short_cautiously(own, decision.policy)


class Setback(NamedTuple):
    outcome: Literal["rejected", "revoked"]
    judge: JudgeFacts
    at: datetime
    since: datetime | None = None  # when the session that revoked it was made
    counts: Counts | None = None  # on all that had scored it when it was revoked


def setbacks(evidence: RubricLedger, now: datetime | None = None) -> list[Setback]:
    """Rule 6: the rejections and revocations on the rubric in the last 90 days."""
    start = (now or datetime.now(UTC)) - rules.SETBACKS_LAST
    return [setback for setback in all_setbacks(evidence) if setback.at > start]


def _revoked_since(evidence: RubricLedger) -> datetime | None:
    """Rule 5: while a revocation stands, older sessions cannot earn a certificate."""
    return max(filter(None, (setback.since for setback in all_setbacks(evidence))), default=None)


def all_setbacks(evidence: RubricLedger) -> list[Setback]:
    """Of any judge, on any wording or version of the rubric."""

    def find() -> Iterator[Setback]:
        related = (entry for _, entry in evidence.related_entries)
        wordings = {entry.wording_key: past.rubric for entry in related for past in entry.decisions}
        for key, facts in wordings.items():
            is_own = key == evidence.wording_key
            view = evidence if is_own else evidence.ledger.of(facts.as_rubric())
            for fingerprint in view.decisions:
                yield from _setbacks_of(view, _decisions_in_force(view, fingerprint))

    return evidence.remember("setbacks", lambda: list(find()))


def _is_same_try(evidence: RubricLedger, step: int, later: Decided | None) -> bool:
    """Whether the next decision only rejects it again on the same verdicts."""
    if not later or later.decision.outcome != "rejected" or later.decision.texts is not None:
        return False
    since = (entry for at, entry in evidence.entries if step < at <= later.step)
    judged = {batch.fingerprint for entry in since for batch in entry.verdicts}
    return later.decision.judge.fingerprint not in judged


def _setbacks_of(evidence: RubricLedger, decisions: list[Decided]) -> Iterator[Setback]:
    for (step, decision), following in zip(decisions, [*decisions[1:], None], strict=False):
        judge, scope = decision.judge, decision.scope
        if decision.outcome == "rejected" and not _is_same_try(evidence, step, following):
            yield Setback("rejected", judge, decision.at)
        elif decision.outcome == "revoked":
            own = evidence.labels.keys() & (decision.texts or [])
            since = max((evidence.labels[text].session.created_at for text in own), default=None)
            counts = scoring(evidence, judge, scope, step).counts
            yield Setback("revoked", judge, decision.at, since, counts)
        elif decision.outcome == "certified" and not (following and following.decision.renewal):
            scored = scoring(evidence, judge, scope, following and following.step)
            last = rules.revoking_step(_budgets(evidence, scored, decision.policy), step)
            if last is not None:
                revoking = (label for label, _ in scored.groups if label.step == last)
                since = min(label.session.created_at for label in revoking)
                then = Counter({pair: n for pair, n in scored.tally.items() if pair.step <= last})
                counts = count(rules.cells_of(then))
                yield Setback("revoked", judge, evidence.time_of(last), since, counts)


# What `calibrate` would say.


def _scope_to_earn(evidence: RubricLedger, judge: JudgeFacts, model: str | None = None) -> Scope:
    """What a first certificate would cover now. The answering model is by default the latest."""
    model = model or next(reversed(evidence.answering_models(judge.fingerprint)), None)
    return Scope(evidence.rubric.applies_to, model, _revoked_since(evidence))


def _scope_to_renew(current: Standing, scope: Scope) -> Scope | None:
    """None unless the judge has a certificate of this scope that it never lost."""
    if current.decision and current.state in ("certified", "expired", "outdated"):
        held = current.decision.scope
        if held.applies_to == scope.applies_to and current.accepts_model(scope.answered_by):
            return replace(scope, since=held.since)
    return None


class Assessment(rules.Ruling, kw_only=True):
    scoring: Scoring
    scope: Scope
    setbacks: int
    earning: bool
    unjudged: int  # labels in the named sessions that lack a verdict
    unsure: int
    left_out: Counter[str]  # labels that cannot score it, by reason
    expires_at: datetime | None


def assess(
    evidence: RubricLedger,
    judge: JudgeFacts,
    now: datetime | None = None,
    *,
    answered_by: str | None = None,
    unjudged: Collection[str] = (),
) -> Assessment:
    """Rule 3 on all the labels that score the judge.

    `unjudged` are the texts that the named sessions hold labels on, and no verdict.
    """
    now, policy = now or datetime.now(UTC), evidence.rubric.calibration
    first = _scope_to_earn(evidence, judge, answered_by)
    renewal = _scope_to_renew(standing(evidence, judge), first)
    scope, earning = renewal or first, renewal is None
    scored, recent = scoring(evidence, judge, scope), len(setbacks(evidence, now))
    waiting = Counter(
        label.final
        for text in set(unjudged).difference(scored.verdicts)
        if (label := scored.labels.get(text)) and not _why_left_out(label, scope.since)
    )
    lacking, unsure = waiting["pass"] + waiting["fail"], scored.unsure + waiting["unsure"]
    ruling = rules.decide(
        scored.tally, policy, setbacks=recent, earning=earning, unsure=unsure, unjudged=lacking
    )
    expires_at = _expiry(scored.verdict_times(), policy)
    if ruling.outcome == "certified" and expires_at and expires_at <= now:
        days = plural(policy.valid_days, "day")
        reason = f"Under {policy.min_labels} of its verdicts are from the last {days}."
        ruling = rules.Ruling("insufficient", "verdicts", [reason])
    return Assessment(
        *astuple(ruling),
        scoring=scored,
        scope=scope,
        setbacks=recent,
        earning=earning,
        unjudged=lacking,
        unsure=unsure,
        left_out=scored.left_out.copy(),
        expires_at=expires_at,
    )


# Which texts are due a second look.


class SecondLook(NamedTuple):
    texts: list[str]  # disagreements and agreements, shuffled
    sessions: list[SessionRef]  # where they were labelled
    could_reverse: bool  # it falls short, and would not if people had slipped as they often do


def second_look(
    evidence: RubricLedger, judge: JudgeFacts, at_hand: Container[str] | None = None
) -> SecondLook:
    """Rule 5's for a judge that has or has just lost a certificate, and otherwise rule 4's."""
    current, policy = standing(evidence, judge), evidence.rubric.calibration
    is_watched = current.decision is not None and current.decision.outcome == "certified"
    scored = current.scoring
    if not is_watched:
        scored = scoring(evidence, judge, _scope_to_earn(evidence, judge))
    labels, after = evidence.labels, current.step if is_watched else -1
    waiting = {
        text: pair
        for text, pair in scored.pairs.items()
        if not pair.looked_again and pair.step > after and (at_hand is None or text in at_hand)
    }
    disagreements = [text for text, pair in waiting.items() if pair.disagreed]
    # A text is a hash, so its place in the alphabet is a random draw that every clone makes alike.
    agreements = sorted(text for text, pair in waiting.items() if pair.agreed)
    if is_watched:
        sessions = {labels[text].session for text in disagreements}
        agreements = [text for text in agreements if labels[text].session in sessions]
        wanted = len(disagreements)
    else:
        wanted = _agreements_wanted(scored.tally, policy)
    texts = sorted([*disagreements, *agreements[:wanted]], key=lambda text: text[::-1])
    sessions_needed = sorted({labels[text].session for text in texts}, key=lambda s: s.created_at)
    due = Counter(waiting[text] for text in disagreements)
    could_reverse = bool(texts) and _could_reverse(scored.tally, due, policy)
    return SecondLook(texts, sessions_needed, could_reverse)


def _agreements_wanted(pairs: Pairs, policy: Policy) -> int:
    """Fifty, or as many as there are disagreements. Then fifty more, if those left a doubt."""
    looked, _ = rules.looked_again(pairs, agreed=True)
    _, disagreements = rules.looked_again(pairs, agreed=False)
    if (wanted := max(policy.min_labels, disagreements) - looked) > 0:
        return wanted
    is_in_doubt = rules.decide(pairs, policy).need == "second look"
    return policy.min_labels - looked % policy.min_labels if is_in_doubt else 0


def _could_reverse(pairs: Pairs, due: Pairs, policy: Policy) -> bool:
    """Whether it would reach the line if a plausible number of these disagreements were slips."""
    if not {"pass", "fail"} <= {pair.verdict for pair in pairs}:
        return False
    cells = rules.cells_of(pairs)
    slips = ceil(_PLAUSIBLE_SLIPS * pairs.total())
    for pair in sorted(due, key=lambda pair: pair.final != "fail"):
        if pair.verdict != "unknown" and pair.final not in (pair.verdict, "conflict"):
            moved = min(slips, due[pair])
            slips -= moved
            cells[pair.final, pair.verdict] -= moved
            cells[pair.verdict, pair.verdict] += moved
    return rules.falls_short_cautiously(pairs, policy) and not rules.shortfalls(cells, policy)
