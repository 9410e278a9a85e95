"""Names a setting in a message the way its reader would set it: as a flag, a Python keyword or a key of the service."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal

Interface = Literal["command", "python", "service"]

_INTERFACE: ContextVar[Interface] = ContextVar("interface", default="command")
_SWITCHES = ("batch", "cancel_batches", "retry_failed")
_IN_MAKE = ("model", "concurrency", "budget", "limit", "max_tokens", "checkpoints", *_SWITCHES)
# A request to the service sets these itself. The rest are in the server's config, under `run` unless listed.
_IN_A_REQUEST = {"budget": "", "retry_failed": "", "trial": "", "max_tokens": "the task's "}
_SECTIONS = {"model": "llm", "base_url": "llm", "transport": "llm", "checkpoints": "paths"}
_CONFIG = {"command": "your --config file", "python": "the file that `config` names", "service": "the server's config"}


@contextmanager
def advising(interface: Interface) -> Iterator[None]:
    """Holds for the tasks that start inside it too, and for `asyncio.to_thread`."""
    token = _INTERFACE.set(interface)
    try:
        yield
    finally:
        _INTERFACE.reset(token)


def setting(name: str, value: object = None) -> str:
    """`name` is the Python keyword, such as `base_url`. Call it when the message is made, never at import."""
    interface = _INTERFACE.get()
    if name == "config":
        return _CONFIG[interface]
    if interface == "command":
        flag = f"--{name.replace('_', '-')}{'' if value is None else f' {value}'}"
        return f"{flag} ({name.upper()}={'1' if name in _SWITCHES else ''} in Make)" if name in _IN_MAKE else flag
    if interface == "python":
        if name == "sample":
            return f"`random.sample(rows, {value})`"
        value = True if name in _SWITCHES else value
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    name = "trial" if name == "sample" else name
    key = name if value is None else f"{name}: {value}"
    if name in _IN_A_REQUEST:
        return f"{_IN_A_REQUEST[name]}`{key}`"
    return f"the server's `{_SECTIONS.get(name, 'run')}.{key}`"
