"""Split a column of text, from any library, into its distinct labels and an index for each row.

The indices are numbers with the lists and the nulls of the text, so they are flattened and
broadcast as any other column is. A categorical column has been split already.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from itertools import chain, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Column
from pyqmap._seeds import generator
from pyqmap._tables.libraries import library_of
from pyqmap._tables.lists import has_structure, is_null, is_pandas_arrow, like, to_awkward

Labels = Sequence[str | None]  # They are in no order, and some may repeat or belong to no row.

_PIECE = 1 << 13  # rows that become Python's strings at a time
_HASH_BITS = 18  # With the most labels that a map can have, 4% of them share a hash.
_AWKWARD_TEXTS = "string", "bytestring"
_ARROW_TEXTS = "string", "large_string", "string_view", "binary", "large_binary", "binary_view"
_POLARS_TEXTS = "String", "Categorical", "Enum", "Binary"


class Text:
    """A flat column of text. Row `i` holds `labels[indices[i]]`, and is missing if that is `None`.

    To NumPy it is a vector of objects.
    """

    dtype = np.dtype(object)
    ndim = 1

    def __init__(self, indices: NDArray[np.integer[Any]], labels: Labels) -> None:
        self.indices, self.labels = indices, labels

    @classmethod
    def of(cls, column: Column, labels: Labels) -> "Text":
        """From flat indices, which are NaN or -1 where a row is missing."""
        indices = column[:]
        if indices.dtype.kind == "f":
            indices = np.where(np.isnan(indices), -1, indices).astype(np.int32)
        return cls(indices, [*labels, None])

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, rows: Any, /) -> Any:
        return Text(self.indices[rows], self.labels)

    def __iter__(self) -> Iterator[str | None]:
        return map(self.labels.__getitem__, self.indices)

    def __array__(self, dtype: object = None, copy: object = None) -> NDArray[np.object_]:
        return self.looked_up(np.array(self.labels, object))

    def looked_up(self, table: NDArray[Any]) -> NDArray[Any]:
        """For each row, its label's entry in `table`."""
        return np.asarray(table[self.indices])

    def ranks(self) -> NDArray[np.intp]:
        """For each row, a number that sorts as its label does."""
        texts = np.array(list(map(repr, self.labels)), object)
        return self.looked_up(np.unique(texts, return_inverse=True)[1])

    def counts(self) -> Counter[str | None]:
        """The number of rows of each label that has any."""
        counts = Counter[str | None]()
        by_index = np.bincount(self.looked_up(np.arange(len(self.labels))))
        for index in np.flatnonzero(by_index).tolist():
            counts[self.labels[index]] += int(by_index[index])
        return counts


def constant_column(value: Any, size: int) -> Any:
    """`size` rows of one number or one text."""
    if isinstance(value, str):
        return Text(np.zeros(size, np.int8), [value])
    return np.full(size, value)


def holds_text(values: Any) -> bool:
    """By the column's type, or for Python's objects by the first of them that is not null."""
    match library_of(values):
        case "awkward":
            return _is_awkward_text(values.type.content)
        case "pyarrow":
            return _is_arrow_text(values.type)
        case "polars":
            return _is_polars_text(values.dtype)
    if isinstance(values, Text | str):
        return True
    if is_pandas_arrow(values):
        return _is_arrow_text(values.dtype.pyarrow_dtype)
    dtype = getattr(values, "dtype", None)
    if hasattr(dtype, "categories"):
        return holds_text(values.dtype.categories)
    if getattr(dtype, "type", None) in (str, np.str_, np.bytes_):
        return True
    return isinstance(next(iter(_items(values)), None), str | bytes)


def split_text(values: Any, label: str) -> tuple[Any, Labels]:
    """The indices and the labels of a column that `holds_text`. `label` names it in errors."""
    if isinstance(values, Text):
        return values.indices, values.labels
    library = library_of(values)
    if library == "awkward" or has_structure(values):
        indices, found = _split_awkward(to_awkward(values, label))
        indices = like(values, indices)
    elif library == "polars":
        indices, found = _split_polars(values)
    elif library == "pyarrow" or is_pandas_arrow(values):
        indices, found = _split_arrow(values)
    elif hasattr(getattr(values, "dtype", None), "categories"):
        categorical = getattr(values, "array", values)
        indices, found = categorical.codes, categorical.categories.tolist()
    elif str(getattr(getattr(values, "dtype", None), "storage", "")).startswith("pyarrow"):
        indices, found = _split_arrow(values)
        indices = np.asarray(indices)  # In pandas' own types a null is NaN, also beside lists.
    elif type(values) is np.ndarray and values.dtype.kind in "US" and values.ndim == 1:
        indices, found = _split_fixed_width(values)
    else:
        indices, found = _split_objects(values, label)
    return indices, [_as_label(item, label) for item in found]


def with_labels(indices: Any, labels: Labels) -> Any:
    """The column of text that `split_text` would split into these."""
    if not has_structure(indices) and library_of(indices) != "awkward":
        return Text.of(indices, labels)
    import awkward as ak

    texts = ak.to_layout([label or "" for label in [*labels, ""]])

    def spelled_out(layout: Any, **_: Any) -> Any:
        if layout.is_numpy:
            index = ak.index.Index64(layout.data.astype(np.int64))
            return ak.contents.IndexedArray(index, texts)
        return None

    return like(indices, ak.transform(spelled_out, to_awkward(indices, "")))


def _items(values: Any) -> Iterable[Any]:
    """The items of a column of Python's objects that are not null, out of any lists."""
    is_of_objects = getattr(getattr(values, "dtype", None), "kind", None) in ("O", "U", "S")
    if not (isinstance(values, list | tuple) or (is_of_objects and np.ndim(values))):
        return
    for item in values:
        if is_null(item):
            continue
        if isinstance(item, np.ndarray) and item.dtype.kind not in "OUS":
            yield from item.flat[:1]
        elif isinstance(item, list | tuple | np.ndarray):
            yield from _items(item)
        else:
            yield item


def _is_awkward_text(kind: Any) -> bool:
    if kind.parameter("__array__") in _AWKWARD_TEXTS:
        return True
    is_nested = hasattr(kind, "content") and not hasattr(kind, "contents")  # as a record has
    return is_nested and _is_awkward_text(kind.content)


def _is_arrow_text(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    if hasattr(kind, "value_type"):
        return _is_arrow_text(kind.value_type)
    return str(kind) in _ARROW_TEXTS


def _is_polars_text(kind: Any) -> bool:
    if hasattr(kind, "inner"):
        return _is_polars_text(kind.inner)
    return kind.base_type().__name__ in _POLARS_TEXTS


def _split_awkward(array: Any) -> tuple[Any, list[Any]]:
    import awkward as ak

    found: list[Any] = []

    def indexed(layout: Any, **_: Any) -> Any:
        if layout.parameter("__array__") not in _AWKWARD_TEXTS:
            return None
        if find_spec("pyarrow"):
            indices, found[:] = _split_arrow(ak.to_arrow(layout, extensionarray=False))
        else:
            indices, found[:] = _split_objects(ak.to_list(layout), "")
        return ak.contents.NumpyArray(np.asarray(indices))

    return ak.without_parameters(ak.transform(indexed, array)), found


def _split_arrow(values: Any) -> tuple[Any, list[Any]]:
    import pyarrow as pa
    import pyarrow.compute as pc

    array = values if library_of(values) == "pyarrow" else pa.array(values)
    if pa.types.is_run_end_encoded(array.type):
        array = pc.run_end_decode(array)
    if isinstance(array.type, pa.BaseExtensionType):
        array = array.cast(array.type.storage_type)
    array = array.dictionary_encode()
    if isinstance(array, pa.ChunkedArray):
        if not len(array):  # for which an older Arrow cannot build a dictionary
            return _split_arrow(pa.nulls(0, array.type.value_type))
        if any(chunk.dictionary.null_count for chunk in array.chunks):  # Arrow cannot join those
            return _split_arrow(array.cast(array.type.value_type))
        # Each chunk has a dictionary of its own, and together they may outgrow a narrow index.
        array = array.cast(pa.dictionary(pa.int32(), array.type.value_type)).combine_chunks()
    return array.indices, array.dictionary.to_pylist()


def _split_polars(values: Any) -> tuple[Any, list[Any]]:
    polars = sys.modules["polars"]
    if values.dtype == polars.Binary:
        values = values.cast(polars.String)
    found = values.unique().drop_nulls().to_list()
    return values.cast(polars.Enum(found)).to_physical(), found


def _split_objects(values: Any, label: str) -> tuple[NDArray[np.int32], list[Any]]:
    """A dict numbers the items as it meets them, without a step of Python's for each."""
    items = values
    if not isinstance(values, list | tuple):
        array = np.asanyarray(values)
        if array.ndim != 1:
            raise ValueError(f"{label} has shape {array.shape}; use one value for each event")
        starts = range(0, len(array), _PIECE)
        items = chain.from_iterable(array[start : start + _PIECE].tolist() for start in starts)
    numbering: dict[Any, int] = defaultdict(count().__next__)
    try:
        indices = np.fromiter(map(numbering.__getitem__, items), np.int32, len(values))
    except TypeError as error:
        raise TypeError(f"{label} holds text and other things ({error}); use only text") from None
    return indices, list(numbering)


def _split_fixed_width(array: NDArray[Any]) -> tuple[NDArray[np.int32], list[Any]]:
    """NumPy's own strings, of which few need to become Python's.

    A row most likely has the same label as the last row with the same hash. Only where that guess
    is wrong is its label looked up.
    """
    if len(array) <= _PIECE or not array.itemsize:
        return _split_objects(array, "")
    word = np.dtype(np.uint32 if array.dtype.kind == "U" else np.uint8)
    factors = generator(0).integers(2**32, size=array.itemsize // word.itemsize, dtype=np.uint32)
    numbering: dict[Any, int] = defaultdict(count().__next__)
    last_rows = np.zeros(1 << _HASH_BITS, np.intp)  # by hash
    indices = np.empty(len(array), np.int32)
    indices[0] = numbering[array[0]]
    for start in range(1, len(array), _PIECE):
        piece = np.ascontiguousarray(array[start : start + _PIECE])
        hashes = (piece.view(word).reshape(len(piece), -1) @ factors) >> (32 - _HASH_BITS)
        guesses = last_rows[hashes]
        indices[start : start + _PIECE] = indices[guesses]
        wrong = np.flatnonzero(array[guesses] != piece)
        indices[start + wrong] = list(map(numbering.__getitem__, piece[wrong].tolist()))
        last_rows[hashes[wrong]] = start + wrong
    return indices, list(numbering)


def _as_label(item: Any, label: str) -> str | None:
    if isinstance(item, str):
        return str.__str__(item)  # which also gives the value of an enum
    if is_null(item):
        return None
    if not isinstance(item, bytes):
        raise TypeError(
            f"{label} holds text, and also the {type(item).__name__} {item!r:.40}; "
            "convert all of its values to text"
        )
    try:
        return item.decode()
    except UnicodeError:
        raise ValueError(f"{label} holds {item!r:.40}, which is not UTF-8; decode it") from None
