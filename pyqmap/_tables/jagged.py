"""Flatten jagged columns to one row for each object, and give results their lists back.

Lists are opened one level at a time. At each level the columns that have lists must agree on their
lengths, and the others are repeated. Repeats, masks and object indices are made a slice at a
time, as they are asked for.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import awkward as ak
import numpy as np
from numpy.typing import NDArray

from pyqmap._extras import naming_old_versions
from pyqmap._model import Column
from pyqmap._tables.keys import taken
from pyqmap._tables.lists import like, to_awkward
from pyqmap._tables.numbers import Labelled, check_lengths, flat_column

Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]


class Objects:
    """Columns with one row for each object.

    Attributes
    ----------
    columns
        The values. A `None` is replaced by another value of its column and not by NaN, so that
        integers stay integers.
    missing
        For each column, whether each object is `None`; or `None` where its type rules that out.
    """

    def __init__(self, given: Sequence[Labelled]) -> None:
        self._originals = [values for _, values in given]
        self._levels: list[_Level] = []
        labels = [label for label, _ in given]
        nodes = [_lists_or_leaf(_read(values, label), label) for label, values in given]
        check_lengths(labels, nodes)
        while any(isinstance(node, _Lists) for node in nodes):
            level = _common_level(labels, nodes, len(self._levels))
            nodes = [_opened(node, level, label) for node, label in zip(nodes, labels, strict=True)]
            self._levels.append(level)
        leaves = [node for node in nodes if isinstance(node, _Leaf)]
        self._optional = [leaf.optional for leaf in leaves]
        self.columns = [leaf.values for leaf in leaves]
        self.missing = [leaf.missing for leaf in leaves]

    def indices_below(self, columns: Sequence[int]) -> list[Column]:
        """Each object's index in its list, at every level where none of `columns` has lists."""
        indices: list[Column] = []
        for level in self._levels:
            indices = [_Repeated(index, level.owners) for index in indices]
            if not any(column in level.shapes for column in columns):
                indices.append(_ObjectIndices(level.owners))
        return indices

    def deeper_than(self, count: int) -> int | None:
        """A column that has lists where the first `count` have none."""
        return next((min(own.shapes) for own in self._levels if min(own.shapes) >= count), None)

    def restore(self, results: Iterable[NDArray[Any]], first: int) -> list[Any]:
        """Give results the structure of columns `first`, `first + 1`, and so on.

        Each is `None` where its own column or one before it is.
        """
        restored, missing = [], any_of(self.missing[:first])
        for own, result in enumerate(results, first):
            missing = any_of([missing, self.missing[own]])
            restored.append(self._restored(result, own, missing))
        return restored

    @naming_old_versions("making a jagged result", "awkward", "pyarrow")
    def _restored(self, result: NDArray[Any], own: int, missing: Mask | None) -> Any:
        layout = _with_none(ak.contents.NumpyArray(result), missing, self._optional[own])
        # At each level the result takes its own column's lists, or else another column's.
        owners = [own if own in level.shapes else min(level.shapes) for level in self._levels]
        for level, owner in zip(reversed(self._levels), reversed(owners), strict=True):
            shape = level.shapes[owner]
            if shape.size is not None and level.offsets[-1] == shape.size * len(level.counts):
                layout = ak.contents.RegularArray(layout, shape.size, len(level.counts))
            else:
                layout = ak.contents.ListOffsetArray(ak.index.Index64(level.offsets), layout)
            layout = _with_none(layout, shape.missing, shape.optional)
        return like(self._originals[owners[-1]], ak.Array(layout)) if owners else ak.Array(layout)


def any_of(masks: Iterable[Column | None]) -> Mask | None:
    """Their union, or `None` if that is empty."""
    union = None
    for column in masks:
        if column is not None and (mask := column[:]).any():
            union = mask if union is None else union | mask
    return union


class _Shape(NamedTuple):
    """What sets one column's lists apart from those of the others."""

    missing: Mask | None  # the lists that are None, if any is
    optional: bool  # whether the type allows None
    size: int | None  # the length of every list, if the type fixes it


class _Level(NamedTuple):
    counts: Indices
    offsets: Indices  # list i has the objects offsets[i]:offsets[i + 1]
    shapes: dict[int, _Shape]  # by column, for those that have lists at this level
    owners: "_Owners"


class _Lists:
    """A column that still has lists to open."""

    def __init__(self, values: ak.Array, missing: Mask | None) -> None:
        self.values = values
        optional = values.layout.is_option
        list_type = values.type.content.content if optional else values.type.content
        self.shape = _Shape(missing, optional, getattr(list_type, "size", None))

    def __len__(self) -> int:
        return len(self.values)


class _Leaf:
    """A column that has only numbers left."""

    def __init__(self, values: Column, missing: Column | None, optional: bool) -> None:
        self.values, self.missing, self.optional = values, missing, optional

    def __len__(self) -> int:
        return len(self.values)


def _read(values: Any, label: str) -> Any:
    array = to_awkward(values, label)
    return values if array is None else array


def _lists_or_leaf(values: Any, label: str) -> _Lists | _Leaf:
    if not isinstance(values, ak.Array):
        return _Leaf(flat_column(values, label), None, optional=False)
    optional = values.layout.is_option
    masked = optional and not isinstance(values.layout, ak.contents.UnmaskedArray)
    missing = _IsNone(values) if masked else None
    if values.ndim > 1:
        return _Lists(values, any_of([missing]))
    numbers = _Filled(values, label) if masked else flat_column(values, label)
    return _Leaf(numbers, missing, optional)


def _common_level(labels: Sequence[str], nodes: Sequence[_Lists | _Leaf], depth: int) -> _Level:
    lists = {column: node for column, node in enumerate(nodes) if isinstance(node, _Lists)}
    counts = np.full(len(nodes[0]), -1)  # -1 where every list so far is None
    for column, node in lists.items():
        own = _counts(node)
        unequal = (own != counts) & (own >= 0) & (counts >= 0)
        if unequal.any():
            row = int(unequal.argmax())
            other = next(other for other in lists if _counts(lists[other])[row] >= 0)
            raise ValueError(
                f"{labels[column]} has {own[row]} objects in {'inner list' if depth else 'row'} "
                f"{row}, but {labels[other]} has {counts[row]}; jagged columns need equal counts, "
                "so take them from one collection and apply each selection to all of them"
            )
        np.maximum(counts, own, out=counts)
    np.maximum(counts, 0, out=counts)
    offsets = np.concatenate([[0], np.cumsum(counts)])
    shapes = {column: node.shape for column, node in lists.items()}
    return _Level(counts, offsets, shapes, _Owners(offsets))


def _counts(node: _Lists) -> Indices:
    return np.ma.filled(ak.num(node.values, axis=1).to_numpy(), -1)


def _opened(node: _Lists | _Leaf, level: _Level, label: str) -> _Lists | _Leaf:
    """The column one level down: the items of its lists, or each of its values repeated."""
    if isinstance(node, _Leaf):
        missing = None if node.missing is None else _Repeated(node.missing, level.owners)
        return _Leaf(_Repeated(node.values, level.owners), missing, optional=False)
    items = ak.flatten(node.values, axis=1)
    if node.shape.missing is not None and len(items) < level.offsets[-1]:
        # Another column has objects where this one has no list.
        present = np.repeat(~node.shape.missing, level.counts)
        index = ak.index.Index64(np.where(present, np.cumsum(present) - 1, -1))
        items = ak.Array(ak.contents.IndexedOptionArray.simplified(index, items.layout))
    return _lists_or_leaf(items, label)


def _with_none(layout: Any, missing: Mask | None, optional: bool) -> Any:
    if missing is not None:
        mask = ak.index.Index8(missing.view(np.int8))
        return ak.contents.ByteMaskedArray(mask, layout, valid_when=False)
    return ak.contents.UnmaskedArray(layout) if optional else layout


def _sliced(values: ak.Array, rows: slice) -> ak.Array:
    layout = values.layout
    if not isinstance(layout, ak.contents.BitMaskedArray):
        return values[rows]
    # To slice this layout awkward unpacks all of its bits, so it gets only the bytes that matter.
    start, stop, _ = rows.indices(len(values))
    byte, bit = divmod(start, 8)
    content = layout.content[start - bit : stop]
    window = layout.copy(
        mask=layout.mask[byte : -(-stop // 8)], content=content, length=len(content)
    )
    return ak.Array(window[bit:])


class _IsNone:
    dtype = np.dtype(np.bool_)

    def __init__(self, values: ak.Array) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice, /) -> Mask:
        return np.asarray(ak.is_none(_sliced(self._values, rows)))


class _Filled:
    """An awkward vector with its first value in place of each `None`."""

    def __init__(self, values: ak.Array, label: str) -> None:
        self._values = values
        first = int(_IsNone(values)[:].argmin()) if len(values) else 0
        sample = flat_column(ak.drop_none(_sliced(values, slice(first, first + 1))), label)
        self._filler = sample[:][0] if len(sample) else 0
        self.dtype = sample.dtype

    def __len__(self) -> int:
        return len(self._values)

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        return np.asarray(np.ma.filled(_sliced(self._values, rows).to_numpy(), self._filler))


class _Owners:
    """The list that each object is in. All columns ask for the same objects in turn."""

    def __init__(self, offsets: Indices) -> None:
        self.offsets = offsets
        self._last: tuple[range, slice, Indices] | None = None

    def of(self, rows: slice) -> tuple[slice, Indices]:
        """The lists that hold these objects, and each object's place among those lists."""
        objects, last = range(int(self.offsets[-1]))[rows], self._last
        if last is None or last[0] != objects:
            first = int(self.offsets.searchsorted(objects.start, side="right")) - 1
            end = max(int(self.offsets.searchsorted(objects.stop)), first)
            counts = np.diff(self.offsets[first : end + 1].clip(objects.start, objects.stop))
            last = self._last = (
                objects,
                slice(first, end),
                np.repeat(np.arange(end - first), counts),
            )
        return last[1:]


class _Repeated:
    """For each object, the value of its list's row."""

    def __init__(self, values: Column, owners: _Owners) -> None:
        self._values, self._owners, self._offsets = values, owners, owners.offsets
        self.dtype = values.dtype

    def __len__(self) -> int:
        return int(self._offsets[-1])

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        lists, places = self._owners.of(rows)
        return self._values[lists].take(places)

    def take(self, rows: Indices) -> NDArray[Any]:
        return taken(self._values, self._offsets.searchsorted(rows, side="right") - 1)


class _ObjectIndices(_Repeated):
    """For each object, its index in its list."""

    def __init__(self, owners: _Owners) -> None:
        super().__init__(owners.offsets[:-1], owners)

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        indices: Indices = np.arange(*rows.indices(len(self))) - super().__getitem__(rows)
        return indices

    def take(self, rows: Indices) -> NDArray[Any]:
        indices: Indices = rows - super().take(rows)
        return indices
