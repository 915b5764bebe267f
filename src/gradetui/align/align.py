"""Revising a judge from the opened labels. It never certifies: that takes sealed ones."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

from msgspec import Struct, to_builtins
from msgspec.structs import replace

from gradetui.align.calls import AlignCalls
from gradetui.align.cases import FEWEST_CASES, MOST_CASES, OpenedLabels
from gradetui.align.cutoff import fit_cutoff, passing_side, revise_threshold
from gradetui.align.guidelines import GuidelineSearch, most_calls
from gradetui.align.questions import read_answers, write_questions
from gradetui.align.scoring import Cases, Replies, Revision, Trial, flips_between, wrong_cases
from gradetui.align.writer import QuoteFinder, Writer
from gradetui.errors import InputError
from gradetui.judging.grader_source import Grader
from gradetui.judging.judge import fill_verdicts
from gradetui.judging.judge_file import JudgeFile, LoadedJudge, judge_files, read_judge
from gradetui.judging.llm.judge import ExpertAnswer, Llm
from gradetui.judging.llm.model import LanguageModel, ModelSettings
from gradetui.judging.llm.throttle import GaveUp
from gradetui.judging.plan import JudgeOptions
from gradetui.judging.source_files import changed_rubric
from gradetui.judging.threads import Progress
from gradetui.ledger.rules import Cells, shortfalls
from gradetui.ledger.sessions import open_recorded
from gradetui.model.chat.plain import plain_text
from gradetui.model.files import atomic_path, next_free_name
from gradetui.model.labels import PassFail
from gradetui.model.rubric import Rubric
from gradetui.model.rubric_file import yaml_text
from gradetui.model.text import command_line, one_line, plural
from gradetui.model.verdicts import Reply
from gradetui.model.yaml_files import read_struct
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import SessionRubric, note_source_file, pick_rubric
from gradetui.store.verdicts import all_judges, named_judges, register_judge, replies_by_item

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
    outcome: Literal["revised", "nothing helped", "stopped", "dry run"] = "nothing helped"
    rubric: str
    judge: str
    model: str | None
    opened: int = 0  # labels that it learnt from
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
    progress: Progress,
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
            return aligner.run(calls, to_open if to_open and may_open(to_open) else 0)


class _Aligner:
    """Opening a label cannot be undone, so `__init__` first checks all that it can."""

    def __init__(self, session_rubric: SessionRubric, name: str, options: AlignOptions) -> None:
        self._session_rubric, self._options = session_rubric, options
        self._session, self._rubric = session_rubric.session, session_rubric.rubric
        self._file: LoadedJudge | None = None
        if (named := named_judges(session_rubric).get(name)) and named.judge.kind == "imported":
            self._judge, self._engine, self._out = named.judge, None, None
            if options.out:
                cause = f"'{name}' was imported, so it has no file to revise."
                raise InputError(cause, "Leave out --out, to get the best --pass-if.")
        else:
            self._file = read_judge(name)
            self._judge, self._engine = self._file.identity(self._rubric), self._file.engine
            assert self._file.path
            self._out = _new_file(self._file.path, options.out)
        self.labels = OpenedLabels(session_rubric, self._judge)
        self._result = Alignment(
            rubric=self._rubric.id, judge=self._judge.name, model=self._judge.model
        )
        if isinstance(self._engine, Llm):
            self._writer = _writer_model(self._engine, options.writer)
            self._result.writer = self._writer.name
            self._answers = self._read_answers(self._engine, options.answers)
        elif options.writer or options.answers:
            cause = "this judge gets a cut-off, and no guidelines."
            raise InputError(cause, "Leave out --with and --answers.")
        elif stored := all_judges(session_rubric).get(self._judge.fingerprint):
            replies = replies_by_item(self._session, stored)
            if replies:  # or else it has yet to be run
                self._require_scores(replies.values())

    def _read_answers(self, judge: Llm, file: Path | None) -> list[ExpertAnswer]:
        finder = QuoteFinder(self.labels.cases, self._rubric, judge)
        answers = read_answers(file) if file else []
        for answer in answers:
            if finder.quotes(answer.answer):
                cause = f"the answer to '{one_line(answer.question)}' quotes an item."
                remedy = "Reword it as a general rule, since judge files are committed."
                raise InputError(cause, remedy, file=file)
        return answers

    def _require_scores(self, replies: Iterable[Reply]) -> None:
        if all(reply.score is None for reply in replies):
            raise InputError(
                f"'{self._judge.name}' is no language model and gave no scores for these labels, "
                "so there is nothing to fit.",
                f"Read its mistakes, and revise it: {command_line('review', self._session.name)}",
            )

    def _require_enough(self) -> None:
        if len(self.labels.cases) >= FEWEST_CASES:
            return
        review = ["review", self._session.name, "--rubric", self._rubric.id, "--open", 50]
        remedy = f"Open more: {command_line(*review)}"
        if to_open := self.labels.count_to_open():
            remedy = (
                f"Add --yes to open {plural(to_open, 'label')} that rejected this judge. "
                "The revised judge is then tested on other labels."
            )
        opened = plural(len(self.labels.cases), "opened label")
        cause = f"it has {opened} to learn from, of {FEWEST_CASES} needed."
        raise InputError(cause, remedy, file=self._session.path)

    def preview(self, to_open: int) -> Alignment:
        if not to_open:
            self._require_enough()
        labels = min(len(self.labels.cases) + to_open, MOST_CASES)
        unjudged = len(self.labels.cases) - len(self.labels.stored_replies())
        calls = unjudged + labels if self._engine else 0
        if isinstance(self._engine, Llm):
            calls = unjudged + most_calls(labels) + labels * bool(self._answers)
        result = replace(self._result, outcome="dry run", opened=labels, opened_now=to_open)
        return replace(result, calls=min(calls, self._options.max_calls or calls), path=self._out)

    def run(self, calls: AlignCalls, to_open: int) -> Alignment:
        if to_open:
            if isinstance(self._engine, Llm):  # each raises if there is no key
                calls.client(self._engine.model)
                calls.client(self._writer)
            self.labels.open(to_open)
        self._result.opened, self._result.opened_now = len(self.labels.cases), to_open
        try:
            self._require_enough()
            result = self._revise(calls)
        except (GaveUp, InputError) as error:
            if isinstance(error, InputError) and not to_open:
                raise  # exit 2 means that nothing changed, which is untrue once labels are open
            why = one_line(str(error), 1000).removesuffix(".")
            result = replace(self._result, outcome="stopped", stopped=why)
        return replace(result, calls=calls.made)

    def _revise(self, calls: AlignCalls) -> Alignment:
        if self._file:
            calls.fill_verdicts(self._file, [case.item for case in self.labels.cases])
        engine, stored = self._engine, self.labels.stored_replies()
        before = {case: dated.reply for case, dated in stored.items()}
        if isinstance(engine, Llm):
            quotes = QuoteFinder(before, self._rubric, engine)
            writer = Writer(self._rubric, quotes, partial(calls.ask_writer, self._writer))
            revision = GuidelineSearch(engine, before, writer, calls.ask_judge).run(self._answers)
        else:
            self._require_scores(before.values())
            if engine:
                revision = revise_threshold(engine, stored, calls)
            else:
                revision = fit_cutoff(before, passing_side(self._judge, before))
        return self._conclude(before, revision)

    def _conclude(self, before: Replies, revision: Revision) -> Alignment:
        engine, after, questions = revision.engine, revision.replies, revision.questions
        if engine:
            self._save(engine)
        doubtful = self.labels.marked_wrong()
        doubtful += [case for case in wrong_cases(after) if case in revision.doubted]
        result = replace(
            self._result,
            opened=len(before),
            trials=revision.trials,
            refused=revision.refused,
            before=_agreement(before),
            doubtful=self._listed(doubtful),
            second_look=self.labels.await_second_look(doubtful),
            questions=[OpenQuestion(text, self._listed(questions[text])) for text in questions],
        )
        if questions and self._session.path:
            result.questions_file = write_questions(self._session.path, self._rubric, questions)
        if not (engine or revision.cutoff):
            return result
        flips = flips_between(before, after)
        cells: Cells = Counter((case.label, reply.verdict) for case, reply in after.items())
        return replace(
            result,
            outcome="revised",
            path=self._out,
            guidelines=list(engine.guidelines) if isinstance(engine, Llm) else [],
            cutoff=str(revision.cutoff) if revision.cutoff else None,
            after=_agreement(after),
            shortfalls=list(shortfalls(cells, self._rubric.calibration)),
            mended=self._listed(flips.mended),
            broke=self._listed(flips.broke),
        )

    def _listed(self, cases: Cases) -> list[ListedLabel]:
        items = ((item_by_key(self._session, case.item), case.label) for case in cases)
        return [
            ListedLabel(item.id, label, one_line(plain_text(item.output))) for item, label in items
        ]

    def _save(self, engine: Llm | Grader) -> None:
        """Write the file, and give the session the new judge with its verdicts so far."""
        assert self._file and self._file.path and self._out
        judge = LoadedJudge(self._out.stem, self._out, engine)
        with self._session.write():
            register_judge(self._session_rubric, judge.identity(self._rubric))
            note_source_file(self._session, "judge", judge.name, self._out)
            _write_judge(self._file.path, self._out, engine, self._rubric)
        options, items = JudgeOptions(cached_only=True), [case.item for case in self.labels.cases]
        fill_verdicts(self._session, judge, options, rubrics=[self._session_rubric], items=items)


def _agreement(replies: Replies) -> Agreement:
    return Agreement(len(replies) - len(wrong_cases(replies)), len(replies))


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
    if out and out.suffix.lower() not in (".yaml", ".yml"):
        raise InputError("a judge file's name ends in .yaml.", "Give --out such a name.", file=out)
    if out and out.exists():
        raise InputError("it already exists.", f"Try --out {next_free_name(out)}.", file=out)
    return out or next_free_name(original)


def _writer_model(judge: Llm, writer: str | None) -> LanguageModel:
    """A limit on tokens that suits a verdict could cut the guidelines off."""
    names = {file.stem for file in judge_files()}
    if writer and (writer.endswith((".yaml", ".yml")) or writer in names):
        engine = read_judge(writer).engine
        if not isinstance(engine, Llm):
            raise InputError("it is no language model.", "Give --with one that is.", file=writer)
        return engine.model
    if writer:
        return replace(judge.model, name=writer, settings=ModelSettings())
    return replace(judge.model, settings=replace(judge.model.settings, max_tokens=None))
