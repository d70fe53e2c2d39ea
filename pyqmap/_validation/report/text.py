"""Users' text, as a reader should see it."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """The text with escapes for control characters, which would steer a terminal or break SVG."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row, with the cells in columns."""
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, cells, widths)).rstrip() for cells in table]
