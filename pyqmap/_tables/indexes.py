"""Rows are matched by position, so pandas' columns must not say otherwise by their indexes."""

import sys
from collections.abc import Sequence

from pyqmap._tables.numbers import Labelled


def check_indexes(given: Sequence[Labelled]) -> None:
    """Refuse two columns whose indexes have the same labels in another order.

    pandas would match their rows by label. That is right if one was sorted, and wrong if one
    index was reset, and only the user knows which.
    """
    if (pandas := sys.modules.get("pandas")) is None:
        return
    seen: list[Labelled] = []
    indexed = pandas.Series, pandas.DataFrame
    for label, values in given:
        if not isinstance(values, indexed):
            continue
        index = values.index
        if any(index.equals(other) for _, other in seen):
            continue
        for other_label, other in seen:
            is_comparable = len(index) == len(other) and index.nlevels == other.nlevels
            if is_comparable and index.isin(other).all() and other.isin(index).all():
                raise ValueError(
                    f"{label} has the index of {other_label} in another order; to match their "
                    "rows by the index, use .reindex, and to match them by position, .to_numpy()"
                )
        seen.append((label, index))
