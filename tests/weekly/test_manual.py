"""The manual's three weeks, run as they are written."""

import json
import re
from pathlib import Path

from tests.gate.test_manual import blocks, follow
from tests.support import run_json


def steady(text):
    """Without the dates and times, or the spacing that they shift."""
    return " ".join(re.sub(r"\d{4}-\d\d-\d\d|\d+ ms", "", text).split())


def test_one_run_ships_one_is_blocked_and_a_mended_one_ships(monkeypatch):
    printed = steady(follow("history.md", monkeypatch))
    for shown in blocks("history.md", "text"):
        assert steady(shown) in printed
    runs = run_json("history")["runs"]
    assert [one["decision"]["open"] for one in runs] == [True, False, True]
    assert [[change["what"] for change in one["changes"]] for one in runs] == [[], [], ["cases"]]
    added = json.loads(Path("data/cases-v2.jsonl").read_text().splitlines()[-1])
    assert (added["group"], added["regression"]["origin"]["run"]) == ("regression", "week-2")
