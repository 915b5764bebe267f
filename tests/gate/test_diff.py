from hypothesis import given
from hypothesis import strategies as st

from gradetui.model.diff import split_at, word_diff

WORDS = st.lists(st.sampled_from(["paid", "not", "EUR", "40", ",", "是", "\n"])).map(" ".join)


def marked(text, spans):
    return "".join(f"[{piece}]" if differs else piece for piece, differs in split_at(text, spans))


def test_changed_words_are_marked_on_each_side():
    old, new = "It has not arrived: EUR 40.", "It has\narrived: EUR 400 or more."
    diff = word_diff(old, new)
    assert marked(old, diff.removed) == "It has [not] arrived: EUR [40]."
    assert marked(new, diff.added) == "It has\narrived: EUR [400 or more]."
    assert diff.similarity == 1 - 5 / 17


@given(WORDS, WORDS)
def test_what_is_left_unmarked_is_the_same_on_both_sides(old, new):
    def left(text, spans):
        return " ".join(piece for piece, differs in split_at(text, spans) if not differs).split()

    diff = word_diff(old, new)
    assert left(old, diff.removed) == left(new, diff.added)


def test_very_long_differences_form_one_span():
    old, new = (f"same {f'{word} and ' * 20_000}{word} end" for word in "ab")
    assert word_diff(old, new).added == [(5, len(new) - 4)]
