"""A map computes an input that a table lacks from the definition that it remembers."""

import awkward as ak
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import uproot
from cli_support import write
from defined_case import DEFINITIONS, defined_by_hand, defined_map, raw_events, remembering
from numpy.testing import assert_equal

import pyqmap

FLAT, JAGGED = raw_events(300, jagged=False), raw_events(300, jagged=True)


def swapped(table):
    return {name: values.astype(values.dtype.newbyteorder(">")) for name, values in table.items()}


def as_arrow(table):
    return ak.to_arrow_table(ak.Array(table), extensionarray=False)


def as_lists(results):
    return {
        name: own.to_pylist() if isinstance(own, pa.Array) else ak.to_list(own)
        for name, own in results.items()
    }


@pytest.mark.parametrize("kind", [dict, swapped, pd.DataFrame, pl.DataFrame, pa.table, ak.Array])
def test_flat_tables(kind):
    qmap, table, inputs = defined_map(), kind(FLAT), defined_by_hand(FLAT)
    found, expected = (
        qmap.map_events(table, key="event"),
        qmap.map_events(inputs, key=FLAT["event"]),
    )
    assert_equal(found, expected)
    assert [own.dtype for own in found.values()] == [np.float32] * 2
    assert_equal(qmap.cdf(table, "sim"), qmap.cdf(inputs, "sim"))
    assert_equal(qmap.quantiles(table, "data"), qmap.quantiles(inputs, "data"))
    assert_equal(qmap.inverse().map_events(table), qmap.inverse().map_events(inputs))


@pytest.mark.parametrize("kind", [dict, ak.Array, as_arrow, lambda t: pl.from_arrow(as_arrow(t))])
def test_jagged_tables(kind):
    qmap = defined_map()
    found = qmap.map_events(kind(JAGGED), key="event")
    expected = qmap.map_events(kind(defined_by_hand(JAGGED)), key=JAGGED["event"])
    assert list(map(type, found.values())) == list(map(type, expected.values()))
    assert as_lists(found) == as_lists(expected)


def test_an_input_that_the_table_has_is_used_as_it_is():
    qmap, own = defined_map(), {"logpt": np.full(300, 4.0), "width": FLAT["Photon_width"] * 1.1}
    assert_equal(qmap.map_events(FLAT | own), qmap.map_events(defined_by_hand(FLAT) | own))


def test_a_null_makes_the_result_missing():
    qmap = remembering(DEFINITIONS | {"logpt": "where(Photon_pt > 0, log(Photon_pt), 4)"})
    is_null = np.arange(300) % 7 == 0
    found = qmap.map_events(
        pa.table(FLAT | {"Photon_pt": pa.array(FLAT["Photon_pt"], mask=is_null)})
    )
    assert_equal(found["width"], np.where(is_null, np.nan, qmap.map_events(FLAT)["width"]))
    masked = qmap.map_events(ak.mask(ak.Array(JAGGED), ~is_null))
    assert_equal(ak.is_none(masked["width"]).to_numpy(), is_null)


def test_constants_members_and_names_that_are_no_expression():
    texts = {"logpt": "log(Photon.pt)", "rho": "20", "width": "width (cm)", "iso": "a-b"}
    table = {"Photon": ak.zip({"pt": JAGGED["Photon_pt"]}), "width (cm)": JAGGED["Photon_width"]}
    table = ak.Array(table | {"a-b": JAGGED["Photon_isolation"] / 2})
    expected = defined_map().map_events(JAGGED | {"rho": np.full(300, 20)})
    assert as_lists(remembering(texts).map_events(table)) == as_lists(expected)


def test_quantiles_need_no_column_for_the_last_target():
    table = {name: values for name, values in FLAT.items() if name != "Photon_isolation"}
    assert_equal(defined_map().quantiles(table, "sim"), defined_map().quantiles(FLAT, "sim"))


def test_a_missing_column_is_named_with_the_definition():
    table = {name.replace("_pt", "_PT"): values for name, values in FLAT.items()}
    message = r"no column 'logpt', and the map's logpt = 'log\(Photon_pt\)' .* mean 'Photon_PT'"
    with pytest.raises(ValueError, match=message):
        defined_map().map_events(table)
    with pytest.raises(ValueError, match="events has no column 'rho'"):
        defined_map().map_events({n: values for n, values in FLAT.items() if n != "rho"})


@pytest.mark.parametrize("texts", [7, {"logpt": [1]}, {"logpt": "__import__('os').getpid()"}])
def test_a_damaged_definition_is_never_run_and_harms_no_table_that_has_the_inputs(texts):
    qmap, inputs = remembering(texts), defined_by_hand(FLAT)
    assert_equal(qmap.map_events(inputs), defined_map().map_events(inputs))
    with pytest.raises(ValueError, match="has no column 'logpt'"):
        qmap.map_events(FLAT)


@pytest.mark.parametrize("jagged", [False, True])
def test_closure_computes_the_inputs_and_corrects_the_column_that_a_target_is_read_from(jagged):
    qmap, raw = defined_map(), [raw_events(900, jagged, side) for side in ("sim", "data")]
    cuts = {"raw": lambda t: t["Photon_width"] < 1.5, "own": lambda t: t["iso"] < t.logpt - 3}
    found = pyqmap.closure(qmap, *raw, sim_weight="rho", key="event", cuts=cuts)
    cuts["raw"] = lambda t: t["width"] < 1.5
    inputs = map(defined_by_hand, raw)
    expected = pyqmap.closure(qmap, *inputs, sim_weight="rho", key=raw[0]["event"], cuts=cuts)
    assert found.metrics == expected.metrics


def test_closure_warns_of_a_cut_on_a_column_that_stays_uncorrected():
    raw = [raw_events(900, False, side) for side in ("sim", "data")]
    with pytest.warns(UserWarning, match="reads 'Photon_isolation' as it is in the table; only 'i"):
        pyqmap.closure(defined_map(), *raw, cuts={"c": lambda t: t["Photon_isolation"] < 1})


NULL_KINDS = {
    "pandas": lambda values, mask: pd.Series(values).mask(mask),
    "nullable": lambda values, mask: pd.Series(pd.array(values, "Int64")).mask(mask),
    "pandas with Arrow": lambda values, mask: pd.arrays.ArrowExtensionArray(
        pa.array(values, mask=mask)
    ),
    "polars": lambda values, mask: pl.Series(pa.array(values, mask=mask)),
    "masked": lambda values, mask: np.ma.array(values.astype(">i4"), mask=mask),
    "list": lambda values, mask: np.where(mask, None, values).tolist(),
}


@pytest.mark.parametrize("kind", NULL_KINDS)
@pytest.mark.parametrize("text", ["20 * (bits > 1)", "10 * (bits & 3)"])
@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_no_test_on_a_null_gives_a_number(kind, text):
    qmap, bits, is_null = (
        remembering(DEFINITIONS | {"rho": text}),
        FLAT["event"] % 5,
        FLAT["rho"] < 15,
    )
    table = {name: values for name, values in FLAT.items() if name != "rho"}
    found = qmap.map_events(table | {"bits": NULL_KINDS[kind](bits, is_null)})["width"]
    assert_equal(found, np.where(is_null, np.nan, qmap.map_events(table | {"bits": bits})["width"]))


def test_an_unread_tree_does_not_take_an_input_from_another_record(tmp_path):
    columns = {
        "reco": ak.zip({"width": FLAT["Photon_width"]}),
        "gen": ak.zip({"rho": 2 * FLAT["rho"]}),
    }
    columns |= {"pileup": FLAT["rho"]} | {n: v for n, v in FLAT.items() if n.startswith("Photon")}
    write(tmp_path / "rntuple.root", columns)
    qmap = remembering(DEFINITIONS | {"rho": "pileup", "width": "reco.width"})
    with uproot.open(tmp_path / "rntuple.root") as file:
        try:
            np.asarray(file["Events"]["pileup"])
        except AttributeError:
            pytest.skip("this uproot cannot give an unread field of an RNTuple to NumPy")
        assert_equal(qmap.map_events(file["Events"]), defined_map().map_events(FLAT))


def test_members_of_structured_arrays_and_arrays_with_their_dimensions():
    texts = DEFINITIONS | {"rho": "leaves.rho"}
    table = {"leaves": np.rec.fromarrays([FLAT["rho"]], names="rho")}
    table |= {f"{name}[1]": values for name, values in FLAT.items() if name != "rho"}
    assert_equal(remembering(texts).map_events(table), defined_map().map_events(FLAT))


@pytest.mark.filterwarnings("ignore:.* unlike the map's training events")
def test_a_column_that_its_own_definition_would_change_is_named():
    qmap, inputs = remembering({"rho": "abs(rho)"}), defined_by_hand(FLAT)
    qmap.map_events(inputs)
    signed = inputs | {"rho": -inputs["rho"]}
    with pytest.warns(UserWarning, match=r"is used as it is, though the map's rho = 'abs\(rho\)'"):
        assert_equal(qmap.map_events(signed), defined_map().map_events(signed))


def test_closure_warns_of_a_cut_on_the_source_of_a_target_that_the_table_has_too():
    raw = [raw_events(900, False, side) for side in ("sim", "data")]
    both = (table | {"width": table["Photon_width"]} for table in raw)
    with pytest.warns(
        UserWarning, match="reads 'Photon_width' as it is in the table; only 'width'"
    ):
        pyqmap.closure(defined_map(), *both, cuts={"c": lambda t: t["Photon_width"] < 1})


def test_a_variation_that_defines_an_input_differently_warns():
    other = remembering({"logpt": "log10(Photon_pt)"})
    with pytest.warns(UserWarning, match=r"fitted with logpt = log10\(Photon_pt\), but"):
        remembering({"logpt": "log(Photon_pt)"}).with_variations({"other": other})
