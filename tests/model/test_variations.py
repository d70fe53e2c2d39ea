"""What `with_variations` takes, and how a map shows its replicas and variations."""

import json
from dataclasses import replace

import numpy as np
import pytest
from maps import built, events_for
from member_cases import members_of, with_members
from numpy.testing import assert_array_equal
from text_case import built_maps

from pyqmap import QuantileMap
from pyqmap._cli import main
from pyqmap._model import plain_controls

QMAP = with_members(levels=3)
PLAIN = built("plain", levels=3)


def test_they_are_added_in_order_and_a_name_replaces():
    first, second = QMAP.replicas
    more = QMAP.with_variations({"2023": first, "frozen": second})
    assert list(more.variations) == ["frozen", "Other_2", "2023"]
    assert [more.variations[name].info for name in ("2023", "frozen")] == [first.info, second.info]
    assert [own.info for own in more.replicas] == [first.info, second.info]
    assert list(QMAP.variations) == ["frozen", "Other_2"]
    with pytest.raises(TypeError):
        more.variations["new"] = first


def test_a_variation_leaves_its_own_members_behind():
    assert members_of(QMAP.with_variations({"whole": QMAP}).variations["whole"]) == []


def test_a_variation_of_another_seed_takes_the_maps_draws():
    qmap = built("step")
    other = QuantileMap(replace(qmap._model, seed=5))
    both, events = qmap.with_variations({"other": other}), events_for(qmap, 300)
    assert not np.array_equal(other.map_events(events)["y"], qmap.map_events(events)["y"])
    for own in both, both.inverse():
        varied = own.variations["other"].map_events(events)
        assert_array_equal(varied["y"], own.map_events(events)["y"])


@pytest.mark.parametrize("name", ["", "a b", "a-b", "a\n", "é", "٣", "00", "123", "a" * 101])
def test_names_that_suit_no_column_are_refused(name):
    with pytest.raises(ValueError, match="a variation's name is"):
        PLAIN.with_variations({name: PLAIN})


@pytest.mark.parametrize(
    ("variations", "words"),
    [
        ([PLAIN], "use a dict of names and maps"),
        ({1: PLAIN}, "name is 1; use text"),
        ({"up": "up.qmap"}, "'up' is 'up.qmap'; use a QuantileMap"),
    ],
)
def test_wrong_types_are_named(variations, words):
    with pytest.raises(TypeError, match=words):
        PLAIN.with_variations(variations)


def test_a_map_that_reads_an_event_otherwise_is_refused():
    swapped = QuantileMap(replace(PLAIN._model, controls=plain_controls("b", "a")))
    (labelled, numbered), (fewer, _) = built_maps(labels=("A", "B")), built_maps(labels=("B",))
    for qmap, other, words in [
        (PLAIN, swapped, r"'v' has the inputs x=\['b', 'a'\], y=\['y'\], but the map has x=\['a'"),
        (PLAIN, PLAIN.inverse(), "'v' goes from data to simulation, but the map from simulation"),
        (labelled, fewer, "'v' has other labels for 'era' than the map: only the map has 'A'"),
        (fewer, labelled, "only it has 'A'"),
        (labelled, numbered, "other labels for 'era'"),
    ]:
        with pytest.raises(ValueError, match=words):
            qmap.with_variations({"v": other})


def test_their_number_is_limited():
    with pytest.raises(ValueError, match="1001 variations; the limit is 1000"):
        PLAIN.with_variations({f"v{n}": PLAIN for n in range(1001)})


def test_info_and_repr_show_them(tmp_path, capsys):
    assert "replicas=2, variations=['frozen', 'Other_2']" in repr(QMAP)
    QMAP.save(path := str(tmp_path / "m.qmap"))
    assert main(["info", path]) == 0
    assert "Replicas: 2\nVariations: frozen, Other_2\n" in capsys.readouterr().out
    assert main(["info", path, "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["replicas"], facts["variations"]) == (2, ["frozen", "Other_2"])
