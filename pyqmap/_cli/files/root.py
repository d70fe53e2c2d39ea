"""ROOT, through uproot. TTrees and RNTuples are read; TTrees, which can be friends, are written."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa
import uproot
from uproot.interpretation.identify import UnknownInterpretation

from pyqmap._cli.arguments import suggestion
from pyqmap._cli.files.source import Layout, Refusal, Source, Wanted
from pyqmap._cli.paths import Location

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
        self._is_ttree = isinstance(self._table, uproot.TTree)
        self.names = self._branch_names() if self._is_ttree else self._field_names()
        self.rows = self._table.num_entries
        self.stamp = self._table.title

    def counter(self, name: str) -> str | None:
        if self._is_ttree:
            branch = self._table[name].count_branch
            return None if branch is None else str(branch.name)
        collection, underscore, _ = name.partition("_")
        return f"n{collection}" if underscore and f"n{collection}" in self.names else None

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
        if self._is_ttree:
            return max(int(np.diff(branch.entry_offsets).max(initial=0)) for branch in columns)
        return max((cluster.num_entries for cluster in self._table.cluster_summaries), default=0)

    def _read(self, name: str, column: Any, start: int, stop: int) -> pa.Array:
        if self._is_ttree and isinstance(column.interpretation, UnknownInterpretation):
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


def write(path: Path, layout: Layout, batches: Iterable[pa.Table]) -> None:
    types = {name: b.type.content for name, b in _branches(layout.schema.empty_table()).items()}
    with path.open("wb+") as stream, uproot.recreate(stream) as file:
        tree = file.mktree(
            layout.tree,
            types,
            title=layout.stamp,
            counter_name=lambda name: layout.counters.get(name, f"n{name}"),
        )
        for batch in batches:
            if len(batch):
                tree.extend(_branches(batch))


def _branches(table: pa.Table) -> dict[str, ak.Array]:
    return {name: _branch(name, table[name].combine_chunks()) for name in table.column_names}


def _branch(name: str, column: pa.Array) -> ak.Array:
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return ak.drop_none(ak.from_arrow(column.fill_null("")))
    if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
        counts = _numbers(name, column.value_lengths())
        return ak.unflatten(_numbers(name, column.flatten()), counts)
    if pa.types.is_fixed_size_list(column.type) and not column.null_count:
        return ak.Array(_numbers(name, column.flatten()).reshape(-1, column.type.list_size))
    return ak.Array(_numbers(name, column))


def _numbers(name: str, column: pa.Array) -> Any:
    """Missing floats become NaN."""
    is_float = pa.types.is_float32(column.type) or pa.types.is_float64(column.type)
    if not (is_float or pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
        problem = f"values of type {column.type}"
    elif column.null_count and not is_float:
        problem = "missing entries"
    else:
        return column.to_numpy(zero_copy_only=False)
    raise ValueError(
        f"column {name!r} has {problem}, which a TTree cannot hold; write .parquet, or leave it out"
    )
