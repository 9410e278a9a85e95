"""What a model's name and the user's request fields say before any call: how to ask, and which replies are the same."""

import re
from typing import Any

from labeler.engine.provider import Identity
from labelwright.settings import Llm

# A gateway puts its vendor in front, and may put a route behind.
_LUNA = re.compile(r"(^|[/.:])gpt-6-luna(-\d{4}-?\d\d-?\d\d)?([:@].*)?$", re.I)
_GPT_VERSION = re.compile(r"(?:^|[/.:])gpt-(\d)(?:\.(\d+))?(?!\d)", re.I)
_WITH_LOGPROBS = re.compile(r"^gpt-4(o|\.1)(-mini|-nano)?(-\d{4}-\d\d-\d\d)?$")
_FIRST_WITH_BREAKPOINTS = (5, 6)
_SECRET = re.compile(r"key|secret|password|auth|credential|header|token$", re.IGNORECASE)
_TIERS = ("flex", "default", "auto", "priority", "fast", "scale")
# These change a call's price, speed or bookkeeping, and never its reply.
_BESIDE_THE_REPLY = {
    *("service_tier", "store", "metadata", "user", "safety_identifier"),
    *("prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
}


def is_luna(model: str) -> bool:
    return bool(_LUNA.search(model))


def gives_logprobs(settings: Llm) -> bool | None:
    """As far as its name says. OpenAI's newer models give them only while they do not reason."""
    if effort := (default_fields(settings) | settings.extra_body).get("reasoning_effort"):
        return is_luna(settings.model) or None if effort == "none" else False
    return _WITH_LOGPROBS.search(settings.model) is not None or None


def needs_cache_breakpoint(model: str) -> bool:
    version = _GPT_VERSION.search(model)
    return bool(version and (int(version[1]), int(version[2] or 0)) >= _FIRST_WITH_BREAKPOINTS)


def default_fields(settings: Llm) -> dict[str, Any]:
    """What is sent to this model although `llm.extra_body` does not ask for it."""
    is_chosen = settings.extra_body.keys() & {"reasoning_effort", "reasoning"}
    return {"reasoning_effort": "none"} if is_luna(settings.model) and not is_chosen else {}


def shaping_fields(settings: Llm) -> dict[str, Any]:
    """What shapes a reply besides the model and the request, as it may be shown: a gateway's key can be among them."""
    fields = default_fields(settings) | settings.extra_body
    return {name: _without_secrets(name, value) for name, value in fields.items() if name not in _BESIDE_THE_REPLY}


def _without_secrets(name: str, value: Any) -> Any:
    if _SECRET.search(name):
        return "[hidden]"
    if isinstance(value, list):
        return [_without_secrets("", item) for item in value]
    return {key: _without_secrets(key, item) for key, item in value.items()} if isinstance(value, dict) else value


def identity_of(settings: Llm) -> Identity:
    """Version 0.1 put all of `llm.extra_body` into its keys and nothing else, so one request had several keys."""
    named, chosen = {"provider": settings.provider, "model": settings.model}, settings.extra_body
    defaults = default_fields(settings)
    shaping = {name: value for name, value in chosen.items() if name not in _BESIDE_THE_REPLY}
    identity = Identity(named | defaults | shaping)
    untiered = {name: value for name, value in chosen.items() if name != "service_tier"}
    tiers = [{}, *({"service_tier": tier} for tier in _TIERS)]
    others = [added | kept | tier for added in ({}, defaults) for kept in (untiered, shaping) for tier in tiers]
    identity.earlier = [named | fields for fields in (chosen, *others)]
    return identity
