"""Inspect's logs, as JSON and as .eval archives."""

from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

from msgspec import Struct

from gradetui.errors import InputError
from gradetui.formats.json_text import parse_json
from gradetui.formats.limits import MAX_JSON_BYTES, check_document_size, check_row
from gradetui.formats.tables.archive import ZipFile, unzipping
from gradetui.formats.tables.table import Grade, Row, Table
from gradetui.formats.tools.shapes import filled, shaped
from gradetui.items import as_text, item_id, lookup
from gradetui.labels import pass_or_fail
from gradetui.verdicts import Verdict

# A log that was cut short has only the second.
HEADERS = ("header.json", "_journal/start.json")
_LETTERS: dict[str, Verdict] = {"C": "pass", "I": "fail", "P": "unknown", "N": "unknown"}
_NO_GRADE = "Grade not found in model output"
_ATTACHMENT = "attachment://"
_MOST_OWED = 1_000_000


class _Scorer(Struct):
    name: str
    options: dict[str, Any] | None = None


class _Dataset(Struct):
    sample_ids: list[str | int] | None = None


class _Config(Struct):
    epochs: int | None = None


class _Eval(Struct):
    task: str
    model: str
    dataset: _Dataset | None = None
    config: _Config | None = None
    scorers: list[_Scorer] | None = None
    model_roles: dict[str, Any] | None = None


class _Header(Struct):
    eval: _Eval
    status: str = "started"


class _ChatMessage(Struct):
    role: str
    content: str | list[dict[str, Any]] = ""
    tool_calls: list[dict[str, Any]] | None = None


class _Choice(Struct):
    message: _ChatMessage


class _Output(Struct):
    completion: str | None = None
    choices: list[_Choice] = []
    time: float | None = None
    error: Any = None


class _Score(Struct):
    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: dict[str, Any] | None = None


class _Event(Struct):
    event: str = ""
    type: Any = None
    id: Any = None
    name: Any = None
    span_id: Any = None
    parent_id: Any = None
    model: Any = None
    output: Any = None


class _Sample(Struct):
    id: str | int
    input: str | list[_ChatMessage]
    epoch: int = 1
    target: Any = None
    choices: list[str] | None = None
    messages: list[_ChatMessage] = []
    output: _Output | None = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    attachments: dict[str, str] = {}
    events: list[_Event] = []
    error: dict[str, Any] | None = None


def is_log(document: Any) -> bool:
    return isinstance(lookup(document, "eval.task"), str) and "version" in document


def read_json_log(file: str, document: dict[str, Any]) -> Table:
    samples = shaped(document.get("samples") or [], list[Any], "Inspect", file)
    return _table(file, document, samples)


def read_archived_log(file: str, archive: ZipFile) -> Table:
    def member(name: str) -> Any:
        check_document_size(archive.getinfo(name).file_size, MAX_JSON_BYTES, file)
        with unzipping(file):
            content = archive.read(name)
        return parse_json(content, f"{file}, {name}")

    names = dict.fromkeys(archive.namelist())  # a retried sample is stored again under its name
    header = member(next(name for name in HEADERS if name in names))
    samples = sorted(n for n in names if n.startswith("samples/") and n.endswith(".json"))
    return _table(file, header, map(member, samples))


def _table(file: str, header: Any, samples: Iterable[Any]) -> Table:
    shape = shaped(header, _Header, "Inspect", file)
    run = shape.eval
    if shape.status != "success":
        samples = _with_unfinished(samples, run, file)
    check_row({"eval": header["eval"]}, file, "the header")
    return Table(file=file, format="Inspect log", rows=_rows(file, run, samples), has_grades=True)


def _with_unfinished(samples: Iterable[Any], run: _Eval, file: str) -> Iterator[Any]:
    """A run that was cut short still owes its other samples, so each comes with no output."""
    done = set()
    for sample in samples:
        yield sample
        done.add((sample["id"], sample.get("epoch", 1)))
    ids = (run.dataset and run.dataset.sample_ids) or []
    epochs = (run.config and run.config.epochs) or 1
    if not ids or len(ids) * epochs > _MOST_OWED:
        cause = "its run did not finish, and the samples that it lacks cannot be listed."
        raise InputError(cause, "Finish it with `inspect eval-retry`.", file=file)
    for id, epoch in product(ids, range(1, epochs + 1)) if done else ():
        if (id, epoch) not in done:
            yield {"id": id, "epoch": epoch, "input": "", "error": {"message": "It was never run."}}


def _rows(file: str, run: _Eval, samples: Iterable[Any]) -> Iterator[Row]:
    scorers = _by_score_name(run.scorers or [])
    number = 0
    for number, original in enumerate(samples, start=1):
        sample = shaped(original, _Sample, "Inspect", file, f"sample {number}")
        check_row(original | {"events": None, "events_data": None}, file, f"sample {number}")
        scores = sample.scores or {}
        # A call to a model is all that shows a custom scorer to be a judge.
        called = {scorer: as_text(call.model) for scorer, call in _model_calls(sample.events)}
        # A scorer that an error kept from running leaves no score.
        names = scores | scorers if sample.error or not scores else scores
        grades = [
            _grade(
                name, scorers.get(name) or _Scorer(name), scores.get(name), run, called.get(name)
            )
            for name in names
        ]
        yield Row(f"sample {sample.id}", _values(run, sample), grades, original)
    if not number:
        raise InputError("it holds no samples.", "Run it again with samples logged.", file=file)


def _by_score_name(scorers: list[_Scorer]) -> dict[str, _Scorer]:
    """Inspect numbers the scores of a scorer that is used again: `match`, `match1`."""
    named: dict[str, _Scorer] = {}
    uses: dict[str, int] = {}
    for scorer in scorers:
        name = scorer.name.rpartition("/")[2]
        uses[name] = uses.get(name, -1) + 1
        named[f"{name}{uses[name] or ''}"] = scorer
    return named


def _model_calls(events: list[_Event]) -> Iterator[tuple[str, _Event]]:
    """Each call, with the scorer that made it, or no name if it was part of the answer."""
    scorer_of: dict[str, str] = {}
    for event in events:
        if event.event == "span_begin":
            inherited = scorer_of.get(as_text(event.parent_id), "")
            scorer_of[as_text(event.id)] = (
                as_text(event.name) if event.type == "scorer" else inherited
            )
        elif event.event == "model":
            yield scorer_of.get(as_text(event.span_id), ""), event


def _latency_ms(sample: _Sample) -> float | None:
    """All the calls that the answer took. The output's own time covers only the last."""
    if sample.output is None or sample.output.time is None:
        return None
    times = (lookup(call.output, "time") for by, call in _model_calls(sample.events) if not by)
    seconds = sum(time for time in times if isinstance(time, float))
    return round(max(seconds, sample.output.time) * 1000, 3)


def _grade(
    name: str, scorer: _Scorer, score: _Score | None, run: _Eval, called: str | None
) -> Grade:
    options = dict(scorer.options or {})
    named = options.pop("model", None)
    is_model_graded = "model_graded" in scorer.name
    role_name = as_text(options.get("model_role", "grader"))
    role = (run.model_roles or {}).get(role_name) if is_model_graded and not named else None
    graded_by = lookup(score and score.metadata, "grading.-1.model")
    model = _model_name(named or role) or called or as_text(graded_by)
    verdict, number = _verdict(score)
    return Grade(
        name=name,
        verdict=verdict,
        reason=(score.explanation or "") if score else "It was not scored.",
        score=number,
        is_code=not (model or is_model_graded),
        model=model or None,
        parts=filled(scorer=scorer.name, options=options, settings=lookup(named or role, "config")),
    )


def _model_name(model: Any) -> str:
    if isinstance(model, list):
        return " + ".join(map(_model_name, model))
    return as_text(model.get("model") if isinstance(model, dict) else model)


def _verdict(score: _Score | None) -> tuple[Verdict | None, float | None]:
    if not score or score.reason == "grader_failed" or _NO_GRADE in (score.explanation or "")[:40]:
        return "unknown", None
    if type(score.value) in (int, float) and abs(score.value) < 1e300:
        return None, float(score.value)
    word = as_text(score.value)
    return _LETTERS.get(word) or pass_or_fail(word) or "unknown", None


def _values(run: _Eval, sample: _Sample) -> dict[str, Any]:
    def turn(message: _ChatMessage) -> dict[str, Any]:
        text = _text(message)
        if text.startswith(_ATTACHMENT):
            text = sample.attachments.get(text.removeprefix(_ATTACHMENT), text)
        calls = [
            f"{as_text(call.get('function'))}({as_text(call.get('arguments'))})"
            for call in message.tool_calls or ()
        ]
        return {"role": message.role, "content": "\n".join(filter(None, [text, *calls]))}

    output, case = sample.output or _Output(), f"{run.task}/{sample.id}"
    reply = turn(output.choices[0].message)["content"] if output.choices else None
    asked = sample.input if isinstance(sample.input, str) else [*map(turn, sample.input)]
    # What the model was told or looked up, beyond the sample's own input.
    told = [turn(m) for m in sample.messages if m.role in ("system", "tool")]
    context = [t["content"] for t in told if isinstance(asked, str) or t not in asked]
    metadata = {name: value for name, value in (sample.metadata or {}).items() if name != "repeat"}
    given = [] if isinstance(sample.input, str) else sample.input
    tools = [
        as_text(call.get("function"))
        for message in [*sample.messages, *(choice.message for choice in output.choices[:1])]
        if message not in given
        for call in message.tool_calls or ()
    ]
    return (
        filled(context=context[0] if len(context) == 1 else context, choices=sample.choices)
        | metadata
        | filled(expected=sample.target, error=lookup(sample.error, "message"))
        | {"tool_calls": list(dict.fromkeys(tools))}
        | {
            "id": item_id(case, run.model, sample.epoch),
            "case": case,
            "repeat": sample.epoch,
            "input": asked,
            "output": None if output.error else output.completion or reply,
            "model": run.model,
            "latency_ms": _latency_ms(sample),
        }
    )


def _text(message: _ChatMessage) -> str:
    if isinstance(message.content, str):
        return message.content
    parts = [part for part in message.content if part.get("type") != "reasoning"]
    return "\n".join(as_text(part.get("text", f"[{part.get('type')}]")) for part in parts)
