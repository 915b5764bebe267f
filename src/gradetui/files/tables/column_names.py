"""What a column's name says that it holds, as `generated_answer` or `Expert comment` do."""

import re
from functools import lru_cache

from gradetui.model.chat.envelopes import MODEL_KEY

_MOST_PARTS = 5
_PLURAL_S = re.compile(r"(?<=\w\w[^siu])s$")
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
_FILING = {"id", "name", "title", "topic", "category", "tag", "time", "timestamp", "date", "url"}
_FILING |= {"at", "by", "created", "model", "system"}
_FAULTS = re.compile(
    r"hallucinat\w+|toxic\w*|harm(ful\w*)?|bias(ed)?|violat\w+|contradict\w+|refus\w+|leak\w*"
    r"|fail(ed|ure)?|un(safe|faithful|supported|grounded)|in(correct|accurate|appropriate|valid)"
    r"|irrelevant|offensive|wrong|bad|error|mistake|defect|issue|spam|flag(ged)?|jailbreak|pii"
)
_NEGATIONS = {"no", "not", "non", "free", "without", "pass", "passed"}


@lru_cache(4096)  # some readers ask about the same names in every row
def name_key(name: str) -> str:
    """The same for `Latency (ms)`, `latency_ms` and `latencyMs`."""
    return re.sub(r"[\W_]+", "", name.casefold()) or name.strip()


def name_parts(name: str) -> list[str]:
    """The words of a name, singular and in lower case, whatever joins them. Digits are dropped."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    words = re.findall(r"[^\W\d_]+", re.sub(r"\d+[a-z]?\b", " ", spaced.replace("_", " ")))
    return [_PLURAL_S.sub("", re.sub("ies$", "y", word.casefold())) for word in words]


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


def field_of_path(path: str) -> str | None:
    """The field that a nested path speaks of: `result.completions.0.text` is an output."""
    steps = [step for step in path.split(".") if not step.isdecimal()]
    if not steps or any(map(names_a_remark, steps)):
        return None
    if MODEL_KEY.fullmatch(steps[-1]):
        return "model"
    if any(field_by_parts(step) == "expected" for step in steps):
        return "expected"
    words = name_parts(name := path_name(path)) or [""]
    return field_by_parts(name) or {"problem": "input", "resp": "output"}.get(words[-1])


def path_name(path: str) -> str:
    """The last step of a path that says more than `text` or `0` does."""
    steps = reversed(path.split("."))
    return next((step for step in steps if set(name_parts(step)) - _TRAILING), path)


def names_a_secret(name: str) -> bool:
    """Whether a key may hold what no reviewer should see: a model's name, or a grade."""
    return bool(MODEL_KEY.fullmatch(name) or {*_MARK_WORDS, "reward"} & {*name_parts(name)[-1:]})


def names_a_step(path: str) -> bool:
    """Whether a path leads into an agent's steps, whose inputs and outputs are not the item's."""
    return not {"tool", "span", "step", "event", "observation"}.isdisjoint(name_parts(path))


def names_filing(name: str) -> bool:
    """Whether a name speaks of how a row is filed, as `test name` and `graded at` do."""
    return not _FILING.isdisjoint(name_parts(name)[-1:])


def names_a_fault(name: str) -> bool:
    """Whether a yes in this column may mean a fail, as it does under `hallucination`."""
    words = name_parts(name)
    return any(map(_FAULTS.fullmatch, words)) and _NEGATIONS.isdisjoint(words)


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
        stands_alone = head in ("assistant", "generated", "predicted", "pred")
        return "output" if has_text or stands_alone else None
    if head in _QUESTIONS or (head in _USER and others) or (head == "request" and others & _USER):
        return None if others & (_NOT_THIS_TURN | _REFERENCE) else "input"
    if head in _PASSAGES or (head in ("source", "retrieved") and others):
        return None if others & _REFERENCE else "context"
    return None
