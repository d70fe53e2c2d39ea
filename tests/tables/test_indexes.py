"""A pandas Series whose index is its table's in another order is refused."""

import numpy as np
import pandas as pd
import pytest
from defined_case import defined_by_hand, defined_map, raw_events, remembering
from numpy.testing import assert_equal

import pyqmap

RAW = pd.DataFrame(raw_events(400, jagged=False))
FRAME = pd.DataFrame(defined_by_hand(RAW)).assign(event=RAW.event)
INDEXES = {
    "range": FRAME.index,
    "repeated": pd.Index(np.arange(400) % 150),
    "text": pd.Index([f"row {n}" for n in range(400)]),
    "two levels": pd.MultiIndex.from_arrays([np.arange(400) // 2, np.arange(400) % 2]),
}
CALLS = {
    "weight": lambda table, other: pyqmap.fit(table, table, y="width", data_weight=other.rho),
    "quantiles": lambda table, other: pyqmap.fit_quantiles(
        table, x="rho", y="iso", weight=other.rho
    ),
    "key": lambda table, other: defined_map().map_events(table, key=["event", other.event]),
    "column": lambda table, other: defined_map().cdf(dict(table) | {"rho": other.rho}, "sim"),
    "closure": lambda table, other: pyqmap.closure(
        defined_map(), table, table, sim_weight=other.rho
    ),
    "match": lambda table, other: pyqmap.match(table.rho, other[["rho"]], table[["rho"]]),
}


@pytest.mark.parametrize("index", INDEXES)
@pytest.mark.parametrize("call", CALLS)
def test_another_order_is_refused(call, index):
    frame = FRAME.set_axis(INDEXES[index])
    with pytest.raises(ValueError, match=r"has the index of .* in another order; .*\.to_numpy"):
        CALLS[call](frame.sort_values("width"), frame)


def test_also_where_every_input_is_computed():
    texts = {"logpt": "log(Photon_pt)", "rho": "pileup + 0", "width": "2 * Photon_width"}
    qmap, frame = (
        remembering(texts | {"iso": "-Photon_isolation"}),
        RAW.rename(columns={"rho": "pileup"}),
    )
    with pytest.raises(ValueError, match="in another order"):
        pyqmap.closure(qmap, frame.sort_values("pileup"), frame, sim_weight=frame.pileup)


def test_the_same_order_or_other_labels_are_matched_by_position():
    chosen = FRAME[FRAME.rho > 15].sort_values("width")
    expected = defined_map().map_events(chosen, key="event")
    for key in chosen.event.copy(), chosen.event.reset_index(drop=True), chosen.event.to_numpy():
        assert_equal(defined_map().map_events(chosen, key=key), expected)
