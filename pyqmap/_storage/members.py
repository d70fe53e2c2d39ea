"""Replicas and variations within a map's file, each as its differences from the map.

The array `members` says where in the array `pool` each member's *record* lies. A record lists the
pieces of the member's manifest, and the places of those of its arrays that are not the map's.
Neither the header nor the map's manifest grows with them, so opening the map alone stays cheap.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyqmap._model import Model
from pyqmap._model.limits import MAX_FILE_BYTES
from pyqmap._model.members import Member, Members, check_member
from pyqmap._storage.arrays import DTYPES, StoredArrays, array_of, span_of
from pyqmap._storage.documents import decoded, encoded, of_type, refusing_damage
from pyqmap._storage.manifest import Arrays, Json, describe, rebuild

Place = tuple[str | int, ...]  # the keys and indices that lead to a value of a manifest
Piece = str | list[int]  # text, or a span of the map's manifest

_DEEPEST_SPLIT = 4  # which reaches the keys of a side, such as ("stages", 0, "sim", "levels")
_SHORTEST_SPAN = 24  # bytes. Less is as short when it is written out.
_DTYPE_NAMES = {np.dtype(dtype): name for name, dtype in DTYPES.items()}


def describe_members(members: Members, manifest: Json, arrays: Arrays) -> Arrays:
    """The arrays to add to a file with this manifest and these arrays."""
    if not members:
        return {}
    pool = _PoolWriter(manifest, arrays, MAX_FILE_BYTES // len(members))
    contents = {
        "replicas": [pool.add(own()) for own in members.replicas],
        "variations": {name: pool.add(own()) for name, own in members.variations.items()},
    }
    return {
        "members": np.frombuffer(encoded(contents), np.uint8),
        "pool": np.frombuffer(pool.content, np.uint8),
    }


def find_members(stored: StoredArrays, model: Model, source: str) -> Members:
    """The members of the file that `model` is from. Each is read and checked when it is called."""
    if "members" not in stored:
        return Members()
    contents, pool = decoded(stored.text("members"), "list of members"), stored.text("pool")
    replicas = of_type(list, contents["replicas"])
    variations = of_type(dict, contents["variations"])
    count = max(len(replicas) + len(variations), 1)
    greatest_size = min(2 * stored.file_size, MAX_FILE_BYTES // count)

    def read(record: memoryview, title: str) -> Model:
        with refusing_damage(f"{title} of {source}"):
            member = _MemberReader(stored, record, greatest_size).model()
            check_member(model, member, "it")
        return member

    def deferred(span: Any, title: str) -> Member:
        return partial(read, span_of(pool, span), title)

    return Members(
        tuple(deferred(span, f"replica {index}") for index, span in enumerate(replicas)),
        {name: deferred(span, f"the variation '{name}'") for name, span in variations.items()},
    )


class _MemberReader:
    """Reads one member, and counts its bytes, so that a small file cannot hold a huge one."""

    def __init__(self, stored: StoredArrays, record: memoryview, greatest_size: int) -> None:
        self._stored, self._greatest_size, self._size = stored, greatest_size, 0
        self._count(len(record))
        found = decoded(record, "record")
        self._pieces = of_type(list, found["manifest"])
        self._entries = of_type(dict, found["arrays"])

    def model(self) -> Model:
        of_map, text = self._stored.text("manifest"), bytearray()
        for piece in self._pieces:
            own = piece.encode() if isinstance(piece, str) else span_of(of_map, piece)
            self._count(len(own))
            text += own
        return rebuild(decoded(memoryview(text), "manifest"), self._array)

    def _array(self, name: str) -> NDArray[Any]:
        if name in self._entries:
            entry = self._entries[name]
            array = array_of(name, entry, self._stored.bytes_of(of_type(str, entry["in"])))
        else:
            array = self._stored.array(name)
        self._count(array.nbytes)
        return array

    def _count(self, size: int) -> None:
        self._size += size
        if self._size > self._greatest_size:
            raise ValueError(f"it takes more than the {self._greatest_size} bytes that it may")


class _PoolWriter:
    """Collects the members' records, and those of their arrays that the file does not have yet.

    A member takes no stored array twice, except under the map's own name for it. So it is never
    larger than twice the file, which readers demand.
    """

    def __init__(self, manifest: Json, arrays: Arrays, greatest_size: int) -> None:
        self.content = bytearray()
        self._greatest_size = greatest_size
        self._digests = {name: _digest(array) for name, array in arrays.items()}
        self._copies: dict[object, list[Json]] = defaultdict(list)  # by digest: where they lie
        for name, array in arrays.items():
            self._copies[self._digests[name]].append(_entry(array, name, [0, array.nbytes]))
        self._starts: dict[tuple[Place, bytes], int] = {}  # of the fragments of the map's manifest
        start = 0
        for place, text in _fragments(manifest):
            self._starts[place, text] = start
            start += len(text)

    def add(self, member: Model) -> list[int]:
        """Returns the span of its record."""
        manifest, arrays = describe(member)
        pieces = self._pieces(decoded(memoryview(manifest), "manifest"))
        record = encoded({"manifest": pieces, "arrays": self._entries(arrays)})
        size = len(record) + len(manifest) + sum(array.nbytes for array in arrays.values())
        if size > self._greatest_size:
            raise ValueError(
                f"a replica or a variation takes {size} bytes, and with so many the limit is "
                f"{self._greatest_size} for each; save fewer"
            )
        return self._append(record)

    def _entries(self, arrays: Arrays) -> Json:
        entries, n_taken = {}, Counter[object]()
        for name, array in arrays.items():
            if (digest := _digest(array)) == self._digests.get(name):
                continue
            copies = self._copies[digest]
            if n_taken[digest] == len(copies):
                copies.append(_entry(array, "pool", self._append(array.tobytes())))
            entries[name] = copies[n_taken[digest]]
            n_taken[digest] += 1
        return entries

    def _pieces(self, manifest: Json) -> list[Piece]:
        """A run of fragments that follow one another in the map's manifest too becomes a span."""
        located, start = [], 0
        for place, text in _fragments(manifest):
            in_map = self._starts.get((place, text))
            located.append((None if in_map is None else in_map - start, start, text))
            start += len(text)
        pieces: list[Piece] = []
        for shift, group in groupby(located, key=lambda fragment: fragment[0]):
            run = list(group)
            start, text = run[0][1], b"".join(own for _, _, own in run)
            if shift is not None and len(text) >= _SHORTEST_SPAN:
                pieces.append([start + shift, start + shift + len(text)])
            elif pieces and isinstance(pieces[-1], str):
                pieces[-1] += text.decode()
            else:
                pieces.append(text.decode())
        return pieces

    def _append(self, content: bytes) -> list[int]:
        self.content += bytes(-len(self.content) % 8) + content
        return [len(self.content) - len(content), len(self.content)]


def _fragments(value: Any, place: Place = ()) -> Iterator[tuple[Place, bytes]]:
    """`encoded(value)` in fragments, each with the place of what it belongs to."""
    is_provenance = len(place) == 2 and place[0] == "provenance"  # which may list many files
    if len(place) == _DEEPEST_SPLIT or is_provenance:
        yield place, encoded(value)
    elif isinstance(value, dict) and value:
        for index, (key, own) in enumerate(value.items()):
            yield (*place, key), (b"," if index else b"{") + encoded(key) + b":"
            yield from _fragments(own, (*place, key))
        yield place, b"}"
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for index, own in enumerate(value):
            yield (*place, index), b"," if index else b"["
            yield from _fragments(own, (*place, index))
        yield place, b"]"
    else:
        yield place, encoded(value)


def _digest(array: NDArray[Any]) -> object:
    return array.dtype, array.shape, hashlib.sha256(array.tobytes()).digest()


def _entry(array: NDArray[Any], within: str, span: list[int]) -> Json:
    dtype = _DTYPE_NAMES[array.dtype]
    return {"dtype": dtype, "shape": array.shape, "in": within, "data_offsets": span}
