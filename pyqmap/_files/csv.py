"""CSV, read by Python's own module and written by pyarrow. `csv_cells` gives the text its types."""

import csv
import gzip
import io
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pyqmap._files import csv_cells, csv_header
from pyqmap._files.formats import suffix_of
from pyqmap._files.input_file import InputFile
from pyqmap._files.source import Layout, Refusal, Source, Wanted
from pyqmap._notices import warn

_LONGEST = 1 << 21  # cell or line, in characters
_BLOCK_CELLS = 1 << 19
_HEAD_LINES = 1000
_GLANCE_ROWS = 100

# Each row's number below the header, and the cells of each column.
CellBlock = tuple[Sequence[int], dict[str, pa.Array]]


class CsvSource(Source):
    def __init__(self, file: InputFile, names: Collection[str], resources: ExitStack) -> None:
        super().__init__(file)
        csv.field_size_limit(_LONGEST)
        with self._text() as text:
            start = text.read(_LONGEST + 1)
        is_whole, start = len(start) <= _LONGEST, start.removeprefix("\ufeff")
        head = list(islice(io.StringIO(start, newline=""), _HEAD_LINES))
        if "\0" in "".join(head[:2]):
            raise self._other_encoding()
        header = csv_header.find_header(head, names)
        if header is None:
            raise Refusal(f"{self.location} has only empty lines; export it again")
        self._header, self.names = header, list(filter(None, header.fields))
        if count := sum(
            all(map(csv_cells.is_number, row)) and len(row) > 1 for row in header.above
        ):
            self._warn(f"skipped {count} row(s) of numbers above the header")
        # A small file of plain rows is split into cells here, and no pass has to read it again.
        below = start.removeprefix("".join(head[: header.n_lines]))
        self._cells = _plain_cells(below, header) if is_whole else None

    @contextmanager
    def _text(self) -> Iterator[TextIO]:
        place, is_packed = self.location, suffix_of(self.location.path).endswith(".gz")
        with io.BufferedReader(self.file.open(in_order=True), 1 << 20) as file:  # type: ignore[type-var]
            stream = gzip.GzipFile(fileobj=file) if is_packed else file
            with io.TextIOWrapper(stream, place.encoding or "utf-8", newline="") as text:
                try:
                    yield text
                except UnicodeError:
                    raise self._other_encoding() from None
                except csv.Error:
                    raise Refusal(
                        f"{self.location} has a quote that is not closed, or a row of more than "
                        f"{_LONGEST >> 20} MB"
                    ) from None

    def _candidates(self, name: str) -> list[str]:
        exact = super()._candidates(name)
        return exact or [other for other in self.names if other.casefold() == name.casefold()]

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        labels = [*wanted.labels, *self._holding_labels(wanted.numbers_or_labels)]
        mark = self._decimal_mark([name for name in wanted.needed if name not in labels])
        types = self._types(wanted, labels, mark)
        verbatim = {Wanted.as_text(name): name for name in wanted.texts}
        yield pa.schema(types | dict.fromkeys(verbatim, pa.string())).empty_table()
        for rows, texts in self._blocks([*types, *wanted.texts]):
            cells = _with_plain_keys(texts, wanted, mark)
            typed = {
                name: self._typed(name, cells[name], types[name], mark, rows) for name in types
            }
            typed |= {name: csv_cells.as_labels(texts[name]) for name in labels}
            yield pa.table(typed | {key: texts[name] for key, name in verbatim.items()})

    def _holding_labels(self, names: Sequence[str]) -> list[str]:
        """Any row may hold the first word, so only a fraction ends this pass early."""
        if not names:
            return []
        kinds = {name: csv_cells.CellKinds() for name in names}
        with closing(self._blocks(names, glance=True)) as blocks:  # type: ignore[type-var]
            for _, texts in blocks:
                for name, text in texts.items():
                    kinds[name].count(text)
                if all(own.fractions for own in kinds.values()):
                    break
        return [name for name in names if kinds[name].are_labels]

    def _decimal_mark(self, names: Sequence[str]) -> str | None:
        """That of the first number which can be read in one way only: a needed one if possible."""
        with closing(self._blocks(names, glance=True)) as blocks:  # type: ignore[type-var]
            for _, texts in blocks:
                if mark := csv_cells.decimal_mark(list(texts.values())):
                    return mark
        others = [name for name in self.names if self.names.count(name) == 1]
        with closing(self._blocks(others, glance=True)) as blocks:  # type: ignore[type-var]
            columns = [text[:100] for _, texts in islice(blocks, 1) for text in texts.values()]
        numbers = [own for own in columns if all(map(csv_cells.could_be_number, own.to_pylist()))]
        return csv_cells.decimal_mark(numbers)

    def _types(
        self, wanted: Wanted, labels: Sequence[str], mark: str | None
    ) -> dict[str, pa.DataType]:
        """Every batch must have the same types, so those not yet known take a pass of their own."""
        choices = dict.fromkeys(wanted.anything, csv_cells.ANYTHING)
        choices |= dict.fromkeys(wanted.needed, csv_cells.NUMBERS)
        choices |= dict.fromkeys(wanted.exact, csv_cells.EXACT)
        choices |= dict.fromkeys(wanted.integers, csv_cells.INTEGERS)
        choices |= dict.fromkeys(labels, (pa.string(),))
        if undecided := [name for name in choices if len(choices[name]) > 1]:
            with closing(self._blocks(undecided, glance=True)) as blocks:  # type: ignore[type-var]
                for _, texts in blocks:
                    for name, text in _with_plain_keys(texts, wanted, mark).items():
                        if len(choices[name]) > 1:
                            choices[name] = csv_cells.narrowed(choices[name], text, mark)
                    if all(len(own) == 1 for own in choices.values()):
                        break
        return {name: choices[name][0] for name in wanted.names}

    def _typed(
        self, name: str, text: pa.Array, type: pa.DataType, mark: str | None, rows: Sequence[int]
    ) -> pa.Array:
        try:
            return csv_cells.converted(text, type, mark)
        except pa.ArrowInvalid:
            index = csv_cells.first_unfit(text, type, mark)
            cell = text[index].as_py()
            remedy = csv_cells.remedy(cell, type, mark)
            if rows[index] == 1:
                remedy += ", and remove the row if it holds units"
            raise Refusal(
                f"{self.location} has {cell!r:.40} in column {name!r}, row {rows[index]} below the "
                f"header; {remedy}"
            ) from None

    def _blocks(self, names: Sequence[str], glance: bool = False) -> Iterator[CellBlock]:
        """With `glance` the first block is short, for a pass that its rows will likely end."""
        header = self._header
        positions = {name: header.fields.index(self.find(name)) for name in names}
        size = _BLOCK_CELLS // (len(header.fields) + 4) + 1
        sizes = chain([min(size, _GLANCE_ROWS)] if glance else [], repeat(size))
        if self._cells is not None:
            yield from _in_blocks(self._cells, len(header.fields), positions, sizes)
            return
        with self._text() as text:
            lines = iter(partial(text.readline, _LONGEST + 1), "")
            rows = self._rows(islice(lines, header.n_lines, None))
            while block := list(islice(rows, next(sizes))):
                numbers, records = zip(*block, strict=True)
                texts = {
                    name: pa.array([record[at] for record in records], pa.string())
                    for name, at in positions.items()
                }
                if header.is_padded:
                    texts = {name: pc.utf8_trim_whitespace(text) for name, text in texts.items()}
                yield numbers, texts

    def _rows(self, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """The records that are rows. In a file of one column, an empty line is an empty cell."""
        header, width = self._header, len(self._header.fields)
        reader: Any = csv_header.records(lines, header.separator, header.is_padded)
        line, skipped, blanks = 0, 0, list[int]()
        for number, record in enumerate(reader, start=1):
            line, previous = reader.line_num, line
            if line > previous + 1:
                self._check_quotes(record, number)
            if not (record and record[0].strip()) and not "".join(record).strip():
                if width > 1:
                    skipped += len(record) > 1
                    continue
                if not record:
                    blanks.append(number)
                    continue
            if blanks:
                yield from ((blank, [""]) for blank in blanks)
                blanks = []
            yield number, record if len(record) == width else self._evened(record, number)
        if skipped + len(blanks):
            self._warn(f"skipped {skipped + len(blanks)} row(s) of empty cells")

    def _evened(self, record: list[str], number: int) -> list[str]:
        """A row may have or lack empty cells beyond the named columns."""
        fields = self._header.fields
        if "".join(record[len(fields) :] + fields[len(record) :]).strip():
            row = number + self._header.n_lines
            raise Refusal(
                f"{self.location} has {len(record)} cell(s) in row {row}, "
                f"but {len(fields)} in its header; mend or remove the row, which reads "
                f"{self._header.separator.join(record)!r:.100}"
            )
        return record + [""] * (len(fields) - len(record))

    def _check_quotes(self, record: list[str], number: int) -> None:
        """A quote that starts a cell by mistake swallows the rows up to the next one."""
        separator, width = self._header.separator, len(self._header.fields)
        for at, cell in enumerate(record):
            if len(lines := cell.rstrip("\r\n").splitlines()) < 2:
                continue
            first, *middle, last = (line.split(separator) for line in lines)
            first, last = record[:at] + first, last + record[at + 1 :]
            places = [i for i, own in enumerate(first[:width]) if csv_cells.could_be_number(own)]
            places = [i for i in places if i != at and (i < at or len(first) == width)]
            # The last line's cells after this one are no evidence, since any record has them.
            rows = middle
            if len(first) == width or any(i < at for i in places):
                rows = [*middle, last]
            if len(record) < width or any(
                len(row) == width and _has_numbers([row[i] for i in places] or row[:at])
                for row in rows
            ):
                raise Refusal(
                    f"{self.location} has a quote that is not closed in row {number} below the "
                    f"header, at {lines[0]!r:.40}, and so takes the next rows for one cell"
                )

    def _warn(self, text: str) -> None:
        warn(f"{self.location}: {text}")

    def _other_encoding(self) -> Refusal:
        return Refusal(
            f"{self.location} is not {self.location.encoding or 'UTF-8'} text; save it as CSV "
            "UTF-8, or name its encoding, as in `encoding='cp1252'` or `encoding='utf-16'`"
        )


def _plain_cells(text: str, header: csv_header.Header) -> pa.Array | None:
    """All cells, row after row, or None if it takes more than a split at each separator.

    That is so if the cells are padded, if a quote does more than enclose one of the pieces, or if
    a row may be empty or has the wrong length.
    """
    if header.is_padded:
        return None
    lines = text.encode().splitlines()  # a string would also be split at form feeds and the like
    rows = pc.split_pattern(pa.array(lines, pa.binary()).view(pa.string()), header.separator)
    if pc.list_value_length(rows).unique().to_pylist() != [len(header.fields)]:
        return None
    cells = rows.values
    if '"' in text:
        opened = cells.filter(pc.starts_with(cells, '"'))
        if 2 * pc.ends_with(pc.utf8_slice_codeunits(opened, 1), '"').true_count != text.count('"'):
            return None
        cells = pc.ascii_trim(cells, '"')
    first_column = pc.utf8_trim_whitespace(cells[:: len(header.fields)])
    return cells if pc.min(pc.binary_length(first_column)).as_py() else None


def _in_blocks(
    cells: pa.Array, width: int, positions: dict[str, int], sizes: Iterator[int]
) -> Iterator[CellBlock]:
    done = 0
    while block := cells.slice(done * width, next(sizes) * width):
        numbers = range(done + 1, done + 1 + len(block) // width)
        yield numbers, {name: block[at::width] for name, at in positions.items()}
        done += len(numbers)


def _with_plain_keys(
    texts: dict[str, pa.Array], wanted: Wanted, mark: str | None
) -> dict[str, pa.Array]:
    keys = texts.keys() & wanted.integers
    return texts | {name: csv_cells.as_digits(texts[name], mark) for name in keys}


def _has_numbers(row: Sequence[str]) -> bool:
    return any(map(csv_cells.is_number, row)) and all(map(csv_cells.could_be_number, row))


read = CsvSource


def write(path: Path, layout: Layout, batches: Iterable[pa.Table], suffix: str) -> None:
    for field in layout.schema:
        if pa.types.is_nested(field.type):
            raise ValueError(
                f"column {field.name!r} has several values in a row, which CSV cannot hold; "
                "write .parquet or .root"
            )
    schema = _inert(layout.schema.empty_table()).schema
    options = pyarrow.csv.WriteOptions(delimiter="\t" if suffix.startswith(".tsv") else ",")
    with (
        pa.OSFile(os.fsencode(path), "wb") as file,
        pa.output_stream(file, "gzip" if suffix.endswith(".gz") else None) as stream,
        pyarrow.csv.CSVWriter(stream, schema, write_options=options) as writer,
    ):
        for batch in batches:
            writer.write_table(_inert(batch))


def _inert(table: pa.Table) -> pa.Table:
    columns = []
    for name, column in zip(table.column_names, table.columns, strict=True):
        try:
            columns.append(csv_cells.inert(column))
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            raise ValueError(
                f"column {name!r} has values of type {column.type} that are not text, which CSV "
                "cannot hold; write .parquet, or leave it out"
            ) from None
    return pa.table(columns, names=csv_cells.inert(pa.array(table.column_names)).to_pylist())
