"""From facts to a NetConfigQA dataset: the questions, their splits, and what guessing would score."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from random import Random

from labeler.netconfig.answers import match_key, with_hint, written
from labeler.netconfig.device_files import PLACEHOLDER
from labeler.netconfig.facts.device import Device
from labeler.netconfig.forwarding import Unknown
from labeler.netconfig.metrics import SECTIONS
from labeler.netconfig.metrics.rule import Network, Rule, Section, shuffled
from labeler.netconfig.questions import SPLITS
from labeler.tasks.scoring import percent, shown
from labelwright.schemas.common import Row
from labelwright.terminal import table

# For a metric over pairs or paths, whose cases grow with the square of the devices.
MOST_SAMPLED = 100
# Dealt in this order, every stretch of questions comes close to 70, 15 and 15 in a hundred.
_DEAL = [SPLITS[int(digit)] for digit in "00100200100020010002"]


def make_questions(devices: list[Device], seed: int) -> list[Row]:
    network, rows = Network(devices), []
    for section in SECTIONS:
        for rule in section.rules:
            # A generator for each metric, so that a new rule changes no other's questions.
            asked = _asked(section, rule, network, Random(f"{seed} {rule.metric}"))
            if section.sampled:
                rows += sorted(islice(asked, MOST_SAMPLED), key=lambda row: row["question"])
            else:
                rows += asked
    return numbered(rows)


def _asked(section: Section, rule: Rule, network: Network, chance: Random) -> Iterator[Row]:
    for case in section.cases(network, chance):
        try:
            answer = rule.answer(*case.arguments)
        except Unknown:
            continue
        raw = sorted(set(answer)) if rule.kind == "set" else answer
        question = rule.question + (f"\n[답변 형식: {rule.form}]" if rule.form else "")
        text, scope = written(raw, rule.kind), ", ".join(f"{key}={case.scope[key]}" for key in sorted(case.scope))
        explanation = f"metric `{rule.metric}` on {scope} → {text}"
        # A name that is also a secret was blanked, and its number depends on the files that a question comes with.
        if not PLACEHOLDER.search(explanation):
            yield {
                "id": None,
                "category": section.category,
                "answer_type": rule.kind,
                "level": section.level,
                "question": with_hint(question.format(**case.scope), rule.kind),
                "ground_truth": text,
                "ground_truth_raw": raw,
                "explanation": explanation,
                "evidence_hint": {"metric": rule.metric, "scope": case.scope},
                "source_files": [device.file for device in case.devices],
                "evaluation_method": "exact_match",
            }


def _metric(row: Row) -> str:
    return str(row["evidence_hint"]["metric"])


def _kind(row: Row) -> str:
    return str(row["answer_type"])


def numbered(rows: list[Row]) -> list[Row]:
    counts: Counter[str] = Counter()
    for row in rows:
        counts[_metric(row)] += 1
        row["id"] = f"{_metric(row).upper()}_{counts[_metric(row)]:04}"
    return rows


def split(rows: list[Row], seed: int) -> dict[str, list[Row]]:
    """Each metric is spread over the splits, and a rewording goes where its original does."""
    originals = shuffled((row for row in rows if "reworded_from" not in row), Random(seed))
    places = {row["id"]: name for row, name in zip(sorted(originals, key=_metric), cycle(_DEAL))}
    return {name: [row for row in rows if places[row.get("reworded_from", row["id"])] == name] for name in SPLITS}


def summary(splits: dict[str, list[Row]]) -> str:
    """A rewording counts as a question, as it does in a model's score."""
    rows = [row for each in splits.values() for row in each]
    levels = Counter(row["level"] for row in rows)
    keys = {row["id"]: match_key(row["ground_truth_raw"], row["answer_type"]) for row in rows}

    def commonest(among: list[Row]) -> Row:
        counts = Counter(keys[row["id"]] for row in among)
        return max(among, key=lambda row: counts[keys[row["id"]]])

    def score(among: list[Row], guesses: dict[str, Row], group: Callable[[Row], str]) -> str:
        right = sum(group(row) in guesses and keys[row["id"]] == keys[guesses[group(row)]["id"]] for row in among)
        return shown(percent((right, len(among))))

    cells: list[list[object]] = [["answer type", "questions", "commonest answer", "its score", "on test"]]
    in_test = _grouped(splits["test"], _kind)
    for kind, among in sorted(_grouped(rows, _kind).items()):
        best = commonest(among)
        answer = best["ground_truth"] if len(best["ground_truth"]) <= 30 else f"{best['ground_truth'][:29]}…"
        cells.append([kind, len(among), answer, *(score(part, {kind: best}, _kind) for part in (among, in_test[kind]))])
    learned = {metric: commonest(among) for metric, among in _grouped(splits["train"], _metric).items()}
    by_metric = score(splits["test"], learned, _metric)
    return "\n".join(
        [
            f"{len(rows)} questions on {len({*map(_metric, rows)})} metrics: "
            + ", ".join(f"{len(each)} {name}" for name, each in splits.items()),
            "By level: " + ", ".join(f"{levels[level]} at L{level}" for level in range(1, 6)),
            table(cells),
            f"Giving each metric's commonest answer in train, with no look at the files, scores {by_metric} on test.",
        ]
    )


def _grouped(rows: list[Row], key: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups
