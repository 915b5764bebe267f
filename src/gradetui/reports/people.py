"""Agreement between reviewers, in words."""

from gradetui.calibration.reviewers import ReviewerAgreement
from gradetui.text import percent, share


def between_people(people: ReviewerAgreement) -> str:
    alpha = f"undefined, as {people.alpha_undefined}"
    if people.alpha is not None:
        alpha = f"{people.alpha:.2f}"
    text = (
        f"They agree with each other on {share(*people.pooled)}; Krippendorff's alpha is {alpha}."
    )
    if people.under_ninety_percent:
        text += " That is under 90%, so the rubric is the first thing to fix."
    by_class = [
        f"{percent(*counts)} on {what}"
        for what, counts in (
            ("passes", people.on_class("pass")),
            ("fails", people.on_class("fail")),
        )
        if counts[1]
    ]
    if by_class:
        text += f" They agree {' and '.join(by_class)}."
    return text
