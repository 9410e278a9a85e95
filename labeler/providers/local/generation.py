"""Batched generation with Transformers: the prompts' shared start is read once, and replies follow their schema."""

import copy
import json
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import torch
import transformers
from jinja2 import TemplateError
from llguidance import LLMatcher
from llguidance.hf import from_tokenizer
from transformers.cache_utils import DynamicLayer

from labeler.engine.calls import Reply, Usage, truncation_reason
from labeler.engine.questions import Request
from labeler.providers.odds import ALTERNATIVES, read_odds
from labelwright.advice import setting
from labelwright.errors import InputError, Stopped

# Free whitespace lets a small model pad a reply until it reaches the cap.
_JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": ", "lenient": True}
_WORTH_A_NEW_PREFIX = 64
_TOP_K = 50


@dataclass
class _Sequence:
    position: int
    prompt: list[int]
    cap: int
    temperature: float
    random: torch.Generator
    matcher: LLMatcher | None
    odds_of: tuple[str, ...]
    output: list[int] = field(default_factory=list)
    logprobs: list[dict[str, Any]] = field(default_factory=list)


class Generator:
    def __init__(self, name: str) -> None:
        transformers.utils.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        try:
            tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
            dtype = "auto" if self._device == "cuda" else torch.float32
            self._model: Any = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        except (OSError, ValueError) as error:
            raise InputError(
                f"cannot load local:{name} ({str(error).splitlines()[0]}). Give a chat model's hub name or its folder."
            ) from None
        self._tokenizer = tokenizer
        if not tokenizer.chat_template:
            raise InputError(f"local:{name} has no chat template. Choose an instruction-tuned model.")
        self._model.to(self._device).eval()
        config = self._model.config.get_text_config()
        self._context = getattr(config, "max_position_embeddings", None) or 2**31
        self._vocabulary = from_tokenizer(self._tokenizer, n_vocab=config.vocab_size)
        stated_ends = self._model.generation_config.eos_token_id
        self._ends = {self._vocabulary.eos_token, *(stated_ends if isinstance(stated_ends, list) else [stated_ends])}
        self._prefix: list[int] = []
        self._prefix_cache: Any = None

    def generate(
        self, calls: list[tuple[Request, int]], deliver: Callable[[int, Reply], object], cancelled: threading.Event
    ) -> None:
        """Deliver each reply, with its position in `calls`, as soon as it is complete."""
        sequences = []
        for position, (request, cap) in enumerate(calls):
            sequence = self._sequence(position, request, cap)
            if len(sequence.prompt) + cap <= self._context:
                sequences.append(sequence)
            else:
                reason = f"the prompt and the cap pass the model's {self._context:,} tokens. Shorten the row"
                deliver(position, Reply("too_long", reason=reason, usage=Usage(0, 0)))
        try:
            if sequences:
                self._decode(sequences, deliver, cancelled)
        except torch.OutOfMemoryError:
            raise Stopped(
                f"the GPU ran out of memory. Lower {setting('concurrency')} to under 16, or use a smaller model."
            ) from None

    def _sequence(self, position: int, request: Request, cap: int) -> _Sequence:
        try:
            text = self._tokenizer.apply_chat_template(
                request.messages, add_generation_prompt=True, tokenize=False, enable_thinking=False
            )
        except TemplateError as error:
            raise InputError(f"the model's chat template refuses the prompt ({error}). Choose another model.") from None
        matcher = None
        if request.schema:
            grammar = LLMatcher.grammar_from_json_schema(
                json.dumps(request.guide() if request.guide else request.schema), defaults=_JSON_STYLE
            )
            matcher = LLMatcher(self._vocabulary, grammar, log_level=0)
            if matcher.is_error():
                raise InputError(f"the local model cannot follow this schema ({matcher.get_error()}). Simplify it.")
        seed = zlib.crc32(text.encode()) + request.repeat
        prompt = self._tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]
        random = torch.Generator().manual_seed(seed)
        return _Sequence(position, prompt, cap, request.temperature or 0, random, matcher, request.odds_of)

    def _shared_prefix(self, prompts: list[list[int]], cap: int) -> tuple[int, Any]:
        columns = zip(*(prompt[:-1] for prompt in prompts), strict=False)
        shared = [column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns)]
        still_fits = self._prefix and shared[: len(self._prefix)] == self._prefix
        if not still_fits or (len(prompts) > 1 and len(shared) - len(self._prefix) > _WORTH_A_NEW_PREFIX):
            if not shared:
                return 0, None
            tokens = torch.tensor([shared], device=self._device)
            self._prefix, self._prefix_cache = shared, self._model(tokens, logits_to_keep=1).cache
        cache, room = copy.deepcopy(self._prefix_cache), max(map(len, prompts)) - len(self._prefix) + cap
        for position, layer in enumerate(cache.layers):
            if type(layer) is DynamicLayer:
                cache.layers[position] = RoomyLayer(layer, len(prompts), room)
            else:
                layer.batch_repeat_interleave(len(prompts))
        return len(self._prefix), cache

    @torch.inference_mode()
    def _decode(
        self, active: list[_Sequence], deliver: Callable[[int, Reply], object], cancelled: threading.Event
    ) -> None:
        shared, cache = self._shared_prefix([sequence.prompt for sequence in active], max(s.cap for s in active))
        rests = [sequence.prompt[shared:] for sequence in active]
        width = max(map(len, rests))
        # Padding goes between the shared prefix and each prompt's own part, so that all prompts end together.
        tokens = torch.tensor([[0] * (width - len(rest)) + rest for rest in rests], device=self._device)
        mask = torch.tensor([[1] * shared + [0] * (width - len(r)) + [1] * len(r) for r in rests], device=self._device)
        while not cancelled.is_set():
            positions = (mask.cumsum(1) - 1).clamp(min=0)[:, -tokens.shape[1] :]
            result = self._model(tokens, attention_mask=mask, position_ids=positions, cache=cache, logits_to_keep=1)
            cache, going = result.cache, []
            for row, (sequence, logits) in enumerate(zip(active, result.logits[:, -1].float().cpu(), strict=True)):
                if reply := self._advance(sequence, logits):
                    deliver(sequence.position, reply)
                else:
                    going.append(row)
            if not going:
                return
            if len(going) < len(active):
                active, mask = [active[row] for row in going], mask[going]
                cache.batch_select_indices(torch.tensor(going, device=self._device))
            tokens = torch.tensor([sequence.output[-1:] for sequence in active], device=self._device)
            mask = torch.nn.functional.pad(mask, (0, 1), value=1)

    def _advance(self, sequence: _Sequence, logits: torch.Tensor) -> Reply | None:
        matcher = sequence.matcher
        if matcher:
            allowed = torch.frombuffer(bytearray(matcher.compute_logit_bias()), dtype=torch.uint8)
            logits = logits.masked_fill(allowed[: len(logits)] == 0, -torch.inf)
        if sequence.temperature:
            best, tokens = logits.topk(_TOP_K)
            token = int(
                tokens[torch.multinomial((best / sequence.temperature).softmax(0), 1, generator=sequence.random)]
            )
        else:
            token = int(logits.argmax())
        sequence.output.append(token)
        if sequence.odds_of:
            sequence.logprobs.append(self._logprobs(token, logits))
        ended = token in self._ends or (matcher and (not matcher.consume_token(token) or matcher.is_stopped()))
        if not ended and len(sequence.output) < sequence.cap:
            return None
        text = self._tokenizer.decode(sequence.output, skip_special_tokens=True)
        usage = Usage(len(sequence.prompt), len(sequence.output))
        if not ended:
            return Reply("truncated", text, truncation_reason(sequence.cap), usage)
        return Reply("ok", text, None, usage, odds=read_odds({"content": sequence.logprobs}, text, sequence.odds_of))

    def _logprobs(self, token: int, logits: torch.Tensor) -> dict[str, Any]:
        """As a server gives them."""
        logprobs = logits.log_softmax(0)
        chosen, *others = (
            {"bytes": self._vocabulary.decode_bytes([each]), "logprob": float(logprobs[each])}
            for each in (token, *logprobs.topk(ALTERNATIVES).indices.tolist())
        )
        return chosen | {"top_logprobs": others}


class RoomyLayer(DynamicLayer):
    def __init__(self, prefix: Any, rows: int, room: int) -> None:
        """Starts each of `rows` sequences with the one in the `prefix` layer, and leaves room for more tokens."""
        super().__init__()  # type: ignore[no-untyped-call]
        self.device, self.is_initialized = prefix.keys.device, True
        self._length = 0
        self._buffers = [
            states.new_empty(rows, states.shape[1], states.shape[2] + room, states.shape[3])
            for states in (prefix.keys, prefix.values)
        ]
        self.update(prefix.keys, prefix.values)

    def update(self, key_states: torch.Tensor, value_states: torch.Tensor, *_: Any, **__: Any) -> Any:
        start, self._length = self._length, self._length + key_states.shape[2]
        for buffer, states in zip(self._buffers, (key_states, value_states), strict=True):
            buffer[:, :, start : self._length] = states
        return self._show()

    def batch_select_indices(self, indices: torch.Tensor) -> None:
        for new, old in enumerate(indices.tolist()):
            if new != old:
                for buffer in self._buffers:
                    buffer[new, :, : self._length] = buffer[old, :, : self._length]
        self._buffers = [buffer[: len(indices)] for buffer in self._buffers]
        self._show()

    def _show(self) -> Any:
        self.keys, self.values = (buffer[:, :, : self._length] for buffer in self._buffers)
        return self.keys, self.values
