"""The longest common subsequence, on which scores of ordered answers rest."""

from collections.abc import Hashable, Sequence


def common_length(first: Sequence[Hashable], second: Sequence[Hashable]) -> int:
    """The usual table, with each row held as the bits of one integer, so that a long text costs little."""
    places: dict[Hashable, int] = {}
    for position, item in enumerate(first):
        places[item] = places.get(item, 0) | 1 << position
    unmatched = every = (1 << len(first)) - 1
    for item in second:
        matched = unmatched & places.get(item, 0)
        unmatched = ((unmatched + matched) | (unmatched - matched)) & every
    return len(first) - unmatched.bit_count()
