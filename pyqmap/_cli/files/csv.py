"""CSV, through pyarrow: UTF-8, one header line, and commas, semicolons or tabs.

Cells are read as text and typed by `cells`. pyarrow would take each column's type from the first
block alone, and would turn a code such as 007 into a number.
"""

import csv
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pyqmap._cli.files import cells
from pyqmap._cli.files.source import Layout, Refusal, Source, Wanted
from pyqmap._cli.paths import Location
from pyqmap._tables import suggestion

_BLOCK_BYTES = 1 << 21  # also the longest line


class CsvSource(Source):
    def __init__(self, location: Location, resources: ExitStack) -> None:
        self.location = location
        self._header_line, self._header, self._has_rows = self._first_line()
        self._separator = max(",;\t", key=self._header.count)
        # numpy.savetxt starts its header with "# ".
        text = [self._header.removeprefix("# ")]
        header = next(csv.reader(text, delimiter=self._separator, skipinitialspace=True))
        self._fields = [name.strip() for name in header]
        self.names = list(filter(None, self._fields))

    def _first_line(self) -> tuple[int, str, bool]:
        """The first line that is not empty: its number, its text, and whether any follows."""
        with self.location.path.open(encoding="utf-8-sig") as file:
            try:
                for number, line in enumerate(iter(lambda: file.readline(_BLOCK_BYTES), ""), 1):
                    if line.strip(",;\t \n"):
                        return number, line.rstrip("\n"), bool(file.read(1))
            except UnicodeDecodeError:
                raise self._not_utf8() from None
        raise Refusal(f"{self.location} has only empty lines; export it again")

    def _candidates(self, name: str) -> list[str]:
        exact = super()._candidates(name)
        return exact or [other for other in self.names if other.casefold() == name.casefold()]

    def _hint(self, name: str) -> str:
        return suggestion(name, self.names) or (
            f"the first line must name the columns, with no title above it, between commas, "
            f"semicolons or tabs, and it reads {self._header!r:.200}"
        )

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        types = self._types(wanted)
        yield pa.schema(types).empty_table()
        for rows, texts in self._blocks(wanted.names):
            typed = {name: self._typed(name, texts[name], types[name], rows) for name in types}
            yield pa.table(typed)

    def _types(self, wanted: Wanted) -> dict[str, pa.DataType]:
        """Every batch must have the same types, so those not yet known take a pass of their own."""
        choices = dict.fromkeys(wanted.anything, cells.ANYTHING)
        choices |= dict.fromkeys(wanted.numbers, cells.NUMBERS)
        choices |= dict.fromkeys(wanted.integers, cells.INTEGERS)
        if undecided := [name for name in choices if len(choices[name]) > 1]:
            for _, texts in self._blocks(undecided):
                for name, text in texts.items():
                    choices[name] = cells.narrowed(choices[name], text)
        return {name: choices[name][0] for name in wanted.names}

    def _typed(self, name: str, text: pa.Array, type: pa.DataType, rows: Any) -> pa.Array:
        try:
            return cells.converted(text, type)
        except pa.ArrowInvalid:
            index = cells.first_unfit(text, type)
            cell = text[index].as_py()
            units = ", and remove the row if it holds units" * int(rows[index] == 1)
            raise Refusal(
                f"{self.location} has {cell!r:.40} in column {name!r}, row {rows[index]} below the "
                f"header; {cells.remedy(cell, type)}{units}"
            ) from None

    def _blocks(self, names: list[str]) -> Iterator[tuple[Any, dict[str, pa.Array]]]:
        """Row numbers and trimmed cells, without the rows in which every cell is empty."""
        positions = {name: self._fields.index(self.find(name)) for name in names}
        total = empty = 0
        for block in self._parsed() if self._has_rows else ():
            columns = [pc.utf8_trim_whitespace(column) for column in block.columns]
            filled = reduce(pc.or_, (pc.not_equal(column, "") for column in columns))
            rows = total + 1 + np.flatnonzero(filled.to_numpy(zero_copy_only=False))
            total, empty = total + len(block), empty + len(block) - len(rows)
            self._check_quotes(block.columns[-1])
            yield rows, {name: columns[at].filter(filled) for name, at in positions.items()}
        if empty:
            warnings.warn(f"{self.location}: skipped {empty} row(s) of empty cells", stacklevel=1)

    def _check_quotes(self, last_column: pa.Array) -> None:
        """pyarrow lets a quote that is never closed swallow the rest of the file as one cell."""
        cell = last_column[-1].as_py() if len(last_column) else ""
        lines = cell.splitlines()
        if len(lines) > 1 and lines[1].count(self._separator) >= max(len(self._fields) - 1, 1):
            raise Refusal(f"{self.location} has a quote that is not closed, at {lines[0]!r:.40}")

    def _parsed(self) -> Iterator[pa.RecordBatch]:
        numbered = list(map(str, range(len(self._fields))))
        uneven = []

        def on_uneven(row: Any) -> str:
            if not row.text.replace(self._separator, "").strip():
                return "skip"
            uneven.append(row)
            return "error"

        try:
            yield from pyarrow.csv.open_csv(
                pa.OSFile(os.fsencode(self.location.path)),
                pyarrow.csv.ReadOptions(
                    use_threads=False,
                    block_size=_BLOCK_BYTES,
                    column_names=numbered,
                    skip_rows=self._header_line,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self._separator,
                    newlines_in_values=True,
                    invalid_row_handler=on_uneven,
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string())),
            )
        except pa.ArrowInvalid as error:
            if uneven:
                raise Refusal(
                    f"{self.location} has {uneven[0].actual_columns} cell(s) in row "
                    f"{uneven[0].number}, but {len(numbered)} in its header; mend or remove the "
                    f"row, which reads {uneven[0].text!r:.100}"
                ) from None
            if "UTF8" in str(error):
                raise self._not_utf8() from None
            if "straddl" in str(error):
                raise Refusal(
                    f"{self.location} has a quote that is not closed, or a row of more than "
                    f"{_BLOCK_BYTES >> 20} MB"
                ) from None
            raise

    def _not_utf8(self) -> Refusal:
        return Refusal(f"{self.location} is not UTF-8 text; save it as CSV UTF-8")


read = CsvSource


def write(path: Path, layout: Layout, batches: Iterable[pa.Table]) -> None:
    for field in layout.schema:
        if pa.types.is_nested(field.type):
            raise ValueError(
                f"column {field.name!r} has several values in a row, which CSV cannot hold; "
                "write .parquet or .root"
            )
    schema = _inert(layout.schema.empty_table()).schema
    with (
        pa.OSFile(os.fsencode(path), "wb") as file,
        pyarrow.csv.CSVWriter(file, schema) as writer,
    ):
        for batch in batches:
            writer.write_table(_inert(batch))


def _inert(table: pa.Table) -> pa.Table:
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            columns.append(cells.inert(column))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise ValueError(
                f"column {name!r} has values of type {column.type} that are not text, which CSV "
                "cannot hold; write .parquet, or leave it out"
            ) from None
    return pa.table(columns, names=cells.inert(pa.array(table.column_names)).to_pylist())
