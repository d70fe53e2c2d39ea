"""Find selections and weights that cut on a target before it is corrected.

No event can cross such a cut in the samples that are left, so a map of them is biased near it, and
a report on them cannot see that.
"""

from pyqmap._expressions import Expression
from pyqmap._jobs import values
from pyqmap._jobs.inputs import InputReader
from pyqmap._jobs.schema import JobKeys


def target_read_by(
    expression: Expression, reader: InputReader, job: JobKeys
) -> tuple[str, str] | None:
    """A name in the expression and the target that it stands for or defines, if there is one.

    A target whose bounds are given does not count, since those say that nothing is to cross. Nor
    does a column that defines a control too, as pt does in a relative isolation, unless the target
    is computed from that column alone.
    """
    source = reader.source
    columns = {name: set(map(source.find, own.names)) for name, own in reader.inputs.items()}
    of_controls = set().union(*(columns[control] for control in job.x))
    for name in expression.names:
        for target in job.y:
            if _has_bounds(job, target):
                continue
            if not source.has(name):
                is_read = name == target
            elif (column := source.find(name)) in of_controls:
                is_read = columns[target] == {column}
            else:
                is_read = column in columns[target]
            if is_read:
                return name, target
    return None


def refusal_of_cut(expression: Expression, name: str, target: str) -> ValueError:
    """For a fit whose selection or weight reads `name`, and so cuts on `target`."""
    message = (
        f"{_cause(expression, name, target)}, which hides how many events cross the cut and so "
        "biases the map. Move that cut to `select_after`, which the fit ignores and the report "
        "applies after the correction. If nothing is to cross, as for a sentinel that you remove, "
        f"give the range that is left in `bounds={{{target!r}: ...}}`"
    )
    if name != target:
        message += (
            f". In `select_after`, name {target!r}, since that is what is corrected. If a control "
            f"is computed from {name!r} too, the cut can stay"
        )
    return ValueError(message)


def warning_of_cut(expression: Expression, name: str, target: str, remedy: str) -> str:
    """The same for a report on files of its own. `remedy` is the key that is meant for cuts."""
    return (
        f"{_cause(expression, name, target)} before it is corrected, so the report cannot see "
        f"how many events cross the cut; move that cut to {remedy}"
    )


def _cause(expression: Expression, name: str, target: str) -> str:
    if name == target:
        return f"{expression.label} cuts on the target {target!r}"
    return f"{expression.label} cuts on {name!r}, and so on the target {target!r}"


def _has_bounds(job: JobKeys, target: str) -> bool:
    bounds = values.BOUNDS.value(job.bounds.get(target, "auto"))
    return isinstance(bounds, tuple) and bounds != (None, None)
