"""Sessions with a wanted confusion matrix."""

from gradetui.store.connect import open_session, session_path
from gradetui.store.items import add_items, item_keys
from tests.support import RUBRIC, give_labels, give_verdicts, make_session, numbered_items

CELLS = {
    "tp": ("pass", "pass"),
    "fn": ("pass", "fail"),
    "fp": ("fail", "pass"),
    "tn": ("fail", "fail"),
    "unknown_on_pass": ("pass", "unknown"),
    "unknown_on_fail": ("fail", "unknown"),
    "unsure": ("unsure", "pass"),
}


def pairs(**cells):
    return [CELLS[name] for name, count in cells.items() for _ in range(count)]


def scene(name="s", *, judge=None, rubric=RUBRIC, start=None, model=None, **cells):
    """Add labelled and judged items to a session, making it if need be. Returns the labels."""
    if not session_path(name).exists():
        make_session(name, [], [rubric])
    rows = pairs(**cells)
    with open_session(name) as session:
        first = len(item_keys(session)) if start is None else start
        items = numbered_items(len(rows), first, model=model)
        add_items(session, items)
    labels = {item.id: human for item, (human, _) in zip(items, rows, strict=True)}
    give_labels(name, labels)
    give_verdicts(name, {item.id: row[1] for item, row in zip(items, rows, strict=True)}, judge)
    return labels
