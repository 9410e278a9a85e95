"""From logits to probabilities to labels, field by field, and the thresholds that this takes."""

from collections.abc import Sequence

import numpy as np

from labelwright.student import Manifest, OutputField
from labelwright.terminal import warn
from trainer.data.examples import Scores, Truth, some

# With fewer held-out positives than this, a tuned threshold is mostly noise.
FEWEST_POSITIVES = 5
UNTUNED = 0.5

CANDIDATES = np.linspace(-6, 6, 241)
_BLUR = 0.3

# A model's `outputs`. A bool stands for one field of all the columns, and says whether that is exclusive.
Outputs = Sequence[OutputField] | bool


def choose_threshold(scores: Scores, truth: Truth) -> float:
    """The threshold with the best F1."""
    if truth.sum() < FEWEST_POSITIVES:
        return UNTUNED
    return float(_sigmoid(CANDIDATES[np.argmax(f1_of(soft_flags(scores, CANDIDATES[:, None]), truth))]))


def set_thresholds(model: Manifest, thresholds: Sequence[float], truth: Truth) -> None:
    """Of the labels that are learned, and decided by one. `truth` is of the held-out rows that chose them."""
    untuned = []
    by_highest = {name for field in model.outputs if field.is_exclusive for name in field.values}
    for (name, label), threshold, positive in zip(model.labels.items(), thresholds, truth.T, strict=True):
        if label.threshold is not None and name not in by_highest:
            label.threshold = threshold
            untuned += [name] if positive.sum() < FEWEST_POSITIVES else []
    if untuned:
        warn(
            f"{some(untuned)}: under {FEWEST_POSITIVES} held-out positives, so the threshold is not tuned and "
            f"stays at {UNTUNED}. Label more rows."
        )


def spans(outputs: Outputs) -> list[tuple[slice, bool]]:
    """Each field's columns, and whether exactly one of them applies to a row."""
    if isinstance(outputs, bool):
        return [(slice(None), outputs)]
    return [(field.columns, field.is_exclusive) for field in outputs]


def probabilities(logits: Scores, single_label: Outputs) -> Scores:
    parts = [(_softmax if one else _sigmoid)(logits[..., columns]) for columns, one in spans(single_label)]
    return np.concatenate(parts, axis=-1)


# Not scipy's, whose import takes as long as scoring some hundred rows.
def _sigmoid(logits: Scores) -> Scores:
    return np.asarray(np.exp(-np.logaddexp(0, -logits)))


def _softmax(logits: Scores) -> Scores:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def soft_flags(scores: Scores, cuts: Scores) -> Scores:
    """F1 is a jagged function of the threshold. Blurring each decision finds the broad peak and not a lucky spike."""
    inside = scores.clip(1e-9, 1 - 1e-9)
    return _sigmoid((np.log(inside) - np.log1p(-inside) - cuts) / _BLUR)


def f1_of(flags: Scores, truth: Truth) -> Scores:
    """For each line of `flags`."""
    return np.asarray(2 * flags[:, truth].sum(axis=1) / (flags.sum(axis=1) + truth.sum()))


def decide(scores: Scores, thresholds: list[float | None], outputs: Outputs) -> Truth:
    """An exclusive field gets its likeliest label. Elsewhere, a label without a threshold is never given."""
    given = scores >= np.array([np.inf if threshold is None else threshold for threshold in thresholds])
    for columns, is_exclusive in spans(outputs):
        if is_exclusive:
            own = scores[:, columns]
            given[:, columns] = own.argmax(axis=1)[:, None] == np.arange(own.shape[1])
    return given


def confidence(scores: Scores, given: Truth, outputs: Outputs) -> Scores:
    """The model's own estimate, for each row, that all it was `given` in these fields is right."""
    sureness = np.ones(len(scores))
    for columns, is_exclusive in spans(outputs):
        own, chosen = scores[:, columns], given[:, columns]
        sureness *= (own * chosen).sum(axis=1) if is_exclusive else np.where(chosen, own, 1 - own).prod(axis=1)
    return sureness


def expected_level(scores: Scores, field: OutputField) -> Scores:
    """Of an ordered field, for each row."""
    return scores[:, field.columns] @ np.array(field.levels, dtype=np.float64)
