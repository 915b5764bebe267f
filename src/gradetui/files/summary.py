"""What `new` and `import` say about the files that they read."""

import re

from gradetui.files.import_items import FileRead, Imported, SelfJudged
from gradetui.files.new_session import NewSession, first_item_shown
from gradetui.files.save_labels import SavedLabels
from gradetui.files.save_verdicts import SavedVerdicts
from gradetui.files.tables.answer_rows import VALUES_SHOWN, ValueRead, listed
from gradetui.files.tables.column_names import field_by_parts, name_key
from gradetui.files.tables.columns import map_option
from gradetui.files.tables.table import EXPECTATION_RUBRIC
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.plain import field_text
from gradetui.model.items import Shown
from gradetui.model.text import one_line, plural
from gradetui.ui.terminal import Cell, Line, paragraph, styled, table

_TRACE_SCORES = {"human": "label", "scores": "verdict"}  # as in `human.helpful`
_NUMBERING = re.compile(r"(#|\b(no\.?|number|ref))$", re.IGNORECASE)  # as in `Ticket #`
_PREVIEW_LINES = 3
_PREVIEW_WIDTH = 66


def _warning(text: str) -> list[Line]:
    return [styled(str(line), "unsure") for line in paragraph(text)]


def import_lines(result: Imported, noun: str) -> list[Line]:
    """`noun` is what was to be added: `item`, `label` or `verdict`."""
    lines = [line for read in result.files for line in file_lines(read, of_items=noun == "item")]
    rest = _counts(
        (result.known_items, "already there"),
        (result.left_out, "left out by --where"),
        (result.without_value, "of them for having no value there"),
    )
    added, answers = plural(result.items, noun) + rest, _answer_lines(result)
    if isinstance(result, NewSession):
        lines += ["", [styled(f"Made {result.path}", "good"), f" with {added}."]]
        lines += _rubric_lines(result) + answers + _preview_lines(first_item_shown(result.path))
    else:
        lines += ["", *([f"Added {added}."] if noun == "item" or not answers else []), *answers]
    if result.unmatched:
        lines.append(f"Skipped {plural(result.unmatched, 'unmatched row')}.")
    if result.without_input:
        text = f"No input was found for {plural(result.without_input, 'item')}."
        remedy = " If the file has one, add --map input=COLUMN."
        lines += _warning(text + remedy if result.without_input == result.items else text)
    return lines


def _rubric_lines(made: NewSession) -> list[Line]:
    lines: list[Line] = []
    for rubric in made.rubrics:
        rest = _counts(
            (rubric.coverage.no_output, "with no output"),
            (rubric.coverage.not_covered, "outside its applies_to"),
            (rubric.coverage.repeated, "repeated"),
        )
        line = f"  {rubric.id}: {rubric.coverage.cards:,} to grade{rest}"
        lines.append(line if rubric.coverage.cards else styled(line, "unsure"))
    if not made.rubrics:
        lines.append("It has no rubric yet. Read the outputs first, to find the question to ask.")
        if any(read.has_grades for read in made.files):
            lines.append("Once it has one, `gradetui import verdicts` takes this file's verdicts.")
    return lines


def file_lines(read: FileRead, *, of_items: bool) -> list[Line]:
    same = [field for field, column in read.mapping.items() if field == column]
    rows: list[list[Cell]] = [
        [field, styled("←", "dim"), one_line(column)]
        for field, column in read.mapping.items()
        if field != column
    ]
    lines: list[Line] = [f"Read {read.file} ({read.format})", *table(rows)]
    if same:
        lines.append(f"  Columns used: {', '.join(same)}")
    if read.other_columns:
        fate = "Kept as hidden metadata" if of_items else "Not used"
        lines.append(styled(f"  {fate}: {listed(read.other_columns)}", "dim"))
    for column in read.other_columns if of_items else ():
        field = field_by_parts(column) or name_key(column)
        if column.endswith(".comment"):
            continue
        if "." in column:
            field = _TRACE_SCORES.get(column.split(".")[0], field)
        if field in ("label", "verdict") and field not in read.mapping:
            lines.append(f"  To import its {field}s too, add {map_option(field, column)}.")
    numbering = [column for column in read.other_columns if _NUMBERING.search(column)]
    if of_items and numbering and "id" not in read.mapping:
        lines.append(f"  To use your own names in reports, add {map_option('id', numbering[0])}.")
    return lines


def _counts(*parts: tuple[int, str]) -> str:
    """For example ` (3 already there, 1 blank)`. Zeros are left out."""
    said = ", ".join(f"{count:,} {words}" for count, words in parts if count)
    return f" ({said})" if said else ""


def _value_lines(values: list[ValueRead]) -> list[Line]:
    """Each value of the file, what it became, and how many."""
    rows: list[list[Cell]] = [
        [one_line(read.value, 40) or "(blank)", styled("→", "dim"), read.meaning, f"{read.rows:,}"]
        for read in values
    ]
    return table(rows, "lllr")


def _label_lines(saved: SavedLabels) -> list[Line]:
    by = f" by {listed(saved.reviewers)}" if saved.reviewers else ""
    rest = _counts(
        (saved.reversed, "in place of another answer"),
        (saved.renamed, "in place of the same sheet imported with no name"),
        (saved.unchanged, "already there"),
        (saved.repeated, "repeated"),
        (saved.not_asked, "with no output or outside the rubric"),
    )
    lines = [f"Added {plural(saved.added, 'label')}{by}{rest}.", *_value_lines(saved.values)]
    if saved.outdated:
        lines += _warning(
            f"Skipped {plural(saved.outdated, 'old answer')} that the reviewer has changed since. "
            "To change one back, give its row a new note."
        )
    for id, worse in saved.differing[:VALUES_SHOWN]:
        words = f"'{one_line(id)}' has the text of '{one_line(worse)}',"
        lines.append(styled(f"  {words} whose worse label counts for both.", "unsure"))
    if (more := len(saved.differing) - VALUES_SHOWN) > 0:
        lines.append(styled(f"  {more:,} more differ in that way: --json lists them.", "unsure"))
    return lines


def _verdict_lines(saved: list[SavedVerdicts]) -> list[Line]:
    several_rubrics = len({entry.rubric for entry in saved}) > 1
    lines: list[Line] = []
    for entry in saved:
        who = f"{one_line(entry.judge)} ({one_line(entry.model or 'code')})"
        rubric = f" on {entry.rubric}" if several_rubrics else ""
        rest = _counts((entry.unchanged, "already there"))
        lines.append(f"Added {plural(entry.added, 'verdict')} by {who}{rubric}{rest}.")
        lines += _value_lines(entry.values)
    if too_old := sum(entry.too_old for entry in saved if entry.kind != "check"):
        lines += _warning(
            f"Too old to count: {plural(too_old, 'verdict')}, going by the date in the file or of "
            "the file. Run the judge again."
        )
    return lines


def _self_judged_lines(judge: SelfJudged) -> list[Line]:
    who = f"Judge '{one_line(judge.judge)}' is {one_line(judge.model)}, the tested model"
    if judge.items == judge.all_items:
        remedy = "use another model as the judge"
        return _warning(f"{who}. It cannot be certified on its own outputs: {remedy}.")
    return _warning(
        f"{who} of {judge.items:,} of the {judge.all_items:,} items. Labels on its own outputs "
        "will not count toward its certificate."
    )


def _answer_lines(result: Imported) -> list[Line]:
    """The labels and verdicts that came."""
    kept = f"Kept {plural(result.carried_labels, 'label')} from earlier sessions."
    lines: list[Line] = [kept] if result.carried_labels else []
    lines += _label_lines(result.labels) if result.labels != SavedLabels() else []
    lines += _verdict_lines(result.verdicts)
    judged = {entry.rubric for entry in result.verdicts}
    if any(read.has_expectations for read in result.files) and EXPECTATION_RUBRIC not in judged:
        lines.append(
            "Each test's own llm-rubric text is its item's `expected`. "
            f"The rubric {EXPECTATION_RUBRIC} asks about exactly that."
        )
    return lines + [line for judge in result.self_judged for line in _self_judged_lines(judge)]


def _preview_lines(shown: Shown) -> list[Line]:
    """The start of each field that a reviewer will see."""
    rows: list[list[Cell]] = []
    for name, content in shown.sections():
        text = field_text(name, content)
        if name == "input" and len(turns := read_chat(content) or []) > 1:
            text = f"({plural(len(turns) - 1, 'earlier turn')})\n{turns[-1].text}"
        parts = [line for line in text[:10_000].splitlines() if line.strip()] or ["(empty)"]
        cut = [one_line(line, _PREVIEW_WIDTH) for line in parts[:_PREVIEW_LINES]]
        if len(parts) > _PREVIEW_LINES:
            cut[-1] = cut[-1].removesuffix("…") + " …"
        titles = [name.capitalize(), *[""] * (len(cut) - 1)]
        rows += [[styled(title, "strong"), line] for title, line in zip(titles, cut, strict=True)]
    return ["", "A reviewer will see, for example:", *table(rows)]
