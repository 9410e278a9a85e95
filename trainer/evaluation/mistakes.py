"""Where a student and the labels differ: which labels it confuses, and in which rows the label is likelier at fault."""

from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np
from scipy.sparse import csr_array

from labelwright.student import Doubt, Example, OutputField
from trainer.data.examples import Truth
from trainer.evaluation import Figures
from trainer.evaluation.answers import Answers

_MISTAKES_OF_EACH_KIND = 8
_WORST_CONFUSIONS, _EXAMPLES_OF_EACH = 6, 3
_SURE, _SURELY_NOT, _SELDOM_MISSED = 0.9, 0.02, 0.8


def surest_mistakes(answers: Answers) -> list[Figures]:
    """The misses and false alarms that the student was surest of."""
    kinds = {"false alarm": answers.given & ~answers.truth, "miss": answers.truth & ~answers.given}
    if answers.field.is_exclusive:
        kinds = {"wrong label": kinds["false alarm"]}
    mistakes = []
    for kind, wrong in kinds.items():
        sureness = np.where(wrong & answers.learned, np.abs(answers.scores - answers.truth), -1)
        for row in np.argsort(-sureness.max(axis=1), kind="stable")[:_MISTAKES_OF_EACH_KIND]:
            if sureness[row, column := sureness[row].argmax()] >= 0:
                mistake = {"kind": kind, "label": answers.names[column], "score": answers.scores[row, column]}
                mistakes.append(mistake | _quote_row(answers, row))
    return mistakes


def confusions(answers: Answers, doubted: Sequence[int]) -> Figures:
    """How often a row that had one label was given another in its place. None stands for no label.

    No row is an example twice, and those that are shown as `doubted` come last.
    """
    missed, extra = answers.truth & ~answers.given, answers.given & ~answers.truth
    missed, extra = (_or_nothing(marks, ~answers.right) for marks in (missed, extra))
    pairs = (csr_array(missed).astype(int).T @ csr_array(extra).astype(int)).tocoo()
    names, ordered = [*answers.names, None], answers.field.kind == "ordered"
    cells = list(zip(pairs.row.tolist(), pairs.col.tolist(), pairs.data.tolist(), strict=True))
    cells.sort(key=lambda cell: (-cell[2] * (abs(cell[0] - cell[1]) if ordered else 1), cell))

    worst, quoted, late = list[Figures](), set[str](), set(doubted)
    # A label that is only added or only missed is commoner than any pair, and must not crowd the pairs out.
    swaps = [cell for cell in cells if len(answers.names) not in cell[:2]][: _WORST_CONFUSIONS - 2]
    for label, given, count in islice(dict.fromkeys(swaps + cells), _WORST_CONFUSIONS):
        rows = sorted(np.flatnonzero(missed[:, label] & extra[:, given]).tolist(), key=late.__contains__)
        examples = [_quote_row(answers, row) for row in islice(_unquoted(answers, rows, quoted), _EXAMPLES_OF_EACH)]
        worst.append({"label": names[label], "given": names[given], "rows": count, "examples": examples})
    cells += [(n, n, hits) for n, hits in enumerate((answers.truth & answers.given).sum(axis=0).tolist()) if hits]
    confusion = [{"label": names[label], "given": names[given], "rows": count} for label, given, count in cells]
    return {"confusion": confusion, "worst_confusions": worst}


def _or_nothing(marks: Truth, rows: Truth) -> Truth:
    return np.column_stack([marks, rows & ~marks.any(axis=1)])


def _unquoted(answers: Answers, rows: Iterable[int], quoted: set[str]) -> Iterable[int]:
    for row in rows:
        if (words := " ".join(answers.examples[row].passage.text.casefold().split())) not in quoted:
            quoted.add(words)
            yield row


def doubted_in_test(answers: Answers) -> dict[int, Figures]:
    """By row, surest first: those that the student labels otherwise, and is sure of it."""
    extra, missed = answers.given & ~answers.truth, answers.truth & ~answers.given
    sureness = np.where(extra & (answers.scores >= _SURE), answers.scores, 0)
    if not answers.field.is_exclusive:
        # A low score says nothing against a label that the student often misses.
        found = (answers.truth & answers.given).sum(axis=0) >= _SELDOM_MISSED * answers.truth.sum(axis=0)
        sureness = np.where(missed & found & (answers.scores <= _SURELY_NOT), 1 - answers.scores, sureness)
    # Nor can it speak against a label that it never learned.
    confidence = np.where((answers.truth & ~answers.learned).any(axis=1), 0, sureness.max(axis=1))
    doubts = {}
    for row in np.argsort(-confidence, kind="stable")[: np.count_nonzero(confidence)].tolist():
        suggested = answers.given[row] if answers.field.is_exclusive else answers.truth[row] ^ (sureness[row] > 0)
        doubts[row] = _quote_row(answers, row)
        doubts[row] |= {"suggested": answers.names_in(suggested), "confidence": confidence[row]}
    return doubts


def doubted_in_training(field: OutputField, doubts: Sequence[Doubt], trained: Sequence[Example]) -> list[Figures]:
    """With its text, where `trained` has the row. One that has been given another label since is settled."""
    names = dict(zip(field.values, field.classes, strict=True))
    rows: dict[str, list[Example]] = {}
    for row in trained if doubts else ():
        rows.setdefault(str(sorted(row.ids.items())), []).append(row)

    def own(labels: Iterable[str]) -> list[str]:
        return sorted(names[label] for label in labels if label in names)

    found = []
    for doubt in sorted(doubts, key=lambda doubt: -doubt.confidence):
        labels, suggested, same = own(doubt.given), own(doubt.suggested), rows.get(str(sorted(doubt.ids.items())), [])
        if labels != suggested and (not same or labels in (own(row.labels) for row in same)):
            quote = _quote(same[0], labels) if len(same) == 1 else {"ids": doubt.ids, "labels": labels, "text": None}
            found.append(quote | {"suggested": suggested, "confidence": doubt.confidence})
    return found


def _quote_row(answers: Answers, row: int) -> Figures:
    return _quote(answers.examples[row], sorted(answers.names_in(answers.truth[row])))


def _quote(example: Example, labels: list[str]) -> Figures:
    passage = example.passage
    return {
        "ids": dict(example.ids),
        "origin": example.origin,
        "labels": labels,
        "situation": passage.situation,
        "context": passage.context,
        "text": passage.text,
        "evidence": example.evidence,
    }
