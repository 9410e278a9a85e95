"""Prompt caching: an opening of 1,024 tokens or more that the model has seen before is billed as cached."""

# As a multiple of the price of input.
WRITE_PRICE = 1.25

_FEWEST_TOKENS, _STEP_TOKENS = 1024, 128


class PromptCache:
    def __init__(self):
        self._seen = set()

    def use(self, body, kind, marks):
        """Returns the call's `prompt_tokens_details`. `marks` holds the bytes of prompt before each breakpoint."""
        text = b"".join(message["content"].encode() for message in body["messages"])
        if kind == "breakpoints":
            is_explicit = body.get("prompt_cache_options", {}).get("mode") == "explicit"
            ends = [end for end in (marks if is_explicit else [*marks, len(text)])[-4:] if end >= 4 * _FEWEST_TOKENS]
        else:
            ends = range(4 * _FEWEST_TOKENS, len(text) + 1, 4 * _STEP_TOKENS)
        openings = {hash((body["model"], text[:end])): end // 4 for end in ends}
        cached = max((openings[opening] for opening in openings.keys() & self._seen), default=0)
        self._seen.update(openings)
        written = 0 if kind == "free writes" else max(openings.values(), default=0) - cached
        return {"cached_tokens": cached, "cache_write_tokens": written}


def join_parts(body):
    """Makes each message's content one text. Returns the breakpoints, each as its role and the bytes before it."""
    marks, size = [], 0
    for message in body["messages"]:
        parts = message["content"] if isinstance(message["content"], list) else [{"text": message["content"]}]
        if images := [part["image_url"] for part in parts if "image_url" in part]:
            message["images"], parts = images, [part for part in parts if "text" in part]
        for part in parts:
            size += len(part["text"].encode())
            if part.get("prompt_cache_breakpoint") == {"mode": "explicit"}:
                marks.append((message["role"], size))
        message["content"] = "".join(part["text"] for part in parts)
    return marks
