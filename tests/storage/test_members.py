"""A file holds a map's replicas and variations, and Python and C++ read them alike."""

import copy
import json
import pickle
from dataclasses import replace

import c_library
import numpy as np
import page_reader
import pytest
from c_library import both_accept
from maps import bordered, built, events_for
from member_cases import (
    content_of,
    members_of,
    with_list,
    with_members,
    with_other_leaves,
    with_record,
)
from programs import assert_same_bits

import pyqmap
from pyqmap import QuantileMap, _storage
from pyqmap._storage import describe, from_bytes, members, to_bytes

QMAP = with_members(levels=3)
CONTENT = content_of(QMAP)
PLAIN = to_bytes(built("plain", levels=3)._model)
MANIFEST = page_reader.stored_arrays(PLAIN)["manifest"].tobytes().decode()
WHOLE = [[0, len(MANIFEST)]]
VALUE = "stage.0.part.0.value"


def results(qmap, events):
    return np.array(list(qmap.map_events(events, key=np.arange(len(events["a"]))).values()))


def reloaded(qmap, folder):
    qmap.save(folder / "first")
    return pyqmap.load((folder / "first").rename(folder / "second"))


@pytest.mark.parametrize(
    "again",
    [
        reloaded,
        lambda qmap, folder: reloaded(reloaded(qmap, folder).inverse(), folder).inverse(),
        lambda qmap, _: pickle.loads(pickle.dumps(qmap)),
        lambda qmap, _: copy.copy(qmap),
        lambda qmap, _: copy.deepcopy(qmap),
    ],
    ids=["saved", "inverted twice", "pickled", "copied", "copied deeply"],
)
def test_every_member_is_kept(again, tmp_path):
    found, events = again(QMAP, tmp_path), events_for(QMAP, 50)
    assert (len(found.replicas), list(found.variations)) == (2, ["frozen", "Other_2"])
    assert found.info == QMAP.info
    for ours, theirs in zip(members_of(found), members_of(QMAP), strict=True):
        assert_same_bits(results(ours, events), results(theirs, events))
        assert ours.info == theirs.info


def test_the_page_suffices_to_read_each_member():
    pairs = zip(page_reader.members(CONTENT), members_of(QMAP), strict=True)
    for (manifest, arrays), member in pairs:
        text, expected = describe(member._model)
        assert manifest == json.loads(text)
        np.testing.assert_equal({name: arrays[name] for name in expected}, expected)


@pytest.mark.parametrize("name", ["warps and atoms", "network tails", "a total and its parts"])
def test_c_has_pythons_bits_for_each_member(name):
    qmap = with_members(name)
    for own in qmap, qmap.inverse():
        events, loaded = events_for(own, 90), c_library.Map(content_of(own))
        assert (loaded.n_replicas, loaded.variations) == (2, ("frozen", "Other_2"))
        ours = [loaded, *map(loaded.replica, range(2)), *map(loaded.variation, loaded.variations)]
        expected = [results(member, events) for member in (own, *members_of(own))]
        assert len({found.tobytes() for found in expected}) == 5
        for member, found in zip(ours, expected, strict=True):
            assert_same_bits(member.map_events(list(events.values()), [np.arange(90)]), found)
            row = [column[7] for column in events.values()]
            assert_same_bits(member.map_event(row, [7]), found[:, 7].copy())


def test_a_member_saved_by_itself_is_an_ordinary_map(tmp_path):
    alone = reloaded(reloaded(QMAP, tmp_path).variations["frozen"], tmp_path)
    assert (alone.replicas, dict(alone.variations)) == ((), {})
    assert (tmp_path / "second").read_bytes() == to_bytes(replace(QMAP._model, borders=()))


def test_members_are_read_only_when_they_are_asked_for(tmp_path, monkeypatch):
    read, rebuild = [], members.rebuild
    monkeypatch.setattr(members, "rebuild", lambda *own: read.append(1) or rebuild(*own))
    qmap = reloaded(QMAP, tmp_path)
    results(qmap.inverse(), events_for(qmap, 5)), qmap.info, repr(qmap)
    assert not read
    assert qmap.variations["frozen"] is qmap.variations["frozen"]
    assert len(read) == 2


def test_what_members_share_is_stored_once():
    files = [{"name": f"/store/mc/photons/file-{n}.root", "size": n} for n in range(2000)]
    model = replace(bordered("shapes")._model, provenance={"files": {"sim": files}})
    alone = len(to_bytes(model))

    def growth(*replicas):
        return len(content_of(QuantileMap(model, replicas))) - alone

    stage = replace(model.stages[0], data=replace(model.stages[0].data, far_factor=1.1))
    assert growth(replace(model, stages=(stage, *model.stages[1:]))) < 400

    leaves = [part.value for stage in model.stages for part in stage.parts]
    size, entries = sum(own.nbytes for own in leaves), 120 * len(leaves)
    other = with_other_leaves(model, 0)
    assert size < growth(other) < size + entries + 400
    assert growth(other, other) - growth(other) < entries + 200

    stage = replace(model.stages[0], parts=model.stages[0].parts[::-1])
    moved = content_of(QuantileMap(model, [replace(model, stages=(stage, *model.stages[1:]))]))
    [record] = page_reader.records(moved)
    assert {entry["in"][:6] for entry in record["arrays"].values()} == {"stage."}


def test_the_checksum_is_that_of_the_file_with_its_members(tmp_path):
    loaded = reloaded(QMAP, tmp_path)
    assert QMAP.info["checksum"] == page_reader.checksum(CONTENT).decode()
    more = loaded.with_variations({"more": QMAP})
    maps = loaded, more, loaded._alone(), loaded.inverse(), *members_of(loaded)
    assert len({own.info["checksum"] for own in maps}) == len(maps)
    assert more.info["checksum"] == reloaded(more, tmp_path).info["checksum"]


def listing(replicas=(), **variations):
    return {"replicas": list(replicas), "variations": variations}


@pytest.mark.parametrize(
    "contents",
    [
        [],
        {"replicas": []},
        {"replicas": {}, "variations": {}},
        {"replicas": [], "variations": []},
        *(listing([span]) for span in ([0], [1, 0], [-1, 0], [0, 1], [0, 0.0], [0, 2**64], "ab")),
        *(listing(**{name: [0, 0]}) for name in ("", "a b", "é", "a\n", "a\0", "07", "123")),
        listing(**{"a" * 101: [0, 0]}),
        listing([[0, 0]] * 1001),
        listing(**{f"v{n}": [0, 0] for n in range(1001)}),
    ],
)
def test_a_faulty_list_is_refused_at_loading(contents, load):
    with pytest.raises(ValueError, match=r"my\.qmap is damaged"):
        load(with_list(PLAIN, contents))


def test_a_list_at_the_limits_loads(load):
    names = ["7", "2023", "_", "a" * 100, *(f"v{n}" for n in range(996))]
    content = with_list(PLAIN, listing([[0, 0]] * 1000, **{name: [0, 0] for name in names}))
    assert load(content).inputs == ("a", "b", "y")


def changed(**entries):
    return {"manifest": [json.dumps(json.loads(MANIFEST) | entries)], "arrays": {}}


def with_value(**entry):
    own = page_reader.split(PLAIN)[0][VALUE]
    own |= {"in": VALUE, "data_offsets": [0, 8 * own["shape"][0]]}
    return {"manifest": WHOLE, "arrays": {VALUE: own | entry}}


@pytest.mark.parametrize(
    "record",
    [
        {"manifest": WHOLE, "arrays": {"unused": None}, "more": 1},
        {"manifest": ["", [0, 9], MANIFEST[9:20], [20, 20], [20, len(MANIFEST)]], "arrays": {}},
        changed(provenance={"note": "é"}),
        with_value(),
    ],
)
def test_records_that_both_accept(record):
    assert both_accept(with_record(PLAIN, record))


@pytest.mark.parametrize(
    "record",
    [
        [],
        {"manifest": WHOLE},
        {"manifest": WHOLE, "arrays": []},
        {"manifest": MANIFEST, "arrays": {}},
        *(
            {"manifest": pieces, "arrays": {}}
            for pieces in (
                [],
                WHOLE * 2,
                [[0, len(MANIFEST) + 1]],
                [*WHOLE, None],
                [*WHOLE, [2, 1]],
            )
        ),
        {"manifest": [MANIFEST.replace("pyqmap", "\ud800")], "arrays": {}},
        changed(seed=1),
        changed(inverted=True),
        changed(controls=["b", "a"]),
        changed(labels=[["2022"], None]),
        changed(alphas=[0.5]),
        *(with_value(**{"in": name}) for name in ("absent", "__metadata__", "members", None)),
        with_value(data_offsets=[8, 2**40]),
        with_value(dtype="F32"),
        with_value(shape=[1], data_offsets=[0, 8]),
    ],
)
def test_a_faulty_member_is_refused_when_it_is_used(record):
    content = with_record(PLAIN, record)
    assert not both_accept(content)
    with pytest.raises(ValueError, match=r"^replica 0 of it is damaged"):
        from_bytes(content, "it").members.replicas[0]()


def assert_too_large(content):
    for read in from_bytes(content, "it").members.replicas[0], c_library.Map(content).replica:
        with pytest.raises(ValueError, match=r"it takes more than the \d+ bytes"):
            read()


def test_a_small_file_cannot_name_its_bytes_over_and_over():
    assert_too_large(with_record(PLAIN, {"manifest": WHOLE * 1000, "arrays": {}}))

    large = np.zeros(100_000)
    forest = {"tree_leaves": np.ones(len(large), np.int32), "value": large}
    manifest, arrays = page_reader.read(PLAIN)
    for name, array in list(arrays.items()):
        if name.startswith("stage.0.part.0."):
            arrays[name] = forest.get(name.rpartition(".")[2], array[:0])
    content = page_reader.written(manifest, arrays, 3)
    entries = {
        name.replace("part.0", f"part.{part}"): entry
        | {"in": name, "data_offsets": [0, arrays[name].nbytes]}
        for name, entry in page_reader.split(content)[0].items()
        if name.startswith("stage.0.part.0.")
        for part in range(200)
    }
    manifest["stages"][0]["parts"] = [{"kind": "forest"}] * 200
    assert_too_large(with_record(content, {"manifest": [json.dumps(manifest)], "arrays": entries}))

    # Each of 2,000 members may take 1.07 MB, and the map's arrays have 1.2 MB.
    text = json.dumps({"manifest": [MANIFEST], "arrays": {}}).encode()
    spans, names = [[0, len(text)]] * 1000, [f"v{n}" for n in range(1000)]
    assert both_accept(with_list(content, listing(spans[:1]), text))
    assert_too_large(with_list(content, listing(spans, **dict.fromkeys(names, spans[0])), text))


def test_a_member_that_repeats_a_large_part_is_saved_so_that_it_loads():
    model = built("plain", levels=3)._model
    stage = model.stages[0]
    empty = {name: getattr(stage.parts[0], name)[:0] for name in stage.parts[0].DTYPES}
    forest = {"tree_leaves": np.ones(5000, np.int32), "value": np.linspace(0, 1e-3, 5000)}
    large = replace(stage.parts[0], **empty | forest)
    repeating = replace(model, stages=(replace(stage, parts=(large,) * 20 + stage.parts),))
    assert both_accept(content_of(QuantileMap(model, [repeating])))


def test_save_refuses_members_that_load_would(tmp_path, monkeypatch):
    deep = {"deep": json.loads("[" * 100 + "]" * 100)}
    with pytest.raises(ValueError, match="nested more than 100"):
        QuantileMap(QMAP._model, [replace(QMAP._model, provenance=deep)]).save(tmp_path / "m")
    monkeypatch.setattr(members, "MAX_FILE_BYTES", len(CONTENT) // 2)
    with pytest.raises(ValueError, match="save fewer"):
        QMAP.save(tmp_path / "m")
    with pytest.raises(ValueError, match="it takes more than"):
        _storage.from_bytes(CONTENT, "it").members.replicas[0]()
    assert not list(tmp_path.iterdir())
