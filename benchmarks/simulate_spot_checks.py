"""How soon weekly spot checks revoke a judge, by the product's own test.

python -m benchmarks.simulate_spot_checks
"""

import random
from statistics import median

from gradetui.ledger.spot_checks import SPOT_CHECK_SIZE, revoking_check
from gradetui.model.rubric import Policy

YEAR = 52
NEVER = float("inf")


def weeks_until_revoked(agreement: list[float], runs: int, seed: int = 0) -> list[float]:
    """`agreement` is the judge's true agreement in each week."""
    chance = random.Random(seed)

    def check(rate: float) -> tuple[int, int]:
        return sum(chance.random() < rate for _ in range(SPOT_CHECK_SIZE)), SPOT_CHECK_SIZE

    bar = Policy().agreement
    return [revoking_check([*map(check, agreement)], bar) or NEVER for _ in range(runs)]


def share_by(week: int, weeks: list[float]) -> float:
    return sum(revoked <= week for revoked in weeks) / len(weeks)


def main() -> None:
    judges = {f"{rate:.0%}": [rate] * YEAR for rate in (0.5, 0.7, 0.8, 0.85, 0.9, 0.95)}
    judges["95% for 13 weeks, then 70%"] = [0.95] * 13 + [0.7] * (YEAR - 13)
    print("| True agreement | Revoked by week 4 | by week 13 | by week 52 | Median week |")
    print("| --- " * 5 + "|")
    for name, agreement in judges.items():
        weeks = weeks_until_revoked(agreement, 10_000)
        shares = " | ".join(f"{share_by(week, weeks):.1%}" for week in (4, 13, YEAR))
        usual = median(weeks)
        print(f"| {name} | {shares} | {'none' if usual == NEVER else f'{usual:g}'} |")


if __name__ == "__main__":
    main()
