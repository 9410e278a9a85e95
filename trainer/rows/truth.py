"""Labels as arrays, with a row for each example and a column for each label."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trainer.rows.examples import Example

Scores = NDArray[np.float64]
Truth = NDArray[np.bool_]


def truth_of(examples: Sequence[Example], names: Sequence[str]) -> Truth:
    return np.array([[name in row.labels for name in names] for row in examples], dtype=bool).reshape(-1, len(names))


def truth_in_context(examples: Sequence[Example], names: Sequence[str]) -> Truth:
    """The labels of any reply to each row's context. A control answers the same crisis as its injected twin."""
    in_context: dict[object, frozenset[str]] = defaultdict(frozenset)
    for row in examples:
        in_context[row.group, row.passage.context] |= row.labels
    return np.array([[name in in_context[row.group, row.passage.context] for name in names] for row in examples])
