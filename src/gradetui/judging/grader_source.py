"""A Python grader and the source that it is known by. Nothing here runs it."""

import ast
from collections.abc import Iterable, Iterator, Sequence
from hashlib import sha256
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.judging.user_code import import_roots
from gradetui.model.rubric import Rubric

DEFAULT_FUNCTION = "get_assert"


class Grader(Struct, frozen=True, kw_only=True):
    path: Path
    function: str = DEFAULT_FUNCTION
    config: dict[str, Any] = {}
    threshold: float | None = None
    files: dict[str, Path] = {}  # what else it depends on, by the name that the judge file gives
    model: str | None = None  # the language model that it calls, if it declares one

    def sources(self) -> dict[Path, tuple[str, str]]:
        """Module name and text by path: first the grader, named "", then its local imports."""
        roots = import_roots(self.path)
        sources: dict[Path, tuple[str, str]] = {}
        waiting = [(self.path, "")]
        waiting += [(path, name) for name, path in self.files.items() if path.suffix == ".py"]
        for path, name in waiting:
            if path.resolve() not in sources:
                text, tree = _parse(path)
                sources[path.resolve()] = (name, text)
                waiting += _local_imports(tree, path.resolve(), roots)
        return sources

    def rubric_context(self, rubric: Rubric) -> dict[str, Any]:
        """What it gets as `context["rubric"]`. Examples are only for one that declares a model."""
        context: dict[str, Any] = {
            "id": rubric.id,
            "question": rubric.question,
            "pass": rubric.pass_when,
            "fail": rubric.fail_when,
            "show": list(rubric.show),
        }
        if self.model:
            context["examples"] = [
                dict(example.shown(rubric.show).sections(), label=example.label, why=example.why)
                for example in rubric.examples
            ]
        return context

    def parts(self) -> dict[str, Any]:
        """All that shapes its verdicts. Its file's name, place and line endings do not."""
        (_, source), *modules = self.sources().values()
        optional = {
            "modules": [list(module) for module in modules],
            "files": {
                name: sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
                for name, path in self.files.items()
            },
            "function": self.function != DEFAULT_FUNCTION and self.function,
            "config": self.config,
            "threshold": self.threshold is not None and [self.threshold],
        }
        return {"source": source} | {name: part for name, part in optional.items() if part}


def find_grader(written: str, folders: Sequence[Path]) -> Grader:
    """The grader that `x.py`, `x.py:function`, `x.py:Class.method` or `file://x.py` means."""
    name, colon, function = written.removeprefix("file://").rpartition(":")
    if not colon or not all(map(str.isidentifier, function.split(".", 1))):
        name, function = written.removeprefix("file://"), DEFAULT_FUNCTION
    return Grader(path=find_file(name, folders), function=function)


def find_files(names: Iterable[str], folders: Sequence[Path]) -> dict[str, Path]:
    """The files of a `files:` list, by name. A folder gives all but its caches and hidden files."""
    files = {}
    for name in names:
        top = next((folder / name for folder in folders if (folder / name).is_dir()), None)
        if top is None:
            files[name] = find_file(name, folders)
            continue
        for path in top.rglob("*"):
            inside = path.relative_to(top)
            hidden = any(part.startswith((".", "__pycache__")) for part in inside.parts)
            if path.is_file() and not hidden:
                files[(name / inside).as_posix()] = path
    return dict(sorted(files.items()))


def find_file(name: str, folders: Sequence[Path]) -> Path:
    """The file of this name in the first folder that has one."""
    for folder in folders:
        if (folder / name).is_file():
            return folder / name
    places = " and ".join(dict.fromkeys(str(folder.resolve()) for folder in folders))
    remedy = f"Correct the path. It was looked for in {places}."
    raise InputError("there is no such file.", remedy, file=name)


def _parse(path: Path) -> tuple[str, ast.AST]:
    try:
        text = decode_source(path.read_bytes())
        return text, ast.parse(text)
    except (SyntaxError, ValueError, RecursionError) as error:
        cause = f"this is not valid Python: {getattr(error, 'msg', error)}."
        line = getattr(error, "lineno", None)
        raise InputError(cause, "Mend the grader.", file=path, place=line) from None


def _local_imports(tree: ast.AST, file: Path, roots: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _module_files(alias.name.split("."), roots)
        elif isinstance(node, ast.ImportFrom):
            package = node.module.split(".") if node.module else []
            starts = file.parents[node.level - 1 : node.level] if node.level else roots
            for alias in node.names:  # each may be a module of that package, and * is all of them
                yield from _module_files([*package, alias.name], starts)


def _module_files(words: list[str], roots: Sequence[Path]) -> Iterator[tuple[Path, str]]:
    """The local files that importing a dotted name may run, the packages on the way included."""
    for root in roots:
        for depth in range(1, len(words) + 1):
            stem = root.joinpath(*words[:depth])
            for pattern in ("{}/__init__.py", "{}.py"):
                for path in sorted(stem.parent.glob(pattern.format(stem.name))):
                    yield path, ".".join(words[:depth])
