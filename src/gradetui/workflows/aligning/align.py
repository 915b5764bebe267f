"""Revising a judge from the opened labels. It never certifies: that takes sealed ones."""

from collections.abc import Callable, Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.formats.judge_file import LoadedJudge, judge_files, read_judge
from gradetui.formats.revised_judge import write_revised_judge
from gradetui.judges.llm.judge import Llm
from gradetui.judges.llm.model import LanguageModel, ModelSettings
from gradetui.judges.llm.throttle import GaveUp
from gradetui.store.source_files import note_source_file
from gradetui.store.verdicts import (
    StoredJudge,
    all_judges,
    named_judges,
    register_judge,
    replies_by_item,
    save_replies,
    timed_verdicts,
)
from gradetui.text import plural
from gradetui.verdicts import Reply
from gradetui.workflows.aligning.calls import AlignCalls
from gradetui.workflows.aligning.guidelines import most_calls
from gradetui.workflows.aligning.opened_labels import (
    MOST_CASES,
    marked_wrong,
    opened_cases,
    rejecting_labels,
)
from gradetui.workflows.aligning.result import Alignment, AlignOutcome, counts_of, listed_label
from gradetui.workflows.aligning.revising import (
    RevisedJudge,
    revise_guidelines,
    revise_pass_if,
    revise_threshold,
)
from gradetui.workflows.aligning.scoring import OpenedCase, Replies, flips_between, wrong_cases
from gradetui.workflows.judging.plan import JudgeOptions
from gradetui.workflows.next_step import more_labels
from gradetui.workflows.progress import Progress
from gradetui.workflows.reviewing.review import JudgeRevision, Review, open_review
from gradetui.workflows.source_files import changed_rubric
from gradetui.workflows.steps import NextStep, get_verdicts, open_step, picking, revised_path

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
        if changed := changed_rubric(review.session, review.stored.rubric):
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
        self._session, self._rubric = review.session, review.stored.rubric
        named = named_judges(self._session, review.stored).get(judge)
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
        stored = all_judges(self._session, self._review.stored).get(self.judge.fingerprint)
        if stored and not self._llm and (replies := replies_by_item(self._session, stored)):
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
        remedy = f"Open more: {open_step(self._session, self._review.stored, '')}"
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
        stored = all_judges(self._session, self._review.stored).get(self.judge.fingerprint)
        replies = replies_by_item(self._session, stored) if stored else {}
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
            words = ["review", *picking(self._session, review.stored)]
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
        session, stored, name = self._session, self._review.stored, revised.identity.name
        rows = [(self._review.cards[key].item, reply) for key, reply in revised.replies.items()]
        times = {}
        if not self._llm:  # a new threshold reuses the old scores, which grow no younger
            scored = all_judges(session, stored)[self.judge.fingerprint]
            times = {key: at for key, (_, at) in timed_verdicts(session, scored).items()}
        with session.write():
            registered = register_judge(session, stored, revised.identity)
            save_replies(session, stored, registered, rows, judged_at=times)
            note_source_file(session, "judge", name, self._out)
            judge = LoadedJudge(name, self._out, revised.engine)
            write_revised_judge(self._file.path, judge, self._rubric)
        return self._out

    def _next_step(self, revised: RevisedJudge, lacking: int) -> NextStep:
        session, stored = self._session, self._review.stored
        if self._file is None:
            step = get_verdicts(session, stored, revised.identity, "Import its scores again.")
            return replace(step, command=[*step.command, "--pass-if", str(revised.cutoff)])
        if lacking > 0:
            return more_labels(session, stored, "Test it on labels that it has not seen.")
        return get_verdicts(session, stored, revised.identity, "Test it on the sealed labels.")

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
