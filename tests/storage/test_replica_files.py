"""Replicas beside a map are found if they are its own, and never otherwise."""

from dataclasses import replace

import page_reader
import pytest
from maps import built
from member_cases import with_other_leaves

import pyqmap
from pyqmap._storage import describe

MADE = {"pyqmap": "0.1.0", "fingerprints": {"sim": {"sum": "0a"}}}
MODEL = replace(built("plain", levels=3)._model, provenance=MADE)


def write(path, model, number, **provenance):
    """A file of the format `number`. Returns its checksum."""
    content = page_reader.written(*describe(replace(model, provenance=MADE | provenance)), number)
    path.write_bytes(content)
    return page_reader.checksum(content).decode()


def write_replicas(folder, count, number, **provenance):
    for index in range(count):
        model = with_other_leaves(MODEL, index)
        write(folder / f"m.replica-{index:02}.qmap", model, number, replica=index, **provenance)


def found(folder):
    replicas = pyqmap.load(folder / "m.qmap")._find_replicas()
    return [own.info["provenance"]["replica"] for own in replicas]


def test_an_old_jobs_map_has_as_many_as_it_made(tmp_path):
    checksum = write(tmp_path / "m.qmap", MODEL, 2, job={"replicas": 2})
    write_replicas(tmp_path, 3, 2, replica_of=checksum)
    assert found(tmp_path) == [0, 1]
    (tmp_path / "m.replica-01.qmap").unlink()
    with pytest.raises(ValueError, match="copy the map's 2 replicas beside it"):
        found(tmp_path)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_those_that_a_user_saved_beside_a_map_are_found(tmp_path, number):
    write(tmp_path / "m.qmap", MODEL, number)
    write_replicas(tmp_path, 3, number)
    assert found(tmp_path) == [0, 1, 2]


@pytest.mark.parametrize(
    ("of_map", "of_replicas", "provenance"),
    [
        (2, 2, {"replica_of": "0" * 64}),
        (3, 2, {"replica_of": "0" * 64}),
        (3, 2, {}),
        (3, 3, {"fingerprints": {"sim": {"sum": "0b"}}}),
        (3, 3, {"learner": {"name": "SQR"}}),
    ],
)
def test_those_of_an_earlier_fit_are_refused(tmp_path, of_map, of_replicas, provenance):
    write(tmp_path / "m.qmap", MODEL, of_map)
    write_replicas(tmp_path, 2, of_replicas, **provenance)
    with pytest.raises(ValueError, match="is a replica of another map"):
        found(tmp_path)


def test_a_maps_own_replicas_come_before_any_beside_it(tmp_path):
    write_replicas(tmp_path, 3, 3)
    pyqmap.QuantileMap(MODEL, [with_other_leaves(MODEL, n) for n in (7, 8)]).save(
        tmp_path / "m.qmap"
    )
    assert found(tmp_path) == [7, 8]


def test_a_replica_saved_by_itself_does_not_ask_for_its_jobs_replicas(tmp_path):
    write(tmp_path / "m.qmap", MODEL, 3, job={"replicas": 2}, replica=0)
    with pytest.raises(ValueError, match=r"m\.qmap holds no replicas"):
        found(tmp_path)
