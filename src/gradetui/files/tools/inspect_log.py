"""Inspect's logs, as JSON and as .eval archives."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import count, product
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from gradetui.errors import InputError
from gradetui.files.json_text import parse_json
from gradetui.files.tables.answer_rows import yes_and_no
from gradetui.files.tables.column_names import names_a_fault
from gradetui.files.tables.source import ZipFile, unzipping
from gradetui.files.tables.table import Grade, ReadHints, Row, Table, peek
from gradetui.files.tools.shapes import epoch_seconds, records, shaped, with_shared_judges
from gradetui.model.chat.messages import read_chat
from gradetui.model.chat.replies import split_chat
from gradetui.model.chat.turns import Turn, as_messages
from gradetui.model.chat.values import as_object, filled, object_at, objects_at, text_at, without
from gradetui.model.items import as_text, item_id, lookup
from gradetui.model.labels import pass_or_fail
from gradetui.model.limits import MAX_JSON_BYTES, check_document_size, check_row
from gradetui.model.text import one_line
from gradetui.model.verdicts import Verdict

# A log that was cut short has only the second.
HEADERS = ("header.json", "_journal/start.json")
LISTS = [("samples",), ("reductions", "samples")]
_ATTACHMENT = "attachment://"
_MOST_MISSING = 1_000_000
_LETTERS: dict[str, Verdict] = {"C": "pass", "I": "fail", "P": "unknown", "N": "unknown"}
_NO_GRADE = "Grade not found in model output"


class _Scorer(Struct):
    name: str
    options: dict[str, Any] | None = None


class _Eval(Struct):
    task: str
    model: str
    created: str | None = None
    dataset: Any = None
    config: Any = None
    scorers: list[_Scorer] | None = None
    model_roles: dict[str, Any] | None = None


class _Message(Struct):
    role: str
    content: str | list[dict[str, Any]] = ""
    tool_calls: list[dict[str, Any]] | None = None
    tool_call_id: Any = None
    function: Any = None
    error: Any = None


class _Choice(Struct):
    message: _Message


class _Output(Struct):
    completion: str | None = None
    choices: list[_Choice] = []
    time: float | None = None
    error: Any = None


class _Score(Struct):
    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: Any = None
    history: list["_Score"] = []  # once it is edited: the first score, then each edit
    provenance: Any = None  # who made an edit


class _Sample(Struct):
    id: str | int
    input: str | list[_Message]
    epoch: int = 1
    target: Any = None
    choices: list[str] | None = None
    messages: list[_Message] = []
    output: _Output | None = None
    scores: dict[str, _Score] | None = None
    metadata: dict[str, Any] | None = None
    attachments: dict[str, str] = {}
    events: list[dict[str, Any]] = []
    error: dict[str, Any] | None = None


def _model_calls(sample: _Sample) -> dict[str, list[dict[str, Any]]]:
    """The calls that each scorer made. Those that were part of the answer are under no name."""
    scorer_of: dict[str, str] = {}
    calls: dict[str, list[dict[str, Any]]] = {}
    for event in sample.events:
        if event.get("event") == "span_begin":
            own = event.get("type") == "scorer" and text_at(event, "name")
            scorer_of[text_at(event, "id")] = own or scorer_of.get(text_at(event, "parent_id"), "")
        elif event.get("event") == "model":
            calls.setdefault(scorer_of.get(text_at(event, "span_id"), ""), []).append(event)
    return calls


class _Scorers:
    """A log's scorers. One whose value is a dict is a judge for each key."""

    def __init__(self, run: _Eval, results: dict[str, Any]) -> None:
        self._roles = run.model_roles or {}
        self._by_name: dict[str, _Scorer] = {}
        uses = Counter[str]()
        for scorer in run.scorers or ():  # one that is used again: `match`, `match1`
            name = scorer.name.rpartition("/")[2]
            self._by_name[f"{name}{uses[name] or ''}"] = scorer
            uses[name] += 1
        self._owners = {name: name for name in self._by_name}  # the scorer behind each judge's name
        self._keys: dict[str, dict[str, None]] = {}  # of each scorer's dict
        for total in objects_at(results, "scores"):
            if (name := text_at(total, "scorer")) and (key := text_at(total, "name")) != name:
                self._keys.setdefault(name, {})[key] = None

    def grades(self, sample: _Sample) -> Iterator[Grade]:
        scores, calls = sample.scores or {}, _model_calls(sample)
        # A scorer that an error kept from running leaves no score.
        for name in scores | self._by_name if sample.error or not scores else scores:
            score = scores.get(name)
            if score and score.history:  # a person's edit or addition is nobody's verdict
                score = None if score.history[0].provenance else score.history[0]
            grade = self._unknown_grade(name, score, calls.get(name, []))
            value = score.value if score else None
            if isinstance(value, dict):
                self._keys.setdefault(name, {}).update(dict.fromkeys(value))
            elif value is not None or name not in self._keys:
                yield _with_verdict(grade, score, value)
                continue
            for key in self._keys[name]:
                own = key if self._owners.setdefault(key, name) == name else f"{name}/{key}"
                part = replace(grade, name=own, parts=grade.parts | {"key": key})
                yield _with_verdict(part, score, value.get(key) if value else None)

    def _unknown_grade(self, name: str, score: _Score | None, calls: list[dict[str, Any]]) -> Grade:
        scorer = self._by_name.get(name) or _Scorer(name)
        options, is_model_graded = dict(scorer.options or {}), "model_graded" in scorer.name
        role = self._roles.get(as_text(options.get("model_role", "grader")))
        grader = options.pop("model", None) or (role if is_model_graded else None)
        # A call to a model is all that shows a custom scorer to be a judge.
        called = " + ".join(sorted({as_text(call.get("model")) for call in calls}))
        graded_by = as_text(lookup(score and score.metadata, "grading.-1.model"))
        model = _model_name(grader) or called or graded_by
        return Grade(
            name=name,
            verdict="unknown",
            reason=(score.explanation or "") if score else "It was not scored.",
            is_code=not (model or is_model_graded),
            model=model or None,
            parts=filled(scorer=scorer.name, options=options, settings=lookup(grader, "config")),
        )


def _model_name(model: Any) -> str:
    if isinstance(model, list):
        return " + ".join(map(_model_name, model))
    return as_text(model.get("model") if isinstance(model, dict) else model)


def _with_verdict(grade: Grade, score: _Score | None, value: Any) -> Grade:
    if not score or score.reason == "grader_failed" or _NO_GRADE in grade.reason[:40]:
        return grade
    if type(value) in (int, float) and abs(value) < 1e300:
        return replace(grade, verdict=None, score=float(value))
    word = as_text(value)
    if yes_and_no(word) and names_a_fault(grade.name):  # like 1 and 0, they wait for --pass-if
        return replace(grade, verdict=None, score=float(pass_or_fail(word) == "pass"))
    if verdict := _LETTERS.get(word) or pass_or_fail(word):
        return replace(grade, verdict=verdict)
    reason = f"'{one_line(word, 40)}' is neither pass nor fail. {grade.reason}"
    return replace(grade, reason=reason.strip())


def is_log(document: Any) -> bool:
    return isinstance(lookup(document, "eval.task"), str) and "version" in document


def read_json_log(file: str, document: dict[str, Any], hints: ReadHints) -> Table:
    return _table(file, document, records(document, "samples", "Inspect"), hints)


def read_archived_log(file: str, archive: ZipFile, hints: ReadHints) -> Table:
    def member(name: str) -> Any:
        check_document_size(archive.getinfo(name).file_size, MAX_JSON_BYTES, file)
        with unzipping(file):
            content = archive.read(name)
        return parse_json(content, f"{file}, {name}")

    names = dict.fromkeys(archive.namelist())  # a retried sample is stored again under its name
    header = as_object(member(next(name for name in HEADERS if name in names)))
    samples = sorted(n for n in names if n.startswith("samples/") and n.endswith(".json"))
    return _table(file, header, map(member, samples), hints)


def _table(file: str, header: dict[str, Any], samples: Iterable[Any], hints: ReadHints) -> Table:
    run = shaped(header.get("eval"), _Eval, "Inspect", "the header")
    check_row({"eval": header["eval"]}, file, "the header")
    scorers = _Scorers(run, object_at(header, "results"))

    def row(number: int, original: Any) -> Row:
        sample = shaped(original, _Sample, "Inspect", f"sample {number}")
        check_row(original | {"events": None, "events_data": None}, file, f"sample {number}")
        values = _values(run, sample)
        if not hints.cases:
            values |= _chat_values(sample, values)
        return Row(f"sample {sample.id}", values, [*scorers.grades(sample)], original)

    if header.get("status") != "success":
        samples = _with_unfinished(samples, run)
    first, rows = peek(with_shared_judges(map(row, count(1), samples)))
    if first is None:
        raise InputError("it holds no samples.", "Run it again with samples logged.")
    return Table(file, "Inspect log", rows, has_grades=True, judged_at=epoch_seconds(run.created))


def _with_unfinished(samples: Iterable[Any], run: _Eval) -> Iterator[Any]:
    """A run that was cut short gives each sample that it lacks with no output."""
    done = set()
    for sample in samples:
        yield sample
        done.add((sample["id"], sample.get("epoch", 1)))
    ids = shaped(lookup(run.dataset, "sample_ids") or [], list[str | int], "Inspect")
    epochs = shaped(lookup(run.config, "epochs") or 1, int, "Inspect")
    if not ids or len(ids) * epochs > _MOST_MISSING:
        cause = "its run did not finish, and the samples that it lacks cannot be listed."
        raise InputError(cause, "Finish it with `inspect eval-retry`.")
    for id, epoch in product(ids, range(1, epochs + 1)) if done else ():
        if (id, epoch) not in done:
            yield {"id": id, "epoch": epoch, "input": "", "error": {"message": "It was never run."}}


def _chat_values(sample: _Sample, values: dict[str, Any]) -> dict[str, Any]:
    """The chat that the model saw, where solvers changed the input, and the steps that it took."""
    asked, answered = split_chat(_turns(sample, sample.messages))
    text = sample.input
    given = [Turn("user", text)] if isinstance(text, str) else _turns(sample, text)
    changed: dict[str, Any] = {"tool_calls": values.get("tool_calls", [])}
    seen = [turn for turn in asked if turn.role != "system"]
    if seen and seen != [turn for turn in given if turn.role != "system"]:
        # A system message that a solver added is in the context already.
        shown = [turn for turn in asked if turn.role != "system" or turn in given]
        changed |= {"input": as_messages(shown), "case_input": values["input"]}
    if (answer := values["output"]) is not None and any(turn.calls for turn in answered):
        last = answered[-1]
        if not (last.role == "assistant" and (last.calls or last.text == answer)):
            answered.append(Turn("assistant", answer))
        changed["output"] = as_messages(answered)
    return changed


def _turns(sample: _Sample, messages: list[_Message]) -> list[Turn]:
    return read_chat(_with_attachments(msgspec.to_builtins(messages), sample)) or []


def _with_attachments(value: Any, sample: _Sample) -> Any:
    """The text of each attachment takes the place of its address."""
    if isinstance(value, dict):
        return {key: _with_attachments(inner, sample) for key, inner in value.items()}
    if isinstance(value, list):
        return [_with_attachments(inner, sample) for inner in value]
    if isinstance(value, str) and value.startswith(_ATTACHMENT):
        return sample.attachments.get(value.removeprefix(_ATTACHMENT), value)
    return value


def _latency_ms(sample: _Sample) -> float | None:
    """All the calls that the answer took. The output's own time covers only the last."""
    if sample.output is None or sample.output.time is None:
        return None
    times = (object_at(call, "output").get("time") for call in _model_calls(sample).get("", ()))
    seconds = sum(time for time in times if isinstance(time, float))
    return round(max(seconds, sample.output.time) * 1000, 3)


def _values(run: _Eval, sample: _Sample) -> dict[str, Any]:
    output, case = sample.output or _Output(), f"{run.task}/{sample.id}"
    replies = [choice.message for choice in output.choices[:1]]
    given = [] if isinstance(sample.input, str) else sample.input
    asked = [_as_text_message(message, sample) for message in given]
    # What the model was told or looked up, beyond the sample's own input.
    told = [_as_text_message(m, sample) for m in sample.messages if m.role in ("system", "tool")]
    context = [message["content"] for message in told if message not in asked]
    own = [message for message in sample.messages + replies if message not in given]
    tools = [as_text(call.get("function")) for message in own for call in message.tool_calls or ()]
    reply = _as_text_message(replies[0], sample)["content"] if replies else None
    return {
        **filled(context=context[0] if len(context) == 1 else context, choices=sample.choices),
        **without(sample.metadata or {}, "repeat"),
        **filled(expected=sample.target, error=lookup(sample.error, "message")),
        **filled(tool_calls=list(dict.fromkeys(tools))),
        "id": item_id(case, run.model, sample.epoch),
        "case": case,
        "repeat": sample.epoch,
        "input": sample.input if isinstance(sample.input, str) else asked,
        "output": None if output.error else output.completion or reply,
        "model": run.model,
        "latency_ms": _latency_ms(sample),
    }


def _as_text_message(message: _Message, sample: _Sample) -> dict[str, str]:
    if not isinstance(text := message.content, str):
        parts = [part for part in text if part.get("type") != "reasoning"]
        text = "\n".join(as_text(part.get("text", f"[{part.get('type')}]")) for part in parts)
    lines = [_with_attachments(text, sample)]
    for call in message.tool_calls or ():
        lines.append(f"{as_text(call.get('function'))}({as_text(call.get('arguments'))})")
    return {"role": message.role, "content": "\n".join(filter(None, lines))}
