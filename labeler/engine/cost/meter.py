"""What the replies that a run has used cost, whichever run paid for them. The ledger has what the job has paid."""

from bisect import bisect_left
from collections import Counter
from itertools import accumulate

from labeler.engine.cost.ledger import Ledger
from labeler.engine.journal.file import Entry, JournalReader
from labelwright.outputs.provenance import Cost

# No reply's line is shorter, so its place in the journal, divided by this, is its own.
_SHORTEST_LINE = 64
_GROWTH_BYTES = 4096


class Meter:
    """Of one step. A reply that several rows share counts once, as it was paid for once."""

    def __init__(self, journal: JournalReader, ledger: Ledger, model: str) -> None:
        self._journal, self._ledger, self._model = journal, ledger, model
        self._counted = bytearray()
        # The same for two runs that use the same replies.
        self.checksum = 0
        self._calls = self._input = self._output = 0
        self._usd: float | None = 0.0
        self._milliseconds = Counter[int]()

    def add(self, entry: Entry) -> None:
        if not ("usd" in entry or "tokens" in entry) or not self._is_new(entry.get("key")):
            return
        for call in (entry, *entry.get("cut_off", ())):
            self._calls += 1
            usd = None
            if tokens := call.get("tokens"):
                self._input += tokens[0]
                self._output += tokens[1]
                if (usd := call.get("usd")) is None:
                    usd = self._ledger.configured_cost({"model": self._model} | call)
            self._usd = None if usd is None or self._usd is None else self._usd + usd
        if (took := entry.get("ms")) is not None:
            self._milliseconds[took if took < 2000 else round(took, -2)] += 1

    def cost(self, rows: int) -> Cost:
        return Cost(
            usd=None if self._usd is None else round(self._usd, 9),
            calls=self._calls,
            input_tokens=self._input,
            output_tokens=self._output,
            rows=rows,
            median_seconds=self._seconds(0.5),
            p95_seconds=self._seconds(0.95),
        )

    def _is_new(self, key: str | None) -> bool:
        if key is None or (place := self._journal.place_of(key)) is None:
            return True
        byte, bit = divmod(place // _SHORTEST_LINE, 8)
        if byte >= len(self._counted):
            self._counted += bytes(byte + _GROWTH_BYTES - len(self._counted))
        if self._counted[byte] >> bit & 1:
            return False
        self._counted[byte] |= 1 << bit
        self.checksum += place
        return True

    def _seconds(self, share: float) -> float | None:
        """That this share of the timed calls took at most."""
        if not (times := sorted(self._milliseconds)):
            return None
        below = list(accumulate(self._milliseconds[took] for took in times))
        return times[bisect_left(below, share * below[-1])] / 1000
