"""A variable that the correction depends on."""

from dataclasses import dataclass, field
from itertools import pairwise

from pyqmap._model.circle import Circle
from pyqmap._model.limits import MAX_LABELS
from pyqmap._model.target import Auto, checked_size


@dataclass(frozen=True, init=False)
class Control:
    """A variable that the correction depends on, and that it leaves as it is.

    `QuantileMap.controls` holds what ``"auto"`` found, and can be passed to `fit` again.

    Parameters
    ----------
    name
        The column. One that holds text is a category.
    period
        For an angle or a day of the year: a value is the same as itself plus the period.
        ``"auto"`` takes 2π or 360 where the values span just that, and ``None`` turns it off.

    Attributes
    ----------
    labels
        The values of a fitted category, sorted. A label's index is its code. It is
        ``None`` for any other control.

    Examples
    --------
    >>> Control("day_of_year", period=365).period
    365.0
    """

    name: str
    period: float | Auto | None
    labels: tuple[str, ...] | None
    # A map takes a periodic value into the interval from here to here plus the period.
    _seam: float = field(repr=False)

    def __init__(self, name: str, *, period: float | Auto | None = "auto") -> None:
        if not isinstance(name, str):
            raise TypeError(f"a control's name is {name!r}; use a column name")
        period = checked_size(name, "period", period)
        vars(self).update(name=name, period=period, labels=None, _seam=0.0)

    @property
    def _circle(self) -> Circle | None:
        """The interval of a resolved control that is periodic."""
        return Circle(self._seam, self.period) if isinstance(self.period, float) else None


def resolved_control(
    name: str,
    *,
    period: float | None = None,
    seam: float = 0.0,
    labels: tuple[str, ...] | None = None,
) -> Control:
    """A control as a map holds it. A label's code is its index in `labels`."""
    control = Control(name, period=period)
    if labels is not None:
        _check_labels(control, labels)
    vars(control).update(labels=labels, _seam=seam)
    return control


def _check_labels(control: Control, labels: tuple[str, ...]) -> None:
    if control.period is not None:
        raise ValueError(f"the category {control.name!r} has a period")
    if not 1 <= len(labels) <= MAX_LABELS:
        raise ValueError(f"the category {control.name!r} needs 1 to {MAX_LABELS} labels")
    if not all(first < second for first, second in pairwise(labels)):
        raise ValueError(f"the labels of {control.name!r} repeat, or are not in order")


def plain_controls(*names: str) -> tuple[Control, ...]:
    """Resolved controls that are points on a line."""
    return tuple(map(resolved_control, names))
