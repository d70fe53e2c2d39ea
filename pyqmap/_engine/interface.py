"""What every backend offers.

`inputs` is `[input, event]` and `keys` is `[word, event]`. `Doubles` and `Words` are contiguous,
and `Vectors` may each have any numeric type.
"""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]
Words = NDArray[np.uint64]
Vectors = tuple[NDArray[Any], ...]
Others = Sequence[tuple[Any, Sequence[bool]]]
EventMapper = Callable[[tuple[float, ...], tuple[int, ...]], float | tuple[float, ...]]
Matcher = Callable[[Doubles, Doubles, Doubles, bool, Doubles], None]  # y, both tables, nearest, out


class Engine(Protocol):
    """One model on one backend. It never changes, so any number of threads may call it."""

    @property
    def chunk_length(self) -> int:
        """How many events are best given at once."""

    def map_events(
        self, inputs: Vectors, keys: Vectors, nearest: bool, out: Vectors, others: Others, /
    ) -> None:
        """Casts each stage's results into its vector of `out`, which is float32 or float64.

        Those of the `others` follow. Each is an engine of this backend, and says for each stage
        whether its simulated side is the same as this one's.
        """

    def map_few(
        self, table: dict[str, Any], names: tuple[str, ...], keys: list[Any], nearest: bool, /
    ) -> dict[str, NDArray[Any]] | None:
        """The corrected targets, if inputs and keys are short NumPy vectors that it can read."""

    def cdf(self, inputs: Doubles, keys: Words, data_side: bool, out: Doubles, /) -> None:
        """`out[stage, event]`"""

    def quantiles(self, inputs: Doubles, keys: Words, data_side: bool, out: Doubles, /) -> None:
        """`out[stage, event, level]`"""

    def event_mapper(self) -> EventMapper:
        """A function of one event's values and key."""

    def addresses(self) -> tuple[int, int]:
        """`plan` and a C function, valid while this object lives. Its integers have 64 bits::

            function(plan, n_events, inputs, n_keys, keys, nearest, out)

        It leaves the caller's floating-point settings and flags as they were, and ignores them.
        """


def stacked(vectors: Vectors, size: int, dtype: type[np.generic]) -> NDArray[Any]:
    """Vectors of `size` numbers as the rows of one array, such as `Doubles` or `Words`."""
    return np.array(vectors, dtype).reshape(len(vectors), size)
