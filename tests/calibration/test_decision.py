import pytest

from gradetui.ledger.record import Sample
from gradetui.ledger.rules import decide, is_firm, labels_until_firm, rules_out_luck
from gradetui.ledger.statistics import count
from gradetui.model.consensus import final_labels
from gradetui.model.exact_tests import fisher_exact
from gradetui.model.labels import Answer
from gradetui.model.rubric import Policy
from gradetui.model.verdicts import same_model
from tests.calibration.scenes import pairs


def decision(cells, policy=None, **facts):
    counts = count(pairs(**cells))
    sample = Sample(**{"labels": counts.n, "answered": counts.n, **facts})
    return decide(counts, sample, policy or Policy())


@pytest.mark.parametrize(
    ("cells", "facts", "outcome", "rule"),
    [
        ({"tp": 39, "tn": 10}, {}, "insufficient", 1),
        ({"tp": 40, "tn": 10}, {"without_verdict": 1}, "insufficient", 1),
        ({"tp": 40, "tn": 10}, {"answered": 56, "unsure": 6}, "insufficient", 1),
        ({"tp": 44, "tn": 10}, {"answered": 60, "unsure": 6}, "certified", 6),
        ({"tp": 30, "fn": 3, "tn": 15, "fp": 2}, {}, "certified", 6),
        ({"tp": 30, "fn": 3, "tn": 14, "fp": 2, "unknown_on_pass": 1}, {}, "rejected", 2),
        ({"tp": 150, "fn": 15, "tn": 74, "fp": 10}, {}, "rejected", 2),
        ({"tp": 47, "fp": 3}, {}, "rejected", 3),
        ({"tp": 40, "tn": 7, "fp": 2, "unknown_on_fail": 1}, {}, "rejected", 3),
        ({"tn": 40, "tp": 7, "fn": 3}, {}, "rejected", 3),
        ({"tp": 40, "tn": 8, "fp": 2}, {}, "certified", 6),
        ({"tp": 48, "fp": 2}, {}, "insufficient", 4),
        ({"tp": 50}, {}, "insufficient", 4),
        ({"tp": 46, "tn": 4}, {}, "insufficient", 4),
        ({"tp": 45, "tn": 5}, {}, "certified", 6),
        ({"tp": 41, "tn": 8, "fp": 1}, {}, "insufficient", 4),
        ({"tp": 33, "fn": 3, "tn": 14}, {"conflicts": 2}, "certified", 6),
        ({"tp": 33, "fn": 3, "tn": 14}, {"conflicts": 3}, "insufficient", 5),
    ],
)
def test_the_first_rule_that_applies_decides(cells, facts, outcome, rule):
    assert decision(cells, **facts)[:2] == (outcome, rule)


@pytest.mark.parametrize(
    ("policy", "misses", "outcome"),
    [
        (Policy(strict=True), 1, "certified"),
        (Policy(strict=True), 2, "insufficient"),
        (Policy(agreement=0.96), 2, "certified"),
        (Policy(agreement=0.96), 3, "rejected"),
        (Policy(min_labels=51), 0, "insufficient"),
    ],
)
def test_a_rubric_may_tighten_the_rules(policy, misses, outcome):
    assert decision({"tp": 35 - misses, "fn": misses, "tn": 15}, policy).outcome == outcome


def fewest(n, passes):
    return next((agree for agree in range(n + 1) if passes(agree)), None)


def test_what_a_firm_certificate_takes():
    sizes = (20, 50, 100, 200, 500, 1000)
    needed = [fewest(n, lambda agree, n=n: is_firm(agree, n, Policy())) for n in sizes]
    assert needed == [None, 49, 96, 188, 462, 916]
    assert [labels_until_firm(k, 50, Policy()) for k in (49, 48, 45)] == [0, 40, None]


@pytest.mark.parametrize(
    ("rejections", "expected"),
    [
        (1, [48, 57, 75, 93, 137, 182, 361]),
        (2, [49, 58, 76, 93, 138, 183, 362]),
        (4, [50, 58, 76, 94, 139, 184, 363]),
    ],
)
def test_what_ruling_out_luck_takes(rejections, expected):
    assert expected == [
        fewest(n, lambda agree, n=n: rules_out_luck(agree, n, rejections, Policy()))
        for n in (50, 60, 80, 100, 150, 200, 400)
    ]


def test_the_luck_test_follows_a_tighter_bar():
    assert fewest(100, lambda agree: rules_out_luck(agree, 100, 1, Policy(agreement=0.95))) == 96
    assert fewest(50, lambda agree: rules_out_luck(agree, 50, 1, Policy(agreement=1))) == 50


@pytest.mark.parametrize(
    "table", [(25, 40, 0, 935), (3, 47, 60, 890), (0, 50, 0, 100), (5, 5, 5, 5)]
)
def test_fishers_test_agrees_with_scipy(table):
    from scipy import stats

    expected = stats.fisher_exact([table[:2], table[2:]]).pvalue
    assert fisher_exact(*table) == pytest.approx(expected, rel=1e-6)


def test_a_small_class_says_what_would_settle_it():
    assert decision({"tp": 47, "tn": 3}).reasons == [
        "3 fail labels so far, 10 needed: about 120 more at this rate, "
        "or add outputs that should fail."
    ]


@pytest.mark.parametrize(
    ("labels", "resolution", "expected"),
    [
        ("pass pass fail", None, "pass"),
        ("fail unsure unsure", None, "fail"),
        ("pass fail unsure", None, "conflict"),
        ("unsure unsure", None, "unsure"),
        ("pass pass", "fail", "fail"),
        ("pass fail", "unsure", "conflict"),
    ],
)
def test_the_final_label(labels, resolution, expected):
    answers = [
        Answer("c", "sample", str(n), word, True, 0) for n, word in enumerate(labels.split())
    ]
    answers += [Answer("c", "resolve", "", resolution, False, 1)] * bool(resolution)
    found = final_labels(answers)
    kind = "conflict" if found.conflicts else "unsure" if found.unsure else found.final["c"].label
    assert kind == expected


@pytest.mark.parametrize(
    ("first", "second", "same"),
    [
        ("openai:chat:Pay-Large", "openai/pay-large", True),
        ("us.anthropic.claude-opus-5-5", "claude-opus-5-5", True),
        ("judge-large (Local Model)", "openai-api/local/judge-large", True),
        ("ollama:llama3:8b", "llama3:8b", True),
        ("openai:pay-small + openai:judge", "pay-small", True),
        ("llama3:8b", "qwen:8b", False),
        ("gpt-4", "gpt-4o", False),
        ("claude-opus-5-5", "claude-opus-5-5-20261101", True),
        ("claude-opus-5-5", "us.anthropic.claude-opus-5-5-v1:0", True),
        ("claude-opus-5-5@20261101", "anthropic.claude-opus-5-5-20261101-v1:0", True),
        ("gpt-4o-2024-05-13", "gpt-4o-2024-08-06", False),
        ("pay-v1", "pay-v2", False),
        ("gpt-3.5", "claude-3.5", False),
        (None, None, False),
    ],
)
def test_model_names_are_compared_without_case_or_provider(first, second, same):
    assert same_model(first, second) is same
