"""ROOT, through uproot. A table is a TTree or an RNTuple."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from uproot.interpretation.identify import UnknownInterpretation

from pyqmap._cli.files.root_output import write
from pyqmap._cli.files.source import Refusal, Source, Wanted
from pyqmap._cli.paths import Location
from pyqmap._extras import naming_old_versions
from pyqmap._tables import suggestion

__all__ = ["read", "write"]

_TABLE_CLASSES = ("TTree", "TNtuple", "TNtupleD", "ROOT::RNTuple")
# The trees in which CMS keeps its bookkeeping, beside "Events".
_BOOKKEEPING = {"LuminosityBlocks", "Runs", "MetaData", "ParameterSets"}


class RootSource(Source):
    def __init__(self, location: Location, resources: ExitStack) -> None:
        self.location = location
        # Given a name, uproot would read a colon in it as a protocol or an object.
        stream = resources.enter_context(location.path.open("rb"))
        file = resources.enter_context(uproot.open(stream, array_cache=None))
        self.tree = _tree_name(location, file)
        self._table = file[self.tree]
        self.is_rntuple = not isinstance(self._table, uproot.TTree)
        self.names = self._field_names() if self.is_rntuple else self._branch_names()
        self.rows = self._table.num_entries
        self.stamp = self._table.description if self.is_rntuple else self._table.title

    def counter(self, name: str) -> str | None:
        branch = None if self.is_rntuple else self._table[name].count_branch
        return None if branch is None else str(branch.name)

    def find(self, name: str) -> str:
        """An older uproot has other names for an RNTuple's lists."""
        libraries = ["uproot"] if self.is_rntuple else []
        with naming_old_versions("finding an RNTuple's field", *libraries, but=()):
            return super().find(name)

    def _branch_names(self) -> list[str]:
        """A split object's members, such as ``Photon.PT``. Namesakes go by their whole path."""
        ends = {path: b.name for path, b in self._table.iteritems() if not b.branches}
        counts = Counter(ends.values())
        return [name if counts[name] == 1 else path for path, name in ends.items()]

    def _field_names(self) -> list[str]:
        """A record's members, without the unnamed collections that ``Muon_pt`` projects from."""
        paths = self._table.keys()
        records = {path.rpartition(".")[0] for path in paths}
        return [p for p in paths if p not in records and not p.startswith("_collection")]

    def _batches(self, wanted: Wanted) -> Iterator[pa.Table]:
        columns = {name: self._table[name] for name in wanted.names}
        rows = self._table.num_entries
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
        if not self.is_rntuple and isinstance(column.interpretation, UnknownInterpretation):
            raise Refusal(
                f"{self.location}: uproot cannot read the class of {name!r}; leave it out"
            )
        return ak.to_arrow(column.array(entry_start=start, entry_stop=stop), extensionarray=False)


read = RootSource


def _tree_name(location: Location, file: Any) -> str:
    classes = file.classnames(cycle=False)
    tables = [name for name, kind in classes.items() if kind in _TABLE_CLASSES]
    if not tables:
        raise Refusal(f"{location.path} holds no TTree or RNTuple")
    listed = ", ".join(map(repr, tables))
    if location.tree is None:
        events = [name for name in tables if name not in _BOOKKEEPING] or tables
        if len(events) > 1:
            raise Refusal(f"{location} holds {listed}; name one, as in {location}:{events[0]}")
        return str(events[0])
    if location.tree not in tables:
        hint = suggestion(location.tree, tables) or f"it holds {listed}"
        raise Refusal(f"{location.path} has no tree {location.tree!r}; {hint}")
    return location.tree
