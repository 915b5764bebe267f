"""Importing labels or verdicts for the items that a session already has."""

from pathlib import Path

from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files import import_items, matching
from gradetui.files.import_items import Imported, file_read, self_judged, with_usual_map
from gradetui.files.matching import OUTPUT_HASH, TELLING_FIELDS, Matcher
from gradetui.files.reading import READ_FIELDS, ItemReader, ReadOptions
from gradetui.files.registry import Source
from gradetui.files.save_labels import save_labels
from gradetui.files.save_verdicts import GradedItem, save_metrics, save_verdicts, written_at
from gradetui.files.tables.answer_rows import LABEL_FIELDS, VERDICT_FIELDS, AnswerRow
from gradetui.files.tables.column_choice import settle_columns
from gradetui.files.tables.column_names import name_key
from gradetui.files.tables.columns import Aliases, Columns, check_map
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.questions import Choice, Question
from gradetui.files.tables.table import Table, peek
from gradetui.ledger.sessions import open_recorded
from gradetui.model.items import as_text
from gradetui.model.text import plural
from gradetui.store.answer_columns import AnswerKind
from gradetui.store.rubrics import require_rubrics
from gradetui.store.session import Session

_FIELDS = {"label": LABEL_FIELDS, "verdict": VERDICT_FIELDS}
_SAME_RUN_SECONDS = 300  # a copy or a checkout writes its files in any order
_UNITS = {"day": 86_400, "hour": 3600, "minute": 60}


def import_answers(
    kind: AnswerKind, name: str | Path, source: Source, options: ReadOptions
) -> Imported:
    """Add labels or verdicts from a file, a list of dicts or a DataFrame."""
    fields = {**_FIELDS[kind], **{field: ITEM_FIELDS[field] for field in ("id", *TELLING_FIELDS)}}
    fields[OUTPUT_HASH] = ()
    check_map(options.map, fields)
    with open_recorded(name) as session:
        options = with_usual_map(options, session)
        rubric_ids = [session_rubric.rubric.id for session_rubric in require_rubrics(session)]
        matcher, result = Matcher(session), Imported(session=session.name)
        rows, graded = [], []
        # The file is read before the session is locked, so that people can go on labelling.
        with options.open(source, fields, kind, rubric_ids) as table:
            if kind == "verdict" and table.has_grades and "verdict" not in options.map:
                # Another tool's verdicts come with their items.
                item_map = {f: column for f, column in options.map.items() if f in READ_FIELDS}
                reader = ItemReader(replace(options, map=item_map), rubric_ids)
                columns = reader.columns(table)
                graded = _graded_items(reader, columns, matcher)
            else:
                asked = options.label_column(table, rubric_ids) if kind == "label" else {}
                columns = _columns(table, fields, options, options.usual_map | asked, matcher)
                rows = _answer_rows(kind, columns, matcher)
            if not options.skip_unmatched:
                matcher.refuse_unmatched()
            is_of_this_run = options.same_outputs or columns.mapping.keys() & {
                "output",
                OUTPUT_HASH,
            }
            if kind == "verdict" and rows and not is_of_this_run:
                _refuse_older_file(session, written_at(source), rows)
            with session.write():
                if graded:
                    result.verdicts = save_metrics(session, graded, options, table)
                elif kind == "verdict":
                    result.verdicts = save_verdicts(session, rows, options, columns)
                else:
                    save_labels(session, rows, options, columns, result.labels)
                import_items.remember_sources(session, [source])
                result.self_judged = self_judged(session) if kind == "verdict" else []
    result.unmatched, result.files = matcher.unmatched, [file_read(columns)]
    return result


def _refuse_older_file(session: Session, file_time: float, rows: list[AnswerRow]) -> None:
    """Ids recur from run to run, so only its age tells last week's file from this week's."""
    last_key = max(row.item for row in rows)
    noted = [at for key, at in session.setting("outputs_written", []) if key <= last_key]
    if (age := max(noted, default=session.settings.created_at) - file_time) > _SAME_RUN_SECONDS:
        unit, seconds = next(pair for pair in _UNITS.items() if age >= pair[1])
        choices = [
            Choice(["--same-outputs"], "they are on these very outputs"),
            Choice([], "stop, and run the judge again"),
        ]
        raise Question(
            f"it is {plural(round(age / seconds), unit)} older than the session's outputs and "
            "quotes none of them, so its verdicts may be on an earlier run.",
            {"Run the judge again, and import that file. Or are they on these outputs?": choices},
        )


def _columns(
    table: Table, fields: Aliases, options: ReadOptions, usual: dict[str, str], matcher: Matcher
) -> Columns:
    """In a file with ids, text is compared with the items'. In one without, it finds them."""
    first, table.rows = (table.header, table.rows) if table.header else peek(table.rows)
    id_names = {"id", "itemid", name_key(usual.get("id", "id"))}
    if options.map.get("id", first and id_names & set(map(name_key, first.values))):
        # Label Studio's reader has already told the output from the rest.
        text_fields = set(TELLING_FIELDS) - ({"output"} if table.questions is not None else set())
        plain = {name: aliases for name, aliases in fields.items() if name not in text_fields}
        columns = settle_columns(Columns(table, plain, options.map, usual))
        matching.take_quoted_columns(columns, matcher, usual)
    else:
        columns = settle_columns(Columns(table, fields, options.map, usual), options.usual_unmapped)
        if "input" in columns.mapping and "output" not in {*columns.mapping, *options.map}:
            matching.take_unnamed_output(columns, options.usual_unmapped)
    return columns


def _answer_rows(kind: AnswerKind, columns: Columns, matcher: Matcher) -> list[AnswerRow]:
    answers = []
    for row in columns.table.rows:
        fields, _ = columns.split(row)
        if columns.table.questions is not None and fields.get(kind) in (None, ""):
            continue  # a task that nobody has answered
        if (key := matcher.key(fields, row.place, columns.mapping)) is not None:
            for name in ("id", OUTPUT_HASH, *TELLING_FIELDS):  # they would fill the memory
                fields.pop(name, None)
            answers.append(AnswerRow(row.place, key, as_text(fields.pop(kind, None)), fields))
    if answers or matcher.unmatched or columns.others:
        columns.require(kind, *([] if columns.mapping.keys() & {"output", "input"} else ["id"]))
    return answers


def _graded_items(reader: ItemReader, columns: Columns, matcher: Matcher) -> list[GradedItem]:
    graded = [
        GradedItem(key, read.row.place, read.row.grades or [])
        for read in reader.items(columns)
        if (key := matcher.key_of_item(read.item, read.row.place)) is not None
    ]
    if graded and not any(item.grades for item in graded):
        remedy = "Give a results file from a run that had assertions or scorers."
        raise InputError("it holds no verdicts.", remedy)
    return graded
