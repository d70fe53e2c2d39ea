"""A variable to correct, and what is special about its range."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import InitVar, dataclass, field
from numbers import Real
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from pyqmap._model.limits import MAX_ATOMS

Auto = Literal["auto"]
Bounds = tuple[float | None, float | None]


class _Atoms(tuple[float, ...]):
    """Only for quantile models that version 0.1.0 pickled: they name this class."""


@dataclass(frozen=True, init=False)
class Target:
    """A variable to correct.

    For each setting, ``"auto"`` reads the setting from the training samples and
    ``None`` turns it off. `QuantileMap.targets` holds what ``"auto"`` found.

    Parameters
    ----------
    name
        The column.
    bounds
        ``(low, high)``, where either may be ``None``. Corrected values stay inside, and a value
        outside comes back unchanged. ``"auto"`` takes only 0, 1 or -1, and takes 0 for any
        target that has one sign.
    atom
        Short for ``atoms=[atom]``, or ``None`` for no atoms.
    atoms
        Up to 8 values that each hold a finite share of the events: 0 for an isolation, -999 for
        "not measured". They may lie anywhere. If given, they override `atom`.
    step
        The grid of a discrete target: 1 for counts.
    period
        For an angle: a value is the same as itself plus the period, and results lie in the data's
        interval. ``"auto"`` takes 2π or 360 where the values span just that.
    relative_to
        A control or an earlier target. The map corrects the difference from it, and keeps an
        ordering between the two. ``"auto"`` takes one that bounds the target closely in every row.
        The other settings still describe the target itself.

    Examples
    --------
    >>> Target("isolation", bounds=(0, None), atom=0).bounds
    (0.0, None)
    """

    name: str
    bounds: Bounds | Auto | None
    atoms: tuple[float, ...] | Auto
    step: float | Auto | None
    # Targets that older releases pickled lack these two, and so get the defaults.
    period: float | Auto | None = "auto"
    relative_to: str | None = "auto"

    def __init__(
        self,
        name: str,
        *,
        bounds: Bounds | Auto | None = "auto",
        atom: float | Auto | None = "auto",
        atoms: Sequence[float] | Auto | None = "auto",
        step: float | Auto | None = "auto",
        period: float | Auto | None = "auto",
        relative_to: str | None = "auto",
    ) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a target's name is {name!r}; use a column name")
        if not isinstance(relative_to, str | None):
            raise TypeError(
                f"relative_to of {name!r} is {relative_to!r}; use a column name, 'auto' or None"
            )
        if _is_auto(atoms) and not _is_auto(atom):
            atoms = None if atom is None else [_number(name, "atom", atom)]
        vars(self).update(
            name=name,
            bounds=_checked_bounds(name, bounds),
            atoms=_checked_atoms(name, atoms),
            step=checked_size(name, "step", step),
            period=checked_size(name, "period", period),
            relative_to=relative_to,
        )

    @property
    def atom(self) -> float | Auto | None:
        """The only one of `atoms`, or ``None`` if there is none. It raises if there are several."""
        if isinstance(self.atoms, str):
            return self.atoms
        if len(self.atoms) > 1:
            raise ValueError(f"{self.name!r} has several atoms, {self.atoms}; read .atoms")
        return self.atoms[0] if self.atoms else None

    # This makes `dataclasses.replace` refuse `atom=`, which the old `atoms` would override unseen.
    atom: InitVar[Any] = field(default=atom, init=False)  # type: ignore[no-redef]


def _checked_bounds(name: str, given: object) -> Bounds | Auto | None:
    if _is_auto(given):
        return "auto"
    if given is None:
        return None
    pair = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(pair, tuple | list) or len(pair) != 2:
        raise TypeError(f"bounds of {name!r} is {given!r}; use (low, high), 'auto' or None")
    low, high = (
        None if end is None or end == open_end else _number(name, "bounds", end)
        for end, open_end in zip(pair, (-math.inf, math.inf), strict=True)
    )
    if low is not None and high is not None and low >= high:
        raise ValueError(f"bounds of {name!r} is {tuple(pair)}; low must be less than high")
    return None if low is None and high is None else (low, high)


def _checked_atoms(name: str, given: object) -> tuple[float, ...] | Auto:
    if _is_auto(given):
        return "auto"
    if given is None:
        return ()
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        raise TypeError(f"atoms of {name!r} is {given!r}; use a list, 'auto' or None")
    atoms = tuple(sorted(_number(name, "atoms", value) for value in given))
    if len(atoms) > MAX_ATOMS:
        raise ValueError(f"{name!r} has {len(atoms)} atoms; the limit is {MAX_ATOMS}")
    if len(set(atoms)) < len(atoms):
        raise ValueError(f"the atoms of {name!r}, {atoms}, repeat a value; give each once")
    return atoms


def checked_size(name: str, setting: str, given: object) -> float | Auto | None:
    """A step or a period."""
    if _is_auto(given):
        return "auto"
    if given is None:
        return None
    size = _number(name, setting, given)
    if size <= 0:
        raise ValueError(f"{setting} of {name!r} is {size}; use a positive number or None")
    return size


def _number(name: str, setting: str, value: object) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{setting} of {name!r} has {value!r}; use a number or None")
    if not math.isfinite(value):
        raise ValueError(f"{setting} of {name!r} has {value}; use a finite number or None")
    return float(value)


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


def as_float32(value: float) -> float:
    """The value that a float32 column would hold: infinite if it is too large."""
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def on_atoms(values: NDArray[np.floating], atoms: Iterable[float]) -> NDArray[np.bool_]:
    """Which values are an atom, or an atom as a float32 column holds it."""
    found = np.zeros(len(values), bool)
    with np.errstate(over="ignore"):
        for atom in atoms:
            found |= (values == atom) | (values == np.float32(atom))
    return found
