"""Taking evidence away never opens a closed gate."""

from contextlib import chdir
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from gradetui.api import ReadOptions, gate
from tests.gate.scenes import JUDGED, OK, certify, criteria, rows
from tests.support import write

CASES = st.lists(
    st.fixed_dictionaries(
        {
            "output": st.sampled_from(["ok", "ok", "ok", "no", ""]),
            "verdict": st.sampled_from(["pass", "pass", "pass", "fail", ""]),
            "group": st.sampled_from(["golden", "edge"]),
            "split": st.sampled_from(["", "", "holdout"]),
        }
    ),
    min_size=2,
    max_size=4,
)
BARS = st.fixed_dictionaries(
    {"threshold": st.sampled_from([0.25, 0.5, 0.75, 1]), "every_slice": st.booleans()},
    optional={"max_drop": st.sampled_from([0, 0.25])},
)
READING = ReadOptions(judge="scripted", model="judge-1")


def opens(run):
    rows("run.jsonl", *run)
    return gate("criteria.yaml", "run.jsonl", READING, baseline="old.jsonl").open


def test_removing_a_verdict_record_approval_or_output_never_opens_the_gate():
    path = certify()
    record, outcomes = path.read_text(), set()

    @settings(max_examples=10, suppress_health_check=[HealthCheck.too_slow])
    @given(CASES, BARS, BARS, st.booleans())
    def holds(cases, judged_bars, checked_bars, both):
        run = [{"id": f"i{n}", **case} for n, case in enumerate(cases)]
        entries = [
            JUDGED | judged_bars | ({"check": OK["check"]} if both else {}),
            OK | checked_bars,
        ]
        with TemporaryDirectory() as folder, chdir(folder):
            write(path, record)
            rows("cases.jsonl", *({"group": row["group"], "split": row["split"]} for row in run))
            rows("old.jsonl", *reversed(cases))
            criteria(*entries, cases="cases.jsonl")
            outcomes.add(was_open := opens(run))
            if was_open:
                return
            for at, row in enumerate(run):
                for lesser in (
                    [],
                    [row | {"verdict": ""}],
                    [row | {"output": None, "verdict": ""}],
                ):
                    assert not opens(run[:at] + lesser + run[at + 1 :])
            criteria(*entries, cases="cases.jsonl", approved=None)
            assert not opens(run)
            criteria(*entries, cases="cases.jsonl")
            path.unlink()
            assert not opens(run)

    holds()
    assert outcomes == {True, False}
