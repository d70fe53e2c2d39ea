"""The released surface. These tables may grow, but a program that relies on them must still run."""

import dataclasses
import inspect
import operator

import pytest

import pyqmap
from pyqmap._validation import Report

FIT = (
    "x=(), y, learner=Trees(), alphas=ALPHAS, sim_weight=None, data_weight=None, seed=0, "
    "threads=None, executor=None, progress=None"
)
RUN = "backend='auto', threads=None"
TUNED = "hidden=..., steps=..., batch_size=..., learning_rate=..."
CALLS = {
    "fit": f"sim, data, *, {FIT}".replace("seed=0", "seed=0, replicas=0"),
    "bootstrap": f"sim, data, *, replicas, {FIT}",
    "fit_quantiles": "table, *, x, y, learner=Trees(), alphas=ALPHAS, weight=None, seed=0",
    "closure": "qmap, sim, data, *, sim_weight=None, data_weight=None, derived=None, key=None"
    ", cuts=None, replicas=None",
    "impact": "qmap, events, *, weight=None, cuts=None, derived=None, key=None",
    "match": f"y, q_sim, q_data, *, interpolation='linear', {RUN}",
    "load": "path",
    "apply": "qmap, inputs, output, *, column=None, select=None, key=(), keep=(), replicas=False"
    ", variations=False, covered=False, encoding=None, scheduler=None, force=False",
    "Job.load": "path",
    "Job.tables": "self",
    "Job.run": "self",
    "backends": "",
    "Control": "name, *, period='auto'",
    "Target": "name, *, bounds='auto', atom='auto', atoms='auto', step='auto'"
    ", period='auto', relative_to='auto'",
    "Trees": "*, shared=True, **lightgbm_params",
    "SQR": f"*, {TUNED}, device='cpu', network=None",
    "QuantileMap.from_lightgbm": "sim_boosters, data_boosters, alphas, *, x, y",
    "QuantileMap.map_events": f"self, events, *, interpolation='linear', key=None, {RUN}",
    "QuantileMap.map_event": "self, *values, key=None",
    "QuantileMap.quantiles": f"self, events, side, *, {RUN}",
    "QuantileMap.cdf": f"self, events, side, *, {RUN}",
    "QuantileMap.covers": "self, events",
    "QuantileMap.map_with_uncertainties": f"self, events, *, key=None, {RUN}",
    "QuantileMap.with_variations": "self, variations",
    "QuantileMap.scaled": "self, strength",
    "QuantileMap.inverse": "self",
    "QuantileMap.to_torch": "self",
    "QuantileMap.save": "self, path",
    "QuantileModel.predict": "self, table, alphas=None",
    "QuantileModel.interval": "self, table, coverage",
    "QuantileModel.conformalize": "self, held_out",
}
ATTRIBUTES = [
    *("ALPHAS", "__version__", "Job", "QuantileMap", "QuantileModel", "QuantileModel.history"),
    *(
        f"QuantileMap.{name}"
        for name in (
            "inputs",
            "controls",
            "targets",
            "alphas",
            "ranges",
            "kernel",
            "info",
            "replicas",
            "variations",
        )
    ),
]


def public(names):
    return {name for name in names if not name.startswith("_")}


def test_nothing_else_is_public():
    found = set(pyqmap.__all__) | public(vars(pyqmap))
    for owner in "QuantileMap", "QuantileModel", "Trees", "SQR":
        found |= {f"{owner}.{name}" for name in public(dir(getattr(pyqmap, owner)))}
    keys = {field.name for field in dataclasses.fields(pyqmap.Job)}
    found |= {f"Job.{name}" for name in public(dir(pyqmap.Job)) - keys}
    assert found == {*CALLS, *ATTRIBUTES}
    assert public(dir(pyqmap.Target("y"))) == {
        "name",
        "bounds",
        "atom",
        "atoms",
        "step",
        "period",
        "relative_to",
    }
    assert public(dir(Report)) == {"metrics", "figures", "save", "weights"}


@pytest.mark.parametrize("name", CALLS)
def test_arguments_keep_their_names_places_and_defaults(name):
    """A default of `...` may be tuned."""
    defaults = {"Trees": pyqmap.Trees, "ALPHAS": pyqmap.ALPHAS}
    released = inspect.signature(eval(f"lambda {CALLS[name]}: None", defaults))
    current = inspect.signature(operator.attrgetter(name)(pyqmap))
    assert list(current.parameters) == list(released.parameters)
    for old, new in zip(released.parameters.values(), current.parameters.values(), strict=True):
        assert new.kind == old.kind
        if old.default is ...:
            assert new.default is not new.empty
        else:
            assert repr(new.default) == repr(old.default)
