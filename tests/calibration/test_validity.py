"""What stands against a record, each at its boundary."""

from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from gradetui.ledger.certify import edits, out_of_date, rubric_mismatches, shortfalls
from gradetui.ledger.record import RECORD_FORMAT, checksum_of, parse_record
from gradetui.model.rubric import Example, Policy
from tests.calibration.in_memory import DAY, FAIR, OTHER, POOR, Project, judge, labelled, set_cards
from tests.support import RUBRIC

SECOND = timedelta(seconds=1)
FORMAT_1 = "gradetui.calibration/1"


@pytest.fixture
def record():
    return Project().calibrate(labelled(**FAIR))


def test_a_certificate_ends_at_its_expiry(record):
    assert not out_of_date(record, record.expires_at - SECOND)
    assert out_of_date(record, record.expires_at)


def test_a_certificate_may_be_dated_one_day_ahead_and_no_more(record):
    assert not out_of_date(record, record.created_at - DAY)
    assert out_of_date(record, record.created_at - DAY - SECOND)


def test_expiry_may_be_brought_forward_and_never_put_back(record):
    assert not edits(replace(record, expires_at=record.expires_at - DAY), intact=True)
    assert edits(replace(record, expires_at=record.expires_at + SECOND), intact=True)
    later = record.created_at + DAY
    assert edits(replace(record, oldest_verdict_at=later, expires_at=later + 90 * DAY), intact=True)


def test_a_good_checksum_does_not_excuse_a_record_that_contradicts_itself(record):
    assert not edits(record, intact=True)
    for changes in (
        {"rubric": replace(record.rubric, question="Another?")},
        {"judge": replace(record.judge, model="another")},
        {"counts": replace(record.counts, agree=50)},
        {"sample": replace(record.sample, labels=51)},
        {"evidence": [record.evidence[1], *record.evidence[1:]]},
    ):
        assert len(edits(replace(record, **changes), intact=True)) == 1, changes


def test_the_checksum_covers_the_evidence_and_the_nested_fields(record):
    def is_intact(record):
        return parse_record(msgspec.json.encode(record)).intact

    assert is_intact(record)
    assert is_intact(replace(record, expires_at=record.created_at))
    assert not is_intact(replace(record, evidence=record.evidence[1:]))
    assert not is_intact(replace(record, sample=replace(record.sample, conflicts=1)))
    assert not is_intact(replace(record, sessions=["another"]))


def test_a_certificate_must_rule_out_luck_if_it_or_the_project_knows_of_a_rejection(record):
    project = Project()
    assert not shortfalls(record, project.history())
    knowing = replace(record, sample=replace(record.sample, earlier_rejections=1))
    assert shortfalls(knowing, project.history())
    project.calibrate(labelled(**POOR), OTHER)
    assert shortfalls(record, project.history())


@pytest.mark.parametrize(("start", "counts"), [(0, True), (55, False)])
@pytest.mark.parametrize(("format", "knew_of"), [(FORMAT_1, 1), (RECORD_FORMAT, 0)])
def test_an_old_or_merged_certificate_must_have_answered_the_revoking_spot_checks(
    format, knew_of, start, counts
):
    project = Project()
    project.spot_check(OTHER, start, fn=10)
    record = Project().calibrate(labelled(tp=45, tn=15))
    record = replace(record, format=format, created_at=project.now + DAY)
    record.sample.earlier_rejections = knew_of
    assert (not shortfalls(record, project.history())) is counts


def test_a_spot_checked_output_that_cannot_test_a_judge_is_not_held_against_its_certificate():
    project = Project()
    project.spot_check(OTHER, 0, fn=10)
    record = project.calibrate(set_cards(labelled(tp=45, tn=15), range(10), model="m"))
    assert (record.outcome, shortfalls(record, project.history())) == ("certified", [])


def test_a_failed_checksum_is_an_edit_and_an_edited_outcome_is_named(record):
    assert edits(record, intact=False) == ["It has been edited: its checksum does not match."]
    rejected = replace(Project().calibrate(labelled(**POOR)), outcome="certified")
    assert edits(rejected, intact=False) == ["It says certified, but its evidence gives rejected."]
    assert not edits(rejected, intact=True)


def test_a_field_that_a_record_was_written_without_is_not_in_its_checksum():
    project = Project()
    project.calibrate(labelled(**POOR), OTHER)
    record = project.calibrate(labelled(tp=35, tn=15))
    written = msgspec.to_builtins(record)
    del written["sample"]["dropped"], written["session_files"][0]["last_label"]
    checksum = checksum_of(record, written)
    record.sample.dropped += 1
    record.session_files[0] = replace(record.session_files[0], last_label="later")
    assert checksum_of(record, written) == checksum != checksum_of(record)


def test_a_record_describes_the_rubric_and_policy_that_it_was_decided_under():
    rubric = replace(RUBRIC, calibration=Policy(agreement=0.94))
    assert Project(rubric).calibrate(labelled(**FAIR)).as_rubric() == rubric


@pytest.mark.parametrize(
    ("is_older", "relabelled", "blind", "counts"),
    [
        (True, 1, False, False),
        (True, 1, True, True),
        (True, 0, False, True),
        (False, 1, False, True),
    ],
)
def test_a_format_1_certificate_may_not_rest_on_labels_changed_in_its_favour_unless_blind(
    record, is_older, relabelled, blind, counts
):
    record.sample.relabelled, record.evidence[0].blind = relabelled, blind
    if is_older:
        record.format = FORMAT_1
    assert (not shortfalls(record, Project().history())) is counts


@pytest.mark.parametrize(
    "tighter", [Policy(strict=True), Policy(0.91), Policy(min_labels=51), Policy(valid_days=89)]
)
def test_a_rubric_may_ask_for_less_than_its_certificate_and_not_for_more(record, tighter):
    assert rubric_mismatches(record, replace(RUBRIC, calibration=tighter))
    assert not rubric_mismatches(replace(record, policy=tighter), RUBRIC)


def test_other_examples_end_the_certificate_only_of_a_judge_that_is_shown_them(record):
    changed = replace(RUBRIC, examples=[Example(output="An answer.", label="pass")])
    shown = replace(record, judge=judge(examples=RUBRIC.examples_part()))
    assert not rubric_mismatches(shown, RUBRIC)
    assert rubric_mismatches(shown, changed)
    assert not rubric_mismatches(record, changed)
