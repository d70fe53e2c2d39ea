"""A damaged, foreign or newer file gets a ValueError that says which.

The C++ library must refuse the same files, for the same reasons.
"""

import gzip
import json
import pickle

import numpy as np
import page_reader
import pytest
import safetensors.numpy
from page_reader import signed, written

from pyqmap._storage import container, documents, from_bytes


def test_every_truncation_is_damage(content, read):
    for length in range(len(content)):
        with pytest.raises(ValueError, match="is damaged"):
            read(content[:length])


def test_a_flipped_bit_anywhere_is_damage(content, read):
    flips = [(byte, bit) for byte in range(120) for bit in range(8)]
    for byte, bit in flips + [(byte, byte % 8) for byte in range(120, len(content))]:
        altered = bytearray(content)
        altered[byte] ^= 1 << bit
        with pytest.raises(ValueError, match="is damaged"):
            read(bytes(altered))


def test_appended_bytes_are_damage_and_the_error_names_the_file(content, load):
    with pytest.raises(ValueError, match=r"my\.qmap is damaged"):
        load(content + b"\n")


def test_a_damaged_pickle_is_refused(qmap):
    pickled = pickle.dumps(qmap).replace(b"random parts", b"random party")
    with pytest.raises(ValueError, match="the pickled map is damaged"):
        pickle.loads(pickled)


def test_foreign_files(content, qmap, load):
    for foreign in (
        b"pt,eta\n25.0,1.5\n",
        b"tree\nversion=v4\nnum_class=1\n",
        pickle.dumps(qmap),
        gzip.compress(content),
        safetensors.numpy.save({"weight": np.zeros(3)}),
        safetensors.numpy.save({"weight": np.zeros(3)}, {"format": "pt"}),
        bytes(1000),
    ):
        with pytest.raises(ValueError, match="not a pyqmap map"):
            load(foreign)


def test_a_newer_format_is_named_whatever_it_holds(load):
    with pytest.raises(ValueError, match=r"is in a newer format \(12\).*upgrade"):
        load(written(b"not even JSON", {}, 12))


def test_a_newer_writer_of_this_format_is_read(content, load):
    manifest, arrays = page_reader.read(content)
    newer = written(manifest | {"writer": "pyqmap 99", "more": 1}, arrays | {"more": np.ones(2)})
    assert load(newer).inputs == ("a", "b", "u", "v", "w")


@pytest.mark.parametrize(
    ("module", "limit"), [(container, "MAX_FILE_BYTES"), (documents, "MAX_MANIFEST_BYTES")]
)
def test_size_limits_hold_both_ways(content, qmap, tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 1000)
    with pytest.raises(ValueError, match="1000"):
        from_bytes(content, "it")
    with pytest.raises(ValueError, match="the limit is 1000"):
        qmap.save(tmp_path / "large.qmap")
    assert not list(tmp_path.glob("*large*"))


@pytest.mark.parametrize(
    "entry",
    [
        {"shape": [2**62, 2**62]},
        {"shape": [-1]},
        {"data_offsets": [0, 2**63]},
        {"data_offsets": [8, 0]},
        {"dtype": "BF16", "shape": [32]},
        {"dtype": "F128"},
    ],
)
def test_a_header_whose_sizes_overflow_or_whose_types_are_unknown(content, load, entry):
    header, body = page_reader.split(content)
    header["stage.0.part.0.value"] |= entry
    text = json.dumps(header, separators=(",", ":")).encode()
    with pytest.raises(ValueError, match="is damaged"):
        load(signed(len(text).to_bytes(8, "little") + text + body))


def test_a_header_longer_than_the_file(content, load):
    with pytest.raises(ValueError, match="is damaged"):
        load(signed(b"\xff" * 8 + content[8:]))
