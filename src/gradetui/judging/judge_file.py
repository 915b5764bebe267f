"""Judge files. Reading one loads no SDK and runs none of the user's code."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec
from msgspec import Struct

from gradetui.errors import InputError, suggest
from gradetui.judging.grader_source import Grader, find_file, find_files, find_grader
from gradetui.judging.llm.judge import ExpertAnswer, Llm
from gradetui.judging.llm.keys import USUAL_VARIABLES
from gradetui.judging.llm.model import LanguageModel, ModelSettings, ProviderName
from gradetui.judging.llm.prompt import whole_template
from gradetui.judging.llm.providers import PROVIDERS
from gradetui.model.project import find_project
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Judge
from gradetui.model.yaml_files import read_mapping, read_struct

JudgeSource = str | Path | Mapping[str, Any]  # a judge file, or its keys
JUDGES_FOLDER = Path("judges")
_CLOUD_KEYS = ("region", "project")
_ADDRESS_KEYS = ("provider", "base_url", "api_key_env", *_CLOUD_KEYS)
_LLM_KEYS = ("prompt", "expert_answers", "guidelines", "settings", *_ADDRESS_KEYS)
_GRADER_KEYS = ("config", "threshold", "files")
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_REGION = re.compile(r"[a-z0-9-]+")  # it becomes part of a host name


class JudgeFile(Struct, kw_only=True, forbid_unknown_fields=True):
    """A language model (`model`), or a Python grader (`python`) that may name the model it calls.

    A path is looked for beside this file, then one folder up, then in the working folder.
    """

    name: str | None = None  # the file's own, if left out
    provider: ProviderName | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    region: str | None = None
    project: str | None = None
    prompt: str | None = None  # a template, or the path of one
    expert_answers: list[ExpertAnswer] | None = None
    guidelines: list[str] | None = None
    settings: ModelSettings | None = None
    python: str | None = None
    config: dict[str, Any] | None = None
    threshold: float | None = None
    files: list[str] | None = None  # other files or folders that the grader depends on

    def __post_init__(self) -> None:
        self.model = (self.model or "").strip() or None
        if not (self.python or self.model):
            raise ValueError("a judge needs either 'model' or 'python'")
        for key in _LLM_KEYS if self.python else _GRADER_KEYS:
            if getattr(self, key) is not None:
                kind = "no `python:`" if self.python else "`python:`"
                raise ValueError(f"'{key}' belongs to a judge that has {kind}")
        if not self.python:
            self._check_provider_takes_all()
            self._check_address_and_key()

    def _check_provider_takes_all(self) -> None:
        name = self.provider or "anthropic"
        for key in _CLOUD_KEYS:
            if getattr(self, key) and key not in PROVIDERS[name].options:
                raise ValueError(f"provider {name} takes no '{key}'")
        for key in self.settings.given() if self.settings else ():
            if key not in PROVIDERS[name].settings:
                raise ValueError(f"'settings' has {key}, which provider {name} does not take")

    def _check_address_and_key(self) -> None:
        if self.region and not _REGION.fullmatch(self.region):
            raise ValueError("'region' needs a name such as us-east-1")
        if self.api_key_env and not _VARIABLE_NAME.fullmatch(self.api_key_env):
            raise ValueError("'api_key_env' needs the name of a variable, never the key itself")
        if not self.base_url:
            return
        address = urlsplit(self.base_url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise ValueError("'base_url' needs an address that starts with http:// or https://")
        if address.username or address.password or address.query:
            raise ValueError("'base_url' may hold no password or query. Use api_key_env for a key")
        if (self.api_key_env or "").upper() in USUAL_VARIABLES:
            raise ValueError(
                f"'api_key_env' names {self.api_key_env}, which is never sent to a base_url. "
                "Put this server's key in a variable of its own"
            )


class LoadedJudge(Struct, frozen=True):
    name: str
    path: Path | None  # None if it was given as a dict
    engine: Llm | Grader

    @property
    def model(self) -> str | None:
        return self.engine.model.name if isinstance(self.engine, Llm) else self.engine.model

    def identity(self, rubric: Rubric) -> Judge:
        engine, name, model = self.engine, self.name, self.model
        if isinstance(engine, Llm):
            return Judge(name=name, kind="llm", model=model, parts=engine.parts(rubric))
        examples = {"examples": rubric.examples_part()} if model else {}
        return Judge(name=name, kind="python", model=model, parts=engine.parts() | examples)


def judge_files() -> list[Path]:
    """Those under judges/, in the working folder and then in the project."""
    folders = dict.fromkeys([JUDGES_FOLDER, find_project() / JUDGES_FOLDER])
    return [file for folder in folders for file in sorted(folder.glob("*.y*ml"))]


def _judge_path(name: str | Path) -> Path:
    """A path as it stands, and a bare name as the file of that name under `judges/`."""
    known = {file.stem: file for file in reversed(judge_files())}
    if path := Path(name) if Path(name).is_file() else known.get(str(name)):
        return path
    choices = sorted(map(str, known.values()))
    remedy = suggest(str(name), choices) if known else "`gradetui init SESSION` writes one."
    raise InputError("there is no such judge file.", remedy, file=name)


def read_judge(source: JudgeSource) -> LoadedJudge:
    if isinstance(source, Mapping):
        return _load(read_mapping(source, JudgeFile, "the judge"), None, [Path(), find_project()])
    path = _judge_path(source)
    if path.suffix == ".py":
        remedy = f"Write a YAML file with the line `python: {path}`, and pass that."
        raise InputError("this is a grader, not a judge file.", remedy, file=path)
    folders = [path.parent, path.resolve().parent.parent, Path()]
    return _load(read_struct(path, JudgeFile), path, folders)


def _load(written: JudgeFile, path: Path | None, folders: list[Path]) -> LoadedJudge:
    try:
        engine = _grader(written, folders) if written.python else _llm(written, folders)
    except InputError as error:
        cause = f"{error.file}: {error.cause}" if error.file else error.cause
        raise InputError(cause, error.remedy, file=path) from None
    engine_name = engine.path.stem if isinstance(engine, Grader) else engine.model.name
    name = (written.name or "").strip() or (path.stem if path else engine_name)
    return LoadedJudge(name, path, engine)


def _grader(written: JudgeFile, folders: list[Path]) -> Grader:
    return msgspec.structs.replace(
        find_grader(written.python or "", folders),
        config=written.config or {},
        threshold=written.threshold,
        files=find_files(written.files or [], folders),
        model=written.model,
    )


def _llm(written: JudgeFile, folders: list[Path]) -> Llm:
    prompt = (written.prompt or "").strip()
    if len(prompt.split()) == 1 and prompt.isascii() and Path(prompt).suffix[1:].isalnum():
        file = find_file(prompt.removeprefix("file://"), folders)
        try:
            prompt = file.read_text("utf-8-sig")
        except UnicodeDecodeError:
            raise InputError("this is not UTF-8 text.", "Save it as UTF-8.", file=file) from None
    model = LanguageModel(
        name=written.model or "",
        provider=written.provider or "anthropic",
        base_url=(written.base_url or "").strip().rstrip("/") or None,
        api_key_env=written.api_key_env,
        region=written.region,
        project=written.project,
        settings=written.settings or ModelSettings(),
    )
    guidelines = tuple(filter(None, map(str.strip, written.guidelines or ())))
    answers = tuple(written.expert_answers or ())
    template = whole_template(prompt)
    return Llm(model=model, template=template, expert_answers=answers, guidelines=guidelines)
