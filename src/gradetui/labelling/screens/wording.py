"""What the grading screens say at length."""

from collections import Counter
from collections.abc import Sequence

from gradetui.labelling.grading import Grading
from gradetui.labelling.rounds import Round
from gradetui.labelling.screens.bars import Progress
from gradetui.model.labels import NotedLabel
from gradetui.model.rubric import Wording
from gradetui.model.text import plural
from gradetui.ui.reading.contents import led_by, text_lines
from gradetui.ui.reading.document import Document, Line
from gradetui.ui.reading.wording import LABEL_NAMES, OWN_ANSWER_KEYS

LABEL_STYLES = {"pass": "bold $success", "fail": "bold $error", "unsure": "bold $warning"}

RESOLVING_KEYS = {
    "p  f": "Decide on pass or fail. Then type your reason, and press Enter",
    "s": "Skip: leave this item for next time",
    **OWN_ANSWER_KEYS,
}
PRACTICE_KEYS = {
    "p  f": "Pass or fail. Then you see the intended answer, and why",
    "Enter": "Go to the next example",
    "Esc": "Skip the practice",
    "r": OWN_ANSWER_KEYS["r"],
}
_NONE_LEFT = (
    "No item is waiting for you: other people may have graded them all. If you expected some, "
    "tell whoever asked you."
)
_LONGEST_UNCUT_QUESTION = 160  # characters


def guidance(wording: Wording) -> Document:
    """What counts as a pass and a fail, and the question too if the top line may cut it."""
    passes = wording.pass_when.strip() or "Your answer to the question is yes."
    fails = wording.fail_when.strip() or "Your answer to the question is no."
    question = wording.question.strip()
    may_be_cut = len(question) > _LONGEST_UNCUT_QUESTION or "\n" in question
    parts = {"Pass  ": passes, "Fail  ": fails, "Asks  ": question if may_be_cut else ""}
    return Document(
        line for lead, text in parts.items() if text for line in led_by(text_lines(text), lead)
    )


def answers_given(answers: Sequence[NotedLabel]) -> Document:
    lines: list[Line] = []
    for label, note in answers:
        lines.append(Line(LABEL_NAMES[label], label))
        lines += led_by(text_lines(note), "  ") if note else []
    return Document(lines)


def progress_of(round: Round) -> Progress:
    """Where a check of a judge needs fewer labels than there are items, that is the one number."""
    done, total = len(round.given), len(round.given) + round.left
    if round.place is not None:
        return Progress(f"revisiting {round.place + 1:,} of {done:,}", done, total)
    if not total or (round.has_target and round.target is None):
        return Progress()  # the target is counted just after the first item is painted
    if round.target and not round.target.lacking:
        return Progress(f"{done:,} done, and that is enough" if done else "enough already", 1, 1)
    wanted = done + round.wanted
    if round.target:  # an estimate: the answers may make it enough sooner, or later
        return Progress(f"{done:,} done, about {round.wanted:,} to go", done, wanted)
    return Progress(f"{done:,} of {wanted:,}", done, wanted)


def ending(grading: Grading, round: Round) -> list[str]:
    """A title, then paragraphs, for when there are no more items for this reviewer."""
    counts = Counter(given.label for given in round.given.values())
    tally = "   ".join(
        f"{name} {counts[label]:,}" for label, name in LABEL_NAMES.items() if counts[label]
    )
    saved = [f"{plural(len(round.given), 'answer')} saved:   {tally}"] if round.given else []
    if round.left:
        return [
            "Nothing is free just now.",
            *saved,
            f"Others have the last {plural(round.left, 'item')} open. Any left unanswered will "
            "appear here in a few minutes. You may stop now, or press Enter to grade them too.",
        ]
    if round.skipped:
        skipped = f"The {plural(round.skipped, 'item')} that you skipped will be here next time."
        return ["That was the last one.", *saved, skipped]
    if grading.reconfirm and not round.earlier:
        why = f"{round.reviewer} gave no answer under an earlier wording of this question."
        return ["Nothing to reconfirm.", why]
    if not round.given:
        return ["Nothing needs an answer.", _NONE_LEFT]
    if grading.is_pack:
        last_step = "Press q, then send the same file back to whoever sent it to you."
    elif round.queue == "resolve":
        last_step = "Each decision is now that item's final label. Press q to leave."
    else:
        last_step = "Press q, and tell whoever asked you that you have finished."
    return [f"All done. Thank you, {round.reviewer}.", *saved, last_step]
