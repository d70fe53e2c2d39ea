"""Numbers as the labels of slices and axes."""

from collections.abc import Iterable
from typing import SupportsFloat


def distinct_numbers(values: Iterable[SupportsFloat]) -> list[str]:
    """The values with three digits, or as many more as tell them apart."""
    numbers = [float(value) + 0.0 for value in values]
    for digits in range(3, 18):
        texts = [f"{float(f'{number:.{digits}g}'):.{max(digits, 6)}g}" for number in numbers]
        if len(set(texts)) == len(set(numbers)):
            break
    return texts
