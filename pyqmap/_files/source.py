"""What every format offers to its readers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import pyarrow as pa
import pyarrow.compute as pc

from pyqmap._extras import naming_old_versions
from pyqmap._files.formats import format_of, suffix_of
from pyqmap._files.input_file import InputFile
from pyqmap._files.locations import Location
from pyqmap._files.remote.endpoint import RemoteError
from pyqmap._notices import describe
from pyqmap._tables import suggestion
from pyqmap._tables.text import holds_text

_BATCH_ROWS = 1 << 19
_BATCH_CELLS = 1 << 22  # so that a wide selection takes no more memory than a narrow one
_NUMERIC = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal


class Refusal(ValueError):
    """An error in a file that is already in our own words."""


@dataclass(frozen=True)
class Wanted:
    """Columns to read, by what they must hold."""

    numbers: Sequence[str] = ()
    integers: Sequence[str] = ()
    anything: Sequence[str] = ()
    texts: Sequence[str] = ()  # of a format that `is_text`: the cells as they are written
    labels: Sequence[str] = ()  # text, with nulls where it is missing
    numbers_or_labels: Sequence[str] = ()
    exact: Sequence[str] = ()  # the numbers whose integers and booleans must not become floats

    @staticmethod
    def as_text(name: str) -> str:
        """What a batch calls one of `texts`, which may be wanted as numbers too."""
        return f"\0{name}"

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.needed, *self.anything]))

    @property
    def needed(self) -> list[str]:
        """Those that are computed with, and not just copied."""
        return [*self.numbers, *self.numbers_or_labels, *self.labels, *self.integers]

    @property
    def batch_rows(self) -> int:
        return min(_BATCH_ROWS, _BATCH_CELLS // (len(self.names) or 1) + 1)


@dataclass(frozen=True)
class Layout:
    """What a file to be written holds, besides its rows. Each format takes what it can store."""

    schema: pa.Schema
    stamp: str = ""  # says what made the file
    tree: str = "Events"
    is_rntuple: bool = False
    counters: Mapping[str, str] = field(default_factory=dict)  # jagged column: its counter branch
    taken: Collection[str] = ()  # the names in the input, which no new counter may have


class Source(ABC):
    """An open table."""

    names: list[str]  # those that a glob selects
    members: Sequence[str] = ()  # of its records, by their paths
    rows: int | None = None  # if known before reading
    tree: str = Layout.tree
    is_rntuple: bool = False

    def __init__(self, file: InputFile) -> None:
        self.file, self.location = file, file.location

    def batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        """The rows in order, in one table or more, whose columns are named as in `wanted`.

        If the file has changed meanwhile, that is raised after the last of them at the latest.
        """
        if not wanted.names:
            raise Refusal(f"every input is a constant, so nothing is read from {self.location}")
        for name in wanted.names:
            self.find(name)
        with reading(self.location):
            for batch in self._batches(wanted):
                for name in wanted.numbers:
                    self._check_numbers(name, batch[name])
                for name in wanted.numbers_or_labels:
                    if not holds_text(batch[name]):
                        self._check_numbers(name, batch[name])
                for name in wanted.labels:
                    self._check_labels(name, batch[name])
                for name in wanted.integers:
                    self._check_integers(name, batch[name])
                yield batch
        self.file.check_unchanged()

    @property
    def taken(self) -> Collection[str]:
        return self.names

    def has(self, name: str) -> bool:
        return bool(self._candidates(name))

    def similar(self, name: str) -> str:
        """A question that offers the nearest names, or nothing."""
        return suggestion(name[:200], [*self.names, *self.members])

    def find(self, name: str) -> str:
        """The file's name for a column."""
        found = self._candidates(name)
        if not found:
            raise self._no_column(name)
        if len(found) > 1:
            raise Refusal(f"{self.location} has {len(found)} columns named {name!r}; rename some")
        return found[0]

    def matching(self, pattern: str) -> list[str]:
        """The columns that a name or a glob selects."""
        if self._candidates(pattern):
            return [pattern]
        for names in self.names, self.members:
            if found := [name for name in names if fnmatchcase(name, pattern)]:
                return found
        raise self._no_column(pattern)

    def counter(self, name: str) -> str | None:
        """The branch that holds the lengths of a jagged column, if there is one."""
        return None

    @abstractmethod
    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]: ...

    def _candidates(self, name: str) -> list[str]:
        """The columns that a name could mean. A member counts only if no column has its name."""
        columns = [other for other in self.names if other == name]
        return columns or [other for other in self.members if other == name]

    def _check_numbers(self, name: str, column: pa.ChunkedArray) -> None:
        type = _innermost(column).type
        if not any(is_kind(type) for is_kind in _NUMERIC):
            inner = [member for member in self.members if member.startswith(f"{name}.")]
            remedy = f"; name a member, such as {inner[0]!r}" if inner else ""
            raise Refusal(
                f"column {name!r} of {self.location} holds {type!s:.60}, but needs numbers{remedy}"
            )

    def _check_labels(self, name: str, column: pa.ChunkedArray) -> None:
        if not holds_text(column):
            raise Refusal(
                f"column {name!r} of {self.location} holds {_innermost(column).type!s:.60}, but "
                "needs text, since it gives a category or is compared with quoted text"
            )

    def _check_integers(self, name: str, column: pa.ChunkedArray) -> None:
        values = _innermost(column)
        if not pa.types.is_integer(values.type):
            problem = f"holds {values.type}"
        elif values.null_count:
            problem = "has missing values"
        else:
            return
        raise Refusal(f"column {name!r} of {self.location} {problem}, but `key` needs integers")

    def _no_column(self, name: str) -> Refusal:
        return Refusal(f"{self.location} has no column {name!r}; {self._hint(name)}")

    def _hint(self, name: str) -> str:
        listed = ", ".join(f"{other!r:.40}" for other in self.names[:12]) or "none"
        if len(self.names) > 12:
            listed += ", ..."
        return self.similar(name) or f"it has {listed}"


def _innermost(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The values, out of any lists or dictionary."""
    if isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _innermost(pc.list_flatten(column))
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


@contextmanager
def reading(location: Location) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file into a refusal that names the file."""
    plain = Refusal, MemoryError, PermissionError, FileNotFoundError, RemoteError, ImportError
    libraries = format_of(location.path).libraries
    try:
        with naming_old_versions(f"reading {location}", *libraries, but=plain):
            yield
    except plain:
        raise
    except Exception as error:
        raise Refusal(
            f"{location} is damaged, or not a {suffix_of(location.path)} file: "
            f"{describe(error):.200}"
        ) from error
