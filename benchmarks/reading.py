"""How many keys it takes to read an item and find a claim's evidence, and what gets a mark.

python -m benchmarks.reading ITEMS.jsonl

Each line has the shown fields. For all but the first figure it also has `links`: for each claim
that people flagged, its `[start, end]` in `output` and its evidence's in `context`.
"""

import asyncio
import json
from collections import Counter
from pathlib import Path
from statistics import mean

import click

from gradetui.labelling.screens.item_screen import ItemScreen
from gradetui.model.items import SHOWN_FIELDS, Shown
from gradetui.model.rubric import Wording
from gradetui.ui.app import GradetuiApp
from gradetui.ui.reading.item import ReadableItem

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
    return len(document.text)


def _in_view(pane):
    """The start and end of the part of a pane's text that is on screen."""
    document, width = pane.document, pane.virtual_size.width
    offsets = [
        document.starts[row.line] + offset
        for row in document.rows(width)[pane.top : pane.top + pane.page + 1]
        for part in row.parts
        if not isinstance(part, str)
        for offset in part
    ]
    return min(offsets, default=0), max(offsets, default=0) + 1


def keys_to_evidence(reader, row, link):
    """After how many keys the evidence is on screen, and after how many it is the marked sentence.

    The first key is the `]` that reaches the claim's sentence, and the others are `e`.
    """
    boxes, context = reader.item.boxes, reader.panes["Context"]
    claim = _shown_offset(row["output"], link["output"][0], boxes["Output"])
    start, end = link["context"]
    start = _shown_offset(row["context"], start, boxes["Context"])
    end = max(start + 1, _shown_offset(row["context"], end - 1, boxes["Context"]))
    reader.point_at_sentence(sum(first <= claim for first, _ in reader.item.claim_spans[1:]))
    on_screen = marked = float("inf")
    for keys in (1, 2, 3):
        top, bottom = _in_view(context)
        if top <= start and min(end, start + 80) <= bottom:
            on_screen = min(on_screen, keys)
        if any(style == "sentence" for _, _, style in reader.marks_in("Context", start, end)):
            marked = min(marked, keys)
        reader.action_next_match()
    return on_screen, marked


def _marks_by_moment(item):
    standing = item.marks["Output"]
    best = [mark for span in item.claim_spans for mark in item.matches(span)[0].marks["Output"]]
    return {
        "before any key": standing,
        "beside the best match": standing + [mark for mark in best if mark[2] != "sentence"],
    }


def measure_marks(rows):
    """At each moment: the share of flagged spans, of flagged text and of sound text that is marked.

    Text is counted in letters and digits. It is sound if nobody flagged it.
    """
    totals, marked = Counter(), {}
    for row in rows:
        item = ReadableItem(Shown(*map(row.get, SHOWN_FIELDS)))
        output = item.boxes["Output"]
        letters = {at for at, character in enumerate(output.text) if character.isalnum()}
        spans = [
            set(range(*(_shown_offset(row["output"], end, output) for end in link["output"])))
            for link in row["links"]
        ]
        flagged = letters & set().union(*spans)
        totals.update(spans=len(spans), flagged=len(flagged), sound=len(letters - flagged))
        for moment, marks in _marks_by_moment(item).items():
            lit = letters & {at for start, end, _ in marks for at in range(start, end)}
            marked.setdefault(moment, Counter()).update(
                spans=sum(bool(span & lit) for span in spans),
                flagged=len(lit & flagged),
                sound=len(lit - flagged),
            )
    return {
        moment: {part: counts[part] / totals[part] for part in totals}
        for moment, counts in marked.items()
    }


async def measure(rows, size):
    screen = ItemScreen("scripted")
    paging, links = [], []
    async with GradetuiApp(screen).run_test(size=size) as pilot:
        screen.ask(Wording(question="Is it right?"))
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
    for moment, shares in measure_marks([row for row in rows if row.get("links")]).items():
        click.echo(
            "Marked {}: {spans:.1%} of flagged spans, {flagged:.1%} of flagged text, "
            "{sound:.1%} of sound text.".format(moment, **shares)
        )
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
