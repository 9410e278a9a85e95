"""A text as tokens, and its spans as a BIO tag on each."""

import re
import unicodedata
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from labeler.tasks.replies.spans import Span

OUTSIDE = "O"
OVERLAPPING, INSIDE_WORDS = "overlapping", "inside words"

# Scripts that put no space after a word, or join particles to it. Were these cut only where a span ends, the tokens
# would give the spans away, and a tagger would score better on them than on new text.
_BY_CHARACTER = (
    *("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "HALFWIDTH", "BOPOMOFO", "HANGUL"),
    *("THAI", "LAO", "KHMER", "MYANMAR", "TIBETAN"),
)
_JOINERS = "\u200c\u200d\u00ad"
_TOKEN = re.compile(r"w[wm]*|[sm]m*")


class _Sorts(dict[int, str]):
    """Each character as part of a `w`ord, a `s`ingle token, a `m`ark on the one before, or a space."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category, name = unicodedata.category(character), unicodedata.name(character, "")
        if category[0] == "M" or character in _JOINERS or name.startswith(("HANGUL JUNGSEONG", "HANGUL JONGSEONG")):
            sort = "m"
        elif category[0] == "Z" or category in ("Cc", "Cf"):
            sort = " "
        else:
            sort = "w" if category[0] in "LN" and not name.startswith(_BY_CHARACTER) else "s"
        self[code] = sort
        return sort


_SORTS = _Sorts()


def tag_of(kind: object) -> str:
    """Columns are parted by white space, so a tag has none."""
    return "_".join(str(kind).split())


def tagged(text: str, spans: Sequence[Span], odd: Counter[str]) -> tuple[list[str], list[str]]:
    """The tokens and their tags. Of spans that overlap the longest stays, and a word is cut where a span ends in it.

    `odd` counts the spans that were left out, and those that cut a word.
    """
    kept, taken = list[Span](), bytearray(len(text))
    for span in sorted(spans, key=lambda span: (span.start - span.end, span.start)):
        if taken.find(1, span.start, span.end) >= 0:
            odd[OVERLAPPING] += 1
        else:
            taken[span.start : span.end] = b"\1" * (span.end - span.start)
            kept.append(span)
    edges = sorted({edge for span in kept for edge in (span.start, span.end)})
    places, cuts = list[tuple[int, int]](), set[int]()
    for match in _TOKEN.finditer(text.translate(_SORTS)):
        start, end = match.span()
        inner = edges[bisect_left(edges, start + 1) : bisect_left(edges, end)]
        places += pairwise([start, *inner, end])
        cuts.update(inner)
    starts, tags = [start for start, _ in places], [OUTSIDE] * len(places)
    for span in kept:
        first = bisect_left(starts, span.start)
        for number in range(first, bisect_left(starts, span.end)):
            tags[number] = f"{'B' if number == first else 'I'}-{tag_of(span.type)}"
        odd[INSIDE_WORDS] += span.start in cuts or span.end in cuts
    return [text[start:end] for start, end in places], tags
