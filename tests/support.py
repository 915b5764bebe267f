"""Helpers that tests of every area share."""

import json
import sys
from collections import namedtuple
from pathlib import Path

import pytest
from click.testing import CliRunner
from msgspec import convert

from gradetui.cli import main
from gradetui.model.items import Item
from gradetui.model.labels import LabelEvent
from gradetui.model.rubric import Rubric
from gradetui.model.verdicts import Judge, Reply
from gradetui.store.cards import hashes_by_item
from gradetui.store.connect import create_session, open_session
from gradetui.store.items import add_items, item_keys
from gradetui.store.labels import add_events
from gradetui.store.rubrics import add_rubric, pick_rubric
from gradetui.store.session import new_settings
from gradetui.store.verdicts import register_judge, save_replies

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data sets are absent")
GRADETUI = [sys.executable, "-m", "gradetui"]
RUBRIC = Rubric(id="correct", question="Is the answer correct?")
Card = namedtuple("Card", "content_hash item")


def run(*words, code=0, stdin=None):
    """Run a command in this process, and check its exit code."""
    result = CliRunner().invoke(main, [str(word) for word in words], input=stdin)
    assert result.exit_code == code, result.output
    return result


def run_json(*words, code=0):
    return json.loads(run(*words, "--json", code=code).stdout)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def numbered_items(count, start=0, **fields):
    """Items with ids i0, i1, … and distinct text."""
    return [
        Item(id=f"i{n}", case=f"i{n}", input=f"Question {n}?", output=f"Answer {n}.", **fields)
        for n in range(start, start + count)
    ]


def make_session(name, items, rubrics=(RUBRIC,), seed=1, reviews=1):
    with create_session(name, new_settings(seed, reviews)) as session:
        for rubric in rubrics:
            add_rubric(session, rubric)
        add_items(session, items)
    return name


def cards_in_order(session_rubric):
    query = "SELECT content_hash, item FROM cards WHERE rubric = :rubric ORDER BY place"
    return [Card(*row) for row in session_rubric.execute(query)]


def label_events(session_rubric, *, current=False):
    """The whole history, oldest first, or only each reviewer's current answers."""
    only = "AND labels.key IN (SELECT event FROM answers WHERE label NOT NULL)" if current else ""
    query = f"""SELECT {", ".join(LabelEvent.__struct_fields__)} FROM labels
        CROSS JOIN cards ON cards.key = card WHERE rubric = :rubric {only} ORDER BY at, uuid"""
    rows = session_rubric.execute(query)
    events = (dict(zip(LabelEvent.__struct_fields__, row, strict=True)) for row in rows)
    return [convert(event, LabelEvent, strict=False) for event in events]  # `blind` is 0 or 1


def give_labels(name, labels, reviewer="scripted", rubric=None, queue="sample"):
    """Store {item id: label}. None is an undo."""
    with open_session(name) as session:
        session_rubric = pick_rubric(session, rubric)
        keys, contents = item_keys(session), hashes_by_item(session_rubric)
        common = {"reviewer": reviewer, "source": "screen", "blind": True, "queue": queue}
        events = [
            LabelEvent(content_hash=contents[keys[id]], label=label, **common)
            for id, label in labels.items()
        ]
        add_events(session_rubric, events)


def scripted_judge(name="scripted", model="judge-1", **parts):
    return Judge(name=name, kind="imported", model=model, parts={"name": name, **parts})


def give_verdicts(name, verdicts, judge=None, rubric=None):
    """Store {item id: verdict}."""
    with open_session(name) as session:
        session_rubric, keys = pick_rubric(session, rubric), item_keys(session)
        stored_judge = register_judge(session_rubric, judge or scripted_judge())
        replies = [(keys[id], Reply(verdict=verdict)) for id, verdict in verdicts.items()]
        save_replies(session_rubric, stored_judge, replies)
