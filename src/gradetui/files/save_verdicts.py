"""Storing the verdicts that a file holds, and the metrics in another tool's results."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError, suggest
from gradetui.files.matching import by_rubric, chosen_rubrics
from gradetui.files.reading import ReadOptions
from gradetui.files.registry import Source, is_path
from gradetui.files.repeated_imports import read_column, refuse_other_kind, remember_columns
from gradetui.files.tables import answer_rows
from gradetui.files.tables.answer_rows import AnswerRow, ValueRead, grouped, parse_pass_if
from gradetui.files.tables.column_names import names_a_fault
from gradetui.files.tables.columns import Columns, score_of
from gradetui.files.tables.table import EXPECTATION_RUBRIC, Grade, Place, Table, names_file
from gradetui.ledger.rules import renewal_window
from gradetui.model.chat.values import parsed
from gradetui.model.hashing import digest
from gradetui.model.labels import pass_or_fail
from gradetui.model.text import one_line, plural
from gradetui.model.typed_values import day_comes_first, is_nothing, parse_time
from gradetui.model.verdicts import Judge, JudgeKind, Reply, Verdict
from gradetui.store import verdicts as store
from gradetui.store.cards import hashes_by_item
from gradetui.store.items import item_by_key, keys_without_output
from gradetui.store.rubrics import SessionRubric, active_rubrics, pick_rubric
from gradetui.store.session import Session

_NO_OUTPUT = Reply(verdict="unknown", reason="There is no output.")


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


def _option_parts(name: str, options: ReadOptions) -> dict[str, Any]:
    """What the command line adds to an imported judge's fingerprint."""
    pass_if = parse_pass_if(options.pass_if)
    words = {
        word.strip().casefold(): pass_or_fail(meaning) or "unknown"
        for word, meaning in options.words.items()
    }
    parts = {"version": options.judge_version, "pass_if": pass_if and str(pass_if), "words": words}
    return {"name": name} | {part: value for part, value in parts.items() if value}


def _save_judge(
    session_rubric: SessionRubric,
    judge: Judge,
    replies: Mapping[int, Reply],
    places: Mapping[int, Place],
    times: Mapping[int, float],
) -> SavedVerdicts:
    """Store replies by item key, unless one differs from a verdict of that fingerprint that counts.

    An item that has a place in the file and no reply was never put to the judge.
    """
    session = session_rubric.session
    stored = store.named_judges(session_rubric).get(judge.name)
    if stored is None or stored.judge.fingerprint != judge.fingerprint:
        stored = store.register_judge(session_rubric, judge)
    cutoff = store.verdict_cutoff(session_rubric)
    # One in its last days can be replaced, which is how a certificate is renewed.
    due = cutoff + renewal_window(session_rubric.rubric.calibration).total_seconds()
    valid = store.timed_verdicts(session, stored, after=due)
    changed = [key for key in valid if key in replies and replies[key].verdict != valid[key][0]]
    if changed:
        items, id = plural(len(changed), "item"), one_line(item_by_key(session, changed[0]).id)
        cause = f"judge '{judge.name}' already has a different verdict for {items}, such as '{id}'."
        remedy = "A new prompt or a new run of the judge needs a new --judge-version."
        raise InputError(cause, remedy, place=places[changed[0]])
    added = store.save_replies(session_rubric, stored, replies.items(), judged_at=times, cutoff=due)
    store.add_metric_gaps(session, stored, places.keys() - replies.keys() - valid.keys())
    return SavedVerdicts(
        judge=judge.name,
        kind=judge.kind,
        model=judge.model,
        fingerprint=judge.fingerprint,
        rubric=session_rubric.rubric.id,
        added=added,
        unchanged=len(replies) - added,
        too_old=sum(times[key] <= cutoff and key not in valid for key in replies),
    )


def written_at(source: Source) -> float:
    """When a file was last changed. Anything else is taken to be new."""
    if is_path(source) and Path(source).is_file():
        return min(Path(source).stat().st_mtime, time.time())
    return time.time()


def save_verdicts(
    session: Session, rows: Sequence[AnswerRow], options: ReadOptions, columns: Columns
) -> list[SavedVerdicts]:
    refuse_other_kind("verdict", columns)
    saved, heading = [], columns.mapping.get("verdict", "verdict")
    # --judge picks among a file's several judges, and names its only one.
    if options.judge is not None and len(by_judge := grouped(rows, "judge")) > 1:
        if options.judge not in by_judge:
            remedy = f"Leave --judge out to take them all. {suggest(options.judge, by_judge)}"
            raise InputError(f"none of its judges is '{options.judge}'.", remedy)
        rows = by_judge[options.judge]
    for session_rubric, group in by_rubric(session, rows, options.answers_for):
        for name, own in grouped(group, "judge").items():
            judge = _judge(name, own, options)
            verdicts = answer_rows.meanings(own, "verdict", heading, options.pass_if, options.words)
            replies = _replies(session, own, verdicts, options)
            if session.path:  # so that neither column can come back as people's labels
                hashes = hashes_by_item(session_rubric)
                read = [
                    read_column(field, judge.name, own, columns, hashes, options.sheet)
                    for field in ("verdict", "score")
                    if field in columns.mapping
                ]
                remember_columns(session_rubric, read, columns)
            places, times = {row.item: row.place for row in own}, _times(own, columns.table.file)
            saved.append(_save_judge(session_rubric, judge, replies, places, times))
            saved[-1].values = answer_rows.values_read((r.value, verdicts[r.value]) for r in own)
            if judge.kind == "check":
                store.save_check_results(session, judge.name, replies.items())
    return saved


def _times(rows: Sequence[AnswerRow], file: str) -> dict[int, float]:
    """By item key. A verdict is as old as its row says, or else as old as the file."""
    groups = {text: own for text, own in grouped(rows, "judged_at").items() if not is_nothing(text)}
    day_first = day_comes_first(groups)
    times = dict.fromkeys((row.item for row in rows), written_at(file))
    for text, group in groups.items():
        try:
            at = min(parse_time(text, day_first), time.time())  # whatever a clock said
        except ValueError as error:
            cause = f"the time of this verdict {error}, not '{one_line(text, 40)}'."
            remedy = "Correct it, or add --map judged_at= if the column means something else."
            raise InputError(cause, remedy, place=group[0].place) from None
        times |= dict.fromkeys((row.item for row in group), at)
    return times


def _judge(named: str, rows: Sequence[AnswerRow], options: ReadOptions) -> Judge:
    """The judge that an export describes, unless the options describe another."""
    name = (options.judge or named).strip()
    models = {*grouped(rows, "judge_model"), options.model or ""} - {""}
    if len(models) > 1:
        cause = f"judge '{name}' has several models: {', '.join(sorted(models))}."
        raise InputError(cause, "Give each model's verdicts a judge of their own.")
    model, parts = next(iter(models), None), _option_parts(name, options)
    described = next((row for row in rows if row.fields.get("judge_parts")), None)
    if described and name == named:
        exported = {"name": name, "kind": described.text("judge_kind"), "model": model}
        exported_parts = parsed(described.fields["judge_parts"])
        try:
            judge = msgspec.convert({**exported, "parts": exported_parts}, Judge)
        except msgspec.ValidationError as error:
            remedy = "Export the verdicts again, or add --map judge_parts= to ignore the column."
            cause = "its description of the judge is damaged."
            raise InputError(cause, remedy, place=described.place) from error
        del parts["name"]
        return replace(judge, parts=judge.parts | parts)
    if not name or not model:
        remedy = "Add --judge NAME --model MODEL: a certificate holds only for that judge."
        cause = f"it does not say which {'model' if name else 'judge'} gave its verdicts."
        raise InputError(cause, remedy)
    if name.casefold() == "human":
        remedy = "Choose another name. People's answers go in with `gradetui import labels`."
        raise InputError("a judge cannot be called 'human'.", remedy)
    if options.pass_if and all(score_of(value) is None for value in {row.value for row in rows}):
        remedy = "Name the column of scores with --map verdict=COLUMN, or leave --pass-if out."
        raise InputError("--pass-if is given, and no verdict is a number.", remedy)
    return Judge(name=name, kind="imported", model=model, parts=parts)


def _replies(
    session: Session, rows: Sequence[AnswerRow], verdicts: dict[str, Verdict], options: ReadOptions
) -> dict[int, Reply]:
    """By item key, less those that an export marks as never put to the judge."""
    scores = {value: score_of(value) for value in verdicts} if options.pass_if else {}
    plain = {v: Reply(verdict=verdicts[v], score=scores.get(v)) for v in verdicts}
    replies: dict[int, Reply] = {}
    for row in rows:
        reply = plain[row.value]
        if row.fields:
            if not row.value and pass_or_fail(row.text("not_judged")) == "pass":
                continue
            score = score_of(row.text("score")) if "score" in row.fields else reply.score
            model = row.text("judge_answered_by") or None
            reply = replace(reply, reason=row.text("reason"), score=score, answered_by=model)
        if replies.setdefault(row.item, reply).verdict != reply.verdict:
            first = next(other for other in rows if other.item == row.item)
            cause = f"this item has another verdict at {first.where}."
            raise InputError(cause, "Keep one of the two.", place=row.place)
    for key in keys_without_output(session) & replies.keys():
        if replies[key].verdict != "unknown":
            replies[key] = _NO_OUTPUT
    return replies


_WORST_FIRST: list[Verdict] = ["fail", "unknown", "pass"]
_WHOLE_MARKS: dict[float | None, Verdict] = {1: "pass", 0: "fail"}
_NO_THRESHOLD = "The metric has no threshold: say which scores pass with --pass-if."


class GradedItem(NamedTuple):
    key: int
    place: Place
    grades: list[Grade]


class _Metric(Struct):
    """The grades of one name, with their items' keys. Several on one item pass only together."""

    name: str
    of_expectation: bool
    grades: list[tuple[int, Grade]] = []

    @property
    def is_code(self) -> bool:
        return all(grade.is_code for _, grade in self.grades)

    def judge(self, options: ReadOptions) -> Judge:
        grades = [grade for _, grade in self.grades]
        parts = _merged(grade.parts for grade in grades) | _option_parts(self.name, options)
        if not any(self._is_scored(grade) for grade in grades):
            parts.pop("pass_if", None)
        if self.is_code:
            return Judge(name=self.name, kind="check", parts=parts)
        asked = [grade for grade in grades if not grade.is_code]
        models = {grade.model for grade in asked if grade.model}
        if not models or any(not grade.model and grade.verdict != "unknown" for grade in asked):
            if not options.model:
                cause = f"it does not name the model that judged '{self.name}'."
                remedy = "Add --model MODEL: a certificate holds only for that model."
                raise InputError(cause, remedy)
            models.add(options.model)
        if len(models) > 1:  # a panel may not have been called in full for every output
            models = {model for panel in models for model in panel.split(" + ")}
        given = [*models, *(value for grade in asked for value in grade.parts.values())]
        if (unread := sorted(set(filter(names_file, given)))) and not options.judge_version:
            # Nothing shows that the file is the same in another run, so this run stands alone.
            run = digest([(grade.verdict, grade.score, grade.reason) for grade in grades])[:12]
            parts["unrecorded"] = f"{', '.join(unread)} in run {run}; give --judge-version"
        return Judge(name=self.name, kind="imported", model=" + ".join(sorted(models)), parts=parts)

    def replies(self, options: ReadOptions, missing: set[int]) -> dict[int, Reply]:
        pass_if = parse_pass_if(options.pass_if)
        replies: dict[int, Reply] = {}
        for key, grade in self.grades:
            reason = grade.reason
            if pass_if and grade.score is not None and self._is_scored(grade):
                verdict: Verdict = pass_if.decide(grade.score)
            elif grade.verdict is None and (grade.needs_pass_if or names_a_fault(self.name)):
                verdict, reason = "unknown", f"{_NO_THRESHOLD} {reason}".strip()
            elif grade.verdict or 0 <= (grade.score or 0) <= 1:
                verdict = grade.verdict or _WHOLE_MARKS.get(grade.score, "unknown")
            else:
                cause = f"'{self.name}' gives scores such as {grade.score:g}."
                remedy = "Say which pass, as in --pass-if '>=2', or pick a metric with --judge."
                raise InputError(cause, remedy)
            reply = Reply(verdict=verdict, reason=reason, score=grade.score)
            both = [replies.get(key, reply), reply]
            worst = min(both, key=lambda reply: _WORST_FIRST.index(reply.verdict))
            replies[key] = _NO_OUTPUT if key in missing else worst
        return replies

    @staticmethod
    def _is_scored(grade: Grade) -> bool:
        """Whether --pass-if decides it. Code that gave its own verdict keeps it."""
        decided_by_model = not grade.is_code and grade.verdict != "unknown"
        return grade.score is not None and (grade.verdict is None or decided_by_model)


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


def save_metrics(
    session: Session, items: Sequence[GradedItem], options: ReadOptions, table: Table
) -> list[SavedVerdicts]:
    """Each metric becomes a judge under each rubric. A judge of expectations needs them shown."""
    rubrics = chosen_rubrics(session, options.answers_for or None)
    shown = {stored.rubric.id: stored.rubric.show for stored in active_rubrics(session)}
    expecting = [id for id in shown if "expected" in shown[id]]
    expecting = [EXPECTATION_RUBRIC] if EXPECTATION_RUBRIC in shown else expecting
    missing, places = keys_without_output(session), {item.key: item.place for item in items}
    times = dict.fromkeys(places, min(table.judged_at or written_at(table.file), time.time()))
    saved: dict[tuple[str, str], SavedVerdicts] = {}
    for metric in _metrics(items, options.judge):
        is_chosen = options.judge in (None, metric.name)
        if metric.is_code and (is_chosen or all(grade.verdict for _, grade in metric.grades)):
            store.save_check_results(session, metric.name, metric.replies(options, missing).items())
        for session_rubric in rubrics if is_chosen else ():
            id = session_rubric.rubric.id
            if (id, metric.name) in saved or (metric.of_expectation and id not in expecting):
                continue
            judge, replies = metric.judge(options), metric.replies(options, missing)
            entry = _save_judge(session_rubric, judge, replies, places, times)
            entry.values = answer_rows.values_read(
                (reply.verdict if reply.score is None else f"{reply.score:g}", reply.verdict)
                for reply in replies.values()
            )
            saved[id, metric.name] = entry
    return list(saved.values())


def _metrics(items: Sequence[GradedItem], chosen: str | None) -> list[_Metric]:
    metrics: dict[tuple[str, bool], _Metric] = {}
    for item in items:
        for grade in item.grades:
            identity = grade.name, grade.of_expectation
            metrics.setdefault(identity, _Metric(*identity)).grades.append((item.key, grade))
    names = dict.fromkeys(name for name, _ in metrics)
    if chosen is not None and chosen not in names:
        remedy = suggest(chosen, names) if names else "Leave --judge out."
        raise InputError(f"it has no metric '{chosen}'.", remedy)
    # Where one name is both, the judge of expectations comes first and takes it.
    return sorted(metrics.values(), key=lambda metric: not metric.of_expectation)


def add_gaps_between(
    session: Session, files: Sequence[Sequence[GradedItem]], saved: Iterable[SavedVerdicts]
) -> None:
    """Of several results files, one may lack a metric that another has."""
    metrics = [{grade.name for item in items for grade in item.grades} for items in files]
    for entry in saved:
        lacking = [f for f, names in zip(files, metrics, strict=True) if entry.judge not in names]
        if len(lacking) < len(files):
            judge = store.all_judges(pick_rubric(session, entry.rubric))[entry.fingerprint]
            store.add_metric_gaps(session, judge, (item.key for file in lacking for item in file))
