"""The tests of a promptfooconfig.yaml, with its defaults applied and the files it names read."""

import re
from collections.abc import Iterator
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from msgspec import Struct, field

from gradetui.errors import InputError
from gradetui.formats.limits import MAX_YAML_BYTES, check_document_size
from gradetui.formats.tables.delimited import read_delimited
from gradetui.formats.tables.named_rows import json_document, json_lines, yaml_document
from gradetui.formats.tables.source import open_source
from gradetui.formats.tables.table import Place, Wanted
from gradetui.formats.tools.promptfoo_templates import FILE, names_file
from gradetui.formats.tools.shapes import filled, number_or_none, shaped
from gradetui.items import lookup

_MOST_COMBINATIONS = 10_000
_CODE_FILE = re.compile(r"\.(py|[cm]?[jt]s|rb)(:[\w.]+)?$")
_TYPED_CELL = re.compile(
    r"((?:not-)?(?:i?contains(?:-\w+)?|is-[\w-]+|equals|regex|starts-with|python|javascript|latency"
    r"|cost|similar|levenshtein|llm-rubric|g-eval|factuality|model-graded-[\w-]+|context-\w+"
    r"|answer-relevance|rouge-\w|bleu|grade|fn|eval))(?:\(([\d.]+)\))?(?::(.*))?",
    re.DOTALL,
)
_SHORT_TYPES = {"grade": "llm-rubric", "fn": "javascript", "eval": "javascript"}


class _TestParts(Struct):
    vars: dict[str, Any] | None = None
    metadata: dict[str, Any] | None = None
    options: dict[str, Any] | None = None
    assertions: list[dict[str, Any]] | None = field(default=None, name="assert")


def tests_of(config: dict[str, Any], file: str) -> Iterator[dict[str, Any]]:
    default: Any = config.get("defaultTest") or {}
    default = _object(load_file(default, file) if names_file(default) else default, file)
    for test in _listed(config.get("tests"), file):
        yield _with_default(_resolved(test, config, file), _resolved(default, config, file))
    for scenario in _listed(config.get("scenarios"), file):
        settings = list(_listed(scenario.get("config"), file)) or [{}]
        for setting, test in product(settings, _listed(scenario.get("tests") or [{}], file)):
            yield _with_default(
                _resolved(_with_default(test, setting), config, file),
                _resolved(default, config, file),
            )


def _listed(entries: Any, file: str) -> Iterator[dict[str, Any]]:
    for entry in entries if isinstance(entries, list) else [entries] if entries else []:
        path = entry if isinstance(entry, str) else lookup(entry, "path")
        if not isinstance(path, str):
            yield _object(entry, file)
            continue
        for one in _matching(path, file):
            loaded = load_file(one, file)
            yield from (_object(test, one) for test in _as_list(loaded))


def _matching(path: str, file: str) -> list[str]:
    if "*" not in path:
        return [path]
    pattern = (Path(file).parent / path.removeprefix(FILE)).absolute()
    found = Path(pattern.anchor).glob(str(pattern.relative_to(pattern.anchor)))
    return sorted(map(str, found)) or [path]


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _object(value: Any, file: str) -> dict[str, Any]:
    test = shaped(value, dict[str, Any], "promptfoo", file)
    if isinstance(variables := test.get("vars"), str):
        test["vars"] = load_file(variables, file)
    shaped(test, _TestParts, "promptfoo", file)
    return test


def _with_default(test: dict[str, Any], default: dict[str, Any]) -> dict[str, Any]:
    merged = default | test
    for key in ("vars", "metadata", "options"):
        merged[key] = (default.get(key) or {}) | (test.get(key) or {})
    shared = [] if lookup(test, "options.disableDefaultAsserts") else default.get("assert")
    merged["assert"] = [*(shared or ()), *(test.get("assert") or ())]
    return merged


def _resolved(test: dict[str, Any], config: dict[str, Any], file: str) -> dict[str, Any]:
    """With each `$ref` to the configuration's `assertionTemplates` written out."""

    def written(assertion: Any) -> Any:
        if not isinstance(path := lookup(assertion, "$ref"), str):
            return assertion
        if (found := lookup(config, path.removeprefix("#/").replace("/", "."))) is None:
            raise InputError(f"it has nothing at '{path}'.", "Correct the `$ref`.", file=file)
        return found

    return test | {"assert": [written(one) for one in test.get("assert") or ()]}


def expanded(test: dict[str, Any], file: str, place: Place) -> Iterator[dict[str, Any]]:
    """As promptfoo runs it: once for each value of a variable that is a list of texts."""
    variables = _object(test, file).get("vars") or {}
    as_written = lookup(test, "options.disableVarExpansion")
    choices = [
        value if not as_written and isinstance(lookup(value, "0"), str) else [value]
        for value in variables.values()
    ]
    if prod(map(len, choices)) > _MOST_COMBINATIONS:
        cause = f"this test's lists of variables make over {_MOST_COMBINATIONS:,} tests."
        raise InputError(
            cause, "Set `options: {disableVarExpansion: true}`.", file=file, place=place
        )
    for values in product(*choices):
        yield test | {"vars": dict(zip(variables, values, strict=True))}


def is_code_file(path: str) -> bool:
    return _CODE_FILE.search(path) is not None


def load_file(path: str, named_in: str) -> Any:
    """What a path beside the configuration holds: YAML, JSON, CSV tests, or else text."""
    if is_code_file(path) or "://" in path.removeprefix(FILE):
        cause = f"it takes tests or variables from '{path}', which only promptfoo can load."
        raise InputError(cause, "Write them out as YAML, JSON or CSV.", file=named_in)
    with open_source(Path(named_in).parent / path.removeprefix(FILE)) as source:
        check_document_size(source.size, MAX_YAML_BYTES, source.name)
        if source.suffix in (".yaml", ".yml"):
            return yaml_document(source)
        if source.suffix == ".json":
            return json_document(source)
        if source.suffix == ".jsonl":
            return [row.values for row in json_lines(source)]
        with source.text() as stream:
            text = stream.read()
        if source.suffix != ".csv":
            return text.strip()
        table = read_delimited(source, text, Wanted(known=set(), required=set()))
        return [test_of_cells(row.values) for row in table.rows]


def test_of_cells(cells: dict[str, Any]) -> dict[str, Any]:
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
    if names_file(cell) and is_code_file(cell):
        return {"type": "python" if ".py" in cell else "javascript", "value": cell}
    if not (match := _TYPED_CELL.fullmatch(cell)):
        return {"type": "equals", "value": cell}
    kind, threshold, value = match[1], match[2], (match[3] or "").strip()
    values = (
        [part.strip() for part in value.split(",")] if kind.endswith(("-all", "-any")) else value
    )
    bound = number_or_none(threshold)
    return filled(type=_SHORT_TYPES.get(kind, kind), value=values, threshold=bound)
