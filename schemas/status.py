"""What became of a row."""

from typing import Literal

Status = Literal["ok", "invalid", "refused", "truncated", "too_long", "error"]
