"""Prompt caching: an opening of 1,024 tokens or more that the model has seen before is billed as cached."""

# As a multiple of the price of input.
WRITE_PRICE = 1.25

_FEWEST_TOKENS, _STEP_TOKENS = 1024, 128


class PromptCache:
    def __init__(self):
        self._seen = set()

    def use(self, body, bills_writes):
        """Returns the call's `prompt_tokens_details`."""
        text = b"".join(message["content"].encode() for message in body["messages"])
        lengths = range(_FEWEST_TOKENS, len(text) // 4 + 1, _STEP_TOKENS)
        openings = {hash((body["model"], text[: 4 * tokens])): tokens for tokens in lengths}
        cached = max((openings[opening] for opening in openings.keys() & self._seen), default=0)
        self._seen.update(openings)
        return {"cached_tokens": cached, "cache_write_tokens": max(lengths, default=0) - cached if bills_writes else 0}
