"""Checks a student against the LLM on new rows, and says when it is no longer to be trusted.

The test is Wald's, on a mixture of likelihood ratios. While the student keeps its promise that mixture is a
supermartingale, so by Ville's inequality it ever passes 1 / FALSE_ALARMS with a chance of at most FALSE_ALARMS, however
many checks there are and whenever they stop.
"""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from labeler.distil.pool import KEYS

FALSE_ALARMS = 0.01

# The share of the sure texts that is checked first. A small input gets a larger one, up to a number of checks.
_SHARE, _MOST_FIRST = 0.02, 2000
_SMALL_SHARE, _ENOUGH_FOR_SMALL = 0.1, 40
# How a student may have got worse: the share of its right answers that have turned wrong.
_DECLINES = (0.03, 0.1, 0.3, 0.6)
_CHECKS_A_FALSE_ALARM = 10_000
# To be trusted, the checks must be this many times likelier from a good student than from a poor one. Those make these
# multiples of the mistakes that are allowed.
_ODDS_TO_TRUST, _GOOD, _POOR = 4, 0.6, 1.4
_FEWEST_MORE = 10


def first_checks(keys: Sequence[int]) -> int:
    """How many of these rising keys, from the first on, are checked before any is trusted."""
    small = max(bisect_left(keys, _SMALL_SHARE * KEYS), int(_SMALL_SHARE * len(keys)))
    return min(_MOST_FIRST, max(bisect_left(keys, _SHARE * KEYS), min(small, _ENOUGH_FOR_SMALL)))


def more_checks(count: int) -> int:
    """How many there are to be in all, where `count` have settled nothing."""
    return count + max(count // 2, _FEWEST_MORE)


def usual_checks(sure_rows: float) -> float:
    """Of a large input."""
    return min(_MOST_FIRST, _SHARE * sure_rows)


@dataclass
class Guard:
    """Takes checks in their random order. `unanswered` are those that never reached the LLM, which show nothing."""

    agreement: float
    checked: int = 0
    agreed: int = 0
    unanswered: int = 0
    has_alarmed: bool = False

    def add(self, agrees: bool | None) -> None:
        if agrees is None:
            self.unanswered += 1
            return
        self.checked, self.agreed = self.checked + 1, self.agreed + agrees
        self.has_alarmed |= self.evidence >= 1 / FALSE_ALARMS

    @property
    def evidence(self) -> float:
        """How many times likelier the checks are from a student that has got worse."""
        missed, odds = self.checked - self.agreed, self.agreement / (1 - self.agreement)
        logs = [self.agreed * math.log(1 - each) + missed * math.log(1 + each * odds) for each in _DECLINES]
        return sum(math.exp(min(log, 50)) for log in logs) / len(logs)

    def trusts(self, sure_texts: int) -> bool:
        """Until it does, or it alarms, there must be more checks.

        To agree as promised on a few is no proof: a poor student often does. But an input pays only so much for proof.
        """
        missed, allowed = self.checked - self.agreed, 1 - self.agreement
        if self.has_alarmed or self.checked < self.unanswered or missed > allowed * self.checked + 1e-9:
            return False
        good, poor = _GOOD * allowed, min(_POOR * allowed, (1 + allowed) / 2)
        log_odds = missed * math.log(good / poor) + self.agreed * math.log((1 - good) / (1 - poor))
        return log_odds >= math.log(_ODDS_TO_TRUST) or self.checked + self.unanswered >= int(_SMALL_SHARE * sure_texts)


class Watch:
    """Over inputs that are each too small to judge a student by, as a service's requests are.

    It starts afresh whenever the checks favour the student, so that a long good past hides no decline (Page's CUSUM).
    A student that keeps its promise sets it off at most once in `_CHECKS_A_FALSE_ALARM` checks, on average.
    """

    def __init__(self, agreement: float) -> None:
        self.guard, self.has_alarmed, self._seen = Guard(agreement), False, set[int]()

    def add(self, checks: Mapping[int, bool | None]) -> None:
        """One input's, by their texts' keys. A text that is sent again is no new evidence."""
        for key, agrees in checks.items() if len(checks) < _ENOUGH_FOR_SMALL else ():
            if not self.has_alarmed and key not in self._seen:
                self._seen.add(key)
                self.guard.add(agrees)
                self.has_alarmed = self.guard.evidence >= _CHECKS_A_FALSE_ALARM
                if self.guard.evidence <= 1:
                    self.guard, self._seen = Guard(self.guard.agreement), set()
