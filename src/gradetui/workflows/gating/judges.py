"""A judge's verdicts on a run, as far as its certificate lets the gate count them."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from gradetui.calibration.statistics import Counts
from gradetui.gate.decision import Certificate, Corrected, JudgeUsed
from gradetui.gate.estimate import Stratum, corrected_rate, labelled_rate
from gradetui.gate.outcomes import REASON_WIDTH, Outcome, RunRow
from gradetui.gate.overturning import JudgeReview
from gradetui.judges.checks.in_workers import from_reply
from gradetui.labels import PassFail
from gradetui.rubric import Rubric
from gradetui.store.short_replies import short_replies
from gradetui.store.verdicts import StoredJudge, metric_gaps
from gradetui.verdicts import Judge, Verdict, same_model
from gradetui.workflows.certificates import Verification
from gradetui.workflows.gating.checking import NO_METRIC
from gradetui.workflows.gating.run import Run
from gradetui.workflows.next_step import after_verification

UNCERTIFIED = Outcome("unknown", "the judge has no certificate that counts", by="judge")
NO_VERDICT = Outcome("unknown", "the judge has given no verdict", by="judge")
OWN_MODEL = Outcome("unknown", "the judge's own model wrote the output", by="judge")
UNNAMED_MODEL = Outcome(
    "unknown", "the run's model column is blank, so it may be the judge's own model", by="judge"
)
OTHER_MODEL = Outcome("unknown", "another model answered than the certified one", by="judge")
NOT_MEASURED = Outcome("unknown", "the judge's certificate does not cover such items", by="judge")
# Where one of these stands, the judge has no verdict that counts.
NOT_JUDGED = {
    UNCERTIFIED,
    NO_VERDICT,
    OWN_MODEL,
    UNNAMED_MODEL,
    OTHER_MODEL,
    NOT_MEASURED,
    NO_METRIC,
}
_JUDGE_PASSED = Outcome("pass", by="judge")


def stored_verdicts(
    run: Run, rows: Sequence[RunRow], judge: StoredJudge, verification: Verification
) -> list[Outcome]:
    """An outcome for each row."""
    session = run.source.session
    assert session is not None
    given = dict.fromkeys(metric_gaps(session, judge), NO_METRIC)
    # A deployment's name may hide the model, which then shows only in who answered.
    is_tested_model = cache(partial(same_model, run.facts.model))
    measured = verification.record.answered_by if verification.record else None
    for key, reply in short_replies(session, judge, REASON_WIDTH + 1):
        if not verification.accepts_model(reply.answered_by):
            given[key] = OTHER_MODEL
        elif is_tested_model(reply.answered_by or measured):
            given[key] = OWN_MODEL
        elif reply.verdict == "pass":
            given[key] = _JUDGE_PASSED
        else:
            given[key] = from_reply(reply, "the judge")._replace(by="judge")
    return [given.get(row.key or 0, NO_VERDICT) for row in rows]


def own_model_risk(run: Run, judge: Judge) -> Outcome | None:
    """Why none of a judge's verdicts on this run can count, if that is so."""
    if same_model(judge.model, run.facts.model):
        return OWN_MODEL
    if judge.model and not run.facts.model and "model" in run.source.mapping:
        return UNNAMED_MODEL
    return None


def unmeasured_keys(run: Run, rubric: Rubric, verification: Verification) -> set[int]:
    """The items outside the `applies_to` that the certificate was earned under."""
    if verification.applies_to in ({}, rubric.applies_to):
        return set()
    items = (pair for page in run.source.pages() for pair in page)
    return {key for key, item in items if not verification.covers(run.with_case(item)[1])}


def judge_used(judge: Judge, verification: Verification) -> JudgeUsed:
    used = JudgeUsed(
        name=judge.name, kind=judge.kind, model=judge.model, fingerprint=judge.fingerprint
    )
    record = verification.record
    if verification.valid and record and record.counts:
        used.certificate = Certificate(
            path=str(verification.path),
            checksum=record.checksum,
            agree=record.counts.agree,
            n=record.counts.n,
            expires_at=record.expires_at,
        )
        return used
    used.problems = [f"'{judge.name}' has no certificate that counts.", *verification.reasons]
    used.corrected_undefined = UNCERTIFIED.cause
    if record or verification.discredited:
        used.remedy = str(after_verification(verification))
    return used


def review_of(
    rows: Sequence[RunRow],
    outcomes: Sequence[Outcome],
    labels: Mapping[int, PassFail],
    counts: Counts,
) -> JudgeReview:
    """`outcomes` are the judge's own, before any person's label."""
    verdicts: dict[int, Verdict] = {
        row.key: outcome.verdict
        for row, outcome in zip(rows, outcomes, strict=True)
        if row.key and row.decides and not row.gap and outcome not in NOT_JUDGED
    }
    return JudgeReview(verdicts, dict(labels), missed=counts.fp, caught=counts.tn)


def estimate(review: JudgeReview, counts: Counts) -> Corrected | None:
    """From the run's own labels where it has enough, and otherwise from the certificate."""

    def stratum(judge_passed: bool) -> Stratum:
        keys = [k for k, verdict in review.verdicts.items() if (verdict == "pass") == judge_passed]
        labels = [review.labels[key] for key in keys if key in review.labels]
        return Stratum(len(keys), len(labels), labels.count("pass"))

    passes = stratum(judge_passed=True)
    # As a test of passing, an unknown verdict is one more that is not a pass.
    recalls = (counts.tp, counts.human_pass), (counts.human_fail - counts.fp, counts.human_fail)
    return labelled_rate(passes, stratum(judge_passed=False)) or corrected_rate(
        (passes.size, len(review.verdicts)), *recalls
    )
