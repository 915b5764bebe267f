"""What every place that shows an item calls the answers, the boxes, the marks and the keys."""

import re

from gradetui.model.labels import Label
from gradetui.model.rubric import Wording

LABEL_NAMES: dict[Label, str] = {"pass": "✓ Pass", "fail": "✗ Fail", "unsure": "? Unsure"}
BOXES = {
    "Output": "What the AI system said. This is what you grade",
    "Input": "What it was asked",
    "Context": "What it was given to go on",
    "Expected": "An answer that someone thought right, to compare with",
}
MARKS = {
    "differs": "A number, unit, name or negation that its source lacks or gives otherwise",
    "unsupported": "A sentence with nothing similar in the Context",
    "reworded": "Other words that the match on show lacks",
    "changed": "Words in which the Output and a similar Expected differ",
}
GRADING_KEYS = {
    "p  f": "Pass or fail, and go to the next item",
    "s": "Unsure: someone else will settle it",
    "n": "Write a note, before you answer or straight after",
    "u": "Undo: your last item comes back without its answer",
    "←  →  l": "Revisit or list your answers, and change them. Enter goes back",
    "r": "Show what counts as a pass and a fail",
    "q": "Quit. You will carry on from here next time",
}
READING_KEYS = {
    "]  [": "Step through the output's sentences, each beside its best match",
    "e": "Go to the next best match for that sentence",
    "Space": "Read on, through every box that has more",
    "Tab  z": "Go to the next box; zoom in on it, or back out",
    "x": "Open the next fold, such as earlier turns",
    "m": "Show the text exactly as it was written, or formatted again",
}

_YES_OR_NO = re.compile(
    r"\s*(?:is|are|was|were|do|does|did|has|have|can|could|will|would|should)\b", re.IGNORECASE
)
_NEGATION = re.compile(r"\b(?:no|not|none|nothing|never|without|free|avoids?)\b|n['’]t", re.I)
_FAULT = re.compile(
    r"\b(?:hallucinat|harm|toxic|leak|error|wrong|violat|bias|offens|mistake|contradict|fabricat"
    r"|invent|mislead|false|rude|danger|unsafe|unsupported|incorrect|inaccura|inappropriate)",
    re.IGNORECASE,
)


def answer_names(wording: Wording) -> dict[Label, str]:
    """The answers as replies to the question, unless its guidance may make yes a fail."""
    question, passes, fails = wording.question, wording.pass_when, wording.fail_when
    passes_on_absence = _NEGATION.search(" ".join(passes.split()[:6]))
    is_about_fault = _FAULT.search(question) or passes_on_absence
    asks_for_fault = is_about_fault and not _NEGATION.search(question)
    fails_on_yes = fails.lower().lstrip().startswith("yes")
    if (passes or fails) and (asks_for_fault or fails_on_yes or not _YES_OR_NO.match(question)):
        return {"pass": "Pass", "fail": "Fail", "unsure": "Unsure"}
    return {"pass": "Yes, pass", "fail": "No, fail", "unsure": "Unsure"}
