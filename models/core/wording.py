"""Phrases for messages."""

from collections.abc import Sequence


def in_words(names: Sequence[str]) -> str:
    """One or more names as "a", "a and b" or "a, b and c"."""
    *others, last = names
    return f"{', '.join(others)} and {last}" if others else last
