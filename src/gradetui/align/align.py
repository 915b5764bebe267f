"""Revising a judge from the opened labels. It never certifies: that takes sealed ones."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.cutoff import far_on_the_wrong_side, fit_cutoff, with_cutoff
from gradetui.align.guidelines import GuidelineSearch, HeldOutTest, most_calls
from gradetui.align.revised_judge import write_revised_judge
from gradetui.align.scoring import OpenedCase, Replies, flips_between, wrong_cases
from gradetui.calibration.next_step import (
    NextStep,
    get_verdicts,
    more_labels,
    open_step,
    picking,
    revised_path,
)
from gradetui.errors import InputError
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge_file import LoadedJudge, judge_files, read_judge
from gradetui.judging.llm.judge import Llm
from gradetui.judging.llm.model import LanguageModel, ModelSettings
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.source_files import changed_rubric
from gradetui.judging.threads import Progress
from gradetui.ledger.record import Evidence
from gradetui.ledger.statistics import Counts
from gradetui.ledger.summary import score_of
from gradetui.model.chat import plain_text
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Rubric
from gradetui.model.text import one_line, plural
from gradetui.model.verdicts import Judge, Reply, same_model
from gradetui.review.review import JudgeRevision, Review, open_review
from gradetui.store.cards import shown_content
from gradetui.store.items import item_by_key
from gradetui.store.marks import Finding, findings, votes_on
from gradetui.store.rubrics import note_source_file
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    named_judges,
    register_judge,
    replies_by_item,
    save_replies,
    timed_verdicts,
)

# The labels that `align` may read. No other part of it loads an item's label.

MOST_CASES = 300
_BLAME_WORDS = {"judge": "The judge is wrong here.", "rubric": "The rubric is unclear here."}


def opened_cases(review: Review, judge: Judge) -> list[OpenedCase]:
    """The first opened labels in the seeded order, less those that the lead marked as wrong."""
    session_rubric = review.session_rubric
    marks, left_out = findings(session_rubric), review.examples() | marked_wrong(review)
    keys = [
        key
        for key in review.opened
        if key not in left_out and not same_model(review.cards[key].model, judge.model)
    ]
    return [
        OpenedCase(
            content_hash=key,
            shown=shown_content(session_rubric, key),
            label=review.opened[key].label,
            notes=[
                f"{vote.label}: {vote.note}" for vote in votes_on(session_rubric, key) if vote.note
            ],
            lead_remark=_remark(marks.get(key, Finding())),
        )
        for key in keys[:MOST_CASES]
    ]


def _remark(mark: Finding) -> str:
    return f"{_BLAME_WORDS.get(mark.blame or '', '')} {mark.note}".strip()


def marked_wrong(review: Review) -> set[str]:
    marks = findings(review.session_rubric)
    return {key for key, mark in marks.items() if mark.blame == "label" and key in review.opened}


def rejecting_labels(review: Review, judge: Judge) -> list[str]:
    """Content hashes of this session's sealed labels that the judge was rejected on.

    No more are given than `align` can use, as an opened label tests no new judge.
    """
    records = review.history.records_of(judge.fingerprint)
    if not records or records[-1].outcome != "rejected":
        return []
    final = review.state.labels.consensus.final
    keys = (row.item for row in records[-1].evidence)
    sealed = [key for key in keys if key in final and key not in review.opened]
    return sealed[: max(0, MOST_CASES - len(review.opened))]


# One revision for each kind of judge: guidelines, a grader's threshold, or --pass-if.


class RevisedJudge(Struct, kw_only=True):
    """With no `identity`, nothing helped, and the replies are the unrevised judge's."""

    replies: Replies
    tests: list[HeldOutTest]
    doubted: set[str]
    identity: Judge | None = None
    engine: Llm | Grader | None = None  # an imported judge has none
    cutoff: str | None = None
    discarded: int = 0


def revise_guidelines(
    judge: LoadedJudge,
    writer: LanguageModel,
    rubric: Rubric,
    cases: Sequence[OpenedCase],
    replies: Replies,
    calls: AlignCalls,
) -> RevisedJudge:
    """`judge` has the new name."""
    llm = judge.engine
    assert isinstance(llm, Llm)
    ask_writer = partial(calls.ask_writer, writer)
    learnt = GuidelineSearch(rubric, llm, cases, replies, ask_writer, calls.ask_judge).run()
    revised = RevisedJudge(
        replies=learnt.replies,
        tests=learnt.tests,
        doubted=learnt.doubted,
        discarded=learnt.discarded,
    )
    if learnt.guidelines != llm.guidelines:
        revised.engine = replace(llm, guidelines=learnt.guidelines)
        revised.identity = replace(judge, engine=revised.engine).identity(rubric)
    return revised


def revise_threshold(
    judge: LoadedJudge,
    rubric: Rubric,
    cases: Sequence[OpenedCase],
    replies: Replies,
    calls: AlignCalls,
) -> RevisedJudge:
    """`judge` has the new name. A grader that returns False fails an item whatever its score."""
    grader = judge.engine
    assert isinstance(grader, Grader)
    old = grader.threshold
    failed = {
        key
        for key, reply in replies.items()
        if reply.verdict == "fail" and (old is None or reply.score is None or reply.score >= old)
    }
    fit = fit_cutoff(cases, replies, ">=", failed)
    doubted = far_on_the_wrong_side(cases, replies, ">=")
    if fit.rule is None:
        return RevisedJudge(replies=replies, tests=[fit.test], doubted=doubted)
    engine = replace(grader, threshold=fit.rule.bound)
    identity = replace(judge, engine=engine).identity(rubric)
    after = with_cutoff(cases, replies, fit.rule, failed)
    # A stored fail may be the grader's own False, which only the grader can tell.
    lifted = [key for key, one in after.items() if one.verdict == "pass" != replies[key].verdict]
    return RevisedJudge(
        replies={**after, **calls.ask_grader(engine, identity, lifted)},
        tests=[fit.test],
        doubted=doubted,
        identity=identity,
        engine=engine,
        cutoff=str(fit.rule),
    )


def revise_pass_if(judge: Judge, cases: Sequence[OpenedCase], replies: Replies) -> RevisedJudge:
    sign = _passing_side(judge, replies)
    fit = fit_cutoff(cases, replies, sign, set())
    doubted = far_on_the_wrong_side(cases, replies, sign)
    if fit.rule is None:
        return RevisedJudge(replies=replies, tests=[fit.test], doubted=doubted)
    return RevisedJudge(
        replies=with_cutoff(cases, replies, fit.rule, set()),
        tests=[fit.test],
        doubted=doubted,
        identity=replace(judge, parts=judge.parts | {"pass_if": str(fit.rule)}),
        cutoff=str(fit.rule),
    )


def _passing_side(judge: Judge, replies: Replies) -> str:
    """Whether high or low scores pass, by its --pass-if or else by its own verdicts."""
    if (sign := str(judge.parts.get("pass_if"))[0]) in "<>":
        return f"{sign}="
    passes, fails = (
        [one.score for one in replies.values() if one.verdict == verdict and one.score is not None]
        for verdict in ("pass", "fail")
    )
    return "<=" if passes and fails and fmean(passes) < fmean(fails) else ">="


# What `align` found, as its JSON gives it.

AlignOutcome = Literal["revised", "nothing helped", "stopped", "dry run"]


class ListedLabel(Struct):
    id: str
    label: PassFail
    output: str  # its start


class Alignment(Struct, kw_only=True):
    outcome: AlignOutcome
    rubric: str
    judge: str
    opened: int  # labels that it learnt from
    opened_now: int = 0  # that it opened, or in a dry run would offer to
    calls: int = 0  # made, or in a dry run the most that it would make
    writer: str | None = None
    stopped: str | None = None
    path: Path | None = None
    guidelines: list[str] = []
    dropped_guidelines: list[str] = []  # that the judge had before
    discarded: int = 0  # proposed guidelines that quoted an item or were over a limit
    cutoff: str | None = None
    tests: list[HeldOutTest] = []
    before: Counts | None = None
    after: Counts | None = None
    mended: list[ListedLabel] = []
    broke: list[ListedLabel] = []
    doubtful: list[ListedLabel] = []
    labels_needed: int | None = None
    sealed: int | None = None
    next: NextStep | None = None


def counts_of(cases: list[OpenedCase], replies: Replies) -> Counts | None:
    rows = [
        Evidence(case.content_hash, case.label, replies[case.content_hash].verdict, True)
        for case in cases
    ]
    score = score_of(rows, "practice")
    return score.counts if score else None


def listed_label(review: Review, content_hash: str) -> ListedLabel:
    item = item_by_key(review.session, review.cards[content_hash].item)
    output = one_line(plain_text(item.output))
    return ListedLabel(item.id, review.opened[content_hash].label, output)


# Revising a judge from the opened labels. It never certifies: that takes sealed ones.

FEWEST_LABELS = 10


class AlignOptions(Struct, frozen=True, kw_only=True):
    rubric: str | None = None
    out: Path | None = None
    writer: str | None = None  # a judge file, or another model of the judge's provider
    dry_run: bool = False
    max_calls: int | None = None
    concurrency: int | None = None
    timeout: float | None = None


def align(
    name: str | Path,
    judge: str,
    options: AlignOptions,
    may_open: Callable[[int], bool],
    progress: Progress | None = None,
) -> Alignment:
    """`may_open` is asked whether so many labels, which rejected the judge, may be opened."""
    with open_review(name, options.rubric) as review:
        review.session.refuse_if_pack()
        if changed := changed_rubric(review.session, review.session_rubric.rubric):
            step = NextStep("update rubric", "", ["import", "rubric", str(name), str(changed.path)])
            raise InputError(changed.reason, f"Bring it in first: {step}")
        aligner = _Aligner(review, judge, options)
        aligner.refuse_if_no_scores()  # before any label is opened, which cannot be undone
        rejecting = rejecting_labels(review, aligner.judge)
        if options.dry_run:
            return aligner.preview(len(rejecting))
        opening = rejecting if rejecting and may_open(len(rejecting)) else []
        if opening:
            review.open_these(opening)
        return replace(aligner.run(progress), opened_now=len(opening))


class _Aligner:
    def __init__(self, review: Review, judge: str, options: AlignOptions) -> None:
        self._review, self._options = review, options
        self._session, self._rubric = review.session, review.session_rubric.rubric
        named = named_judges(review.session_rubric).get(judge)
        self._file: LoadedJudge | None = None
        if named and named.judge.kind == "imported":
            self.judge = named.judge
            if options.out:
                cause = f"'{judge}' was imported, so it has no file to revise."
                raise InputError(cause, "Leave out --out, to get the best --pass-if.")
        else:
            self._file = read_judge(judge)
            self.judge = self._file.identity(self._rubric)
            self._out = _new_file(self._file.path, options.out)
        engine = self._file.engine if self._file else None
        self._llm = engine if isinstance(engine, Llm) else None
        if options.writer and not self._llm:
            raise InputError("a cut-off is fitted with no model.", "Leave out --with.")
        self._writer = _writer_model(self._llm, options.writer) if self._llm else None
        revision = JudgeRevision(
            judge, StoredJudge(0, self.judge), self.judge.fingerprint, True, None
        )
        if review.practice_forfeits(revision):
            raise InputError(
                "this judge can still be decided on a certificate's labels, unless it is aligned.",
                "Get its verdicts with `gradetui judge`, and run `gradetui calibrate` first.",
            )

    def refuse_if_no_scores(self) -> None:
        session_rubric = all_judges(self._review.session_rubric).get(self.judge.fingerprint)
        if (
            session_rubric
            and not self._llm
            and (replies := replies_by_item(self._session, session_rubric))
        ):
            self._require_scores(replies.values())

    def _require_scores(self, replies: Iterable[Reply]) -> None:
        if not self._llm and all(reply.score is None for reply in replies):
            raise InputError(
                f"'{self.judge.name}' is no language model and gave no scores, "
                "so there is nothing to fit.",
                f"Read its mistakes with `gradetui review {self._session.name}`, and revise it.",
            )

    def preview(self, to_open: int) -> Alignment:
        cases = opened_cases(self._review, self.judge)
        if not to_open:
            self._require_enough(cases)
        labels = min(len(cases) + to_open, MOST_CASES)
        calls = len(cases) - len(self._stored_replies(cases)) if self._file else 0
        if self._file:
            calls += most_calls(labels) if self._llm else labels
        result = self._result("dry run", labels, min(calls, self._options.max_calls or calls))
        return replace(result, opened_now=to_open, path=self._out if self._file else None)

    def run(self, progress: Progress | None) -> Alignment:
        cases = opened_cases(self._review, self.judge)
        self._require_enough(cases)
        options = JudgeOptions(concurrency=self._options.concurrency, timeout=self._options.timeout)
        with AlignCalls(self._review, options, self._options.max_calls, progress) as calls:
            try:
                before = self._first_replies(cases, calls)
                cases = [case for case in cases if case.content_hash in before]
                revised = self._revise(cases, before, calls)
            except GaveUp as why:
                return replace(self._result("stopped", len(cases), calls.made), stopped=str(why))
            if revised.identity:
                calls.note_practice(revised.identity)
        return self._conclude(cases, before, revised, calls.made)

    def _require_enough(self, cases: list[OpenedCase]) -> None:
        if len(cases) >= FEWEST_LABELS:
            return
        remedy = f"Open more: {open_step(self._review.session_rubric, '')}"
        if rejecting := rejecting_labels(self._review, self.judge):
            remedy = (
                f"Add --yes to open the {plural(len(rejecting), 'label')} that rejected this "
                "judge. The revised judge is then tested on other labels."
            )
        cause = (
            f"it has {plural(len(cases), 'opened label')} to learn from, of {FEWEST_LABELS} needed."
        )
        raise InputError(cause, remedy, file=self._session.path)

    def _stored_replies(self, cases: list[OpenedCase]) -> Replies:
        session_rubric = all_judges(self._review.session_rubric).get(self.judge.fingerprint)
        replies = replies_by_item(self._session, session_rubric) if session_rubric else {}
        items = {case.content_hash: self._review.cards[case.content_hash].item for case in cases}
        return {key: replies[item] for key, item in items.items() if item in replies}

    def _first_replies(self, cases: list[OpenedCase], calls: AlignCalls) -> Replies:
        replies = self._stored_replies(cases)
        missing = [case.content_hash for case in cases if case.content_hash not in replies]
        if self._file and missing:
            calls.fill_verdicts(self._file, [self._review.cards[key].item for key in missing])
            replies = self._stored_replies(cases)
        self._require_scores(replies.values())
        calls.note_practice(self.judge)
        return replies

    def _revise(self, cases: list[OpenedCase], before: Replies, calls: AlignCalls) -> RevisedJudge:
        if self._file is None:
            return revise_pass_if(self.judge, cases, before)
        renamed = replace(self._file, name=self._out.stem)
        if self._writer:
            return revise_guidelines(renamed, self._writer, self._rubric, cases, before, calls)
        return revise_threshold(renamed, self._rubric, cases, before, calls)

    def _conclude(
        self, cases: list[OpenedCase], before: Replies, revised: RevisedJudge, calls: int
    ) -> Alignment:
        review, flips = self._review, flips_between(cases, before, revised.replies)
        result = self._result("nothing helped", len(cases), calls)
        result.tests, result.discarded = revised.tests, revised.discarded
        result.before = counts_of(cases, before)
        helped = revised.identity is not None and flips.helps
        wrong = {
            case.content_hash for case in wrong_cases(cases, revised.replies if helped else before)
        }
        doubtful = marked_wrong(review) | (revised.doubted & wrong)
        result.doubtful = [listed_label(review, key) for key in review.opened if key in doubtful]
        if not (helped and revised.identity):
            words = ["review", *picking(review.session_rubric)]
            result.next = NextStep("revise", "Read the disagreements, and revise it.", words)
            return result
        result.outcome, result.cutoff = "revised", revised.cutoff
        result.after = counts_of(cases, revised.replies)
        result.mended = [listed_label(review, key) for key in flips.mended]
        result.broke = [listed_label(review, key) for key in flips.broke]
        if self._llm and isinstance(revised.engine, Llm):
            result.guidelines = list(revised.engine.guidelines)
            result.dropped_guidelines = [
                text for text in self._llm.guidelines if text not in result.guidelines
            ]
        result.path = self._save(revised)
        # Its rate on the labels that it was fitted to would promise too few.
        result.labels_needed = review.labels_needed()
        result.sealed = review.cost_of_opening(0).labels.sealed
        result.next = self._next_step(revised, result.labels_needed - result.sealed)
        return result

    def _save(self, revised: RevisedJudge) -> Path | None:
        """Write the file, and store its verdicts so that `judge` does not pay for them again."""
        if not (self._file and revised.engine and revised.identity):
            return None
        session, session_rubric, name = (
            self._session,
            self._review.session_rubric,
            revised.identity.name,
        )
        rows = [(self._review.cards[key].item, reply) for key, reply in revised.replies.items()]
        times = {}
        if not self._llm:  # a new threshold reuses the old scores, which grow no younger
            scored = all_judges(session_rubric)[self.judge.fingerprint]
            times = {key: at for key, (_, at) in timed_verdicts(session, scored).items()}
        with session.write():
            registered = register_judge(session_rubric, revised.identity)
            save_replies(session_rubric, registered, rows, judged_at=times)
            note_source_file(session, "judge", name, self._out)
            judge = LoadedJudge(name, self._out, revised.engine)
            write_revised_judge(self._file.path, judge, self._rubric)
        return self._out

    def _next_step(self, revised: RevisedJudge, lacking: int) -> NextStep:
        _session, session_rubric = self._session, self._review.session_rubric
        if self._file is None:
            step = get_verdicts(session_rubric, revised.identity, "Import its scores again.")
            return replace(step, command=[*step.command, "--pass-if", str(revised.cutoff)])
        if lacking > 0:
            return more_labels(session_rubric, "Test it on labels that it has not seen.")
        return get_verdicts(session_rubric, revised.identity, "Test it on the sealed labels.")

    def _result(self, outcome: AlignOutcome, opened: int, calls: int) -> Alignment:
        return Alignment(
            outcome=outcome,
            rubric=self._rubric.id,
            judge=self.judge.name,
            opened=opened,
            calls=calls,
            writer=self._writer.name if self._writer else None,
        )


def _new_file(original: Path, out: Path | None) -> Path:
    if out is None:
        return revised_path(original)
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("a judge file's name ends in .yaml.", "Give --out such a name.", file=out)
    if out.exists():
        raise InputError("it already exists.", f"Try --out {revised_path(out)}.", file=out)
    return out


def _writer_model(judge: Llm, writer: str | None) -> LanguageModel:
    """A limit on tokens that suits a verdict could cut the guidelines off."""
    model = judge.model
    if writer and (writer.endswith((".yaml", ".yml")) or writer in {f.stem for f in judge_files()}):
        engine = read_judge(writer).engine
        if not isinstance(engine, Llm):
            raise InputError("it is no language model.", "Give --with one that is.", file=writer)
        return engine.model
    if writer:
        return replace(model, name=writer, settings=ModelSettings())
    return replace(model, settings=replace(model.settings, max_tokens=None))
