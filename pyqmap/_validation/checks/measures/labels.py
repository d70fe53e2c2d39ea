"""Numbers and text as the labels of slices and axes."""

from collections.abc import Iterable
from typing import SupportsFloat

_LONGEST = 60  # characters


def distinct_numbers(values: Iterable[SupportsFloat]) -> list[str]:
    """The values with three digits, or as many more as tell them apart."""
    numbers = [float(value) + 0.0 for value in values]
    for digits in range(3, 18):
        texts = [f"{float(f'{number:.{digits}g}'):.{max(digits, 6)}g}" for number in numbers]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts


def shortened(label: str) -> str:
    """A category's label, which may be empty or of any length, as a report shows it."""
    if len(label) > _LONGEST:
        return f"{label[: _LONGEST // 2]}…{label[-_LONGEST // 2 :]}"
    return label or '""'
