"""promptfoo's test lists and configurations, as cases."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from gradetui.errors import InputError
from gradetui.files.tables import named_rows
from gradetui.files.tables.columns import names_of
from gradetui.files.tables.delimited import read_delimited
from gradetui.files.tables.item_rows import ITEM_FIELDS
from gradetui.files.tables.source import errors_name, open_source
from gradetui.files.tables.table import FILE, Place, ReadHints, Row, Table, names_file
from gradetui.files.tools.promptfoo import LEFT_OVER, case_names, values_of
from gradetui.files.tools.promptfoo_assertions import OwnExpectations, Test, TestGrades
from gradetui.files.tools.shapes import number_or_none, shaped
from gradetui.model.chat.values import filled, list_of
from gradetui.model.items import as_text, item_id, lookup
from gradetui.model.limits import MAX_YAML_BYTES, check_document_size

_NAME = "test name"
_MOST_COMBINATIONS = 10_000
_CODE_FILE = re.compile(r"\.(py|[cm]?[jt]s|rb)(:[\w.]+)?$")
_TYPED_CELL = re.compile(
    r"((?:not-)?(?:i?contains(?:-\w+)?|is-[\w-]+|equals|regex|starts-with|python|javascript|latency"
    r"|cost|similar|levenshtein|llm-rubric|g-eval|factuality|model-graded-[\w-]+|context-\w+"
    r"|answer-relevance|rouge-\w|bleu|grade|fn|eval))(?:\(([\d.]+)\))?(?::(.*))?",
    re.DOTALL,
)
_SHORT_TYPES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}


def _tests_of(config: dict[str, Any], file: str) -> Iterator[dict[str, Any]]:
    """Each test and scenario, with the defaults, and with each `$ref` written out."""

    def written(assertion: Any) -> Any:
        if not isinstance(path := lookup(assertion, "$ref"), str):
            return assertion
        if (template := lookup(config, path.removeprefix("#/").replace("/", "."))) is None:
            raise InputError(f"it has nothing at '{path}'.", "Correct the `$ref`.")
        return template

    default: Any = config.get("defaultTest") or {}
    default = _object(_load_file(default, file) if names_file(default) else default, file)
    tests = list(_listed(config.get("tests"), file))
    for scenario in _listed(config.get("scenarios"), file):
        settings = list(_listed(scenario.get("config"), file)) or [{}]
        for setting, test in product(settings, _listed(scenario.get("tests") or [{}], file)):
            tests.append(_with_default(test, setting))
    for test in (_with_default(test, default) for test in tests):
        yield test | {"assert": [written(assertion) for assertion in test["assert"]]}


def _listed(entries: Any, file: str) -> Iterator[dict[str, Any]]:
    """The objects that are written out, or are in the files that a path or a glob names."""
    for entry in list_of(entries):
        path = entry if isinstance(entry, str) else lookup(entry, "path")
        if not isinstance(path, str):
            yield _object(entry, file)
            continue
        for match in _matching(path, file) if "*" in path else [path]:
            test_file = str(_beside(match, file))  # the files that its tests name lie beside it
            tests = list_of(_load_file(match, file))
            with errors_name(test_file):
                yield from [_object(test, test_file) for test in tests]


def _beside(path: str, named_in: str) -> Path:
    return Path(named_in).parent / path.removeprefix(FILE)


def _matching(glob: str, file: str) -> list[str]:
    pattern = _beside(glob, file).absolute()
    matches = Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor)))
    return sorted(map(str, matches)) or [glob]


def _object(value: Any, file: str) -> dict[str, Any]:
    test = shaped(value, dict[str, Any], "promptfoo")
    if isinstance(variables := test.get("vars"), str):
        test["vars"] = _load_file(variables, file)
    shaped(test, Test, "promptfoo")
    return test


def _with_default(test: dict[str, Any], default: dict[str, Any]) -> dict[str, Any]:
    merged = default | test
    for key in ("vars", "metadata", "options"):
        merged[key] = (default.get(key) or {}) | (test.get(key) or {})
    shared = [] if lookup(test, "options.disableDefaultAsserts") else default.get("assert")
    merged["assert"] = [*(shared or ()), *(test.get("assert") or ())]
    return merged


def _expanded(test: dict[str, Any], file: str, place: Place) -> Iterator[dict[str, Any]]:
    """As promptfoo runs it: once for each value of a variable that is a list of texts."""
    variables = _object(test, file).get("vars") or {}
    as_written = lookup(test, "options.disableVarExpansion")
    choices = [
        value if not as_written and isinstance(lookup(value, "0"), str) else [value]
        for value in variables.values()
    ]
    if prod(map(len, choices)) > _MOST_COMBINATIONS:
        cause = f"this test's lists of variables make over {_MOST_COMBINATIONS:,} tests."
        remedy = "Set `options: {disableVarExpansion: true}`."
        raise InputError(cause, remedy, place=place)
    for values in product(*choices):
        yield test | {"vars": dict(zip(variables, values, strict=True))}


def _load_file(path: str, named_in: str) -> Any:
    """What a path beside the configuration holds: YAML, JSON, CSV tests, or else text."""
    if _CODE_FILE.search(path) or "://" in path.removeprefix(FILE):
        cause = f"it takes tests or variables from '{path}', which only promptfoo can load."
        raise InputError(cause, "Write them out as YAML, JSON or CSV.", file=named_in)
    with open_source(_beside(path, named_in)) as source:
        check_document_size(source.size, MAX_YAML_BYTES, source.name)
        if source.suffix in (".yaml", ".yml"):
            return named_rows.yaml_document(source)
        if source.suffix == ".json":
            return named_rows.json_document(source)
        if source.suffix == ".jsonl":
            return [row.values for row in named_rows.json_lines(source)]
        with source.text() as stream:
            text = stream.read()
        if source.suffix != ".csv":
            return text.strip()
        table = read_delimited(source, text, ReadHints(known=set(), required=set()))
        return [_test_of_cells(row.values) for row in table.rows]


def _test_of_cells(cells: dict[str, Any]) -> dict[str, Any]:
    """A row of a CSV file of tests, whose `__expected` columns are assertions."""
    named = filled(metric=cells.get("__metric"))
    checks = [cell for name, cell in cells.items() if name.startswith("__expected") and cell]
    prefix = "__metadata:"
    return filled(description=cells.get("__description"), threshold=cells.get("__threshold")) | {
        "vars": {name: cell for name, cell in cells.items() if not name.startswith("__")},
        "metadata": {k.removeprefix(prefix): v for k, v in cells.items() if k.startswith(prefix)},
        "assert": [_assertion_of_cell(str(cell).strip()) | named for cell in checks],
    }


def _assertion_of_cell(cell: str) -> dict[str, Any]:
    if names_file(cell) and _CODE_FILE.search(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (match := _TYPED_CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = match[1], match[2], (match[3] or "").strip()
    is_list = kind.endswith(("-all", "-any"))
    values = [part.strip() for part in value.split(",")] if is_list else value
    kind = _SHORT_TYPES.get(kind, kind)
    return filled(type=kind, value=values, threshold=number_or_none(threshold))


def matches(row: dict[str, Any], hints: ReadHints) -> bool:
    if "output" in hints.map or names_of(ITEM_FIELDS, "output") & row.keys():
        return False
    return (
        isinstance(row.get("vars"), dict)
        or named_rows.is_promptfoo_config(row)
        or _has_cells(row)
        or row.keys() >= {"vars", "assert"}
        or row.keys() == {"description", "assert"}
    )


def _has_cells(row: dict[str, Any]) -> bool:
    return any(name.startswith("__expected") for name in row)


def read(table: Table, hints: ReadHints) -> Table:
    file, written = table.file, list(_tests(table))
    tests = [shaped(raw, Test, "promptfoo", place) for place, raw in written]
    rubrics = (a.value for test in tests for a in test.assertions or () if a.type == "llm-rubric")
    files = {path: as_text(_loaded(path, file)) for path in set(filter(names_file, rubrics))}
    rows, preferred = [], LEFT_OVER | {"id": _NAME}
    for (place, raw), test, case in zip(written, tests, case_names(tests), strict=True):
        if "assert" in raw:
            test.vars = {name: _loaded(value, file) for name, value in (test.vars or {}).items()}
        given = {name: raw[name] for name in raw.keys() & ITEM_FIELDS.keys()}
        values = values_of(test, hints) | {"case": case} | given
        if raw.get("assert"):
            values |= {"assert": raw["assert"], "assert_options": _assert_options(raw, test)}
        graded = TestGrades(test, None, files)
        if expected := graded.expected():
            preferred["expected"] = OwnExpectations.column
            values[OwnExpectations.column] = graded.filled_in(expected)
        elif reference := graded.reference():
            values.setdefault("expected", graded.filled_in(reference))
        rows.append(Row(place, values, original=raw))
    _name_by_description(rows)
    table = Table(file, "promptfoo tests", rows, preferred=preferred, guess_names=False)
    table.has_expectations = "expected" in preferred
    return table


def _tests(table: Table) -> Iterator[tuple[Place, dict[str, Any]]]:
    """A test without `assert` may be home-made, so its lists and paths stay as written."""
    for row in table.rows:
        tests: list[tuple[Place, dict[str, Any]]] = [(row.place, row.values)]
        if named_rows.is_promptfoo_config(row.values):
            numbered = enumerate(_tests_of(row.values, table.file), start=1)
            tests = [(f"test {number}", test) for number, test in numbered]
        elif _has_cells(row.values):
            tests = [(row.place, _test_of_cells(row.values))]
        for place, test in tests:
            for variant in _expanded(test, table.file, place) if "assert" in test else [test]:
                yield place, variant


def _loaded(value: Any, file: str) -> Any:
    """The text of a `file://` value. Code, images and the like are for the target to load."""
    is_text = names_file(value) and value.endswith((".txt", ".md", ".json", ".yaml", ".yml"))
    return _load_file(value, file) if is_text else value


def _assert_options(raw: dict[str, Any], test: Test) -> dict[str, Any]:
    return filled(
        vars=test.vars,
        threshold=raw.get("threshold"),
        transform=lookup(raw, "options.transform") or lookup(raw, "options.postprocess"),
        assertScoringFunction=raw.get("assertScoringFunction"),
    )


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
