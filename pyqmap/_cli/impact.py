"""``pyqmap impact``."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from pyqmap._cli.job_flags import given_keys
from pyqmap._cli.messages import say
from pyqmap._cli.summary import say_report
from pyqmap._files.source import Refusal
from pyqmap._jobs import job_file, other_files
from pyqmap._jobs.impact import impact_on_files
from pyqmap._jobs.record import recorded_keys
from pyqmap._jobs.schema import KEYS, JobKeys
from pyqmap._jobs.values import EXPRESSION, OUTPUT
from pyqmap._map import QuantileMap, load


def run(options: Namespace) -> int:
    output = None if options.json else Path("impact.html")
    if options.output is not None:
        output = OUTPUT.check(options.output, "--output")
    qmap = load(options.map)
    job = _job(options, qmap)
    job_files = [options.job] if options.job else []
    try:
        report = impact_on_files(qmap, options.map, job, output, job_files)
    except Refusal as error:
        if options.select is None and str(error).startswith("`select`"):
            raise Refusal(f"{error} (give these files their own selection with --select)") from None
        raise
    if options.json:
        print(json.dumps(report.metrics, indent=2))
        return 0
    say_report(report, output)
    if job.select is None and (fitted_on := recorded_keys(qmap).get("select")):
        say(f"All objects count. The map was fitted with: {fitted_on}")
    return 0


def _job(options: Namespace, qmap: QuantileMap) -> JobKeys:
    """A job whose simulation is the given files, with the map's inputs."""
    x, y = qmap._model.control_names, [target.name for target in qmap.targets]
    written = _from_job_file(options.job, qmap, options.weight is not None) if options.job else {}
    given = given_keys(options, x, y) | {"x": x, "y": y}
    if options.weight is not None:
        given["sim_weight"] = EXPRESSION.check(options.weight, "--weight")
    files = {"files": options.files}
    # Every job has data, but this one's is never read.
    return JobKeys(**job_file.overridden(written, given | {"sim": files, "data": files}))


def _from_job_file(path: Path, qmap: QuantileMap, has_weight: bool) -> dict[str, Any]:
    """The keys that hold for any simulation. The job's `select_after` is one more cut."""
    used = {name for name, key in KEYS.items() if "impact" in key.commands and name != "force"}
    used |= {"sim", "data", "sim_weight", "select_after"}
    written = job_file.read(path, KEYS.keys() - used)
    written["column"] = other_files.for_any_sample(written, qmap)
    written.pop("data", None)
    own = {sample.weight for sample in written.pop("sim", ())} - {None, written.get("sim_weight")}
    if own and not has_weight:
        raise ValueError(
            f"a [[sim]] of {path} has a weight of its own, {min(own)!r}, which need not hold for "
            "these files; give their weight with --weight, which may be 1"
        )
    if (selection := written.pop("select_after", None)) is not None:
        written["cut"] = {"select-after": selection, **written.get("cut", {})}
    return written
