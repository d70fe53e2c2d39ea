"""Python and C++ accept the same files, down to the corners of JSON and of the container."""

import json
import re
from dataclasses import replace
from pathlib import Path

import c_library
import numpy as np
import page_reader
import pytest
from c_library import both_accept
from maps import built

import pyqmap
from pyqmap._model import Model, Side, Stage, Sum, limits
from pyqmap._storage import FORMAT, describe

MANIFEST, _ = describe(
    Model(
        (),
        (0.5,),
        (
            Stage(
                pyqmap.Target("y", bounds=None, atom=None, step=None),
                (),
                Side((Sum(0.0),)),
                Side((Sum(0.125),)),
                (0, 0),
            ),
        ),
    )
)


def file_of(manifest=MANIFEST, more=b"", body=b""):
    """`more` continues the header, and `body` comes before the manifest."""
    entry = {"dtype": "U8", "shape": [len(manifest)]}
    entry["data_offsets"] = [len(body), len(body) + len(manifest)]
    stamp = f'{{"__metadata__":{{"pyqmap":"format 2 sha256 {"0" * 64}"}},"manifest":'
    header = (stamp + json.dumps(entry)).encode() + more + b"}"
    return page_reader.signed(len(header).to_bytes(8, "little") + header + body + manifest)


def with_value(text):
    return file_of(MANIFEST[:-1] + b',"more":' + text + b"}")


VALID = [
    *(b"-0", b"0e0", b"1E+2", b"1e-999", b"0e" + b"9" * 30, b"9" * 4300, b"0." + b"3" * 5000),
    *(b' [ 1 ,\t{ "a" : null }\r\n] ', b"[" * 99 + b"]" * 99, b'{"a":1,"A":2,"":3}'),
    *(rb'"\ud800\u0041\uDFFF\/\b"', '"\x7f\u0080\ud7ff\U0010ffff"'.encode()),
]
INVALID = [
    *(b"01", b"+1", b"1.", b".5", b"1e", b"1e+-1", b"-", b"0x1", b"1_0", "\u0661".encode()),
    *(b"NaN", b"-Infinity", b"1e309", b"9" * 309 + b".0", b"9" * 4301, b"True", b"nul", b""),
    *(b"[1,]", b"[,1]", b"[1 2]", b'{"a":1,}', b"{a:1}", b"{1:1}", b"[}", b"\x0c1", b"1/**/"),
    *(b"[" * 100 + b"]" * 100, rb'{"a":1,"\u0061":2}', r'{"\ud83d\ude00":1,"😀":2}'.encode()),
    *(b"'a'", b'"\n"', b'"\0"', rb'"\x41"', rb'"\u12"', rb'"\u+123"', rb'"\u1_23"', b'"\\'),
    *(b'"\xc0\x80"', b'"\xed\xa0\x80"', b'"\xf4\x90\x80\x80"', b'"\xe2\x82"', b'"\x80"'),
]


@pytest.mark.parametrize("text", VALID + INVALID, ids=lambda text: repr(text[:20]))
def test_json(text):
    assert both_accept(with_value(text)) == (text in VALID)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
def test_only_utf_8(encoding):
    assert not both_accept(file_of(MANIFEST.decode().encode(encoding)))


@pytest.mark.parametrize(
    ("more", "body", "accepted"),
    [
        (b',"x":{"dtype":"F4","shape":"any","data_offsets":[0,3]}', b"abc", True),
        (b',"x":{"data_offsets":[0,0]},"z":{"data_offsets":[0,0]}', b"", True),
        (b"", b"a gap", False),
        (b',"x":{"data_offsets":[0,3]},"z":{"data_offsets":[0,3]}', b"abc", False),
        (b',"x":{"data_offsets":[0,4]},"z":{"data_offsets":[4,3]}', b"abc", False),
        (b',"x":{"data_offsets":[0,3.0]}', b"abc", False),
        (b',"x":{"data_offsets":[false,3]}', b"abc", False),
        (b',"x":{"data_offsets":[0,3,3]}', b"abc", False),
        (b',"x":null', b"", False),
        (b',"__metadata__":{}', b"", False),
    ],
)
def test_the_container(more, body, accepted):
    assert both_accept(file_of(more=more, body=body)) == accepted


def test_random_edits_of_the_text():
    rng, letters = np.random.default_rng(0), b'0123456789-+.eE"\\u[]{},: \xc3\xa9'
    verdicts = []
    for _ in range(4000):
        text = bytearray(MANIFEST)
        at = rng.integers(len(text))
        text[at : at + rng.integers(3)] = rng.choice(list(letters), rng.integers(3)).tolist()
        verdicts.append(both_accept(file_of(bytes(text))))
    assert 400 < sum(verdicts) < 3600


def test_numbers_are_read_to_the_last_bit():
    rng = np.random.default_rng(0)
    words = ["5e-324", "2.4703282292062328e-324", "9007199254740993", "9007199254740993.0001"]
    words += [f"{rng.normal():.25f}e{rng.integers(-320, 149)}" for _ in range(300)]
    for word in words:
        ours = c_library.Map(file_of(MANIFEST.replace(b"0.125", word.encode())))
        assert ours.map_event([0.0])[0] == float(word), word


def test_arrays_may_lie_at_any_address(content, tmp_path):
    header, body = page_reader.split(content)
    text = json.dumps(header, separators=(",", ":")).encode()
    results = set()
    for padding in range(8):
        padded = text + b" " * padding
        moved = page_reader.signed(len(padded).to_bytes(8, "little") + padded + body)
        (tmp_path / "map").write_bytes(moved)
        results.add(tuple(c_library.Map(moved).map_event([0.5] * 5)))
        results.add(pyqmap.load(tmp_path / "map").map_event(*[0.5] * 5))
    assert len(results) == 1


def test_nothing_is_saved_that_cannot_be_loaded(tmp_path):
    deep = json.loads("[" * 99 + "]" * 99)
    qmap = pyqmap.QuantileMap(replace(built("plain")._model, provenance={"deep": deep}))
    with pytest.raises(ValueError, match="nested more than 100"):
        qmap.save(tmp_path / "map")


def test_both_have_the_same_limits():
    source = (Path(__file__).parents[2] / "csrc/limits.hpp").read_text(encoding="utf-8")
    found = {
        re.sub("(?=[A-Z])", "_", name)[1:].upper(): eval(value.replace("Index{1}", "1"))
        for name, value in re.findall(r"constexpr \w+ k(\w+) = (.*?);", source)
    }
    ours = {name: value for name, value in vars(limits).items() if name.startswith("MAX_")}
    assert found == ours | {"FORMAT": FORMAT}
