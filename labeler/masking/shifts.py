"""Where the pieces of a masked text stood in the user's own, so that an offset can be given for that."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import accumulate

from labeler.masking.found import PLACEHOLDER

# A stretch that masking changed: its start and end in the masked text, and then in the original.
Shift = tuple[int, int, int, int]

_TOKEN = rf"{PLACEHOLDER.pattern}|[A-Za-z0-9]+|."


def shifts_between(masked: str, original: str, hidden: Mapping[str, str]) -> list[Shift]:
    """`hidden` gives the placeholder of each detail. Masking also undoes some spellings, so the texts are compared."""
    details = "".join(f"{re.escape(detail)}|" for detail in sorted(hidden, key=len, reverse=True) if detail)
    ours, theirs = re.findall(_TOKEN, masked, re.DOTALL), re.findall(details + _TOKEN, original, re.DOTALL)
    at, was = ([0, *accumulate(map(len, tokens))] for tokens in (ours, theirs))
    replaced = [hidden.get(token, token) for token in theirs]
    whole = [("equal", 0, len(ours), 0, len(ours))]
    shifts = []
    for change, a, b, c, d in whole if ours == replaced else SequenceMatcher(None, ours, replaced).get_opcodes():
        if change == "equal":
            pairs = zip(range(a, b), range(c, d), strict=True)
            shifts += [(at[i], at[i + 1], was[j], was[j + 1]) for i, j in pairs if ours[i] != theirs[j]]
        elif masked[at[a] : at[b]] != original[was[c] : was[d]]:
            shifts.append((at[a], at[b], was[c], was[d]))
    return shifts
