"""Labels data with an LLM. From Python, use `label` or `generate`: every module under this one is internal."""

from typing import TYPE_CHECKING

from labelwright.errors import LabelwrightError

__all__ = ["LabelwrightError", "agenerate", "alabel", "generate", "label", "win_rate"]

if TYPE_CHECKING:
    from labeler.api.label import agenerate, alabel, generate, label, win_rate
else:

    def __getattr__(name: str) -> object:
        # The command line passes through here too, and `--help` should not wait for the engine.
        if name not in __all__:
            raise AttributeError(f"module 'labeler' has no attribute {name!r}")
        from labeler.api import label as library

        return getattr(library, name)

    def __dir__() -> list[str]:
        return __all__
