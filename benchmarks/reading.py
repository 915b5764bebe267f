"""How many keys it takes to read an item, and to find the evidence for a claim.

python -m benchmarks.reading ITEMS.jsonl

Each line has the shown fields. For the second figure it also has `links`: for each marked claim,
its `[start, end]` in `output` and its evidence's in `context`.
"""

import asyncio
import json
from pathlib import Path
from statistics import mean

import click

from gradetui.labelling.screens.item_screen import ItemScreen
from gradetui.model.items import SHOWN_FIELDS, Shown
from gradetui.model.rubric import Wording
from gradetui.ui.app import GradetuiApp

SIZES = [(120, 36), (80, 24)]


def presses_to_read(reader):
    """Presses of Space until no box has more, and the fewest rows that a long Context had."""
    presses, fewest = 0, float("inf")
    while any(pane.has_more for pane in reader.panes.values()):
        if (context := reader.panes.get("Context")) and context.max_scroll_y:
            fewest = min(fewest, context.page + 1)
        reader.action_read_on()
        presses += 1
    return presses, fewest


def _shown_offset(source, offset, document):
    """Where a character of the source is in the formatted text, by counting letters."""
    letters = sum(map(str.isalnum, source[:offset]))
    for line, start in zip(document.lines, document.starts, strict=False):
        letters -= sum(map(str.isalnum, line.lead))
        for at, character in enumerate(line.text):
            if character.isalnum() and (letters := letters - 1) < 0:
                return start + at
    return len(document.text) - 1


def keys_to_evidence(reader, row, link):
    """After how many keys the evidence is on screen, and after how many it is the marked sentence.

    The first key is the `]` that reaches the claim's sentence, and the others are `e`.
    """
    boxes, context = reader.item.boxes, reader.panes["Context"]
    claim = _shown_offset(row["output"], link["output"][0], boxes["Output"])
    start, end = link["context"]
    start = _shown_offset(row["context"], start, boxes["Context"])
    end = max(start + 1, _shown_offset(row["context"], end - 1, boxes["Context"]))
    reader.point_at_sentence(sum(first <= claim for first, _ in reader.item.claims[1:]))
    on_screen = marked = float("inf")
    for keys in (1, 2, 3):
        top, bottom = context.in_view()
        if top <= start and min(end, start + 80) <= bottom:
            on_screen = min(on_screen, keys)
        if any(a < end and start < b for a, b in context.marks["sentence"]):
            marked = min(marked, keys)
        reader.action_next_evidence()
    return on_screen, marked


async def measure(rows, size):
    screen = ItemScreen(Wording(question="Is it right?"), "benchmark", "scripted")
    paging, links = [], []
    async with GradetuiApp(screen).run_test(size=size) as pilot:
        await pilot.pause()
        for row in rows:
            shown = Shown(*map(row.get, SHOWN_FIELDS))
            screen.reader.show(shown)
            paging.append(presses_to_read(screen.reader))
            for link in row.get("links", []):
                screen.reader.show(shown)
                links.append(keys_to_evidence(screen.reader, row, link))
            await asyncio.sleep(0)
    return paging, links


@click.command()
@click.argument("items", type=Path)
def main(items):
    """Count the keys that reading these items takes."""
    rows = [json.loads(line) for line in items.read_text("utf-8").split("\n") if line]
    for size in SIZES:
        paging, links = asyncio.run(measure(rows, size))
        presses, fewest = zip(*paging, strict=True)
        click.echo(f"{size[0]}x{size[1]}: {mean(presses):.2f} presses to page through an item.")
        click.echo(f"  A long Context has at least {min(fewest)} rows.")
        for at, words in enumerate(("on screen", "marked") if links else ()):
            one, three = (mean(link[at] <= most for link in links) for most in (1, 3))
            click.echo(f"  Evidence {words}: {one:.1%} after one key, {three:.1%} within three.")


if __name__ == "__main__":
    main()
