"""Markdown, for the cards of models and datasets."""

from collections.abc import Sequence


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = [f"| {' | '.join(map(plain, row))} |" for row in rows]
    return "\n".join([lines[0], "|" + "---|" * len(rows[0]), *lines[1:]])


def plain(text: str) -> str:
    """Label and file names are the user's text, not Markdown."""
    return "".join(f"\\{character}" if character in "\\`*[]<>|" else character for character in " ".join(text.split()))
