"""Find a CSV file's separator and its header, which may have a title above it."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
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
    best: tuple[tuple[int, ...], Header] | None = None
    for separator in declared[1] if declared else SEPARATORS:
        found = _first_records(lines, separator, bool(declared))
        for index, (fields, start, end) in enumerate(found[:_MOST_RECORDS]):
            below = [cells for cells, _, _ in found[index + 1 : index + 1 + _LOOKED_AT]]
            fits = 2 * sum(_width(fields) <= len(c) and _width(c) <= len(fields) for c in below)
            if separator == " " and fits <= len(below):
                continue
            named = len(wanted.intersection(field.casefold() for field in fields))
            suits_the_rows = named > 0 and fits >= len(below)
            rank = named, suits_the_rows, -start, len(fields)
            if best is None or rank > best[0]:
                is_padded = len(fields) > 1 and _is_padded("".join(lines[start:end]), separator)
                above = [cells for cells, _, _ in found[:index]]
                best = rank, Header(separator, is_padded, fields, end, above)
    return best[1] if best else None


def _first_records(
    lines: Sequence[str], separator: str, skip_first: bool
) -> list[tuple[list[str], int, int]]:
    """Those that are not empty, with the lines where each starts and ends."""
    # numpy.savetxt starts its header with "# ".
    reader = records((line.removeprefix("# ") for line in lines), separator, is_padded=True)
    found, start = [], 0
    with suppress(csv.Error):
        for cells in islice(reader, 5 * _MOST_RECORDS):
            end: int = reader.line_num  # type: ignore[attr-defined]
            if "".join(cells).strip(SEPARATORS) and not (skip_first and start == 0):
                found.append(([cell.strip() for cell in cells], start, end))
            start = end
    return found


def _is_padded(header: str, separator: str) -> bool:
    return separator == " " or f"{separator} " in re.sub(r'"[^"]*"', '""', header)


def _width(cells: Sequence[str]) -> int:
    """Without the empty ones at the end."""
    return max((index for index, cell in enumerate(cells, start=1) if cell), default=0)
