"""The structs of `csrc/pyqmap.hpp`, which explains their fields, as NumPy dtypes.

Both backends read the same memory through them.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Record = tuple[Any, ...]

_CACHE_LINE = 64

BY_NAME: dict[str, np.dtype[Any]] = {}


def _struct(name: str, **fields: DTypeLike) -> np.dtype[Any]:
    BY_NAME[name] = np.dtype(list(fields.items()), align=True, metadata={"name": name})
    return BY_NAME[name]


def _pointer(target: DTypeLike) -> np.dtype[Any]:
    return np.dtype(np.uintp, metadata={"target": np.dtype(target)})


_INDEX, _DOUBLE, _FLOATS = np.int64, np.float64, _pointer(np.float32)

GRID = _struct("Grid", heap=_pointer(np.uint64), steps=_INDEX)
COLUMN = _struct(
    "Column",
    input=_INDEX,
    first_row=_INDEX,
    last_row=_INDEX,
    row_of_rank=_pointer(np.uint16),
    steps=_INDEX,
    thresholds=_pointer(_DOUBLE),
    zero_band=_DOUBLE,
    missing_row=_INDEX,
)
SLICED = _struct(
    "Sliced",
    n_rows=_INDEX,
    planes=_INDEX,
    n_bundles=_INDEX,
    bundle_segments=_pointer(np.int32),
    splits=_pointer(np.uint64),
    tables=_pointer(np.uint32),
    table_bytes=_pointer(np.uint8),
)
LANES = _struct("Lanes", n_steps=_INDEX, splits=_pointer(np.uint8))
GROVE = _struct(
    "Grove",
    unit=_DOUBLE,
    n_trees=_INDEX,
    tree_leaves=_pointer(np.int32),
    feature=_pointer(np.uint8),
    threshold=_pointer(_DOUBLE),
    missing=_pointer(np.uint8),
    left_leaves=_pointer(np.int32),
    right_leaves=_pointer(np.int32),
    leaves=_pointer(np.uint32),
    n_columns=_INDEX,
    columns=_pointer(COLUMN),
    sliced=_pointer(SLICED),
    lanes=_pointer(LANES),
)
RAMP = _struct("Ramp", input=_INDEX, centre=_DOUBLE, slope=_DOUBLE)
LAYER = _struct("Layer", n_inputs=_INDEX, n_outputs=_INDEX, weights=_FLOATS, biases=_FLOATS)
TRUNK = _struct(
    "Trunk", ramps=_pointer(RAMP), n_layers=_INDEX, layers=_pointer(LAYER), offset=_INDEX
)
HEAD = _struct("Head", offset=_INDEX, width=_INDEX, shift=_FLOATS, weight=_FLOATS)
PART = _struct("Part", head=_pointer(HEAD), bias=_DOUBLE, n_groves=_INDEX, groves=_pointer(GROVE))
JOB = _struct("Job", part=_pointer(PART), slot=_INDEX, shared=_INDEX)
TERM = _struct("Term", slot=_INDEX, kept=_INDEX, coefficient=_DOUBLE)
SUM = _struct(
    "Sum",
    n_jobs=_INDEX,
    jobs=_pointer(JOB),
    n_terms=_INDEX,
    terms=_pointer(TERM),
    bias=_DOUBLE,
    link=_INDEX,
)
SIDE = _struct(
    "Side",
    location=SUM,
    scale=SUM,
    share=SUM,
    levels=_pointer(SUM),
    low=_DOUBLE,
    high=_DOUBLE,
    least=_DOUBLE,
    greatest=_DOUBLE,
)
STAGE = _struct(
    "Stage",
    n_inputs=_INDEX,
    grids=_pointer(GRID),
    n_trunks=_INDEX,
    trunks=_pointer(TRUNK),
    n_hidden=_INDEX,
    sim=SIDE,
    data=SIDE,
    low=_DOUBLE,
    high=_DOUBLE,
    tail_low=_DOUBLE,
    tail_high=_DOUBLE,
    atom=_DOUBLE,
    atom_float32=_DOUBLE,
    atom_is_high=_INDEX,
    step=_DOUBLE,
    origin=_DOUBLE,
    numerator=_DOUBLE,
    denominator=_DOUBLE,
    salt=np.uint64,
    routes_missing=_INDEX,
)
NODE = _struct("Node", lo=_INDEX, mid=_INDEX, hi=_INDEX)
PLAN = _struct(
    "Plan",
    n_controls=_INDEX,
    n_stages=_INDEX,
    stages=_pointer(STAGE),
    n_levels=_INDEX,
    alphas=_pointer(_DOUBLE),
    nodes=_pointer(NODE),
    n_slots=_INDEX,
    n_hidden=_INDEX,
    n_rows=_INDEX,
    n_split_slots=_INDEX,
)


class Arena:
    """Keeps alive the arrays that a plan's structs point to."""

    def __init__(self) -> None:
        self._arrays: list[NDArray[Any]] = []

    def record(self, struct: np.dtype[Any], **fields: Any) -> Record:
        """One struct. A pointer field takes an address, or the values or records to point to."""
        return tuple(self._field(struct[name], fields[name]) for name in struct.names or ())

    def address(self, dtype: np.dtype[Any], values: Any) -> int:
        array = np.ascontiguousarray(values, dtype)
        if (
            array.nbytes >= _CACHE_LINE
            and array.ctypes.data % _CACHE_LINE
            and not array.dtype.names
        ):
            array = _aligned(array)
        self._arrays.append(array)
        return array.ctypes.data

    def _field(self, dtype: np.dtype[Any], value: Any) -> Any:
        target = dtype.metadata.get("target") if dtype.metadata else None
        return value if target is None or isinstance(value, int) else self.address(target, value)


def _aligned(numbers: NDArray[Any]) -> NDArray[Any]:
    """A copy that starts a cache line, so that no vector straddles two."""
    memory = np.empty(numbers.nbytes + _CACHE_LINE, np.uint8)
    copy = memory[-memory.ctypes.data % _CACHE_LINE :][: numbers.nbytes].view(numbers.dtype)
    copy[:] = numbers.reshape(-1)
    return copy
