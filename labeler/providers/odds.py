"""Boils a reply's logprobs down to what a confidence needs, so that the journal stays small.

Tokens are joined as bytes, since one may hold part of a character, and the JSON is found in those bytes, since they may
also hold thinking that the reply's text lacks. No schema is needed: a batch's replies come without theirs.
"""

import math
import re
from bisect import bisect_right
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import accumulate
from typing import Any

import orjson

from labeler.engine.questions import ENDED, Odds

# OpenAI's newer models allow no more.
ALTERNATIVES = 5

_STRING = rb'"(?:[^"\\]|\\.)*+"'
_PARTS = re.compile(rb"(%b)\s*:|(%b|[-+.\w]+)|([{\[])|[}\]]" % (_STRING, _STRING))
_WHOLE = re.compile(rb"%b|[-+.\w]+(?=[\s,}\]])" % _STRING)
_LONGEST_LABEL = 200
# Without the schema, this tells most labels from prose.
_MOST_WORDS = 8
# Servers give -9999 or -100 for a token that was ruled out or not measured.
_RULED_OUT = -100
_NEGLIGIBLE = 5e-5
# Room for empty thinking tags and a code fence. More than that before the answer is reasoning.
_LONGEST_PREAMBLE = 40
_MOST_IN_ALL = 1.01


def read_odds(logprobs: Any, text: str, fields: Collection[str]) -> Odds | None:
    """`logprobs` is as OpenAI gives it. With no `fields`, every short value is kept. None if nothing can be told."""
    with suppress(AttributeError, LookupError, TypeError, ValueError, OverflowError):  # No reason to lose a reply.
        return _odds(logprobs["content"], text.encode(), fields) or None
    return None


def _odds(tokens: list[dict[str, Any]], text: bytes, fields: Collection[str]) -> Odds:
    # A server that measures nothing may give 0 for every token.
    if not any(_RULED_OUT < each["logprob"] < 0 for token in tokens for each in (token, *_others(token))):
        return {}
    pieces = list(map(_bytes, tokens))
    joined, starts = b"".join(pieces), [0, *accumulate(map(len, pieces))]
    odds: Odds = {}
    for field, start, end in _values(joined, text):
        value = joined[start:end]
        is_wanted = field in fields or not field if fields else value.count(b" ") < _MOST_WORDS
        if not is_wanted or len(value) > _LONGEST_LABEL or value not in text:
            continue
        first = bisect_right(starts, start) - 1
        # The token after a bare value has chosen `1` over `10`. A quote ends a string by itself.
        last = min(bisect_right(starts, end - value.endswith(b'"')) - 1, len(tokens) - 1)
        if any(not _RULED_OUT < token["logprob"] <= 1e-3 for token in tokens[first : last + 1]):
            odds.pop(field, None)
            continue
        forks = []
        for number in range(first, last + 1):
            lead, so_far = joined[starts[number] : start], joined[start : starts[number]]
            chances = _chances(tokens[number], lead, so_far, value, starts[number + 1] - start)
            if not sum(chances.values()) <= _MOST_IN_ALL:  # Then they are no logprobs, or those of another token.
                return {}
            if next(iter(chances.values())) < 1 - _NEGLIGIBLE:
                forks.append((len(so_far.removeprefix(b'"')), chances))
        odds[field] = _spelt(value) + ENDED, forks
    return odds


def _values(joined: bytes, text: bytes) -> Iterator[tuple[str, int, int]]:
    """Each value outside a list, with its dotted name. A reply that is only a value has the name ``."""
    answer = text.rpartition(b"</think>")[2].strip()
    after_thinking = joined.rfind(b"</think>") + 1
    if b"{" not in answer:
        if answer and 0 <= (start := joined.rfind(answer, after_thinking)) <= _LONGEST_PREAMBLE:
            yield "", start, start + len(answer)
        return
    start = max(joined.find(b"{", max(joined.rfind(answer), after_thinking)), 0)
    if start > _LONGEST_PREAMBLE:
        return
    keys: list[str | None] = []
    for part in _PARTS.finditer(joined, start):
        key, value, opening = part.groups()
        if opening:
            keys.append(None)
        elif not keys:
            continue
        elif key:
            keys[-1] = orjson.loads(key)
        elif not value:
            keys.pop()
        elif None not in keys:
            yield ".".join(map(str, keys)), *part.span()


def _chances(token: dict[str, Any], lead: bytes, so_far: bytes, value: bytes, reach: int) -> dict[str, float]:
    """How the value would read after each token that could have come here, the chosen one first.

    The chosen one has `lead` before the value, and ends `reach` bytes into it. Those that differ only in layout merge.
    """
    is_whole = reach >= len(value) + (not value.endswith(b'"'))
    chosen, own = _spelt(value[:reach]) + ENDED * is_whole, _bytes(token)
    chances, is_listed = {chosen: math.exp(token["logprob"])}, False
    for other in _others(token):
        piece = _bytes(other)
        if piece == own and not is_listed:
            is_listed = True
        elif (chance := math.exp(other["logprob"])) > _NEGLIGIBLE / ALTERNATIVES:
            begun = so_far + piece if so_far else (piece.partition(b":")[2] if b":" in lead else piece).lstrip()
            reading = _spelt(whole[0]) + ENDED if (whole := _WHOLE.match(begun)) else _spelt(begun)
            chances[reading] = chances.get(reading, 0) + chance
    return {reading: round(chance, 6) for reading, chance in chances.items()}


def _spelt(value: bytes) -> str:
    """Without its quotes, and a character for each byte."""
    inner = value[1:-1] if re.fullmatch(_STRING, value) else value.removeprefix(b'"')
    return inner.lower().decode("latin-1")


def _others(token: dict[str, Any]) -> list[dict[str, Any]]:
    return token.get("top_logprobs") or []


def _bytes(token: dict[str, Any]) -> bytes:
    given = token.get("bytes")
    return bytes(given) if isinstance(given, list | bytes) else str(token["token"]).encode(errors="replace")
