"""What people must still label before a judge can be decided on."""

import pytest

from gradetui.ledger.rules import SealedLabels


@pytest.mark.parametrize(
    ("passes", "fails", "lacking", "may_be_enough", "words"),
    [
        (40, 10, 0, True, ""),
        (60, 20, 0, True, ""),
        (39, 10, 1, False, "Label 1 more."),
        (20, 0, 30, False, "Label 30 more."),
        (45, 5, 50, True, "5 fail labels so far"),
        (4, 46, 80, False, "4 pass labels so far"),
        (60, 0, 50, False, "0 fail labels so far"),
    ],
)
def test_labels_are_lacking_in_all_or_in_one_class(passes, fails, lacking, may_be_enough, words):
    labels = SealedLabels(passes, fails, min_labels=50)
    assert (labels.lacking(), labels.may_be_enough) == (lacking, may_be_enough)
    assert labels.words().partition(",")[0] == words
