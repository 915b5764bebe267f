"""Storing the verdicts that a file holds, and the metrics in another tool's results."""

import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.files.known_answers import read_column, refuse_other_kind, remember_columns
from gradetui.files.reading import ReadOptions
from gradetui.files.routing import by_rubric
from gradetui.files.tables.answer_rows import (
    AnswerRow,
    ValueRead,
    count_values,
    grouped,
    meanings,
    parse_pass_if,
    score_of,
    values_read,
)
from gradetui.files.tables.column_names import names_a_fault
from gradetui.files.tables.columns import Columns
from gradetui.files.tables.table import (
    EXPECTATION_RUBRIC,
    Grade,
    Place,
    Row,
    names_file,
    place_text,
)
from gradetui.model.chat.values import parsed
from gradetui.model.hashing import digest
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line, plural
from gradetui.model.typed_values import day_comes_first, is_nothing, parse_time
from gradetui.model.verdicts import Judge, JudgeKind, Reply, Verdict
from gradetui.store.cards import hashes_by_item
from gradetui.store.items import item_by_key, keys_without_output
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session
from gradetui.store.verdicts import (
    add_metric_gaps,
    all_judges,
    named_judges,
    register_judge,
    save_check_results,
    save_replies,
    timed_verdicts,
    verdict_cutoff,
)

NO_OUTPUT = Reply(verdict="unknown", reason="There is no output.")


class SavedVerdicts(Struct, kw_only=True):
    """How many were stored, and never which item got which: whoever imports may label next."""

    judge: str
    kind: JudgeKind
    model: str | None
    fingerprint: str
    rubric: str
    added: int
    unchanged: int
    too_old: int = 0  # to count in a calibration
    values: list[ValueRead] = []


def option_parts(name: str, options: ReadOptions) -> dict[str, Any]:
    """What the command line adds to an imported judge's fingerprint."""
    pass_if = parse_pass_if(options.pass_if)
    words = {
        word.strip().casefold(): pass_or_fail(meaning) or "unknown"
        for word, meaning in options.words.items()
    }
    parts = {"version": options.judge_version, "pass_if": pass_if and str(pass_if), "words": words}
    return {"name": name} | {part: value for part, value in parts.items() if value}


def save_judge(
    session_rubric: SessionRubric,
    judge: Judge,
    replies: Mapping[int, Reply],
    *,
    gaps: Collection[int],
    places: Mapping[int, Place],
    file: str,
    judged_at: Mapping[int, float | None],
    values: list[ValueRead],
) -> SavedVerdicts:
    """Store replies by item key, unless one differs from a verdict of that fingerprint that counts.

    A reply is as old as `judged_at` says, or else as old as the file.
    """
    stored_judge = named_judges(session_rubric).get(judge.name)
    if stored_judge is None or stored_judge.judge.fingerprint != judge.fingerprint:
        stored_judge = register_judge(session_rubric, judge)
    cutoff = verdict_cutoff(session_rubric)
    valid = timed_verdicts(session_rubric.session, stored_judge, after=cutoff)
    changed = [key for key in valid if key in replies and replies[key].verdict != valid[key][0]]
    if changed:
        raise InputError(
            f"judge '{judge.name}' already has a different verdict for "
            f"{plural(len(changed), 'item')}, such as "
            f"'{one_line(item_by_key(session_rubric.session, changed[0]).id)}'.",
            "A new prompt or a new run of the judge needs a new --judge-version.",
            file=file,
            place=places[changed[0]],
        )
    times = _times(replies, judged_at, file)
    added = save_replies(session_rubric, stored_judge, replies.items(), judged_at=times)
    add_metric_gaps(session_rubric.session, stored_judge, (key for key in gaps if key not in valid))
    return SavedVerdicts(
        judge=judge.name,
        kind=judge.kind,
        model=judge.model,
        fingerprint=judge.fingerprint,
        rubric=session_rubric.rubric.id,
        added=added,
        unchanged=len(replies) - added,
        too_old=sum(at <= cutoff and key not in valid for key, at in times.items()),
        values=values,
    )


def _times(keys: Iterable[int], stated: Mapping[int, float | None], file: str) -> dict[int, float]:
    """When each verdict was given. None is dated in the future, whatever a clock said."""
    now, path = time.time(), Path(file)
    written = min(path.stat().st_mtime, now) if path.is_file() else now
    return dict.fromkeys(keys, written) | {
        key: min(at, now) for key, at in stated.items() if at is not None
    }


def save_verdicts(
    session: Session, rows: Sequence[AnswerRow], options: ReadOptions, columns: Columns
) -> list[SavedVerdicts]:
    refuse_other_kind("verdict", columns)
    saved, file, pass_if = [], columns.table.file, parse_pass_if(options.pass_if)
    rows = _of_chosen_judge(rows, options, file)
    for session_rubric, group in by_rubric(session, rows, options, file):
        for name, own in grouped(group, "judge").items():
            judge = _judge(name, own, options, file)
            verdicts = meanings(own, "verdict", columns, pass_if, options.words)
            replies, gaps = _replies(session, own, verdicts, options, file)
            if session.path:
                _remember(session_rubric, judge.name, own, columns, options.sheet)
            places, times = {row.item: row.place for row in own}, _stated_times(own, file)
            saved.append(
                save_judge(
                    session_rubric,
                    judge,
                    replies,
                    gaps=gaps,
                    places=places,
                    file=file,
                    judged_at=times,
                    values=count_values(own, verdicts),
                )
            )
            if judge.kind == "check":
                save_check_results(session, judge.name, replies.items())
    return saved


def _remember(
    session_rubric: SessionRubric,
    judge: str,
    rows: Sequence[AnswerRow],
    columns: Columns,
    sheet: str | None,
) -> None:
    """Record the judge's columns, so that neither can come back as people's labels."""
    hashes = hashes_by_item(session_rubric)
    fields = [None, "score"] if "score" in columns.mapping else [None]
    read = [read_column("verdict", judge, rows, columns, hashes, sheet, field) for field in fields]
    remember_columns(session_rubric, read, columns)


def _stated_times(rows: Sequence[AnswerRow], file: str) -> dict[int, float]:
    """By item key, for the rows that say when they were judged."""
    groups = {text: own for text, own in grouped(rows, "judged_at").items() if not is_nothing(text)}
    day_first = day_comes_first(groups)
    times: dict[int, float] = {}
    for text, group in groups.items():
        try:
            times |= dict.fromkeys((row.item for row in group), parse_time(text, day_first))
        except ValueError as error:
            cause = f"the time of this verdict {error}, not '{one_line(text, 40)}'."
            remedy = "Correct it, or add --map judged_at= if the column means something else."
            raise InputError(cause, remedy, file=file, place=group[0].place) from None
    return times


def _of_chosen_judge(
    rows: Sequence[AnswerRow], options: ReadOptions, file: str
) -> Sequence[AnswerRow]:
    """--judge picks among a file's several judges, and names its only one."""
    if options.judge is None or len(groups := grouped(rows, "judge")) < 2:
        return rows
    if options.judge not in groups:
        remedy = f"Leave --judge out to take them all. {suggest(options.judge, groups)}"
        raise InputError(f"none of its judges is '{options.judge}'.", remedy, file=file)
    return groups[options.judge]


def _judge(named: str, rows: Sequence[AnswerRow], options: ReadOptions, file: str) -> Judge:
    """The judge that an export describes, unless the options describe another."""
    name = (options.judge or named).strip()
    models = grouped(rows, "judge_model").keys() - {""}
    if options.model:
        models.add(options.model)
    if len(models) > 1:
        cause = f"judge '{name}' has several models: {', '.join(sorted(models))}."
        raise InputError(cause, "Give each model's verdicts a judge of their own.", file=file)
    model = next(iter(models), None)
    parts = option_parts(name, options)
    described = next((row for row in rows if row.fields.get("judge_parts")), None)
    if described and name == named:
        exported = {"name": name, "kind": described.text("judge_kind"), "model": model}
        exported_parts = parsed(described.fields["judge_parts"])
        try:
            judge = msgspec.convert({**exported, "parts": exported_parts}, Judge)
        except msgspec.ValidationError as error:
            remedy = "Export the verdicts again, or add --map judge_parts= to ignore the column."
            cause = "its description of the judge is damaged."
            raise InputError(cause, remedy, file=file, place=described.place) from error
        del parts["name"]
        return msgspec.structs.replace(judge, parts=judge.parts | parts)
    if not name or not model:
        remedy = "Add --judge NAME --model MODEL: a certificate holds only for that judge."
        cause = f"it does not say which {'model' if name else 'judge'} gave its verdicts."
        raise InputError(cause, remedy, file=file)
    if name.casefold() == "human":
        remedy = "Choose another name. People's answers go in with `gradetui import labels`."
        raise InputError("a judge cannot be called 'human'.", remedy)
    if options.pass_if and all(score_of(value) is None for value in {row.value for row in rows}):
        remedy = "Name the column of scores with --map verdict=COLUMN, or leave --pass-if out."
        raise InputError("--pass-if is given, and no verdict is a number.", remedy, file=file)
    return Judge(name=name, kind="imported", model=model, parts=parts)


def _replies(
    session: Session,
    rows: Sequence[AnswerRow],
    verdicts: Mapping[str, Verdict],
    options: ReadOptions,
    file: str,
) -> tuple[dict[int, Reply], list[int]]:
    """Replies by item key, and the keys that an export marks as never put to the judge."""
    scores = {value: score_of(value) for value in verdicts} if options.pass_if else {}
    replies: dict[int, Reply] = {}
    gaps = []
    for row in rows:
        if not row.value and pass_or_fail(row.text("not_judged")) == "pass":
            gaps.append(row.item)
            continue
        score = score_of(row.text("score")) if "score" in row.fields else scores.get(row.value)
        reply = Reply(
            verdict=verdicts[row.value],
            reason=row.text("reason"),
            score=score,
            answered_by=row.text("judge_answered_by") or None,
        )
        if replies.setdefault(row.item, reply).verdict != reply.verdict:
            first = next(other for other in rows if other.item == row.item)
            cause = f"this item has another verdict at {place_text(first.place)}."
            raise InputError(cause, "Keep one of the two.", file=file, place=row.place)
    for key in keys_without_output(session) & replies.keys():
        if replies[key].verdict != "unknown":
            replies[key] = NO_OUTPUT
    return replies, gaps


_WORST_FIRST: list[Verdict] = ["fail", "unknown", "pass"]
_NO_THRESHOLD = "The metric has no threshold: say which scores pass with --pass-if."


class _MetricVerdicts:
    """All the grades of one name. Several on one item pass only together."""

    def __init__(self, name: str, of_expectation: bool) -> None:
        self.name = name
        self.of_expectation = of_expectation
        self.grades: list[tuple[int, Grade]] = []

    @property
    def is_code(self) -> bool:
        return all(grade.is_code for _, grade in self.grades)

    def judge(self, options: ReadOptions, file: str) -> Judge:
        grades = [grade for _, grade in self.grades]
        parts = _merged(grade.parts for grade in grades) | option_parts(self.name, options)
        if not any(self._is_scored(grade) for grade in grades):
            parts.pop("pass_if", None)
        if self.is_code:
            return Judge(name=self.name, kind="check", parts=parts)
        asked = [grade for grade in grades if not grade.is_code]
        models = {grade.model for grade in asked if grade.model}
        if not models or any(not grade.model and grade.verdict != "unknown" for grade in asked):
            if not options.model:
                raise InputError(
                    f"it does not name the model that judged '{self.name}'.",
                    "Add --model MODEL: a certificate holds only for that model.",
                    file=file,
                )
            models.add(options.model)
        if len(models) > 1:  # a panel may not have been called in full for every output
            models = {model for panel in models for model in panel.split(" + ")}
        given = [*models, *(value for grade in asked for value in grade.parts.values())]
        if (unread := sorted(set(filter(names_file, given)))) and not options.judge_version:
            # Nothing shows that the file is the same in another run, so this run stands alone.
            run = digest([(grade.verdict, grade.score, grade.reason) for grade in grades])[:12]
            parts["unrecorded"] = f"{', '.join(unread)} in run {run}; give --judge-version"
        return Judge(name=self.name, kind="imported", model=" + ".join(sorted(models)), parts=parts)

    def replies(self, options: ReadOptions, file: str, missing: set[int]) -> dict[int, Reply]:
        pass_if = parse_pass_if(options.pass_if)
        replies: dict[int, Reply] = {}
        for key, grade in self.grades:
            reason = grade.reason
            if pass_if and grade.score is not None and self._is_scored(grade):
                verdict: Verdict = pass_if.decide(grade.score)
            elif grade.verdict is None and (grade.needs_pass_if or names_a_fault(self.name)):
                verdict, reason = "unknown", f"{_NO_THRESHOLD} {reason}".strip()
            else:
                verdict = grade.verdict or self._whole_mark(grade.score, file)
            reply = Reply(verdict=verdict, reason=reason, score=grade.score)
            both = [replies.get(key, reply), reply]
            worst = min(both, key=lambda reply: _WORST_FIRST.index(reply.verdict))
            replies[key] = NO_OUTPUT if key in missing else worst
        return replies

    @staticmethod
    def _is_scored(grade: Grade) -> bool:
        """Whether --pass-if decides it. Code that gave its own verdict keeps it."""
        decided_by_model = not grade.is_code and grade.verdict != "unknown"
        return grade.score is not None and (grade.verdict is None or decided_by_model)

    def _whole_mark(self, score: float | None, file: str) -> Verdict:
        if score is not None and not 0 <= score <= 1:
            remedy = "Say which scores pass, as in --pass-if '>=2', or pick a metric with --judge."
            raise InputError(f"'{self.name}' gives scores such as {score:g}.", remedy, file=file)
        return "pass" if score == 1 else "fail" if score == 0 else "unknown"

    def answers(self, session_rubric: SessionRubric, has_expectation_rubric: bool) -> bool:
        """Whether it answers this rubric. A judge of expectations needs one that shows them."""
        if not self.of_expectation:
            return True
        if has_expectation_rubric:
            return session_rubric.rubric.id == EXPECTATION_RUBRIC
        return "expected" in session_rubric.rubric.show


def _score_and_verdict(reply: Reply) -> tuple[str, str]:
    return reply.verdict if reply.score is None else f"{reply.score:g}", reply.verdict


def _merged(all_parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    """Each part's value, or a hash of its values where the tests differ."""
    values: dict[str, dict[str, Any]] = {}
    for parts in all_parts:
        for name, value in parts.items():
            if value not in (None, "", {}, []):
                values.setdefault(name, {})[digest(value)] = value
    return {
        name: next(iter(distinct.values())) if len(distinct) == 1 else digest(sorted(distinct))
        for name, distinct in values.items()
    }


def _metrics(
    rows: Sequence[tuple[int, Row]], chosen: str | None, file: str
) -> list[_MetricVerdicts]:
    metrics: dict[tuple[str, bool], _MetricVerdicts] = {}
    for key, row in rows:
        for grade in row.grades or ():
            identity = grade.name, grade.of_expectation
            if identity not in metrics:
                metrics[identity] = _MetricVerdicts(*identity)
            metrics[identity].grades.append((key, grade))
    names = dict.fromkeys(name for name, _ in metrics)
    if chosen is not None and chosen not in names:
        remedy = suggest(chosen, names) if names else "Leave --judge out."
        raise InputError(f"it has no metric '{chosen}'.", remedy, file=file)
    # Where one name is both, the judge of expectations comes first and takes it.
    return sorted(metrics.values(), key=lambda metric: not metric.of_expectation)


def save_metrics(
    session: Session,
    rows: Sequence[tuple[int, Row]],
    options: ReadOptions,
    file: str,
    judged_at: float | None = None,
) -> list[SavedVerdicts]:
    """Each metric becomes a judge under each rubric. `rows` come with their items' keys."""
    rubrics = active_rubrics(session)
    has_expectation_rubric = any(
        session_rubric.rubric.id == EXPECTATION_RUBRIC for session_rubric in rubrics
    )
    if options.answers_for:
        rubrics = [pick_rubric(session, options.answers_for)]
    missing, places = keys_without_output(session), {key: row.place for key, row in rows}
    saved: dict[tuple[int, str], SavedVerdicts] = {}
    for metric in _metrics(rows, options.judge, file):
        is_chosen = options.judge in (None, metric.name)
        is_check = metric.is_code and (is_chosen or all(g.verdict for _, g in metric.grades))
        if is_check:
            save_check_results(session, metric.name, metric.replies(options, file, missing).items())
        for session_rubric in rubrics if is_chosen else ():
            if (
                metric.answers(session_rubric, has_expectation_rubric)
                and (session_rubric.key, metric.name) not in saved
            ):
                judge, replies = metric.judge(options, file), metric.replies(options, file, missing)
                gaps = places.keys() - replies.keys()
                saved[session_rubric.key, metric.name] = save_judge(
                    session_rubric,
                    judge,
                    replies,
                    gaps=gaps,
                    places=places,
                    file=file,
                    judged_at=dict.fromkeys(replies, judged_at),
                    values=values_read(Counter(map(_score_and_verdict, replies.values()))),
                )
    return list(saved.values())


def add_gaps_between(
    session: Session, files: Sequence[Sequence[tuple[int, Row]]], saved: Iterable[SavedVerdicts]
) -> None:
    """Of several results files, one may lack a metric that another has."""
    names = [{grade.name for _, row in rows for grade in row.grades or ()} for rows in files]
    for entry in saved:
        if any(entry.judge in own for own in names):
            judge = all_judges(pick_rubric(session, entry.rubric))[entry.fingerprint]
            lacking = [r for r, own in zip(files, names, strict=True) if entry.judge not in own]
            add_metric_gaps(session, judge, (key for rows in lacking for key, _ in rows))
