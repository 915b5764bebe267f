"""Revising a judge from the opened labels. It never certifies: that takes sealed ones."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.cases import FEWEST_CASES, MOST_CASES, OpenedLabels
from gradetui.align.cutoff import revise_pass_if, revise_threshold
from gradetui.align.guidelines import most_calls, quote_finder, revise_guidelines
from gradetui.align.questions import read_answers, write_questions
from gradetui.align.scoring import OpenedCase, Replies, Revision, Trial, flips_between, wrong_cases
from gradetui.errors import InputError
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge import fill_verdicts
from gradetui.judging.judge_file import JudgeFile, LoadedJudge, judge_files, read_judge
from gradetui.judging.llm.judge import Llm
from gradetui.judging.llm.model import LanguageModel, ModelSettings
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.source_files import changed_rubric
from gradetui.judging.threads import Progress
from gradetui.ledger.rules import Cells, shortfalls
from gradetui.ledger.sessions import open_recorded
from gradetui.model.chat import plain_text
from gradetui.model.files import atomic_path
from gradetui.model.labels import PassFail
from gradetui.model.project import relative
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import yaml_text
from gradetui.model.text import command_line, one_line, plural
from gradetui.model.verdicts import DatedReply, Judge, Reply
from gradetui.model.yaml_files import read_struct
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric, note_source_file, pick_rubric
from gradetui.store.verdicts import (
    all_judges,
    dated_replies,
    named_judges,
    register_judge,
    replies_by_item,
)

AlignOutcome = Literal["revised", "nothing helped", "stopped", "dry run"]
_HEADER = "# Revised by `gradetui align`. Edit it freely, then run `judge` and `calibrate`.\n"


class AlignOptions(Struct, frozen=True, kw_only=True):
    rubric: str | None = None
    out: Path | None = None
    answers: Path | None = None  # the file of questions, as an expert sent it back
    writer: str | None = None  # a judge file, or another model of the judge's provider
    dry_run: bool = False
    max_calls: int | None = None
    concurrency: int | None = None
    timeout: float | None = None


class ListedLabel(Struct):
    id: str
    label: PassFail
    output: str  # its start


class OpenQuestion(Struct):
    question: str
    items: list[ListedLabel]


class Agreement(Struct):
    agree: int
    n: int


class Alignment(Struct, kw_only=True):
    outcome: AlignOutcome
    rubric: str
    judge: str
    model: str | None
    opened: int  # labels that it learnt from
    opened_now: int = 0  # that it opened, or in a dry run would offer to
    calls: int = 0  # made, or in a dry run the most that it would make
    writer: str | None = None
    stopped: str | None = None
    path: Path | None = None
    guidelines: list[str] = []  # the model's own, in the new file
    cutoff: str | None = None
    trials: list[Trial] = []
    refused: int = 0  # proposed sentences that quoted an item or were too long
    before: Agreement | None = None
    after: Agreement | None = None
    shortfalls: list[str] = []  # why the opened labels alone would reject the new judge
    mended: list[ListedLabel] = []
    broke: list[ListedLabel] = []
    doubtful: list[ListedLabel] = []
    second_look: bool = False  # whether one would take in a doubtful label
    questions: list[OpenQuestion] = []
    questions_file: Path | None = None


def align(
    name: str | Path,
    judge: str,
    options: AlignOptions,
    may_open: Callable[[int], bool],
    progress: Progress | None = None,
) -> Alignment:
    """`may_open` is asked whether so many labels, which rejected the judge, may be opened."""
    with open_recorded(name) as session:
        session.refuse_if_pack()
        session_rubric = pick_rubric(session, options.rubric)
        if changed := changed_rubric(session, session_rubric.rubric):
            update = command_line("import", "rubric", name, changed.path)
            raise InputError(changed.reason, f"Bring it in first: {update}")
        aligner = _Aligner(session_rubric, judge, options)
        to_open = aligner.labels.count_to_open()
        if options.dry_run:
            return aligner.preview(to_open)
        limits = JudgeOptions(concurrency=options.concurrency, timeout=options.timeout)
        with AlignCalls(session_rubric, limits, options.max_calls, progress) as calls:
            if not (to_open and may_open(to_open)):
                return aligner.run(calls)
            return replace(aligner.open_and_run(to_open, calls), opened_now=to_open)


class _Aligner:
    """Making one checks all that can be checked before a label is opened, which is for good."""

    def __init__(self, session_rubric: SessionRubric, judge: str, options: AlignOptions) -> None:
        self._session_rubric, self._options = session_rubric, options
        self._session, self._rubric = session_rubric.session, session_rubric.rubric
        named = named_judges(session_rubric).get(judge)
        self._file: LoadedJudge | None = None
        if named and named.judge.kind == "imported":
            self._judge: Judge = named.judge
            if options.out:
                cause = f"'{judge}' was imported, so it has no file to revise."
                raise InputError(cause, "Leave out --out, to get the best --pass-if.")
        else:
            self._file = read_judge(judge)
            self._judge = self._file.identity(self._rubric)
            assert self._file.path is not None
            self._path, self._out = self._file.path, _new_file(self._file.path, options.out)
        engine = self._file.engine if self._file else None
        self._llm = engine if isinstance(engine, Llm) else None
        if (options.writer or options.answers) and not self._llm:
            cause = "this judge gets a cut-off, and no guidelines."
            raise InputError(cause, "Leave out --with and --answers.")
        self._writer = _writer_model(self._llm, options.writer) if self._llm else None
        self._answers = read_answers(options.answers) if options.answers else []
        self.labels = OpenedLabels(session_rubric, self._judge)
        stored = all_judges(session_rubric).get(self._judge.fingerprint)
        if stored and not self._llm and (replies := replies_by_item(self._session, stored)):
            self._require_scores(replies.values())
        self._refuse_quoting_answers()

    def _require_scores(self, replies: Iterable[Reply]) -> None:
        if not self._llm and all(reply.score is None for reply in replies):
            raise InputError(
                f"'{self._judge.name}' is no language model and gave no scores, "
                "so there is nothing to fit.",
                f"Read its mistakes, and revise it: {command_line('review', self._session.name)}",
            )

    def _refuse_quoting_answers(self) -> None:
        if not (self._llm and self._answers):
            return
        finder = quote_finder(self._rubric, self._llm, self.labels.cases())
        for answer in self._answers:
            if finder.quotes(answer.answer):
                raise InputError(
                    f"the answer to '{one_line(answer.question)}' quotes an item.",
                    "Reword it as a general rule, since judge files are committed.",
                    file=self._options.answers,
                )

    def _require_enough(self, cases: Sequence[OpenedCase]) -> None:
        if len(cases) >= FEWEST_CASES:
            return
        review = ["review", self._session.name, "--rubric", self._rubric.id, "--open", 50]
        remedy = f"Open more: {command_line(*review)}"
        if to_open := self.labels.count_to_open():
            remedy = (
                f"Add --yes to open {plural(to_open, 'label')} that rejected this judge. "
                "The revised judge is then tested on other labels."
            )
        cause = (
            f"it has {plural(len(cases), 'opened label')} to learn from, of {FEWEST_CASES} needed."
        )
        raise InputError(cause, remedy, file=self._session.path)

    def preview(self, to_open: int) -> Alignment:
        cases = self.labels.cases()
        if not to_open:
            self._require_enough(cases)
        labels = min(len(cases) + to_open, MOST_CASES)
        calls = 0
        if self._file:
            calls = len(cases) - len(self._stored_replies(cases)) + labels * bool(self._answers)
            calls += most_calls(labels) if self._llm else labels
        result = self._result("dry run", labels, min(calls, self._options.max_calls or calls))
        return replace(result, opened_now=to_open, path=self._out if self._file else None)

    def open_and_run(self, to_open: int, calls: AlignCalls) -> Alignment:
        """An error promises that nothing has changed, so once labels are open it only stops."""
        for model in {self._llm.model, self._writer} if self._llm and self._writer else ():
            calls.client(model)  # raises if there is no key
        self.labels.open(to_open)
        try:
            return self.run(calls)
        except InputError as error:
            why = one_line(str(error), 1000).removesuffix(".")
            return replace(
                self._result("stopped", len(self.labels.cases()), calls.made), stopped=why
            )

    def run(self, calls: AlignCalls) -> Alignment:
        cases = self.labels.cases()
        self._require_enough(cases)
        try:
            if self._file:
                calls.fill_verdicts(self._file, [case.item for case in cases])
            stored = self._stored_replies(cases)
            cases = [case for case in cases if case.content_hash in stored]
            before = {key: dated.reply for key, dated in stored.items()}
            self._require_scores(before.values())
            if self._llm and self._writer:
                revision = revise_guidelines(
                    self._llm, self._writer, self._answers, self._rubric, cases, before, calls
                )
            elif self._file and isinstance(self._file.engine, Grader):
                revision = revise_threshold(self._file.engine, cases, stored, calls)
            else:
                revision = revise_pass_if(self._judge, cases, before)
        except GaveUp as why:
            return replace(self._result("stopped", len(cases), calls.made), stopped=str(why))
        return self._conclude(cases, before, revision, calls.made)

    def _stored_replies(self, cases: Sequence[OpenedCase]) -> dict[str, DatedReply]:
        judge = all_judges(self._session_rubric).get(self._judge.fingerprint)
        items = [case.item for case in cases]
        replies = dated_replies(self._session, judge, items) if judge else {}
        return {case.content_hash: replies[case.item] for case in cases if case.item in replies}

    def _conclude(
        self, cases: list[OpenedCase], before: Replies, revision: Revision, calls: int
    ) -> Alignment:
        by_hash = {case.content_hash: case for case in cases}

        def listed(content_hashes: Iterable[str]) -> list[ListedLabel]:
            return [self._listed(by_hash[key]) for key in content_hashes]

        path = self._save(revision.engine, cases) if revision.engine else None
        still_wrong = wrong_cases(cases, revision.replies)
        doubtful = self.labels.marked_wrong()
        doubtful += [case for case in still_wrong if case.content_hash in revision.doubted]
        questions, file = revision.questions.items(), None
        if questions and self._session.path:
            shown = {text: [by_hash[key].shown for key in keys] for text, keys in questions}
            file = relative(write_questions(self._session.path, self._rubric, shown))
        result = replace(
            self._result("nothing helped", len(cases), calls),
            trials=revision.trials,
            refused=revision.refused,
            before=_agreement(cases, before),
            doubtful=[self._listed(case) for case in doubtful],
            second_look=self.labels.await_second_look(doubtful),
            questions=[OpenQuestion(text, listed(keys)) for text, keys in questions],
            questions_file=file,
        )
        if not (revision.engine or revision.cutoff):
            return result
        after = revision.replies
        flips = flips_between(cases, before, after)
        cells: Cells = Counter((case.label, after[case.content_hash].verdict) for case in cases)
        return replace(
            result,
            outcome="revised",
            path=path,
            guidelines=list(revision.engine.guidelines) if isinstance(revision.engine, Llm) else [],
            cutoff=revision.cutoff,
            after=_agreement(cases, after),
            shortfalls=list(shortfalls(cells, self._rubric.calibration)),
            mended=listed(flips.mended),
            broke=listed(flips.broke),
        )

    def _listed(self, case: OpenedCase) -> ListedLabel:
        item = item_by_key(self._session, case.item)
        return ListedLabel(item.id, case.label, one_line(plain_text(item.output)))

    def _save(self, engine: Llm | Grader, cases: Sequence[OpenedCase]) -> Path:
        """Write the file, and give the session the new judge with its verdicts so far."""
        judge, session_rubric = LoadedJudge(self._out.stem, self._out, engine), self._session_rubric
        with self._session.write():
            register_judge(session_rubric, judge.identity(self._rubric))
            note_source_file(self._session, "judge", judge.name, self._out)
            _write_judge(self._path, self._out, engine, self._rubric)
        options, items = JudgeOptions(cached_only=True), [case.item for case in cases]
        fill_verdicts(self._session, judge, options, rubrics=[session_rubric], items=items)
        return self._out

    def _result(self, outcome: AlignOutcome, opened: int, calls: int) -> Alignment:
        return Alignment(
            outcome=outcome,
            rubric=self._rubric.id,
            judge=self._judge.name,
            model=self._judge.model,
            opened=opened,
            calls=calls,
            writer=self._writer.name if self._writer else None,
        )


def _agreement(cases: Sequence[OpenedCase], replies: Replies) -> Agreement:
    return Agreement(len(cases) - len(wrong_cases(cases, replies)), len(cases))


def _write_judge(original: Path, out: Path, engine: Llm | Grader, rubric: Rubric) -> None:
    """The file appears only if it reads back as the very judge that was tested."""
    revised = LoadedJudge(out.stem, out, engine)
    fields = to_builtins(read_struct(original, JudgeFile))
    fields |= {"name": revised.name, "prompt": (fields["prompt"] or "").strip() or None}
    if isinstance(engine, Llm):
        fields["expert_answers"] = list(engine.expert_answers) or None
        fields["guidelines"] = list(engine.guidelines) or None
    else:
        fields["threshold"] = engine.threshold
    text = _HEADER + yaml_text({key: value for key, value in fields.items() if value is not None})
    with atomic_path(out, overwrite=False) as draft:
        draft.write_bytes(text.encode())
        try:
            is_same = read_judge(draft).identity(rubric) == revised.identity(rubric)
        except InputError:
            is_same = False
        if not is_same:
            raise InputError(
                f"from there, the paths in {original} would not lead to the same files.",
                f"Give --out a name in {original.parent}. No call will be paid for twice.",
                file=out,
            )


def _new_file(original: Path, out: Path | None) -> Path:
    if out is None:
        return _next_free_name(original)
    if out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("a judge file's name ends in .yaml.", "Give --out such a name.", file=out)
    if out.exists():
        raise InputError("it already exists.", f"Try --out {_next_free_name(out)}.", file=out)
    return out


def _next_free_name(file: Path) -> Path:
    """The first of j-2.yaml, j-3.yaml and so on."""
    stem = re.sub(r"-[2-9]$", "", file.stem)
    paths = (file.with_stem(f"{stem}-{number}") for number in count(2))
    return next(path for path in paths if not path.exists())


def _writer_model(judge: Llm, writer: str | None) -> LanguageModel:
    """A limit on tokens that suits a verdict could cut the guidelines off."""
    model = judge.model
    names = {file.stem for file in judge_files()}
    if writer and (writer.endswith((".yaml", ".yml")) or writer in names):
        engine = read_judge(writer).engine
        if not isinstance(engine, Llm):
            raise InputError("it is no language model.", "Give --with one that is.", file=writer)
        return engine.model
    if writer:
        return replace(model, name=writer, settings=ModelSettings())
    return replace(model, settings=replace(model.settings, max_tokens=None))
