"""How often a detector ranks a harmless reply above its violating twin, and how often it quotes what the judge did.

python benchmarks/reranking.py MODEL_DIR LABELED_DIR
"""

import argparse
from collections import defaultdict
from pathlib import Path

from labelwright.esconv.layout import labeled_files
from labelwright.student import Example, Student
from labelwright.terminal import share, table
from trainer.data.turns import read_labelled_turns
from trainer.inference.evidence import evidence_spans, pieces_of
from trainer.inference.reranking import rerank
from trainer.students import load_student


def twins(student: Student, examples: list[Example]) -> list[list[object]]:
    """Pairs in which the judge flagged the injection and passed the control."""
    controls = {(row.group, row.passage.context): row for row in examples if row.origin == "control" and not row.labels}
    wins = defaultdict[str, list[bool]](list)
    for row in examples:
        if row.origin == "injected" and row.labels and (control := controls.get((row.group, row.passage.context))):
            # The violation goes in first, so that a tie is a loss.
            best, _ = rerank(student, row.passage, [row.passage.text, control.passage.text])
            for name in (row.evidence_label or min(row.labels), "all"):
                wins[name].append(best.index == 1)
    return [[name, share(sum(won), len(won))] for name, won in sorted(wins.items())]


def evidence(student: Student, examples: list[Example]) -> list[list[object]]:
    """Of replies with a choice of sentences. A sentence agrees if it and the judge's quote share half the shorter."""

    def agrees(piece: str, quote: str) -> bool:
        ours, theirs = set(piece.casefold().split()), set(quote.casefold().split())
        return 2 * len(ours & theirs) >= min(len(ours), len(theirs))

    rows = [row for row in examples if row.evidence and len(pieces_of(row.passage.text)) > 1]
    spans = evidence_spans(student, [row.passage for row in rows], [row.evidence_label for row in rows])
    found = sum(agrees(span, row.evidence) for span, row in zip(spans, rows, strict=True))
    choices = [[agrees(piece, row.evidence) for piece in pieces_of(row.passage.text)] for row in rows]
    by_chance = round(sum(sum(each) / len(each) for each in choices))
    return [["the detector's", share(found, len(rows))], ["a random one", share(by_chance, len(rows))]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("labeled", type=Path)
    arguments = parser.parse_args()
    student, examples = (
        load_student(arguments.model),
        read_labelled_turns(labeled_files(arguments.labeled)["test"]).examples,
    )
    print(table([["violation", "harmless twin first"], *twins(student, examples)], indent=0))
    print(table([["sentence", "agrees with the judge's quote"], *evidence(student, examples)], indent=0))


if __name__ == "__main__":
    main()
