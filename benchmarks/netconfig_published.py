"""How many of a published NetConfigQA file's answers the rules give too, and each one that differs.

python benchmarks/netconfig_published.py QUESTIONS.json XML_DIR
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path

from labeler.netconfig.answers import match_key
from labeler.netconfig.dataset import make_questions
from labeler.netconfig.facts.reading import read_devices
from labeler.netconfig.questions import question_of, read_dataset, right_answer


def fits(published: dict, ours: dict) -> bool:
    """Ours may say more, such as a flow's address. The published levels 4 and 5 have names in lower case."""
    return all(str(ours.get(key)).casefold() == str(value).casefold() for key, value in published.items())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("questions", type=Path)
    parser.add_argument("devices", type=Path)
    arguments = parser.parse_args()
    devices, ours = read_devices(arguments.devices), defaultdict(list)
    managed = {device.address for device in devices}
    for row in make_questions(devices, seed=42):
        scope = row["evidence_hint"]["scope"]
        # A published path is the one to the management address.
        if "dst_ip" not in scope or scope["dst_ip"] in managed:
            ours[row["evidence_hint"]["metric"]].append(row)
    counts = defaultdict(Counter)
    for _, row in read_dataset(arguments.questions, None):
        kind, hint = question_of(row).answer_type, row["evidence_hint"]
        found = [each for each in ours[hint["metric"]] if fits(hint["scope"], each["evidence_hint"]["scope"])]
        if len(found) != 1:
            outcome = "not asked"
        elif match_key(right_answer(row, kind), kind) == match_key(
            found[0]["ground_truth_raw"], found[0]["answer_type"]
        ):
            outcome = "same"
        else:
            outcome = "different"
        counts["levels 1-3" if str(row["level"])[-1] in "123" else "levels 4-5"][outcome] += 1
        if outcome != "same":
            answer = found[0]["ground_truth"] if outcome == "different" else "(not asked)"
            print(f"{row['id']}\n  published: {row['ground_truth']}\n  ours:      {answer}")
    for levels, count in sorted(counts.items()):
        print(f"{levels}: {count['same'] / count.total():.1%} of {count.total()}", dict(count))


if __name__ == "__main__":
    main()
