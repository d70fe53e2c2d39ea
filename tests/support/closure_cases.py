"""Samples whose true map is known, maps built by hand from that truth, and readers of reports.

Simulation is `y = stairs(x) + N(0, 1)`, and data `y = 1.2 * stairs(x) + 0.4 + 1.2 * N(0, 1)`.
"""

import base64
import json
from html.parser import HTMLParser
from statistics import NormalDist
from xml.etree import ElementTree

import awkward as ak
import numpy as np

import pyqmap
from pyqmap._model import Forest, Model, Side, Stage, Sum, Tail, Term, plain_controls
from pyqmap._weighted import Weighted

ALPHAS = tuple(np.linspace(0.01, 0.99, 50))
CUTS = np.arange(-2.5, 3)
NAMES = ("$\\frac{$ & 光子", "_z\x1b[0m", '"><script>alert(1)</script>')


def stairs(x):
    return np.searchsorted(CUTS, x) - 3.0


def controls(spectra, side, n, rng):
    """`x` and `z`, with side 0 for simulation and 1 for data."""
    a, b = rng.normal(size=(2, n))
    return {
        "same": lambda: (a, b),
        "shifted": lambda: (a + 1.2 * side - 0.6, b * (1 - 0.4 * side)),
        "falling": lambda: (rng.exponential(0.7 + side, n) - 2, rng.poisson(6 + 4 * side, n)),
        "correlated": lambda: (a, (0.6 if side else -0.4) * a + 0.8 * b),
        "cut": lambda: (rng.uniform(-3, 1 + 2 * side, n), b),
    }[spectra]()


def samples(n, spectra="shifted", seed=0):
    rng = np.random.default_rng(seed)
    tables = []
    for side in 0, 1:
        x, z = controls(spectra, side, n, rng)
        y = (1 + 0.2 * side) * (stairs(x) + rng.normal(size=n)) + 0.4 * side
        tables.append({"x": x, "z": z, "y": y})
    return tables


def stage(name="y", *, slope=1.2, shift=0.4, width=1.2, **target):
    n = len(CUTS)
    forest = Forest(
        np.array([n + 1], np.int32),
        np.zeros(n, np.uint8),
        CUTS.copy(),
        np.zeros(n, np.uint8),
        np.ones(n, np.int32),
        np.arange(n, 0, -1, dtype=np.int32),
        np.arange(-3.0, 4),
    )
    levels = tuple(Sum(NormalDist().inv_cdf(alpha)) for alpha in ALPHAS)
    scores = [NormalDist().inv_cdf(ALPHAS[0] * 0.5**k) for k in range(21)]
    tails = (Tail(tuple(z / scores[0] - 1 for z in scores[1:])),) * 2
    sim = Side(levels, Sum(0.0, (Term(0),)), tails=tails)
    data = Side(levels, Sum(shift, (Term(0, slope),)), Sum(width), tails=tails)
    settings = {"bounds": None, "atom": None, "step": None} | target
    return Stage(pyqmap.Target(name, **settings), (forest,), sim, data, (1.0, 1.0))


def built_map(names=("x", "z", "y"), ranges=None, **faults):
    """The true map, unless `faults` change the data's side."""
    return pyqmap.QuantileMap(
        Model(plain_controls(*names[:2]), ALPHAS, (stage(names[2], **faults),), ranges)
    )


def discrete(kind, side, seed):
    rng = np.random.default_rng([side, seed])
    values, special = rng.gamma(4, 1 + 0.3 * side, 30_000), rng.random(30_000) < 0.2 + 0.2 * side
    values = {
        "zero": np.where(special, 0, values),
        "sentinel": np.where(special, -999.9, values),
        "high": np.where(special, 99.9, values),
        "counts": np.rint(values).astype(np.int16),
        "tenths": np.rint(values) * 0.1,
        "counts with a sentinel": np.where(special, -99, np.rint(values)),
    }[kind]
    return {"y": values.astype(np.float32) if side and values.dtype.kind == "f" else values}


def jagged(table, counts):
    return ak.Array({name: ak.unflatten(values, counts) for name, values in table.items()})


def unweighted(values):
    return Weighted(np.asarray(values, float), np.ones(len(values)))


def closure_metrics(qmap, sim, data, **options):
    """The report's metrics, which must survive JSON unchanged."""
    found = pyqmap.closure(qmap, sim, data, **options).metrics
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    return found


def report_with_odd_names():
    """Its columns' names would be markup, mathematics or control codes, if not kept as text."""
    sim, data = (dict(zip(NAMES, table.values(), strict=True)) for table in samples(3000))
    qmap = built_map(NAMES, ranges=((-3, 3), (-3, 3)))
    return pyqmap.closure(qmap, sim, data, derived={"<b>$x$": lambda t: t[NAMES[2]] ** 2})


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(source)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data

    def pictures(self):
        sources = [attrs["src"] for tag, attrs in self.tags if tag == "img"]
        return [ElementTree.fromstring(base64.b64decode(s.partition(",")[2])) for s in sources]
