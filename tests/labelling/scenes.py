"""Labelling as the screen does it, and looking inside session files."""

import sqlite3
from contextlib import closing
from pathlib import Path

from gradetui.labelling.grading import Grading, open_for_grading
from gradetui.labelling.selection import rubric_sources
from gradetui.ledger.files import read_ledger
from gradetui.store.connect import open_session, session_path
from gradetui.store.rubrics import active_rubrics
from tests.support import RUBRIC, label_events


def grade(name, *answers, reviewer=None, rubric=None):
    """Give these answers in turn, "undo" among them, and return the cards that were shown."""
    with open_for_grading(name) as [session]:
        grading = Grading(rubric_sources([session], rubric), reviewer)
        round, seen = grading.round, []
        round.deal()
        for answer in answers:
            seen.append(round.card.shown)
            if answer == "undo":
                round.undo()
            else:
                round.answer(answer, f"a note on {answer}", 2.5)
        grading.close()
    return seen


def sql(name, statement, *values):
    with closing(sqlite3.connect(session_path(name))) as db, db:
        return db.execute(statement, values).fetchall()


def contents(name):
    return [
        content for (content,) in sql(name, "SELECT content_hash FROM cards ORDER BY rubric, place")
    ]


def history(name):
    with open_session(name) as session:
        return [
            event
            for session_rubric in active_rubrics(session)
            for event in label_events(session_rubric)
        ]


def answers(name):
    """{(content, reviewer): label}, where a resolution has no reviewer."""
    query = """SELECT content_hash, reviewer_key, label FROM answers JOIN cards ON cards.key = card
        JOIN rubrics ON rubrics.key = rubric WHERE active AND label NOT NULL AND item NOT NULL"""
    return {(content, reviewer): label for content, reviewer, label in sql(name, query)}


def ledger_labels(rubric=RUBRIC):
    return read_ledger(Path("calibrations")).of(rubric).labels
