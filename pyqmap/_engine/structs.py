"""The structs of `csrc/pyqmap.hpp`, which explains their fields, as NumPy dtypes.

Both backends read the same memory through them.
"""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

Record = tuple[Any, ...]

_CACHE_LINE = 64

BY_NAME: dict[str, np.dtype[Any]] = {}


def struct(name: str, **fields: DTypeLike) -> np.dtype[Any]:
    BY_NAME[name] = np.dtype(list(fields.items()), align=True, metadata={"name": name})
    return BY_NAME[name]


def pointer(target: DTypeLike) -> np.dtype[Any]:
    return np.dtype(np.uintp, metadata={"target": np.dtype(target)})


INDEX, DOUBLE, _FLOATS = np.int64, np.float64, pointer(np.float32)

GRID = struct("Grid", heap=pointer(np.uint64), steps=INDEX)
COLUMN = struct(
    "Column",
    input=INDEX,
    first_row=INDEX,
    last_row=INDEX,
    row_of_rank=pointer(np.uint16),
    steps=INDEX,
    thresholds=pointer(DOUBLE),
    zero_band=DOUBLE,
    missing_row=INDEX,
)
SLICED = struct(
    "Sliced",
    n_rows=INDEX,
    planes=INDEX,
    n_bundles=INDEX,
    bundle_segments=pointer(np.int32),
    splits=pointer(np.uint32),  # two for each
    tables=pointer(np.uint32),
    table_bytes=pointer(np.uint8),
)
LANES = struct(
    "Lanes",
    n_columns=INDEX,
    columns=pointer(COLUMN),
    n_steps=INDEX,
    n_fields=INDEX,
    leaf_shift=INDEX,
    splits=pointer(np.uint8),
    leaves=pointer(np.uint32),
)
GROVE = struct(
    "Grove",
    unit=DOUBLE,
    n_trees=INDEX,
    tree_leaves=pointer(np.int32),
    feature=pointer(np.uint8),
    threshold=pointer(DOUBLE),
    missing=pointer(np.uint8),
    left_leaves=pointer(np.int32),
    right_leaves=pointer(np.int32),
    leaves=pointer(np.uint32),
    n_columns=INDEX,
    columns=pointer(COLUMN),
    sliced=pointer(SLICED),
    lanes=pointer(LANES),
)
RAMP = struct("Ramp", input=INDEX, centre=DOUBLE, slope=DOUBLE)
LAYER = struct("Layer", n_inputs=INDEX, n_outputs=INDEX, weights=_FLOATS, biases=_FLOATS)
TRUNK = struct("Trunk", ramps=pointer(RAMP), n_layers=INDEX, layers=pointer(LAYER), offset=INDEX)
HEAD = struct("Head", offset=INDEX, width=INDEX, shift=_FLOATS, weight=_FLOATS)
PART = struct("Part", head=pointer(HEAD), bias=DOUBLE, n_groves=INDEX, groves=pointer(GROVE))
JOB = struct("Job", part=pointer(PART), slot=INDEX, shared=INDEX)
TERM = struct("Term", slot=INDEX, kept=INDEX, coefficient=DOUBLE)
SUM = struct(
    "Sum",
    n_jobs=INDEX,
    jobs=pointer(JOB),
    n_terms=INDEX,
    terms=pointer(TERM),
    bias=DOUBLE,
    link=INDEX,
)
SIDE = struct(
    "Side",
    location=SUM,
    scale=SUM,
    share=SUM,
    levels=pointer(SUM),
    link=INDEX,
    offset=DOUBLE,
    factor=DOUBLE,
    low=DOUBLE,
    high=DOUBLE,
    least=DOUBLE,
    greatest=DOUBLE,
)
STAGE = struct(
    "Stage",
    n_inputs=INDEX,
    grids=pointer(GRID),
    n_trunks=INDEX,
    trunks=pointer(TRUNK),
    n_hidden=INDEX,
    sim=SIDE,
    data=SIDE,
    low=DOUBLE,
    high=DOUBLE,
    tail_low=DOUBLE,
    tail_high=DOUBLE,
    atom=DOUBLE,
    atom_float32=DOUBLE,
    atom_is_high=INDEX,
    step=DOUBLE,
    origin=DOUBLE,
    numerator=DOUBLE,
    denominator=DOUBLE,
    salt=np.uint64,
    routes_missing=INDEX,
)
NODE = struct("Node", lo=INDEX, mid=INDEX, hi=INDEX)
PLAN = struct(
    "Plan",
    n_controls=INDEX,
    n_stages=INDEX,
    stages=pointer(STAGE),
    n_levels=INDEX,
    alphas=pointer(DOUBLE),
    nodes=pointer(NODE),
    n_slots=INDEX,
    n_hidden=INDEX,
    n_rows=INDEX,
    n_split_slots=INDEX,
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
