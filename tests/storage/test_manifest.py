"""A whole file whose manifest or arrays are wrong gets a ValueError that says why.

The C++ library must refuse the same files, for the same reasons.
"""

import copy

import c_library
import numpy as np
import page_reader
import pytest
from maps import built, events_for
from page_reader import written
from text_case import built_maps

import pyqmap
from pyqmap._storage import from_bytes, to_bytes


def changed(manifest, path, value):
    manifest = place = copy.deepcopy(manifest)
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return manifest


def paths(node):
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        yield (key,)
        if isinstance(child, dict | list):
            yield from ((key, *path) for path in paths(child))


FOREST, NETWORK, TRUNK = "stage.0.part.0.", "stage.1.part.0.", "stage.1.trunk.0."


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        (FOREST + "feature", 2, "reads an input that it lacks"),
        (FOREST + "threshold", np.nan, "threshold is NaN"),
        (FOREST + "missing", 5, "unknown rule"),
        (FOREST + "value", np.nan, "leaf is not finite"),
        (FOREST + "value", 1e200, "exceeds"),
        (FOREST + "tree_leaves", 0, "no leaves"),
        (FOREST + "tree_leaves", 5, "disagree in length"),
        (FOREST + "tree_leaves", 2**31 - 1, "more than"),
        (FOREST + "left_leaves", 0, "do not form trees"),
        (FOREST + "left_leaves", -(2**31), "do not form trees"),
        (FOREST + "right_leaves", 2**31 - 1, "do not form trees"),
        (TRUNK + "feature", 3, "reads an input that it lacks"),
        (TRUNK + "centre", np.inf, "not finite"),
        (TRUNK + "centre", 1e308, "centre exceeds"),
        (TRUNK + "slope", 0, "does not rise"),
        (TRUNK + "weight.0", np.nan, "not finite"),
        (TRUNK + "weight.0", 3e38, "let a value exceed"),
        (TRUNK + "bias.1", 3e38, "let a value exceed"),
        (NETWORK + "shift", 3e38, "let a value exceed"),
        (NETWORK + "weight", 3e38, "let a value exceed"),
    ],
)
def test_a_bad_number_in_an_array(content, load, name, value, reason):
    manifest, arrays = page_reader.read(content)
    arrays[name].flat[0] = value
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(manifest, arrays))


def test_every_array_must_be_there_with_its_type_and_shape(content, read):
    manifest, arrays = page_reader.read(content)
    for name, array in arrays.items():
        others = {other: values for other, values in arrays.items() if other != name}
        wrong = array.astype(np.int64), array[:-1], array[:0], array[None], np.array(array.flat[0])
        for altered in others, *(others | {name: values} for values in wrong):
            with pytest.raises(ValueError, match="is damaged"):
                read(written(manifest, altered))


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (("alphas",), [0.5, 0.1, 0.9], "increasing"),
        (("alphas",), [0.1, 0.9], "do not match the alphas"),
        (("alphas", 0), float("nan"), "finite"),
        (("controls",), ["a", "u"], "repeat a name"),
        (("controls",), [str(i) for i in range(300)], "the limit is 256"),
        (("ranges", 0), [1, 0], "ends before it starts"),
        (("coverage",), [[0, 1]], "coverage does not match the inputs"),
        (("coverage",), [[0, 1, 2]] * 5, "not pairs of ends"),
        (("coverage",), [[0, 2, 1, 3]] * 5, "in increasing order"),
        (("coverage",), None, "in place of a list"),
        (("seed",), 2**64, "seed"),
        (("stages",), [], "needs a target"),
        (("provenance", "note"), float("inf"), "finite"),
        (("stages", 0, "bounds"), "auto", "in place of a list"),
        (("stages", 0, "bounds"), [False, True], "in place of a finite number"),
        (("stages", 0, "bounds"), [2, 2], "low must be less than high"),
        (("stages", 0, "tails", 0), -1, "two distances"),
        (("stages", 0, "parts", 0, "kind"), "flow", "unknown kind"),
        (("stages", 0, "sim", "levels", 0, "terms", 0, 0), 3, "names no part"),
        (("stages", 0, "sim", "levels", 0, "terms", 0, 0), -1, "names no part"),
        (("stages", 0, "sim", "scale", "link"), "x" * 10_000, "the link"),
        (("stages", 0, "sim", "link"), "log", "the link 'log' is unknown"),
        (("stages", 0, "sim", "offset"), 1.0, "but no link"),
        (("stages", 0, "sim", "factor"), 1e200, "exceeds"),
        (("stages", 0, "sim", "scale", "bias"), 10**400, "too large"),
        (("stages", 1, "parts", 0, "trunk"), -1, "names no trunk"),
        (("stages", 1, "parts", 0, "trunk"), 2, "names no trunk"),
        (("stages", 1, "trunks", 0, "layers"), 0, "1 to 8 layers"),
        (("stages", 1, "trunks", 0, "layers"), 2**62, "(missing|1 to 8 layers)"),
        (("stages", 1, "routes_missing"), True, "cannot route"),
        (("stages", 2, "step"), 0, "positive"),
        (("stages", 2, "sim", "edge"), None, "needs an edge"),
        (("stages", 2, "sim", "edge"), 100, "beyond its atom"),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_bad_value_in_the_manifest(content, load, path, value, reason):
    manifest, arrays = page_reader.read(content)
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}") as caught:
        load(written(changed(manifest, path, value), arrays))
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (("atoms",), list(range(9)), "(more than 8 atoms|the limit is 8)"),
        (("atoms", 0), 0, "not increasing"),
        (("atoms", 1), -999, "(repeat a value|not increasing)"),
        (("atoms", 2), -3.75, "inner atom .* outside its bounds"),
        (("atom",), 0.25, "chief atom"),
        (("atom",), None, "chief atom"),
        (("end_atoms",), [5, 4], "more atoms at its ends"),
        (("end_atoms", 1), -1, "more atoms at its ends"),
        (("sim", "shares"), [], "do not match its atoms"),
        (("sim", "edges", 1), None, "needs an edge"),
        (("sim", "edges"), [1, 0], "beyond its atom"),
        (("sim", "limits"), [1, 0], "limits .* out of order"),
        (("data", "limits", 1), 3.5, "limits .* outside its bounds"),
        (("data", "bends", 1), 0, "bend .* out of range"),
        (("sim", "tails", 0), None, "numbers of knots"),
        (("sim", "tails", 0, "knots"), [], "a tail needs"),
        (("sim", "tails", 0, "knots"), list(range(1, 42)), "40 knots"),
        (("sim", "tails", 0, "knots", 0), 0, "not positive and increasing"),
        (("sim", "tails", 0, "knots", 4), 1e-9, "not positive and increasing"),
        (("sim", "tails", 1, "least_width"), -1, "least width"),
        (("sim", "tails", 1, "stretch", "terms", 0, 0), 999, "names no part"),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_bad_atom_or_tail(load, path, value, reason):
    manifest, arrays = page_reader.read(to_bytes(built("eight atoms")._model))
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(changed(manifest, ("stages", 0, *path), value), arrays))


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        (("sim", "warp"), None, "differ in their warps"),
        (("sim", "warp", "values"), [0], "2 to 2048 values"),
        (("sim", "warp", "values"), list(range(2049)), "2 to 2048 values"),
        (("sim", "warp", "values", 3), -9, "not increasing"),
        (("sim", "warp", "tables"), [], "1 to 16 tables"),
        (("sim", "warp", "tables", 0), [0, 1], "does not match its values"),
        (("sim", "warp", "tables", 0, -1), 1e150, "reaches 1e.150"),
        (("sim", "warp", "weights"), [], "a weight for each"),
        (("sim", "warp", "weights", 0, "terms", 0, 0), 999, "names no part"),
        (("mantissa",), 3, "mantissa .* needs a step"),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_bad_warp(load, path, value, reason):
    manifest, arrays = page_reader.read(to_bytes(built("warp")._model))
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(changed(manifest, ("stages", 0, *path), value), arrays))


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        ((), [None], "do not match the controls"),
        ((0, 1), 0, "positive"),
        ((0, 1), 1e-300, "not positive"),
        ((0, 0), 1e200, "too large"),
    ],
)
def test_a_bad_circle(load, path, value, reason):
    manifest, arrays = page_reader.read(to_bytes(built("periodic controls")._model))
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(changed(manifest, ("circles", *path), value), arrays))


@pytest.mark.parametrize(
    ("key", "value", "reason"),
    [
        ("labels", [["a"]], "do not match the controls"),
        ("labels", [[], None], "needs 1 to 10000 labels"),
        ("labels", [sorted(map(str, range(10_001))), None], "needs 1 to 10000 labels"),
        ("labels", [["a", "a"], None], "repeat"),
        ("labels", [["é", "z"], None], "not in order"),
        ("labels", [["\U00010000", "\uffff"], None], "not in order"),
        ("labels", [[1, 2], None], ""),
        ("labels", ["ab", None], ""),
        ("labels", None, ""),
        ("circles", [[0, 1], None], "has a period"),
    ],
)
def test_bad_labels(load, key, value, reason):
    manifest, arrays = page_reader.read(to_bytes(built_maps()[0]._model))
    load(written(manifest, arrays))
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(manifest | {key: value}, arrays))


@pytest.mark.parametrize(
    ("name", "path", "value", "reason"),
    [
        ("a compass", (0, "grid", "step"), 0, "positive step"),
        ("a compass", (0, "codes"), [], "do not match its codes"),
        ("a compass", (0, "centres"), [], "two centres"),
        ("a compass", (0, "centres", 0, "start"), 1e200, "too large"),
        ("a compass", (0, "centres", 1, "lines", 0, "points"), [1, 1, 2], "not increasing"),
        ("a compass", (0, "centres", 1, "lines", 0, "values"), [1], "a value for each"),
        ("a compass", (0, "centres", 1, "lines", 0, "input"), 2, "an input that it lacks"),
        ("a compass", (0, "sentinels", 0, 0), 3, "an input that it lacks"),
        ("between two", (2, "orders", 0, 1), 0, "not 1 or -1"),
        ("between two", (2, "orders"), [], "a far end, but no order"),
        ("between two", (2, "far_input"), 4, "an input that it lacks"),
        ("between two", (1, "relative_to"), None, "subtracts no input"),
        ("between two", (1, "tolerance"), -1, "tolerance"),
        ("between two", (1, "bounds"), [1, 1], "out of order"),
        ("between two", (1, "limits", 0), [2, 1], "limits of a frame are out of order"),
        ("ordered counts", (1, "limits", 1), [-1, None], "limits .* outside its bounds"),
    ],
)
def test_a_bad_frame(load, name, path, value, reason):
    manifest, arrays = page_reader.read(to_bytes(built(name)._model))
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(changed(manifest, ("stages", path[0], "frame", *path[1:]), value), arrays))


@pytest.mark.parametrize("name", ["a compass", "a total and its parts"])
def test_any_value_in_a_frame_is_refused_or_gives_a_map_that_works(name):
    qmap, rng = built(name, levels=3), np.random.default_rng(0)
    manifest, arrays = page_reader.read(to_bytes(qmap._model))
    values = [None, True, "auto", [], -1, 0, 1, 2**40, 5e-324, -1.7e308]
    events = {k: np.append(v, [1e308, -1e308]) for k, v in events_for(qmap, 50).items()}
    for path in (path for path in paths(manifest) if "frame" in path):
        altered = written(changed(manifest, path, values[rng.integers(len(values))]), arrays)
        if c_library.both_accept(altered):
            corrected = pyqmap.QuantileMap(from_bytes(altered, "it").model).map_events(events)
            assert np.isfinite(list(corrected.values())).all(), path


TREND = {"shifts": [[0, 1]] * 2, "scales": [[1, 2]] * 2, "doubts": [0, 1], "is_passed_on": True}
TREND["odds"] = [[1, 1], [1, 3]]
BORDERS = [
    {"input": 0, "low": None, "high": -1, "at": -1, "distances": [], "trends": []},
    {
        "input": 0,
        "low": 1,
        "high": 2,
        "at": 1,
        "distances": [0, 1],
        "trends": [TREND | {"stage": 0}],
    },
    {"input": 2, "low": 1, "high": None, "at": 1, "distances": [0, 1]}
    | {"trends": [TREND | {"stage": 1}, TREND | {"stage": 2}]},
]


@pytest.mark.parametrize(
    ("path", "value", "reason"),
    [
        ((), BORDERS[::-1], "not in order"),
        ((), [BORDERS[0] | {"low": k - 1, "high": k, "at": k} for k in range(4097)], "4096"),
        ((0, "input"), -1, "names no input"),
        ((2, "input"), 5, "names no input"),
        ((0, "at"), -2, "not at an end"),
        ((0, "low"), -1, "not at an end"),
        ((0,), BORDERS[0] | {"high": 1e200, "at": 1e200}, "not at an end"),
        ((0,), BORDERS[0] | {"high": 1.5, "at": 1.5}, "overlap"),
        ((0, "distances"), list(range(257)), "256"),
        ((1, "distances"), [0, 0], "not increasing"),
        ((1, "distances"), [0.5, 1], "from 0"),
        ((1, "distances"), [0, 1e200], "out of range"),
        ((1, "trends", 0, "doubts"), [0], "does not match"),
        ((1, "trends", 0, "doubts"), [0, -1], "out of range"),
        ((1, "trends", 0, "scales"), [[1, 0], [1, 1]], "out of range"),
        ((1, "trends", 0, "shifts"), [[0, 0], [0, -1e200]], "out of range"),
        ((1, "trends", 0, "shifts"), [[0, 0]], ""),
        ((1, "trends", 0, "odds"), [[1, 0], [1, 1]], "out of range"),
        ((1, "trends", 0, "odds"), [[1, 1]], ""),
        ((1, "trends", 0, "is_passed_on"), 1, ""),
        ((1, "trends", 0, "stage"), 3, "in their order"),
        ((2, "input"), 4, "for earlier stages"),
        ((2, "trends", 0), BORDERS[2]["trends"][0] | {"stage": 0, "is_passed_on": True}, "itself"),
        ((2, "trends", 1, "stage"), 1, "in their order"),
    ],
    ids=lambda value: f"{value!s:.30}",
)
def test_a_bad_border(load, path, value, reason):
    manifest, arrays = page_reader.read(to_bytes(built("chain", levels=3)._model))
    load(written(manifest := manifest | {"borders": BORDERS}, arrays))
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(changed(manifest, ("borders", *path), value), arrays))


@pytest.mark.parametrize(
    ("name", "changes", "reason"),
    [
        ("plain", {("stages", 0, "sim", "scales_from"): 0}, "not positive"),
        ("plain", {("stages", 0, "sim", "far_factor"): 2}, "far factor"),
        ("angles", {("stages", 0, "data", "scales_from"): 1}, "periodic or relative"),
        ("between two", {("stages", 1, "sim", "scales_from"): 1}, "periodic or relative"),
        ("plain", {("stages", 0, "routes_missing"): True, ("borders",): BORDERS[:2]}, "routes"),
        (
            "plain",
            {("stages", 0, "routes_missing"): True, ("stages", 0, "sim", "scales_from"): 1},
            "routes",
        ),
    ],
)
def test_a_stage_that_cannot_go_beyond_its_rows(load, name, changes, reason):
    manifest, arrays = page_reader.read(to_bytes(built(name, levels=3)._model))
    for path, value in changes.items():
        manifest = changed(manifest, path, value)
    with pytest.raises(ValueError, match=f"is damaged: .*{reason}"):
        load(written(manifest, arrays))


def test_any_value_in_a_border_is_refused_or_gives_a_map_that_works():
    qmap = built("chain", levels=3)
    manifest, arrays = page_reader.read(to_bytes(qmap._model))
    manifest["borders"], rng = copy.deepcopy(BORDERS), np.random.default_rng(0)
    values = [None, True, "auto", [], {}, -1, 0, 1, 2**70, 5e-324, 1e150, -1.7e308]
    events = {k: np.append(v, [1e308, -1e308]) for k, v in events_for(qmap, 50).items()}
    for path in paths({"borders": BORDERS}):
        for pick in rng.permutation(len(values))[:3]:
            altered = written(changed(manifest, path, values[pick]), arrays)
            if c_library.both_accept(altered):
                corrected = pyqmap.QuantileMap(from_bytes(altered, "it").model).map_events(events)
                assert np.isfinite(list(corrected.values())).all(), path


def test_a_tail_may_not_reach_a_level_that_rounds_to_1(load):
    manifest, arrays = page_reader.read(to_bytes(built("tails")._model))
    with pytest.raises(ValueError, match="goes beyond the last level"):
        load(written(changed(manifest, ("alphas", -1), 1 - 1e-15), arrays))


def test_numbers_within_their_limits_may_not_overflow_together(content, load):
    manifest, arrays = page_reader.read(content)
    arrays[FOREST + "value"][0] = 1e150
    side = manifest["stages"][0]["sim"]
    side["scale"]["terms"] = side["levels"][0]["terms"] = [[0, 1e150]]
    with pytest.raises(ValueError, match="could exceed"):
        load(written(manifest, arrays))


@pytest.mark.parametrize(
    "text", [b"", b"\xff\xfe\xfd", b"[]", b"{}", b"7", b"[" * 100_000], ids=len
)
def test_a_manifest_that_is_none(load, text):
    with pytest.raises(ValueError, match="is damaged"):
        load(written(text, {}))


@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_any_value_anywhere_is_refused_or_gives_a_map_that_works(content):
    manifest, arrays = page_reader.read(content)
    rng = np.random.default_rng(0)
    values = [None, True, "auto", [], {}, [None], -1, 0, 2**40, 5e-324, 1e150, -1.7e308]
    events = {name: np.append(rng.normal(size=300), [1e308, -1e308]) for name in "abuvw"}
    accepted = 0
    for path in paths(manifest):
        for pick in rng.permutation(len(values))[: len(values) if len(path) <= 4 else 2]:
            altered = written(changed(manifest, path, values[pick]), arrays)
            if not c_library.both_accept(altered):
                continue
            model = from_bytes(altered, "it").model
            table = dict(zip(model.inputs, events.values(), strict=True))
            corrected = pyqmap.QuantileMap(model).map_events(table, key=np.arange(302), threads=1)
            assert np.isfinite(list(corrected.values())).all(), (path, values[pick])
            accepted += 1
    assert accepted > 100
