"""Recognising a column by the parts of its name, such as `generated_answer` or `Expert comment`."""

import re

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
_MARKS = {"label", "grade", "rating", "score", "verdict", "judgment", "judgement", "decision"}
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
    if head in _MARKS | _REMARKS | _REASONS:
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
    if head in _MARKS:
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
