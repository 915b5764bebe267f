"""Draw docs/grading.svg from the real grading screen, on an invented example.

python scripts/screenshot.py [FILE.svg]
"""

import asyncio
import os
import re
import sys
from pathlib import Path

from gradetui.labelling.grading import Grading
from gradetui.labelling.screens import GradingApp
from gradetui.labelling.selection import rubric_sources
from gradetui.model.items import Item
from gradetui.model.rubric import Rubric
from gradetui.store.connect import memory_session
from gradetui.store.items import add_items
from gradetui.store.rubrics import add_rubric

SIZE = (112, 30)
RUBRIC = Rubric(
    id="grounded",
    question="Is every claim in the answer supported by the passages?",
    pass_when="Each claim is in a passage.",
    fail_when="A claim is missing, or differs.",
)
CHAT = [
    ("user", "I paid invoice {reference} this morning."),
    ("assistant", "I can see that payment. How can I help with it?"),
    ("user", "Is it a SEPA transfer?"),
    ("assistant", "Yes, a standard SEPA credit transfer in euros."),
    ("user", "When will it arrive, and can I still recall it?"),
]
ANSWER = """It should arrive by the **next business day** [1].
You can request a recall within 14 business days of sending it [2]. Their bank may refuse.

| Request | Fee | Reply within |
|---|---|---|
| Trace | Free | 5 days |
| Recall | €15 | 15 days |

- Open **Payments**, then choose *Recall*.
- Have the payment's reference to hand."""
PASSAGES = {
    "Transfer times": "A SEPA credit transfer that is sent before 16:00 arrives by the next "
    "business day. Transfers sent later, or at a weekend, leave on the following business day.",
    "Recalling a payment": "A payment cannot be cancelled once it has left your account. You can "
    "request a recall within 10 business days of sending it. The receiving bank may refuse, and "
    "has 15 days to reply.\n\nTo start, open Payments and choose Recall. You will need the "
    "payment's reference.",
    "Fees": "A trace is free, and is answered within 5 days. A recall costs €15, whether or not "
    "the money comes back.",
    "Instant transfers": "Instant transfers arrive within ten seconds, on any day of the year. "
    "Both banks must take part in the scheme.",
}


def invented_item(number):
    reference = f"INV-{400 + number:04}"
    return Item(
        id=reference,
        case=reference,
        input=[{"role": role, "content": text.format(reference=reference)} for role, text in CHAT],
        context=[{"title": title, "text": text} for title, text in PASSAGES.items()],
        output=ANSWER,
    )


def part_graded():
    session = memory_session()
    add_rubric(session, RUBRIC)
    add_items(session, map(invented_item, range(50)))
    grading = Grading(rubric_sources([session]), "Ana")
    round = grading.round
    assert round
    round.deal()
    for _ in range(31):
        round.answer("fail")
    return grading


async def screenshot():
    app = GradingApp(part_graded())
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause(0.2)
        await pilot.press("]", "]")
        await pilot.pause(0.1)
        return app.export_screenshot(title="gradetui label", simplify=True)


def self_contained(svg):
    """With the reader's own fonts, and the same bytes for the same picture."""
    local = re.sub(r"@font-face \{.*?\}\s*|<!--.*?-->", "", svg, flags=re.DOTALL)
    local = re.sub(r"terminal-\d+", "grading", local)
    local = local.replace("<text ", '<text xml:space="preserve" ')
    fonts = "Menlo, 'DejaVu Sans Mono', Consolas, monospace"
    return re.sub(r" +$", "", local.replace("Fira Code, monospace", fonts), flags=re.MULTILINE)


if __name__ == "__main__":
    os.environ.pop("NO_COLOR", None)
    os.environ["TEXTUAL_THEME"] = "gradetui-dark"
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/grading.svg"
    target.write_text(self_contained(asyncio.run(screenshot())), encoding="utf-8")
