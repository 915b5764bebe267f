"""What the gate's rule on overturning buys, and how sharp its estimate of the true rate is.

python -m benchmarks.simulate_gate overturning
python -m benchmarks.simulate_gate estimate LABELS.csv VERDICTS.csv

The estimate is set beside ppi_py's and judgy's where those are installed.
"""

import csv
import random
from collections import Counter
from fractions import Fraction
from importlib.util import find_spec
from statistics import mean

import click
from scipy.special import betaincinv

from gradetui.gate.estimate import Stratum, labelled_rate
from gradetui.gate.evidence import CriterionEvidence
from gradetui.gate.outcomes import PASSED, RunRow, failed
from gradetui.gate.rules import likely_misses
from gradetui.ledger.statistics import count

OUTPUTS, THRESHOLD = 200, Fraction(95, 100)
CERTIFIED_FAILS = 20
JUDGES = ((0.97, 0.95), (0.95, 0.9), (0.93, 0.85), (0.95, 0.8))  # right on passes, and on fails
ROWS = [RunRow(str(key), str(key), key) for key in range(1, OUTPUTS + 1)]


def opening_rates(true_fails, on_passes, on_fails, runs, seed=0):
    """How often `label --disputed` opens the gate: without the rule, and with it."""
    chance, without, with_rule = random.Random(seed), 0, 0
    truth = {row.key: "fail" if row.key <= true_fails else "pass" for row in ROWS}
    for _ in range(runs):
        missed = CERTIFIED_FAILS
        while 5 * missed > CERTIFIED_FAILS:  # or it would have no certificate
            missed = sum(chance.random() > on_fails for _ in range(CERTIFIED_FAILS))
        passing = {"pass": on_passes, "fail": 1 - on_fails}
        verdicts = {k: "pass" if chance.random() < passing[v] else "fail" for k, v in truth.items()}
        fails = [key for key in verdicts if verdicts[key] == "fail"]
        decoys = chance.sample([key for key in verdicts if verdicts[key] == "pass"], len(fails))
        labels = {key: truth[key] for key in (*fails, *decoys)}
        final = verdicts | labels
        if list(final.values()).count("pass") >= THRESHOLD * OUTPUTS:
            results = [(row, PASSED if final[row.key] == "pass" else failed("")) for row in ROWS]
            cells = Counter({("fail", "pass"): missed, ("fail", "fail"): CERTIFIED_FAILS - missed})
            evidence = CriterionEvidence(
                rows=[], outcomes=[], verdicts=verdicts, labels=labels, measured=[count(cells)]
            )
            without += 1
            with_rule += likely_misses(evidence, results, THRESHOLD) is None
    return without / runs, with_rule / runs


def ours(labelled, others):
    """Each takes (human, judge) pairs, true for a pass, and gives a 95% interval."""

    def stratum(verdict):
        humans = [human for human, judge in labelled if judge == verdict]
        size = len(humans) + sum(judge == verdict for _, judge in others)
        return Stratum(size, len(humans), sum(humans))

    found = labelled_rate(stratum(True), stratum(False))
    return found.interval if found else (0, 1)


def labels_alone(labelled, others):
    passes = sum(human for human, _ in labelled)
    fails = len(labelled) - passes
    low = betaincinv(passes, fails + 1, 0.025) if passes else 0
    return low, betaincinv(passes + 1, fails, 0.975) if fails else 1


def ppi(labelled, others):
    import numpy as np
    from ppi_py import ppi_mean_ci

    humans, verdicts = np.array(labelled, float).T
    low, high = ppi_mean_ci(humans, verdicts, np.array(others, float)[:, 1], alpha=0.05)
    return float(low[0]), float(high[0])


def judgy(labelled, others):
    from judgy import estimate_success_rate

    humans, verdicts = ([int(value) for value in column] for column in zip(*labelled, strict=True))
    unlabelled = [int(judge) for _, judge in others]
    try:
        return estimate_success_rate(humans, verdicts, unlabelled, bootstrap_iterations=500)[1:]
    except (ValueError, RuntimeError):  # it refuses a sample on which the judge looks useless
        return 0, 1


def width_and_coverage(method, pairs, labels, runs, seed=0):
    """The interval's mean width, and how often it holds the share that people passed."""
    chance, truth = random.Random(seed), mean(human for human, _ in pairs)
    shuffles = (chance.sample(pairs, len(pairs)) for _ in range(runs))
    intervals = [method(order[:labels], order[labels:]) for order in shuffles]
    covered = mean(bool(low <= truth <= high) for low, high in intervals)
    return mean(float(high - low) for low, high in intervals), covered


def read_pairs(labels_file, verdicts_file):
    def column(file, name):
        with open(file, encoding="utf-8", newline="") as rows:  # noqa: PTH123
            return {row["id"]: row[name] == "pass" for row in csv.DictReader(rows)}

    labels, verdicts = column(labels_file, "label"), column(verdicts_file, "verdict")
    return [(labels[id], verdicts[id]) for id in labels if id in verdicts]


@click.group()
def main():
    """Print a Markdown table."""


@main.command()
@click.option("--runs", default=2000)
def overturning(runs):
    click.echo("| Judge is right on passes, on fails | True 94%: without, with | True 96% |")
    click.echo("| --- | --- | --- |")
    for judge in JUDGES:
        rates = (opening_rates(fails, *judge, runs) for fails in (12, 8))
        cells = [f"{first:.0%}, {second:.0%}" for first, second in (judge, *rates)]
        click.echo(f"| {' | '.join(cells)} |")


@main.command()
@click.argument("labels_file")
@click.argument("verdicts_file")
@click.option("--runs", default=1000)
def estimate(labels_file, verdicts_file, runs):
    pairs = read_pairs(labels_file, verdicts_file)
    methods = {"labels alone": labels_alone, "gradetui": ours}
    methods |= {name: one for name, one in (("ppi_py", ppi), ("judgy", judgy)) if find_spec(name)}
    click.echo("| Labels | Method | Width | Of the labels' own | Covers |\n" + "| --- " * 5 + "|")
    for labels in (50, 100):
        found = {name: width_and_coverage(m, pairs, labels, runs) for name, m in methods.items()}
        for name, (width, covered) in found.items():
            ratio = width / found["labels alone"][0]
            click.echo(f"| {labels} | {name} | {width:.1%} | {ratio:.2f} | {covered:.1%} |")


if __name__ == "__main__":
    main()
