"""Turn one column of any library into NumPy numbers, with NaN for nulls."""

from collections.abc import Sequence, Sized
from numbers import Complex, Integral, Number, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Column
from pyqmap._tables.libraries import library_of
from pyqmap._tables.lists import decoded, has_structure, is_pandas_arrow, null_types, to_awkward

Labelled = tuple[str, Any]  # what errors call a column, and the column

_PIECE = 1 << 17
_TEXTS = ("string", "bytestring")  # awkward's names


def numbers(values: Any, label: str) -> NDArray[Any]:
    """An array of floats, integers or booleans. `label` names the values in errors."""
    if type(values) is not np.ndarray:
        values = _as_array(values, label)
    array: NDArray[Any] = values
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        return _from_objects(array, label)
    found = f"{array.dtype}, such as {array.flat[0]!r}" if array.size else array.dtype
    raise TypeError(f"{label} holds {found}; convert it to numbers")


def matrix(values: Any, label: str) -> NDArray[Any]:
    """As `numbers`, but a column of lists that are equally long gives a row for each."""
    is_column = not isinstance(values, list | tuple) and has_structure(values)
    return numbers(to_awkward(values, label) if is_column else values, label)


def flat_column(values: Any, label: str) -> Column:
    """A long column that may need a copy (nulls, several chunks) is converted a slice at a time."""
    as_is = type(values) is np.ndarray and values.dtype.kind != "O"
    if not as_is and _length(values) > _PIECE:
        return _Converted(values, label)
    return _vector(values, label)


def check_lengths(labels: Sequence[str], columns: Sequence[Sized]) -> None:
    for label, column in zip(labels, columns, strict=True):
        if len(column) != len(columns[0]):
            raise ValueError(
                f"{label} has {len(column)} rows, but {labels[0]} has {len(columns[0])}; "
                "they must have the same length"
            )


class _Converted:
    """A `Column` that converts each slice of another library's column when it is asked for."""

    def __init__(self, values: Any, label: str) -> None:
        self._values = getattr(values, "iloc", values)
        self._label = label
        self._length = len(values)
        self.dtype = self[:1].dtype
        if self.dtype.kind != "f":  # a null anywhere makes it float
            pieces = (self[start : start + _PIECE] for start in range(0, len(self), _PIECE))
            self.dtype = np.result_type(*{piece.dtype for piece in pieces})

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, rows: slice, /) -> NDArray[Any]:
        return _vector(self._values[rows], self._label)


def _length(values: Any) -> int:
    try:
        return len(values)
    except TypeError:
        return 0


def _vector(values: Any, label: str) -> NDArray[Any]:
    array = numbers(values, label)
    if array.ndim != 1:
        raise ValueError(f"{label} has shape {array.shape}; use one value for each event")
    return array


def _as_array(values: Any, label: str) -> NDArray[Any]:
    library = library_of(values)
    if library == "awkward" and values.layout.purelist_parameter("__array__") in _TEXTS:
        raise TypeError(f"{label} holds text; convert it to numbers")
    try:
        if library == "awkward":
            values = values.to_numpy()
        elif library == "pyarrow" or is_pandas_arrow(values):
            values = decoded(values)
        elif library == "polars" and values.dtype.is_integer() and values.null_count():
            values = values.cast(float)  # polars would take float32 for short integers
        has_masks = isinstance(values, list | tuple) and type(np.ma.masked) in map(type, values)
        array = np.fromiter(values, object) if has_masks else np.asanyarray(values)
        if array.dtype == np.float64 and _holds_integers(values):  # some fit only a uint64
            array = np.array(values, object)
    except (TypeError, ValueError, RuntimeError) as error:  # torch raises a RuntimeError
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{label} is not an array of numbers: {error}") from None
    mask = getattr(array, "mask", None)
    if mask is None or not mask.any() or array.dtype.kind not in "fiubO":
        return np.asarray(array)
    return np.where(mask, np.nan, np.asarray(array))


def _holds_integers(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(item, Integral) for item in values)


def _from_objects(array: NDArray[Any], label: str) -> NDArray[Any]:
    """Python's own numbers. Integers that fit 64 bits never pass through floats."""
    kinds = set(map(type, array.flat))
    nulls = kinds & null_types()
    if refused := {kind for kind in kinds - nulls if not _is_real(kind)}:
        item = next(item for item in array.flat if type(item) in refused)
        raise TypeError(
            f"{label} holds a {type(item).__name__}, {item!r:.40}; convert it to numbers"
        )
    if kinds and all(issubclass(kind, Integral) for kind in kinds):
        low, high = int(array.min()), int(array.max())
        for dtype in np.int64, np.uint64:
            if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
                return array.astype(dtype)
    floats = (np.nan if type(item) in nulls else item for item in array.flat)
    try:
        return np.fromiter(floats, np.float64, array.size).reshape(array.shape)
    except OverflowError:
        raise ValueError(f"{label} holds an integer too large for a float; rescale it") from None


def _is_real(kind: type) -> bool:
    is_complex = issubclass(kind, Complex) and not issubclass(kind, Real)
    return issubclass(kind, Number | np.bool_) and not is_complex
