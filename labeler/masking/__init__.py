"""Masks personal details, by their shape or because the row lists them."""

from labeler.masking.rows import mask_line, mask_row, mask_with_shifts

__all__ = ["mask_line", "mask_row", "mask_with_shifts"]
