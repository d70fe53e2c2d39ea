"""ROOT, through uproot. A table is a TTree or an RNTuple."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

from pyqmap._extras import naming_old_versions
from pyqmap._files.input_file import InputFile
from pyqmap._files.locations import Location
from pyqmap._files.root_output import write
from pyqmap._files.source import Refusal, Source, Wanted
from pyqmap._notices import describe
from pyqmap._tables import suggestion
from pyqmap._tables.definitions import DIMENSIONS

__all__ = ["read", "write"]

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
# The trees in which CMS keeps its bookkeeping, beside "Events".
_BOOKKEEPING = {"LuminosityBlocks", "Runs", "MetaData", "ParameterSets"}


class RootSource(Source):
    def __init__(self, file: InputFile, names: Collection[str], resources: ExitStack) -> None:
        super().__init__(file)
        # Given a name, uproot would read a colon in it as a protocol or an object.
        stream = resources.enter_context(file.open())
        top = resources.enter_context(uproot.open(stream, array_cache=None))
        self._trees = [n for n, c in top.classnames(cycle=False).items() if c in _TABLE_CLASSES]
        self.tree = _tree_name(self.location, self._trees)
        self._table = top[self.tree]
        self.is_rntuple = not isinstance(self._table, uproot.TTree)
        self._places = self._fields() if self.is_rntuple else self._branches()
        self.names = list(self._places)
        self.rows = int(self._table.num_entries)  # Geant4 stores a float

    @property
    def taken(self) -> Collection[str]:
        return {*self.names, *(() if self.is_rntuple else self._table.keys(full_paths=False))}

    def counter(self, name: str) -> str | None:
        """For a split collection, uproot gives its first member, which counts nothing."""
        branch = None if self.is_rntuple else self._column(name).count_branch
        is_count = branch is not None and isinstance(branch.interpretation, uproot.AsDtype)
        return str(branch.name) if is_count and not branch.branches else None  # type: ignore[union-attr]

    def _candidates(self, name: str) -> list[str]:
        """An array member goes with or without its dimensions."""
        if name in self._places:
            return [name]
        arrays = (other for other in self.names if other.endswith("]"))
        return [other for other in arrays if DIMENSIONS.sub("", other) == name]

    def _hint(self, name: str) -> str:
        if self.location.tree is None and self.tree in _BOOKKEEPING:
            return f"it has no 'Events' tree, but only {_listed(self._trees)}"
        return super()._hint(name)

    def find(self, name: str) -> str:
        """An older uproot has other names for an RNTuple's lists."""
        libraries = ["uproot"] if self.is_rntuple else []
        with naming_old_versions("finding an RNTuple's field", *libraries, but=()):
            return super().find(name)

    def _branches(self) -> dict[str, tuple[Any, str | None]]:
        """Each column's branch, and its leaf if that is one of a list.

        A split object's members go by names such as ``Photon.PT``, and namesakes by their path.
        Of branches with the same path the first counts, as in ROOT.
        """
        ends: dict[str, Any] = {}
        for path, branch in self._table.iteritems():
            if not branch.branches:
                ends.setdefault(path, branch)
        counts, places = Counter(b.name for b in ends.values()), dict[str, tuple[Any, str | None]]()
        for path, branch in ends.items():
            name = branch.name if counts[branch.name] == 1 else path
            leaves = [leaf.member("fName") for leaf in branch.member("fLeaves")]
            if len(leaves) > 1:
                places |= {f"{name}.{leaf}": (branch, leaf) for leaf in leaves}
            else:
                places[name] = branch, None
        return places

    def _fields(self) -> dict[str, tuple[Any, str | None]]:
        """A record's members, without the unnamed collections that ``Muon_pt`` projects from."""
        paths = self._table.keys()
        records = {path.rpartition(".")[0] for path in paths}
        return {p: (p, None) for p in paths if p not in records and not p.startswith("_collection")}

    def _column(self, name: str) -> Any:
        place = self._places[self.find(name)][0]
        return self._table[place] if self.is_rntuple else place

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        columns, rows = {name: self._column(name) for name in wanted.names}, self.rows or 0
        # A basket or a cluster is unpacked whole, so smaller steps would only repeat the work.
        step = max(wanted.batch_rows, *(self._largest_block(name, wanted) for name in columns))
        for start in range(0, max(rows, 1), step):
            stop = min(start + step, rows)
            spans = _page_spans if self.is_rntuple else _basket_spans
            self.file.prefetch(span for c in columns.values() for span in spans(c, start, stop))
            yield pa.table({n: self._read(n, c, start, stop, wanted) for n, c in columns.items()})

    def _largest_block(self, name: str, wanted: Wanted) -> int:
        if self.is_rntuple:
            return max((c.num_entries for c in self._table.cluster_summaries), default=0)
        try:
            offsets = self._column(name).entry_offsets
        except ValueError as error:  # its baskets do not add up to its entries
            raise self._unreadable(name, describe(error), wanted) from error
        return int(np.diff(offsets).max(initial=0))

    def _read(self, name: str, column: Any, start: int, stop: int, wanted: Wanted) -> pa.Array:
        leaf = self._places[self.find(name)][1]
        try:
            values = column.array(entry_start=start, entry_stop=stop)
            array = ak.to_arrow(values if leaf is None else values[leaf], extensionarray=False)
        except (MemoryError, OSError):
            raise
        except Exception as error:
            # The file is sound if the bytes themselves can be unpacked.
            unpack = _unpack_pages if self.is_rntuple else _unpack_baskets
            with suppress(NotImplementedError):
                unpack(column, start, stop)
            raise self._unreadable(name, describe(error), wanted) from error
        if len(array) != stop - start:
            cause = f"it gives {start + len(array):,} entries, and the tree has {self.rows:,}"
            raise self._unreadable(name, cause, wanted)
        return array

    def _unreadable(self, name: str, cause: str, wanted: Wanted) -> Refusal:
        if name in wanted.needed:
            remedy = "use another branch"
        else:
            remedy = "leave it out, by giving `keep` only names and globs that do not match it"
        return Refusal(
            f"{self.location}: uproot cannot read the branch {name!r} ({cause:.100}); {remedy}"
        )


read = RootSource


def _basket_spans(branch: Any, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The bytes that hold the entries `start` to `stop` of a TTree's branch."""
    for _, place in branch.entries_to_ranges_or_baskets(start, stop):
        if isinstance(place, tuple):  # or else the basket came with the tree
            yield int(place[0]), int(place[1])


def _unpack_baskets(branch: Any, start: int, stop: int) -> None:
    for index, _ in branch.entries_to_ranges_or_baskets(start, stop):
        branch.basket(index)


def _page_spans(field: Any, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The bytes that hold the entries `start` to `stop` of an RNTuple's field."""
    for cluster, column in _clusters_and_columns(field, start, stop):
        for page in field.ntuple.page_link_list[cluster][column].pages:
            yield page.locator.offset, page.locator.offset + page.locator.num_bytes


def _unpack_pages(field: Any, start: int, stop: int) -> None:
    for cluster, column in _clusters_and_columns(field, start, stop):
        field.ntuple.read_cluster_range(column, cluster, cluster + 1)


def _clusters_and_columns(field: Any, start: int, stop: int) -> Iterator[tuple[int, int]]:
    """The number of each cluster with some of these entries, with each of the field's columns."""
    try:
        form = field.to_akform()[0].to_json()
    except NotImplementedError:  # which reading the field will report
        return
    table, columns = field.ntuple, set(map(int, re.findall(r'"column-(\d+)', form)))
    for number, cluster in enumerate(table.cluster_summaries):
        if start - cluster.num_entries < cluster.num_first_entry < stop:
            # A column that was added later is in none of the earlier clusters.
            stored = range(len(table.page_link_list[number]))
            yield from ((number, column) for column in columns if column in stored)


def _tree_name(location: Location, tables: Sequence[str]) -> str:
    file = location._replace(tree=None)
    if not tables:
        raise Refusal(f"{file} holds no TTree or RNTuple")
    if location.tree is None:
        events = [name for name in tables if name not in _BOOKKEEPING]
        if len(events or tables) == 1:
            return (events or tables)[0]
        if not events:
            raise Refusal(f"{file} has no 'Events' tree, but only {_listed(tables)}")
        raise Refusal(f"{file} holds {_listed(tables)}; name one, as in {file}:{events[0]}")
    if location.tree not in tables:
        hint = f"it holds {_listed(tables)}; {suggestion(location.tree, tables)}".removesuffix("; ")
        raise Refusal(f"{file} has no tree {location.tree!r}; {hint}")
    return location.tree


def _listed(names: Iterable[str]) -> str:
    return ", ".join(map(repr, names))
