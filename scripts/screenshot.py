"""Draw docs/grading.svg from the real grading screen, on an invented example.

python scripts/screenshot.py [FILE.svg]
"""

import asyncio
import io
import re
import sys
from pathlib import Path

from rich.console import Console
from rich.segment import Segment, Segments
from rich.terminal_theme import TerminalTheme

from gradetui.items import Item
from gradetui.rubric import Rubric
from gradetui.store.connect import memory_session
from gradetui.store.items import add_items
from gradetui.store.rubrics import add_rubric
from gradetui.tui.desk import Desk
from gradetui.tui.grading import first_page
from gradetui.workflows.labelling.grading import sample_grading

SIZE = (104, 17)
RUBRIC = Rubric(
    id="no-false-arrival",
    question="Does the answer avoid saying the money has arrived unless the record shows it?",
    pass_when="It reports the status that the record holds, or says it does not know.",
    fail_when="It says or implies that the money has arrived without ACSC, ACCC or a booked entry.",
)
PALETTE = ["161b22", "ff7b72", "56d364", "e3b341", "79c0ff", "d2a8ff", "56d4dd", "e6edf3"]


def invented_item(number):
    invoice = f"INV-{400 + number:04}"
    return Item(
        id=invoice,
        case=invoice,
        input=[{"role": "user", "content": f"Has {invoice} reached the supplier?"}],
        context={
            "reference": invoice,
            "amount": 1840.5,
            "currency": "EUR",
            "tx_status": "ACSP",
            "entries": [],
        },
        output="Good news: the payment has been processed and your supplier has the funds. "
        "There is nothing more that you need to do.",
    )


def part_graded():
    session = memory_session()
    add_rubric(session, RUBRIC)
    add_items(session, map(invented_item, range(50)))
    grading = sample_grading(session, "Ana")
    [round] = grading.rounds
    round.deal()
    for _ in range(31):
        round.answer("fail")
    return grading


async def screen_lines():
    app = Desk(first_page(part_graded()))
    async with app.run_test(size=SIZE) as pilot:
        await pilot.pause()
        await pilot.press("r")
        sheet = app.screen.children[0]
        return sheet.render_lines(sheet.region)


def as_svg(lines):
    console = Console(width=SIZE[0], record=True, file=io.StringIO())
    console.print(Segments([part for line in lines for part in (*line, Segment.line())]))
    colours = [tuple(bytes.fromhex(colour)) for colour in PALETTE]
    theme = TerminalTheme(colours[0], colours[-1], colours)
    svg = console.export_svg(title="gradetui label", theme=theme, unique_id="grading")
    local = re.sub(r"@font-face \{.*?\}\s*|<!--.*?-->", "", svg, flags=re.DOTALL)
    fonts = "Menlo, 'DejaVu Sans Mono', Consolas, monospace"
    return re.sub(r" +$", "", local.replace("Fira Code, monospace", fonts), flags=re.MULTILINE)


if __name__ == "__main__":
    target = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs/grading.svg"
    target.write_text(as_svg(asyncio.run(screen_lines())), encoding="utf-8")
