"""The closure test, from tables to findings."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pyqmap._map import QuantileMap
from pyqmap._tables import Table
from pyqmap._training.fingerprint import share_seen
from pyqmap._validation.derived import Derived, Deriver
from pyqmap._validation.findings import Findings, Quantity, RowCounts, TargetFindings, Three
from pyqmap._validation.levels import flatness, levels
from pyqmap._validation.quantities import PICTURE_ROWS, Slicing, quantity, target_findings
from pyqmap._validation.report import Report
from pyqmap._validation.reweight import MAX_FACTOR, balance
from pyqmap._validation.samples import Reading, Sample, Samples, read_samples
from pyqmap._validation.separation import separation
from pyqmap._validation.statistics import Floats, rank_correlations, thinned
from pyqmap._validation.verdicts import classifier_check
from pyqmap._weighted import Weighted, effective_rows


def closure(
    qmap: QuantileMap,
    sim: Table,
    data: Table,
    *,
    sim_weight: Any = None,
    data_weight: Any = None,
    derived: Derived | None = None,
    key: Any = None,
) -> Report:
    """Check that a map makes simulation look like data.

    Simulation is first reweighted to the data's controls, so the two may have different spectra.

    Parameters
    ----------
    qmap
        The map. For an inverse map, `sim` is still the sample to correct, and `data` its goal.
    sim, data
        Tables with a column for each of ``qmap.inputs``, best without the rows that the map was
        fitted on. Rows with a non-finite value are dropped, with a warning.
    sim_weight, data_weight
        A column name or an array. Negative weights count with their sign.
    derived
        ``{name: function(table)}``: more quantities to compare. Each function is called on the
        simulation, on the simulation with its targets corrected, and on the data.
    key
        What identifies an event of `sim`, as in `QuantileMap.map_events`.

    Returns
    -------
    Report
        It prints as a summary and displays in a notebook. ``.metrics`` holds the numbers,
        ``.figures`` the plots, and ``.save("report.html")`` writes both to one page.

    Examples
    --------
    >>> import pyqmap
    >>> rng = np.random.default_rng(0)
    >>> def sample(mean):
    ...     return {"energy": rng.normal(mean, 5, 20_000)}
    >>> qmap = pyqmap.fit(sample(50), sample(52), y="energy")
    >>> metrics = closure(qmap, sample(50), sample(52)).metrics
    >>> metrics["verdict"], round(metrics["columns"]["energy"]["ks_before"], 1)
    ('pass', 0.2)
    """
    _check_arguments(qmap, derived)
    reading = read_samples(qmap, sim, data, sim_weight, data_weight, key)
    given = reading.samples
    controls = qmap._model.controls
    sim_factors, data_factors = balance(given.before, given.data, controls)
    samples = given.weighted_as(given.before.times(sim_factors), given.data.times(data_factors))
    derived_quantities = _derived(qmap, reading, samples, derived) if derived else []
    few = Samples(*(sample.select(thinned(len(sample), PICTURE_ROWS)) for sample in samples))
    # Simulation is as good as left out where the data is as much sparser as it may be denser.
    uncovered = (sim_factors < 1 / MAX_FACTOR**2).astype(np.float64), 1 - data_factors
    findings = Findings(
        inverted=qmap._model.inverted,
        alphas=qmap._model.alphas,
        ranges=qmap.ranges,
        targets=_targets(qmap, given, samples),
        derived=derived_quantities,
        controls=[_control(name, given, few) for name in controls],
        correlations=Three(
            *(rank_correlations([s.columns[name] for name in qmap.inputs], s.weights) for s in few)
        ),
        classifier=classifier_check(separation(few, controls, qmap.inputs)),
        events={
            "sim": _events(
                qmap, given.before, samples.before, reading.sim.row_filter.dropped, uncovered[0]
            ),
            "data": _events(
                qmap, given.data, samples.data, reading.data.row_filter.dropped, uncovered[1]
            ),
        },
    )
    return Report(findings)


def _check_arguments(qmap: object, derived: object) -> None:
    if not isinstance(qmap, QuantileMap):
        raise TypeError(f"qmap is {qmap!r:.80}; use a map from pyqmap.fit or pyqmap.load")
    if not isinstance(derived, Mapping | None):
        raise TypeError(f"derived is {derived!r:.80}; use a dict of {{name: function(table)}}")
    for name, function in (derived or {}).items():
        if not isinstance(name, str) or not callable(function):
            raise TypeError(
                f"derived has {name!r}: {function!r:.80}; use a name and a function of the table"
            )
        if name in qmap.inputs:
            raise ValueError(f"derived names {name!r}, an input of the map; use another name")


def _targets(qmap: QuantileMap, given: Samples, samples: Samples) -> list[TargetFindings]:
    rng = np.random.default_rng(0)
    in_data = Three(*(levels(qmap, sample, "data", rng) for sample in samples))
    own = {
        "sim": (levels(qmap, given.before, "sim", rng), given.before.weights),
        "data": (in_data.data, given.data.weights),
    }
    slicings = [Slicing(samples, name) for name in qmap.inputs[:-1]]
    found = []
    for n_conditions, stage in enumerate(qmap._model.stages, start=len(qmap._model.controls)):
        name = stage.target.name
        flat = {side: flatness(Weighted(u[name], w), qmap.alphas) for side, (u, w) in own.items()}
        places = Three(*(sample[name] for sample in in_data))
        found.append(target_findings(stage, samples, places, slicings[:n_conditions], flat))
    return found


def _derived(
    qmap: QuantileMap, reading: Reading, samples: Samples, derived: Derived
) -> list[Quantity]:
    derive = Deriver(qmap, (reading.sim, reading.data), reading.corrected, samples)
    return [quantity(name, derive(name, function)) for name, function in derived.items()]


def _control(name: str, given: Samples, few: Samples) -> Quantity:
    as_given = given.before[name].select(thinned(len(given.before), PICTURE_ROWS))
    return quantity(name, Three(as_given, few.before[name], few.data[name]))


def _events(
    qmap: QuantileMap, given: Sample, balanced: Sample, dropped: int, uncovered: Floats
) -> RowCounts:
    outside, by_control = np.zeros(len(given), bool), {}
    for name, (low, high) in (qmap.ranges or {}).items():
        values = given.columns[name]
        with np.errstate(over="ignore"):  # a float32 column is compared with float32 ends
            beyond = (values < low) | (values > high)
        outside |= beyond
        by_control[name] = int(beyond.sum())
    known = qmap._model.provenance.get("fingerprints", {})
    columns = [given.columns[name] for name in qmap.inputs]
    return RowCounts(
        used=len(given),
        dropped=dropped,
        effective=effective_rows(balanced.weights),
        uncovered=float(np.average(uncovered, weights=np.abs(given.weights))),
        out_of_range=None if qmap.ranges is None else int(outside.sum()),
        out_of_range_by_control=by_control,
        trained_on=max((share_seen(columns, table) for table in known.values()), default=None),
    )
