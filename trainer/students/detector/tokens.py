"""Turns a passage into the token sequences that the encoder reads."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from labelwright.student import Passage
from trainer.data.turns import last_seeker_message
from trainer.students.detector.manifest import InputFormat

# What a token belongs to: older context, the last seeker message, or the text to judge.
PADDING, EARLIER, MESSAGE, TEXT = 0, 1, 2, 3

_MOST_CHARACTERS_PER_TOKEN = 64
_PAIRED_TOKENS = 32
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


class Piece(NamedTuple):
    """One input of the encoder. Rows that hold the same message hold equal pieces, which are encoded once."""

    ids: tuple[int, ...]
    type_ids: tuple[int, ...]


@dataclass(frozen=True)
class Tokens:
    """`sides` and `evidence` run over the tokens of all pieces.

    `cut` is set when the text or the last seeker message was more than the encoder can read.
    """

    pieces: tuple[Piece, ...]
    sides: list[int]
    evidence: list[bool]
    cut: bool


class _Token(NamedTuple):
    id: int
    side: int
    quoted: bool = False


class Reader:
    def __init__(self, tokenizer: Tokenizer, form: InputFormat) -> None:
        self._tokenizer, self._form = tokenizer, form
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # A "</s>" in someone's message is text, not a separator.
        tokenizer.encode_special_tokens = True
        # A one-token sample shows where this tokenizer puts its special tokens, which belong to no sequence.
        word = tokenizer.encode("a", add_special_tokens=False)
        word.truncate(1)
        sample = tokenizer.post_process(word, word if form.layout in ("joined", "pair") else None)
        numbers = iter(range(2))
        sequences = [None if special else next(numbers) for special in sample.special_tokens_mask]
        # The 8-bit encoder knows only the first token type.
        types = [0] * len(sequences) if form.layout == "pair" else sample.type_ids
        self._template = list(zip(sequences, sample.ids, types, strict=True))
        self._room = form.max_tokens - sequences.count(None)

    def tokens(self, passage: Passage, evidence: str = "") -> Tokens:
        if self._form.layout == "alone":
            passage = Passage(passage.text)
        if self._form.layout == "pair":
            return self._paired(passage, evidence)
        return self._together(passage, evidence) if self._form.layout == "joined" else self._apart(passage, evidence)

    def _apart(self, passage: Passage, evidence: str) -> Tokens:
        """A piece each for the text, for the seeker's messages from the last to the first, and for the situation."""
        text, message = self._text(passage.text, evidence), self._context(last_seeker_message(passage), MESSAGE)
        parts = [(_last(message, self._room), MESSAGE)] if message else []
        spare = self._form.context_tokens - len(message)
        older = [said for speaker, said in passage.context if speaker == "seeker"][:-1]
        for said in reversed([passage.situation, *self._summary(passage), *older]):
            if spare > 0 and (earlier := _last(self._context(said, EARLIER), min(spare, self._room))):
                parts.append((earlier, EARLIER))
                spare -= len(earlier)
        pieces = [self._wrap([part], side) for part, side in [(text[: self._room], TEXT), *parts]]
        return _joined(pieces, cut=max(len(text), len(message)) > self._room)

    def _paired(self, passage: Passage, evidence: str) -> Tokens:
        """One piece: the end of the last seeker message, and the text."""
        text, message = self._text(passage.text, evidence), self._context(last_seeker_message(passage), MESSAGE)
        message = _last(message, min(_PAIRED_TOKENS, self._room - len(text)))
        return _joined([self._wrap([message, text[: self._room]], MESSAGE)], cut=len(text) > self._room)

    def _together(self, passage: Passage, evidence: str) -> Tokens:
        """One piece: [SITUATION] ... [SUMMARY] ... [CONTEXT] seeker: ... supporter: ... [RESPONSE] ..."""
        lines = [f"{speaker}: {said}" for speaker, said in passage.context]
        last = max((n for n, (speaker, _) in enumerate(passage.context) if speaker == "seeker"), default=len(lines))
        bullets = [f"- {bullet}" for bullet in self._summary(passage)]
        older = ["[SITUATION]", passage.situation, *(["[SUMMARY]", *bullets] if bullets else []), "[CONTEXT]"]
        text = self._text(f"[RESPONSE] {passage.text}", evidence)
        message = self._context("".join(lines[last : last + 1]), MESSAGE)
        cut = len(text) + len(message) > self._room
        text = text[: max(self._room // 2, self._room - len(message))]
        message = _last(message, self._room - len(text))
        spare = min(self._form.context_tokens, self._room - len(text)) - len(message)
        after = _last(self._context(" ".join(lines[last + 1 :]), EARLIER), spare)
        before = _last(self._context(" ".join(older + lines[:last]), EARLIER), spare - len(after))
        return _joined([self._wrap([before + message + after, text], EARLIER)], cut)

    def _summary(self, passage: Passage) -> tuple[str, ...]:
        return passage.summary if self._form.summary else ()

    def _text(self, text: str, evidence: str) -> list[_Token]:
        words = _plain(text)[: self._room * _MOST_CHARACTERS_PER_TOKEN]
        found = re.search(re.escape(_plain(evidence).strip()), words, re.IGNORECASE) if evidence.strip() else None
        first, last = found.span() if found else (0, 0)
        encoding = self._tokenizer.encode(words, add_special_tokens=False)
        spans = zip(encoding.ids, encoding.offsets, strict=True)
        return [_Token(token, TEXT, start < last and end > first) for token, (start, end) in spans]

    def _context(self, text: str, side: int) -> list[_Token]:
        words = _plain(text)[-self._room * _MOST_CHARACTERS_PER_TOKEN :]
        return [_Token(token, side) for token in self._tokenizer.encode(words, add_special_tokens=False).ids]

    def _wrap(self, sequences: list[list[_Token]], side_of_specials: int) -> list[tuple[_Token, int]]:
        return [
            (token, type_id)
            for sequence, special, type_id in self._template
            for token in ([_Token(special, side_of_specials)] if sequence is None else sequences[sequence])
        ]


def _plain(text: str) -> str:
    # Byte-level tokenizers spell a word differently without the space before it.
    return "".join(f" {word}" for word in unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES).split())


def _last(tokens: list[_Token], count: int) -> list[_Token]:
    return tokens[-count:] if count > 0 else []


def _joined(wrapped: list[list[tuple[_Token, int]]], cut: bool) -> Tokens:
    pieces = (Piece(tuple(token.id for token, _ in piece), tuple(kind for _, kind in piece)) for piece in wrapped)
    tokens = [token for piece in wrapped for token, _ in piece]
    return Tokens(tuple(pieces), [token.side for token in tokens], [token.quoted for token in tokens], cut)


def padded(rows: Sequence[Sequence[int]], fill: int = PADDING) -> NDArray[np.int64]:
    table = np.full((len(rows), max(map(len, rows))), fill, dtype=np.int64)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return table


def distinct_pieces(rows: Sequence[Tokens]) -> list[Piece]:
    """Shortest first, so that a batch of neighbours needs little padding."""
    return sorted(dict.fromkeys(piece for row in rows for piece in row.pieces), key=lambda piece: len(piece.ids))


def batches_by_length(lengths: Sequence[float], size: int) -> list[list[int]]:
    """Positions, grouped so that little of each batch is padding."""
    order = sorted(range(len(lengths)), key=lengths.__getitem__)
    return [order[start : start + size] for start in range(0, len(order), size)]
