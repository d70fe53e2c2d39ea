"""`closure`: prepare the samples, run the checks, and return their report."""

from collections.abc import Mapping, Sequence
from typing import Any

from pyqmap._floats import with_default_floats
from pyqmap._map import QuantileMap
from pyqmap._tables import Table
from pyqmap._usable import warn_of_losses
from pyqmap._validation.arguments import check_functions, check_map, chosen_replicas
from pyqmap._validation.checks.findings import ClosureFindings
from pyqmap._validation.report.about import describe
from pyqmap._validation.report.closure import Report
from pyqmap._validation.samples.comparison import Comparison
from pyqmap._validation.samples.gathering import gather
from pyqmap._validation.samples.standing_in import with_drawn_controls
from pyqmap._validation.samples.user_tables import TableFunction


@with_default_floats
def closure(
    qmap: QuantileMap,
    sim: Table,
    data: Table,
    *,
    sim_weight: Any = None,
    data_weight: Any = None,
    derived: Mapping[str, TableFunction] | None = None,
    key: Any = None,
    cuts: Mapping[str, TableFunction] | None = None,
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
        fitted on. An input that a table lacks is computed from the map's remembered definition.
        Rows with a non-finite value are dropped, with a warning.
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
        Maps whose spread is drawn as a band, and joins the noise of cuts and tails. By default
        they are `qmap.replicas`. Pass those from `bootstrap` on the map's own training samples
        to use them instead, or ``[]`` to use none.

    Returns
    -------
    Report
        It prints as a summary and displays in a notebook. ``.metrics`` holds the numbers,
        ``.figures`` the plots, and ``.save("report.html")`` writes both to one page.
        ``.weights`` holds the final weights of both samples.

    Examples
    --------
    >>> import numpy as np
    >>> import pyqmap
    >>> rng = np.random.default_rng(0)
    >>> def sample(mean):
    ...     return {"energy": rng.normal(mean, 5, 20_000)}
    >>> qmap = pyqmap.fit(sample(50), sample(52), y="energy")
    >>> metrics = closure(qmap, sample(50), sample(52)).metrics
    >>> metrics["verdict"], round(metrics["columns"]["energy"]["ks_before"], 1)
    ('pass', 0.2)
    """
    return compare(qmap, sim, data, sim_weight, data_weight, derived, key, cuts, replicas)


def compare(
    qmap: QuantileMap,
    sim: Table,
    data: Table,
    sim_weight: Any,
    data_weight: Any,
    derived: Mapping[str, TableFunction] | None,
    key: Any,
    cuts: Mapping[str, TableFunction] | None,
    replicas: Sequence[QuantileMap] | None,
    selection: TableFunction | None = None,
) -> Report:
    """`closure`, perhaps of only the rows of flat tables that pass a selection once corrected."""
    check_map(qmap)
    check_functions(qmap, derived, cuts)
    replicas = chosen_replicas(qmap, replicas)
    functions = [*(derived or {}).values(), *(cuts or {}).values()]
    given_sim = gather(qmap, sim, sim_weight, key, functions, "sim")
    given_sim.check_weights("closure")
    given_data = gather(qmap, data, data_weight, None, functions, "data")
    given_data.check_weights("closure")
    warn_of_losses([given_sim.row_filter, given_data.row_filter], stacklevel=4)
    given_sim, given_data = with_drawn_controls(qmap, given_sim, given_data)
    comparison = Comparison(qmap, given_sim, given_data, derived or {}, cuts or {}, selection)
    findings = ClosureFindings(comparison, replicas)
    about = describe(qmap, len(replicas), {"Simulation": sim_weight, "Data": data_weight})
    weights = {
        "sim": given_sim.all_weights(comparison.whole.before.weights),
        "data": given_data.all_weights(comparison.whole.data.weights),
    }
    # The weights of a random part are not those of the table's rows in any case.
    whole = [given for given in (given_sim, given_data) if given.checked_share == 1]
    return Report(findings, about, weights, [own.name for own in whole if not own.has_fixed_order])
