"""How often the audit's 95% intervals hold the true figure, over random samples of simulated files.

python -m benchmarks.audit_coverage [TRIALS]
"""

import random
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import chain

from labeler.quality.audit.estimates import Said, label_figures

FIGURES = ("precision", "recall", "kappa", "rate")
TURNS = 4


@dataclass(frozen=True)
class Scenario:
    """With `dependent`, a dialogue's turns are all alike: the most that they can depend on each other."""

    name: str
    rate: float
    recall: float
    false_alarms: float
    failures: float = 0
    dependent: bool = False
    by_dialogue: bool = False


SCENARIOS = [
    Scenario("common label, good judge", 0.3, 0.9, 0.05),
    Scenario("common label, coin-toss judge", 0.5, 0.5, 0.5),
    Scenario("5% label", 0.05, 0.7, 0.02),
    Scenario("1% label, near-perfect judge", 0.01, 0.95, 0.001),
    Scenario("1% label, over-eager judge", 0.01, 0.8, 0.1),
    Scenario("10% label, mostly missed", 0.1, 0.1, 0.005),
    Scenario("a tenth of rows fail", 0.15, 0.8, 0.03, failures=0.1),
    Scenario("dependent turns", 0.1, 0.8, 0.03, dependent=True),
    Scenario("dependent turns, gold by dialogue", 0.1, 0.8, 0.03, dependent=True, by_dialogue=True),
]


def simulated_file(scenario: Scenario, chance: random.Random, dialogues: int = 2500) -> list[list[tuple[Said, bool]]]:
    def row() -> tuple[Said, bool]:
        is_true = chance.random() < scenario.rate
        if chance.random() < scenario.failures * (2 if is_true else 0.8):
            return None, is_true
        return chance.random() < (scenario.recall if is_true else scenario.false_alarms), is_true

    return [[row()] * TURNS if scenario.dependent else [row() for _ in range(TURNS)] for _ in range(dialogues)]


def true_figures(rows: list[tuple[Said, bool]]) -> dict[str, float]:
    """Worked out here, so that a mistake in the product's formulas shows as a loss of coverage."""
    share = {pair: count / len(rows) for pair, count in Counter(rows).items()}
    yes = sum(share.get((True, truth), 0) for truth in (True, False))
    rate, found = sum(is_true for _, is_true in rows) / len(rows), share[True, True]
    by_chance = yes * rate + (1 - yes) * (1 - rate)
    kappa = (found + share[False, False] + share.get((None, False), 0) - by_chance) / (1 - by_chance)
    return {"precision": found / yes, "recall": found / rate, "kappa": kappa, "rate": rate}


def coverage(scenario: Scenario, size: int, trials: int) -> dict[str, float]:
    """For each figure, the share of samples that define it in which its interval holds. Also the rate's mean width."""
    chance = random.Random(f"{scenario.name} {size}")
    dialogues = simulated_file(scenario, chance)
    rows = list(chain(*dialogues))
    truth, everywhere = true_figures(rows), Counter(said for said, _ in rows)
    defined, held, width = Counter[str](), Counter[str](), 0.0
    for _ in range(trials):
        drawn = chain(*chance.sample(dialogues, size // TURNS)) if scenario.by_dialogue else chance.sample(rows, size)
        figures = label_figures("", everywhere, Counter(drawn), 1 / TURNS if scenario.by_dialogue else 1)
        for name in FIGURES:
            if estimate := getattr(figures, name):
                defined[name] += 1
                held[name] += estimate.low <= truth[name] <= estimate.high
                width += (estimate.high - estimate.low) * (name == "rate")
    return {name: held[name] / defined[name] for name in FIGURES} | {"width": width / trials}


def main(trials: int = 2000) -> None:
    sizes = (20, 100, 400)
    print(f"Lowest coverage over samples of {sizes} rows, {trials:,} trials each; the rate's width at {sizes[1]}.\n")
    print(f"| Scenario | {' | '.join(FIGURES)} | width |\n|---|---|---|---|---|---|")
    for scenario in SCENARIOS:
        results = [coverage(scenario, size, trials) for size in sizes]
        lowest = (f"{min(result[name] for result in results):.1%}" for name in FIGURES)
        print(f"| {scenario.name} | {' | '.join(lowest)} | {100 * results[1]['width']:.1f} points |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
