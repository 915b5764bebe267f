"""The review screen's keys, for its help."""

from gradetui.tui.widgets.help import READING_HELP

_OWN_READING_KEYS = {"/": "Ctrl+F", "m": "s"}
REVIEW_HELP = {
    "Everywhere": {
        "1…7  ← →": "Go to a tab",
        "c": "Change to the next judge",
        "o": "Open more labels. You are told the cost first",
        "p": "Practise: score a judge that is not yet calibrated on the opened labels",
    },
    "Lists of items": {
        "↑  ↓": "Choose an item. After z they scroll the box",
        "Enter": "See the whole list, or go back to the item",
        "/  Esc": "Search the list; clear the search and the filters",
    },
    "Disagreements": {
        "w  l  r": "Mark it: the judge is wrong; the label is wrong; the rubric is unclear",
        "n  u": "Write a note; take your mark back. No mark changes a label",
        "e": "Make this item an example in the rubric",
        "f  m": "Filter by kind of disagreement; filter by your mark",
    },
    "Compare": {"v  Enter": "Compare with another judge; read the items that flipped"},
    "Failures": {
        "p r t c": "The cause: the prompt; retrieval; a tool; an unclear rule",
        "g": "Give any other tag as the cause",
        "a": "Add it to a new version of the cases, as a regression case",
        "u": "Take both back",
    },
    "Reading an item": {
        _OWN_READING_KEYS.get(key, key): meaning
        for key, meaning in READING_HELP.items()
        if key != "↑  ↓"
    },
}
