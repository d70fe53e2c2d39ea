"""The safetensors container of a saved map, with its format number and checksum."""

import hashlib
import os
import re
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from pyqmap._floats import with_default_floats
from pyqmap._model import Model
from pyqmap._model.limits import MAX_FILE_BYTES
from pyqmap._model.members import Members
from pyqmap._storage.arrays import StoredArrays
from pyqmap._storage.documents import damaged, decoded, refusing_damage
from pyqmap._storage.manifest import describe, rebuild
from pyqmap._storage.members import describe_members, find_members

FORMAT = 3

_SIGNATURE = b'{"__metadata__":{"pyqmap":"'  # after the 8 bytes of the header's length
_STAMP = re.compile(rb"format (\d{1,9}) sha256 ([0-9a-f]{64})")
_STAMP_START = 8 + len(_SIGNATURE)
_HEAD_BYTES = 256
_BLANK = b"0" * 64
_NO_MEMBERS = Members()


class Stamp(NamedTuple):
    format: int
    checksum: str


class SavedMap(NamedTuple):
    """What a file holds."""

    model: Model
    members: Members
    stamp: Stamp


@with_default_floats
def to_bytes(model: Model, members: Members = _NO_MEMBERS) -> bytes:
    text, arrays = describe(model)
    manifest = decoded(memoryview(text), "manifest")  # so that nothing is saved that cannot load
    tensors = arrays | describe_members(members, manifest, arrays)
    tensors["manifest"] = np.frombuffer(text, np.uint8)
    blank = safetensors.numpy.save(tensors, {"pyqmap": f"format {FORMAT} sha256 {_BLANK.decode()}"})
    if len(blank) > MAX_FILE_BYTES:
        raise ValueError(f"the map takes {len(blank)} bytes; the limit is {MAX_FILE_BYTES}")
    return blank.replace(_BLANK, hashlib.sha256(blank).hexdigest().encode(), 1)


@with_default_floats
def from_bytes(content: bytes, source: str) -> SavedMap:
    """`source` names the bytes in errors."""
    stamp = _stamp(content[:_HEAD_BYTES], source)
    _check_size(len(content), source)
    digest = hashlib.sha256(content[: stamp.start(2)] + _BLANK)
    digest.update(memoryview(content)[stamp.end(2) :])
    intact = digest.hexdigest().encode() == stamp[2]
    if int(stamp[1]) > FORMAT:
        problem = "in a newer format" if intact else "damaged, or in a newer format"
        raise ValueError(
            f"{source} is {problem} ({int(stamp[1])}) "
            f"than this pyqmap reads ({FORMAT}); upgrade pyqmap"
        )
    if not intact:
        raise damaged(source, "it is cut short or altered, so that its checksum does not match")
    if int(stamp[1]) < 1:
        raise damaged(source, "there is no format 0")
    with refusing_damage(source):
        stored = StoredArrays(memoryview(content))
        model = rebuild(decoded(stored.text("manifest"), "manifest"), stored.array)
        members = find_members(stored, model, source)
    return SavedMap(model, members, Stamp(int(stamp[1]), stamp[2].decode()))


def checksum(model: Model, members: Members = _NO_MEMBERS) -> str:
    """The SHA-256 of the file that would hold them."""
    return _stamp(to_bytes(model, members), "the map")[2].decode()


def read_file(path: str | os.PathLike[str]) -> SavedMap:
    source = os.fspath(path)
    with open(source, "rb") as file:
        head = file.read(_HEAD_BYTES)
        _stamp(head, source)  # so that a large foreign file is not read
        _check_size(os.fstat(file.fileno()).st_size, source)
        return from_bytes(head + file.read(), source)


def _stamp(head: bytes, source: str) -> re.Match[bytes]:
    if not _SIGNATURE.startswith(head[8:_STAMP_START]):
        raise ValueError(
            f"{source} is not a pyqmap map: a foreign file, or one whose start is damaged; "
            "load a file that QuantileMap.save wrote"
        )
    stamp = _STAMP.match(head, _STAMP_START)
    if stamp is None:
        raise damaged(source, "it is cut short, or its header is altered")
    return stamp


def _check_size(size: int, source: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{source} is larger than a map may be, {MAX_FILE_BYTES} bytes")
