"""A variable to correct, and what is special about its range."""

import math
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Auto = Literal["auto"]


@dataclass(frozen=True)
class Target:
    """A variable to correct.

    For `bounds`, `atom` and `step`, ``"auto"`` reads the setting from the training samples and
    ``None`` turns it off. `QuantileMap.targets` holds what ``"auto"`` found.

    Parameters
    ----------
    name
        The column.
    bounds
        ``(low, high)``, where either may be ``None``. Corrected values stay inside, and a value
        outside comes back unchanged. ``"auto"`` takes only 0, 1 or -1.
    atom
        One value that holds a finite share of the events, at or beyond an end of the range:
        0 for an isolation, -999 for "not measured".
    step
        The grid of a discrete target: 1 for counts.

    Examples
    --------
    >>> Target("isolation", bounds=(0, None), atom=0).bounds
    (0.0, None)
    """

    name: str
    _: KW_ONLY
    bounds: tuple[float | None, float | None] | Auto | None = "auto"
    atom: float | Auto | None = "auto"
    step: float | Auto | None = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a target's name is {self.name!r}; use a column name")
        if not _is_setting(self.bounds):
            object.__setattr__(self, "bounds", self._checked_bounds())
        if not _is_setting(self.atom):
            object.__setattr__(self, "atom", self._number("atom", self.atom))
        if not _is_setting(self.step):
            step = self._number("step", self.step)
            if step <= 0:
                raise ValueError(f"step of {self.name!r} is {step}; use a positive number or None")
            object.__setattr__(self, "step", step)

    def _checked_bounds(self) -> tuple[float | None, float | None] | None:
        given: object = self.bounds
        given = given.tolist() if isinstance(given, np.ndarray) else given
        pair = tuple(given) if isinstance(given, tuple | list) else ()
        if len(pair) != 2:
            raise TypeError(
                f"bounds of {self.name!r} is {self.bounds!r}; use (low, high), 'auto' or None"
            )
        low, high = (
            None if end is None or end == open_end else self._number("bounds", end)
            for end, open_end in zip(pair, (-math.inf, math.inf), strict=True)
        )
        if low is not None and high is not None and low >= high:
            raise ValueError(f"bounds of {self.name!r} is {pair}; low must be less than high")
        return None if low is None and high is None else (low, high)

    def _number(self, setting: str, value: object) -> float:
        if not isinstance(value, Real):
            raise TypeError(f"{setting} of {self.name!r} has {value!r}; use a number or None")
        if not math.isfinite(value):
            raise ValueError(f"{setting} of {self.name!r} has {value}; use a finite number or None")
        return float(value)


def on_atom(values: NDArray[np.floating], atom: float | None) -> NDArray[np.bool_]:
    """Which values are the atom, or the atom as a float32 column holds it."""
    if atom is None:
        return np.zeros(len(values), bool)
    with np.errstate(over="ignore"):
        return np.asarray((values == atom) | (values == np.float32(atom)))


def _is_setting(value: object) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")
