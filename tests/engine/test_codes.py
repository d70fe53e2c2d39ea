"""Kernels take a category's codes, and give NaN for any other number."""

import c_library
import numba
import numpy as np
import pytest
from text_case import LABELS, built_maps

from pyqmap._engine import run
from pyqmap._storage import to_bytes

VALID = [-0.0, *range(len(LABELS))]
INVALID = [-1, -1e-300, 0.5, np.nextafter(1, 2), len(LABELS), 2023, 2.0**32, 1e300, np.inf, np.nan]


def columns_and_truth(plain, size):
    """The results of a map of numbers, with NaN in place of those for invalid codes."""
    rng = np.random.default_rng(0)
    columns = [np.resize(np.array(VALID + INVALID), size), *rng.normal(size=(3, size))]
    results = np.array(
        list(plain.map_events(dict(zip(plain.inputs, columns, strict=True))).values())
    )
    return columns, np.where(np.isin(columns[0], VALID), results, np.nan)


@pytest.mark.parametrize("form", ["plain", "network"])
def test_every_backend(backend, form):
    labelled, plain = built_maps(form)
    (columns, truth), call = columns_and_truth(plain, 5000), labelled._call(backend, 1)
    np.testing.assert_array_equal(run.map_events(call, columns, [], False), truth)
    singly = [call.engine.event_mapper()(row, ()) for row in list(zip(*columns, strict=True))[:20]]
    np.testing.assert_array_equal(np.transpose(singly), truth[:, :20])
    for results in run.cdf(call, columns, True), run.quantiles(call, columns, False)[..., 3]:
        np.testing.assert_array_equal(np.isnan(results), np.isnan(truth))


def test_the_kernel_takes_codes_with_numba_and_without():
    labelled, plain = built_maps()
    columns, truth = columns_and_truth(plain, 20)

    def corrected(kernel, era, pt, y, z):
        return kernel.map_event(era, pt, y, z)

    for function in corrected, numba.njit(corrected):
        found = [function(labelled.kernel, *row) for row in zip(*columns, strict=True)]
        np.testing.assert_array_equal(np.transpose(found), truth)
    with pytest.raises(TypeError, match="'2023', but a kernel takes a code"):
        corrected(labelled.kernel, "2023", 0, 0, 0)


def test_the_c_library():
    labelled, plain = built_maps()
    ours, (columns, truth) = c_library.Map(to_bytes(labelled._model)), columns_and_truth(plain, 50)
    assert [ours.code("era", label) for label in LABELS] == list(range(len(LABELS)))
    np.testing.assert_array_equal(ours.map_events(columns), truth)
    for label in "", "2022", "2024", "\uffff":
        with pytest.raises(c_library.Refusal, match=f"'era' is '{label}'"):
            ours.code("era", label)
    for name in "pt", "y", "absent":
        with pytest.raises(c_library.Refusal, match=f"no category named '{name}'"):
            ours.code(name, "2023")


def test_torch():
    torch = pytest.importorskip("torch")
    labelled, plain = built_maps("network")
    columns, truth = columns_and_truth(plain, 50)
    found = labelled.to_torch()(torch.tensor(np.column_stack(columns)))
    np.testing.assert_allclose(found.T, truth, atol=1e-4)
