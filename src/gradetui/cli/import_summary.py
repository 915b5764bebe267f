"""What `new` and `import` say about the files that they read."""

from gradetui.cli.output import command_line
from gradetui.formats.tables.columns import map_option, name_key
from gradetui.formats.tables.table import EXPECTATION_RUBRIC
from gradetui.reports.terminal import Cell, Line, styled, table
from gradetui.text import one_line, plural
from gradetui.workflows.files.import_items import FileRead, Imported
from gradetui.workflows.files.save_labels import SavedLabels
from gradetui.workflows.files.save_verdicts import SavedVerdicts

_NAMES_SHOWN = 12


def _listed(names: list[str]) -> str:
    shown = ", ".join(one_line(name, 40) for name in names[:_NAMES_SHOWN])
    return shown + (", …" if len(names) > _NAMES_SHOWN else "")


def file_lines(read: FileRead, *, of_items: bool) -> list[Line]:
    same = [field for field, column in read.mapping.items() if field == column]
    rows: list[list[Cell]] = [
        [field, styled("←", "dim"), one_line(column)]
        for field, column in read.mapping.items()
        if field != column
    ]
    lines: list[Line] = [f"Read {read.file} ({read.format})", *table(rows)]
    if same:
        lines.append(f"  By their own names: {', '.join(same)}")
    if read.other_columns:
        fate = "Kept as hidden metadata" if of_items else "Not used"
        lines.append(styled(f"  {fate}: {_listed(read.other_columns)}", "dim"))
    for column in read.other_columns if of_items else ():
        if (field := name_key(column)) in ("label", "verdict") and field not in read.mapping:
            lines.append(f"  To import its {field}s too, add {map_option(field, column)}.")
    return lines


def counts(*parts: tuple[int, str]) -> str:
    """For example ` (3 already there, 1 blank)`. Zeros are left out."""
    said = ", ".join(f"{count:,} {words}" for count, words in parts if count)
    return f" ({said})" if said else ""


def label_lines(saved: SavedLabels) -> list[Line]:
    by = f" by {_listed(saved.reviewers)}" if saved.reviewers else ""
    rest = counts(
        (saved.reversed, "in place of another answer"),
        (saved.unchanged, "already there"),
        (saved.blank, "blank"),
        (saved.repeated, "repeated"),
        (saved.not_asked, "with no output or outside the rubric"),
    )
    lines: list[Line] = [f"Added {plural(saved.added, 'label')}{by}{rest}."]
    for id, first in saved.differing[:_NAMES_SHOWN]:
        words = f"'{one_line(id)}' has the text of '{one_line(first)}' and another label."
        lines.append(styled(f"  {words} The first stands.", "unsure"))
    if (more := len(saved.differing) - _NAMES_SHOWN) > 0:
        lines.append(styled(f"  {more:,} more differ in that way: --json lists them.", "unsure"))
    return lines


def verdict_lines(saved: list[SavedVerdicts]) -> list[Line]:
    several_rubrics = len({entry.rubric for entry in saved}) > 1
    rows: list[list[Cell]] = [
        [
            styled(one_line(entry.judge), "strong"),
            one_line(entry.model or "code"),
            *([entry.rubric] if several_rubrics else []),
            plural(entry.added, "verdict") + counts((entry.unchanged, "already there")),
        ]
        for entry in saved
    ]
    return ["Added verdicts:", *table(rows)] if saved else ["Added 0 verdicts."]


def answer_lines(result: Imported) -> list[Line]:
    """The labels and verdicts that came with some items."""
    lines = label_lines(result.labels) if result.labels != SavedLabels() else []
    lines += verdict_lines(result.verdicts) if result.verdicts else []
    judged = {entry.rubric for entry in result.verdicts}
    if any(read.has_expectations for read in result.files) and EXPECTATION_RUBRIC not in judged:
        lines.append(
            "Each test's own llm-rubric text is its item's `expected`. "
            f"The rubric {EXPECTATION_RUBRIC} asks about exactly that."
        )
    return lines


def next_step(result: Imported, otherwise: str) -> str:
    """Calibrate once one import has brought both halves."""
    if not (result.labels.added and result.verdicts):
        return command_line(otherwise, result.session)
    first = min(result.verdicts, key=lambda entry: entry.kind == "check")
    choice = ["--rubric", first.rubric, "--judge", first.judge] if result.verdicts[1:] else []
    return command_line("calibrate", result.session, *choice)
