"""Judge files. Reading one loads no SDK and runs none of the user's code."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.formats.yaml_structs import read_struct
from gradetui.judges.grader_source import Grader, find_file, find_grader
from gradetui.judges.llm.judge import Llm, ModelSettings
from gradetui.judges.llm.prompt import whole_template
from gradetui.rubric import Rubric
from gradetui.verdicts import Judge

JUDGES_FOLDER = Path("judges")
_ONLY_WITH = {"model": ("prompt", "settings"), "python": ("config", "threshold", "files")}


class JudgeFile(Struct, kw_only=True, forbid_unknown_fields=True):
    """A language model (`model`) or a Python grader (`python`).

    A path is looked for beside this file, then one folder up, then in the working folder.
    """

    name: str | None = None  # the file's own, if left out
    model: str | None = None
    prompt: str | None = None  # a template, or the path of one
    settings: ModelSettings | None = None
    python: str | None = None
    config: dict[str, Any] | None = None
    threshold: float | None = None
    files: list[str] | None = None  # other files or folders that the grader depends on

    def __post_init__(self) -> None:
        if bool((self.model or "").strip()) == bool(self.python):
            raise ValueError("a judge needs either 'model' or 'python', and only one of them")
        for kind, keys in _ONLY_WITH.items():
            for key in keys:
                if getattr(self, key) is not None and not getattr(self, kind):
                    raise ValueError(f"'{key}' belongs to a judge that has `{kind}:`")


class LoadedJudge(Struct, frozen=True):
    name: str
    path: Path
    engine: Llm | Grader

    @property
    def model(self) -> str | None:
        return self.engine.model if isinstance(self.engine, Llm) else None

    def identity(self, rubric: Rubric) -> Judge:
        engine = self.engine
        if isinstance(engine, Grader):
            return Judge(name=self.name, kind="python", parts=engine.parts())
        return Judge(name=self.name, kind="llm", model=engine.model, parts=engine.parts(rubric))


def judge_files() -> list[Path]:
    return sorted(JUDGES_FOLDER.glob("*.y*ml"))


def judge_path(name: str | Path) -> Path:
    """A path as it stands, and a bare name as the file of that name under `judges/`."""
    known = {file.stem: file for file in judge_files()}
    path = Path(name) if Path(name).is_file() else known.get(str(name))
    if path is None:
        choices = [str(file) for file in known.values()]
        remedy = suggest(str(name), choices) if known else "`gradetui init` writes two examples."
        raise InputError("there is no such judge file.", remedy, file=name)
    return path


def read_judge(name: str | Path) -> LoadedJudge:
    path = judge_path(name)
    if path.suffix == ".py":
        remedy = f"Write a YAML file with the line `python: {path}`, and pass that."
        raise InputError("this is a grader, not a judge file.", remedy, file=path)
    written = read_struct(path, JudgeFile)
    folders = [path.parent, path.resolve().parent.parent, Path()]
    try:
        engine = _grader(written, folders) if written.python else _llm(written, folders)
    except InputError as error:
        cause = f"{error.file}: {error.cause}" if error.file else error.cause
        raise InputError(cause, error.remedy, file=path) from None
    return LoadedJudge((written.name or "").strip() or path.stem, path, engine)


def _grader(written: JudgeFile, folders: list[Path]) -> Grader:
    return msgspec.structs.replace(
        find_grader(written.python or "", folders),
        config=written.config or {},
        threshold=written.threshold,
        files=dict(
            sorted(found for name in written.files or [] for found in _files(name, folders))
        ),
    )


def _files(name: str, folders: list[Path]) -> list[tuple[str, Path]]:
    """A file, or all in a folder but for caches and hidden files."""
    top = next((folder / name for folder in folders if (folder / name).is_dir()), None)
    if top is None:
        return [(name, find_file(name, folders))]
    inside = [path.relative_to(top) for path in top.rglob("*") if path.is_file()]
    return [
        ((name / path).as_posix(), top / path)
        for path in inside
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    ]


def _llm(written: JudgeFile, folders: list[Path]) -> Llm:
    prompt = (written.prompt or "").strip()
    if len(prompt.split()) == 1 and prompt.isascii() and Path(prompt).suffix[1:].isalnum():
        file = find_file(prompt.removeprefix("file://"), folders)
        try:
            prompt = file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("this is not UTF-8 text.", "Save it as UTF-8.", file=file) from None
    return Llm(
        model=(written.model or "").strip(),
        template=whole_template(prompt),
        settings=written.settings or ModelSettings(),
    )
