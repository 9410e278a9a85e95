"""What a generating run tells its user: the yield, what was dropped, and how varied the rows are."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from itertools import pairwise

from labeler.generation.distinct import DUPLICATE, NEAR_DUPLICATE
from labeler.generation.judge import REJECTED

# The share of different pairs falls as a sample grows, so all large runs are measured on one size.
VARIETY_SAMPLE = 1000

_OPENING_WORDS = 3
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}!-&(-/:-@\[-`{{-~\u2010-\u2018\u201a-\u2027\u3001-\u303f]+")
_MORE_VARIETY = "Give the prompt more to vary, under `draw`, or raise its temperature"
_ADVICE = {
    DUPLICATE: _MORE_VARIETY,
    NEAR_DUPLICATE: _MORE_VARIETY,
    REJECTED: "Check that the prompt asks for what the judge wants",
}


def yield_in_words(kept: int, drops: Mapping[str, int], attempts: int, details: Mapping[str, str]) -> list[str]:
    seen = kept + sum(drops.values())
    lines = [f"  Yield: {kept / seen:.0%}, or {kept:,} of {seen:,} candidates, from {attempts:,} attempts."]
    for reason, count in Counter(drops).most_common():
        lines.append(f"  Dropped {count:,} {reason}" + (f" ({details[reason]})" if reason in details else ""))
    return lines


def variety_in_words(texts: list[str]) -> list[str]:
    rows = [_WORD.findall(unicodedata.normalize("NFKC", text).casefold()) for text in texts]
    pairs = [pair for words in rows for pair in pairwise(words)]
    if not pairs:
        return []
    line = f"  Variety: {len(set(pairs)) / len(pairs):.0%} of the word pairs in {len(rows):,} rows differ (distinct-2)"
    opening, count = Counter(" ".join(words[:_OPENING_WORDS]) for words in rows if words).most_common(1)[0]
    return [f'{line}, and {count:,} open with "{opening[:60]}".' if count > 1 else f"{line}."]


def collapse_in_words(what: str, reasons: Counter[str], details: Mapping[str, str]) -> str:
    reason = reasons.most_common(1)[0][0]
    detail = f" ({details[reason]})" if reason in details else ""
    return (
        f"Stopped, as the yield collapsed: {what}. Most were {reason}{detail}. "
        f"{_ADVICE.get(reason, 'Check the task')}. To go on as it is, raise `generate.give_up_after`."
    )
