"""Storing the verdicts that a file holds."""

import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.formats.json_text import embedded_json
from gradetui.formats.tables.answer_rows import (
    AnswerRow,
    grouped,
    meanings,
    parse_pass_if,
    score_of,
)
from gradetui.formats.tables.columns import Columns
from gradetui.formats.tables.table import Place, place_text
from gradetui.formats.tables.typed_values import is_nothing, parse_time
from gradetui.labels import pass_or_fail
from gradetui.store.cards import hashes_by_item
from gradetui.store.check_results import save_check_results
from gradetui.store.items import item_by_key, keys_without_output
from gradetui.store.rubrics import StoredRubric
from gradetui.store.session import Session
from gradetui.store.verdicts import (
    add_metric_gaps,
    named_judges,
    register_judge,
    save_replies,
    timed_verdicts,
    verdict_cutoff,
)
from gradetui.text import one_line, plural
from gradetui.verdicts import Judge, JudgeKind, Reply
from gradetui.workflows.files.known_answers import read_column, refuse_other_kind, remember_columns
from gradetui.workflows.files.reading import ReadOptions
from gradetui.workflows.files.routing import by_rubric

NO_OUTPUT = Reply(verdict="unknown", reason="There is no output.")


class SavedVerdicts(Struct, kw_only=True):
    """How many were stored, and never what they say: whoever imports may label next."""

    judge: str
    kind: JudgeKind
    model: str | None
    fingerprint: str
    rubric: str
    added: int
    unchanged: int
    too_old: int = 0  # to count in a calibration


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
    session: Session,
    stored: StoredRubric,
    judge: Judge,
    replies: Mapping[int, Reply],
    *,
    gaps: Collection[int],
    places: Mapping[int, Place],
    file: str,
    judged_at: Mapping[int, float | None] | None = None,
) -> SavedVerdicts:
    """Store replies by item key, unless one differs from a verdict of that fingerprint that counts.

    A reply is as old as `judged_at` says, or else as old as the file.
    """
    stored_judge = named_judges(session, stored).get(judge.name)
    if stored_judge is None or stored_judge.judge.fingerprint != judge.fingerprint:
        stored_judge = register_judge(session, stored, judge)
    cutoff = verdict_cutoff(stored)
    valid = timed_verdicts(session, stored_judge, after=cutoff)
    changed = [key for key in valid if key in replies and replies[key].verdict != valid[key][0]]
    if changed:
        raise InputError(
            f"judge '{judge.name}' already has a different verdict for "
            f"{plural(len(changed), 'item')}, such as "
            f"'{one_line(item_by_key(session, changed[0]).id)}'.",
            "A new prompt or a new run of the judge needs a new --judge-version.",
            file=file,
            place=places[changed[0]],
        )
    times = _times(replies, judged_at or {}, file)
    added = save_replies(session, stored, stored_judge, replies.items(), judged_at=times)
    add_metric_gaps(session, stored_judge, (key for key in gaps if key not in valid))
    return SavedVerdicts(
        judge=judge.name,
        kind=judge.kind,
        model=judge.model,
        fingerprint=judge.fingerprint,
        rubric=stored.rubric.id,
        added=added,
        unchanged=len(replies) - added,
        too_old=sum(at <= cutoff and key not in valid for key, at in times.items()),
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
    saved, file = [], columns.table.file
    for stored, group in by_rubric(session, _of_chosen_judge(rows, options, file), options, file):
        for name, own in grouped(group, "judge").items():
            judge = _judge(name, own, options, file)
            replies, gaps = _replies(session, own, options, file)
            if session.path:
                _remember(session, stored, judge.name, own, columns, options.sheet)
            places, times = {row.item: row.place for row in own}, _stated_times(own, file)
            saved.append(
                save_judge(
                    session,
                    stored,
                    judge,
                    replies,
                    gaps=gaps,
                    places=places,
                    file=file,
                    judged_at=times,
                )
            )
            if judge.kind == "check":
                save_check_results(session, judge.name, replies.items())
    return saved


def _remember(
    session: Session,
    stored: StoredRubric,
    judge: str,
    rows: Sequence[AnswerRow],
    columns: Columns,
    sheet: str | None,
) -> None:
    """Record the judge's columns, so that neither can come back as people's labels."""
    hashes = hashes_by_item(session, stored)
    fields = [None, "score"] if "score" in columns.mapping else [None]
    read = [read_column("verdict", judge, rows, columns, hashes, sheet, field) for field in fields]
    remember_columns(session, stored, read, columns)


def _stated_times(rows: Sequence[AnswerRow], file: str) -> dict[int, float]:
    """By item key, for the rows that say when they were judged."""
    times: dict[int, float] = {}
    for text, group in grouped(rows, "judged_at").items():
        if is_nothing(text):
            continue
        try:
            times |= dict.fromkeys((row.item for row in group), parse_time(text))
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
        exported_parts = embedded_json(described.fields["judge_parts"])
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
    session: Session, rows: Sequence[AnswerRow], options: ReadOptions, file: str
) -> tuple[dict[int, Reply], list[int]]:
    """Replies by item key, and the keys that an export marks as never put to the judge."""
    pass_if = parse_pass_if(options.pass_if)
    verdicts = meanings(rows, "verdict", file, pass_if, options.words)
    scores = {value: score_of(value) for value in verdicts} if pass_if else {}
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
