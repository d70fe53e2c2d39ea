"""The arrays of a saved map, from the entries of a safetensors header.

This does not use safetensors, whose versions accept different files: C++ must accept the same.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._storage.documents import decoded, of_type

DTYPES = {"U8": "u1", "I32": "<i4", "F32": "<f4", "F64": "<f8"}


class StoredArrays:
    """Finds a file's arrays by name, without copying them."""

    def __init__(self, content: memoryview) -> None:
        header_end = 8 + int.from_bytes(content[:8], "little")
        if header_end > len(content):
            raise ValueError("its header is longer than the file")
        self.file_size = len(content)
        self._entries, self._body = decoded(content[8:header_end], "header"), content[header_end:]
        del self._entries["__metadata__"]
        spans = sorted(_integers(entry["data_offsets"]) for entry in self._entries.values())
        starts, ends = [start for start, _ in spans], [end for _, end in spans]
        if [0, *ends] != [*starts, len(self._body)] or any(start > end for start, end in spans):
            raise ValueError("its arrays do not fill the file, one after another")

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def array(self, name: str) -> NDArray[Any]:
        return array_of(name, self._entries[name], self._body)

    def bytes_of(self, name: str) -> memoryview:
        """Whatever its type and shape."""
        return span_of(self._body, self._entries[name]["data_offsets"])

    def text(self, name: str) -> memoryview:
        if (text := self.array(name)).dtype != np.uint8 or text.ndim != 1:
            raise ValueError(f"its {name} is not text")
        return text.data


def array_of(name: str, entry: Any, within: memoryview) -> NDArray[Any]:
    """The array that `entry` describes, whose offsets count from the start of `within`."""
    dtype, shape = np.dtype(DTYPES[entry["dtype"]]), _integers(entry["shape"])
    own = span_of(within, entry["data_offsets"])
    if len(shape) > 2 or min([0, *shape]) < 0 or dtype.itemsize * math.prod(shape) != len(own):
        raise ValueError(f"the type or the shape of {name!r} is wrong")
    return np.require(np.frombuffer(own, dtype).reshape(shape), requirements="A")


def span_of(within: memoryview, offsets: Any) -> memoryview:
    start, end = _integers(offsets)
    if not 0 <= start <= end <= len(within):
        raise ValueError("a span of bytes lies outside its array")
    return within[start:end]


def _integers(values: Any) -> list[int]:
    return [of_type(int, value) for value in of_type(list, values)]
