"""Scripted answers to a pack of any kind, given as its expert would give them."""

import json
import re
import time
from pathlib import Path

from openpyxl import load_workbook

from gradetui.labelling.grading import Grading, open_for_grading
from gradetui.labelling.selection import rubric_sources
from gradetui.model.items import Shown


def answer_pack(path, answer, reviewer=None):
    """`answer` takes a Shown, and gives a label, a label and a note, or None to stop there.

    Returns the file to merge. `reviewer` is the name that is typed into a page.
    """
    path = Path(path)
    fill = {".html": _fill_page, ".xlsx": _fill_workbook, ".db": _fill_session}[path.suffix]
    return fill(path, lambda shown: _with_note(answer(shown)), reviewer) or path


def _with_note(given):
    return (given, "") if isinstance(given, str) else given


def _fill_session(path, answer, reviewer):
    with open_for_grading(path) as [session]:
        grading = Grading(rubric_sources([session]))
        grading.round.deal()
        while grading.round.card and (given := answer(grading.round.card.shown)):
            grading.round.answer(*given)
        grading.close()


def _fill_workbook(path, answer, reviewer):
    book = load_workbook(path)
    for sheet in (sheet for sheet in book if sheet.title.startswith("Grade")):
        rows = list(sheet.iter_rows())
        start = next(at for at, row in enumerate(rows) if row[0].value == "No.")
        names = [cell.value.lower() for cell in rows[start][1:-2]]
        texts = dict.fromkeys(names, "")
        for row in rows[start + 1 :]:
            for name, cell in zip(names, row[1:-2], strict=True):
                texts[name] += cell.value or ""
            if row[-2].value != "more below":
                if not (given := answer(Shown(**texts))):
                    break
                row[-2].value, row[-1].value = given
                texts = dict.fromkeys(names, "")
    book.save(path)


def _fill_page(path, answer, reviewer):
    """As page.js saves them. Of an item, `answer` sees only the start of its output."""
    embedded = re.search(r'<script id="pack".*?>(.*?)</script>', path.read_text("utf-8"), re.DOTALL)
    page, answers = json.loads(embedded[1]), []
    for number, question in enumerate(page["manifest"]["questions"]):
        if not (given := answer(Shown(output=page["previews"][question["content_hash"]]))):
            break
        answers.append({"question": number, "label": given[0], "note": given[1], "at": time.time()})
    manifest = page["manifest"]
    reviewer = reviewer or manifest["reviewer"]
    saved = {
        "format": page["format"],
        "manifest": manifest,
        "reviewer": reviewer,
        "answers": answers,
    }
    file = path.with_name(f"answers-{reviewer}-{manifest['id'][:6]}.json")
    file.write_text(json.dumps(saved), "utf-8")
    return file
