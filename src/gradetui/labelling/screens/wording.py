"""What the grading screens say."""

from collections import Counter
from collections.abc import Sequence

from gradetui.labelling.grading import Grading
from gradetui.labelling.rounds import Round
from gradetui.model.labels import Given, Label
from gradetui.model.rubric import Wording
from gradetui.model.text import plural
from gradetui.ui.reading.contents import led_by, text_lines
from gradetui.ui.reading.document import Document, Line

# How far a reviewer has come, as the top line tells it.


def progress_of(round: Round) -> tuple[str, tuple[int, int] | None]:
    """The words, and the bar's done and total."""
    done, total = len(round.given), len(round.given) + round.left
    if not total:
        return "", None
    if round.place is not None:
        return f"revisiting {round.place + 1:,} of {done:,}", (done, total)
    if round.has_target and round.target is None:
        return "", None  # it is counted just after the first item is painted
    if round.target and 0 < round.target.lacking <= round.left:
        counted, lacking = round.target
        return f"{counted:,} of {counted + lacking:,} needed", (counted, counted + lacking)
    enough = " · enough for a check" if round.target and not round.target.lacking else ""
    return f"{done:,} of {total:,}{enough}", (done, total)


# What the grading screens say at length.

LABEL_NAMES: dict[Label, str] = {"pass": "✓ Pass", "fail": "✗ Fail", "unsure": "? Unsure"}
LABEL_STYLES = {"pass": "bold $success", "fail": "bold $error", "unsure": "bold $warning"}

_OWN_ANSWERS_HELP = {
    "u": "Undo: your last item comes back without its answer",
    "←  →": "Revisit your own answers, and change them. Enter goes back",
    "l": "List your own answers",
    "r": "Show or hide what counts as a pass and a fail",
    "q": "Quit. You will carry on from here next time",
}
GRADING_HELP = {
    "p  f": "Pass or fail, and go to the next item",
    "s": "Unsure: someone else will settle it",
    "n": "Write a note, which is saved with your answer",
    **_OWN_ANSWERS_HELP,
}
RESOLVING_HELP = {
    "p  f": "Decide on pass or fail. Then type your reason, and press Enter",
    "s": "Skip: leave this item for next time",
    **_OWN_ANSWERS_HELP,
}
PRACTICE_HELP = {
    "p  f": "Pass or fail. Then you see the intended answer, and why",
    "Enter": "Go to the next example",
    "Esc": "Skip the practice",
    "r": _OWN_ANSWERS_HELP["r"],
}
BOXES_HELP = {
    "Output": "What the AI system said. This is what you grade",
    "Input": "What it was asked",
    "Context": "What it was given to go on",
    "Expected": "An answer that someone thought right, to compare with",
}
_WHAT_FOLLOWS = {
    "sample": "Tell whoever asked you that you have finished. They will compare people's answers "
    "with an automatic judge's, to learn whether it can be trusted.",
    "resolve": "Each decision is now that item's final label, and the reviewers' own labels are "
    "kept. The next step is to calibrate the judge.",
    "disputed": "Your answers will be used in the release decision. Tell whoever asked you that "
    "you have finished.",
    "spot-check": "Your answers will now be compared with an automatic judge's.",
}
_NONE_LEFT = (
    "No item is waiting for you: other people may have graded them all. If you expected some, "
    "tell whoever asked you."
)
_SEND_BACK = "Close this screen, then send the same file back to whoever sent it to you."


def guidance(wording: Wording) -> Document:
    passes, fails = wording.pass_when.strip(), wording.fail_when.strip()
    if not passes and not fails:
        passes, fails = "If your answer to the question at the top is yes.", "If your answer is no."
    question = wording.question.strip()
    may_be_cut = len(question) > 120 or "\n" in question
    parts = {"Pass  ": passes, "Fail  ": fails, "Asks  ": question if may_be_cut else ""}
    return Document(
        line for lead, text in parts.items() if text for line in led_by(text_lines(text), lead)
    )


def answers_given(answers: Sequence[Given]) -> Document:
    lines: list[Line] = []
    for label, note in answers:
        lines.append(Line(LABEL_NAMES[label], label))
        lines += led_by(text_lines(note), "  ") if note else []
    return Document(lines)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 1:
        return "under 1 min"
    return f"about {minutes} min" if minutes < 90 else f"about {minutes / 60:,.0f} hours"


def ending(grading: Grading, round: Round) -> list[str]:
    """A title, then paragraphs, for when a question has no more items for this reviewer."""
    counts = Counter(given.label for given in round.given.values())
    offered = [label for label in LABEL_NAMES if label != "unsure" or round.queue != "resolve"]
    tally = "   ".join(f"{LABEL_NAMES[label]} {counts[label]:,}" for label in offered)
    yours = [f"{plural(len(round.given), 'answer')} saved:   {tally}"] if round.given else []
    if round.left:
        return [
            "Nothing is free just now.",
            *yours,
            f"Others have the last {plural(round.left, 'item')} open. Any left unanswered will "
            "appear here in a few minutes. You may stop now, or press Enter to grade them too.",
        ]
    if round.skipped:
        skipped = f"The {plural(round.skipped, 'item')} that you skipped will be here next time."
        return ["That was the last one.", *yours, skipped]
    if grading.reconfirm and not round.earlier:
        why = f"{round.reviewer} gave no answer under an earlier wording of this question."
        return ["Nothing to reconfirm.", why]
    if not round.given and grading.queue == "sample" and not grading.is_pack:
        return ["Nothing needs an answer.", _NONE_LEFT]
    title = f"All done. Thank you, {round.reviewer}." if round.given else "Nothing needs an answer."
    return [
        title,
        *yours,
        _SEND_BACK
        if grading.is_pack
        else _WHAT_FOLLOWS.get(grading.queue, _WHAT_FOLLOWS["sample"]),
    ]
