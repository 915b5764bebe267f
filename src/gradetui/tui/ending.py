"""What a reviewer is told when a question has no more items for them."""

from collections import Counter

from gradetui.text import plural
from gradetui.tui.wording import LABEL_NAMES
from gradetui.workflows.labelling.grading import Grading
from gradetui.workflows.labelling.rounds import Round

_WHAT_FOLLOWS = {
    "sample": "Tell whoever asked you that you have finished. They will compare people's answers "
    "with an automatic judge's, to learn whether it can be trusted.",
    "resolve": "Each decision is now that item's final label, and the reviewers' own labels are "
    "kept. The next step is to calibrate the judge.",
    "disputed": "Your answers will be used in the release decision. Tell whoever asked you that "
    "you have finished.",
    "spot-check": "Your answers will now be compared with an automatic judge's.",
}
_SEND_BACK = "Close this screen, then send the same file back to whoever sent it to you."


def ending(grading: Grading, round: Round) -> list[str]:
    """A title, then paragraphs. It tells only of the reviewer's own answers."""
    counts = Counter(given.label for given in round.given.values())
    offered = [label for label in LABEL_NAMES if label != "unsure" or round.queue != "resolve"]
    tally = "   ".join(f"{LABEL_NAMES[label]} {counts[label]:,}" for label in offered)
    yours = [f"{plural(len(round.given), 'answer')} saved:   {tally}"] * bool(round.given)
    if following := grading.unfinished(after=round):
        return [
            "That question is done.",
            *yours,
            f"The next one has {plural(following.left, 'item')}, and asks something different:",
            following.rubric.question.strip(),
            "Press Enter to start it.",
        ]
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
    title = f"All done. Thank you, {round.reviewer}." if round.given else "Nothing needs an answer."
    return [title, *yours, _SEND_BACK if grading.is_pack else _WHAT_FOLLOWS[grading.queue]]
