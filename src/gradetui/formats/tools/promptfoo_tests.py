"""promptfoo's test lists and configurations, as cases that keep their assertions."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from gradetui.formats.tables.columns import names_of
from gradetui.formats.tables.item_rows import ITEM_FIELDS
from gradetui.formats.tables.named_rows import is_promptfoo_config
from gradetui.formats.tables.table import Place, Row, Table, Wanted
from gradetui.formats.tools.promptfoo_config import (
    expanded,
    load_file,
    test_of_cells,
    tests_of,
)
from gradetui.formats.tools.promptfoo_grades import (
    OwnExpectations,
    Test,
    TestGrades,
)
from gradetui.formats.tools.promptfoo_templates import fill_template, names_file
from gradetui.formats.tools.promptfoo_vars import LEFT_OVER, case_names, values_of
from gradetui.formats.tools.shapes import filled, shaped
from gradetui.items import as_text, item_id, lookup

_NAME = "test name"


def matches(row: dict[str, Any], wanted: Wanted) -> bool:
    if "output" in wanted.chosen or names_of(ITEM_FIELDS, "output") & row.keys():
        return False
    return isinstance(row.get("vars"), dict) or (
        not wanted.literal
        and (
            is_promptfoo_config(row)
            or _has_cells(row)
            or row.keys() >= {"vars", "assert"}
            or row.keys() == {"description", "assert"}
        )
    )


def _has_cells(row: dict[str, Any]) -> bool:
    return any(name.startswith("__expected") for name in row)


def read(table: Table, wanted: Wanted) -> Table:
    file = table.file
    written = list(_tests(table, wanted))
    tests = [shaped(test, Test, "promptfoo", file, place) for place, test, _ in written]
    cases = case_names(tests, wanted)
    rows = []
    for (place, raw, is_whole), test, case in zip(written, tests, cases, strict=True):
        if is_whole:
            test.vars = {name: _loaded(value, file) for name, value in (test.vars or {}).items()}
        given = {name: raw[name] for name in raw.keys() & ITEM_FIELDS.keys()}
        values = values_of(test, wanted) | {"case": case} | given
        if is_whole and raw.get("assert"):
            values |= {"assert": raw["assert"], "assert_options": _assert_options(raw, test)}
        rows.append(Row(place, values, original=raw))
    has_expectations = not wanted.literal and _add_expectations(rows, tests, file)
    if not wanted.literal:
        _name_by_description(rows)
    return Table(
        file=file,
        format="promptfoo tests",
        rows=rows,
        preferred=LEFT_OVER
        | {"id": _NAME}
        | ({"expected": OwnExpectations.column} if has_expectations else {}),
        has_expectations=has_expectations,
        guess_names=False,
    )


def _tests(table: Table, wanted: Wanted) -> Iterator[tuple[Place, dict[str, Any], bool]]:
    """Each test, and whether to read it as promptfoo would.

    A bare list of variables may be home-made, so its lists and paths stay as they are written.
    """
    for row in table.rows:
        tests: list[tuple[Place, dict[str, Any]]] = [(row.place, row.values)]
        if not wanted.literal and is_promptfoo_config(row.values):
            numbered = enumerate(tests_of(row.values, table.file), start=1)
            tests = [(f"test {number}", test) for number, test in numbered]
        elif not wanted.literal and _has_cells(row.values):
            tests = [(row.place, test_of_cells(row.values))]
        for place, test in tests:
            if wanted.literal or "assert" not in test:
                yield place, test, False
            else:
                yield from ((place, one, True) for one in expanded(test, table.file, place))


def _loaded(value: Any, file: str) -> Any:
    """The text of a `file://` value. Code, images and the like are for the target to load."""
    is_text = names_file(value) and value.endswith((".txt", ".md", ".json", ".yaml", ".yml"))
    return load_file(value, file) if is_text else value


def _assert_options(raw: dict[str, Any], test: Test) -> dict[str, Any]:
    return filled(
        vars=test.vars,
        threshold=raw.get("threshold"),
        transform=lookup(raw, "options.transform") or lookup(raw, "options.postprocess"),
        assertScoringFunction=raw.get("assertScoringFunction"),
    )


def _add_expectations(rows: list[Row], tests: list[Test], file: str) -> bool:
    """Make each test's llm-rubric texts its `expected`, and say whether any has one."""
    rubrics = [
        one.value for test in tests for one in test.assertions or () if one.type == "llm-rubric"
    ]
    files = {path: as_text(_loaded(path, file)) for path in set(filter(names_file, rubrics))}
    graded = [TestGrades(test, None, files) for test in tests]
    for row, test in zip(rows, graded, strict=True):
        if expected := test.every_rubric():
            row.values[OwnExpectations.column] = fill_template(expected, test.variables)
        elif reference := test.reference():
            row.values.setdefault("expected", fill_template(reference, test.variables))
    return any(OwnExpectations.column in row.values for row in rows)


def _name_by_description(rows: list[Row]) -> None:
    """The case stays a hash of the variables, by which results files and earlier runs know it."""
    names = [" ".join(as_text(row.values.get("description")).split()) for row in rows]
    if not any(names) or any("id" in row.values for row in rows):
        return
    uses, repeats = Counter(names), Counter[str]()
    for row, name in zip(rows, names, strict=True):
        case = as_text(row.values["case"])
        id = case if not name else name if uses[name] == 1 else f"{name} ({case[:8]})"
        repeats[id] += 1
        row.values[_NAME] = item_id(id, None, repeats[id])
