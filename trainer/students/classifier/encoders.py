"""How a compiled encoder reads a table's rows."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self, TypeVar

import numpy as np
from pydantic import BaseModel
from tokenizers import Encoding, Tokenizer

from labelwright.student import Passage
from trainer.students.networks.compiled import CompiledEncoder, Floats

Item = TypeVar("Item")

# Few enough that the longest texts' states take little memory.
ROWS_AT_ONCE = 64

_GRAPH, _TOKENIZER = "encoder.int8.onnx", "tokenizer.json"
_MOST_CHARACTERS = 32_000
_VECTOR_TOKENS = 95
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def spread(items: Sequence[Item], count: int) -> list[Item]:
    """At most `count`, from all over a table that may be sorted."""
    return list(items[:: max(1, -(-len(items) // count))])


def sides_of(passages: Sequence[Passage], has_context: bool) -> list[list[str]]:
    """The rows' texts, and then their contexts if the model reads any."""
    sides = [[row.text for row in passages]]
    if has_context:
        sides.append([" ".join(text for _, text in row.context)[-_MOST_CHARACTERS:] for row in passages])
    return [[_plain(text[:_MOST_CHARACTERS]) for text in side] for side in sides]


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES).split())


class EncoderInfo(BaseModel):
    name: str
    layers: list[int]
    prefix: str
    max_tokens: int
    tuning_epochs: int = 0


class Tokens(NamedTuple):
    """Of each row. `starts` says where its text begins, after its context, and is empty if no context is read."""

    ids: list[list[int]]
    cut: list[bool]
    starts: list[int]

    def sides(self, rows: Sequence[int], states: Sequence[Item]) -> list[Sequence[Item]]:
        """Those rows' states, as their texts' and then their contexts'."""
        if not self.starts:
            return [states]
        pairs = [(own, self.starts[row]) for row, own in zip(rows, states, strict=True)]
        return [[own[start:] for own, start in pairs], [own[:start] for own, start in pairs]]  # type: ignore[index]


class Reader:
    def __init__(self, info: EncoderInfo, tokenizer: Tokenizer) -> None:
        self.info, self.tokenizer = info, tokenizer
        tokenizer.no_padding()
        tokenizer.no_truncation()
        # A "</s>" in someone's text is text, not a separator.
        tokenizer.encode_special_tokens = True

    def tokens(self, texts: Sequence[str], contexts: Sequence[str] = ()) -> Tokens:
        """A row is read as one sequence. A long text keeps its start, and a long context its end."""
        room = self.info.max_tokens - self.tokenizer.num_special_tokens_to_add(bool(contexts))
        tokens = Tokens([], [], [])
        for n, text in enumerate(texts):
            own, context = self._encode(text), self._encode(contexts[n]) if contexts else None
            tokens.cut.append(len(own) + len(context or ()) > room)
            own.truncate(room - min(len(context or ()), room // 2))
            if context is None:
                tokens.ids.append(self.tokenizer.post_process(own).ids)
            else:
                context.truncate(room - len(own), direction="left")
                tokens.ids.append(self.tokenizer.post_process(context, own).ids)
                tokens.starts.append(1 + len(context))
        return tokens

    def _encode(self, text: str) -> Encoding:
        return self.tokenizer.encode(self.info.prefix + text, add_special_tokens=False)


class Encoder(CompiledEncoder):
    """Runs in 8 bits, in training as in prediction, so that the heads learn from the very states that they will get."""

    def __init__(self, reader: Reader, graph: bytes | Path) -> None:
        super().__init__(graph)
        self.reader, self._graph = reader, graph

    def vectors(self, texts: Sequence[str]) -> Floats:
        """The mean state of each text's start, which says enough to tell like from unlike."""
        rows = [ids[:_VECTOR_TOKENS] + ids[_VECTOR_TOKENS:][-1:] for ids in self.reader.tokens(texts).ids]
        parts = (self.states(rows[start : start + ROWS_AT_ONCE]) for start in range(0, len(rows), ROWS_AT_ONCE))
        return np.array([states.mean(axis=0) for part in parts for states in part])

    def save(self, folder: Path) -> None:
        (folder / _GRAPH).write_bytes(self._graph if isinstance(self._graph, bytes) else self._graph.read_bytes())
        self.reader.tokenizer.save(str(folder / _TOKENIZER), pretty=False)

    @classmethod
    def load(cls, info: EncoderInfo, folder: Path) -> Self:
        return cls(Reader(info, Tokenizer.from_file(str(folder / _TOKENIZER))), folder / _GRAPH)
