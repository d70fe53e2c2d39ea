"""Rounding is no mismatch, and hides none."""

import numpy as np
import pytest

import pyqmap


def short_mantissa(values):
    mantissa, exponent = np.frexp(values)
    return np.ldexp(np.round(mantissa * 2048) / 2048, exponent).astype(np.float32)


ROUNDINGS = {
    "a mantissa of 10 bits": short_mantissa,
    "3 decimals": lambda values: values.round(3).astype(np.float32),
    "4 significant digits": lambda values: np.char.mod("%.4g", values).astype(float),
}


def sample(scale, seed, rounded):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(np.log(scale), 0.05 * scale**3, 20_000)
    return {"pt": rng.uniform(25, 80, 20_000), "y": rounded(values)}


@pytest.mark.parametrize(
    ("words", "of_sim"), [*ROUNDINGS.items(), ("a mantissa of 10 bits", np.asarray)]
)
def test_a_good_map_passes_and_a_note_names_the_precision(words, of_sim):
    def pair(seed, scale=1.03):
        return sample(1, seed, of_sim), sample(scale, seed + 1, ROUNDINGS[words])

    qmap = pyqmap.fit(*pair(0), x="pt", y=pyqmap.Target("y", step=None))
    found = pyqmap.closure(qmap, *pair(2)).metrics
    assert found["verdict"] == "pass"
    assert found["classifier"]["auc_after"] < 0.515
    assert any(f"y to {words}" in note for note in found["notes"])
    assert pyqmap.closure(qmap, *pair(2, 1.04)).metrics["verdict"] == "fail"


def test_a_rounded_simulation_leaves_no_comb_beside_exact_data():
    def pair(seed):
        return sample(1, seed, ROUNDINGS["3 decimals"]), sample(1.03, seed + 1, np.asarray)

    found = pyqmap.closure(pyqmap.fit(*pair(0), y="y"), *pair(2)).metrics
    assert found["classifier"]["auc_after"] < 0.515
    assert any("rounded more than the data" in note for note in found["notes"])


def test_counts_that_were_mapped_without_a_step_still_fail():
    sim, data = ({"y": np.random.default_rng(0).poisson(mean, 20_000) * 1.0} for mean in (4, 4.5))
    qmap = pyqmap.fit(sim, data, y=pyqmap.Target("y", step=None, atom=None))
    assert pyqmap.closure(qmap, sim, data).metrics["verdict"] == "fail"


@pytest.mark.parametrize(
    "rounded", [lambda v: np.round(v / 5) * 5, lambda v: np.floor(v / 4) * 4 + 2]
)
def test_functions_see_the_datas_grid_in_targets_and_controls(rounded):
    rng = np.random.default_rng(0)

    def pair(rounded=rounded):
        pt, y = 20 + rng.exponential(15, (2, 30_000)), rng.normal(200, 40, (2, 30_000))
        return {"pt": pt[0], "y": 0.9 * y[0]}, {"pt": pt[1].round(), "y": rounded(y[1])}

    qmap = pyqmap.fit(*pair(np.asarray), x="pt", y="y")
    cuts = {"on it": lambda t: t.y == rounded(260), "hard": lambda t: t.pt > 22}
    found = pyqmap.closure(qmap, *pair(), cuts=cuts, derived={"same": lambda t: t.y}).metrics
    assert found["verdict"] == "pass"
