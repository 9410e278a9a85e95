"""Divides a user's table into train, val and test."""

import random
from collections import defaultdict
from collections.abc import Sequence

from trainer.rows.examples import Example


def split_by_group(examples: Sequence[Example], shares: Sequence[float], seed: int) -> list[list[Example]]:
    """Whole groups go to the part that lacks most rows of their rarest label, so that rare labels reach every part."""
    groups, counts = defaultdict(list), defaultdict[str, int](int)
    for example in examples:
        groups[example.group].append(example)
        for name in example.labels:
            counts[name] += 1
    order = random.Random(seed).sample(sorted(groups), len(groups))
    parts: list[list[Example]] = [[] for _ in shares]
    placed: dict[str, list[int]] = defaultdict(lambda: [0] * len(shares))
    for members in sorted((groups[name] for name in order), key=len, reverse=True):
        present = {name for example in members for name in example.labels}
        sizes = placed[min(present, key=lambda name: (counts[name], name), default="")]
        total = sum(sizes) + len(members)
        part = max(range(len(shares)), key=lambda n: shares[n] * total - sizes[n])
        sizes[part] += len(members)
        parts[part] += members
    return parts
