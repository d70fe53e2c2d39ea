"""Turn one column of any library into NumPy numbers, with NaN for nulls."""

import sys
from numbers import Complex, Number, Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Column

_PIECE = 1 << 17


def numbers(values: Any, label: str) -> NDArray[Any]:
    """An array of floats, integers or booleans. `label` names the values in errors."""
    if type(values) is not np.ndarray:
        values = _as_array(values, label)
    array: NDArray[Any] = values
    if array.dtype.kind in "fiub":
        return array
    if array.dtype.kind == "O":
        return np.array([_number(item, label) for item in array.flat]).reshape(array.shape)
    found = f"{array.dtype}, such as {array.flat[0]!r}" if array.size else array.dtype
    raise TypeError(f"{label} holds {found}; convert it to numbers")


def flat_column(values: Any, label: str) -> Column:
    """A long column that may need a copy (nulls, several chunks) is converted a slice at a time."""
    if type(values) is not np.ndarray and _length(values) > _PIECE:
        return _Converted(values, label)
    return _vector(values, label)


class _Converted:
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
    try:
        if type(values).__module__.partition(".")[0] == "awkward":
            values = values.to_numpy()
        array = np.asanyarray(values)
    except ValueError as error:
        raise ValueError(f"{label} is not an array of numbers: {error}") from None
    mask = getattr(array, "mask", None)
    if mask is None or not mask.any() or array.dtype.kind not in "fiubO":
        return np.asarray(array)
    return np.where(mask, np.nan, np.asarray(array))


def _number(item: object, label: str) -> float:
    if item is None or item is getattr(sys.modules.get("pandas"), "NA", None):
        return np.nan
    is_complex = isinstance(item, Complex) and not isinstance(item, Real)
    if isinstance(item, Number | np.bool_) and not is_complex:
        return float(item)  # type: ignore[arg-type]
    raise TypeError(f"{label} holds a {type(item).__name__}, {item!r:.40}; convert it to numbers")
