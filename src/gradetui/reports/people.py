"""Agreement between reviewers, in words."""

from gradetui.calibration.reviewers import ReviewerAgreement
from gradetui.text import share


def between_people(people: ReviewerAgreement) -> str:
    alpha = f"undefined, as {people.alpha_undefined}"
    if people.alpha is not None:
        alpha = f"{people.alpha:.2f}"
    text = (
        f"They agree with each other on {share(*people.pooled)}; Krippendorff's alpha is {alpha}."
    )
    if people.under_ninety_percent:
        text += " That is under 90%, so the rubric is the first thing to fix."
    return text
