"""What the engine needs of a user's column."""

from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class Column(Protocol):
    """Flat numbers that can be read a slice at a time. A NumPy vector is one."""

    @property
    def dtype(self) -> np.dtype[Any]: ...
    def __len__(self) -> int: ...
    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...
