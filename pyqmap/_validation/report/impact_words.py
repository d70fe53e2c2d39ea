"""The impact report's tables and notes, as the printed summary and the page both show them."""

import math
from collections.abc import Callable, Mapping

from pyqmap._validation.effects.results import Change, Effects, TargetShifts
from pyqmap._validation.report.text import aligned, printable

Cells = list[list[str]]  # The first row has the headings, and the first column the names.

_MOST_UNCOVERED = 0.01  # of the weight, above which a note says so
_MOST_NAMED = 3  # inputs that a shift follows, in the printed summary
_NONE = "-"


def as_text(effects: Effects) -> str:
    follows = [["Shift of", "mean", "follows (RMS)"]]
    for name, target in effects.targets.items():
        follows.append([name, _number(target.mean, "+.3g"), _strongest(target)])
    lines = [
        f"Impact on {counted(effects)}, of which {effects.uncovered_share:.2%} are not covered"
    ]
    for table in efficiency_table(effects), mean_table(effects), follows:
        if len(table) > 1:
            lines += ["", *aligned([list(map(printable, row)) for row in table])]
    return "\n".join([*lines, *(f"Note: {printable(note)}" for note in notes(effects))])


def counted(effects: Effects) -> str:
    sums = effects.sums
    if sums.is_jagged:
        return f"{sums.used:,} objects of {sums.events:,} events"
    return f"{sums.used:,} events"


def efficiency_table(effects: Effects) -> Cells:
    """In percent, with the decimals that show two digits of the map's statistical error."""

    def cells(change: Change) -> list[str]:
        decimals = min(max(1 - _magnitude(100 * _resolution(change)), 1), 8)
        spec = f".{decimals}%"
        return [*_cells(change, spec, spec), _error(change.sample_error, spec)]

    heads, *rows = _table(effects, "Efficiency of", effects.cuts, cells)
    return [[*heads, "sample's stat."], *rows]


def mean_table(effects: Effects) -> Cells:
    def cells(change: Change) -> list[str]:
        digits = _magnitude(change.after) - _magnitude(_resolution(change)) + 2
        return _cells(change, f"#.{min(max(digits, 3), 12)}g", ".2g")

    return _table(effects, "Mean of", effects.columns, cells)


def of_width(size: float, target: TargetShifts, sign: str = "") -> str:
    """A shift as a percentage of its target's width."""
    percent = 100 * size / target.scale.width
    return _number(percent, f"{sign}.{1 if abs(percent) < 99.95 else 0}f") if percent else "0"


def notes(effects: Effects) -> list[str]:
    found, qmap, sums = [], effects.qmap, effects.sums
    if len(qmap.replicas) < 2:
        found.append("The map's statistical error is unknown; fit it with replicas to get that.")
    if abs(effects.uncovered_share) > _MOST_UNCOVERED:
        causes = ", ".join(map(qmap._coverage.describe, sums.uncovered.chief_inputs))
        found.append(
            f"{effects.uncovered_share:.1%} of the sample is unlike the map's training events in "
            f"{causes}, and is corrected by extrapolation."
        )
    if sums.row_filter.dropped:
        found.append(f"Dropped for a non-finite value: {sums.row_filter.loss}.")
    has_derived = len(effects.columns) > len(effects.targets)
    for name, target in effects.targets.items():
        before, after = (1 - share for share in effects.columns[name].counted)
        if target.scale.sentinels and max(abs(before), abs(after)) > 1e-9:
            values = " or ".join(f"{value:g}" for value in target.scale.sentinels)
            note = (
                f"{name} is {values} for {before:.2%} of the sample before the correction and "
                f"{after:.2%} after. That is no measurement, so its means and shifts leave it out."
            )
            if has_derived:
                note += " A derived quantity keeps those rows, unless it is NaN for them."
            found.append(note)
    return found


def _table(
    effects: Effects,
    title: str,
    changes: Mapping[str, Change],
    cells: Callable[[Change], list[str]],
) -> Cells:
    table = [[title, "before", "after", "map's stat.", *effects.qmap.variations]]
    for name, change in changes.items():
        table.append([f"{name} (by event)" if change.is_by_event else name, *cells(change)])
    return table


def _cells(change: Change, spec: str, error_spec: str) -> list[str]:
    """A variation is shown as its difference from the map's result."""
    error = _error(change.statistical, error_spec)
    differences = [own - change.after for own in change.variations.values()]
    shown = [_number(own, f"+{error_spec}") if own else "0" for own in differences]
    return [_number(change.before, spec), _number(change.after, spec), error, *shown]


def _strongest(target: TargetShifts) -> str:
    sizes = {name: target.profiles[name].dependence for name in target.conditions}
    names = sorted(filter(sizes.get, sizes), key=lambda name: -sizes[name])[:_MOST_NAMED]
    return ", ".join(f"{name} ({sizes[name]:.2g})" for name in names) or "no input"


def _resolution(change: Change) -> float:
    """The size of the smallest difference that is worth showing."""
    return change.statistical or change.sample_error


def _magnitude(value: float) -> int:
    """The power of ten of its first digit."""
    return math.floor(math.log10(abs(value))) if value and math.isfinite(value) else 0


def _error(value: float | None, spec: str) -> str:
    return f"± {value:{spec}}" if value is not None and math.isfinite(value) else _NONE


def _number(value: float, spec: str) -> str:
    return format(value, spec) if math.isfinite(value) else _NONE
