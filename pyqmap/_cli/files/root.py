"""ROOT, through uproot. A table is a TTree or an RNTuple."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot

from pyqmap._cli.files.root_output import write
from pyqmap._cli.files.source import Refusal, Source, Wanted
from pyqmap._cli.messages import describe
from pyqmap._cli.paths import Location
from pyqmap._extras import naming_old_versions
from pyqmap._tables import suggestion

__all__ = ["read", "write"]

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
# The trees in which CMS keeps its bookkeeping, beside "Events".
_BOOKKEEPING = {"LuminosityBlocks", "Runs", "MetaData", "ParameterSets"}
_DIMENSIONS = re.compile(r"(\[\d+\])+$")


class RootSource(Source):
    def __init__(self, location: Location, names: Collection[str], resources: ExitStack) -> None:
        self.location = location
        # Given a name, uproot would read a colon in it as a protocol or an object.
        stream = resources.enter_context(location.open())
        file = resources.enter_context(uproot.open(stream, array_cache=None))
        self._trees = [n for n, c in file.classnames(cycle=False).items() if c in _TABLE_CLASSES]
        self.tree = _tree_name(location, self._trees)
        self._table = file[self.tree]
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
        return (
            [name]
            if name in self._places
            else [
                other
                for other in self.names
                if other[-1:] == "]" and _DIMENSIONS.sub("", other) == name
            ]
        )

    def _hint(self, name: str) -> str:
        if self.location.tree is None and self.tree in _BOOKKEEPING:
            return f"it has no 'Events' tree, but only {_listed(self._trees)}"
        return super()._hint(name)

    def find(self, name: str) -> str:
        """An older uproot has other names for an RNTuple's lists."""
        libraries = ["uproot"] if self.is_rntuple else []
        with naming_old_versions("finding an RNTuple's field", *libraries, but=()):
            return super().find(name)

    def _branches(self) -> dict[str, tuple[str, str | None]]:
        """Each column's branch, and its leaf if that is one of a list.

        A split object's members go by names such as ``Photon.PT``, and namesakes by their path.
        """
        ends = {path: branch for path, branch in self._table.iteritems() if not branch.branches}
        counts, places = Counter(b.name for b in ends.values()), dict[str, tuple[str, str | None]]()
        for path, branch in ends.items():
            name = branch.name if counts[branch.name] == 1 else path
            leaves = [leaf.member("fName") for leaf in branch.member("fLeaves")]
            if len(leaves) > 1:
                places |= {f"{name}.{leaf}": (path, leaf) for leaf in leaves}
            else:
                places[name] = path, None
        return places

    def _fields(self) -> dict[str, tuple[str, str | None]]:
        """A record's members, without the unnamed collections that ``Muon_pt`` projects from."""
        paths = self._table.keys()
        records = {path.rpartition(".")[0] for path in paths}
        return {p: (p, None) for p in paths if p not in records and not p.startswith("_collection")}

    def _column(self, name: str) -> Any:
        return self._table[self._places[self.find(name)][0]]

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        columns, rows = {name: self._column(name) for name in wanted.names}, self.rows or 0
        # A basket or a cluster is unpacked whole, so smaller steps would only repeat the work.
        step = max(wanted.batch_rows, self._largest_block(columns.values()))
        for start in range(0, max(rows, 1), step):
            stop = min(start + step, rows)
            yield pa.table({n: self._read(n, c, start, stop) for n, c in columns.items()})

    def _largest_block(self, columns: Iterable[Any]) -> int:
        if self.is_rntuple:
            return max((c.num_entries for c in self._table.cluster_summaries), default=0)
        return max(int(np.diff(branch.entry_offsets).max(initial=0)) for branch in columns)

    def _read(self, name: str, column: Any, start: int, stop: int) -> pa.Array:
        leaf = self._places[self.find(name)][1]
        try:
            values = column.array(entry_start=start, entry_stop=stop)
            return ak.to_arrow(values if leaf is None else values[leaf], extensionarray=False)
        except (MemoryError, OSError):
            raise
        except Exception as error:
            if self.is_rntuple and not isinstance(error, NotImplementedError):
                raise
            # The file is sound if the bytes themselves can be unpacked.
            for index, _ in (
                () if self.is_rntuple else column.entries_to_ranges_or_baskets(start, stop)
            ):
                column.basket(index)
            raise Refusal(
                f"{self.location}: uproot cannot read the branch {name!r} "
                f"({describe(error):.100}); leave it out"
            ) from error


read = RootSource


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
