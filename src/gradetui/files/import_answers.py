"""Importing labels or verdicts for the items that a session already has."""

from collections.abc import Iterable
from pathlib import Path

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.import_items import (
    Imported,
    file_read,
    remember_sources,
    same_text,
    self_judged,
    with_usual_map,
)
from gradetui.files.matching import (
    OUTPUT_HASH,
    TELLING_FIELDS,
    Matcher,
    quoted_columns,
    unnamed_output,
)
from gradetui.files.reading import (
    READ_FIELDS,
    ItemReader,
    Progress,
    ReadItem,
    ReadOptions,
    counted,
    label_column,
)
from gradetui.files.registry import Source, is_path, open_table
from gradetui.files.save_labels import save_labels
from gradetui.files.save_verdicts import GradedItem, save_metrics, save_verdicts
from gradetui.files.tables.answer_rows import LABEL_FIELDS, VERDICT_FIELDS, AnswerRow
from gradetui.files.tables.column_choice import find_columns
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import Aliases, Columns, check_map
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.questions import Choice, Prompt, Question
from gradetui.files.tables.table import EXPECTATION_RUBRIC, Row, Table, peek
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import as_text
from gradetui.model.text import one_line, plural
from gradetui.store.answer_columns import AnswerKind
from gradetui.store.items import item_by_key
from gradetui.store.rubrics import require_rubrics
from gradetui.store.session import Session

_FIELDS = {"label": LABEL_FIELDS, "verdict": VERDICT_FIELDS}
_SAME_RUN_SECONDS = 300  # a copy or a checkout writes its files in any order
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60}


def import_answers(
    kind: AnswerKind,
    name: str | Path,
    source: Source,
    options: ReadOptions,
    *,
    skip_unmatched: bool = False,
    progress: Progress | None = None,
) -> Imported:
    """Add labels or verdicts from a file, a list of dicts or a DataFrame."""
    fields = {**_FIELDS[kind], **{field: ITEM_FIELDS[field] for field in ("id", *TELLING_FIELDS)}}
    fields[OUTPUT_HASH] = ()
    check_map(options.map, fields)
    with open_recorded(name) as session:
        options, result = with_usual_map(options, session), Imported(session=session.name)
        rubric_ids = [session_rubric.rubric.id for session_rubric in require_rubrics(session)]
        hints = options.hints(fields, kind, expectations=EXPECTATION_RUBRIC in rubric_ids)
        graded: list[GradedItem] = []
        # The file is read before the session is locked, so that people can go on labelling.
        with open_table(source, hints) as table:
            matcher = Matcher(session, table.file)
            if kind == "verdict" and table.has_grades and "verdict" not in options.map:
                # Another tool's verdicts come with their items.
                item_map = {f: column for f, column in options.map.items() if f in READ_FIELDS}
                reader = ItemReader(replace(options, map=item_map), rubric_ids, progress=progress)
                columns, rows = reader.columns(table), []
                graded = _graded_items(reader.items(columns), matcher)
            else:
                asked = label_column(table, options, rubric_ids) if kind == "label" else {}
                usual = options.usual_map | asked
                columns = _columns(table, fields, replace(options, usual_map=usual), matcher)
                rows = _answer_rows(kind, columns, counted(table.rows, progress), matcher)
        if not skip_unmatched:
            matcher.refuse_unmatched()
        quotes_outputs = graded or columns.mapping.keys() & {"output", OUTPUT_HASH}
        if kind == "verdict" and is_path(source) and not (quotes_outputs or options.same_outputs):
            _refuse_older_file(session, Path(source), rows)
        result.unmatched, result.files = matcher.unmatched, [file_read(columns)]
        with session.write():
            if graded:
                result.verdicts = save_metrics(session, graded, options, table)
            elif kind == "verdict":
                result.verdicts = save_verdicts(session, rows, options, columns)
            else:
                save_labels(session, rows, options, columns, result.labels)
            remember_sources(session, [source])
            result.self_judged = self_judged(session) if kind == "verdict" else []
    return result


def _refuse_older_file(session: Session, path: Path, rows: list[AnswerRow]) -> None:
    """Ids recur from run to run, so only its age tells last week's file from this week's."""
    last_key = max((row.item for row in rows), default=0)
    noted = [at for key, at in session.setting("outputs_written", []) if key <= last_key]
    outputs_at = max(noted, default=session.settings.created_at)
    if rows and path.is_file() and (age := outputs_at - path.stat().st_mtime) > _SAME_RUN_SECONDS:
        unit, seconds = next(pair for pair in _UNITS.items() if age >= pair[1])
        choices = [
            Choice("they are on these very outputs", {"same_outputs": True}),
            Choice("stop, and run the judge again", {}),
        ]
        raise Question(
            f"it is {plural(round(age / seconds), unit)} older than the session's outputs and "
            "quotes none of them, so its verdicts may be on an earlier run.",
            [Prompt("Are they on these outputs?", choices)],
            str(path),
            "Run the judge on this session's outputs, and import that file.",
        )


def _columns(table: Table, fields: Aliases, options: ReadOptions, matcher: Matcher) -> Columns:
    """In a file with ids, text is compared with the items'. In one without, it finds them."""
    first, table.rows = (table.header, table.rows) if table.header else peek(table.rows)
    id_names = {"id", "itemid", name_key(options.usual_map.get("id", "id"))}
    has_id = options.map.get("id") or (
        "id" not in options.map and first and id_names & set(map(name_key, first.values))
    )
    if not has_id:
        hidden = options.usual_unmapped
        columns = find_columns(table, fields, options.map, options.usual_map, unmapped=hidden)
        for row in columns.sample.rows:
            columns.split(row)  # rows of JSON show their columns only as they are read
        if "input" not in columns.mapping or "output" in {*columns.mapping, *options.map}:
            return columns
        preferred = dict(columns.preferred) | unnamed_output(columns, hidden)
        return Columns(columns.sample, fields, options.map, preferred)
    # Label Studio's reader has already told the output from the rest.
    text_fields = set(TELLING_FIELDS) - ({"output"} if table.questions is not None else set())
    plain = {name: aliases for name, aliases in fields.items() if name not in text_fields}
    columns = find_columns(table, plain, options.map, options.usual_map)
    quoted = quoted_columns(columns, matcher, options.usual_map)
    preferred = dict(columns.preferred) | quoted
    return Columns(columns.sample, plain | dict.fromkeys(quoted, ()), options.map, preferred)


def _answer_rows(
    kind: AnswerKind, columns: Columns, rows: Iterable[Row], matcher: Matcher
) -> list[AnswerRow]:
    def needed() -> list[str]:
        return [kind] if columns.mapping.keys() & {"output", "input"} else [kind, "id"]

    columns.require_in_header(*needed())
    matcher.columns = columns.mapping
    answers = []
    for row in rows:
        fields, _ = columns.split(row)
        if columns.table.questions is not None and fields.get(kind) in (None, ""):
            continue  # a task that nobody has answered
        if (key := matcher.key(fields, row.place)) is not None:
            for name in ("id", OUTPUT_HASH, *TELLING_FIELDS):  # they would fill the memory
                fields.pop(name, None)
            answers.append(AnswerRow(row.place, key, as_text(fields.pop(kind, None)), fields))
    if answers or matcher.unmatched or columns.others:
        columns.require(*needed())
    return answers


def _graded_items(reads: Iterable[ReadItem], matcher: Matcher) -> list[GradedItem]:
    graded = []
    for read in reads:
        key = matcher.key({"id": read.item.id}, read.row.place)
        if key is not None and same_text(item_by_key(matcher.session, key), read.item):
            graded.append(GradedItem(key, read.row.place, read.row.grades or []))
        elif key is not None:
            cause = f"the session has other text for '{one_line(read.item.id)}'"
            matcher.miss(read.row.place, cause)
    if graded and not any(item.grades for item in graded):
        remedy = "Give a results file from a run that had assertions or scorers."
        raise InputError("it holds no verdicts.", remedy, file=matcher.file)
    return graded
