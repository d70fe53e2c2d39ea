"""The safetensors container of a saved map, with its format number and checksum."""

import hashlib
import math
import os
import re
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from pyqmap._floats import with_default_floats
from pyqmap._model import Model
from pyqmap._model.limits import MAX_FILE_BYTES
from pyqmap._storage.documents import decoded, of_type
from pyqmap._storage.manifest import FindArray, describe, rebuild

FORMAT = 3

_SIGNATURE = b'{"__metadata__":{"pyqmap":"'  # after the 8 bytes of the header's length
_STAMP = re.compile(rb"format (\d{1,9}) sha256 ([0-9a-f]{64})")
_STAMP_START = 8 + len(_SIGNATURE)
_HEAD_BYTES = 256
_BLANK = b"0" * 64
_DTYPES = {"U8": "u1", "I32": "<i4", "F32": "<f4", "F64": "<f8"}


@with_default_floats
def to_bytes(model: Model) -> bytes:
    manifest, arrays = describe(model)
    decoded(memoryview(manifest), "manifest")  # so that nothing is saved that cannot be loaded
    tensors = arrays | {"manifest": np.frombuffer(manifest, np.uint8)}
    blank = safetensors.numpy.save(tensors, {"pyqmap": f"format {FORMAT} sha256 {_BLANK.decode()}"})
    if len(blank) > MAX_FILE_BYTES:
        raise ValueError(f"the map takes {len(blank)} bytes; the limit is {MAX_FILE_BYTES}")
    return blank.replace(_BLANK, hashlib.sha256(blank).hexdigest().encode(), 1)


@with_default_floats
def from_bytes(content: bytes, source: str) -> Model:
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
        raise _damaged(source, "it is cut short or altered, so that its checksum does not match")
    if int(stamp[1]) < 1:
        raise _damaged(source, "there is no format 0")
    try:
        array = _arrays(memoryview(content))
        if (text := array("manifest")).dtype != np.uint8 or text.ndim != 1:
            raise ValueError("its manifest is not text")
        model = rebuild(decoded(text.data, "manifest"), array)
    except KeyError as error:
        raise _damaged(source, f"{error} is missing or unknown") from None
    except (ValueError, TypeError, OverflowError) as error:
        raise _damaged(source, str(error)) from None
    object.__setattr__(model, "checksum", stamp[2].decode())
    return model


def checksum(model: Model) -> str:
    """The SHA-256 of the file that the model was read from, or else of `to_bytes(model)`."""
    return model.checksum or _stamp(to_bytes(model), "the map")[2].decode()


def read_file(path: str | os.PathLike[str]) -> Model:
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
        raise _damaged(source, "it is cut short, or its header is altered")
    return stamp


def _check_size(size: int, source: str) -> None:
    if size > MAX_FILE_BYTES:
        raise ValueError(f"{source} is larger than a map may be, {MAX_FILE_BYTES} bytes")


def _arrays(content: memoryview) -> FindArray:
    """A function that finds the file's arrays by name.

    It does not use safetensors, whose versions accept different files: C++ must accept the same.
    """
    header_end = 8 + int.from_bytes(content[:8], "little")
    if header_end > len(content):
        raise ValueError("its header is longer than the file")
    entries, body = decoded(content[8:header_end], "header"), content[header_end:]
    del entries["__metadata__"]
    spans = sorted(_integers(entry["data_offsets"]) for entry in entries.values())
    starts, ends = [start for start, _ in spans], [end for _, end in spans]
    if [0, *ends] != [*starts, len(body)] or any(start > end for start, end in spans):
        raise ValueError("its arrays do not fill the file, one after another")

    def array(name: str) -> NDArray[Any]:
        entry = entries[name]
        dtype, shape = np.dtype(_DTYPES[entry["dtype"]]), _integers(entry["shape"])
        own = body[slice(*entry["data_offsets"])]
        if len(shape) > 2 or min([0, *shape]) < 0 or dtype.itemsize * math.prod(shape) != len(own):
            raise ValueError(f"the type or the shape of {name!r} is wrong")
        return np.require(np.frombuffer(own, dtype).reshape(shape), requirements="A")

    return array


def _integers(values: Any) -> list[int]:
    return [of_type(int, value) for value in of_type(list, values)]


def _damaged(source: str, reason: str) -> ValueError:
    return ValueError(f"{source} is damaged: {reason:.300}; copy or save the map again")
