import json
import re
from html import unescape
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gradetui.errors import InputError
from gradetui.labelling.packs.merging import read_answers
from gradetui.labelling.packs.model import ANSWERS_FORMAT, ItemToAsk, build_pack
from gradetui.labelling.packs.page.markup import count_images, render_item
from gradetui.labelling.packs.page.write import page_html
from gradetui.model.items import Shown
from gradetui.model.rubric import Example, Rubric
from gradetui.ui.reading.item import ReadableItem
from tests.support import RUBRIC, write

PARTS = ["a", "Word 12. ", "\n", "\n\n", "- ", "**", "`", "```py\n", "| b ", "|---|\n", "# ", "> "]
PARTS += ["<b>", "&amp;", "[1]", "[x](y)", "\u202e", "שלום ", "  "]
texts = st.lists(st.sampled_from(PARTS), max_size=25).map("".join)


def output(text, **fields):
    return str(render_item(Shown(output=text, **fields)).boxes["Output"].html)


def page_of(*items, rubric=RUBRIC, practised=()):
    asked = [ItemToAsk(rubric, shown, number) for number, shown in enumerate(items)]
    return page_html(build_pack(asked, "sample", "Ana"), practised)


@given(texts, st.lists(texts, max_size=3), texts)
def test_the_page_shows_every_character_that_the_terminal_does(said, passages, asked):
    chat = [{"role": "user", "content": asked}, {"role": "assistant", "content": said}] * 3
    shown = Shown(chat, passages, asked, said)
    boxes = render_item(shown).boxes
    for name, document in ReadableItem(shown).boxes.items():
        ornaments = r'<span class="marker">.*?</span>|<summary>.*?</summary>|<b>.*?</b>|<[^>]*>'
        drawn = unescape(re.sub(ornaments, "", boxes[name].html))
        assert re.sub(r"[\s│]", "", drawn) == re.sub(r"[\s│]", "", document.text)


@pytest.mark.parametrize(
    "text",
    [
        r"So $$M = \frac{r}{n}$$ it is.",
        "\\[\n\\frac{a}{b}\n\\]",
        r"With \(r = 0.05\).",
        r"Take $x^2$ or so.",
        r"\[\begin{aligned} a &= b \\ c &= \boxed{1{,}000} \end{aligned}\]",
        "| Dose |\n|---|\n| $x_1$ |",
    ],
)
def test_a_formula_is_drawn_once(text):
    html = output(text)
    assert html.count("<math") == 1
    assert not re.search(r"\\|\$|&amp;", html)


@pytest.mark.parametrize(
    "text",
    [
        r"\(5 \phantom{00} mg\)",
        r"\(\color{white}{not} safe\)",
        r"\(5 % or 50\)",
        r"\(\href{http://a.example}{b}\)",
        r"\(\llap{7}5\)",
        r"\(\tiny not\)",
        r"\(\newcommand{\a}{hidden} 5\)",
        r"\(\begin{not} safe \end{not}\)",
        r"\(\cancel{5} x\)",
        r"\(\nosuchcommand x\)",
        r"\(\frac{\)",
        r"It costs $5, or $10_a.",
        r"See \[1\].",
    ],
)
def test_what_could_hide_text_or_is_no_formula_stays_as_written(text):
    assert text in unescape(re.sub("<[^>]*>", "", output(text)))


def test_a_formula_never_swallows_code_or_a_minus_sign():
    assert "<math" not in output("`$a_b$`\n```\n$$x$$\n```\n$$\n- 5\n$$")


def test_text_in_a_formula_stays_text():
    html = output(r"\(\text{<img src=x>}\)")
    assert "<math" in html
    assert "<img" not in html
    assert "\u202e" not in output(r"\(\text{&#x202e;} \unicode{202e}\)")


def test_code_is_highlighted_in_any_language_that_is_known():
    assert re.search('class="keyword"[^>]*>def<', output("```python\ndef f(): pass\n```"))
    assert "keyword" not in output("```nosuchlanguage\ndef f(): pass\n```")


def test_only_embedded_images_are_drawn():
    urls = ["data:image/png;base64," + "A" * 80, "https://a.example/b.png"]
    urls += ["data:text/html;base64," + "A" * 80, 'data:image/png;base64,A" onerror="x']
    blocks = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    shown = Shown(input=[{"role": "user", "content": blocks}], output="Fine.")
    assert re.findall('<img src="(.*?)" alt', render_item(shown).boxes["Input"].html) == urls[:1]
    assert count_images([shown]) == 1


def test_examples_are_left_out_once_they_are_known():
    rubric = Rubric(id="r", question="Fine?", examples=[Example(output="Practise", label="pass")])
    assert "Practise" in page_of(Shown(output="a"), rubric=rubric)
    assert "Practise" not in page_of(Shown(output="a"), rubric=rubric, practised=["r"])


def test_too_much_text_is_refused_and_a_large_image_is_not():
    with pytest.raises(InputError, match="smaller --count"):
        page_of(Shown(output="word " * 1_000_001))
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 5_100_000}}
    page = page_of(Shown(input=[{"role": "user", "content": [image]}], output="a"))
    assert 5_100_000 < len(page) < 5_300_000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"format": "gradetui.answers/1", "manif', "not a whole answers file"),
        (json.dumps({"format": ANSWERS_FORMAT}), "missing required field"),
        ('{"format": "gradetui.answers/2"}', "newer gradetui"),
        ('{"items": []}', "not an answers file"),
    ],
)
def test_another_file_is_refused_by_name(text, cause):
    write("back.json", text)
    with pytest.raises(InputError, match=f"back.json: .*{cause}"):
        read_answers(Path("back.json"))
