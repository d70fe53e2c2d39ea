"""Find a CSV file's separator and its header, which may have a title above it."""

import csv
import re
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, islice
from typing import NamedTuple

SEPARATORS = ",;\t| "
_DECLARED = re.compile(r'"?sep=(.)"?\s*$', re.IGNORECASE)  # Excel's first line
_MOST_RECORDS = 200  # above the header
_LOOKED_AT = 20  # records below it


class Header(NamedTuple):
    separator: str
    is_padded: bool  # whether spaces follow the separators, and so belong to no cell
    fields: list[str]
    n_lines: int  # up to its end
    above: list[list[str]]


def records(lines: Iterable[str], separator: str, is_padded: bool) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip(" \r\n") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=is_padded)


def find_header(lines: Sequence[str], names: Collection[str]) -> Header | None:
    """The first record that has the most of `names`, with the separator that suits those below."""
    declared = _DECLARED.match(lines[0]) if lines else None
    wanted = {name.casefold() for name in names}
    last_named = _last_line_with(wanted, lines)
    best: tuple[tuple[int, ...], Header] | None = None
    for separator in declared[1] if declared else SEPARATORS:
        found = _first_records(lines, separator, bool(declared), last_named)
        for index, (fields, start, end) in enumerate(found[:_MOST_RECORDS]):
            named = len(wanted.intersection(map(str.casefold, fields)))
            if best is not None and (named, named > 0, -start, len(fields)) <= best[0]:
                continue  # it would lose even if it suited the rows
            below = [cells for cells, _, _ in found[index + 1 : index + 1 + _LOOKED_AT]]
            fits = 2 * sum(_width(fields) <= len(c) and _width(c) <= len(fields) for c in below)
            if separator == " " and fits <= len(below):
                continue
            suits_the_rows = named > 0 and fits >= len(below)
            rank = named, suits_the_rows, -start, len(fields)
            if best is None or rank > best[0]:
                is_padded = len(fields) > 1 and _is_padded("".join(lines[start:end]), separator)
                above = [cells for cells, _, _ in found[:index]]
                best = rank, Header(separator, is_padded, fields, end, above)
    return best[1] if best else None


def _last_line_with(names: Collection[str], lines: Sequence[str]) -> int:
    """No line after this one has any of the names, which are in lower case."""
    text = "".join(lines).casefold()
    # A file doubles the quotes within a name, so only the part before the first is looked for.
    place = max((text.rfind(name.partition('"')[0]) for name in names), default=0)
    return bisect_right(list(accumulate(map(len, lines))), place)


def _first_records(
    lines: Sequence[str], separator: str, skip_first: bool, last_named: int
) -> list[tuple[list[str], int, int]]:
    """Those that are not empty, with the lines where each starts and ends.

    They end once there are enough below the line `last_named` to judge a header by.
    """
    # numpy.savetxt starts its header with "# ".
    reader = records((line.removeprefix("# ") for line in lines), separator, is_padded=True)
    found, start, n_below = [], 0, 0
    with suppress(csv.Error):
        for cells in islice(reader, 5 * _MOST_RECORDS):
            end: int = reader.line_num  # type: ignore[attr-defined]
            if "".join(cells).strip(SEPARATORS) and not (skip_first and start == 0):
                found.append(([cell.strip() for cell in cells], start, end))
                n_below += start > last_named
            if n_below > _LOOKED_AT or len(found) == _MOST_RECORDS + _LOOKED_AT:
                break
            start = end
    return found


def _is_padded(header: str, separator: str) -> bool:
    return separator == " " or f"{separator} " in re.sub(r'"[^"]*"', '""', header)


def _width(cells: Sequence[str]) -> int:
    """Without the empty ones at the end."""
    width = len(cells)
    while width and not cells[width - 1]:
        width -= 1
    return width
