"""A job, and what users do with one."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import NDArray

from pyqmap._extras import require_extra
from pyqmap._floats import with_default_floats
from pyqmap._jobs import job_file
from pyqmap._jobs.schema import KEYS, JobKeys
from pyqmap._map import QuantileMap

if TYPE_CHECKING:
    from pyqmap._validation import Report

Columns = dict[str, NDArray[Any]]

_DOCSTRING = """The files, definitions and settings of a whole fit.

The arguments are the keys of a job file, with ``_`` for ``-``, and `Job.load` reads such a file.
A job is a frozen dataclass: `dataclasses.replace` gives one with other keys.

`sim` and `data` are each a sample or a list of them. A sample is a path, a glob or a URL, or a dict
with such ``files`` and perhaps its own ``weight``, ``select`` and ``column``. Selections, weights,
definitions and cuts are expressions, as text. `column`, `bounds`, `atom`, `step`, `cut` and
`derived` are dicts by name. So is `variation`, and each of its entries is a dict of the keys that
change for one more fit (`select`, `sim_weight`, `data_weight`, `seed`, `sim`, `data`), or else
``{{"strength": S}}``.

Parameters
----------
{keys}

Examples
--------
>>> job = Job(sim="mc/*.root", data="data/*.root", y="r9", column={{"r9": "Photon_r9"}})
>>> job.y, job.seed
(('r9',), 0)
"""


@dataclass(frozen=True, kw_only=True)
class Job(JobKeys):
    __doc__ = _DOCSTRING.format(
        keys="\n".join(f"{name}\n    {key.sentence}." for name, key in KEYS.items())
    )

    @classmethod
    @with_default_floats
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a job file. The paths in it are relative to its folder."""
        written = job_file.read(Path(path))
        job_file.check_names(Path(path), written, {})
        return cls(**written)

    @with_default_floats
    def tables(self) -> tuple[Columns, Columns]:
        """The selected objects of the simulation and of the data, in memory.

        Each table has a flat array for each control and target, and ``"weight"``, which is 1 where
        the job gives none. The events that a fit would hold out are included.
        """
        require_extra("files", "reading a job's files")
        from pyqmap._jobs.fitting.fit import whole_tables

        sim, data = whole_tables(self)
        return sim, data

    @with_default_floats
    def run(self) -> "tuple[QuantileMap, Report | None]":
        """Fit the map, and check it on the events that are held out. No file is written.

        Returns
        -------
        qmap
            The map. It holds the job's replicas and variations. With `refit` it is fitted to all
            rows, and the report is of the map that was fitted without the hold-out.
        report
            The closure report, or ``None`` without a hold-out.
        """
        require_extra("files", "reading a job's files")
        from pyqmap._jobs.fitting.fit import fit_and_check

        return fit_and_check(self)
