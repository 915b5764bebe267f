"""No row, slice or requirement drops out of a gate unseen."""

import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest
import time_machine

from gradetui.api import ReportFiles, gate
from tests.gate.scenes import JUDGED, OK, counts, criteria, first, refused, rows
from tests.support import make_session, numbered_items, run


def grouped(*groups):
    return rows("run.jsonl", *({"output": "ok", "group": group} for group in groups))


def test_an_applies_to_entry_that_matches_nothing_is_unknown():
    criteria(OK | {"applies_to": {"group": ["edge", "adverserial"]}})
    result = first(grouped("edge", "adversarial"))
    assert counts(result) == ("unknown", 1, 0, 0)
    assert "No case matches `group: adverserial`" in result.reason


def test_the_statement_counts_rows_that_no_criterion_covers():
    criteria(OK | {"applies_to": {"group": "edge"}})
    decision = gate("criteria.yaml", grouped("edge", "golden", "golden"))
    assert decision.open
    assert "2 outputs that no criterion covers" in decision.statement


def test_a_blank_or_respelt_field_is_unknown():
    narrow = OK | {"applies_to": {"group": "in_flight"}}
    criteria(narrow)
    assert first(grouped("in_flight", None, "In-flight", "done")).unknown_items == ["i1", "i2"]
    criteria(narrow, OK | {"id": "All"})
    assert first().unknown_items == ["i2"]


def test_a_pack_is_no_run():
    criteria(OK)
    run("pack", make_session("s", numbered_items(3)), "--reviewer", "Ana", "--out", "ana.db")
    assert "this is a pack" in refused("ana.db")
    assert "this is a pack" in refused("s", "--baseline", "ana.db")


def test_slices_by_any_field_and_each_entry_of_a_list():
    criteria(OK | {"threshold": 0.6, "every_slice": True}, slice_by=["locale", "tier"])
    rows(
        "run.jsonl",
        {"output": "ok", "locale": "en", "tier": ["free", "pro", "Pro"]},
        {"output": "no", "locale": "fr", "tier": ["pro"]},
        {"output": "ok", "locale": "EN", "tier": []},
    )
    assert [(one.field, one.group, one.passed, one.total) for one in first().slices] == [
        ("locale", "en", 2, 2),
        ("locale", "fr", 0, 1),
        ("tier", "free", 1, 1),
        ("tier", "Pro", 1, 2),
        ("tier", None, 1, 1),
    ]
    assert "missed in locale fr at 0/1" in first().reason
    criteria(OK | {"threshold": 0.6, "every_slice": True}, slice_by=["lcoale"])
    assert (first().status, "no case has a lcoale" in first().reason) == ("unknown", True)


def test_a_run_that_lacks_what_is_required_is_unknown():
    waiver = {"criterion": "C", "approver": "Owner", "reason": "Known", "expires": "2999-01-01"}
    cases = {"file": str(rows("cases.jsonl", {})), "owner": "Ops", "limitations": "English only"}
    top = {"require": ["candidate", "model", "cases"], "exceptions": [waiver]}
    criteria(OK, cases=cases, **top), rows("run.jsonl", "ok")
    named = {"candidate": "abc", "tested_model": "m"}
    for lacking in named:
        assert gate("criteria.yaml", "run.jsonl", **named | {lacking: " "}).status == "unknown"
    words = ("run.jsonl", "--candidate=abc", "--tested-model=m", "--verbose")
    said = run("gate", "criteria.yaml", *words).stdout
    assert all(part in said for part in ("abc (m)", "Owner       Ops", "English only"))
    criteria(OK, **top)
    assert "require the run's cases" in first(**named).reason
    rows("run.jsonl", {"output": "ok", "model": "other"})
    assert "from other, not m" in refused("run.jsonl", "--tested-model=m")


@pytest.mark.parametrize(("day", "hour", "is_open"), [(30, 23, True), (31, 0, False)])
def test_an_exception_holds_to_the_end_of_its_last_day(day, hour, is_open):
    waiver = {"criterion": "C", "approver": "Owner", "reason": "Known", "expires": "2030-01-30"}
    criteria(OK, exceptions=[waiver])
    with time_machine.travel(datetime(2030, 1, day, hour, 30, tzinfo=UTC)):
        assert gate("criteria.yaml", rows("run.jsonl", "no")).open is is_open


@pytest.mark.parametrize("entry", [OK, JUDGED | OK | {"judge": "human"}])
def test_a_file_has_the_same_ids_however_it_is_read(entry):
    """They are the hashes that the first release gave this file."""
    criteria(entry)
    outputs = (
        {"input": f"Q{n}", "output": {"b": n, "a": "é"} if n % 2 else "ok"} for n in range(501)
    )
    decision = gate("criteria.yaml", rows("run.jsonl", *outputs))
    assert (decision.run.id, decision.cases.sha256[:16]) == ("e78ea5287b4c8d51", "86023640c3edcf60")


@pytest.mark.parametrize("entry", [OK, JUDGED | OK | {"judge": "human"}])
def test_memory_does_not_follow_the_text(entry):
    criteria(entry)
    passing, failing = (f"{word} {'x' * 100_000}" for word in ("ok", "no"))
    rows("old.jsonl", *[passing] * 5, *[failing] * 495), rows("run.jsonl", *[failing] * 500)
    tracemalloc.start()
    gate("criteria.yaml", "run.jsonl", baseline="old.jsonl", reports=ReportFiles(html="g.html"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < Path("run.jsonl").stat().st_size * 0.8
