"""The impact report of files. They are read a block at a time, and every selected row counts."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pyqmap._extras import require_extra
from pyqmap._files.locations import local
from pyqmap._files.outputs import check_output
from pyqmap._jobs.fitting.blocks import Block
from pyqmap._jobs.fitting.checking import described, save, table_function
from pyqmap._jobs.fitting.sides import JobSide, scan_together, sides_of
from pyqmap._jobs.inputs import Definitions
from pyqmap._jobs.record import recorded_keys
from pyqmap._jobs.schema import JobKeys
from pyqmap._map import QuantileMap
from pyqmap._tables.definitions import InputColumns
from pyqmap._validation.assess import report_of
from pyqmap._validation.effects.sums import ImpactSums
from pyqmap._validation.effects.survey import ImpactSurvey, read_piece
from pyqmap._validation.report.about import describe
from pyqmap._validation.report.impact import ImpactReport
from pyqmap._validation.samples.reading import GivenSample


def impact_on_files(
    qmap: QuantileMap,
    map_path: Path,
    job: JobKeys,
    output: Path | None,
    further_inputs: Sequence[Path],
) -> ImpactReport:
    """The report on the job's simulation, which is written if it has an `output`.

    That may be neither a file that is read, nor one of `further_inputs`.
    """
    job = replace(job, bounds=recorded_keys(qmap).get("bounds", {}))
    [side] = sides_of(job, Definitions.of_map(qmap, {}), "impact", ["sim"])
    if output:
        require_extra("plot", "the report")
        check_output(output, [map_path, *local(side.locations), *further_inputs], job.force)
    scan_together([side])

    def read(rows: Block) -> GivenSample:
        return read_piece(qmap, InputColumns(rows.columns), rows.weights, rows.keys or None)

    cuts, derived = (
        {title: table_function(qmap, side.expressions, key, title) for title in getattr(job, key)}
        for key in ("cut", "derived")
    )
    survey = ImpactSurvey(qmap, read(side.to_check()[0]), cuts, derived)
    sums: ImpactSums = side.summed(lambda rows: survey.sums(read(rows)))
    if any(facts.depth for facts in side.facts):  # the blocks have a row for each object
        sums = replace(sums, events=side.total("events"), is_jagged=True)
    report = report_of(survey, sums, _about(qmap, map_path, job, side))
    if output:
        save(report, output, job.force)
    return report


def _about(qmap: QuantileMap, map_path: Path, job: JobKeys, side: JobSide) -> dict[str, str]:
    about = {"Map": str(map_path), "Sample": described(*side.samples[0], job)}
    if (fitted_on := recorded_keys(qmap).get("select")) != job.select:
        about["Map's selection"] = fitted_on or "none"
    about["Selection"] = job.select or "none"
    for title, texts in ("Input", job.column), ("Cut", job.cut), ("Derived", job.derived):
        about |= {f"{title} {name}": text for name, text in texts.items()}
    return about | describe(qmap, len(qmap.replicas), {"Sample": job.sim_weight})
