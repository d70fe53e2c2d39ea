"""The safetensors container of a saved map, with its format number and checksum."""

import hashlib
import json
import math
import os
import re

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from pyqmap._model import Model
from pyqmap._model.limits import MAX_FILE_BYTES, MAX_MANIFEST_BYTES
from pyqmap._storage.manifest import describe, rebuild

FORMAT = 2

_SIGNATURE = b'{"__metadata__":{"pyqmap":"'  # after the 8 bytes of the header's length
_STAMP = re.compile(rb"format (\d{1,9}) sha256 ([0-9a-f]{64})")
_STAMP_START = 8 + len(_SIGNATURE)
_HEAD_BYTES = 256
_BLANK = b"0" * 64


def to_bytes(model: Model) -> bytes:
    manifest, arrays = describe(model)
    text = json.dumps(manifest, allow_nan=False, separators=(",", ":"))
    _check_manifest_size(len(text))
    # safetensors writes a strided array's memory as it lies, so each is made contiguous first.
    tensors = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    tensors["manifest"] = np.frombuffer(text.encode(), np.uint8)
    blank = safetensors.numpy.save(tensors, {"pyqmap": f"format {FORMAT} sha256 {_BLANK.decode()}"})
    if len(blank) > MAX_FILE_BYTES:
        raise ValueError(f"the map takes {len(blank)} bytes; the limit is {MAX_FILE_BYTES}")
    return blank.replace(_BLANK, hashlib.sha256(blank).hexdigest().encode(), 1)


def from_bytes(content: bytes, source: str) -> Model:
    """`source` names the bytes in errors."""
    stamp = _stamp(content[:_HEAD_BYTES], source)
    digest = hashlib.sha256(content[: stamp.start(2)] + _BLANK)
    digest.update(memoryview(content)[stamp.end(2) :])
    intact = digest.hexdigest().encode() == stamp[2]
    if int(stamp[1]) > FORMAT:
        raise ValueError(
            f"{source} is {'' if intact else 'damaged, or '}in a newer format ({int(stamp[1])}) "
            f"than this pyqmap reads ({FORMAT}); upgrade pyqmap"
        )
    if not intact:
        raise _damaged(source, "it is cut short or altered, so that its checksum does not match")
    if int(stamp[1]) < 1:
        raise _damaged(source, "there is no format 0")
    try:
        arrays = safetensors.numpy.load(content)
        text = arrays.pop("manifest").tobytes()
        _check_manifest_size(len(text))
        return rebuild(json.loads(text, parse_float=_finite, parse_constant=_finite), arrays)
    except KeyError as error:
        raise _damaged(source, f"{error} is missing or unknown") from None
    except (ValueError, TypeError, OverflowError, RecursionError, SafetensorError) as error:
        raise _damaged(source, str(error)) from None


def read_file(path: str | os.PathLike[str]) -> Model:
    source = os.fspath(path)
    with open(source, "rb") as file:
        head = file.read(_HEAD_BYTES)
        _stamp(head, source)  # so that a large foreign file is not read
        if os.fstat(file.fileno()).st_size > MAX_FILE_BYTES:
            raise ValueError(f"{source} is larger than a map may be, {MAX_FILE_BYTES} bytes")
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


def _check_manifest_size(size: int) -> None:
    if size > MAX_MANIFEST_BYTES:
        raise ValueError(
            f"the map's manifest takes {size} bytes; the limit is {MAX_MANIFEST_BYTES}"
        )


def _finite(word: str) -> float:
    if not math.isfinite(number := float(word)):
        raise ValueError(f"{word} stands in place of a finite number")
    return number


def _damaged(source: str, reason: str) -> ValueError:
    return ValueError(f"{source} is damaged: {reason:.300}; copy or save the map again")
