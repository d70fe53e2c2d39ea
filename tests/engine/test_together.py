"""A map and its members in one pass give the bits of a call for each."""

import pickle
from dataclasses import replace

import awkward as ak
import numpy as np
import pytest
from maps import BORDERED, FRAMED, STAGES, bordered, built, events_for
from numpy.testing import assert_array_equal

from pyqmap import QuantileMap
from pyqmap._model import Forest
from pyqmap._model.likeness import same_simulation

pytestmark = pytest.mark.filterwarnings("ignore:this map draws", "ignore:over 10%")


def moved(side, shift):
    return replace(side, location=replace(side.location, bias=side.location.bias + shift))


def with_sides_moved(model, data=0.0, sim_of=()):
    """A copy that shares no object with the model, as one from a file does not."""
    model = pickle.loads(pickle.dumps(QuantileMap(model)))._model
    stages = (
        replace(own, data=moved(own.data, data), sim=moved(own.sim, 0.2 * (index in sim_of)))
        for index, own in enumerate(model.stages)
    )
    return replace(model, stages=tuple(stages))


def with_members(qmap):
    model = qmap._model
    last = len(model.stages) - 1
    replicas = [with_sides_moved(model, 0.1, sim_of) for sim_of in ((), (0,), (last,), ())]
    return QuantileMap(model, replicas, {"without_borders": replace(replicas[0], borders=())})


def assert_as_separate_calls(qmap, events, **options):
    nominal, replicas, variations = qmap.map_with_uncertainties(events, **options)
    assert list(variations) == list(qmap.variations)
    members = qmap, *qmap.replicas, *qmap.variations.values()
    for member, found in zip(members, [nominal, *replicas, *variations.values()], strict=True):
        expected = member.map_events(events, **options)
        assert list(found) == list(expected)
        for name, values in expected.items():
            assert_array_equal(found[name], values, strict=True)


@pytest.mark.parametrize("name", STAGES | FRAMED)
def test_members_agree_with_their_own_calls(name):
    qmap = with_members(bordered(name) if name in BORDERED else built(name))
    assert all(same_simulation(qmap._model, qmap.replicas[0]._model))
    for size in 0, 3, 2100:
        events = events_for(qmap, size)
        last = qmap.inputs[-1]
        events[last] = events[last].astype(np.float32)
        assert_as_separate_calls(qmap, events)


def test_each_backend_maps_members_together(backend):
    qmap = with_members(built("shapes"))
    assert_as_separate_calls(qmap, events_for(qmap, 300), backend=backend)


def test_a_member_within_its_rows_follows_a_map_that_is_beyond_them():
    qmap = with_members(bordered("shapes"))
    border = qmap._model.borders[0]
    events = events_for(qmap, 300)
    far = max(border.low, -50) / 2 + min(border.high, 50) / 2
    events[qmap.inputs[border.input]][:] = far
    assert_as_separate_calls(qmap, events)


def test_a_variation_that_wraps_an_angles_sentinel_places_the_next_target_itself():
    model = built("a compass", form="plain")._model
    angle, following = model.stages
    frame = replace(angle.frame, sentinels=angle.frame.sentinels[:1])
    variation = replace(model, stages=(replace(angle, frame=frame), following))
    qmap = QuantileMap(model, (), {"fewer_sentinels": variation})
    events = events_for(qmap, 300)
    events["y"][::2] = angle.frame.sentinels[1].value
    assert_as_separate_calls(qmap, events)


def test_many_chunks_with_keys_on_two_threads():
    qmap = with_members(built("shapes"))
    events = events_for(qmap, 40_001) | {"event": np.arange(40_001)}
    assert_as_separate_calls(qmap, events, key="event", threads=2)


def test_jagged_results_keep_their_lists():
    qmap = with_members(built("shapes"))
    flat = events_for(qmap, 60)
    found = qmap.map_with_uncertainties({k: ak.unflatten(v, [0, 50, 10]) for k, v in flat.items()})
    expected = qmap.replicas[2].map_events(flat)["y"]
    assert found.replicas[2]["y"].to_list() == [[], list(expected[:50]), list(expected[50:])]


def test_a_map_without_members_has_only_its_own_results():
    qmap = built("shapes")
    events = events_for(qmap, 10)
    assert qmap.map_with_uncertainties(events)[1:] == ([], {})
    assert_as_separate_calls(qmap, events)


def test_only_a_change_to_the_data_leaves_the_simulation_the_same():
    model = built("shapes")._model
    stage = model.stages[0]
    model = replace(model, stages=(stage,))
    assert same_simulation(model, with_sides_moved(model, data=1)) == [True]
    assert same_simulation(model, with_sides_moved(model, sim_of=[0])) == [False]
    assert same_simulation(model, replace(model, seed=model.seed + 1)) == [False]
    parts, used = list(stage.parts), stage.sim.location.terms[0].part
    assert isinstance(parts[used], Forest)
    parts[used] = replace(parts[used], value=np.nextafter(parts[used].value, np.inf))
    changed = replace(model, stages=(replace(stage, parts=tuple(parts)),))
    assert same_simulation(model, changed) == [False]
