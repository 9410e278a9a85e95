"""TF-IDF of words, pairs of words and runs of characters.

Not scikit-learn's: importing that takes as long as scoring a thousand rows, and it cuts up each word again and again.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, pairwise, repeat
from typing import Any, Self

import numpy as np
from scipy import sparse

from trainer.students.networks.compiled import Floats

_WORD = re.compile(r"\w+|[^\w\s]")
_MOST_CHARACTERS = 4000


def _words(text: str) -> list[str]:
    words = _WORD.findall(text)
    return words + list(map(" ".join, pairwise(words)))


def _runs(text: str) -> list[str]:
    return list(chain.from_iterable(map(_runs_in, text.split())))


@lru_cache(20_000)
def _runs_in(word: str) -> list[str]:
    # Taken apart, Korean syllables share their letters. In Chinese one character is already a word.
    spaced = f" {unicodedata.normalize('NFD', word)} "
    runs = [spaced[start : start + size] for size in range(2, 6) for start in range(len(spaced) - size + 1)]
    return runs + [character for character in word if unicodedata.east_asian_width(character) == "W"]


# Each with the most terms that are kept.
_KINDS = {_words: 20_000, _runs: 40_000}


@dataclass(frozen=True)
class Terms:
    """A block of columns for each side of a row and each kind of term. It needs no labels."""

    columns: Sequence[dict[str, int]]
    idfs: Sequence[Floats]

    @classmethod
    def fit(cls, sides: Sequence[Sequence[str]]) -> Self:
        """Keeps the commonest terms, of those that are in two rows or more."""
        columns, idfs = [], []
        for rows, most in zip(_blocks(sides), [*_KINDS.values()] * len(sides), strict=True):
            counts = Counter(chain.from_iterable(dict.fromkeys(terms) for terms in rows)).most_common(most)
            kept = {term: count for term, count in counts if count > 1}
            columns.append({term: n for n, term in enumerate(kept)})
            idfs.append(1 + np.log((1 + len(sides[0])) / (1 + np.array([*kept.values()], np.float32))))
        return cls(columns, idfs)

    def features(self, sides: Sequence[Sequence[str]]) -> Any:
        """A sparse [row, term]. A row has length 1 in each block."""
        blocks = []
        for rows, columns, idf in zip(_blocks(sides), self.columns, self.idfs, strict=True):
            found = [np.fromiter(map(columns.get, terms, repeat(-1)), np.int32, len(terms)) for terms in rows]
            places = np.repeat(np.arange(len(found), dtype=np.int32), [len(own) for own in found])
            known = (terms := np.concatenate(found)) >= 0
            counts = np.ones(known.sum(), np.float32), (places[known], terms[known])
            block = sparse.csr_matrix(counts, (len(found), len(idf)))
            block.data = (1 + np.log(block.data)) * idf[block.indices]
            block.data /= np.repeat(np.sqrt(block.power(2).sum(axis=1).A1), np.diff(block.indptr))
            blocks.append(block)
        return sparse.hstack(blocks, "csr", np.float32)


def _blocks(sides: Sequence[Sequence[str]]) -> Iterator[Iterator[list[str]]]:
    # The mark is in every row, so that texts which share no word still have a term.
    return (map(kind, (f"^ {text[:_MOST_CHARACTERS].lower()}" for text in texts)) for texts in sides for kind in _KINDS)
