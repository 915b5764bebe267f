"""Choosing each field's column from its name and the first rows."""

import re
from collections.abc import Collection, Mapping

from gradetui.files.tables.columns import (
    Aliases,
    ColumnQuestion,
    Columns,
    ColumnSample,
    OpenField,
    name_key,
)
from gradetui.files.tables.table import Table
from gradetui.model.chat import read_chat, split_chat

# Recognising a column by the parts of its name, such as `generated_answer` or `Expert comment`.

_MOST_PARTS = 5
# Words that may trail the one that counts, as in `answer_llm` and `user_message`.
_TRAILING = {
    *("text", "content", "message", "msg", "string", "str", "value", "list", "raw", "final"),
    *("llm", "model", "ai", "bot", "rag", "gpt", "claude", "gemini", "llama", "v", "a", "b", "en"),
}
_MEASURING = {"is", "has", "n", "num", "no", "count", "total", "avg", "mean", "max", "min", "len"}
_JUDGE = {"judge", "grader", "eval", "evaluator", "evaluation", "critic", "metric", "auto"}
_PERSON = {"human", "expert", "reviewer", "annotator", "rater", "sme", "manual"}
_USER = {"user", "customer", "patient", "client"}
_MODEL = {"assistant", "agent", "chatbot", "bot", "ai", "llm", "model", "generated", "predicted"}
_REFERENCE = {
    *("reference", "ref", "expected", "gold", "golden", "correct", "ideal", "desired", "true"),
    *("truth", "groundtruth", "gt", "target"),
}
_NOT_THIS_TURN = {"system", "tool", "function", "previous", "prior", "search", "sql", "rewritten"}

_ANSWERS = {"answer", "response", "reply", "output", "completion", "generation", "prediction"}
_WORKS = {"summary", "translation", "code", "sql"}  # outputs only with a word such as `generated`
_QUESTIONS = {"question", "query", "prompt", "input", "instruction", "inquiry", "utterance"}
_PASSAGES = {"context", "passage", "chunk", "document", "doc", "evidence", "snippet"}
_MARK_WORDS = {"label", "grade", "rating", "score", "verdict", "judgment", "judgement", "decision"}
_REMARKS = {"note", "comment", "remark", "feedback", "critique"}
_REASONS = {"reason", "reasoning", "explanation", "rationale", "justification"}


def name_parts(name: str) -> list[str]:
    """The words of a name, singular and in lower case, whatever joins them. Digits are dropped."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    words = re.findall(r"[^\W\d_]+", re.sub(r"\d+[a-z]?\b", " ", spaced.replace("_", " ")))
    return [
        re.sub(r"(?<=\w\w[^siu])s$", "", re.sub("ies$", "y", word.casefold())) for word in words
    ]


def field_by_parts(name: str) -> str | None:
    """The field that a name speaks of, by its last main word: `answer_length` is no answer."""
    words = name_parts(name)
    if not 0 < len(words) <= _MOST_PARTS or _MEASURING.intersection(words):
        return None
    head = next((word for word in reversed(words) if word not in _TRAILING), words[0])
    others = set(words) - {head}
    if head in _MARK_WORDS | _REMARKS | _REASONS:
        return _answer_field(head, others)
    if others & _JUDGE:
        return "reason" if head in _ANSWERS else None
    field = _item_field(head, others)
    # `reference_model` names a model, which no reviewer may see.
    return None if words[-1] in ("model", "llm") and field != "output" else field


def names_a_model(name: str) -> bool:
    """Whether a name says that a model wrote the column, as `llm_answer` and `prediction` do."""
    return bool((_MODEL | {"prediction", "generation", "pred"}).intersection(name_parts(name)))


def names_a_remark(name: str) -> bool:
    """Whether a name speaks of what someone says about an output, such as `analysis`."""
    about = {"why", "analysis", "thought", "thinking", "error", "criteria", "criterion", "rubric"}
    return not (_REMARKS | _REASONS | _JUDGE | about).isdisjoint(name_parts(name))


def _answer_field(head: str, others: set[str]) -> str | None:
    by_judge = bool(others & (_JUDGE | _MODEL)) and not others & _PERSON
    if head in _MARK_WORDS:
        return "verdict" if by_judge else "label" if others & _PERSON else None
    if by_judge:
        return "reason"
    if others & _USER:
        return None
    return "note" if head in _REMARKS or others & _PERSON else None


def _item_field(head: str, others: set[str]) -> str | None:
    if head in _REFERENCE:
        return "expected" if head not in ("correct", "true", "ref") else None
    if head in _ANSWERS | _WORKS:
        if others & _REFERENCE:
            return "expected"
        is_ours = not others & (_USER | _PERSON | _NOT_THIS_TURN)
        return "output" if is_ours and (head in _ANSWERS or others & _MODEL) else None
    if head in _MODEL | {"pred"}:
        has_text = others & {"text", "message", "msg", "content"}
        return (
            "output"
            if has_text or head in ("assistant", "generated", "predicted", "pred")
            else None
        )
    if head in _QUESTIONS or (head in _USER and others) or (head == "request" and others & _USER):
        return None if others & (_NOT_THIS_TURN | _REFERENCE) else "input"
    if head in _PASSAGES or (head in ("source", "retrieved") and others):
        return None if others & _REFERENCE else "context"
    return None


# Settling each field's column from a table's first rows, or asking about all of them at once.

_EXPORTED = {"id", "case", "repeat"}
_MARKS = ("label", "verdict")
# Beside `llm_answer`, a plain `answer` is often the right one, and a `score` may be anyone's.
_VAGUE_NAMES = {
    "output": {"answer"},
    "label": {"grade", "rating", "score"},
    "verdict": {"grade", "result", "score"},
}
_NEVER_THE_INPUT = {"id", "name", "date", "time", "url", "tag", "category", "model", "system"}


def find_columns(
    table: Table,
    fields: Aliases,
    chosen: Mapping[str, str],
    preferred: Mapping[str, str],
    *,
    unmapped: Collection[str] = (),
    needed: Collection[str] = (),
) -> Columns:
    """The table's columns, with the parts of their names settling what whole names do not.

    `unmapped` are columns that an earlier import left hidden, and that stay so. `needed` may hold
    `output` and `input`: one that is not found is asked about, if some column could be it.
    """
    choice = _Candidates(table, ColumnSample(table))
    choice.settle({**table.preferred, **preferred, **chosen, **table.fixed}, chosen)
    for field, aliases in fields.items():
        choice.match_names(field, aliases)
    may_guess = table.guess_names and not (table.literal or table.has_grades)
    if may_guess and not _EXPORTED.issubset(choice.sample.columns):
        choice.match_parts([field for field in fields if field not in chosen], unmapped)
        choice.offer_for_missing([field for field in needed if field not in chosen], unmapped)
    if open_fields := choice.open_fields():
        raise ColumnQuestion(open_fields, table.file, choice.sample)
    return Columns(table, fields, chosen, choice.guessed | dict(preferred), choice.sample)


class _Candidates:
    """The columns that could be each field."""

    def __init__(self, table: Table, sample: ColumnSample) -> None:
        self.table = table
        self.sample = sample
        self.candidates: dict[str, list[str]] = {}
        self.settled: set[str] = set()
        self.guessed: dict[str, str] = {}
        self.missing: set[str] = set()

    @property
    def free(self) -> list[str]:
        taken = {column for columns in self.candidates.values() for column in columns}
        return [column for column in self.sample.columns if column not in taken]

    def settle(self, named: Mapping[str, str], chosen: Collection[str]) -> None:
        """The user's choices, and preferred columns that are there."""
        for field, name in named.items():
            keys = {name_key(name), name_key(name.split(".")[0])}
            found = [column for column in self.sample.columns if name and name_key(column) in keys]
            if found or field in chosen or "." in name:
                self.candidates[field] = found[:1]
                self.settled.add(field)

    def match_names(self, field: str, aliases: tuple[str, ...]) -> None:
        for names in () if field in self.settled else ([field], aliases):
            keys = [name_key(name) for name in names]
            found = {name_key(c): c for key in keys for c in self.free if name_key(c) == key}
            if found:
                self.candidates[field] = list(found.values())
                return

    def match_parts(self, fields: list[str], unmapped: Collection[str]) -> None:
        for field in fields:
            if field in self.settled or (field == "output" and self._chat_has_output()):
                continue
            found = [c for c in self.free if c not in unmapped and self._fits(c, field)]
            named = self.candidates.get(field)
            if named and name_key(named[0]) in _VAGUE_NAMES.get(field, ()):
                named[:0] = filter(names_a_model, found) if field == "output" else found
            elif found and not named:
                # The wrong remark does no harm, so several of them are no reason to stop.
                self.candidates[field] = found[:1] if field in ("note", "reason") else found
                self.guessed[field] = found[0]

    def _fits(self, column: str, field: str) -> bool:
        if field_by_parts(column) != field:
            return False
        if field in _MARKS:
            return self.sample.length(column) < 40
        if not (self.sample.values[column] and self.sample.holds_marks(column)):
            return True
        # A column that is named as an answer may well hold `42` or `yes`, but never `pass`.
        said = {str(value).strip().casefold() for value in self.sample.values[column]}
        return "answer" in name_parts(column) and not said <= {"pass", "fail"}

    def _chat_has_output(self) -> bool:
        inputs = [v for c in self.candidates.get("input", []) for v in self.sample.values[c]]
        return any(split_chat(read_chat(value) or [])[1] for value in inputs)

    def offer_for_missing(self, needed: list[str], unmapped: Collection[str]) -> None:
        sample = self.sample
        lacks_output = "output" not in self.candidates and not self._chat_has_output()
        if "output" in needed and lacks_output:
            if not sample.has_every_column or not (texts := self._texts_for("output")):
                return  # the rows may yet show one, and if not, the error is a plain one
            self.candidates["output"] = texts
            self.missing.add("output")
        if "input" in needed and "input" not in self.candidates:
            outputs = self.candidates.get("output", [])
            taken = outputs[:1] if "output" in self.missing else outputs
            texts = [
                column
                for column in self._texts_for("input")
                if column not in [*taken, *unmapped]
                and sample.holds_prose(column)
                and _NEVER_THE_INPUT.isdisjoint(name_parts(column))
            ]
            if texts:
                self.candidates["input"] = texts
                self.missing.add("input")

    def _texts_for(self, field: str) -> list[str]:
        """Columns and nested fields of text that no name claims, the likeliest first."""
        sample = self.sample
        claimed = [c for f, cs in self.candidates.items() if f not in self.missing for c in cs]
        meanings = {
            column: field_by_parts(column if column in sample.places else column.split(".")[-1])
            for column in sample.values
            if column not in claimed
            and sample.holds_text(column)
            and not names_a_remark(column.split(".")[-1])
        }
        possible = [
            column
            for column, meaning in meanings.items()
            if meaning == field
            or (meaning is None and (field == "output" or column in sample.places))
        ]
        return sorted(
            possible,
            key=lambda column: (
                meanings[column] != field,
                not sample.holds_prose(column),
                sum(str(value).rstrip().endswith("?") for value in sample.values[column])
                * (1 if field == "output" else -1),
                -sample.length(column),
            ),
        )

    def open_fields(self) -> list[OpenField]:
        return [
            OpenField(field, columns, is_missing=field in self.missing)
            for field, columns in self.candidates.items()
            if len(columns) > 1 or field in self.missing
        ]
