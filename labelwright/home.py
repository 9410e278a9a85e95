"""The tilde in a path that a user typed."""

import os
from pathlib import Path


def expand_home(path: str | os.PathLike[str]) -> Path:
    """As a shell does: a name such as ~data or ~$book.xlsx, which is no user's, stays as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on those)
