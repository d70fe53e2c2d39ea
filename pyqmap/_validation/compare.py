"""The closure test, from tables to findings."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pyqmap import _storage
from pyqmap._map import QuantileMap
from pyqmap._tables import Table
from pyqmap._training.rows.fingerprint import share_seen
from pyqmap._validation.derived import Derived
from pyqmap._validation.findings import Findings, Quantity, RowCounts, TargetFindings
from pyqmap._validation.functions import Functions
from pyqmap._validation.levels import flatness, levels
from pyqmap._validation.orderings import broken_orderings
from pyqmap._validation.quantities import (
    PICTURE_ROWS,
    Slicing,
    quantity,
    shifts_of,
    target_findings,
)
from pyqmap._validation.report import Report
from pyqmap._validation.reweight import MAX_FACTOR, balance
from pyqmap._validation.rounding import Rounding
from pyqmap._validation.samples import GivenTable, Sample, Samples, read_samples
from pyqmap._validation.separation import separation
from pyqmap._validation.statistics import Floats, Three, rank_correlations, thinned
from pyqmap._validation.thinning import Thinned, share_to_check
from pyqmap._validation.verdicts import classifier_check
from pyqmap._version import __version__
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
    cuts: Derived | None = None,
    replicas: Sequence[QuantileMap] | None = None,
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
    cuts
        ``{name: function(table)}``, called like `derived`, where each gives booleans. The share
        that passes is compared by ratio.
    replicas
        The maps from `bootstrap`. Their spread is drawn as a band, and joins the noise of cuts
        and tails.

    Returns
    -------
    Report
        It prints as a summary and displays in a notebook. ``.metrics`` holds the numbers,
        ``.figures`` the plots, and ``.save("report.html")`` writes both to one page.
        ``.weights`` holds the final weights of both samples.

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
    _check_arguments(qmap, derived, cuts, replicas)
    derived, cuts, replicas = derived or {}, cuts or {}, replicas or []
    shares = {
        "sim": share_to_check(sim, qmap.inputs, sim_weight, key),
        "data": share_to_check(data, qmap.inputs, data_weight),
    }
    if shares["sim"] < 1:
        sim = Thinned(sim, shares["sim"], "sim")
        sim_weight, key = sim.of(sim_weight), sim.of(key)
    if shares["data"] < 1:
        data = Thinned(data, shares["data"], "data")
        data_weight = data.of(data_weight)
    reading = read_samples(qmap, sim, data, sim_weight, data_weight, key)
    rounding, controls = Rounding(qmap, reading), qmap._model.controls
    given = rounding.samples(qmap)
    sim_factors, data_factors = balance(given.before, given.data, controls)
    samples, exact = (
        own.weighted_as(own.before.times(sim_factors), own.data.times(data_factors))
        for own in (given, reading.samples)
    )
    n_judged = len(qmap.targets) + len(derived)
    functions = Functions(qmap, reading, rounding, samples, derived, cuts, n_judged)
    targets = _targets(qmap, reading.samples, exact, samples, n_judged)
    for replica in replicas:
        after = Sample(rounding.after(replica).columns, samples.after.weights)
        _add_replica(qmap, targets, after)
        functions.add_replica(replica)
    few = Samples(*(sample.select(thinned(len(sample), PICTURE_ROWS)) for sample in samples))
    # Simulation is as good as left out where the data is as much sparser as it may be denser.
    uncovered = (sim_factors < 1 / MAX_FACTOR**2).astype(np.float64), 1 - data_factors
    findings = Findings(
        inverted=qmap._model.inverted,
        alphas=qmap._model.alphas,
        ranges=qmap.ranges,
        targets=targets,
        derived=functions.quantities,
        controls=[_control(name, given, few) for name in controls],
        correlations=Three(
            *(rank_correlations([s.columns[name] for name in qmap.inputs], s.weights) for s in few)
        ),
        classifier=classifier_check(separation(few, controls, qmap.inputs)),
        events={
            "sim": _events(qmap, reading.sim, reading.samples.before, exact.before, uncovered[0]),
            "data": _events(qmap, reading.data, reading.samples.data, exact.data, uncovered[1]),
        },
        cuts=functions.efficiencies,
        by_event=functions.by_event,
        orderings=broken_orderings(exact, qmap.inputs, list(reading.stages)),
        rounded={name: precision.words for name, precision in rounding.precisions.items()},
        spread=list(rounding.spread),
        checked_shares=shares,
        about=_about(qmap, len(replicas), sim_weight, data_weight),
    )
    weights = reading.sim.all_weights(samples.before), reading.data.all_weights(samples.data)
    return Report(findings, *weights)


def _check_arguments(qmap: object, derived: object, cuts: object, replicas: object) -> None:
    if not isinstance(qmap, QuantileMap):
        raise TypeError(f"qmap is {qmap!r:.80}; use a map from pyqmap.fit or pyqmap.load")
    for argument, functions in ("derived", derived), ("cuts", cuts):
        if not isinstance(functions, Mapping | None):
            raise TypeError(
                f"{argument} is {functions!r:.80}; use a dict of {{name: function(table)}}"
            )
        for name, function in (functions or {}).items():
            if not isinstance(name, str) or not callable(function):
                raise TypeError(
                    f"{argument} has {name!r}: {function!r:.80}; "
                    "use a name and a function of the table"
                )
            if argument == "derived" and name in qmap.inputs:
                raise ValueError(f"derived names {name!r}, an input of the map; use another name")
    if replicas is None:
        return
    if not isinstance(replicas, Sequence) or not all(isinstance(r, QuantileMap) for r in replicas):
        raise TypeError(f"replicas is {replicas!r:.80}; use the list that pyqmap.bootstrap gives")
    if len(replicas) < 2:
        raise ValueError(f"replicas has {len(replicas)} map(s); a spread needs 2, and better 20")
    for index, replica in enumerate(replicas):
        if _shape(replica) != _shape(qmap):
            raise ValueError(
                f"replicas[{index}] is {_shape(replica)}, but qmap is {_shape(qmap)}; "
                "give bootstrap the arguments of fit, and invert all or none"
            )


def _shape(qmap: QuantileMap) -> str:
    kind = "an inverse map" if qmap._model.inverted else "a map"
    return f"{kind} of {[t.name for t in qmap.targets]} given {list(qmap._model.controls)}"


def _about(qmap: QuantileMap, n_replicas: int, sim_weight: Any, data_weight: Any) -> dict[str, str]:
    def weight(given: Any) -> str:
        return given if isinstance(given, str) else "none" if given is None else "an array"

    made = qmap._model.provenance
    about = {
        "Map's checksum": _storage.checksum(qmap._model),
        "Map's note": made.get("note"),
        "Map fitted by": made.get("pyqmap") and f"pyqmap {made['pyqmap']}",
        "Replicas": n_replicas or "none, so the errors leave out the map's own uncertainty",
        "Simulation's weights": weight(sim_weight),
        "Data's weights": weight(data_weight),
        "Report made": time.strftime("%Y-%m-%d"),
        "Report made by": f"pyqmap {__version__}, NumPy {np.__version__}",
    }
    return {title: str(words) for title, words in about.items() if words}


def _targets(
    qmap: QuantileMap, given: Samples, exact: Samples, samples: Samples, n_judged: int
) -> list[TargetFindings]:
    """`given` is neither reweighted nor rounded, `exact` is reweighted, and `samples` is both."""
    in_data = Three(*(levels(qmap, sample, "data", seed) for seed, sample in enumerate(samples)))
    own = {
        "sim": (levels(qmap, given.before, "sim", 3), given.before.weights),
        "data": (in_data.data, given.data.weights),
    }
    slicings = [Slicing(samples, name) for name in qmap.inputs[:-1]]
    found = []
    for n_conditions, stage in enumerate(qmap._model.stages, start=len(qmap._model.controls)):
        name = stage.target.name
        flat = {side: flatness(Weighted(u[name], w), qmap.alphas) for side, (u, w) in own.items()}
        places, shifts = Three(*(sample[name] for sample in in_data)), shifts_of(stage, exact)
        found.append(
            target_findings(stage, samples, places, slicings[:n_conditions], flat, shifts, n_judged)
        )
    return found


def _add_replica(qmap: QuantileMap, targets: Sequence[TargetFindings], after: Sample) -> None:
    places = levels(qmap, after, "data", 1)  # with the draws of the map's own corrected sample
    for target in targets:
        target.add_replica(after[target.name])
        for cut, share in target.conditional_tails:
            share.add_replica(cut.count(Weighted(places[target.name], after.weights)))


def _control(name: str, given: Samples, few: Samples) -> Quantity:
    as_given = given.before[name].select(thinned(len(given.before), PICTURE_ROWS))
    return quantity(name, Three(as_given, few.before[name], few.data[name]), 0)


def _events(
    qmap: QuantileMap, source: GivenTable, given: Sample, balanced: Sample, uncovered: Floats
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
        table_rows=source.n_events,
        is_jagged=source.n_events != len(source.kept),
        used=len(given),
        dropped=source.row_filter.dropped,
        effective=effective_rows(balanced.weights),
        uncovered=float(np.average(uncovered, weights=np.abs(given.weights))),
        out_of_range=None if qmap.ranges is None else int(outside.sum()),
        out_of_range_by_control=by_control,
        trained_on=max((share_seen(columns, table) for table in known.values()), default=None),
    )
